"""A prediction that lies exactly on a tolerance passes in at most 2.5% of validations, over all interim analyses.

The counts are drawn from distributions whose statistics are known. Each check has few values to judge, since with many
it errs on the safe side. As a control, a prediction with half that error must pass more often than that.
"""

from collections import Counter
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from spikemoments.mnn.results.activity import interval_cvs
from spikemoments.mnn.results.angles import spread_of_samples
from spikemoments.sim import Input, Model, Population, Readout, Spikes, load_model
from spikemoments.sim.decisions import decision_statistics
from spikemoments.validation import Tolerances
from spikemoments.validation.compare.comparison import Comparison
from spikemoments.validation.compare.plan import TrialPlan
from spikemoments.validation.compare.rules import NEURON_RULES
from spikemoments.validation.compare.sampling import Interim, Run
from spikemoments.validation.compare.windows import counts_of, samples_of
from spikemoments.validation.statistics.interim import pocock_tail
from spikemoments.validation.statistics.stretches import Stretches

ANALYSES, LIMITS, WINDOW_MS, N_RUNS = (32, 48, 64, 96), Tolerances(), 50.0, 300


def model_of(sizes, readout=None):
    populations = {name: Population(size=size) for name, size in zip("AB", sizes, strict=False)}
    return Model(populations=populations, input=Input(mean=1, std=1), readout=readout, window_ms=WINDOW_MS)


def plan_of(n_windows):
    return TrialPlan(list(ANALYSES), WINDOW_MS * np.arange(1, n_windows + 1), 10**9, WINDOW_MS / 1000, 4)


def interim_of(model, plan, counts, stretches=None, times_ms=None):
    seconds = len(counts) * plan.read_ms[-1] / 1000
    run = Run(backend="", seed=0, dt_ms=0, burn_in_ms=0, trials=len(counts), duration_s=seconds)
    return Interim(counts, samples_of(counts, plan, model), run, None, stretches, times_ms)


def poisson_counts(rng, own, shared, n_trials, n_windows):
    """`[trial, 1, sliding window, neuron]` of Poisson neurons that also have `shared` spikes in common."""
    shape = (n_trials, 1, 4 * n_windows)
    quarters = rng.poisson(np.asarray(own) / 4, (*shape, len(own))) + rng.poisson(shared / 4, (*shape, 1))
    return sum(quarters[:, :, k : k + 4 * n_windows - 3] for k in range(4))


def poisson_analyses(model, own, shared, n_windows):
    def analyses(rng):
        counts = poisson_counts(rng, own, shared, ANALYSES[-1], n_windows)
        return (interim_of(model, plan_of(n_windows), counts[:n]) for n in ANALYSES)

    return analyses


def moments(model, own, shared):
    covariance = np.diag(own) + float(shared)
    rate_hz = covariance.diagonal() * 1000 / WINDOW_MS
    fields = {"rate_hz": rate_hz, "count_variance": covariance.diagonal(), "count_covariance": covariance}
    return {"model": model, "n_paths": 0, "population_variance": None, **fields}


def pair_of_neurons(_):
    own, shared = np.array([6.0, 4.0]), 1.0
    model = model_of([2], Readout(weights=np.eye(2)))
    true = moments(model, own, shared)
    rate_hz, variance, covariance = true["rate_hz"], true["count_variance"], true["count_covariance"]
    first, off = np.array([1, 0]), 1 - np.eye(2)
    chance = stats.skellam.sf(0, *own) + stats.skellam.pmf(0, *own) / 2
    wrong = {
        "rate": lambda x: {"rate_hz": rate_hz + x * LIMITS.rate * rate_hz.mean()},
        "worst_rate": lambda x: {"rate_hz": rate_hz * (1 + x * LIMITS.worst_rate * first)},
        "variance": lambda x: {"count_variance": variance * (1 + x * LIMITS.variance)},
        "worst_variance": lambda x: {"count_variance": variance * (1 + x * LIMITS.worst_variance * first)},
        "correlation": lambda x: {"count_covariance": covariance * (1 + x * np.sqrt(1 - LIMITS.explained) * off)},
        "population_variance": lambda x: {"count_covariance": covariance * (1 + x * LIMITS.population_variance)},
        "readout_mean": lambda x: {"readout_mean": variance + x * LIMITS.readout_mean * np.sqrt(variance) * first},
        "readout_covariance": lambda x: {
            "readout_covariance": covariance + x * LIMITS.readout_covariance * variance[0] * np.diag(first)
        },
        "choice": lambda x: {"choice_probability": [chance, 1 - chance] + x * LIMITS.choice * np.array([1, -1])},
    }
    return model, true, wrong, poisson_analyses(model, own, shared, 60)


