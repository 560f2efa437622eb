"""Whether the linear network is stable at every frequency, by bounds on its loop and by Nyquist's criterion."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...sim.checks import Complexes, Floats
from ..single_neurons.stability import SAFE_RADIUS, is_well_below_one, rough_radius
from .collective import Term
from .inverses import Inverses
from .split import Split

_SAFE_MARGIN = 0.15
"""How far from 1 the eigenvalues of the modes' loop must stay for the bulk not to matter."""
_NORM_SHORTFALL = 1.2


def norm_bounds(split: Split) -> Floats:
    """A bound on the norm of K, for each row of the split.

    The phases of spread delays may make it larger than it is without them.
    """
    coupling, synapses = split.coupling, split.network.synapses
    if any(synapse.has_spread for synapse in synapses):
        return np.ones(len(split.susceptibility))
    scales = (abs(split.factors[Term(k, 1)]) / (coupling.gain + 1e-100) for k in range(len(synapses)))
    return _NORM_SHORTFALL * np.array(coupling.norms) @ [scale.max(axis=1) for scale in scales]


def is_clearly_stable(split: Split) -> bool:
    """Whether the bulk of K is small at every frequency, and its modes are far from growing. False says nothing."""
    coupling = split.coupling
    is_small = coupling.complete and max(split.bulk_radius(), _bulk_growth(split)) < SAFE_RADIUS
    return is_small and margin_of_modes(split) > _SAFE_MARGIN


def _bulk_growth(split: Split) -> float:
    """Estimate by power iteration the spectral radius of K without its modes, at the node where it is largest."""
    vectors, logs = np.random.default_rng(0).standard_normal(split.susceptibility.shape).astype(complex), []
    for _ in range(20):
        vectors = split.through_bulk_loop(vectors)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-100
        vectors /= lengths
        logs.append(np.log(lengths))
    return float(np.exp(np.mean(logs[-6:], axis=0)).max())


def passes_nyquist(inverses: Inverses) -> bool:
    """Nyquist's criterion: det(1 - K(w)) must not wind around 0 as w runs from infinity to 0.

    Above the highest frequency at which K is large nothing can wind, so the path starts there, by
    growing K from 0.
    """
    network = inverses.network
    nodes, susceptibility, gain = network.grid.nodes, network.spectra.susceptibility, network.point.slopes.gain
    bounds = np.zeros(len(nodes))
    for synapse, weights in zip(network.synapses, inverses.weights, strict=True):
        scaled = gain[:, None] * weights[:, : len(gain)]
        scaled = abs(scaled) if synapse.has_spread else scaled  # no phases of its entries can make it larger
        norm = np.sqrt(abs(scaled).sum(axis=0).max() * abs(scaled).sum(axis=1).max())  # an upper bound
        norm = norm if norm < SAFE_RADIUS / 2 else np.sqrt(rough_radius(scaled.T @ scaled))
        bounds += norm * np.sqrt(synapse.filter.power(nodes))
    bounds *= np.abs(susceptibility / gain).max(axis=1)
    for top in reversed(range(len(nodes))):
        if bounds[top] > SAFE_RADIUS and not is_well_below_one(inverses.loop(nodes[top], susceptibility[top])):
            break
    else:
        return True
    top = min(top + 1, len(nodes) - 1)
    # Long delays turn K faster than the grid follows.
    turns = np.arange(0, nodes[top], 1 / network.grid.long_delay_ms)[:2000]
    highest = inverses.loop(nodes[top], susceptibility[top])
    phase = _phase_change(lambda size: size * highest, [0.0, 0.5, 1.0])
    phase += _phase_change(inverses.loop, np.union1d(nodes[: top + 1], turns)[::-1])
    return abs(phase) < np.pi / 2


def margin_of_modes(split: Split) -> float:
    """Nyquist's criterion for the small matrix of the modes, on steps so short that the phase can be followed.

    Returns 0 if it fails, and otherwise how near to 1 an eigenvalue of Q' K Q comes where the determinant dips.
    """
    if not split.coupling.patterns.size:
        return 1.0
    loops = split.collective_loops()
    signs, logs = np.linalg.slogdet(np.eye(loops.shape[1]) - loops)
    phases, grown = np.unwrap(np.angle(signs)), np.angle(1 - linalg.eigvals(loops[-1])).sum()
    if abs(grown + phases[0] - phases[-1]) >= np.pi / 2:
        return 0.0
    is_dip = (np.diff(logs, prepend=np.inf) <= 0) & (np.diff(logs, append=np.inf) > 0)
    dips = np.flatnonzero(is_dip)[np.argsort(logs[is_dip])[:8]]
    return float(abs(1 - np.linalg.eigvals(loops[dips])).min())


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
