"""Cubic splines as weights on their values, so that interpolating and integrating are matrix products."""

import numpy as np

from ...sim.checks import Floats, Indices


class Spline:
    """A cubic spline through four or more rising `knots`.

    The last two pieces are one cubic (the "not-a-knot" condition). So are the first two, unless `starts_flat` sets the
    slope at the first knot to 0.
    """

    def __init__(self, knots: Floats, starts_flat: bool) -> None:
        self._knots, self._widths = knots, np.diff(knots)
        widths, n, inner = self._widths, len(knots), np.arange(1, len(knots) - 1)
        slopes, system, targets = np.diff(np.eye(n), axis=0) / widths[:, None], np.zeros((n, n)), np.zeros((n, n))
        system[inner, inner - 1], system[inner, inner + 1] = widths[:-1], widths[1:]
        system[inner, inner], targets[inner] = 2 * (widths[:-1] + widths[1:]), 6 * np.diff(slopes, axis=0)
        if starts_flat:
            system[0, :2], targets[0] = (2 * widths[0], widths[0]), 6 * slopes[0]
        else:
            system[0, :3] = widths[1], -widths[0] - widths[1], widths[0]
        system[-1, -3:] = widths[-1], -widths[-2] - widths[-1], widths[-2]
        self._curvatures = np.linalg.solve(system, targets)
        """The matrix that turns the values at the knots into the second derivatives there."""

    def _ends(self, x: Floats) -> list[tuple[Indices, Floats, Floats]]:
        """Return the two knots of each x's piece, with the weights of their values and second derivatives."""
        piece = np.clip(np.searchsorted(self._knots, x) - 1, 0, len(self._widths) - 1)
        width = self._widths[piece]
        right = (x - self._knots[piece]) / width
        return [
            (knot, share, share * (share * share - 1) * width**2 / 6)
            for knot, share in ((piece, 1 - right), (piece + 1, right))
        ]

    def at(self, x: Floats) -> Floats:
        """Return weights `[x, knot]`, such that `at(x) @ values` is the spline at each x."""
        weights = np.zeros((len(x), len(self._knots)))
        for knot, share, bend in self._ends(x):
            weights += bend[:, None] * self._curvatures[knot]
            weights[np.arange(len(x)), knot] += share
        return weights

    def summed(self, x: Floats, factors: Floats) -> Floats:
        """Return `factors @ at(x)`, without building the matrix `at(x)`."""
        n, weights = len(self._knots), np.zeros(len(self._knots))
        for knot, share, bend in self._ends(x):
            weights += np.bincount(knot, factors * share, n) + np.bincount(knot, factors * bend, n) @ self._curvatures
        return weights
