"""Array files whose labels and totals could pass for numbers."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spikemoments.sim import InputError, load_model
from spikemoments.sim.errors import FileNote
from spikemoments.sim.io.tables.arrays import read_numbers
from spikemoments.sim.io.tables.reading import Shape

HERE = Path(__file__).with_name("arrays")


@pytest.mark.parametrize(
    ("name", "words"), [("readout_ids", "line 1 as the columns' labels"), ("readout_total", "line 4 as a summary")]
)
def test_a_readout_has_two_choices_and_says_what_it_skipped(name, words):
    with pytest.warns(FileNote, match=words):
        assert load_model(HERE / f"{name}.toml").readout.weights.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]


@pytest.mark.filterwarnings("default::spikemoments.sim.errors.FileNote")
def test_the_command_prints_that_as_a_note(command):
    status, _, errors = command("predict", HERE / "readout_total.toml")
    assert status == 0
    assert errors.startswith("Note: ")


def test_a_header_of_angles_is_no_condition():
    assert load_model(HERE / "cue_angles.toml").protocol.n_conditions == 2


def test_no_value_is_dropped_to_fit():
    with pytest.raises(InputError, match=r"4 row.*must hold 3 values"):
        load_model(HERE / "three_neurons.toml")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("toeplitz", abs(np.subtract.outer(range(5), range(5)))),
        ("labels", [[0, 1.5, -2], [3, 0, -2], [0.5, 0.25, 0]]),
        ("edges3", [[0, 0, -1.5], [0.5, 0, 0], [0, 0.5, 0]]),
        ("pair", [[0, 0], [3, 0]]),
    ],
)
def test_weights(name, expected):
    np.testing.assert_array_equal(load_model(HERE / f"{name}.toml").synapses.dense_weights(), expected)


@pytest.mark.parametrize(
    ("text", "shape", "expected"),
    [
        (",101,102,103\n101,0,1,2\n102,3,0,5\n103,6,7,0", Shape("square"), [[0, 1, 2], [3, 0, 5], [6, 7, 0]]),
        ("neuron,mean\n2,0.3\n0,0.1\n1,0.2", Shape("vector", 3), [[0.1], [0.2], [0.3]]),
        ("b,a,post\n2,0,a\n0,3,b", Shape("square"), [[0, 3], [2, 0]]),
        ("a b\n1 0 2\n2 3 0", Shape("square"), [[0, 2], [3, 0]]),
        (",a,b,Total\nb,3,0,3\na,0,2,2\nTotal,3,2,5", Shape("square"), [[0, 2], [3, 0]]),
        ("x,1,2,3\n1,0,1,2\n2,3,0,5\n3,6,7,0", Shape("square"), [[0, 1, 2], [3, 0, 5], [6, 7, 0]]),
        ("weak,0.1,0.2,0.3\nstrong,1,1,1", Shape("conditions", 3), [[0.1, 0.2, 0.3], [1, 1, 1]]),
        ("a,b,c\n1,2,3\n1,0,0\n0,1,0", Shape("rows", 3), [[1, 2, 3], [1, 0, 0], [0, 1, 0]]),
        ('"" "a" "b"\n"b" 3 0\n"a" 0 2', Shape("square"), [[0, 2], [3, 0]]),
        ("V1,V2,V3\n1,0.5,0,2", Shape("vector", 3), [[0.5, 0, 2]]),
        ("0\n1.0\n1.5", Shape("vector", 2), [[1], [1.5]]),
        ("a;0,83\nb;0,69", Shape("vector", 2), [[0.83], [0.69]]),
        ("a,-2,-1,3\nb,0,0,1\nc,2,0,1", Shape("square"), [[-2, -1, 3], [0, 0, 1], [2, 0, 1]]),
        ("Table 1\n0|1\n3|3\n2|1", Shape("square"), [[3, 3], [2, 1]]),
        ("Table 1\n0.5\n2", Shape("vector", 2), [[0.5], [2]]),
        ("The two choices\nneuron 1 2 3\na 1 1 0\nb 0 1 1", Shape("rows", 3), [[1, 1, 0], [0, 1, 1]]),
        ("Target;Source;Weight\n1;0;0,5\n1;0;1\n0;2;-1", Shape("matrix", 3, 2), [[0, 0, -1], [1.5, 0, 0]]),
    ],
)
def test_labels_of_other_kinds(text, shape, expected):
    array = read_numbers(text, shape).array
    np.testing.assert_array_equal(array.toarray() if sparse.issparse(array) else array, expected)


@pytest.mark.parametrize(
    ("text", "shape", "words"),
    [
        ("1,1,0,0\n0,0,1,1\n1/4,1/4,1/4,1/4", Shape("rows", 4), "line 3, column 1 is '1/4'"),
        ("1/4,1/4,1/4,1/4\n1,1,0,0\n0,0,1,1", Shape("rows", 4), "line 1, column 1 is '1/4'"),
        (",0.5,2\n1.5,0,1\n2,1,0", Shape("rows", 3), "line 1, column 1 is empty"),
        ("ramp,1,2,3\nflat,1,1,1", Shape("conditions", 3), "could be a header or data"),
        ("0,1\n1.0,0.0\n0.0,1.0", Shape("rows", 2), "could be a header or data"),
        ("The two choices\n0\t1\t2\n1\t0\t0\n0\t0\t1", Shape("rows", 3), "could be a header or data"),
        ("0\n1\n1.5", Shape("vector", 2), "must hold 2 values"),
        (",a,b\na,0,1\nc,1,0", Shape("square"), "a row 'c'"),
        ("0,1,2,3\n1,0,5,0\n2,0,0,5\n3,5,0,0", Shape("square"), "could be labels or data"),
        ("1,2,3\n4,5\n7,8,9", Shape("square"), "line 2 has 2 cells"),
        ("1,2\n4,5,6\n7,8", Shape("rows", 2), "line 2 has 3 cells"),
        ("pre,post,weight\n1,2,0.5", Shape("square"), "from 0 or from 1"),
        ("pre,post,weight,delay\n0,1,0.5,2\n1,0,0.5,3", Shape("square"), "delays run from 2 to 3"),
        ("pre,post,weight\n0,5,0.5", Shape("matrix", 3, 2), "row 2 is '5'"),
    ],
)
def test_what_is_ambiguous_is_refused(text, shape, words):
    with pytest.raises(InputError, match=words):
        read_numbers(text, shape)


@given(
    seed=st.integers(0, 1000),
    n=st.integers(2, 6),
    marks=st.sampled_from([(",", "."), (",", ","), (";", ","), ("\t", ","), ("\t", "."), ("|", "."), (" ", ".")]),
    names=st.sampled_from([None, "n{}", "10{}", "{}"]),
    corner=st.sampled_from(["", "post", "Neuron ID"]),
    above=st.sampled_from(["", "Weights of run 3\n\n", "# saved, today\n", "Weights\n"]),
    below=st.sampled_from(["", "\nChecked\n"]),
    totals=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_written_matrix_reads_back(seed, n, marks, names, corner, above, below, totals, quoting):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(n, n)).round(2) + 0.0001
    rows = [[repr(value).replace(".", marks[1]) for value in row] for row in matrix.tolist()]
    if names:
        labels = [names.format(k) for k in range(n)]
        rows = [
            [corner or "post" * (marks[0] == " " and quoting != csv.QUOTE_ALL), *labels],
            *([labels[k], *rows[k]] for k in rng.permutation(n)),
        ]
        rows += [["Total", *"9" * n]] * totals
    csv.writer(text := io.StringIO(), delimiter=marks[0], quoting=quoting, lineterminator="\n").writerows(rows)
    np.testing.assert_array_equal(read_numbers(above + text.getvalue() + below, Shape("square")).array, matrix)
