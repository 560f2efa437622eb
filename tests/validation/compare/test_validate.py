"""Theory against Brian2, with negative controls."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.results.activity import correlation_of
from spikemoments.sim import LIF, InputError, gaussian_weights, load_model, simulate_spikes
from spikemoments.validation import Tolerances, simulate, validate, validate_all

TARGETS = Tolerances(rate=0.015, variance=0.05, explained=0.98, choice=0.02)
WEIGHTS = gaussian_weights(n_neurons=40, coupling_mv=6, seed=7)


@pytest.fixture(scope="module")
def dense(make):
    return make(WEIGHTS, 1.0, 2.5, tau_ms=5, window_ms=50)


@pytest.mark.parametrize(
    "settings",
    [
        {"tau_ms": 5, "correlation": 0.1, "tau_m_ms": np.linspace(15, 25, 40)},
        {"delay_ms": 1},
        {"tau_ms": 5, "weights": 0.4 * (WEIGHTS + WEIGHTS.T) + np.eye(40)},
    ],
)
@pytest.mark.slow
def test_response_is_accurate_under_weak_coupling(make, settings):
    model = make(**{"weights": WEIGHTS, "std": 2.5, "window_ms": 50} | settings)
    rate, readout = predict(model).rate_hz, np.random.default_rng(0).normal(size=(3, 40))
    readout -= np.outer(readout @ rate, rate) / (rate @ rate)
    result = validate(replace(model, readout=make(40, readout=readout).readout), tolerances=TARGETS)
    assert result.verdict == "pass"
    assert result.checks["variance"].value < 0.025
    assert result.classic_checks["correlation"].verdict == "fail"


def test_the_spectrum_rule_holds_at_strong_coupling_where_white_noise_fails(make):
    model = make(2.3 * WEIGHTS, tau_ms=5, window_ms=50)
    assert predict(model).spectral_radius > 0.4
    tolerances = Tolerances(rate=0.02, explained=0.98)
    assert validate(model, tolerances=tolerances).verdict == "pass"
    assert validate(model, tolerances=tolerances, recurrent_noise="variance").checks["rate"].verdict == "fail"


def test_direct_synapse(root):
    result = validate(load_model(root / "examples/pair.toml"))
    assert result.verdict == "pass"
    assert result.classic.count_covariance[0, 1] == 0
    low, high = result.measured.count_covariance_ci[0, 1]
    assert 0.03 < low < result.predicted.count_covariance[0, 1] < high


@pytest.mark.parametrize(
    ("wrong", "check"),
    [
        (lambda model: replace(model, synapses=replace(model.synapses, weights=WEIGHTS.T)), "rate"),
        (lambda model: replace(model, neuron=LIF(v_threshold_mv=21)), "rate"),
        (lambda model: replace(model, input=replace(model.input, correlation=0.05)), "correlation"),
    ],
)
def test_a_prediction_for_the_wrong_model_fails(dense, wrong, check):
    result = validate(dense, predict(wrong(dense)))
    assert result.verdict == result.checks[check].verdict == "fail"


def test_wrong_variances_and_choices_fail(root):
    model = load_model(root / "examples/decision.toml")
    right = predict(model)
    assert validate(model, right).verdict == "pass"
    wide = replace(right, count_covariance=1.3 * right.count_covariance)
    assert validate(model, wide).checks["variance"].verdict == "fail"
    sure = replace(right, choice_probability=right.choice_probability + np.array([0.08, -0.08]))
    assert validate(model, sure).checks["choice"].verdict == "fail"


@pytest.mark.slow
def test_repeated_looks_do_not_pass_a_theory_just_outside_the_tolerance(make):
    model = make(40, window_ms=50)
    right = predict(model)
    off = replace(right, rate_hz=1.0031 * right.rate_hz)
    runs = [
        validate(model, off, tolerances=Tolerances(rate=0.003), seed=seed, max_duration_s=1280) for seed in range(10)
    ]
    assert runs[0].planned_looks == 5
    assert {run.verdict for run in runs} == {"inconclusive"}


@pytest.mark.parametrize("seconds", [0.1, 1, 20])
def test_a_short_run_is_inconclusive(dense, seconds):
    result = validate(dense, duration_s=seconds)
    assert result.verdict == "inconclusive"
    assert "did not decide" in result.warnings[-1]


def test_an_unstable_or_unconverged_prediction_cannot_pass(dense):
    right = predict(dense)
    assert validate(dense, replace(right, stable=False), duration_s=1280).verdict == "fail"
    result = validate(dense, replace(right, converged=False), duration_s=1280)
    assert {check.verdict for check in result.checks.values()} == {"pass"}
    assert result.verdict == "inconclusive"


def test_silent_neurons_are_named(make):
    result = validate(make(40, [-5] + [1] * 39, window_ms=50))
    assert result.verdict == "pass"
    assert "leave out neuron 0:" in result.warnings[0]
    assert "neuron 0" in result.measured.warnings[0]
    assert validate(make(40, -5)).verdict == "inconclusive"
    assert validate(make(40, -5), predict(make(40))).verdict == "fail"


@pytest.mark.slow
def test_intervals_cover(dense):
    """The truth is a long run with another seed."""
    model, upper = replace(dense, window_ms=200), np.triu_indices(40, 1)
    truth = simulate(model, seed=1000, duration_s=10_240)
    runs = [simulate(model, seed=seed, duration_s=64) for seed in range(60)]
    for value, intervals in (
        (truth.rate_hz, [run.rate_hz_ci for run in runs]),
        (truth.count_covariance.diagonal(), [run.count_covariance_ci.diagonal().T for run in runs]),
        (correlation_of(truth.count_covariance)[upper], [run.correlation_ci[upper] for run in runs]),
    ):
        low, high = np.moveaxis(intervals, -1, 0)
        assert low.size >= 2000
        assert 0.93 <= np.mean((low <= value) & (value <= high)) <= 0.97


def test_simulate_runs_to_one_percent_or_says_why_not(make):
    model = make(40, 0.3, 2)
    result = simulate(model)
    assert np.median(result.rate_hz_se / result.rate_hz) < 0.01
    assert result.warnings == ()
    assert "budget ran out" in simulate(model, max_duration_s=50).warnings[0]
    with pytest.raises(InputError, match="limit"):
        simulate(model, duration_s=1e9)


def test_simulate_says_when_the_rates_are_precise_but_the_choices_are_not(root):
    model = load_model(root / "examples/bound.toml")
    (note,) = simulate(model, max_duration_s=1000).warnings
    assert "the share of a choice may have a standard error above 0.01" in note


@pytest.mark.parametrize(
    "change",
    [
        {"tau_m_ms": 25},
        {"v_rest_mv": 2},
        {"v_threshold_mv": 22},
        {"v_reset_mv": 3},
        {"t_ref_ms": 2},
        {"weights": [[0, 0], [-3, 0]]},
        {"tau_ms": 8},
        {"delay_ms": 3},
        {"mean": 1.2},
        {"std": 3},
        {"correlation": 0.2},
    ],
    ids=lambda change: next(iter(change)),
)
def test_both_sides_respond_to_every_field(make, change):
    base = {"weights": [[0, 0], [3, 0]], "tau_ms": 5, "window_ms": 50}
    models = make(**base), make(**base | change)
    assert not np.allclose(*(predict(model).count_covariance for model in models), rtol=1e-3, atol=0)
    assert not np.array_equal(*(simulate_spikes(model, duration_ms=500, dt_ms=0.25)[0].time_ms for model in models))


def test_a_log_gets_one_line_for_each_network(make, capsys):
    validate_all({"first": make(2), "second": make(3)}, max_duration_s=1920, workers=1, progress=True)
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(" to ")[0] for line in lines] == [
        "first (1 of 2): simulating from 320",
        "second (2 of 2): simulating from 320",
    ]
