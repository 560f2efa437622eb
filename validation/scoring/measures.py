"""Gives every measure of one set of trials with its interval, or the reason why there is none."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ..statistics.bootstrap import LEAST_DEFINED, draw_weights, percentile_interval
from . import calibration, continuous, discrimination
from .catalogue import MEASURES
from .distinct import merge, thin
from .meta_d import FAULTS, fit_meta_d, rating_counts
from .result import GroupScores, Measure
from .scales import QUANTILE_RATINGS, quantile_bin
from .trials import ScoredTrials
from .weighting import mean

Statistic = Callable[[Floats, Floats, Floats], Any]
"""A function of outcome, confidence and weights."""

_STATISTICS: dict[str, dict[str, Statistic]] = {
    "choice": {
        "accuracy": lambda correct, _, weights: mean(correct, weights),
        "auroc2": discrimination.auroc2,
        "ties": discrimination.ties,
        "aurc": lambda correct, sure, weights: discrimination.aurc(1 - correct, sure, weights),
        "ece": calibration.ece,
        "brier": calibration.brier,
        "log_loss": calibration.log_loss,
    },
    "continuous": {
        "mean_abs_error": lambda error, _, weights: mean(error, weights),
        "error_uncertainty_r": lambda error, sure, weights: continuous.error_uncertainty_r(error, -sure, weights),
        "error_uncertainty_rank_r": lambda error, sure, w: continuous.error_uncertainty_rank_r(error, -sure, w),
        "aurc": discrimination.aurc,
        "r_ceiling": lambda _, sure, weights: continuous.r_ceiling(-sure, weights),
        "coverage_68": lambda error, sure, weights: continuous.coverage(error, -sure, weights, level=0.68),
        "coverage_95": lambda error, sure, weights: continuous.coverage(error, -sure, weights, level=0.95),
    },
}
_NEEDS = {
    **dict.fromkeys(("ece", "brier", "log_loss"), ("probability", "confidence is not a probability")),
    **dict.fromkeys(("r_ceiling", "coverage_68", "coverage_95"), ("sd", "no column is given as an SD (--sd)")),
}
_DETECTION = ("d_prime", "meta_d", "m_ratio")
_LEAST_TRIALS = 2
_OUTLYING = 0.99
"""Errors above this quantile weigh heavily in a correlation, so `thin` treats them separately from the rest."""


def score_group(name: str, trials: ScoredTrials, seed: int, resamples: int) -> GroupScores:
    measures = _trial_measures(trials, seed, resamples)
    n_ratings = None
    if trials.task == "choice":
        if isinstance(counts := _detection_table(trials), str):
            measures |= dict.fromkeys(_DETECTION, Measure(reason=counts))
        else:
            measures |= _detection_measures(counts, seed, resamples)
            n_ratings = counts.shape[1] // 2
    if trials.scale.kind == "none":
        measures |= dict.fromkeys(measures.keys() - {"accuracy", "d_prime"}, Measure(reason="there is no confidence"))
    other_task = Measure(reason=f"it does not apply to a {trials.task} task")
    ordered = {key: measures.get(key, other_task) for key in MEASURES}
    return GroupScores(name=name, n_trials=len(trials.outcome), n_ratings=n_ratings, measures=ordered)


def _measure(key: str, value: float, draws: list[Floats], n_trials: float, shift: float = 0.0) -> Measure:
    if not draws:
        return Measure(value=float(value))
    if n_trials < _LEAST_TRIALS:
        return Measure(value=float(value), reason="there is only one trial")
    ends = np.add(percentile_interval(np.concatenate(draws)), shift)
    if np.isnan(ends).any():
        return Measure(value=float(value), reason=f"it is undefined in over {1 - LEAST_DEFINED:.0%} of the resamples")
    low, high = np.clip(ends, MEASURES[key].low, MEASURES[key].high)  # the shift may cross an end of the range
    return Measure(value=float(value), ci=(float(low), float(high)))


def _trial_measures(trials: ScoredTrials, seed: int, resamples: int) -> dict[str, Measure]:
    distinct = merge(trials.outcome, trials.confidence)
    statistics, values, measures = _STATISTICS[trials.task], {}, {}
    for key, statistic in statistics.items():
        if key in _NEEDS and trials.scale.kind != _NEEDS[key][0]:
            measures[key] = Measure(reason=_NEEDS[key][1])
        elif np.isfinite(value := statistic(*distinct)):
            values[key] = value
        else:
            measures[key] = Measure(reason=_why_undefined(key, trials))

    outcome = distinct.outcome
    few = thin(distinct, outcome == 0 if trials.task == "choice" else outcome > np.quantile(outcome, _OUTLYING))
    draws: dict[str, list[Floats]] = {key: [] for key in values}
    for weights in draw_weights(few.counts, resamples, seed):
        for key in values:
            draws[key].append(statistics[key](few.outcome, few.confidence, weights))
    for key, value in values.items():
        shift = 0.0 if few is distinct else value - statistics[key](*few)
        measures[key] = _measure(key, value, draws[key], len(trials.outcome), shift)
    return measures


def _why_undefined(key: str, trials: ScoredTrials) -> str:
    match key:
        case "auroc2" | "ties":
            return "there are no errors" if trials.outcome.all() else "there are no correct trials"
        case "log_loss":
            return "it is infinite, since a trial gave probability 0 to what happened"
        case "r_ceiling":
            return "every SD is 0"
    if np.allclose(trials.confidence, trials.confidence[0], rtol=1e-9, atol=0):
        return "there is only one confidence level"
    return "every error has the same size"


def _detection_table(trials: ScoredTrials) -> Floats | str:
    """The counts that meta-d' is fitted to, or the reason why the trials give none."""
    if trials.labels is None:
        return "there is no stimulus column"
    kept = (trials.labels != -1).all(axis=1)
    stimulus, response = trials.labels[kept].T
    shown = np.unique(stimulus)
    if len(shown) != 2:
        return f"it needs two stimuli, but there {'is' if len(shown) == 1 else 'are'} {len(shown):,}"
    if not np.isin(response, [*shown, -2]).all():
        return "some responses are neither of the two stimuli; --missing leaves them out"
    second = stimulus == shown[1]
    said = np.where(response == -2, second == trials.outcome[kept], response == shown[1])
    confidence, levels = trials.confidence[kept], trials.scale.ratings
    rating = quantile_bin(confidence, QUANTILE_RATINGS) if levels is None else np.searchsorted(levels, confidence)
    counts = rating_counts(second, said, rating, int(rating.max()) + 1 if levels is None else len(levels))
    # Which stimulus is S1 changes no measure. Choosing it by the counts makes the resamples independent of the labels.
    return max(counts, counts[::-1, ::-1], key=lambda one: one.tolist())


def _detection_measures(counts: Floats, seed: int, resamples: int) -> dict[str, Measure]:
    fit = fit_meta_d(*counts)
    tables = (one.reshape(len(one), 2, -1) for one in draw_weights(counts.ravel(), resamples, seed))
    fits = [fit_meta_d(table[:, 0], table[:, 1]) for table in tables]
    return {
        key: Measure(reason=FAULTS[fit.fault])
        if np.isnan(getattr(fit, key))
        else _measure(key, getattr(fit, key), [getattr(one, key) for one in fits], counts.sum())
        for key in _DETECTION
    }
