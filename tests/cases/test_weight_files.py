"""Files of weights that state an orientation, a multiplier, a unit, a delay or the names of their neurons."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.sim import InputError, Synapses, load_model, save_model
from spikemoments.sim.model.part import dense
from spikemoments.validation import load_result

HERE = Path(__file__).with_name("arrays")
WEIGHTS = [[0, 0, 0], [3, 0, 0], [1, -2, 0]]
"""What every list below means, as `[target, source]`."""
IN_PA = """
[neuron]
c_m_pf = 250
[populations.E]
size = {size}
[receptors.fast]
tau_ms = 5
[[projections]]
source = "E"
target = "E"
receptor = "fast"
weight_pa = {weights}
[input]
mean = 1
std = 2
"""


def model_file(folder, text, keys="", mean="1"):
    (folder / "w.csv").write_text(text)
    (path := folder / "m.toml").write_text(f'[synapses]\nweights = "w.csv"\n{keys}\n[input]\nmean = {mean}\nstd = 2\n')
    return path


def weights(folder, text, keys=""):
    return dense(load_model(model_file(folder, text, keys)).synapses.weights).tolist()


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [
        ("rows_are_pre", [27.42, 26.93, 24.03]),
        ("edge_factor", [25.43, 26.72, 26.79]),
        ("named_edges", [24.03, 26.57, 26.74, 27.80]),
    ],
)
def test_the_rates_are_those_of_the_network_that_the_file_means(answer, name, rate_hz):
    assert answer("predict", HERE / f"{name}.toml")["rate_hz"] == pytest.approx(rate_hz, abs=0.006)


@given(st.integers(2, 6), st.integers(0, 1000), st.sampled_from([("pre", "post"), ("Source", "Target")]), st.booleans())
def test_a_pivot_in_either_direction_and_its_list_give_one_network(tmp_path_factory, n, seed, ends, by_source):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("pivot")
    matrix, names = rng.uniform(-3, 3, (n, n)).round(2), [f"cell{letter}" for letter in "abcdef"[:n]]
    target, source = np.indices((n, n)).reshape(2, -1)
    edges = pd.DataFrame({ends[0]: np.take(names, source), ends[1]: np.take(names, target), "weight": matrix.ravel()})
    rows, columns = ends if by_source else ends[::-1]
    assert weights(folder, edges.pivot(index=rows, columns=columns, values="weight").to_csv()) == matrix.tolist()
    assert weights(folder, edges.sample(frac=1, random_state=seed).to_csv(index=False)) == matrix.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "pre,post,weight,nsyns\n0,1,1.5,2\n0,2,1,1\n1,2,-0.5,4\n",
        "pre,post,weight,sign\n0,1,3,1\n0,2,1,1\n1,2,2,-1\n",
        "pre;post;weight;type\n0;1;3,0;excitatory\n0;2;1,0;excitatory\n1;2;2,0;inhibitory\n",
        "pre,post,weight,type\n0,1,3,chemical\n0,2,1,chemical\n1,2,-2,chemical\n",
        "pre,post,weight (V)\n0,1,0.003\n0,2,0.001\n1,2,-0.002\n",
        "# columns = ['i', 'j', 'weight', 'delay']\n0.0e+00\t1.0e+00\t3\t1.5\n0\t2\t1\t1.5\n1\t2\t-2\t1.5\n",
        ",delay,port,receptor,sizeof,source,synapse_model,target,weight\n1,1.5,0,0,32,1,static_synapse,2,3\n"
        "1,1.5,1,0,32,1,static_synapse,3,1\n2,1.5,2,0,32,2,static_synapse,3,-2\n",
        " source   target   synapse model   weight   delay\n-------- -------- --------------- -------- -------\n"
        " 1  2  static_synapse  3.000  1.500\n 1  3  static_synapse  1.000  1.500\n"
        " 2  3  static_synapse  -2.0  1.500\n",
        "# rows are presynaptic\n0,3,1\n0,0,-2\n0,0,0\n",
        "from/to,a,b,c\na,0,3,1\nb,0,0,-2\nc,0,0,0\n",
        "pre,a,b,c\n,V,V,V\na,0,0.003,0.001\nb,0,0,-0.002\nc,0,0,0\n",
        "to/from,a,b,c\na,0,0,0\nb,3,0,0\nc,1,-2,0\n",
    ],
)
def test_what_a_file_states_is_used(tmp_path, text):
    np.testing.assert_allclose(weights(tmp_path, text), WEIGHTS)


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("pre,post,weight,scale\n0,1,3,2\n0,2,1,5\n1,2,-2,2\n", "column scale", 'ignore_columns = ["scale"]'),
        ("pre,post,weight,kind\n0,1,3,gap\n0,2,1,gap\n1,2,-2,gap\n", "only static", 'ignore_columns = ["kind"]'),
        ("pre,post,weight,delay\n0,1,3,1\n0,2,1,2\n1,2,-2,1\n", "from 1 to 2 ms", 'ignore_columns = ["delay"]'),
        ("pre,post,weight\n1,2,3\n1,3,1\n2,3,-2\n", "from 0 or from 1", "first_id = 1"),
    ],
)
def test_what_it_leaves_open_is_refused_with_a_remedy_that_works(refusal, tmp_path, text, cause, remedy):
    message = refusal("predict", model_file(tmp_path, text))
    assert cause in message
    assert remedy in message
    assert weights(tmp_path, text, remedy) == WEIGHTS


def test_nests_list_counts_from_1(answer):
    assert dense(load_model(HERE / "connections.toml").synapses.weights).tolist() == [[0, 0, 0.5], *WEIGHTS[1:]]
    assert answer("predict", HERE / "connections.toml")["rate_hz"] == pytest.approx([24.43, 26.62, 23.03], abs=0.01)


def test_a_lists_delay_is_used_and_must_agree_with_the_key(refusal, tmp_path):
    text = (HERE / "connections.txt").read_text()
    assert "remove the key" in refusal("predict", model_file(tmp_path, text, "delay_ms = 2"))
    assert load_model(model_file(tmp_path, text)).synapses.delay_ms == 1.5


def test_weights_in_another_unit_are_refused_with_the_right_key(refusal, answer, tmp_path):
    assert "give the file as weight_pa under [[projections]]" in refusal("predict", HERE / "edge_pa.toml")
    shutil.copy(HERE / "edge_pa.csv", tmp_path)
    (tmp_path / "file.toml").write_text(IN_PA.format(size=2, weights='"edge_pa.csv"'))
    (tmp_path / "inline.toml").write_text(IN_PA.format(size=2, weights="[[0, 0], [3, 0]]"))
    assert answer("predict", "file.toml")["rate_hz"] == pytest.approx(answer("predict", "inline.toml")["rate_hz"])


def test_pynns_currents_need_their_unit(refusal, tmp_path):
    (tmp_path / "w.txt").write_text("# columns = ['i', 'j', 'weight']\n0\t1\t0.003\n")
    (path := tmp_path / "m.toml").write_text(IN_PA.format(size=2, weights='"w.txt"'))
    assert 'weight_unit = "nA"' in refusal("predict", path)
    path.write_text(IN_PA.format(size=2, weights='"w.txt"\nweight_unit = "nA"'))
    np.testing.assert_allclose(dense(load_model(path).projections[0].weight_pa), [[0, 0], [3, 0]])


def test_pynns_matrix_is_not_taken_for_a_list(refusal, tmp_path):
    text = "# columns = ['i', 'j', 'w', 'e', 'i', 'g', 'h', 't']\n0\t1\t1\n0\t0\t2\n1\t0\t0\n"
    assert "format='list'" in refusal("predict", model_file(tmp_path, text))


def test_names_label_the_results_and_are_stored(command, answer, tmp_path):
    names = ["ALFA", "BRAV", "CHAR", "DELT"]
    assert answer("predict", HERE / "named_edges.toml", "--out", "out")["neuron_names"] == names
    assert list(load_result("out").model.neuron_names) == names
    for text in (command("predict", HERE / "named_edges.toml")[1], (tmp_path / "out/report.html").read_text()):
        assert all(name in text for name in names)
    save_model(load_model(HERE / "named_edges.toml"), "saved.toml")
    assert list(load_model("saved.toml").neuron_names) == names


def test_values_for_named_neurons_need_names_or_an_order(refusal, tmp_path):
    text = "pre,post,weight\nsensor,relay,3\nsensor,motor,1\nrelay,motor,-2\n"
    assert "names = [" in refusal("predict", model_file(tmp_path, text, mean="[1, 2, 3]"))
    model = load_model(model_file(tmp_path, text, 'names = ["sensor", "relay", "motor"]', "[1, 2, 3]"))
    assert dense(model.synapses.weights).tolist() == WEIGHTS
    (tmp_path / "mean.csv").write_text("neuron,mean\nsensor,1\nrelay,2\nmotor,3\n")
    model = load_model(model_file(tmp_path, text, mean='"mean.csv"'))
    assert dict(zip(model.neuron_names, model.input.mean, strict=True)) == {"sensor": 1, "relay": 2, "motor": 3}


def test_a_data_frame_with_a_row_for_each_source_is_refused():
    frame = pd.DataFrame(np.transpose(WEIGHTS)).rename_axis(index="pre", columns="post")
    with pytest.raises(InputError, match="give its transpose"):
        Synapses(weights=frame)
    assert Synapses(weights=frame.T).weights.tolist() == WEIGHTS


def test_a_soft_threshold_without_an_upswing_is_refused(refusal, answer, tmp_path):
    assert "give v_threshold_mv that value" in refusal("predict", HERE / "aeif_delta_t_0.toml")
    text = (HERE / "aeif_delta_t_0.toml").read_text().replace("v_threshold_mv = 0\n", "")
    (tmp_path / "m.toml").write_text(text.replace("v_t_mv", "v_threshold_mv"))
    assert answer("predict", "m.toml")["populations"]["E"]["rate_hz"] == pytest.approx(21.25, rel=0.02)  # NEST's


def test_the_stored_sample_of_format_4_opens(root):
    model = load_model(root / "tests/stored_formats/model_v4/model.toml")
    assert (model.neuron_names, model.synapses.delay_ms) == (("sensor", "relay", "motor"), 1.5)
    np.testing.assert_allclose(dense(model.synapses.weights), np.divide(WEIGHTS, 10))
