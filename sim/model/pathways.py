"""Projections -> pathways: the synapses as numbers, gathered by receptor and delay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from .populations import Group
from .projections import Projection, count_entries
from .receptors import Receptor, mv_per_unit, receptor_named
from .wiring import Block, Stream

MOST_PATHWAYS = 64
_WIRING, _WEIGHTS, _DELAYS = range(3)
"""Each has a stream of its own, so that a spread changes neither the wiring nor the other spread."""


class SynapseList(NamedTuple):
    """One entry a synapse. A pair may have several."""

    post: NDArray[np.int32]
    pre: NDArray[np.int32]
    weight_mv: Floats
    delay_ms: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Pathway:
    """All synapses that share a receptor and a distribution of delays."""

    receptor_name: str | None
    """None where the voltage jumps."""
    receptor: Receptor
    weights: Any
    """`[neuron, unit]` in mV a spike, dense or CSR. The units are the neurons, and then the sources' trains."""
    delay_ms: float
    """The mean of the drawn delays, if they are spread."""
    spread: SynapseList | None = None
    """The same synapses with the delay of each, if the delays are spread."""

    @property
    def n_synapses(self) -> int:
        return count_entries(self.weights) if self.spread is None else len(self.spread.post)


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
        self.targets = []
        require_no_source(f"{prefix}target", projection.targets, sources)
        for name in projection.targets:
            checks.require_defined(f"{prefix}target", name, "population", groups)
            block = Block(groups[name].size, n_pre, name == projection.source)
            if (in_degree := projection.in_degree) is not None:
                rule = f"at most {block.n_others:,}, the neurons of {projection.source} that one of {name} can hear"
                checks.require(f"{prefix}in_degree", in_degree, in_degree <= block.n_others, rule)
            scale = mv_per_unit(projection.unit, self.receptor, groups[name].neuron, prefix)
            self.targets.append(Target(name, groups[name].neurons.start, block, scale))
        shape = (sum(target.block.n_post for target in self.targets), n_pre)
        if projection.rule is None and projection.weight.shape != shape:
            raise InputError(
                f"{prefix}{projection.unit} has shape {projection.weight.shape}, but must be {shape}: one row for each "
                f"neuron of {' and '.join(projection.targets)}, and one column for each of {projection.source}"
            )

    @property
    def kind(self) -> tuple[str | None, float, float]:
        """Connections of one kind make one pathway."""
        name = None if self.receptor.jumps else self.projection.receptor
        return name, self.projection.delay_ms, self.projection.delay_sd_ms

    @property
    def expected_synapses(self) -> float:
        if (rule := self.projection.rule) is None:
            return count_entries(self.projection.weight)
        return sum(rule.expected_synapses(target.block) for target in self.targets)

    def draw(self, seed: int) -> Iterator[SynapseList]:
        """The synapses onto each target. Their delays are left out unless they are spread."""
        projection, first_row = self.projection, 0
        for k, (_, first, block, scale) in enumerate(self.targets):
            if (rule := projection.rule) is None:
                entries = sparse.coo_array(projection.weight[first_row : first_row + block.n_post])
                (post, pre), weights = entries.coords, entries.data
                first_row += block.n_post
            else:
                post, pre = rule.draw(block, Stream(seed, self._index, k, _WIRING))
                weights = np.full(len(post), projection.weight)
            if projection.weight_sd:
                weights = Stream(seed, self._index, k, _WEIGHTS).spread(weights, projection.weight_sd)
            delays = np.empty(0)
            if projection.delay_sd_ms:
                centres = np.full(len(post), projection.delay_ms)
                delays = Stream(seed, self._index, k, _DELAYS).spread(centres, projection.delay_sd_ms)
            weights = weights * np.broadcast_to(scale, block.n_post)[post]
            yield SynapseList(post + np.int32(first), pre + np.int32(self._units.start), weights, delays)


def draw_pathways(connections: Sequence[Connection], seed: int, shape: tuple[int, int]) -> Iterator[Pathway]:
    """A pathway is dense only if the user gave a part of it as a dense matrix, in a network that may be dense."""
    for kind in dict.fromkeys(connection.kind for connection in connections):
        members = [connection for connection in connections if connection.kind == kind]
        parts = [part for connection in members for part in connection.draw(seed)]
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
            weights=weights,
            delay_ms=kind[1] if spread is None else float(spread.delay_ms.mean()),
            spread=spread,
        )
