"""Whether small disturbances of a fixed point die out."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ..neurons.passage import Complexes
from ..numerics.matrices import outer_eigenvalues
from .dense_response import DenseNetwork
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


def _is_small(matrix: Any) -> bool:
    """Whether the spectral radius is well below 1. No row's sum of sizes is less than it."""
    return abs(matrix).sum(axis=1).max() < _SAFE_RADIUS or rough_radius(matrix) < _SAFE_RADIUS


def is_contracting(matrix: Floats) -> bool:
    return _is_small(matrix) or spectral_radius(matrix) < 1


def relaxes(jacobian: Any) -> bool:
    """Whether dx/dt = (jacobian - 1) x decays."""
    if not isinstance(jacobian, np.ndarray):
        return bool(outer_eigenvalues(jacobian).real.max() < 1)
    return _is_small(jacobian) or bool(linalg.eigvals(jacobian).real.max() < 1)


def has_no_growing_mode(network: DenseNetwork | SparseNetwork) -> bool:
    """Nyquist's criterion: det(1 - K(w)) must not wind around 0 as w runs from infinity to 0.

    Above the highest frequency at which K is large nothing can wind, so the path starts there, by
    growing K from 0.
    """
    if isinstance(network, SparseNetwork):
        return network.bulk_radius() < 1 and _collective_modes_decay(network)
    nodes, susceptibility, gain = network.grid.nodes, network.spectra.susceptibility, network.point.slopes.gain
    bounds = np.zeros(len(nodes))
    for synapse, weights in zip(network.synapses, network.weights, strict=True):
        scaled = gain[:, None] * weights[:, : len(gain)]
        scaled = abs(scaled) if synapse.has_spread else scaled  # no phases of its entries can make it larger
        norm = np.sqrt(abs(scaled).sum(axis=0).max() * abs(scaled).sum(axis=1).max())  # an upper bound
        norm = norm if norm < _SAFE_RADIUS / 2 else np.sqrt(rough_radius(scaled.T @ scaled))
        bounds += norm * np.sqrt(synapse.filter.power(nodes))
    bounds *= np.abs(susceptibility / gain).max(axis=1)
    for top in reversed(range(len(nodes))):
        if bounds[top] > _SAFE_RADIUS and not _is_small(network.loop(nodes[top], susceptibility[top])):
            break
    else:
        return True
    top = min(top + 1, len(nodes) - 1)
    # Long delays turn K faster than the grid follows.
    turns = np.arange(0, nodes[top], 1 / network.grid.long_delay_ms)[:2000]
    highest = network.loop(nodes[top], susceptibility[top])
    phase = _phase_change(lambda size: size * highest, [0.0, 0.5, 1.0])
    phase += _phase_change(network.loop, np.union1d(nodes[: top + 1], turns)[::-1])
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
    phase: float
    loop: Any
    slope: Any
    """The derivative of log det(1 - K) by each entry of K, which is `loop`. Both are in single precision."""


def _phase_change(loop_at: Callable[[float], Complexes], path: Any) -> float:
    """The continuous change in the phase of det(1 - K) along a path."""

    def sample(position: float) -> _Sample:
        loop = loop_at(position)
        lu, pivots, _ = linalg.lapack.zgetrf(np.eye(len(loop)) - loop)
        swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
        slope = -linalg.lapack.zgetri(lu, pivots, lwork=64 * len(lu))[0].T.astype(np.complex64)
        return _Sample(position, np.angle(lu.diagonal()).sum() + np.pi * swaps, loop.astype(np.complex64), slope)

    def change(start: _Sample, end: _Sample, depth: int) -> float:
        # A determinant gives the phase up to whole turns. The slopes tell the turns, if they agree with it.
        first, second = (np.sum(one.slope * (end.loop - start.loop)) for one in (start, end))
        expected = float(np.imag(first + second)) / 2
        miss = (end.phase - start.phase - expected + np.pi) % (2 * np.pi) - np.pi
        if depth == 0 or (abs(miss) < 0.3 and abs(first - second) < 1):
            return float(expected + miss)
        middle = sample((start.position + end.position) / 2)
        return change(start, middle, depth - 1) + change(middle, end, depth - 1)

    return sum(change(start, end, 10) for start, end in pairwise(map(sample, path)))
