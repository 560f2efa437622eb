"""NMDA, short-term plasticity, cues, given spikes, autapses and multapses in the description and in its file."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad

import spikemoments as sm
from spikemoments.validation.studies.wang.network import wang_network

FILE = """
[neuron]
c_m_pf = 200

[input]
mean = 1
std = 2
noise_tau_ms = 3

[populations.A]
size = 3

[populations.B]
size = 2

[sources.thalamus]
size = 2
rate_hz = 10

[sources.recorded]
size = 3
spikes = "spikes.csv"

[receptors.nmda]
tau_ms = 100
rise_ms = 2
reversal_mv = 0
saturation_per_ms = 0.5
magnesium_mm = 1

[[projections]]
source = "A"
target = "A"
receptor = "nmda"
weight_ns = 0.1
probability = 1
autapses = true

[[projections]]
source = "recorded"
target = "B"
weight_mv = 1
in_degree = 5
multapses = true
short_term = { u = 0.5, tau_rec_ms = 800, tau_facil_ms = 0 }

[protocol]
read_ms = [500]

[[protocol.cues]]
start_ms = 0
stop_ms = 300
population = "A"
poisson = { rate_hz = [[40], [45]], weight_mv = 0.2 }
noise = { sd = 4, every_ms = 50 }
course = { times_ms = [0, 100], factors = [0, 1] }

