"""Model files of populations, receptors and projections."""

import copy
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from spikemoments.sim import LIF, Input, InputError, Model, Population, Projection, Source, load_model, save_model


@pytest.fixture
def sample(root):
    return root / "tests/stored_formats/model_v3/model.toml"


@pytest.fixture
def edited(sample, tmp_path):
    def write(old, new):
        shutil.copytree(sample.parent, tmp_path, dirs_exist_ok=True)
        assert old in sample.read_text()
        (tmp_path / "model.toml").write_text(sample.read_text().replace(old, new, 1))
        return tmp_path / "model.toml"

    return write


def test_format_3_opens_with_the_same_wiring_in_every_release(sample):
    model = load_model(sample)
    circuit = model.circuit
    assert model.population_slices == {"E": slice(0, 6), "L4/I": slice(6, 8)}
    assert circuit.neuron.tau_m_ms.tolist() == [20] * 6 + [10, 12]
    assert circuit.drives[0].weight_mv.tolist() == [0.1] * 6 + [0, 0]  # 10 pA x 2 ms / 200 pF
    assert circuit.readout.of(np.arange(8)).tolist() == [6, 8]
    excitation, inhibition, pixels = circuit.pathways
    assert excitation.spread.pre.tolist() == [3, 5, 2, 4, 1, 5, 1, 5, 0, 3, 1, 4, 3, 4, 0, 5]
    np.testing.assert_allclose(
        [excitation.spread.weight_mv[3], excitation.spread.delay_ms[3]], [0.53944008388, 1.12387558068], rtol=1e-9
    )
    assert np.flatnonzero(inhibition.weights.toarray()).tolist() == [7, 18, 29, 39, 50, 51]
    assert pixels.weights[:, 8:].tolist() == [
        [1, 0, 0],
        [0, 0, 0],
        [1, 1, 0],
        [0, 1, 0],
        [0, 0, 0],
        [0, 1, 0],
        [0.5, 0, -0.25],
        [0, 1.5, 0.75],
    ]


def test_rules_and_names_survive_saving_and_copying(sample, root, tmp_path):
    for path in (sample, root / "examples/sparse_ei.toml"):
        model = load_model(path)
        save_model(model, tmp_path / "m.toml")
        assert load_model(tmp_path / "m.toml") == model == pickle.loads(pickle.dumps(model)) == copy.deepcopy(model)
        assert hash(load_model(tmp_path / "m.toml")) == hash(model)
        assert ("in_degree = 2" if path == sample else "connection_probability") in (tmp_path / "m.toml").read_text()
    halved = replace(model, synapses=replace(model.synapses, weights=model.synapses.weights / 2))
    save_model(halved, tmp_path / "m.toml")
    assert load_model(tmp_path / "m.toml") == halved != model


