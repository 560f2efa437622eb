"""`density`, and `replay` with plastic and saturating synapses, against spikes."""

from dataclasses import replace

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.wang import study, trials
from spikemoments.validation.studies.wang.network import wang_network

pytestmark = pytest.mark.slow


def rates_of(result):
    return np.array([one["rate_hz"] for one in result.populations.values()])


def test_regular_neurons_lock_to_a_sinusoid_as_predicted(root):
    model = sm.load_model(root / "examples/sinusoid.toml")
    result = sm.validate(model)
    assert (result.predicted.theory, result.predicted.trusted, result.verdict) == ("density", True, "pass")
    assert result.baseline_checks["rate"].verdict == "fail"
    assert not result.baseline.trusted


def test_counts_that_are_locked_to_the_input_do_not_look_correlated(root):
    """In some of these windows nearly every neuron fires exactly once."""
    values = {"measure.window_ms": 25, "protocol.read_ms": [75, 100, 125, 150, 175]}
    result = sm.validate(sm.load_model(root / "examples/sinusoid.toml").with_values(values), duration_s=45)
    assert result.checks["correlation"].verdict != "fail"


def test_very_regular_neurons_are_out_of_step_at_time_0():
    protocol = sm.Protocol(read_ms=np.arange(5, 41, 5))
    model = sm.Model(
        populations={"E": sm.Population(size=100)}, input=sm.Input(mean=1.2, std=0.1), protocol=protocol, window_ms=5
    )
    counts = sum(one.counts(5).sum(axis=1) for one in sm.simulate_spikes(model, trials=400))
    assert abs(counts / counts.mean() - 1).max() < 0.05


def test_small_pools_whose_counts_often_tie_choose_as_predicted(root):
    """Breaking the ties by the higher rate would add 0.025 to a choice."""
    result = sm.validate(sm.load_model(root / "examples/bound.toml"))
    assert (result.predicted.theory, result.verdict) == ("density", "pass")
    np.testing.assert_allclose(result.predicted.choice_probability, result.measured.choice_probability, atol=0.015)


def test_every_kind_of_input_in_time_reaches_the_theory():
    """Each population has one kind. The control leaves the cues and the given spikes out."""
    span, plastic = {"start_ms": 50, "stop_ms": 150}, {"u": 0.2, "tau_rec_ms": 60, "tau_facil_ms": 80}
    cues = [
        sm.Cue(**span, population="noisy", mean=[[0.2], [-0.2]], noise={"sd": 0.3, "every_ms": 25}),
        sm.Cue(**span, population="driven", poisson={"rate_hz": 1500, "weight_mv": 0.4}, course={"sine_hz": 15}),
        sm.Cue(**span, source="trains", rate_hz=60, course="ramp"),
    ]
    volleys = {"neuron": np.arange(60) % 20, "time_ms": 60 + 30 * (np.arange(60) // 20) + np.arange(60) % 20 / 4}
    model = sm.Model(
        populations={name: sm.Population(size=40) for name in ("noisy", "driven", "plastic", "gated", "given")},
        neuron=sm.LIF(c_m_pf=200),
        input=sm.Input(mean=0.7, std=1.5),
        sources={"trains": sm.Source(size=50, rate_hz=10), "volleys": sm.Source(size=20, spikes=volleys)},
        receptors={"ampa": sm.Receptor(tau_ms=3), "nmda": sm.Receptor(tau_ms=40, rise_ms=2, saturation_per_ms=0.5)},
        projections=[
            sm.Projection(
                source="trains", target="plastic", receptor="ampa", weight_mv=1, probability=1, short_term=plastic
            ),
            sm.Projection(source="trains", target="gated", receptor="nmda", weight_pa=4, probability=1, delay_ms=2),
            sm.Projection(source="volleys", target="given", receptor="ampa", weight_mv=0.4, probability=1, delay_ms=1),
        ],
        protocol=sm.Protocol(read_ms=[50, 100, 150, 200], cues=cues),
        window_ms=50,
    )
    predicted, measured = sm.predict(model, sm.Density(paths=4096)), sm.simulate(model, duration_s=1600)
    assert predicted.trusted
    for name, found in measured.populations.items():
        for key, tolerance in (("rate_hz", 0.03), ("fano_factor", 0.05), ("population_fano_factor", 0.12)):
            np.testing.assert_allclose(
                predicted.populations[name][key], found[key], rtol=tolerance, err_msg=f"{name} {key}"
            )
    assert (np.ptp(rates_of(measured), axis=(1, 2)) > 0.3 * rates_of(measured).mean(axis=(1, 2))).all()


def test_wangs_network_decides_as_predicted():
    """A small one, at a high coherence. Its 120 trials leave a noise of 3% in a mean time, and 7% in an SD."""
    model = wang_network([0.256], (120, 560, 200))
    measured = trials.simulated(model, 120, 0, None, Progress(False))
    errors = study.errors_of(study.sampled(model, 512, 0), measured, model)
    limits = {"probability": 0.06, "mean_time": 0.1, "time_sd": 0.25, "spontaneous_rate": 0.05, "winning_rate": 0.05}
    assert [key for key, limit in limits.items() if errors[key] > limit] == []
    control = study.sampled(wang_network([0.256], (120, 560, 200), 1.6), 64, 0)
    assert study.errors_of(control, measured, model)["mean_time"] > 0.2


@pytest.mark.parametrize(
    ("rule", "scale", "theory"),
    [({"in_degree": 40}, 1, "replay"), ({"probability": 0.1}, 1, "replay"), ({"probability": 1}, 0.1, "density")],
    ids=str,
)
def test_stationary_rates_with_depression_facilitation_and_nmda(root, rule, scale, theory):
    base = sm.load_model(root / "examples/depressing.toml")
    nmda = sm.Projection(source="E", target="E", receptor="nmda", weight_ns=0.06, probability=1)
    projections = [
        replace(one, **{"in_degree": None, "probability": None, one.unit: scale * one.weight} | rule)
        for one in (*base.projections, nmda)
    ]
    blocked = sm.Receptor(tau_ms=60, rise_ms=2, reversal_mv=70, saturation_per_ms=0.5, magnesium_mm=5)
    model = replace(
        base,
        neuron=replace(base.neuron, c_m_pf=200),
        projections=projections,
        receptors=base.receptors | {"nmda": blocked},
    )
    result = sm.validate(model, duration_s=20)
    assert result.predicted.theory == theory
    np.testing.assert_allclose(rates_of(result.predicted), rates_of(result.measured), rtol=0.05)
    control = sm.predict(replace(model, projections=projections[:-1]), "replay")
    assert rates_of(control)[0] < 0.9 * rates_of(result.measured)[0]
