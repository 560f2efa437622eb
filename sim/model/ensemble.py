"""The ensemble: a model as groups of like neurons, and the statistics of the wiring between them.

The population theories read nothing else, and its size does not depend on the number of neurons. A matrix of weights
enters by its in-degrees and its distribution of weights, as if it were wired at random.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..checks import Floats, Indices, PerNeuron
from .cells import LIF, AdEx
from .drives import Drive
from .inputs import Source
from .pathways import MOST_PATHWAYS, Connection
from .plasticity import TsodyksMarkram
from .populations import Group
from .projections import Synapses
from .receptors import Receptor
from .wiring import InDegrees, spread_at

_SHARES = (np.arange(256) + 0.5) / 256
"""The quantiles whose values stand for a distribution, such as that of the weights."""
_DELAY_SHARES = 1024


class Unit(NamedTuple):
    """A population, or a part of one.

    A population is split into two units if its weight matrices make some neurons excitatory and the others inhibitory.
    """

    population: str
    neurons: slice | Indices
    """The unit's neurons, numbered as in the whole model."""
    size: int
    neuron: LIF
    adex: AdEx
    mean: PerNeuron
    std: PerNeuron
    drives: tuple[Drive, ...]
    noise_tau_ms: float = 0.0

    @property
    def white_std(self) -> PerNeuron:
        return 0.0 if self.noise_tau_ms else self.std

    @property
    def colour(self) -> Receptor | None:
        """The filter through which its noise comes, if that is coloured."""
        return Receptor(tau_ms=self.noise_tau_ms) if self.noise_tau_ms and np.any(self.std) else None

    @property
    def is_uniform(self) -> bool:
        """Whether its neurons have the same parameters and the same input from outside."""
        driven = [value for drive in self.drives for value in (drive.rate, drive.weight_mv)]
        return not any(np.ptp(value) for value in (*self.neuron._table, *self.adex, self.mean, self.std, *driven))


class Train(NamedTuple):
    """A source of Poisson trains."""

    size: int
    rate: PerNeuron


class Link(NamedTuple):
    """The synapses of one sign from a unit or a source onto a unit.

    `sender` and `target` are indices of units. As senders, the sources are numbered after the units.
    """

    sender: int
    target: int
    receptor: Receptor
    in_degrees: InDegrees
    weights: Floats
    """Equally likely values of the weight, which times `scale` are in mV per spike."""
    scale: PerNeuron
    delays_ms: Floats
    """Equally likely values of the delay."""
    short_term: TsodyksMarkram | None = None


class Ensemble(NamedTuple):
    units: tuple[Unit, ...]
    sources: tuple[Train, ...]
    links: tuple[Link, ...]
    has_matrices: bool
    """Whether any of the wiring is a matrix, whose structure is lost here."""

    @property
    def populations(self) -> list[str]:
        return list(dict.fromkeys(unit.population for unit in self.units))

    @property
    def recurrent_links(self) -> list[Link]:
        """The links whose senders are neurons, and not a source's trains."""
        return [link for link in self.links if link.sender < len(self.units)]

    @property
    def sender_sizes(self) -> list[int]:
        """The sizes of the units, and then those of the sources."""
        return [unit.size for unit in self.units] + [source.size for source in self.sources]

    def is_pooled(self, link: Link) -> bool:
        """Whether each target receives the same weight from all of the link's senders, except perhaps from itself."""
        n_senders = self.sender_sizes[link.sender]
        is_whole = link.in_degrees.overlap * n_senders > n_senders - (link.sender == link.target) - 1e-6
        return bool(is_whole and not np.ptp(link.weights))

    def downstream(self, units: Iterable[int]) -> list[str]:
        """Return the populations of `units`, and of every unit that their spikes reach, directly or indirectly."""
        reached = set(units)
        while further := {link.target for link in self.links if link.sender in reached} - reached:
            reached |= further
        return list(dict.fromkeys(self.units[a].population for a in sorted(reached)))

    @property
    def is_regular(self) -> bool:
        """Whether the neurons of each unit are alike and have the same synapses, so that all wirings give one rate."""
        is_fixed = all(not link.in_degrees.variance and not np.ptp(link.weights) for link in self.links)
        is_alike = all(unit.is_uniform for unit in self.units) and not any(np.ptp(one.rate) for one in self.sources)
        return is_fixed and is_alike


