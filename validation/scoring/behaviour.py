"""Psychometric, chronometric and confidence curves, and the distributions of reaction times.

Each curve has a row for each point: x, y, the two ends of y's 95% interval, and the number of trials.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ...sim.checks import Flags, Floats, Indices
from ..statistics.estimators import LEVEL, divide, wilson_interval
from .scales import quantile_bin
from .weighting import Levels

_MOST_LEVELS, _N_BINS = 16, 8
"""Evidence with more than `_MOST_LEVELS` levels is cut into `_N_BINS` bins of about equal size."""
_N_TIMES = 100
_QUANTILE = float(ndtri((1 + LEVEL) / 2))


def mean_by(bins: Levels, x: Floats, y: Floats, is_share: bool, weights: Floats | None = None) -> Floats:
    """Return the curve of the means of x and y in each bin. Unequal `weights` lower the effective number of trials."""
    weights = np.ones(len(x)) if weights is None else weights
    total = bins.totals(weights)
    n, mean = total**2 / bins.totals(weights**2), bins.totals(weights * y) / total
    if is_share:
        interval = wilson_interval(np.clip(mean, 0, 1), n, _QUANTILE)
    else:
        se = np.sqrt(divide(bins.totals(weights * (y - mean[bins.index]) ** 2) / total, n - 1))
        interval = mean[:, None] + _QUANTILE * se[:, None] * np.array([-1, 1])
    return np.column_stack([bins.totals(weights * x) / total, mean, interval, n])


class _Against:
    """Makes curves against one variable `x`, all with the same bins. `x` has one value a trial, or NaN if missing."""

    def __init__(self, x: Floats, weights: Floats) -> None:
        self._x, self._weights, self._known = x, weights, np.isfinite(x)
        self._bin = np.nan_to_num(x)
        if len(np.unique(x[self._known])) > _MOST_LEVELS:
            self._bin[self._known] = quantile_bin(x[self._known], _N_BINS)

    def curve(self, y: Floats, chosen: Any = True, is_share: bool = False) -> Floats:
        if not (kept := self._known & np.isfinite(y) & chosen).any():
            return np.empty((0, 5))
        return mean_by(Levels(self._bin[kept]), self._x[kept], y[kept], is_share, self._weights[kept])


def behaviour_curves(
    correct: Floats,
    confidence: Floats | None,
    evidence: Floats | None,
    time: Floats | None = None,
    *,
    response: Indices | None = None,
    weights: Floats | None = None,
) -> dict[str, Floats]:
    """Return, by name, every curve that can be drawn from the given values of each trial.

    If the evidence has both signs, its sign is taken to say which answer it favours. `response` tells which answer was
    given where the evidence is 0, and is negative where that is unknown.
    """
    weights, is_right, curves = np.ones(len(correct)) if weights is None else weights, correct == 1, {}
    outcomes = {"correct": is_right, "error": ~is_right}
    if evidence is not None:
        strength = _Against(abs(evidence), weights)
        if (evidence < 0).any() and (evidence > 0).any():
            positive = _chose_positive(is_right, evidence, response)
            curves["psychometric"] = _Against(evidence, weights).curve(positive, is_share=True)
        else:
            curves["accuracy"] = strength.curve(correct, is_share=True)
        if confidence is not None:
            is_high = _upper_half(confidence, weights)
            curves |= {f"confidence_{name}": strength.curve(confidence, one) for name, one in outcomes.items()}
            curves["accuracy_high"] = strength.curve(correct, is_high, is_share=True)
            curves["accuracy_low"] = strength.curve(correct, ~is_high, is_share=True)
        if time is not None:
            curves |= {f"chronometric_{name}": strength.curve(time, one) for name, one in outcomes.items()}
    if time is not None:
        curves |= {f"times_{name}": _distribution(time, one, weights) for name, one in outcomes.items()}
    return {name: points for name, points in curves.items() if len(points)}


def _chose_positive(is_right: Flags, evidence: Floats, response: Indices | None) -> Floats:
    """1 where the answer was the one that positive evidence speaks for, 0 for the other, and NaN if that is unknown."""
    chose = np.where(evidence == 0, np.nan, is_right == (evidence > 0))
    if response is not None and len(positive := np.unique(response[is_right & (evidence > 0) & (response >= 0)])) == 1:
        return np.where((evidence == 0) & (response >= 0), response == positive[0], chose)
    return chose


def _upper_half(confidence: Floats, weights: Floats) -> Flags:
    """Mark the trials of high confidence. The split lies between two levels, as near to the median as possible."""
    levels = Levels(confidence)
    below = levels.totals(weights).cumsum()
    return levels.index > np.argmin(abs(below[:-1] - below[-1] / 2)) if len(below) > 1 else levels.index > 0


def _distribution(time: Floats, chosen: Flags, weights: Floats) -> Floats:
    """Return a cumulative curve: the share of all timed trials that are `chosen` and have ended by each time."""
    if not (kept := (known := np.isfinite(time)) & chosen).any():
        return np.empty((0, 5))
    order, n = np.argsort(time[kept]), np.full(_N_TIMES, known.sum())
    x = np.linspace(time[known].min(), np.quantile(time[known], 0.995), _N_TIMES)
    reached = np.append(0, weights[kept][order].cumsum()) / weights[known].sum()
    share = np.minimum(reached[np.searchsorted(time[kept][order], x, side="right")], 1)
    return np.column_stack([x, share, wilson_interval(share, n, _QUANTILE), n])
