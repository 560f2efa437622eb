"""The search for stable states other than the one that is reached from silence."""

import copy
from collections.abc import Iterator

import numpy as np

from ...sim.checks import Floats
from .solver import ReplaySolver

_HIGH_START = 0.1
"""Spikes per ms."""
_MOST_PILOTS, _LONGEST_STEP = 30, 0.6
_STEADY_PILOTS, _STEADY = 5, 0.05
"""A search has found a state when so many pilots in a row differ by less than this share of the highest rate."""
_SAME, _NEAR_HZ = 1.5, 1.0
"""A search has come back when no rate is more than so many times that of the known state, plus so many Hz."""


def other_states(solver: ReplaySolver, known: Floats) -> Iterator[Floats]:
    """Yield the rates of the replayed units in the first other state that is found.

    Only excitation can hold a state at higher rates. The search starts with all units at a high rate, and then with
    each unit alone that excites itself, if there are several.
    """
    wiring, highest = solver.wiring, _SAME * known + _NEAR_HZ / 1000
    thresholds = [np.min(unit.neuron.v_reset_mv) for unit in wiring.ensemble.units]
    exciting = [
        (wiring.kind_of[link.sender], wiring.kind_of[link.target])
        for link in wiring.ensemble.links
        if link.sender < len(thresholds)
        and (link.weights.mean() > 0 if (mv := link.receptor.reversal_mv) is None else mv > thresholds[link.target])
    ]
    pools = sorted({sender for sender, target in exciting if sender == target})
    raised = [np.ones(len(known), bool)] if any(target in dict(exciting) for _, target in exciting) else []
    raised += [np.arange(len(known)) == pool for pool in pools if len(pools) > 1]
    for is_raised in raised:
        search, course = ReplaySolver(copy.copy(wiring), solver.seed), list[Floats]()
        search.start_at(np.where(is_raised, np.maximum(known, _HIGH_START), known))
        while len(course) < _MOST_PILOTS and np.any(search.wiring.rate > highest):
            search.pilot(n_blocks=1, longest=_LONGEST_STEP)
            course.append(search.wiring.rate)
            last = np.array(course[-_STEADY_PILOTS:])
            if (
                len(last) == _STEADY_PILOTS
                and np.ptp(last, axis=0).max() < _STEADY * last.max()
                and np.any(last[-1] > highest)
            ):
                yield last[-1]
                return