class _Block(NamedTuple):
    """The synapses from one population or source onto one population."""

    source: str
    target: str
    receptor: Receptor
    weight: Any
    """A number, or a CSR matrix."""
    in_degrees: InDegrees | None
    scale: PerNeuron
    weight_sd: float
    delays_ms: Floats
    short_term: TsodyksMarkram | None = None


def ensemble_of(
    groups: Mapping[str, Group],
    drives: Mapping[str, tuple[Drive, ...]],
    sources: Mapping[str, Source],
    connections: Sequence[Connection],
    short_form: Synapses | None,
) -> Ensemble:
    blocks = [block for connection in connections for block in _blocks(connection)]
    if short_form is not None:
        name, receptor = next(iter(groups)), Receptor(tau_ms=short_form.tau_ms)
        weights, delays = sparse.csr_array(short_form.weights), np.array([short_form.delay_ms])
        blocks.append(_Block(name, name, receptor, weights, None, 1.0, 0.0, delays))
    # Each part is a population or a source, and those of its members that make a unit.
    parts = [(name, members) for name, group in groups.items() for members in _by_sign(name, group.size, blocks)]
    units = tuple(_unit(name, groups[name], drives[name], members) for name, members in parts)
    senders = parts + [(name, slice(0, source.size)) for name, source in sources.items()]
    sizes = [unit.size for unit in units] + [source.size for source in sources.values()]
    links = [
        link
        for block in blocks
        for target, (onto, rows) in enumerate(parts)
        for sender, (name, columns) in enumerate(senders)
        if (name, onto) == (block.source, block.target)
        for link in _links(block, sender, target, rows, columns, sizes[sender] / _size_of(name, groups, sources))
    ]
    trains = tuple(Train(source.size, source.poisson_rate) for source in sources.values())
    return Ensemble(units, trains, tuple(links), any(block.in_degrees is None and block.weight.nnz for block in blocks))


def _size_of(name: str, groups: Mapping[str, Group], sources: Mapping[str, Source]) -> int:
    return groups[name].size if name in groups else sources[name].size


def _blocks(connection: Connection) -> Iterator[_Block]:
    projection, first_row = connection.projection, 0
    delays = np.zeros(1) if projection.has_given_delays else _delays(projection.delay_ms, projection.delay_sd_ms)
    for name, _, block, scale in connection.targets:
        if (rule := projection.rule) is None:
            weight, in_degrees = sparse.csr_array(projection.weight[first_row : first_row + block.n_post]), None
            if projection.has_given_delays and weight.nnz:
                post, pre = weight.nonzero()
                delays = _typical(projection.delays_of(post + first_row, pre))
            first_row += block.n_post
        else:
            weight, in_degrees = projection.weight, rule.in_degrees(block)
        synapses = weight, in_degrees, scale, projection.weight_sd, delays, projection.short_term
        yield _Block(projection.source, name, connection.receptor, *synapses)


@lru_cache(maxsize=MOST_PATHWAYS)
def _delays(mean_ms: float, sd_ms: float) -> Floats:
    """Return equally likely values of a delay with this mean and spread.

    Delays get more quantiles than weights do, since an oscillation is sensitive to their tail.
    """
    return spread_at((np.arange(_DELAY_SHARES) + 0.5) / _DELAY_SHARES, mean_ms, sd_ms) if sd_ms else np.array([mean_ms])


