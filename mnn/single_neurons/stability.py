"""Whether small disturbances of a fixed point die out."""

from typing import Any

import numpy as np
from scipy import linalg

from ...sim.checks import Floats, Numbers
from ..numerics.krylov import Operator, largest_eigenvalue_sizes, outer_eigenvalues
from ..numerics.matrices import Matrix

SAFE_RADIUS = 0.8
_FEWEST_FOR_PRODUCTS = 60


def spectral_radius(matrix: Matrix) -> float:
    """Return the largest absolute value of an eigenvalue. For an `Operator` it is right to a few percent."""
    values = linalg.eigvals(matrix) if isinstance(matrix, np.ndarray) else outer_eigenvalues(matrix)
    return float(np.abs(values).max(initial=0.0))


def quick_radii(gains: Floats, weights: Floats) -> Floats:
    """Return the spectral radius of diag(gain) times dense weights, to about 1%, for each row of `gains`.

    Neurons that lie on no loop are left out first. They add only zeros to the eigenvalues, but a feedforward chain of
    them amplifies a vector, and power iteration cannot tell that from a loop.
    """
    is_linked, looped = weights != 0, np.ones(len(weights), bool)
    inward, outward = np.count_nonzero(is_linked, axis=1), np.count_nonzero(is_linked, axis=0)
    while (ends := looped & ((inward == 0) | (outward == 0) | ~gains.any(axis=0))).any():
        looped &= ~ends
        inward, outward = inward - is_linked[:, ends].sum(axis=1), outward - is_linked[ends].sum(axis=0)
    if not looped.all():
        gains, weights = gains[:, looped], weights[np.ix_(looped, looped)]
    if len(weights) < _FEWEST_FOR_PRODUCTS:
        return np.array([spectral_radius(gain[:, None] * weights) for gain in gains])
    sizes = gains.max(axis=1, keepdims=True) + 1e-300
    scales, single = np.where(gains > 1e-12 * sizes, gains / sizes, 0.0).astype(np.float32), weights.astype(np.float32)
    return sizes[:, 0] * largest_eigenvalue_sizes(lambda vectors: scales * (vectors @ single.T), gains.shape)


def rough_radius(matrix: Numbers) -> float:
    """The spectral radius to a few percent, from the growth of a vector: N^2 work in place of N^3."""
    vector, logs = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype), []
    for _ in range(60):
        vector = matrix @ vector
        if (length := linalg.norm(vector)) < 1e-100:
            return 0.0
        vector /= length
        logs.append(np.log(length))
    return float(np.exp(np.mean(logs[30:])))


def is_well_below_one(matrix: Any) -> bool:
    """Whether the spectral radius is below `SAFE_RADIUS`. Its bound, the largest absolute row sum, is tried first."""
    return abs(matrix).sum(axis=1).max() < SAFE_RADIUS or rough_radius(matrix) < SAFE_RADIUS


def is_contracting(matrix: Floats) -> bool:
    return is_well_below_one(matrix) or spectral_radius(matrix) < 1


def relaxes(jacobian: Matrix) -> bool:
    """Whether dx/dt = (jacobian - 1) x decays."""
    if not isinstance(jacobian, Operator):
        return is_well_below_one(jacobian) or bool(linalg.eigvals(jacobian).real.max() < 1)
    largest = outer_eigenvalues(jacobian).real.max()
    return bool(largest < 1) if jacobian.dense is None or largest < SAFE_RADIUS else relaxes(jacobian.dense())
