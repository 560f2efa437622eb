"""Short-term plasticity, NMDA, pools and input in time, on both backends, against their definitions.

Most targets here never fire and hardly leak, so that their last voltage is all that they received.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from spikemoments.sim import LIF, Cue, Input, Model, Population, Projection, Protocol, Receptor, Source
from spikemoments.sim.fast.simulator import Simulator

INTEGRATOR = {"tau_m_ms": 1e9, "v_threshold_mv": 1e9, "c_m_pf": 100}
TIMES_MS = np.array([5.0, 12.3, 14.0, 40.0, 41.5])
GIVEN = Source(size=2, spikes={"neuron": [1] * len(TIMES_MS), "time_ms": TIMES_MS})
NMDA = Receptor(tau_ms=30, rise_ms=2, reversal_mv=0, saturation_per_ms=0.5, magnesium_mm=1)
SHORT_TERM = {"u": 0.3, "tau_rec_ms": 60, "tau_facil_ms": 25}


@pytest.fixture(params=[pytest.param("compiled", marks=pytest.mark.slow), "numpy"])
def run(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setenv("CXX", "none")

    def trials(model, duration_ms, n_trials=1, dt_ms=0.1):
        with Simulator(model.circuit, dt_ms=dt_ms, start_mv=(0, 0), workers=1) as simulator:
            return list(simulator.run(range(n_trials), duration_ms))

    return trials


def released(times_ms, u, tau_rec_ms, tau_facil_ms):
    x, used, total = 1.0, 0.0, 0.0
    for since in np.diff(times_ms, prepend=0):
        x = 1 + (x - x * used - 1) * np.exp(-since / tau_rec_ms)
        used = u + used * (1 - u) * np.exp(-since / tau_facil_ms)
        total += used * x
    return total


def nmda_voltage(times_ms, weight_per_ms, end_ms):
    def change(time_ms, state):
        gate, v = state
        x = np.exp(-(time_ms - times_ms[times_ms <= time_ms]) / 2).sum()
        return [-gate / 30 + 0.5 * x * (1 - gate), -weight_per_ms * gate * v / (1 + np.exp(-0.062 * v) / 3.57)]

    return solve_ivp(change, (0, end_ms), [0, -65], max_step=0.05, rtol=1e-7).y[1, -1]


def test_plastic_and_saturating_synapses_deliver_what_their_equations_say(run):
    """The same spikes come from a source and from a neuron, through lists and through pools."""
    targets = ["jump", "current", "nmda", "nmda_listed"]
    senders = ["given", "relay"]
    projections = [Projection(source="given", target="relay", weight_mv=[[0, 50]])]
    for sender in senders:
        one = [[0, 1]] if sender == "given" else [[1]]
        synapses = [
            {"weight_mv": one, "short_term": SHORT_TERM},
            {"weight_mv": one, "short_term": SHORT_TERM, "receptor": "fast"},
            {"weight_ns": 5, "probability": 1, "receptor": "nmda"},
            {"weight_ns": 5 * np.array(one), "receptor": "nmda"},
        ]
        projections += [
            Projection(source=sender, target=f"{sender} {name}", delay_ms=1.05, **keys)
            for name, keys in zip(targets, synapses, strict=True)
        ]
    neuron = INTEGRATOR | {"v_rest_mv": -65}
    model = Model(
        populations={"relay": Population(size=1, neuron={"t_ref_ms": 0.5})}
        | {f"{sender} {name}": Population(size=1, neuron=neuron) for sender in senders for name in targets},
        sources={"given": GIVEN},
        receptors={"fast": Receptor(tau_ms=1), "nmda": NMDA},
        projections=projections,
    )
    (trial,) = run(model, 70)
    np.testing.assert_allclose(trial.spikes.time_ms, TIMES_MS, atol=1e-6)
    received = trial.final_v_mv[1:].reshape(2, 4) + 65
    np.testing.assert_allclose(received[:, :2], released(TIMES_MS, **SHORT_TERM), rtol=1e-5)
    np.testing.assert_allclose(received[:, 2:], nmda_voltage(TIMES_MS + 1.05, 0.05, 70) + 65, rtol=0.005)


@pytest.mark.parametrize("autapses", [False, True])
def test_a_pool_gives_the_spikes_of_the_same_synapses_as_a_list(run, autapses):
    n, rng = 60, np.random.default_rng(0)
    kinds = [
        {"weight_mv": 0.02, "delay_ms": 1.05},
        {"weight_mv": -0.2, "receptor": "gaba", "short_term": SHORT_TERM},
        {"weight_ns": 0.1, "receptor": "nmda", "delay_ms": 0.55},
    ]
    pooled = Model(
        populations={"E": Population(size=n)},
        neuron=LIF(c_m_pf=200, v_rest_mv=-65, v_reset_mv=-60, v_threshold_mv=-50),
        input=Input(mean=rng.uniform(0.9, 2, n)),
        receptors={"gaba": Receptor(tau_ms=4), "nmda": NMDA},
        projections=[Projection(source="E", target="E", probability=1, autapses=autapses, **one) for one in kinds],
    )
    pairs = np.ones((n, n)) - np.eye(n) * (not autapses)
    as_matrices = [one | {key: one[key] * pairs for key in one if key.startswith("weight")} for one in kinds]
    listed = replace(pooled, projections=[Projection(source="E", target="E", **one) for one in as_matrices])
    assert (pooled.circuit.n_listed_synapses, pooled.n_synapses) == (0, listed.n_synapses)
    for one, other in zip(pooled.circuit.pathways, listed.circuit.pathways, strict=True):
        np.testing.assert_allclose(one.weights.toarray(), other.weights)
    (first,), (second,), (alone,) = (run(one, 60) for one in (pooled, listed, replace(pooled, projections=[])))
    np.testing.assert_allclose(first.final_v_mv, second.final_v_mv, atol=1e-4)
    assert len(first.spikes.neuron) > n
    assert abs(first.final_v_mv - alone.final_v_mv).max() > 1


def test_cues_of_the_mean_add_up_and_follow_their_courses(run):
    cues = [
        Cue(start_ms=0, stop_ms=30, mean=[[0.1], [0.2]]),
        Cue(start_ms=10, stop_ms=20, mean=[1, 2], population="constant"),
        Cue(start_ms=10, stop_ms=35, mean=1, population="sine", course={"sine_hz": 20, "offset": 0.5}),
        Cue(start_ms=5, stop_ms=25, mean=[[1], [-1]], population="ramp", course="ramp"),
        Cue(start_ms=5, stop_ms=25, mean=1, population="table", course=[[2, 1], [6, 3]]),
        Cue(
            start_ms=5,
            stop_ms=25,
            mean=1,
            population="table",
            course={"times_ms": [0, 5], "factors": [2, 0], "hold": True},
        ),
    ]
    sizes = {"constant": 2, "sine": 1, "ramp": 1, "table": 1}
    model = Model(
        populations={name: Population(size=size) for name, size in sizes.items()},
        neuron=LIF(**INTEGRATOR),
        protocol=Protocol(read_ms=[40], cues=cues),
        window_ms=40,
    )
    sine, table = 12.5 + 50 / np.pi, 2 + 8 + 42 + 10
    expected = np.array([[10, 20, sine, 10, table], [10, 20, sine, -10, table]]) + np.array([[3], [6]])
    np.testing.assert_allclose([one.final_v_mv for one in run(model, 40, 2)], expected, rtol=1e-6)


def test_rates_and_noise_have_the_moments_of_their_definitions(run):
    """There are 400 trials of 5 neurons, so a mean is within about 3% of an SD, and a variance within 4 to 7%."""
    span, jump = {"start_ms": 2, "stop_ms": 12}, {"weight_mv": 1}
    cues = [
        Cue(**span, population="shared", mean=1, noise={"sd": 2, "every_ms": 5}),
        Cue(**span, population="own", mean=1, noise={"sd": 2, "every_ms": 5, "shared": False}),
        Cue(**span, population="jumps", poisson={"rate_hz": 2000, **jump}, course={"sine_hz": 100}),
        Cue(**span, population="current", poisson={"rate_hz": 2000, "receptor": "fast", **jump}, course="ramp"),
        Cue(**span, source="trains", rate_hz=-1000, course="ramp"),
    ]
    names = ["shared", "own", "jumps", "current", "sourced"]
    model = Model(
        populations={name: Population(size=5) for name in names}
        | {"coloured": Population(size=5, input={"std": 2, "noise_tau_ms": 10})},
        neuron=LIF(**INTEGRATOR),
        sources={"trains": Source(size=5, rate_hz=500)},
        receptors={"fast": Receptor(tau_ms=1)},
        projections=[Projection(source="trains", target="sourced", weight_mv=np.eye(5))],
        protocol=Protocol(read_ms=[20], cues=cues),
        window_ms=20,
    )
    received = np.array([one.final_v_mv for one in run(model, 20, 400)]).reshape(400, 6, 5)
    counts = [20 / np.pi, 10, 5 + 1.25]
    coloured = 4 * (20 - 20 * (1 - np.exp(-2)) + 5 * (1 - np.exp(-4)))
    mean, variance = np.array([10, 10, *counts, 0]), np.array([200, 200, *counts, coloured])
    assert (abs(received.mean(axis=(0, 2)) - mean) < np.sqrt(variance) * [0.18, *[0.08] * 5]).all()
    assert (abs(received.var(axis=(0, 2)) / variance - 1) < [0.25, *[0.12] * 5]).all()
    assert np.ptp(received[:, 0], axis=1).max() < 1e-9
    assert abs(np.corrcoef(received[:, 1].T) - np.eye(5)).max() < 0.18


@pytest.mark.slow
def test_plasticity_is_at_rest_until_the_synapses_start():
    """The sender fires throughout the burn-in, and its first spike after that finds all the resources."""
    model = Model(
        populations={"sender": Population(size=1, input={"mean": 2}), "target": Population(size=1, neuron=INTEGRATOR)},
        projections=[Projection(source="sender", target="target", weight_mv=[[1]], short_term=SHORT_TERM)],
        protocol=Protocol(read_ms=[60]),
        window_ms=60,
    )
    with Simulator(model.circuit, dt_ms=0.1, burn_in_ms=200, start_mv=(0, 0)) as simulator:
        (trial,) = simulator.run(range(1), 60)
    assert len(trial.spikes.time_ms) >= 3
    assert trial.final_v_mv[1] == pytest.approx(released(trial.spikes.time_ms, **SHORT_TERM), rel=1e-5)
