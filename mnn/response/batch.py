"""Several stimuli of one dense network, solved as one circuit that has a copy of the network for each.

Each product with the weights then serves them all, and so do the modes, the grid and the tables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity, solves_sparse
from ..single_neurons.solution import Solution
from ..single_neurons.stability import SAFE_RADIUS, quick_radii
from ..single_neurons.states import has_one_state
from .methods import Fast, StackedStimuli
from .network import Network
from .passes import Pass, Passes
from .solver import Request, completed, is_deep, may_have_strayed

_NEURONS_AT_ONCE = 3200
"""With more neurons than this, the spectra no longer fit the processor's cache."""


def solutions(circuits: Sequence[Circuit], request: Request, start_rate: Floats) -> Iterator[Solution | None]:
    """Yield a solution for each circuit, or None for one that is better solved on its own.

    The circuits may differ only in their white noise's mean and std, and in their sources' rates.
    """
    first, size = circuits[0], _NEURONS_AT_ONCE // circuits[0].n_neurons
    has_same_std = all(np.array_equal(one.std, first.std) for one in circuits)
    suits = request.rule == "spectrum" and not request.exact and not solves_sparse(first) and size > 1
    suits = suits and first.correlation.matrix is None and (has_same_std or not first.correlation.largest)
    batch = _Batch(first, request, start_rate) if suits and len(circuits) > 1 else None
    for start in range(0, len(circuits), max(size, 1)):
        part = circuits[start : start + max(size, 1)]
        if not (found := batch and batch.solve(part)):
            batch = None  # what failed for these would only waste time on the rest
        yield from found or [None] * len(part)


class _Joint(NamedTuple):
    first: Pass
    last: Pass
    network: Network
    bounds: Floats
    """The bound on the norm of each copy's loop, in the first pass and the last."""
    noise_effect: Floats
    """How far the recurrent noise moves each rate."""


class _Batch:
    def __init__(self, circuit: Circuit, request: Request, start_rate: Floats) -> None:
        self._only, self._start_rate = request.only, start_rate
        self._connectivity = Connectivity(circuit, felt=True)
        self._stacked: StackedStimuli | None = None

    def solve(self, circuits: Sequence[Circuit]) -> list[Solution | None] | None:
        """Solve the circuits together. Return None if the passes do not settle, or the split is not accurate enough."""
        if is_deep(circuits[0], self._connectivity) or (joint := self._settled(circuits)) is None:
            return None
        n, point = circuits[0].n_neurons, joint.last.point
        methods = [Fast(circuit, self._connectivity.with_weights(circuit)) for circuit in circuits]
        own = [Passes(method) for method in methods]
        ends = [[one.of(slice(k * n, (k + 1) * n)) for one in (joint.first, joint.last)] for k in range(len(own))]
        for method in methods:
            method.take_over(self._stacked)

        # The split misses most where the network's own noise matters most, so that stimulus is checked for all.
        strongest = np.argmax(joint.bounds * _sums(joint.noise_effect, n) / (_sums(point.slopes.rate, n) + 1e-300))
        if (network := own[strongest].linearised(ends[strongest][1])) is None or own[strongest].method.refines(network):
            return None
        error, checked = dict(own[strongest].method.error or {}), own[strongest].feedback(ends[strongest][0].correction)
        has_one = has_one_state(checked)

        found: list[Solution | None] = []
        radii = quick_radii(point.slopes.gain.reshape(-1, n), self._connectivity.recurrent)
        for passes, (first, last), bound, radius in zip(own, ends, joint.bounds, radii, strict=True):
            is_weak, passes.method.error = bound < SAFE_RADIUS, dict(error)
            network = joint.network if is_weak and self._only == "rates" else passes.linearised(last)
            stable = is_weak or (passes.is_stable(last, network) and passes.is_stable(first, passes.linearised(first)))
            solution = passes.solution(first, last, stable)._replace(
                radius=float(radius),
                is_only_state=has_one and np.array_equal(passes.feedback(first.correction).noise, checked.noise),
            )
            is_sound = stable and solution.converged and not may_have_strayed(solution)
            found.append(completed(solution, passes.method, network, self._only) if is_sound else None)
        return found

    def _settled(self, circuits: Sequence[Circuit]) -> _Joint | None:
        joined = _side_by_side(circuits)
        stacked = StackedStimuli(joined, self._connectivity.repeated(joined), Fast(circuits[0], self._connectivity))
        stacked.take_over(self._stacked)
        passes, self._stacked = Passes(stacked), stacked
        first = passes.first(np.tile(self._start_rate, len(circuits)))
        if (network := passes.linearised(first)) is None:
            return None
        bounds = stacked.loop_bounds(passes.feedback(first.correction), first.point, network)
        last, network = passes.settle(first, network)
        if network is None or not passes.solution(first, last, True).converged:
            return None
        feedback = passes.feedback(last.correction)
        bounds = np.maximum(bounds, stacked.loop_bounds(feedback, last.point, network))
        noise_effect = abs(last.point.slopes.rate_by_noise) * feedback.received(last.point.state)[1]
        return _Joint(first, last, network, bounds, noise_effect)


def _sums(values: Floats, n_neurons: int) -> Floats:
    return values.reshape(-1, n_neurons).sum(axis=1)


def _side_by_side(circuits: Sequence[Circuit]) -> Circuit:
    """Join the circuits into one, with the neurons of each in turn, and then the sources of each.

    The weights are left to the `Connectivity`.
    """
    copies = circuits[0].of_neurons(np.tile(np.arange(circuits[0].n_neurons), len(circuits)))
    varied: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in circuits]) for name in ("mean", "std", "source_rate")
    }
    return replace(copies, **varied)
