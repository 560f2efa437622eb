"""Seeded percentile intervals of any statistic, from trials drawn with replacement."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ..estimators import LEVEL
from .weighting import require_equal_lengths

RESAMPLES = 1000
LEAST_DEFINED = 0.9
"""The share of resamples in which a statistic must be finite to have an interval. The others are left out."""


class Interval(NamedTuple):
    value: float
    ci: tuple[float, float]
    """NaN where the statistic is too often undefined."""


def percentile_interval(draws: Floats, level: float = LEVEL) -> tuple[float, float]:
    defined = draws[np.isfinite(draws)]
    if len(defined) < max(LEAST_DEFINED * len(draws), 1):
        return np.nan, np.nan
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def bootstrap(
    statistic: Callable[..., Any], *arrays: ArrayLike, seed: int = 0, resamples: int = RESAMPLES, level: float = LEVEL
) -> Interval:
    """`statistic(*arrays)` and its interval. Trials run along the first axis, and are drawn alike from each array."""
    columns = [np.atleast_1d(one) for one in arrays]
    require_equal_lengths({f"array {k + 1}": len(one) for k, one in enumerate(columns)})
    if not columns or not (n := len(columns[0])):
        raise InputError("there are no trials to resample")
    checks.require("level", level, 0 < level < 1, "between 0 and 1")
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    picks = (rng.integers(n, size=n) for _ in range(checks.whole_number("resamples", resamples, 1)))
    draws = np.array([statistic(*(one[pick] for one in columns)) for pick in picks], np.float64)
    return Interval(float(statistic(*columns)), percentile_interval(draws, level))


def bootstrap_difference(
    statistic: Callable[..., Any],
    first: Sequence[ArrayLike],
    second: Sequence[ArrayLike],
    *,
    seed: int = 0,
    resamples: int = RESAMPLES,
    level: float = LEVEL,
) -> Interval:
    """`statistic(*first) - statistic(*second)` and its interval, where row k of every array is the same trial."""

    def difference(*arrays: Any) -> float:
        return float(statistic(*arrays[: len(first)])) - float(statistic(*arrays[len(first) :]))

    return bootstrap(difference, *first, *second, seed=seed, resamples=resamples, level=level)
