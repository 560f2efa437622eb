"""Divides each group of neurons into populations, and names them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..checks import Flags, Floats, Integers
from .draft import Neurons, free_name, rounded
from .projections import Wiring

_FEWEST_NEURONS, _MOST_PARTS = 5, 12
"""A property divides a group only if it gives at most `_MOST_PARTS` parts, of at least `_FEWEST_NEURONS` each.

Otherwise it is kept as a value for each neuron.
"""
_MOST_COMPARED = 25_000_000
"""A weight matrix is searched for blocks only if it has at most this many entries."""


class Part(NamedTuple):
    """The neurons of a group that make one population."""

    name: str
    group: Neurons
    members: slice


def populations_of(groups: Sequence[Neurons], wirings: Sequence[Wiring], taken: Sequence[str]) -> list[Part]:
    """Divide the groups into named populations. `taken` has the names that the model's sources already use."""
    parts: list[Part] = []
    for group in groups:
        sent = [one for one in wirings if one.source == group.name]
        cuts = _cuts(group, sent, [one for one in wirings if one.target == group.name])
        for k, (start, stop) in enumerate(pairwise(cuts)):
            named = (one.name for one in group.subgroups if one.name and (one.start, one.stop) == (start, stop))
            by_role = _role(sent, slice(start, stop)) if len(cuts) == 3 and len(groups) == 1 else None
            wanted = next(named, group.name if len(cuts) == 2 else by_role or f"{group.name}_{k + 1}")
            parts.append(Part(free_name(wanted, [*taken, *(one.name for one in parts)]), group, slice(start, stop)))
    return parts


def _cuts(group: Neurons, sent: Sequence[Wiring], received: Sequence[Wiring]) -> list[int]:
    """Return the indices at which the group is divided into populations, including 0 and the group's size.

    It is divided where a subgroup ends, or where the neurons' parameters, inputs or synapses change. A cue's noise
    applies to a whole population, so a change in held noise divides the group however small the parts are.
    """
    feeds = [*group.mean, *(one for events in group.events for one in events.rate)]
    cuts = {0, group.size, *(int(cut) for one in feeds if one.noise for cut in _changes(one.value))}
    subgroups = {end for one in group.subgroups for end in (one.start, one.stop)}
    cuts |= subgroups if len(subgroups) <= 2 * _MOST_PARTS else set()
    values = [*group.fields.values(), *(one.value for one in feeds), *(one.weight_mv for one in group.events)]
    found = [*map(_changes, values), _changes_of_role(sent, group.size)]
    found += [cut for one in sent for cut in _blocks(one, axis=1)] + [c for one in received for c in _blocks(one, 0)]
    for proposed in found:
        if len(proposed) < _MOST_PARTS and np.diff([0, *proposed, group.size]).min() >= _FEWEST_NEURONS:
            new = {int(cut) for cut in proposed if min(abs(cut - known) for known in cuts) >= _FEWEST_NEURONS}
            cuts |= new if len(cuts | new) <= 2 * _MOST_PARTS else set()
    return sorted(cuts)


def _changes(values: Floats) -> Integers:
    return np.flatnonzero(np.diff(rounded(values))) + 1


def _senders(wiring: Wiring) -> Flags:
    return np.bincount(wiring.weights.indices, minlength=wiring.weights.shape[1]) > 0


def _changes_of_role(sent: Sequence[Wiring], size: int) -> Integers:
    """Return the indices at which the receptors or the signs of the neurons' outgoing synapses change.

    Neurons that send no synapses are passed over.
    """
    roles = np.zeros(size)
    for k, kind in enumerate(dict.fromkeys((one.channel.receptor, one.sign) for one in sent)):
        roles += 2.0**k * np.any([_senders(one) for one in sent if (one.channel.receptor, one.sign) == kind], axis=0)
    sending = np.flatnonzero(roles)
    return sending[1:][np.diff(roles[sending]) != 0]


def _blocks(wiring: Wiring, axis: int) -> Iterator[Integers]:
    """Yield the edges of the blocks of a weight matrix over 20% full, among its rows (`axis` 0) or columns (1).

    An edge is a row or column that differs from the one before in more than two entries. Two differences are allowed
    because of the diagonal.
    """
    n_entries = np.prod(wiring.weights.shape)
    if 0.2 * n_entries < wiring.weights.nnz and n_entries <= _MOST_COMPARED:
        differs = abs(np.diff(wiring.weights.toarray(), axis=axis)) > 1e-9 * abs(wiring.weights.data).max()
        yield np.flatnonzero(differs.sum(axis=1 - axis) > 2) + 1


def _role(sent: Sequence[Wiring], members: slice) -> str | None:
    """Return "E" if all the synapses that these neurons send excite, "I" if all inhibit, and otherwise None."""
    roles = {"E" if one.excites else "I" for one in sent if _senders(one)[members].any()}
    return roles.pop() if len(roles) == 1 else None