def weakly_correlated(n_neurons, n_windows):
    model, own = model_of([n_neurons]), np.full(n_neurons, 2.0)
    true = moments(model, own, 0)
    error = 2 * LIMITS.weak_correlation * (1 - np.eye(n_neurons))
    wrong = {"correlation": lambda x: {"count_covariance": true["count_covariance"] + x * error}}
    return model, true, wrong, poisson_analyses(model, own, 0, n_windows)


def angle(_):
    """The weights differ a little, so that hardly any two pairs of counts have the same angle."""
    own = np.array([20.0, 20.0, 10.0, 10.0])
    model = model_of([4], Readout(weights=[[1, 2**0.5, 0, 0], [0, 0, 1, 3**0.5]], kind="angle"))
    rows = model.linear_readout.of(np.random.default_rng(0).poisson(own, (2_000_000, 4)))
    angles = np.arctan2(rows[:, 1], rows[:, 0])
    sd = spread_of_samples(angles).sd

    def covering(x):
        ends = np.quantile(angles, 0.5 + (0.9 + x * LIMITS.coverage) / 2 * np.array([-1, 1]))
        return {"angle_sd_rad": np.array(sd), "angle_interval_rad": ends}

    wrong = {
        "angle_sd": lambda x: {"angle_sd_rad": np.array(sd * (1 + x * LIMITS.angle_sd))},
        "coverage": cache(covering),
    }
    return model, moments(model, own, 0), wrong, poisson_analyses(model, own, 0, 30)


def populations(_):
    """Two populations of two Poisson neurons, of which the first is predicted wrongly."""
    model, plan, rates_hz = model_of([2, 2]), plan_of(100), np.array([20.0, 40.0, 30.0, 60.0])

    def trial(rng, rates_hz):
        neuron = np.repeat(np.arange(len(rates_hz)), rng.poisson(5 * rates_hz))
        time_ms = rng.uniform(0, 5000, len(neuron))
        order = np.lexsort((time_ms, neuron))
        return Spikes(neuron=neuron[order], time_ms=time_ms[order], n_neurons=len(rates_hz), duration_ms=5000)

    def analyses(rng):
        counts, stretches = [], Stretches(list(model.population_slices.values()))
        while len(counts) < ANALYSES[-1]:
            stretches.add_trial(spikes := trial(rng, rates_hz))
            counts.append([counts_of(spikes, plan, WINDOW_MS)])
            if len(counts) in ANALYSES:
                yield interim_of(model, plan, np.array(counts), stretches)

    many = trial(np.random.default_rng(0), np.tile(rates_hz, 5000))
    cvs = interval_cvs(many.neuron, many.time_ms, many.n_neurons).reshape(-1, 2, 2).mean(axis=(0, 2))
    right = {
        name: {"rate_hz": own.mean(), "rate_sd_hz": own.std(), "cv": cv, "fano_factor": 1.0}
        for name, own, cv in zip("AB", rates_hz.reshape(2, 2), cvs, strict=True)
    }

    def changed(check, statistic):
        factor = getattr(LIMITS, check)
        return lambda x: {
            "populations": right | {"A": right["A"] | {statistic: right["A"][statistic] * (1 + x * factor)}}
        }

    checked = {"population_rate": "rate_hz", "rate_sd": "rate_sd_hz", "cv": "cv", "fano_factor": "fano_factor"}
    return model, {"model": model}, {check: changed(check, key) for check, key in checked.items()}, analyses


