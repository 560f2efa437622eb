"""The correlations of the white noise, as numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import checks
from ..checks import Floats
from .inputs import checked_correlation


class Correlation(NamedTuple):
    """The correlations between the neurons' white noises, as loadings on shared factors or as a whole `matrix`.

    Without a matrix, the correlation of neurons i and j is `loadings[:, i] @ loadings[:, j]`.
    """

    loadings: Floats
    matrix: Floats | None = None

    @property
    def largest(self) -> float:
        """The largest size of a pair's correlation."""
        if self.matrix is not None:
            return float(abs(self.matrix - np.eye(len(self.matrix))).max())
        in_pairs = self.loadings[np.count_nonzero(self.loadings, axis=1) > 1]
        return float((in_pairs**2).sum(axis=0).max())

    def as_matrix(self) -> Floats:
        checks.require_size("input.correlation, as a matrix,", self.loadings.shape[1])
        matrix = self.loadings.T @ self.loadings if self.matrix is None else self.matrix.copy()
        np.fill_diagonal(matrix, 1.0)
        return matrix


def correlation_of(default: float | Floats, within: Sequence[tuple[str, slice, float | Floats]], n: int) -> Correlation:
    """Return the noise correlations of `n` neurons, as loadings where that is possible.

    `within` has the name, the neurons and the correlation of each population that sets its own. All pairs that do not
    lie within such a population have the `default`.
    """
    if isinstance(default, float) and n > 1:
        lowest = -1 / (n - 1)
        rule = f"at least {lowest:.3g}: {n} neurons cannot all be more negatively correlated with each other"
        checks.require("input.correlation", default, default >= lowest, rule)
    if isinstance(default, float) and default >= 0 and all(np.ndim(own) == 0 and own >= default for *_, own in within):
        loadings = np.zeros((1 + len(within), n))
        loadings[0] = math.sqrt(default)
        for row, (_, neurons, own) in zip(loadings[1:], within, strict=True):
            row[neurons] = math.sqrt(own - default)
        return Correlation(loadings[loadings.any(axis=1)])
    if n > checks.MAX_NEURONS:
        large = f"in a network of more than {checks.MAX_NEURONS:,} neurons"
        checks.require("input.correlation", default, default >= 0, f"0 or more {large}")
        for name, _, own in within:
            rule = f"one number, and at least input.correlation, {large}"
            checks.require(f"populations.{name}.input.correlation", own, np.ndim(own) == 0 and own >= default, rule)
    matrix = np.full((n, n), default)
    for _, neurons, own in within:
        matrix[neurons, neurons] = own
    np.fill_diagonal(matrix, 1.0)
    if within:
        with checks.prefixed(f"with populations.{within[0][0]}.input.correlation, "):
            checked_correlation(matrix)
    return Correlation(np.empty((0, n)), matrix)