def _spread(centres: Floats, sd: float) -> Floats:
    """Return equally likely weights, spread around `centres` with this `sd`.

    The stride of 99 is coprime to the number of quantiles, so each centre gets a quantile that is unrelated to it.
    """
    return spread_at(_SHARES[np.arange(len(_SHARES)) * 99 % len(_SHARES)], centres, sd) if sd else centres


def _by_sign(name: str, size: int, blocks: Sequence[_Block]) -> list[slice | Indices]:
    """The population's excitatory and inhibitory neurons, if its matrices obey Dale's law; otherwise all of them."""
    excites, inhibits = np.zeros((2, size if any(block.in_degrees is None for block in blocks) else 0), bool)
    for block in blocks:
        if block.source == name and block.in_degrees is None:
            excites[block.weight.indices[block.weight.data > 0]] = True
            inhibits[block.weight.indices[block.weight.data < 0]] = True
    if excites.any() and inhibits.any() and not (excites & inhibits).any():
        return [np.flatnonzero(~inhibits), np.flatnonzero(inhibits)]
    return [slice(0, size)]


def _of(value: PerNeuron, members: slice | Indices) -> PerNeuron:
    return value[members] if isinstance(value, np.ndarray) else value


def _unit(name: str, group: Group, drives: tuple[Drive, ...], members: slice | Indices) -> Unit:
    is_whole = isinstance(members, slice)
    return Unit(
        population=name,
        neurons=group.neurons if isinstance(members, slice) else group.neurons.start + members,
        size=group.size if isinstance(members, slice) else len(members),
        neuron=group.neuron if is_whole else group.neuron._of(members),
        adex=AdEx(*(_of(value, members) for value in group.adex)),
        mean=_of(group.input.mean, members),
        std=_of(group.input.std, members),
        drives=tuple(
            one._replace(rate=_of(one.rate, members), weight_mv=_of(one.weight_mv, members)) for one in drives
        ),
        noise_tau_ms=group.input.noise_tau_ms,
    )


def _links(
    block: _Block, sender: int, target: int, rows: slice | Indices, columns: slice | Indices, share: float
) -> Iterator[Link]:
    """Yield a link for each sign of the block's synapses from the senders `columns` onto the targets `rows`.

    `share` is the fraction of the block's source that `columns` make up.
    """
    for in_degrees, weights in _synapses(block, rows, columns, share):
        if in_degrees.mean and weights.any():
            spread, scale = _spread(weights, block.weight_sd), _of(block.scale, rows)
            yield Link(sender, target, block.receptor, in_degrees, spread, scale, block.delays_ms, block.short_term)


def _synapses(
    block: _Block, rows: slice | Indices, columns: slice | Indices, share: float
) -> Iterator[tuple[InDegrees, Floats]]:
    if (whole := block.in_degrees) is not None:
        variance = share**2 * whole.variance + share * (1 - share) * whole.mean * (1 - whole.overlap)
        yield InDegrees(share * whole.mean, variance, whole.overlap), np.array([block.weight])
        return
    matrix = block.weight[rows][:, columns]
    for chosen in (matrix.data > 0, matrix.data < 0):
        if chosen.any():
            counts = np.diff(np.append(0, np.cumsum(chosen))[matrix.indptr])
            in_degrees = InDegrees(counts.mean(), counts.var(), counts.mean() / matrix.shape[1])
            yield in_degrees, _typical(matrix.data[chosen])


def _typical(weights: Floats) -> Floats:
    """Return equally likely values that stand for `weights`: the mean of each equal share of the sorted values.

    Unlike quantiles, these keep the overall mean even under a heavy tail.
    """
    if not np.ptp(weights):
        return weights[:1]
    edges = np.linspace(0, len(weights), len(_SHARES) + 1)
    sums = np.interp(edges, np.arange(len(weights) + 1), np.append(0, np.cumsum(np.sort(weights))))
    return np.diff(sums) / np.diff(edges)
