"""Confidence bounds on the size of an error that is spread over many noisy values."""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from .estimators import t_quantile


class Bounds(NamedTuple):
    value: float
    low: float
    high: float


def rms_bounds(by_group: Floats, low_tail: float, high_tail: float) -> Bounds:
    """Estimate the RMS of the true means of the values `by_group[group, value]`, with a lower and an upper bound.

    The lower bound is wrong with a probability of about `low_tail`, and the upper one with about `high_tail`.

    Products of different groups estimate the mean square without the noise's own square. That estimate is treated as a
    scaled noncentral chi-square with the variance it would have at each candidate size, 4 size^2 scale + 2
    trace(noise^2). The scale is the noise in its strongest direction, the worst case, so the bounds hold with one value
    or many, correlated or not.
    """
    n, length = by_group.shape
    mean = by_group.mean(axis=0)
    deviations = by_group - mean
    gram = deviations @ deviations.T / length
    noise = np.trace(gram) / (n * (n - 1))
    square = max(float(mean @ mean / length - noise), 0.0)
    if n < 4:
        return Bounds(np.sqrt(square), 0.0, np.inf)
    if noise <= 1e-24 * square:
        return Bounds(*[float(np.sqrt(square))] * 3)

    # U-centred products (Szekely and Rizzo 2014) give trace(noise^2) without bias.
    others = ~np.eye(n, dtype=bool)
    sums = (gram * others).sum(axis=1)
    centred = gram - (sums[:, None] + sums) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
    noise_squared = max((centred[others] ** 2).sum() / (n * (n - 3)) / (n * (n - 1)), noise**2 / length)
    # With more values than groups, all sample eigenvalues stand on a floor that is no direction's own.
    eigenvalues = np.linalg.eigvalsh(gram) / (n * (n - 1))
    scale = np.clip(eigenvalues[-1] - np.median(eigenvalues), noise_squared / noise, np.sqrt(noise_squared))
    freedom = noise_squared / scale**2

    def excess(size: float) -> float:
        """Standard deviations by which the estimate exceeds `size`; the root of a chi-square is nearly normal."""
        total = size**2 / scale + freedom
        variance = 1 - freedom / (2 * total)
        return (np.sqrt(square / scale + freedom) - np.sqrt(max(total - variance, 0.0))) / np.sqrt(variance)

    from scipy.optimize import brentq  # slow to import, and a prediction's tables load this module

    # Near size 0 noise of either sign looks like an error, so the lower bound takes half the tail.
    above, below, value = t_quantile(n, low_tail / 2), t_quantile(n, high_tail), float(np.sqrt(square))
    far = value + np.sqrt(scale) * (2 * max(above, below) + np.sqrt(freedom) + 2)
    low = brentq(lambda size: excess(size) - above, 0, far) if excess(0) > above else 0.0
    return Bounds(value, min(low, value), brentq(lambda size: excess(size) + below, 0, far))


def median_bounds(errors: Floats, lowest: Floats, highest: Floats) -> Bounds:
    """Return the median size of `errors`, with bounds. Each error has an interval from `lowest` to `highest`.

    The lower bound puts every error at the point of its interval nearest to 0, and the upper bound at the farthest.
    """
    nearest = np.maximum(np.maximum(lowest, -highest), 0.0)
    sizes = np.abs(errors), nearest, np.maximum(-lowest, highest)
    return Bounds(*(float(np.median(size)) for size in sizes))


def largest_bounds(errors: Floats, intervals: Floats) -> Bounds:
    """Return the largest size of `errors`, with bounds from their simultaneous `intervals[..., (lower, upper)]`."""
    nearest = np.maximum(np.maximum(intervals[..., 0], -intervals[..., 1]), 0.0)
    return Bounds(float(abs(errors).max()), float(nearest.max()), float(abs(intervals).max()))
