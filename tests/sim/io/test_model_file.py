import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from spikemoments.sim import (
    Input,
    InputError,
    Poisson,
    Protocol,
    Spikes,
    gaussian_weights,
    load_model,
    save_model,
    sparse_ei_weights,
)
from spikemoments.sim.io.tables.arrays import read_numbers
from spikemoments.sim.io.tables.reading import Shape

WEIGHTS = [[0, 0.5, -1.25], [1.5, 0, 0.125], [-2.5, 1.375, 0]]
GOOD = {"synapses.weights": '"w.csv"', "input.mean": "1", "input.std": "2"}

SPARSE = '{{generator="sparse_ei", n_neurons={}, connection_probability={}, excitatory_mv=1, inhibitory_mv=-1}}'


def write_model(folder, changes):
    (folder / "w.csv").write_text("0,0.5,-1.25\n1.5,0,0.125\n-2.5,1.375,0\n")
    path = folder / "net.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in (GOOD | changes).items() if value is not None))
    return path


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("input.mean", "nan", "input.mean is nan"),
        ("input.std", "[1, -1, 1]", "input.std[1] is -1"),
        ("input.std", None, "input.std is missing"),
        ("input.mean", "true", "input.mean must hold real numbers"),
        ("input.mean", '"1,5"', "without quotes"),
        ("input.mean", "[1, 2]", "input.mean has values for 2 neurons"),
        ("neuron.v_reset_mv", "22", "neuron.v_reset_mv is 22, but must be below v_threshold_mv (20)"),
        ("neuron.tau_m", "10", "neuron.tau_m; did you mean neuron.tau_m_ms?"),
        ("neuron.delay_ms", "1", "did you mean synapses.delay_ms?"),
        ("nueron.tau_m_ms", "10", "did you mean neuron?"),
        ("window_ms", "50", "under [measure]"),
        ("measure.window_ms", "0", "measure.window_ms is 0"),
        ("synapses.delay_ms", "-1", "synapses.delay_ms is -1"),
        ("input.correlation", "-0.6", "input.correlation is -0.6"),
        ("input.correlation", "[[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]", "input.correlation has a negative"),
        ("input.correlation", '"w.csv"', "w.csv"),
        ("synapses.weights", "[[0, 1, 2], [0, 1, 2]]", "synapses.weights has shape (2, 3), but must be square"),
        ("synapses.weights", "[[0, 1], [0]]", "unequal length"),
        ("synapses.weights", '"gone.csv"', "synapses.weights: gone.csv does not exist"),
        ("synapses.weights", '{generator = "gaussian", n_neurons = 10000000, coupling_mv = 1}', "limit is 4,000"),
        ("synapses.weights", '{generator = "gaussian", n_neurons = 3}', "synapses.weights.coupling_mv is missing"),
        ("readout.weights", "[[1, 0], [0, 1]]", "readout.weights has values for 2"),
        ("input.poisson", "{rate_hz = -1, weight_mv = 1}", "input.poisson[0].rate_hz is -1"),
        ("input.poisson", "{rate_hz = 1e8, weight_mv = 1}", "from 0 to 10,000,000"),
        ("input.poisson", "[{rate_hz = 5, weight_mv = 1}, {rate_hz = 5}]", "input.poisson[1].weight_mv is missing"),
        ("input.poisson", "{rate = 5, weight_mv = 1}", "did you mean input.poisson[0].rate_hz"),
        ("input.poisson", "{rate_hz = [5, 5], weight_mv = 1}", "input.poisson[0].rate_hz has values for 2"),
        ("input.poisson", "{rate_hz = 'gone.csv', weight_mv = 1}", "rate_hz: gone.csv does not exist"),
        ("input.poisson", "500", "each under [[input.poisson]]"),
        ("measure.neurons", "2", "must be a list of neurons"),
        ("measure.neurons", "[0, 3]", "measure.neurons[1] is 3, but must be a whole number from 0 to 2"),
        ("measure.neurons", "[1, 1]", "rising order"),
        ("measure.neurons", "{stop = 4}", "measure.neurons.stop is 4"),
        ("synapses.weights", SPARSE.format(200_000, 0), "limit for a sparse network is 100,000"),
        ("synapses.weights", SPARSE.format(50_000, 0.1), "250,000,000 synapses"),
        ("format_version", "5", "upgrade"),
        ("input.mean", "1,5", "not valid TOML"),
    ],
)
def test_a_bad_model_exits_2_and_names_key_and_file(command, tmp_path, key, value, words):
    status, output, errors = command("validate", write_model(tmp_path, {key: value}).name)
    assert (status, output) == (2, "")
    assert words in errors
    assert "net.toml" in errors
    assert not (tmp_path / "spikemoments-results").exists()


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("x.csv", lambda path: path.write_text("0,1\nNaN,0"), r"synapses.weights\[1, 0\] is nan.*x.csv"),
        ("x.csv", lambda path: path.write_text("0,1,1\n,0,1\n1,1,0"), "line 2, column 1 is empty"),
        ("x.csv", lambda path: path.write_text("0;1.5\n2,5;0"), "decimal points"),
        ("x.csv", lambda path: path.write_text("0\t1,250\n2,500\t0"), "decimals or thousands"),
        ("x.csv", lambda path: path.write_text("5,1,2\n3,4,5"), "must be square"),
        ("x.csv", lambda path: path.write_text("0\n" * 5000), "limit is 4,000"),
        ("x.npy", lambda path: np.save(path, np.array([[{}]])), "Python objects"),
        ("x.npy", lambda path: path.write_bytes(b"\x93NUMPY"), "damaged"),
        ("x.npz", lambda path: sparse.save_npz(path, sparse.eye_array(10**6, format="csr")), "is 100,000"),
        ("x.xlsx", lambda path: path.write_bytes(b"PK"), "save it as .csv"),
    ],
)
def test_a_bad_weights_file_is_named(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(InputError, match=words) as caught:
        load_model(write_model(tmp_path, {"synapses.weights": f'"{name}"'}))
    assert name in str(caught.value)


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff0;0,5;-1,25\r\n1,5;0;0,125\r\n-2,5;1,375;0\r\n;;\r\n".encode(),
        "Gewichte f\u00fcr Netz 3\n\na\tb\tc\n0\t0,5\t\u22121,25\n1,5\t0\t0,125\n-2,5\t1,375\t0\n".encode("utf-16"),
        b'sep=,\n"0","0,5","-1,25"\n"1,5","0","0,125"\n"-2,5","1,375","0"',
        b",0,1,2\n0,0,0.5,-1.25\n1,1.5,0,0.125\n2,-2.5,1.375,0\n",
        b"0,1,2\n0,0.5,-1.25\n1.5,0,0.125\n-2.5,1.375,0\n",
        b'"","V1","V2","V3"\n"1",0,0.5,-1.25\n"2",1.5,0,0.125\n"3",-2.5,1.375,0\n',
        b"Weights (\xb5V),,,\npost,n1,n2,n3\nn1,0,0.5,-1.25\nn2,1.5,0,0.125\nn3,-2.5,1.375,0\n\nChecked today\n",
        b"# numpy\n  0   5.0E-01 -1.25\n1.5 0 .125\n-2.5 +1.375 0\n",
    ],
)
def test_weights_as_people_save_them(tmp_path, data):
    (tmp_path / "X.CSV").write_bytes(data)
    clean = load_model(write_model(tmp_path, {}))
    assert load_model(write_model(tmp_path, {"synapses.weights": '"X.CSV"'})) == clean
    np.testing.assert_array_equal(clean.synapses.weights, WEIGHTS)