[[protocol.cues]]
start_ms = 100
stop_ms = 400
source = "thalamus"
rate_hz = 20
course = "ramp"
"""


@pytest.fixture
def written(tmp_path):
    def write(old="", new="", spikes="neuron,time_ms\n0,5\n2,7.5\n0,20\n"):
        assert old in FILE
        (tmp_path / "spikes.csv").write_text(spikes)
        (tmp_path / "model.toml").write_text(FILE.replace(old, new))
        return tmp_path / "model.toml"

    return write


def test_the_stored_sample_opens_whole(written, root):
    assert sm.load_model(root / "tests/stored_formats/model_v4_in_time/model.toml") == sm.load_model(written())


def test_a_model_with_all_of_it_is_saved_and_read_back(written, tmp_path):
    model = sm.load_model(written())
    sm.save_model(model, tmp_path / "copy" / "model.toml")
    assert sm.load_model(tmp_path / "copy" / "model.toml") == model
    assert model.sources["recorded"].spikes.neuron.tolist() == [0, 2, 0]
    changed = model.with_values({"projections.1.short_term.u": 0.2, "protocol.cues.0.noise.sd": 1})
    assert (changed.projections[1].short_term.u, changed.protocol.cues[0].noise.sd) == (0.2, 1)
    assert changed != model


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("rise_ms = 2\n", "", "receptors.nmda.saturation_per_ms needs rise_ms"),
        ("reversal_mv = 0\n", "", "receptors.nmda.magnesium_mm blocks a conductance"),
        ("u = 0.5", "u = 0", "projections[1].short_term.u is 0"),
        ("u = 0.5", "u = 1.5", "projections[1].short_term.u is 1.5"),
        ("tau_rec_ms", "tau_rec", "did you mean short_term.tau_rec_ms"),
        ('population = "A"', 'population = "C"', "protocol.cues[0].population is C, an unknown population"),
        ('population = "A"', 'population = "thalamus"', "protocol.cues[0].population is thalamus"),
        ('source = "thalamus"', 'source = "recorded"', "has given spikes"),
        ("times_ms = [0, 100]", "times_ms = [100, 100]", "protocol.cues[0].course.times_ms[1] is 100"),
        ('"ramp"', '"saw"', "protocol.cues[1].course is 'saw'"),
        ("[[40], [45]]", "[40, 45]", "protocol.cues[0].poisson.rate_hz has values for 2 neurons"),
        ("rate_hz = 20\n", "rate_hz = 20\nmean = 1\n", "a cue takes only one"),
        ("weight_mv = 0.2", 'weight_ns = 1, receptor = "nmda"', "a drive has no senders"),
        ("multapses = true", "multapses = false", "projections[1].in_degree is 5"),
        ("autapses = true", 'autapses = "yes"', "projections[0].autapses is 'yes'"),
        ("autapses = true", "stdp = { tau_plus_ms = 20 }", "long-term plasticity is unsupported"),
        ("size = 3\nspikes", "size = 1\nspikes", "sources.recorded.spikes.neuron[1] is 2"),
    ],
)
def test_a_bad_key_exits_2_and_is_named(command, written, old, new, words):
    status, output, errors = command("simulate", written(old, new))
    assert (status, output) == (2, "")
    assert words in errors


@pytest.mark.parametrize(
    "spikes", ["Neuron;Time (s)\n0;0,005\n\n2;0,0075\n0;0,02\n", "neuron,time_ms\n11,5\n13,7.5\n11,20\n12,600\n"]
)
def test_given_spikes_are_read_as_people_save_them(written, spikes):
    given = sm.load_model(written(spikes=spikes)).sources["recorded"].spikes
    assert given.neuron[:3].tolist() == [0, 2, 0]
    np.testing.assert_allclose(given.time_ms[:3], [5, 7.5, 20])


def test_given_spikes_whose_first_train_is_unclear_are_refused(written):
    with pytest.raises(sm.InputError, match="the first train is 0"):
        sm.load_model(written(spikes="neuron,time_ms\n1,5\n2,7\n"))


def test_given_spikes_have_no_stationary_statistics(written):
    with pytest.raises(sm.InputError, match=r"give protocol\.read_ms"):
        sm.simulate(replace(sm.load_model(written()), protocol=None))


@pytest.mark.parametrize("rule", [{"probability": 0.5}, {"in_degree": 12}, {"n_synapses": 300}], ids=str)
@pytest.mark.parametrize("autapses", [False, True])
@pytest.mark.parametrize("multapses", [False, True])
def test_autapses_and_multapses_come_only_where_they_are_allowed(rule, autapses, multapses):
    projection = sm.Projection(source="E", target="E", weight_mv=1, autapses=autapses, multapses=multapses, **rule)
    (pathway,) = sm.Model(populations={"E": sm.Population(size=25)}, projections=[projection]).circuit.pathways
    assert pathway.weights.diagonal().any() == autapses
    assert (pathway.weights.max() > 1) == (multapses and "probability" not in rule)
    assert pathway.weights.sum() == pytest.approx(300, abs=40 * ("probability" in rule))


@pytest.mark.parametrize("seed", range(5))
def test_a_cues_factors_are_the_means_of_its_course(seed):
    rng = np.random.default_rng(seed)
    times_ms, factors, edges_ms = np.sort(rng.uniform(0, 50, 4)), rng.normal(size=4), np.sort(rng.uniform(0, 90, 6))
    courses = [
        ({"times_ms": times_ms, "factors": factors}, lambda t: np.interp(t, times_ms, factors)),
        (
            {"times_ms": times_ms, "factors": factors, "hold": True},
            lambda t: factors[max(np.sum(times_ms <= t) - 1, 0)],
        ),
        ({"sine_hz": 30, "offset": 0.5}, lambda t: 0.5 + np.sin(2 * np.pi * 0.03 * t)),
    ]
    since_ms = np.clip(edges_ms - 10, 0, 60)
    for course, function in courses:
        areas = [quad(function, start, stop, points=times_ms)[0] for start, stop in pairwise(since_ms)]
        found = sm.Cue(start_ms=10, stop_ms=70, mean=1, course=course).mean_factors(edges_ms)
        np.testing.assert_allclose(found * np.diff(edges_ms), areas, atol=1e-7)


def test_an_all_to_all_network_too_large_to_draw_can_be_simulated():
    model = wang_network(sizes=(6000, 28_000, 10_000))
    assert (model.can_be_drawn, model.can_be_simulated, model.circuit.n_listed_synapses) == (False, True, 0)


def test_the_example_is_the_network_of_the_study(root):
    example, built = sm.load_model(root / "examples/wang2002.toml"), wang_network()

    def weights(model):
        return {(one.source, target, one.receptor): one.weight for one in model.projections for target in one.targets}

    assert weights(example) == pytest.approx(weights(built), rel=1e-5)
    for one, other in zip(example.protocol.cues, built.protocol.cues, strict=True):
        np.testing.assert_allclose(one.value, other.value)
        assert replace(one, poisson=other.poisson) == other
    assert replace(example, projections=built.projections, protocol=built.protocol) == built
