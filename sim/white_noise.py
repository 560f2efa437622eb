"""The white noise of a circuit as the simulators draw it: a part of each neuron's own, and a few shared factors."""

from typing import NamedTuple

import numpy as np

from .checks import Floats
from .model.noise import Correlation

MEAN_OVERSHOOT = 0.5826
"""A Gaussian random walk passes a distant level by this many SDs of one step, on average: -zeta(1/2) / sqrt(2 pi)."""


class NoiseFactors(NamedTuple):
    """The correlation matrix is `diag(private**2) + loadings.T @ loadings`."""

    private: Floats
    loadings: Floats


def noise_factors(correlation: Correlation) -> NoiseFactors:
    """Split the noise into each neuron's private part and the loadings `[factor, neuron]` of the shared factors."""
    if correlation.matrix is None:
        # Rounding leaves no private noise at all to a neuron whose factors add up to 1.
        shared = np.round((correlation.loadings**2).sum(axis=0), 15)
        return NoiseFactors(np.sqrt(np.maximum(1 - shared, 0.0)), correlation.loadings)
    values, vectors = np.linalg.eigh(correlation.as_matrix())
    floor = max(values[0], 0.0)
    kept = values > floor + 1e-9
    return NoiseFactors(np.full(len(values), np.sqrt(floor)), (vectors[:, kept] * np.sqrt(values[kept] - floor)).T)
