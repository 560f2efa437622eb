"""Receptors, delays, drives, sources and shared noise against known answers, most of them on both backends."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from scipy import integrate, linalg

from spikemoments.sim import Input, Poisson, Projection, Protocol, Source, load_model, simulate_spikes
from spikemoments.sim.fast.simulator import Simulator


def psp(time, tau_ms, rise_ms, tau_m_ms):
    """The voltage at `time` after a spike of 1 mV, from the matrix exponential of the filters."""
    rates = [1 / one for one in (rise_ms, tau_ms, tau_m_ms) if one]
    return linalg.expm((np.diag(rates[:-1], -1) - np.diag(rates)) * time)[-1, 0]


def final_voltages(model, n_trials, duration_ms, **options):
    """NumPy runs all of these short trials side by side, so that Brian2 starts only once."""
    with (
        patch("spikemoments.sim.fast.simulator._NUMPY_NEURONS", n_trials * model.n_neurons),
        Simulator(model.circuit, workers=1, **options) as simulator,
    ):
        return np.array([trial.final_v_mv for trial in simulator.run(range(n_trials), duration_ms)])


def times(spikes, neuron):
    return spikes.time_ms[spikes.neuron == neuron]


def all_to_all(source, target, weight_mv, **keys):
    return Projection(source=source, target=target, probability=1, weight_mv=weight_mv, **keys)


@pytest.mark.parametrize("rising", [(5, 2), (5, 5), (5, 5 - 1e-12), (20, 20), (5, 1e-9)])
def test_the_psp_of_each_receptor(network, rising):
    """The sender fires once, at 0 ms. One receptor has the membrane's time constant, and one target has all three."""
    sender = {"size": 1, "mean": 100, "neuron": {"v_reset_mv": 20 - 1e-9, "t_ref_ms": 1e3}}
    quiet = {"neuron": {"v_threshold_mv": 100}}
    populations = {"sender": sender, "a": {"size": 1} | quiet, "b": {"size": 1} | quiet, "c": {"size": 37} | quiet}

    def voltages(weight_mv, time):
        projections = [
            all_to_all("sender", ["a", "c"], weight_mv, receptor="decaying", delay_ms=0.9),
            all_to_all("sender", ["b", "c"], -weight_mv, receptor="rising", delay_ms=1.9),
            all_to_all("sender", "c", weight_mv / 2, delay_ms=2.9),
        ]
        model = network(populations, projections, decaying=(20, 0), rising=rising)
        return final_voltages(model, 1, time, dt_ms=0.25, burn_in_ms=0)[0, 1:4]

    for time in (3.5, 10, 40):
        a, b, c = psp(time - 1, 20, 0, 20), -psp(time - 2, *rising, 20), psp(time - 3, 0, 0, 20) / 2
        np.testing.assert_allclose(
            voltages(0.02, time) - voltages(0.01, time), [a / 100, b / 100, (a + b + c) / 100], atol=2e-6
        )


def test_each_pathway_and_each_synapse_has_its_delay(network, backend):
    populations = {
        "clock": {"size": 1, "mean": 1.2},
        "soon": {"size": 1, "neuron": {"tau_m_ms": 5}},
        "late": {"size": 1, "neuron": {"tau_m_ms": 5}},
        "spread": {"size": 37, "neuron": {"tau_m_ms": 5}},
    }
    projections = [
        all_to_all("clock", "soon", 30, delay_ms=0.8),
        all_to_all("clock", "late", 30, delay_ms=1.5),
        all_to_all("clock", "spread", 30, delay_ms=4, delay_sd_ms=2),
    ]
    model = network(populations, projections)
    (spikes,) = simulate_spikes(model, duration_ms=300 if backend == "numpy" else 20_000, burn_in_ms=0)
    sent, drawn = times(spikes, 0)[:-1], model.circuit.pathways[2].spread
    lags = np.array([times(spikes, neuron)[: len(sent)] - sent for neuron in range(1, 40)])
    delays = np.array([0.8, 1.5, *drawn.delay_ms[np.argsort(drawn.post)]])
    assert abs(lags - delays[:, None]).max() <= 0.1
    assert abs(lags[2:].mean() - delays[2:].mean()) < 0.02
    if backend != "numpy":
        np.testing.assert_allclose(lags[:2].mean(axis=1), delays[:2], atol=0.005)


