"""Each check has a wrong prediction that it alone catches, on spikes that pass the right one."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import Input, Model, Population, Readout
from spikemoments.validation import Tolerances, simulate
from spikemoments.validation.compare.comparison import Comparison
from spikemoments.validation.compare.sampling import Interim, Sampler
from spikemoments.validation.progress import Progress

MODEL = Model(
    populations={"A": Population(size=50), "B": Population(size=50)},
    input=Input(mean=1, std=2),
    readout=Readout(weights=np.repeat(np.eye(2), 50, axis=1)),
    window_ms=50,
)


def comparison_for(model, seconds):
    interim: Interim = next(Sampler(model, seed=3, duration_s=seconds).run(Progress(False)))
    return Comparison(model, interim, Tolerances())


@pytest.fixture(scope="module")
def comparison():
    return comparison_for(MODEL, 1280)


def changed(field, at, factor):
    def change(right):
        values = getattr(right, field).copy()
        values[at] *= factor
        return replace(right, **{field: values})

    return change


def correlated_in_b(right):
    covariance = right.count_covariance.copy()
    covariance[50:, 50:] += 0.007 * covariance[0, 0] * (1 - np.eye(50))
    return replace(right, count_covariance=covariance, population_variance=None)


def correlated_rows(right):
    return replace(right, readout_covariance=right.readout_covariance[0, 0] * np.array([[1, 0.3], [0.3, 1]]))


@pytest.mark.parametrize(
    ("wrong", "check", "culprits"),
    [
        (changed("rate_hz", 57, 1.22), "worst_rate", "neuron 57 of B"),
        (changed("count_covariance", ([3, 4], [3, 4]), 1.4), "worst_variance", "neurons 3, 4 of A"),
        (correlated_in_b, "population_variance", "population B"),
        (changed("readout_mean", 1, 1.05), "readout_mean", "row 1 of the readout"),
        (changed("readout_covariance", (0, 0), 1.35), "readout_covariance", "row 0 of the readout"),
        (correlated_rows, "readout_covariance", "rows 0, 1 of the readout"),
    ],
)
def test_one_check_alone_catches_it(comparison, wrong, check, culprits):
    right = predict(MODEL)
    assert {one.verdict for one in comparison.checks(right).values()} == {"pass"}
    failed = {name: one for name, one in comparison.checks(wrong(right)).items() if one.verdict == "fail"}
    assert [name for name in failed if name != "rate_sd"] == [check]  # one neuron's rate moves their SD too
    assert failed[check].culprits == culprits


@pytest.mark.slow
def test_averages_by_population_decide_weak_correlations_early():
    model = replace(MODEL, populations={"A": Population(size=150), "B": Population(size=150)}, readout=None)
    model = replace(model, input=Input(mean=1, std=2, correlation=0.02))
    early, right = comparison_for(model, 32), predict(model)
    check = early.checks(right)["correlation"]
    assert (check.measure, check.verdict) == ("population_error", "pass")
    apart = right.count_covariance * np.kron(np.eye(2), np.ones((150, 150)))
    checks = comparison_for(model, 64).checks(replace(right, count_covariance=apart))
    assert [name for name, one in checks.items() if one.verdict == "fail"] == ["correlation"]


def test_the_readouts_moments_are_those_of_the_counts(root):
    measured = simulate(replace(MODEL, readout=replace(MODEL.readout, bias_per_ms=[0, 0.1])), duration_s=20.05)
    weights = MODEL.readout.weights
    np.testing.assert_allclose(measured.readout_mean, weights @ measured.rate_hz / 20 + [0, 5])
    np.testing.assert_allclose(measured.readout_covariance, weights @ measured.count_covariance @ weights.T)


@pytest.mark.slow
def test_the_intervals_of_readouts_and_sums_cover():
    """Unconnected neurons are known exactly."""
    model = replace(
        MODEL,
        populations={f"P{k}": Population(size=5) for k in range(20)},
        readout=Readout(weights=np.repeat(np.eye(20), 5, axis=1)),
    )
    truth, upper = predict(model), np.triu_indices(20)
    runs = [simulate(model, seed=seed, duration_s=32) for seed in range(60)]
    fano = truth.populations["P0"]["population_fano_factor"]
    for value, intervals in (
        (truth.readout_mean, [run.readout_mean_ci for run in runs]),
        (truth.readout_covariance[upper], [run.readout_covariance_ci[upper] for run in runs]),
        (fano, [[one["population_fano_factor_ci"] for one in run.populations.values()] for run in runs]),
    ):
        low, high = np.moveaxis(intervals, -1, 0)
        assert 0.93 <= np.mean((low <= value) & (value <= high)) <= 0.97
