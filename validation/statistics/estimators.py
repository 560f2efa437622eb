"""Estimates with their errors, from independent groups of data.

An argument `by_group` has the groups along its first axis, and the mean over that axis is the estimate.
"""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats

LEVEL = 0.95
TAIL = (1 - LEVEL) / 2
"""The probability that each end of an interval misses the true value."""


class Estimate(NamedTuple):
    value: Floats
    se: Floats
    ci: Floats
    """The 95% interval, with lower and upper end along a last axis."""


def t_quantile(n_groups: int, tail: float) -> float:
    from scipy.special import stdtrit  # slow to import, and a prediction's tables load this module

    return float(stdtrit(n_groups - 1, 1 - tail))


def standard_error(by_group: Floats) -> Floats:
    """Return the standard error of the mean over the groups. It is NaN for a single group."""
    if len(by_group) < 2:
        return np.full(by_group.shape[1:], np.nan)[()]
    return by_group.std(axis=0, ddof=1) / np.sqrt(len(by_group))


def around(centre: float | Floats, se: float | Floats, n_groups: int, tail: float = TAIL) -> Floats:
    """Return Student's t interval around `centre`, with its lower and upper end along a new last axis."""
    return np.expand_dims(centre, -1) + t_quantile(n_groups, tail) * np.expand_dims(se, -1) * np.array([-1.0, 1.0])


def around_positive(value: float | Floats, se: float | Floats, n_groups: int, tail: float = TAIL) -> Floats:
    """An interval that is symmetric in the logarithm, for a variance or another value that cannot be negative."""
    return np.expand_dims(value, -1) * np.exp(around(0.0, np.nan_to_num(divide(se, value)), n_groups, tail))


def mean_of(by_group: Floats) -> Estimate:
    value, se = by_group.mean(axis=0), standard_error(by_group)
    return Estimate(value, se, around(value, se, len(by_group)))


def jackknife_se(without_each: Floats) -> Floats:
    """The standard error, from the values of a statistic with each group left out in turn."""
    return standard_error(without_each) * (len(without_each) - 1)


def ratio(top: Floats, bottom: Floats) -> Estimate:
    """Estimate the ratio of the means of two positive quantities, given by group. It is NaN if `bottom` averages 0."""
    value = divide(top.mean(axis=0), bottom.mean(axis=0))
    se = divide(standard_error(top - value * bottom), bottom.mean(axis=0))
    return Estimate(value, se, around_positive(value, se, len(top)))


def divide(top: float | Floats, bottom: Any) -> Floats:
    """Return `top / bottom`, with NaN where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def wilson_interval(share: float | Floats, n: Floats, quantile: float) -> Floats:
    """Return Wilson's interval for the proportion `share` of `n` samples. It stays valid at a share of 0 or 1."""
    pull = quantile**2 / n
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip(np.stack([share + pull / 2 - half, share + pull / 2 + half], axis=-1) / (1 + pull)[..., None], 0, 1)


def proportion(by_group: Floats, n_windows: int, tail: float) -> Estimate:
    """Estimate a proportion from its value in each group, with Wilson's interval.

    The interval is for as many independent windows as the spread between the groups implies, up to `n_windows`.
    """
    share, se = by_group.mean(axis=0), standard_error(by_group)
    independent = np.fmin(divide(share * (1 - share), se**2), n_windows)
    return Estimate(share, se, wilson_interval(share, independent, t_quantile(len(by_group), tail)))
