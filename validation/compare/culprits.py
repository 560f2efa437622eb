"""Names the neurons, populations or rows of the readout that made a check fail.

Each function takes the absolute errors as `sizes[sample, item]`, where an item is a neuron, population or row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...sim.checks import Floats, Indices
from .evidence import Evidence
from .populations import has_populations, name_neurons, places_by_population
from .verdicts import FAIL, Check

_MOST_NAMED = 5


def _beyond(sizes: Floats, limit: float) -> Indices:
    """Return the items whose error exceeds `limit` in any sample, worst first, or else the worst item alone."""
    largest = sizes.max(axis=0)
    return np.argsort(-largest, kind="stable")[: max(int(np.count_nonzero(largest > limit)), 1)]


def _when(evidence: Evidence, sizes: Floats) -> str:
    if (protocol := evidence.model.protocol) is None or len(sizes) == 1:
        return ""
    condition, read = divmod(int(sizes.max(axis=1).argmax()), len(protocol.read_ms))
    return f"; the worst is in condition {condition} at {protocol.read_ms[read]:g} ms"


def blame_neurons(check: Check, evidence: Evidence, sizes: Floats, limit: float | None = None) -> Check:
    """Add the worst neurons to a failed check as its `culprits`.

    `limit` replaces the check's tolerance where that tolerance is in other units than `sizes`.
    """
    if check.verdict != FAIL:
        return check
    model, off = evidence.model, evidence.counted[_beyond(sizes, check.tolerance if limit is None else limit)]
    named = name_neurons(np.sort(off[:_MOST_NAMED]), model)
    if len(off) > _MOST_NAMED:
        counts = [
            f"{place.stop - place.start:,} neuron(s)" + (f" of {name}" if has_populations(model) else "")
            for name, place in places_by_population(model, np.sort(off)).items()
            if place.stop > place.start
        ]
        named = f"{' and '.join(counts)}, most of all {named}"
    return replace(check, culprits=named + _when(evidence, sizes))


def blame_populations(check: Check, names: Sequence[str], sizes: Floats) -> Check:
    if check.verdict != FAIL:
        return check
    off = [names[k] for k in _beyond(sizes, check.tolerance)]
    return replace(check, culprits=f"{'populations' if len(off) > 1 else 'population'} {', '.join(off)}")


def blame_rows(check: Check, evidence: Evidence, sizes: Floats) -> Check:
    if check.verdict != FAIL:
        return check
    off = np.sort(_beyond(sizes, check.tolerance))
    rows = f"{'rows' if len(off) > 1 else 'row'} {', '.join(map(str, off))} of the readout"
    return replace(check, culprits=rows + _when(evidence, sizes))