@pytest.mark.slow
def test_drives_and_sources_follow_campbells_theorem(network, backend):
    """The free voltage has mean r w tau_m, and variance r w^2 times the squared PSP's area.

    The source fires 2.5 times a step. Its targets are fully correlated, and those of a drive are not.
    """
    free, n_trials = {"tau_m_ms": 4, "v_threshold_mv": 1e3, "v_reset_mv": -1e3}, 1500
    populations = {
        "a": {"size": 9, "poisson": [Poisson(rate_hz=8000, weight_mv=0.5, receptor="decaying")]},
        "b": {"size": 10, "poisson": [Poisson(rate_hz=1000, weight_mv=2, receptor="decaying")]},
        "c": {"size": 9, "poisson": [Poisson(rate_hz=5000, weight_mv=-1, receptor="rising")]},
    } | {name: {"size": 4} for name in "def"}
    projections = [
        all_to_all("input", "d", 1, receptor="decaying"),
        all_to_all("input", "e", 1, receptor="rising", delay_ms=2),
        all_to_all("input", "f", 1),
    ]
    sources = {"unused": Source(size=2, rate_hz=3000), "input": Source(size=2, rate_hz=[0, 10_000])}
    model = network(populations, projections, sources=sources, neuron=free, decaying=(3, 0), rising=(4, 4))
    voltages = final_voltages(model, n_trials, 1, dt_ms=0.25, burn_in_ms=60)
    inputs = [(8, 0.5, 3, 0), (1, 2, 3, 0), (5, -1, 4, 4), (10, 1, 3, 0), (10, 1, 4, 4), (10, 1, 0, 0)]
    for (name, neurons), (rate, weight, *kernel) in zip(model.population_slices.items(), inputs, strict=True):
        own, shared = voltages[:, neurons], name in "def"
        variance = rate * weight**2 * integrate.quad(lambda t, kernel=kernel: psp(t, *kernel, 4) ** 2, 0, 100)[0]
        n = n_trials if shared else own.size
        assert own.mean() == pytest.approx(rate * weight * 4, abs=4 * np.sqrt(variance / n))
        assert own.var() == pytest.approx(variance, rel=4 * np.sqrt(2 / n))
        assert np.corrcoef(own[:, 0], own[:, 1])[0, 1] == pytest.approx(float(shared), abs=0.1)


def test_a_relay_repeats_every_spike_of_a_source_after_its_exact_delay(network, backend):
    populations = {"first": {"size": 1}, "spread": {"size": 39}}
    projections = [all_to_all("input", "first", 50), all_to_all("input", "spread", 50, delay_ms=3, delay_sd_ms=1)]
    relay = {"v_reset_mv": 0, "t_ref_ms": 0}
    model = network(populations, projections, sources={"input": Source(size=1, rate_hz=100)}, neuron=relay)
    (spikes,) = simulate_spikes(model, duration_ms=1000, dt_ms=0.5, burn_in_ms=0)
    sent, drawn = times(spikes, 0), model.circuit.pathways[1].spread
    assert spikes.n_neurons == 40
    assert 70 < len(sent) < 130
    # A neuron fires at most once a step, so a spike that closely follows another may be answered a step late.
    alone = sent[(np.diff(sent, prepend=-9) > 1) & (sent < 990)]
    for neuron, delay in zip(drawn.post, drawn.delay_ms, strict=True):
        answers = times(spikes, neuron)
        assert abs(answers[:, None] - alone - delay).min(axis=0).max() < 1e-6
        assert abs(len(answers) - len(sent)) <= 3