@given(
    st.integers(1, 6).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(-50, 50))),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), (" ", ".")]),
    st.sampled_from(["", "My weights\n", "\n\n"]),
)
def test_any_table_reads_back(matrix, marks, title):
    text = title + "\n".join(marks[0].join(repr(x).replace(".", marks[1]) for x in row) for row in matrix.tolist())
    np.testing.assert_array_equal(read_numbers(text, Shape("square")).array, matrix)


@given(
    st.text('01.,;-e\t\n "x#', max_size=30), st.sampled_from([Shape("square"), Shape("vector", 2), Shape("rows", 2)])
)
def test_any_text_is_read_or_refused(text, shape):
    try:
        table = read_numbers(text, shape).array
    except InputError:
        return
    assert shape.fits(*table.shape)


def test_vectors_with_decimal_commas():
    assert read_numbers("mean\n1,5\n0,25\n7\n", Shape("vector", 3)).array.ravel().tolist() == [1.5, 0.25, 7]
    assert read_numbers("1,5", Shape("vector", 2)).array.ravel().tolist() == [1, 5]


def test_saved_models_read_back(make, tmp_path):
    rng = np.random.default_rng(0)
    weights = sparse_ei_weights(n_neurons=70, excitatory_mv=0.5, inhibitory_mv=-2)
    model = make(weights, rng.random(70), correlation=np.eye(70), readout=rng.random((2, 70)), t_ref_ms=rng.random(70))
    other = dataclasses.replace(model, synapses=dataclasses.replace(model.synapses, weights=-weights))
    save_model(model, tmp_path / "a.toml")
    save_model(other, tmp_path / "b.toml")
    assert load_model(tmp_path / "a.toml") == model != other == load_model(tmp_path / "b.toml")


