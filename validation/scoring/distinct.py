"""A table's distinct trials with their counts, so that the cost of resampling does not grow with the table.

Equal trials are merged, which is exact and leaves a handful for a rating scale. If too many distinct ones remain,
an evenly spaced selection stands in for them. Resamples still have the size of the whole table.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats

MOST_DISTINCT = 10_000


class Distinct(NamedTuple):
    outcome: Floats
    confidence: Floats
    counts: Floats


def merge(outcome: Floats, confidence: Floats) -> Distinct:
    """The distinct trials, sorted by confidence, so that no result depends on the order of the rows."""
    order = np.lexsort((outcome, confidence))
    outcome, confidence = outcome[order], confidence[order]
    starts = np.flatnonzero(np.append(True, (np.diff(outcome) != 0) | (np.diff(confidence) != 0)))
    return Distinct(outcome[starts], confidence[starts], np.diff(starts, append=len(order)).astype(np.float64))


def thin(trials: Distinct, rare: NDArray[np.bool_]) -> Distinct:
    """Keep at most `MOST_DISTINCT` evenly spaced trials, reweighted to the same total weight.

    The `rare` trials and the rest are thinned separately, each to at most half of that number.
    """
    if len(trials.counts) <= MOST_DISTINCT:
        return trials
    counts, room = trials.counts.copy(), MOST_DISTINCT // 2
    for stratum in (np.flatnonzero(rare), np.flatnonzero(~rare)):
        if len(stratum) > room:
            reach = counts[stratum].cumsum()
            picks = np.searchsorted(reach, (np.arange(room) + 0.5) * reach[-1] / room)
            counts[stratum] = np.bincount(picks, minlength=len(stratum)) * reach[-1] / room
    kept = counts > 0
    return Distinct(trials.outcome[kept], trials.confidence[kept], counts[kept])
