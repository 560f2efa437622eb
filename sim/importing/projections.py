"""Turns lists of synapses into projections. A projection whose synapses are alike gets a single weight."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..checks import Floats
from ..model import LIF, Projection, Receptor, TsodyksMarkram
from ..model.receptors import mv_per_unit
from .draft import Channel, Draft, Link, Neurons, free_name, plain, ranks_within, rounded

_MOST_FIXED_DELAYS = 4
"""Synapses with more distinct delays than this keep them in a matrix."""
_MOST_MULTAPSES = 3
"""Weights count as multiples of one weight if a connected pair then has at most this many synapses on average."""
_LARGEST_INLINE = 64


class Wiring(NamedTuple):
    """Synapses of one kind and one sign from a group onto a group, as matrices `[target, source]` in CSR form."""

    source: str
    target: str
    channel: Channel
    short_term: TsodyksMarkram | None
    sign: int
    excites: bool
    weights: sparse.sparray
    delay_ms: float | sparse.sparray


def wirings_of(draft: Draft) -> list[Wiring]:
    """Return the draft's synapses as wirings. This empties `draft.links`, since they may take much memory."""
    sizes = {name: one.size for name, one in draft.neurons.items()} | {
        name: one.size for name, one in draft.trains.items()
    }
    by_kind = defaultdict[tuple[str, str, Receptor, TsodyksMarkram | None], list[Link]](list)
    while draft.links:
        link = draft.links.pop(0)
        by_kind[link.source, link.target, link.channel.receptor, link.short_term].append(link)
    wirings = []
    for source, target, receptor, short_term in list(by_kind):
        links = by_kind.pop((source, target, receptor, short_term))
        channel, threshold = links[0].channel, draft.neurons[target].fields["v_threshold_mv"].min()
        for weights, delay_ms in _matrices(links, (sizes[target], sizes[source])):
            for sign in (1, -1):
                if (chosen := sign * weights.data > 1e-12 * abs(weights.data).max(initial=0)).any():
                    excites = sign > 0 and (receptor.reversal_mv is None or receptor.reversal_mv > threshold)
                    own = weights if chosen.all() else _with_entries(weights, weights.data * chosen)
                    wirings.append(Wiring(source, target, channel, short_term, sign, excites, own, delay_ms))
    return wirings


