"""Whether small disturbances of a fixed point die out."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ..neurons.passage import Complexes
from ..numerics.matrices import outer_eigenvalues
from .linear_response import LinearNetwork
from .sparse_response import SparseNetwork

_SAFE_RADIUS = 0.8


def spectral_radius(matrix: Any) -> float:
    values = linalg.eigvals(matrix) if isinstance(matrix, np.ndarray) else outer_eigenvalues(matrix)
    return float(np.abs(values).max(initial=0.0))


def rough_radius(matrix: Any) -> float:
    """The spectral radius to a few percent, from the growth of a vector: N^2 work in place of N^3."""
    vector, logs = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype), []
    for _ in range(60):
        vector = matrix @ vector
        if (length := linalg.norm(vector)) < 1e-100:
            return 0.0
        vector /= length
        logs.append(np.log(length))
    return float(np.exp(np.mean(logs[30:])))


def is_contracting(matrix: Floats) -> bool:
    return rough_radius(matrix) < _SAFE_RADIUS or spectral_radius(matrix) < 1


def relaxes(jacobian: Any) -> bool:
    """Whether dx/dt = (jacobian - 1) x decays."""
    if not isinstance(jacobian, np.ndarray):
        return bool(outer_eigenvalues(jacobian).real.max() < 1)
    return rough_radius(jacobian) < _SAFE_RADIUS or bool(linalg.eigvals(jacobian).real.max() < 1)


def has_no_growing_mode(network: LinearNetwork | SparseNetwork) -> bool:
    """Nyquist's criterion: det(1 - K(w)) must not wind around 0 as w runs from infinity to 0.

    Above the highest frequency at which K is large nothing can wind, so the path starts there, by
    growing K from 0.
    """
    if isinstance(network, SparseNetwork):
        return network.bulk_radius() < 1 and _collective_modes_decay(network)
    nodes, weights, gain = network.grid.nodes, network.weights, network.point.slopes.gain
    factors = network.spectra.susceptibility * network.synapse(nodes)[:, None]
    scaled = gain[:, None] * weights
    norm = np.sqrt(rough_radius(scaled.T @ scaled))
    for top in reversed(range(len(nodes))):
        bound = norm * np.abs(factors[top] / gain).max()
        if bound > _SAFE_RADIUS and rough_radius(factors[top][:, None] * weights) > _SAFE_RADIUS:
            break
    else:
        return True
    top = min(top + 1, len(nodes) - 1)
    # Long delays turn K faster than the grid follows.
    turns = np.arange(0, nodes[top], 1 / max(network.model.synapses.delay_ms, 1e-9))[:2000]
    phase = _phase_change(weights, lambda size: size * factors[top], [0.0, 0.5, 1.0])
    phase += _phase_change(weights, network.row_factors, np.union1d(nodes[: top + 1], turns)[::-1])
    return abs(phase) < np.pi / 2


def _collective_modes_decay(network: SparseNetwork) -> bool:
    """The same criterion for the small matrix of the modes, on steps so short that the phase can be followed."""
    if not network.coupling.patterns.size:
        return True
    phases = []
    for loop in network.collective_loops():
        phases.append(np.angle(np.linalg.slogdet(np.eye(len(loop)) - loop)[0]))
    grown = np.angle(1 - linalg.eigvals(loop)).sum()
    return abs(grown + phases[0] - np.unwrap(phases)[-1]) < np.pi / 2


class _Sample(NamedTuple):
    position: float
    factors: Complexes
    phase: float
    slope: Complexes
    """The derivative of log det(1 - diag(factors) W) by each factor."""


def _phase_change(weights: Floats, factors_at: Callable[[float], Complexes], path: Any) -> float:
    """The continuous change in the phase of det(1 - diag(factors) W) along a path."""

    def sample(position: float) -> _Sample:
        factors = factors_at(position)
        matrix = np.eye(len(weights)) - factors[:, None] * weights
        lu, pivots, _ = linalg.lapack.zgetrf(matrix)
        swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
        slope = -np.einsum("ij,ji->i", weights, linalg.lapack.zgetri(lu, pivots, lwork=64 * len(lu))[0])
        return _Sample(position, factors, np.angle(lu.diagonal()).sum() + np.pi * swaps, slope)

    def change(start: _Sample, end: _Sample, depth: int) -> float:
        # A determinant gives the phase up to whole turns. The slopes tell the turns, if they agree with it.
        first, second = (one.slope @ (end.factors - start.factors) for one in (start, end))
        expected = float(np.imag(first + second)) / 2
        miss = (end.phase - start.phase - expected + np.pi) % (2 * np.pi) - np.pi
        if depth == 0 or (abs(miss) < 0.3 and abs(first - second) < 1):
            return float(expected + miss)
        middle = sample((start.position + end.position) / 2)
        return change(start, middle, depth - 1) + change(middle, end, depth - 1)

    return sum(change(start, end, 10) for start, end in pairwise(map(sample, path)))