def test_the_order_of_populations_counts():
    first, second = Population(size=1), Population(size=2)
    assert Model(populations={"a": first, "b": second}) != Model(populations={"b": second, "a": first})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('source = "E"', 'source = "e"', "projections[0].source is e, an unknown population"),
        ('target = "E"', 'target = "X"', "projections[1].target is X, an unknown population"),
        ('target = "L4/I"', 'target = "X"', "projections[3].target is X"),
        ('target = "E"', 'target = "pixels"', "projections[1].target is pixels, which is a source"),
        ('target = "L4/I"', 'target = "pixels"', "projections[3].target is pixels, which is a source"),
        ('target = "E"', 'target = ["E", "E"]', "projections[1].target"),
        ('source = "E"', 'source = ["E"]', "projections[0].source"),
        ('receptor = "gaba"', 'receptor = "gabba"', "projections[1].receptor is gabba, an unknown receptor"),
        ('receptor = "AMPA" }', 'receptor = "ampa" }', "populations.E.input.poisson[0].receptor is ampa"),
        ('"pixels.csv"', "[[1, 2], [3, 4], [5, 6]]", "projections[3].weight_mv has shape (3, 2), but must be (2, 3)"),
        ('target = "L4/I"', 'target = "E"', "projections[3].weight_mv: pixels.csv: it has 2 row(s)"),
        ("psp_mv = -0.4", "psp_mv = -0.4\nweight_mv = 1", "projections[1].weight_mv and psp_mv are given together"),
        ("psp_mv = -0.4", "", "projections[1].weight_mv is missing"),
        ("weight_pa = 10", "weight_pa = 10, psp_mv = 1", "poisson[0].psp_mv and weight_pa"),
        ("c_m_pf = 200", "", "poisson[0].weight_pa needs the capacitance"),
        ("weight_mv = 1\n", "weight_pa = 1\n", "projections[2].weight_pa is the peak of a current"),
        ("in_degree = 2", "", "projections[0].weight_mv is a number, so it needs"),
        ("in_degree = 2", "in_degree = 6", "projections[0].in_degree is 6, but must be at most 5"),
        ("in_degree = 2", "in_degree = 1.5", "projections[0].in_degree is 1.5"),
        ("in_degree = 2", "in_degree = 2\nprobability = 0.1", "probability and in_degree are given together"),
        ('"pixels.csv"', '"pixels.csv"\nprobability = 1', "projections[3].probability is given"),
        ("probability = 0.5", "probability = 50", "projections[1].probability is 50"),
        ("weight_mv = 1\n", "weight_ns = 1\n", "projections[2].weight_ns is the peak of a conductance"),
        ("rise_ms = 1", "reversal_mv = -80", "projections[1].psp_mv is given, but its receptor is a conductance"),
        ("c_m_pf = 200", "c_m_pf = 200\ndelta_t_mv = 2", "neuron.delta_t_mv needs v_t_mv"),
        ("c_m_pf = 200", "c_m_pf = 200\nb_pa = 2", "neuron.b_pa is adaptation, which needs tau_w_ms"),
        ("delay_sd_ms = 0.5", "delay_sd_ms = -1", "projections[0].delay_sd_ms is -1"),
        ("rise_ms = 1", "rise_ms = 9", "receptors.gaba.rise_ms is 9"),
        ("size = 6", "size = 0", "populations.E.size is 0"),
        ("size = 6", "", "populations.E.size is missing"),
        ("size = 6", "size = 1000000000", "the limit for a sparse network is 100,000"),
        ("[10, 12]", "[10, 12, 14]", "populations.L4/I.neuron.tau_m_ms has values for 3"),
        ("tau_m_ms = [10, 12]", "v_threshold_mv = -5", "populations.L4/I.neuron.v_reset_mv is 0"),
        ("tau_m_ms = [10, 12]", "tau_m = 5", "did you mean populations.L4/I.neuron.tau_m_ms?"),
        ("[10, 20, 30]", "[10, 20]", "sources.pixels.rate_hz has 2 values"),
        (
            "[sources.pixels]",
            "[sources.E]\nsize = 1\nrate_hz = 1\n[sources.pixels]",
            "sources.E has the name of a population",
        ),
        ('population = "L4/I"', 'population = "E"', "readout.weights has values for 2 neurons, but the population E"),
        ('population = "L4/I"', 'population = "pixels"', "readout.population is pixels"),
        ("[0.0, 0.01]", "[0.0]", "readout.bias_per_ms has shape (1,)"),
        ("[measure]", "[synapses]\nweights = [[0]]\n[measure]", "synapses is the short form"),
        ("delay_ms = 1.5", "dealy_ms = 1.5", "did you mean projections[0].delay_ms?"),
        ("[receptors.gaba]", "[[receptors.gaba]]", "under [receptors.NAME]"),
    ],
)
def test_a_bad_model_exits_2_and_names_the_key(command, edited, old, new, words):
    status, output, errors = command("predict", edited(old, new).name)
    assert (status, output) == (2, "")
    assert words in errors


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("in_degree = 2", 'in_degree = 2\nplasticity = "stdp"', "projections[0].plasticity"),
        ("in_degree = 2", "in_degree = 2\nlong_term = { tau_plus_ms = 20 }", "projections[0].long_term"),
        ("[measure]", "[stdp]\nrate = 1\n[measure]", "stdp"),
    ],
)
def test_a_feature_that_we_lack_is_called_unsupported(command, edited, old, new, key):
    status, _, errors = command("predict", edited(old, new).name)
    assert status == 2
    assert f"{key}: " in errors
    assert "unsupported" in errors
    assert "did you mean" not in errors


@pytest.mark.parametrize(
    "text", ["\ufeff0,5;0;-0,25\r\n0;1,5;0,75\r\n", "From pixels\n\n0.5\t0\t-0.25\n0\t1.5\t0.75\n"]
)
def test_a_matrix_as_people_save_it(edited, sample, tmp_path, text):
    path = edited("[neuron]\nc_m_pf", "[Neuron]\nC_m_pF")
    (tmp_path / "pixels.csv").write_text(text)
    assert load_model(path) == load_model(sample)


def test_populations_override_the_defaults_key_by_key(tmp_path):
    (tmp_path / "m.toml").write_text(
        """
        neuron = { v_threshold_mv = -50, t_ref_ms = [1, 2, 3] }
        input = { mean = 1, correlation = 0.1, poisson = [{ rate_hz = 1000, weight_mv = 0.1 }] }
        populations.a = { size = 2, neuron.v_reset_mv = -60, input = { std = 2, correlation = 0.3 } }
        populations.b = { size = 1, neuron.v_reset_mv = -70, input.poisson = [] }
        """
    )
    circuit = load_model(tmp_path / "m.toml").circuit
    assert circuit.neuron == LIF(v_threshold_mv=-50, v_reset_mv=[-60, -60, -70], t_ref_ms=[1, 2, 3])
    assert (circuit.mean.tolist(), circuit.std.tolist()) == ([1, 1, 1], [2, 2, 0])
    assert circuit.drives[0].rate.tolist() == [1, 1, 0]
    np.testing.assert_allclose(circuit.correlation.as_matrix(), [[1, 0.3, 0.1], [0.3, 1, 0.1], [0.1, 0.1, 1]])


def test_correlations_that_no_noise_can_have_are_refused():
    populations = {name: Population(size=10, input={"correlation": 0}) for name in "ab"}
    with pytest.raises(InputError, match=r"populations.a.input.correlation.*negative eigenvalue"):
        Model(populations=populations, input=Input(correlation=0.5))


def test_a_matrix_has_the_targets_rows_in_their_order():
    matrix = np.arange(1.0, 7).reshape(3, 2)
    for weights in (matrix, sparse.coo_array(matrix)):
        model = Model(
            populations={"a": Population(size=1), "b": Population(size=2)},
            sources={"x": Source(size=2, rate_hz=5)},
            projections=[Projection(source="x", target=["b", "a"], weight_mv=weights)],
        )
        assert sparse.csr_array(model.circuit.pathways[0].weights).toarray()[:, 3:].tolist() == [[5, 6], [1, 2], [3, 4]]
