"""What the array functions share: trials as vectors, and `weights` that say how often each trial counts.

Weights have the shape `[..., trial]`. A measure has one value for each row of them, so that a whole bootstrap
sorts its trials once. Without weights every trial counts once, and a measure is a plain number.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ..statistics.bootstrap import require_equal_lengths


def trial_vectors(**arrays: ArrayLike) -> list[Floats]:
    """Return the arrays as vectors of finite floats, with one value a trial.

    An array named `correct` must hold only 0 and 1, and one named `sd` nothing below 0.
    """
    vectors = []
    for key, value in arrays.items():
        is_boolean = np.asarray(value).dtype == np.bool_
        vector = checks.real_array(key, np.asarray(value, np.float64) if is_boolean else value)
        if vector.ndim != 1 or not vector.size:
            raise InputError(f"{key} has shape {vector.shape}, but must hold one value a trial")
        checks.require(key, vector, np.isfinite(vector), "a finite number")
        if key == "correct":
            checks.require(key, vector, (vector == 0) | (vector == 1), "0 or 1")
        elif key == "sd":
            checks.require(key, vector, vector >= 0, "0 or more")
        vectors.append(vector)
    require_equal_lengths(dict(zip(arrays, map(len, vectors), strict=True)))
    return vectors


def or_ones(weights: Floats | None, values: Floats) -> Floats:
    return np.ones(len(values)) if weights is None else weights


def mean(values: Floats, weights: Floats | None) -> Any:
    return values.mean() if weights is None else weights @ values / weights.sum(axis=-1)


class Levels:
    """The distinct `values` of a vector in rising order, and the `index` among them of each trial."""

    def __init__(self, vector: Floats) -> None:
        self._order = np.argsort(vector)
        ordered = vector[self._order]
        is_first = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        self._starts = np.flatnonzero(is_first)
        self.values = ordered[is_first]
        self.index = np.empty(len(vector), np.intp)
        self.index[self._order] = np.cumsum(is_first) - 1

    def totals(self, amounts: Floats) -> Floats:
        """Sum the weights `[..., trial]` within each level, which gives `[..., level]`."""
        ordered = amounts.take(self._order, axis=-1)
        return ordered if len(self._starts) == len(self._order) else np.add.reduceat(ordered, self._starts, axis=-1)

    def ranks(self, weights: Floats) -> Floats:
        """A trial's rank is the weight below its level, plus half of the weight at its level."""
        totals = self.totals(weights)
        return (totals.cumsum(axis=-1) - totals / 2).take(self.index, axis=-1)