def test_format_1_still_opens(root, make):
    expected = make(WEIGHTS, [1, 1.1, 1.2], tau_ms=5, delay_ms=1, correlation=0.1, readout=np.eye(3)[:2], window_ms=100)
    assert load_model(root / "tests/stored_formats/model_v1/model.toml") == expected


def test_format_2_opens_and_the_newest_is_written(root, make, tmp_path):
    plain = make(sparse.csr_array(WEIGHTS), 0, 0, window_ms=100)
    sources = Poisson(rate_hz=[9000, 10_000, 11_000], weight_mv=0.2), Poisson(rate_hz=2000, weight_mv=-0.4)
    driven = dataclasses.replace(plain, input=Input(mean=0, std=0, poisson=sources))
    chosen = dataclasses.replace(plain, measured_neurons=[0, 2])
    assert load_model(root / "tests/stored_formats/model_v2/model.toml") == dataclasses.replace(
        driven, measured_neurons=[0, 2]
    )
    for model in (plain, driven, chosen, make(sparse.eye_array(5000))):
        save_model(model, tmp_path / "m.toml")
        text = (tmp_path / "m.toml").read_text()
        assert text.startswith("format_version = 4")
        assert ("poisson" in text) == (model is driven)
        assert load_model(tmp_path / "m.toml") == model
    assert plain != driven != chosen != plain


@given(arrays(float, (4, 4), elements=st.sampled_from([0, 0, 1.5, -2])), st.sampled_from(["coo", "csc", "dia", "lil"]))
def test_sparse_weights_of_any_layout_equal_the_dense(make, weights, layout):
    assert make(sparse.coo_array(weights).asformat(layout)) == make(sparse.csr_array(weights)) == make(weights)
    assert make(sparse.csr_array(weights + np.eye(4))) != make(sparse.csr_array(weights))


def test_limits_of_a_large_network(make):
    large = make(sparse.eye_array(5000))
    assert large.covariance_neurons.tolist() == list(range(0, 5000, 100))
    with pytest.raises(InputError, match=r"1,001 counts.*limit is 1,000"):
        dataclasses.replace(large, measured_neurons=range(1001))
    assert len(dataclasses.replace(large, protocol=Protocol(read_ms=500)).covariance_neurons) == 50
    with pytest.raises(InputError, match=r"input.correlation is -1e-05"):
        make(sparse.eye_array(5000), correlation=-1e-5)
    with pytest.raises(InputError, match=r"weights\[4999, 7\] is nan"):
        make(sparse.coo_array(([1, np.nan], ([3, 4999], [3, 7])), shape=(5000, 5000)))


def test_a_model_cannot_change_under_its_user(make):
    weights = np.zeros((2, 2))
    model = make(weights)
    weights[0, 1] = 1
    assert not model.synapses.weights.any()
    with pytest.raises(ValueError, match="read-only"):
        model.synapses.weights[0, 1] = 1


def test_generators():
    weights = gaussian_weights(n_neurons=300, coupling_mv=5, seed=2)
    assert abs(np.linalg.eigvals(weights)).max() == pytest.approx(5, rel=0.1)
    np.testing.assert_array_equal(weights, gaussian_weights(n_neurons=300, coupling_mv=5, seed=2))
    ei = sparse_ei_weights(n_neurons=100, excitatory_mv=0.5, inhibitory_mv=-2).toarray()
    assert set((ei[:, :80] == 0.5).sum(axis=1)) == {8}
    assert set((ei[:, 80:] == -2).sum(axis=1)) == {2}
    assert not ei.diagonal().any()
    assert np.flatnonzero(ei[85]).tolist() == [6, 18, 47, 60, 61, 71, 75, 78, 87, 94]  # as in every release


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1, 1000])
def test_bin_edges(dtype, unit):
    times = np.array([0.3, 0.6, 0.7, 0.82], dtype) * unit
    spikes = Spikes(neuron=np.zeros(4, np.int32), time_ms=times, n_neurons=1, duration_ms=0.85 * unit)
    assert spikes.counts(0.1 * unit).ravel().tolist() == [0, 0, 0, 1, 0, 0, 1, 1]
