"""The search for stable states other than the one that is reached from silence."""

import copy
from collections.abc import Iterator

import numpy as np

from ...sim.checks import Floats
from ..mean_field.solver import MeanFieldSolver
from .solver import ReplaySolver
from .wiring import Wiring

_HIGH_START = 0.1
"""The rate from which other states are sought, in spikes per ms."""
_MOST_SEARCHED_UNITS = 3
"""With more units, pilots are too noisy to come down from _HIGH_START, so only `mean-field` suggests starts."""
_MOST_PILOTS, _LONGEST_STEP = 25, 0.6
_STEADY_PILOTS, _STEADY = 4, 0.05
"""A state is found when the input and output rates of _STEADY_PILOTS pilots vary by under _STEADY of the top rate."""
_SAME, _NEAR = 1.5, 1e-3
"""A search is back at the known state when no rate exceeds _SAME times its known value plus _NEAR spikes per ms."""


def other_states(solver: ReplaySolver, known: Floats) -> Iterator[Floats]:
    """Search from high rates for a state above the `known` one. Yield the units' rates per ms in the first found."""
    highest = _SAME * known + _NEAR
    for start in _starts(solver.wiring, known):
        search, course = ReplaySolver(copy.copy(solver.wiring), solver.seed), list[Floats]()
        search.start_at(start)
        while len(course) < 2 * _MOST_PILOTS and np.any((given := search.wiring.rate) > highest):
            search.pilot(n_blocks=1, longest=_LONGEST_STEP)
            course += [given, search.fired]
            last = np.array(course[-2 * _STEADY_PILOTS :])
            if len(last) == 2 * _STEADY_PILOTS and np.ptp(last, axis=0).max() < _STEADY * last.max():
                yield search.run(_STEADY_PILOTS, n_blocks=1)[-1].rate
                return


def _starts(wiring: Wiring, known: Floats) -> Iterator[Floats]:
    """Yield the rates from which to search for a state above the `known` one.

    Only excitation can sustain such a state: that of all units together, or that of one unit that excites itself.
    """
    ensemble, exciting = wiring.ensemble, []
    for link in ensemble.recurrent_links:
        reversal_mv, reset_mv = link.receptor.reversal_mv, np.min(ensemble.units[link.target].neuron.v_reset_mv)
        if link.weights.mean() > 0 if reversal_mv is None else reversal_mv > reset_mv:
            exciting.append((link.sender, link.target))
    if not any(target in dict(exciting) for _, target in exciting):
        return
    if len(known) <= _MOST_SEARCHED_UNITS:
        yield np.maximum(known, _HIGH_START)
    pools = sorted({sender for sender, target in exciting if sender == target})
    if len(pools) > 1 or len(known) > _MOST_SEARCHED_UNITS:
        theory, rates = MeanFieldSolver(ensemble), known[wiring.kind_of]
        for is_raised in [np.ones(len(rates), bool), *np.eye(len(rates), dtype=bool)[pools]]:
            point = theory.fixed_point(np.append(np.where(is_raised, _HIGH_START, rates), 0 * rates))
            if point.converged and point.rate.max() > _SAME * known.max():
                yield point.rate[np.unique(wiring.kind_of, return_index=True)[1]]
