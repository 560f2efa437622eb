"""Seeded percentile intervals of any statistic, from trials drawn with replacement."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...sim import checks
from ...sim.checks import Floats, Indices
from ...sim.errors import InputError
from .estimators import LEVEL

RESAMPLES = 1000
LEAST_DEFINED = 0.9
"""A statistic gets an interval only if it is finite in this share of the resamples. The rest are left out."""
_BATCH_VALUES = 100_000


class Interval(NamedTuple):
    value: float
    ci: tuple[float, float]
    """The lower and upper end of the interval. Both are NaN if the statistic is undefined in too many resamples."""


def percentile_interval(draws: Floats, level: float = LEVEL) -> tuple[float, float]:
    defined = draws[np.isfinite(draws)]
    if len(defined) < max(LEAST_DEFINED * len(draws), 1):
        return np.nan, np.nan
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def require_equal_lengths(lengths: dict[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{key} has {length:,}" for key, length in lengths.items())
        raise InputError(f"there must be one value a trial in each, but {sizes}")


def draw_weights(counts: Floats, resamples: int, seed: int, n_used: int = 0) -> Iterator[Floats]:
    """Yield bootstrap resamples in batches `[resample, kind]`, which say how often each kind of trial was drawn.

    Equal trials are of one kind, and `counts` has the number of trials of each. This serves statistics that take
    weights, and its cost does not grow with the number of equal trials. A caller that expands each resample into more
    values gives their number as `n_used`, and gets smaller batches.
    """
    n, n_kinds, batch = round(counts.sum()), len(counts), max(_BATCH_VALUES // max(len(counts), n_used // 10), 1)
    rng, kind = np.random.default_rng(seed), np.empty(0, np.intp)
    if n < 4 * n_kinds:  # drawing the trials one by one is quicker where few of them are equal
        kind = np.repeat(np.arange(n_kinds), counts.astype(np.intp))
    for size in (min(batch, resamples - start) for start in range(0, resamples, batch)):
        if len(kind) == n:
            cells = kind[rng.integers(n, size=(size, n))] + n_kinds * np.arange(size)[:, None]
            yield np.bincount(cells.ravel(), minlength=size * n_kinds).reshape(-1, n_kinds).astype(np.float64)
        else:
            yield rng.multinomial(n, counts / counts.sum(), size).astype(np.float64)


def bootstrap(
    statistic: Callable[..., Any], *arrays: ArrayLike, seed: int = 0, resamples: int = RESAMPLES, level: float = LEVEL
) -> Interval:
    """Return `statistic(*arrays)` and its bootstrap interval.

    Trials run along the first axis, and a resample takes the same trials from every array.
    """
    columns = [np.atleast_1d(one) for one in arrays]
    require_equal_lengths({f"array {k + 1}": len(one) for k, one in enumerate(columns)})
    if not columns or not (n := len(columns[0])):
        raise InputError("there are no trials to resample")
    if n == 1:
        return Interval(value := float(statistic(*columns)), (value, value))
    checks.require("level", level, 0 < level < 1, "between 0 and 1")
    from scipy import stats  # slow to import

    def of_trials(picks: Indices) -> float:
        return float(statistic(*(one[picks] for one in columns)))

    settings = {
        "n_resamples": checks.whole_number("resamples", resamples, 1),
        "rng": checks.whole_number("seed", seed, 0),
    }
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of undefined draws, which we leave out
        found = stats.bootstrap([np.arange(n)], of_trials, batch=1, method="percentile", **settings)
    return Interval(float(statistic(*columns)), percentile_interval(found.bootstrap_distribution, level))


def bootstrap_difference(
    statistic: Callable[..., Any],
    first: Sequence[ArrayLike],
    second: Sequence[ArrayLike],
    *,
    seed: int = 0,
    resamples: int = RESAMPLES,
    level: float = LEVEL,
) -> Interval:
    """Return `statistic(*first) - statistic(*second)` and its interval. Row k of every array is the same trial."""

    def difference(*arrays: Any) -> float:
        return float(statistic(*arrays[: len(first)])) - float(statistic(*arrays[len(first) :]))

    return bootstrap(difference, *first, *second, seed=seed, resamples=resamples, level=level)
