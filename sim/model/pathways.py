"""Turns projections into pathways, which hold the synapses as numbers, gathered by receptor and delay."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from .features import Feature
from .plasticity import TsodyksMarkram
from .populations import Group
from .projections import Projection, count_entries
from .receptors import Receptor, mv_per_unit, receptor_named
from .wiring import Block, Stream

MOST_PATHWAYS = 64
_WIRING, _WEIGHTS, _DELAYS = range(3)
"""The keys of the random streams. With one each, a spread changes neither the wiring nor the other spread."""
_FEWEST_POOLED = 2500
"""An all-to-all projection is pooled only above this number of synapses. Fewer cost less as a list."""


class SynapseList(NamedTuple):
    """Synapses as arrays with one entry per synapse. A pair of neurons may have several synapses."""

    post: NDArray[np.int32]
    pre: NDArray[np.int32]
    weight_mv: Floats
    delay_ms: Floats


_NO_SYNAPSES = SynapseList(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))


class Pool(NamedTuple):
    """Synapses from all `senders` onto all `targets`. Each target needs only the sum over the senders."""

    senders: slice
    targets: slice
    weight_mv: Floats
    """The weight onto each target, which is the same from every sender."""
    skips_self: bool
    """Whether senders and targets are the same neurons, and none connects to itself."""

    @property
    def n_synapses(self) -> int:
        return len(self.weight_mv) * (self.senders.stop - self.senders.start - self.skips_self)

    def as_matrix(self, shape: tuple[int, int]) -> Any:
        block = Block(len(self.weight_mv), self.senders.stop - self.senders.start, self.skips_self)
        post, pre = block.pairs(*np.divmod(np.arange(self.n_synapses), block.n_others))
        return sparse.csr_array((self.weight_mv[post], (post + self.targets.start, pre + self.senders.start)), shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pathway:
    """All synapses that share a receptor, a distribution of delays, and their short-term plasticity."""

    receptor_name: str | None
    """The receptor's name, or None if the synapses make the voltage jump."""
    receptor: Receptor
    listed: Any
    """The weights `[neuron, unit]` that are stored one by one: `weights` without the synapses of the `pools`."""
    delay_ms: float
    """The delay of all synapses, or the mean of the drawn delays if they are spread."""
    spread: SynapseList | None = None
    """The `listed` synapses, each with its own delay. It is None unless the delays are spread."""
    pools: tuple[Pool, ...] = ()
    short_term: TsodyksMarkram | None = None

    @cached_property
    def weights(self) -> Any:
        """All weights `[neuron, unit]` in mV per spike, dense or CSR. The units are the neurons, then the trains."""
        if not self.pools:
            return self.listed
        whole = sum((pool.as_matrix(self.listed.shape) for pool in self.pools), self.listed)
        return (checks.frozen_sparse if sparse.issparse(whole) else checks.frozen_array)("projections", whole)

    @property
    def n_listed(self) -> int:
        return count_entries(self.listed) if self.spread is None else len(self.spread.post)

    @property
    def n_synapses(self) -> int:
        return self.n_listed + sum(pool.n_synapses for pool in self.pools)


def require_no_source(key: str, targets: Sequence[str], sources: Iterable[str]) -> None:
    for name in (name for name in sources if name in targets):
        raise InputError(f"{key} is {name}, which is a source, and takes no input")


class Target(NamedTuple):
    name: str
    first: int
    block: Block
    mv_per_unit: PerNeuron


