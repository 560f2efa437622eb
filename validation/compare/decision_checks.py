"""The checks of the decisions at a bound. Each takes the worst condition."""

from dataclasses import replace

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ...sim.decisions import COMMON_CHOICE
from ..statistics.bounds import Bounds
from ..statistics.decisions import mean_time_se, share_interval
from ..statistics.estimators import around
from .evidence import UNDEFINED, Errors, Evidence, Limits
from .verdicts import FAIL, Check

_FEWEST_TRIALS = 20
"""A mean of fewer reaction times is too skewed for Student's interval."""


def probability(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the share of each choice, and that of the undecided trials."""
    predicted, measured = (
        np.column_stack([one["probability"], one["undecided"]]) for one in (prediction.decision, evidence.decision)
    )
    alone, together = (
        predicted[..., None] - share_interval(measured, evidence.samples[0].n_windows, tail)[..., ::-1]
        for tail in evidence.tails(measured.size)
    )
    errors = Errors(predicted - measured, alone, together)
    return _judged(evidence, errors.largest, limits, errors.least.max(axis=1))


def mean_time(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the mean reaction time of each common choice.

    A choice for which the theory predicts no time is left to the check `probability`.
    """
    predicted, measured, n_trials = prediction.decision, evidence.decision, evidence.samples[0].n_windows
    is_common = np.maximum(predicted["probability"], measured["probability"]) >= COMMON_CHOICE
    if not (is_common := is_common & np.isfinite(predicted["time_ms"]) & (measured["time_ms"] != 0)).any():
        return None
    if (fewest := int(n_trials * measured["probability"][is_common].min())) < _FEWEST_TRIALS:
        return evidence.judge("largest_error", UNDEFINED, limits["largest_error"])
    expected, value, se = (
        one[is_common] for one in (predicted["time_ms"], measured["time_ms"], mean_time_se(measured, n_trials))
    )
    intervals = (np.exp(around(np.log(value), se / value, fewest, tail)) for tail in evidence.tails(value.size))
    errors = Errors(expected / value - 1, *(expected[:, None] / one[:, ::-1] - 1 for one in intervals))
    sizes = np.zeros(is_common.shape)
    sizes[is_common] = errors.least
    return _judged(evidence, errors.largest, limits, sizes.max(axis=1))


def time_distribution(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the Kolmogorov-Smirnov distance. Its bounds are those of Dvoretzky, Kiefer and Wolfowitz."""
    distance, n_trials = ks_distances(prediction.decision, evidence.decision), evidence.samples[0].n_windows
    alone, together = (np.sqrt(np.log(1 / tail) / (2 * n_trials)) for tail in evidence.tails(2 * distance.size))
    least = np.maximum(distance - together, 0).max(axis=1)
    return _judged(evidence, Bounds(distance.max(), least.max(), distance.max() + alone), limits, least)


def ks_distances(first: dict[str, Floats], second: dict[str, Floats]) -> Floats:
    """Return the Kolmogorov-Smirnov distances between two sets of decision statistics.

    A distance is the largest difference, over time, in the share of trials that have decided. The result is
    `[condition, choice]`, with a last column for all choices together.
    """
    difference = first["cumulative"] - second["cumulative"]
    return abs(np.concatenate([difference, difference.sum(axis=1, keepdims=True)], axis=1)).max(axis=-1)


def _judged(evidence: Evidence, bounds: Bounds, limits: Limits, by_condition: Floats) -> Check:
    check = evidence.judge("largest_error", bounds, limits["largest_error"])
    if check.verdict != FAIL:
        return check
    return replace(check, culprits=f"the decisions at the bound, most of all in condition {by_condition.argmax()}")
