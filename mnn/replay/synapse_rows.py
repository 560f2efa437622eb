"""The synapses of a drawn circuit, row by row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...sim.checks import Complexes, Floats, Indices
from ...sim.model import Circuit, Pathway
from ..inputs.releases import Release, release_of
from ..inputs.synapses import Synapse
from ..populations.afferents import Afferents
from ..populations.loop import OMEGA


class Rows(NamedTuple):
    """The synapses of one pathway and sign. The matrices are `[neuron, sending neuron or train]`, as CSR."""

    channel: int
    weights: Any
    squares: Any
    delays_ms: Floats
    """The delay of each synapse, in the order of the matrices' entries."""
    delay: Complexes
    """The mean of exp(-i w delay), in the loop's bands."""
    release: Release | None

    def entries_of(self, neurons: Indices) -> tuple[Indices, Indices]:
        """Return, for each synapse onto the `neurons`, its target's index among them and its index in the matrices."""
        starts = self.weights.indptr[neurons]
        counts = self.weights.indptr[neurons + 1] - starts
        targets = np.repeat(np.arange(len(neurons)), counts)
        return targets, np.arange(len(targets)) + (starts - np.cumsum(counts) + counts)[targets]


def rows_of(circuit: Circuit, afferents: Afferents) -> Iterator[Rows]:
    for pathway in circuit.pathways:
        post, pre, weights, delays_ms = _listed(pathway)
        release = release_of(pathway.receptor, pathway.short_term)
        for sign in (1, -1):
            chosen = sign * weights > 0
            if chosen.any() and (channel := afferents.find(pathway.receptor, sign)) is not None:
                first = np.append(0, np.cumsum(np.bincount(post[chosen], minlength=circuit.n_neurons))).astype(np.int32)
                plain = sparse.csr_array((weights[chosen], pre[chosen], first), pathway.weights.shape)
                squares = sparse.csr_array((plain.data**2, plain.indices, plain.indptr), plain.shape)
                own_delays = np.broadcast_to(delays_ms, plain.nnz) if pathway.spread is None else delays_ms[chosen]
                yield Rows(channel, plain, squares, own_delays, Synapse(pathway).delay(OMEGA), release)


def _listed(pathway: Pathway) -> tuple[Any, ...]:
    """The synapses' targets in rising order, with their senders, weights and delays."""
    if pathway.spread is None:
        entries = sparse.csr_array(pathway.weights).tocoo()
        return *entries.coords, entries.data, pathway.delay_ms
    order = np.argsort(pathway.spread.post, kind="stable")
    return tuple(one[order] for one in pathway.spread)