def decisions(root):
    """An analysis has 128 times the usual number of trials."""
    model = load_model(root / "examples/bound.toml")
    model = replace(model, protocol=replace(model.protocol, read_ms=model.protocol.read_ms[-1:]))
    n_conditions = model.protocol.n_conditions

    def outcomes(rng, n_trials):
        won = rng.choice(3, (n_trials, n_conditions, 1), p=[0.7, 0.28, 0.02]) == np.arange(2)
        return np.where(won, model.bound.end_ms / 20 * rng.gamma(3, size=won.shape), np.nan)

    def analyses(rng):
        times_ms = outcomes(rng, 128 * ANALYSES[-1])
        counts = np.zeros((len(times_ms), n_conditions, 1, 1), int)
        for n in 128 * np.array(ANALYSES):
            interim = interim_of(model, plan_of(1), counts[:n], times_ms=times_ms[:n])
            yield interim._replace(samples=[one.of(np.zeros(model.n_neurons, int)) for one in interim.samples[:1]])

    right = decision_statistics(outcomes(np.random.default_rng(0), 1_000_000), model.bound)
    first = np.outer(np.arange(n_conditions) == 0, [1, 0])
    middle = np.argmin(abs(right["cumulative"][0, 0] - 0.35)) == np.arange(right["cumulative"].shape[-1])
    changes = {
        "decision": ("probability", LIMITS.decision * first),
        "reaction_time": ("time_ms", LIMITS.reaction_time * right["time_ms"] * first),
        "time_distribution": ("cumulative", LIMITS.time_distribution * first[..., None] * middle),
    }
    wrong = {
        check: lambda x, key=key, change=change: {"decision": right | {key: right[key] + x * change}}
        for check, (key, change) in changes.items()
    }
    return model, {}, wrong, analyses


SCENARIOS = {
    "pair": pair_of_neurons,
    "weak correlations": lambda _: weakly_correlated(60, 80),
    "averaged correlations": lambda _: weakly_correlated(300, 4),
    "angle": angle,
    "populations": populations,
    "decisions": decisions,
}


def count_passes(scenario, root, n_runs, seed=1):
    """By check and error, in units of its tolerance: the number of runs in which it passed at any analysis."""
    model, true, wrong, analyses = SCENARIOS[scenario](root)
    predictions = {
        (name, x): SimpleNamespace(**true | change(x)) for name, change in wrong.items() for x in (-1, 0.5, 1)
    }
    rng, passes = np.random.default_rng(seed), Counter(dict.fromkeys(predictions, 0))
    for _ in range(n_runs):
        waiting = dict(predictions)
        for interim in analyses(rng):
            evidence = Comparison(model, interim, LIMITS, ANALYSES).evidence
            for (name, x), prediction in list(waiting.items()):
                limits = {key: getattr(LIMITS, one.tolerance) for key, one in NEURON_RULES[name].criteria.items()}
                if NEURON_RULES[name].run(evidence, prediction, limits).verdict == "pass":
                    passes[name, x] += 1
                    del waiting[name, x]
    return passes


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_prediction_on_its_tolerance_seldom_passes(root, scenario):
    n_runs = N_RUNS // 10 if scenario == "averaged correlations" else N_RUNS
    most = stats.binom.isf(0.001, n_runs, 0.025)
    for (name, error), n_passes in count_passes(scenario, root, n_runs).items():
        assert n_passes <= most if abs(error) == 1 else n_passes > most, (name, error)