@pytest.mark.parametrize("t_ref_ms", [2, 0])
def test_jumps_from_sources_have_no_time_step_bias(network, t_ref_ms):
    """They act as a drive's do, which test_poisson.py checks event by event. Within 0.75%; the errors are 0.15%."""
    neuron, populations = {"v_reset_mv": 10, "t_ref_ms": t_ref_ms}, {"shared": {"size": 20}}
    drives = [Poisson(rate_hz=3000, weight_mv=0.6), Poisson(rate_hz=800, weight_mv=-0.8)]
    populations["own"] = {"size": 20, "poisson": drives}
    sources = {"up": Source(size=20, rate_hz=3000), "down": Source(size=20, rate_hz=800)}
    projections = [
        Projection(source="up", target="shared", weight_mv=0.6 * np.eye(20)),
        Projection(source="down", target="shared", weight_mv=-0.8 * np.eye(20), delay_ms=1.23),
    ]
    model = network(populations, projections, sources=sources, neuron=neuron)
    (spikes,) = simulate_spikes(model, duration_ms=400_000, dt_ms=0.5)
    shared, own = np.bincount(spikes.neuron // 20)
    assert shared == pytest.approx(own, rel=0.0075)


@pytest.mark.parametrize(("receptor", "kernel"), [("decaying", (2.5, 0)), ("rising", (2.5, 0.5))])
@pytest.mark.slow
def test_currents_alone_have_no_time_step_bias(network, receptor, kernel):
    """The default step is within 0.5% of a quarter of it, with errors of 0.15%.

    So is the coarsest step that is allowed, so the control is a threshold that is 0.05 mV too high.
    """
    drives = [Poisson(rate_hz=rate, weight_mv=mv, receptor=receptor) for rate, mv in ((10_000, 0.2), (1400, -0.8))]
    model = network(
        {"all": {"size": 40, "poisson": drives}}, neuron={"v_reset_mv": 10, "t_ref_ms": 2}, **{receptor: kernel}
    )
    step, raised = Simulator(model.circuit).dt_ms, replace(model, neuron=replace(model.neuron, v_threshold_mv=20.05))
    default, finer, control = (
        len(simulate_spikes(one, duration_ms=800_000, dt_ms=dt_ms)[0].neuron)
        for one, dt_ms in ((model, None), (model, step / 4), (raised, None))
    )
    assert default == pytest.approx(finer, rel=0.005)
    assert control != pytest.approx(finer, rel=0.005)


@pytest.mark.slow
def test_populations_share_noise_to_different_degrees(network, backend):
    populations = {"a": {"size": 10, "correlation": 1}, "b": {"size": 10}, "c": {"size": 20, "correlation": 0.6}}
    free = {"tau_m_ms": 4, "v_threshold_mv": 100}
    model = network(populations, input=Input(std=1, correlation=0.2), neuron=free)
    voltages = final_voltages(model, 1500, 1, dt_ms=0.5, burn_in_ms=60)
    chosen = np.ix_(*[[0, 9, 10, 19, 20, 39]] * 2)
    expected = model.circuit.correlation.as_matrix()[chosen]
    np.testing.assert_allclose(np.corrcoef(voltages.T)[chosen], expected, atol=0.1)
    np.testing.assert_allclose(voltages.var(axis=0), 4 / 2, rtol=0.15)


def test_a_protocol_keeps_only_the_synapses_between_neurons_off(network):
    """At time 0 the slow drive and the late source have settled, and the neurons have sent nothing yet."""
    free = {"neuron": {"v_threshold_mv": 500}}
    populations = {
        "driven": {"size": 10, "poisson": [Poisson(rate_hz=1e5, weight_mv=0.01, receptor="rising")]} | free,
        "fed": {"size": 10} | free,
        "senders": {"size": 10, "mean": 5},
        "listeners": {"size": 10} | free,
    }
    projections = [
        all_to_all("input", "fed", 0.01, receptor="rising", delay_ms=900),
        all_to_all("senders", "listeners", 1, receptor="rising"),
    ]
    sources, protocol = {"input": Source(size=1, rate_hz=1e5)}, Protocol(read_ms=[1000])
    model = network(populations, projections, sources=sources, rising=(100, 100), protocol=protocol)
    early, late = (final_voltages(model, 1, time).reshape(4, 10).mean(axis=1) for time in (0.1, 1000))
    np.testing.assert_allclose(early[[0, 1, 3]], [20, 20, 0], atol=0.5)
    assert late[3] > 15


@pytest.mark.slow
def test_the_rate_of_nests_commonest_neuron(root):
    path = root.parent / "shared/cases/nest-exp/model.toml"
    if not path.exists():
        pytest.skip("NEST's case is not distributed")
    (spikes,) = simulate_spikes(load_model(path), duration_ms=100_000)
    assert len(spikes.neuron) / 100 / 100 == pytest.approx(12.38, rel=0.02)