def _with_entries(matrix: sparse.sparray, entries: Floats) -> sparse.sparray:
    other = sparse.csr_array((entries, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    other.eliminate_zeros()
    return other


def _matrices(links: Sequence[Link], shape: tuple[int, int]) -> Iterator[tuple[sparse.sparray, Any]]:
    """Yield pairs of a weight matrix and its delay in ms, which is a number or a matrix.

    In links with few distinct delays, the synapses that join the same two neurons with the same delay are summed. In
    the others, repeated synapses between two neurons go into further matrices.
    """
    fixed, spread = defaultdict[float, list[sparse.sparray]](list), []
    for link in links:
        if len(distinct := np.unique(link.delay_ms)) > _MOST_FIXED_DELAYS:
            spread.append(link)
            continue
        for delay_ms in distinct:
            own = slice(None) if len(distinct) == 1 else link.delay_ms == delay_ms
            matrix = sparse.csr_array((link.weight_mv[own], (link.post[own], link.pre[own])), shape)
            fixed[float(rounded(delay_ms))].append(matrix)
    for delay_ms, (first, *others) in fixed.items():
        yield sum(others, first), delay_ms
    for link in spread:
        order = np.argsort(pairs := link.post * np.int64(shape[1]) + link.pre, kind="stable")
        ranks = ranks_within(pairs[order])
        for own in (order[ranks == rank] for rank in range(ranks.max() + 1)):
            places = link.post[own], link.pre[own]
            yield tuple(
                sparse.csr_array((one, places), shape) for one in (link.weight_mv[own], rounded(link.delay_ms[own]))
            )


class Receptors:
    """Gathers the receptors that are used. Equal ones share the first one's name."""

    def __init__(self) -> None:
        self.named: dict[str, Receptor] = {}

    def name_of(self, channel: Channel) -> str | None:
        if channel.receptor.jumps:
            return None
        if channel.receptor not in self.named.values():
            self.named[free_name(channel.name, self.named)] = channel.receptor
        return next(name for name, one in self.named.items() if one == channel.receptor)


def weight_unit(receptor: Receptor, group: Neurons) -> tuple[str, Floats]:
    """Return the key, such as `weight_pa`, of weights onto this group, and each neuron's mV per unit of that key."""
    is_current = receptor.saturates or (group.states_capacitance and not receptor.jumps)
    key = "weight_ns" if receptor.reversal_mv is not None else "weight_pa" if is_current else "weight_mv"
    return key, mv_per_unit(key, receptor, LIF(c_m_pf=group.fields["c_m_pf"]), "") * np.ones(group.size)


def projections_of(
    wiring: Wiring,
    senders: Mapping[str, slice],
    targets: Mapping[str, slice],
    group: Neurons,
    receptors: Receptors,
    as_rules: bool,
) -> Iterator[Projection]:
    """Yield the projections of a wiring, for each sending population in turn.

    Target populations share a projection if they have the same scalar values, and differ only in their matrices.
    """
    key, scale = weight_unit(wiring.channel.receptor, group)
    for source, columns in senders.items():
        blocks = {name: block for name, rows in targets.items() if (block := wiring.weights[rows, columns]).nnz}
        has_autapses = source in blocks and bool(blocks[source].diagonal().any())
        n_pairs = {
            name: (one.shape[1] - (name == source and not has_autapses)) * one.shape[0] for name, one in blocks.items()
        }
        density = sum(block.nnz for block in blocks.values()) / max(sum(n_pairs.values()), 1)
        alike = defaultdict[tuple[Any, ...], dict[str, dict[str, Any]]](dict)
        for target, block in blocks.items():
            block.data /= np.repeat(scale[rows := targets[target]], np.diff(block.indptr))
            delay_ms = wiring.delay_ms if isinstance(wiring.delay_ms, float) else wiring.delay_ms[rows, columns]
            described = _described(block, key) | {"delay_ms": delay_ms}
            is_complete = block.nnz == n_pairs[target] and block.data.max() == 1
            if "connections" in described and isinstance(delay_ms, float) and (as_rules or is_complete):
                described |= _rule(described.pop("connections"), n_pairs[target], density)
            alike[tuple((name, one if np.isscalar(one) else None) for name, one in described.items())][target] = (
                described
            )
        for shared, by_target in alike.items():
            values: dict[str, Any] = dict(shared)
            values |= {name: _stacked([one[name] for one in by_target.values()]) for name, one in shared if one is None}
            if source in by_target and values.keys() & {"probability", "in_degree", "n_synapses"}:
                values["autapses"] = has_autapses if "n_synapses" in values else has_autapses or None
            receptor = receptors.name_of(wiring.channel)
            yield Projection(
                source=source, target=tuple(by_target), receptor=receptor, short_term=wiring.short_term, **values
            )


def _stacked(blocks: Sequence[sparse.sparray]) -> Floats | sparse.sparray:
    matrix = sparse.vstack(blocks, format="csr")
    return matrix.toarray() if np.prod(matrix.shape) <= _LARGEST_INLINE else matrix


def _described(block: sparse.sparray, key: str) -> dict[str, Any]:
    """Return a projection's fields for a block of weights, which is changed in place.

    If all entries are small multiples of one weight, the fields are that weight and the counts in `connections`.
    Otherwise the weight is the whole matrix.
    """
    weight = block.data[np.argmin(abs(block.data))]
    counts = block.data / weight
    if counts.mean() > _MOST_MULTAPSES or abs(counts - counts.round()).max() > 1e-9:
        block.data = rounded(block.data)
        return {key: block}
    block.data = counts.round()
    return {key: plain(weight), "connections": block}


def _rule(counts: sparse.sparray, n_pairs: int, density: float) -> dict[str, Any]:
    """Return the fields of a random rule that would draw such `counts` of synapses among `n_pairs` possible pairs.

    `density` is the sender's connection probability over all its target populations. It is used in place of this
    block's own if chance explains the difference.
    """
    in_degrees, has_multapses = counts.sum(axis=1), bool(counts.data.max() > 1)
    if not np.ptp(in_degrees) and (has_multapses or counts.nnz < n_pairs):
        return {"in_degree": int(in_degrees[0])} | ({"multapses": True} if has_multapses else {})
    if has_multapses:
        return {"n_synapses": int(in_degrees.sum())}
    is_usual = counts.nnz < n_pairs and abs(counts.nnz - density * n_pairs) < 4 * np.sqrt(density * n_pairs)
    return {"probability": float(f"{density if is_usual else counts.nnz / n_pairs:.3g}")}