@pytest.mark.parametrize("sizes", [(1,), (32, 48, 64, 96, 128, 192, 256, 384), (8, 12, 16, 100)])
def test_all_analyses_together_keep_the_risk(sizes):
    steps = np.random.default_rng(0).normal(size=(400_000, len(sizes))) * np.sqrt(np.diff([0, *sizes]))
    highest = (steps.cumsum(axis=1) / np.sqrt(sizes)).max(axis=1)
    assert np.mean(highest > stats.norm.isf(pocock_tail(0.025, sizes))) == pytest.approx(0.025, abs=0.001)
    assert len(sizes) == 1 or np.mean(highest > stats.norm.isf(0.025)) > 0.05


def test_sliding_windows_are_unbiased_less_noisy_and_covered():
    model, plan, rng = model_of([2]), plan_of(20), np.random.default_rng(2)
    truth, apart = np.array([[7.0, 1.0], [1.0, 5.0]]), plan._replace(starts_a_window=1)
    runs = [poisson_counts(rng, [6, 4], 1, 32, 20) for _ in range(1000)]
    sliding, plain = (
        [samples_of(one, plan, model)[0] for one in runs],
        [samples_of(one[:, :, ::4], apart, model)[0] for one in runs],
    )
    for estimator, true in [("covariance", truth.ravel()), ("correlation", np.array([1, 35**-0.5]))]:
        value, _, interval = map(np.array, zip(*(getattr(one, estimator)() for one in sliding), strict=True))
        for k in (0, 1) if estimator == "covariance" else (1,):
            assert value[:, 0, k].mean() == pytest.approx(true[k], abs=4 * value[:, 0, k].std() / np.sqrt(len(runs)))
            assert 0.93 <= np.mean((interval[:, 0, k, 0] <= true[k]) & (true[k] <= interval[:, 0, k, 1])) <= 0.97
            assert value[:, 0, k].var() < 0.8 * np.var([getattr(one, estimator)().value[0, k] for one in plain])
    assert (sliding[0].n_windows, sliding[0].duration_s) == (640, 32)
    np.testing.assert_array_equal(sliding[0].spikes, plain[0].spikes)


@pytest.mark.parametrize(("n_trials", "n_windows"), [(32, 32 * 7), (32, 32 * 7 - 5), (96, 96 * 7 - 40)])
def test_sliding_windows_stay_within_their_trials(n_trials, n_windows):
    model, rng, plan = model_of([1]), np.random.default_rng(3), plan_of(7)._replace(n_windows=n_windows)
    times = [np.sort(rng.uniform(0, 350, 30)) for _ in range(n_trials)]
    trials = [Spikes(neuron=np.zeros(30, int), time_ms=one, n_neurons=1, duration_ms=350) for one in times]
    (sample,) = samples_of(np.array([[counts_of(one, plan, WINDOW_MS)] for one in trials]), plan, model)
    ends = [np.arange(50, 50 * length + 1, 12.5) for length in plan.lengths(n_trials)]
    counts = np.hstack(
        [np.searchsorted(t, end) - np.searchsorted(t, end - 50) for t, end in zip(times, ends, strict=True)]
    )
    expected = np.mean((counts - sample.counts.mean()) ** 2) * n_windows / (n_windows - 1)
    assert sample.n_windows == n_windows
    assert sample.variance().value == pytest.approx(
        expected, rel=1e-12 if n_windows % 7 == 0 and n_trials == 32 else 2e-3
    )


def test_a_neuron_with_the_same_count_in_every_trial_fails_no_right_prediction():
    """Regular neurons fire once or twice in a window. Among thousands, some fire twice in each of eight trials."""
    model, plan = model_of([20_000]), plan_of(1)._replace(starts_a_window=1)
    counts = 1 + (np.random.default_rng(0).random((8, 1, 1, 20_000)) < 0.35)
    assert (counts == 2).all(axis=0).any()
    evidence = Comparison(model, interim_of(model, plan, counts), LIMITS).evidence
    for rate_hz, verdict in [(27.0, "inconclusive"), (100.0, "fail")]:
        prediction = SimpleNamespace(rate_hz=np.full(20_000, rate_hz))
        assert NEURON_RULES["worst_rate"].run(evidence, prediction, {"largest_error": 0.15}).verdict == verdict