class Connection:
    """A projection whose names, shape and unit have been checked against the model. No synapse is drawn yet."""

    def __init__(
        self,
        index: int,
        projection: Projection,
        groups: Mapping[str, Group],
        sources: Mapping[str, slice],
        receptors: Mapping[str, Receptor],
    ) -> None:
        self._index, self.projection, prefix = index, projection, f"projections[{index}]."
        units = {name: group.neurons for name, group in groups.items()} | dict(sources)
        checks.require_defined(f"{prefix}source", projection.source, "population or source", units)
        self._units = units[projection.source]
        n_pre = self._units.stop - self._units.start
        self.receptor = receptor_named(projection.receptor, receptors, f"{prefix}receptor")
        if self.receptor.saturates and projection.short_term is not None:
            raise InputError(f"{prefix}short_term through a receptor that saturates is unsupported in this release")
        self._has_exact_times = self.receptor.jumps and projection.source in sources
        self.targets = []
        require_no_source(f"{prefix}target", projection.targets, sources)
        for name in projection.targets:
            checks.require_defined(f"{prefix}target", name, "population", groups)
            block = Block(groups[name].size, n_pre, name == projection.source and not projection.allows_autapses)
            _require_enough_pairs(prefix, projection, name, block)
            scale = mv_per_unit(projection.unit, self.receptor, groups[name].neuron, prefix)
            self.targets.append(Target(name, groups[name].neurons.start, block, scale))
        shape = (sum(target.block.n_post for target in self.targets), n_pre)
        if projection.rule is None and projection.weight.shape != shape:
            key = projection.unit if projection.connections is None else "connections"
            raise InputError(
                f"{prefix}{key} has shape {projection.weight.shape}, but must be {shape}: one row for each "
                f"neuron of {' and '.join(projection.targets)}, and one column for each of {projection.source}"
            )

    @property
    def kind(self) -> tuple[str | None, float, float, TsodyksMarkram | None]:
        """The receptor's name, the mean and SD of the delay, and the plasticity.

        Connections of one kind make one pathway. Delays that are given as a matrix count as having an infinite SD.
        """
        projection = self.projection
        mean, sd = (0.0, math.inf) if projection.has_given_delays else (projection.delay_ms, projection.delay_sd_ms)
        return None if self.receptor.jumps else projection.receptor, mean, sd, projection.short_term

    @property
    def features(self) -> list[Feature]:
        return self.receptor.features + [Feature.SHORT_TERM_PLASTICITY] * (self.projection.short_term is not None)

    @property
    def expected_synapses(self) -> float:
        if (rule := self.projection.rule) is None:
            return count_entries(self.projection.weight)
        return sum(rule.expected_synapses(target.block) for target in self.targets)

    def _is_pooled(self, block: Block) -> bool:
        """Whether the block is all-to-all with one weight and delay, and is worth simulating as one sum.

        Voltage jumps from a source are never pooled, since each keeps its exact time.
        """
        projection = self.projection
        is_complete = projection.probability == 1 or (
            projection.in_degree == block.n_others and not projection.multapses
        )
        is_uniform = not (projection.weight_sd or projection.delay_sd_ms or self._has_exact_times)
        is_worth_it = block.n_post * block.n_others > (0 if self.receptor.saturates else _FEWEST_POOLED)
        return is_complete and is_uniform and is_worth_it

    @property
    def pools(self) -> list[Pool]:
        return [
            Pool(
                self._units,
                slice(first, first + block.n_post),
                np.broadcast_to(self.projection.weight * scale, block.n_post),
                block.skips_self,
            )
            for _, first, block, scale in self.targets
            if self._is_pooled(block)
        ]

    def draw(self, seed: int) -> Iterator[SynapseList]:
        """Yield the synapses onto each target population that is not pooled. Delays are listed only if spread."""
        projection, first_row = self.projection, 0
        for k, (_, first, block, scale) in enumerate(self.targets):
            if self._is_pooled(block):
                continue
            delays = np.empty(0)
            if (rule := projection.rule) is None:
                entries = sparse.coo_array(projection.weight[first_row : first_row + block.n_post])
                (post, pre), weights = entries.coords, entries.data
                if projection.has_given_delays:
                    delays = projection.delays_of(post + first_row, pre)
                first_row += block.n_post
            else:
                post, pre = rule.draw(block, Stream(seed, self._index, k, _WIRING))
                weights = np.full(len(post), projection.weight)
            if projection.weight_sd:
                weights = Stream(seed, self._index, k, _WEIGHTS).spread(weights, projection.weight_sd)
            if projection.delay_sd_ms:
                centres = np.full(len(post), projection.delay_ms)
                delays = Stream(seed, self._index, k, _DELAYS).spread(centres, projection.delay_sd_ms)
            weights = weights * np.broadcast_to(scale, block.n_post)[post]
            yield SynapseList(post + np.int32(first), pre + np.int32(self._units.start), weights, delays)


def _require_enough_pairs(prefix: str, projection: Projection, target: str, block: Block) -> None:
    if (in_degree := projection.in_degree) is not None and not (projection.multapses and block.n_others):
        rule = (
            f"at most {block.n_others:,}, the number of neurons of {projection.source} that can reach one of {target}"
        )
        checks.require(f"{prefix}in_degree", in_degree, in_degree <= block.n_others, rule)
    if (total := projection.n_synapses) is not None and (projection.multapses is False or not block.n_others):
        n_pairs = block.n_post * block.n_others
        checks.require(f"{prefix}n_synapses", total, total <= n_pairs, f"at most {n_pairs:,}, the number of pairs")


def draw_pathways(connections: Sequence[Connection], seed: int, shape: tuple[int, int]) -> Iterator[Pathway]:
    """Draw the synapses, and yield one pathway for each kind of connection.

    A pathway's weights are dense only if the user gave some of them as a dense matrix, and the network is small enough
    for dense weights.
    """
    for kind in dict.fromkeys(connection.kind for connection in connections):
        members = [connection for connection in connections if connection.kind == kind]
        parts = [_NO_SYNAPSES, *(part for connection in members for part in connection.draw(seed))]
        synapses = SynapseList(*map(np.concatenate, zip(*parts, strict=True)))
        del parts
        listed = sparse.coo_array((synapses.weight_mv, (synapses.post, synapses.pre)), shape=shape)
        weights = checks.frozen_sparse("projections", listed)
        given_dense = any(isinstance(connection.projection.weight, np.ndarray) for connection in members)
        if given_dense and max(shape) <= checks.MAX_NEURONS:
            weights = checks.frozen_array("projections", weights.toarray())
        spread = synapses if len(synapses.delay_ms) else None
        yield Pathway(
            receptor_name=kind[0],
            receptor=members[0].receptor,
            listed=weights,
            delay_ms=kind[1] if spread is None else float(spread.delay_ms.mean()),
            spread=spread,
            pools=tuple(pool for connection in members for pool in connection.pools),
            short_term=kind[3],
        )
