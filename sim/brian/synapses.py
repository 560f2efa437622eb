"""The synapses of the plain model: lists from group to group, and hubs for the uniform all-to-all projections.

A hub is a group of one unit. It holds the sum over a projection's senders, which every target reads.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..components.releases import Release
from ..model import Circuit
from ..synapses import Bundle
from .group_parts import GroupParts
from .groups import Current
from .listing import Listing, block, dictionary, number, quoted


class Block(NamedTuple):
    """The synapses of a bundle from one population or source onto one population.

    `pre` and `post` are counted from 0 within the source and the target.
    """

    bundle: Bundle
    source: str
    target: str
    pre: NDArray[np.int32]
    post: NDArray[np.int32]
    weight_mv: Floats
    delay: Floats


class _Hub(NamedTuple):
    """What identifies a hub. Pools that agree in all of these fields share one sum."""

    source: str
    release: Release
    delay_ms: float
    jumps: bool


def blocks_of(circuit: Circuit, bundle: Bundle) -> Iterator[Block]:
    """Split a bundle into a block for each source and target. A pool has a block even if it lists no synapse."""
    senders, offset = (circuit.sources, circuit.n_neurons) if bundle.from_sources else (circuit.populations, 0)
    pre, pool = bundle.pre, bundle.pool
    for source, units in senders.items():
        start, stop = bundle.first[units.start - offset], bundle.first[units.stop - offset]
        post = bundle.post[start:stop]
        for target, neurons in circuit.populations.items():
            own = start + np.flatnonzero((post >= neurons.start) & (post < neurons.stop))
            if len(own) or (pool is not None and (pool.senders, pool.targets) == (units, neurons)):
                ends = pre[own] - (units.start - offset), bundle.post[own] - neurons.start
                delay = bundle.delay[own] if bundle.spread else bundle.delay
                yield Block(bundle, source, target, *ends, bundle.weight_mv[own], delay)


def connect(listing: Listing, synapses: str, name: str, pre: NDArray[np.int32], post: NDArray[np.int32]) -> None:
    ends = (f"{key}={listing.array(f'{name}.{key}', values)}" for key, values in (("i", pre), ("j", post)))
    listing.call(f"{synapses}.connect", *ends)


class SynapseWriter:
    """Writes the synapses of the plain model, in two stages.

    On creation it writes the hubs, and adds to the `parts` of each population the variables that its synapses will
    need. Once the groups exist, `write` writes the synapses themselves.
    """

    def __init__(
        self,
        listing: Listing,
        circuit: Circuit,
        blocks: Sequence[Block],
        parts: Mapping[str, GroupParts],
        currents: Mapping[str, Mapping[str, Current]],
    ) -> None:
        self._listing, self._circuit, self._blocks = listing, circuit, blocks
        self._parts, self._currents = parts, currents
        self._hubs: dict[_Hub, tuple[str, str]] = {}
        """The Brian2 name and the Python variable of each hub."""
        self._gated: dict[int, str] = {}
        """For each block of listed saturating synapses, by its index, the target's variable that holds their sum."""
        gates = defaultdict[tuple[str, Current], list[str]](list)
        for k, one in enumerate(blocks):
            current = self._current(one)
            terms = gates[one.target, current] if current.saturates else []
            if one.bundle.pool is not None:
                terms.append(summed := self._link_to_hub(one, one.bundle.pool.weight_mv))
                if not current.saturates:
                    current.deliver_regularly(parts[one.target], summed)
            if current.saturates and len(one.pre):
                self._gated[k] = f"gated_{k}"
                parts[one.target].equations.append(f"gated_{k} : {'1' if current.kernel.conducts else 'volt'}")
                terms.append(self._gated[k])
        for (target, current), terms in gates.items():
            own, unit = current.kernel.variable(current.word)
            parts[target].equations.append(f"{own} = ({' + '.join(terms)}) / tau_decay_{current.word} : {unit}")
            parts[target].namespace |= current.constants

    def _current(self, one: Block) -> Current:
        receptor = one.bundle.receptor_name
        return Current("", one.bundle.kernel) if receptor is None else self._currents[one.target][receptor]

    def _link_to_hub(self, one: Block, weight_mv: Floats) -> str:
        """Link a pool's target to its hub, which is written if it is new. Return the code for the weighted sum."""
        listing, bundle, parts = self._listing, one.bundle, self._parts[one.target]
        if (hub := _Hub(one.source, bundle.release, float(bundle.delay[0]), bundle.kernel.jumps)) not in self._hubs:
            what = "gates" if bundle.release.is_gradual else "spikes of one step"
            listing.section(f"A hub, for the sum over the {what} in {quoted(one.source)}")
            name = listing.names.new(f"hub_{len(self._hubs)}")
            self._hubs[hub] = name, listing.create(name, "NeuronGroup", "1", quoted("total : 1"), "order=-2")
            if not bundle.release.is_gradual:
                listing.call(f"{self._hubs[hub][1]}.run_regularly", quoted("total = 0"), 'when="before_synapses"')
        k = sum(key.startswith("pooled_") for key in parts.assigned)
        # Without an index, Brian2's NumPy target cannot add a hub's one number to the neurons that are not refractory.
        index = f"np.zeros({len(weight_mv)}, int)" if bundle.kernel.jumps else None
        parts.link(f"pooled_{k}", self._hubs[hub][1], "total", index)
        parts.add_constant(f"pool_weight_{k}", weight_mv, self._current(one).weight_unit)
        return f"pool_weight_{k} * pooled_{k}"

    def write(self, groups: Mapping[str, str], copies: Mapping[str, int]) -> None:
        """Write all Synapses objects.

        `groups` has the Python variable of each population and source. `copies` has, for each source, the number of
        Brian2 units that make up one train.
        """
        listing = self._listing
        for hub, (name, variable) in self._hubs.items():
            listing.section(f"From {quoted(hub.source)} to its hub")
            if hub.release.is_gradual:
                model, delivery = ["total_post = s : 1 (summed)"], None
            else:
                model, delivery = [], f"total_post += {self._amount(hub.source, hub.release, '1')}"
            delay = f"{number(hub.delay_ms)} * ms"
            ends, name = (groups[hub.source], variable), listing.names.new(f"to_{name}", "_pre")
            self._create(name, ends, hub.release, model, delivery, {}, f"jump_delay({delay})" if hub.jumps else delay)
            listing.add(f"{name}.connect()")
            self._start(name, hub.release)
        for k, one in enumerate(self._blocks):
            if len(one.pre):
                self._write_list(one, self._gated.get(k), groups, copies.get(one.source, 1))

    def _amount(self, source: str, release: Release, weight: str) -> str:
        """Return the code for what a spike delivers. Under a protocol, synapses between neurons are off at first."""
        waits = self._circuit.protocol is not None and source in self._circuit.populations
        factors = ["int(t >= t_coupled)"] * waits + ["amount"] * release.has_state + [weight] * (weight != "1")
        return " * ".join(factors) or "1"

    def _create(
        self,
        name: str,
        ends: tuple[str, str],
        release: Release,
        model: list[str],
        delivery: str | None,
        namespace: dict[str, str],
        delay: str | None,
    ) -> str:
        has_protocol = self._circuit.protocol is not None
        on_spike = release.on_spike("int(t >= t_coupled) * " if has_protocol else "") + ([delivery] if delivery else [])
        for key, (value, unit) in release.constants().items():
            namespace[key] = f"{number(value)} * {unit}" if unit else number(value)
        if any("t_coupled" in statement for statement in on_spike):
            namespace["t_coupled"] = "burn_in_ms * ms"
        model = [*model, *release.equations()]
        arguments = [*ends, *([block(model)] if model else []), f"on_pre={block(on_spike)}"]
        arguments += [f"delay={delay}"] * (delay is not None) + ['method="rk2"'] * release.is_gradual
        return self._listing.create(name, "Synapses", *arguments, f"namespace={dictionary(namespace)}")

    def _start(self, synapses: str, release: Release) -> None:
        for variable, value in release.start.items():
            self._listing.add(f"{synapses}.{variable} = {value}")

    def _write_list(self, one: Block, gated: str | None, groups: Mapping[str, str], copies: int) -> None:
        listing, bundle, current = self._listing, one.bundle, self._current(one)
        kernel, receptor = bundle.kernel, bundle.receptor_name
        name = f"{self._parts[one.source].name}_to_{self._parts[one.target].name}"
        name = listing.names.new(name if receptor is None else f"{name}_{current.word}", "_pre")
        how = "as jumps of the voltage" if receptor is None else f"through the receptor {quoted(receptor)}"
        if bundle.pool is None:
            listing.section(f"From {quoted(one.source)} to {quoted(one.target)}, {how}")
        else:
            listing.section(
                f"No neuron of {quoted(one.source)} hears itself {how}, so its part of the hub is taken back"
            )
        unit, delivery = "1" if kernel.conducts else "volt", None
        model = [f"w : {unit}", *([f"{gated}_post = w * s : {unit} (summed)"] if gated else [])]
        if gated is None:
            delivery = kernel.on_spike(current.word, self._amount(one.source, bundle.release, "w"), "_post")
        delay = listing.quantity(f"{name}.delay", np.repeat(one.delay, copies), "ms")
        if kernel.jumps:
            delay = f"jump_delay({delay})"
        ends, namespace = (groups[one.source], groups[one.target]), {} if gated else current.constants
        synapses = self._create(
            name, ends, bundle.release, model, delivery, namespace, None if bundle.spread else delay
        )
        pre = (copies * one.pre[:, None] + np.arange(copies)).ravel().astype(np.int32)
        connect(listing, synapses, name, pre, np.repeat(one.post, copies))
        weights = listing.quantity(f"{name}.w", np.repeat(one.weight_mv, copies), current.weight_unit)
        listing.add(f"{synapses}.w = {weights}")
        self._start(synapses, bundle.release)
        if bundle.spread:
            listing.add(f"{synapses}.delay = {delay}")
        if kernel.jumps:
            listing.add(f'{synapses}.pre.when = "before_thresholds"')
