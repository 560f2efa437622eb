"""The one description of a network, which the theories and the simulator both take."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats, Indices, PerNeuron
from ..errors import InputError
from .cells import LIF
from .circuit import Circuit, joined, joined_adex, joined_neuron
from .drives import Drive, drives_of, joined_drives
from .ensemble import Ensemble, ensemble_of
from .features import Feature
from .inputs import Input, Source
from .noise import Correlation, correlation_of
from .part import Named, Part
from .pathways import MOST_PATHWAYS, Connection, Pathway, draw_pathways
from .populations import Group, Population, groups_of, require_lengths
from .projections import Projection, Synapses
from .protocol import Protocol
from .readout import Bound, LinearReadout, Readout
from .receptors import JUMP, Receptor
from .signals import Signal, signals_of

SHORT_FORM_POPULATION = "all"
BOTH_FORMS = "synapses is the short form for one population; with populations, give projections"

_PARTS = {"synapses": Synapses, "input": Input, "neuron": LIF, "readout": Readout, "protocol": Protocol}
_NAMED_PARTS = {"populations": (Population, 100), "sources": (Source, 100), "receptors": (Receptor, 16)}
"""For each field that holds named parts: the class of the parts, and the largest number of them."""
_USUAL_SUBSET, _LARGE = 50, 1000
_MOST_SUBSET_VALUES = 5_000_000
"""The limit on (measured neurons + readout rows) x neurons in a sparse network.

The sparse theory holds a few dozen vectors over all neurons for each measured neuron and each readout row.
"""
_BYTES_A_SYNAPSE, _BYTES_A_NEURON = 64, 1000
"""The memory that a synapse and a neuron take in one worker of a simulation."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Part):
    """A network, its input, and the window in which its spikes are counted.

    Its neurons are those of `populations`, in their order, and `neuron` and `input` are the defaults of each.

    Attributes:
        synapses: The short form for a single population: one matrix of weights, in place of `populations`.
        input: The drive of every neuron, unless its population has its own.
        neuron: The parameters of every neuron, unless its population has its own.
        readout: A linear readout of the counts.
        window_ms: The counting window.
        populations: The populations by name, in the order in which their neurons are numbered.
        sources: Spike trains that their targets share, by name.
        receptors: The time courses of synapses, by name.
        projections: The synapses between populations, and from sources.

    Examples:
        >>> Model(
        ...     populations={"E": Population(size=80), "I": Population(size=20, neuron={"tau_m_ms": 10})},
        ...     receptors={"gaba": Receptor(tau_ms=8)},
        ...     projections=[Projection(source="I", target=["E", "I"], receptor="gaba", in_degree=5, psp_mv=-0.5)],
        ...     input=Input(mean=1.2, std=2.0),
        ... ).population_slices["I"]
        slice(80, 100, None)

        `synapses` is the short form for one population, which is called "all".

        >>> Model(synapses=Synapses(weights=[[0, 0], [2, 0]]), input=Input(mean=1.0, std=2.0)).n_neurons
        2
    """

    synapses: Synapses | None = None
    input: Input = field(default_factory=Input)
    neuron: LIF = field(default_factory=LIF)
    readout: Readout | None = None
    window_ms: float = 500.0
    protocol: Protocol | None = None
    """The timed inputs and reads of a trial. Without a protocol, the input is constant and the state stationary."""
    measured_neurons: Indices | None = None
    """The neurons whose covariances are wanted, in rising order. By default all, or 50 in a large network."""
    populations: Mapping[str, Population] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)
    receptors: Mapping[str, Receptor] = field(default_factory=dict)
    projections: tuple[Projection, ...] = ()
    seed: int = 0
    """The seed of the projections' wiring, weights and delays."""
    start_rate_hz: float = 0.0
    """The rate at which the theory and the simulation start the network. A self-sustained state needs one above 0."""
    measured_pair: tuple[int, int] | None = None
    """Two neurons whose spectra and cross-correlogram are wanted."""

    def __post_init__(self) -> None:
        self._check_kinds()
        self._set("seed", checks.whole_number("seed", self.seed, 0))
        self._check_sizes()
        self._check_outputs()
        self._check_start_and_pair()
        # Build the drives, correlations and connections now, so that bad values are refused. No synapse is drawn.
        _ = self._drives
        if self.can_be_simulated:
            self._correlation()
        if (n_kinds := len({connection.kind for connection in self._connections})) > MOST_PATHWAYS:
            raise InputError(
                f"projections have {n_kinds} combinations of receptor and delay, counting each plasticity apart, "
                f"but the limit is {MOST_PATHWAYS}"
            )

    def with_values(self, values: Mapping[str, Any]) -> "Model":
        """A copy in which some fields have other values.

        Args:
            values: The new values by the dotted keys of a sweep. A number in a key counts along a list, from 0.

        Returns:
            The new model, which is checked as a model file would be.

        Examples:
            >>> model = Model(populations={"E": Population(size=2)}, input=Input(mean=1.0, std=2.0))
            >>> model.with_values({"populations.E.size": 5, "input.mean": 1.2}).n_neurons
            5
        """
        # The keys are those of the model file, whose reader in turn depends on this class.
        return resolve_name("spikemoments.sim.io.dotted_keys:with_values")(self, values)

    def _check_kinds(self) -> None:
        for name, kind in _PARTS.items():
            part = getattr(self, name)
            if not isinstance(part, kind) and (part is not None or name in ("input", "neuron")):
                raise InputError(f"{name} must be a {kind.__name__} object, but is a {type(part).__name__}")
        for name, (kind, most) in _NAMED_PARTS.items():
            parts = getattr(self, name)
            if not isinstance(parts, Mapping) or not all(isinstance(part, kind) for part in parts.values()):
                raise InputError(f"{name} must be a dictionary of {kind.__name__} objects, by name")
            if len(parts) > most:
                raise InputError(f"there are {len(parts):,} {name}, but the limit is {most}")
            for key in parts:
                checks.require_name(f"a name in {name}", key)
            self._set(name, Named(parts))
        listed = self.projections
        if not isinstance(listed, list | tuple) or not all(isinstance(one, Projection) for one in listed):
            raise InputError("projections must be a list of Projection objects")
        self._set("projections", tuple(listed))
        if self.synapses is None and not self.populations:
            raise InputError("the model has no neurons: give populations, or synapses for a single one")
        if self.synapses is not None and self.populations:
            raise InputError(BOTH_FORMS)
        for name in self.sources.keys() & self._populations.keys():
            raise InputError(f"sources.{name} has the name of a population")

    def _check_sizes(self) -> None:
        n, whose = self.n_neurons, "the populations have" if self.populations else "synapses.weights has"
        if n > checks.MAX_POPULATION_NEURONS:
            raise InputError(
                f"populations describes {n:,} neurons, but the limit for a sparse network is "
                f"{checks.MAX_SPARSE_NEURONS:,}, and for the population theories {checks.MAX_POPULATION_NEURONS:,}"
            )
        if (n_trains := sum(source.size for source in self.sources.values())) > checks.MAX_SPARSE_NEURONS:
            raise InputError(f"sources have {n_trains:,} trains, but the limit is {checks.MAX_SPARSE_NEURONS:,}")
        require_lengths("neuron", self.neuron._values(), n, whose)
        require_lengths("input", self.input._values(), n, whose)
        _ = self.signals
        if self.readout is not None:
            self.readout._require_fit(self.population_slices, whose, self.protocol)

    def _check_outputs(self) -> None:
        window_ms = checks.number("measure.window_ms", self.window_ms)
        checks.require("measure.window_ms", window_ms, 0.1 <= window_ms <= 1e5, "from 0.1 to 100,000")
        self._set("window_ms", window_ms)
        if self.protocol is not None:
            reads = self.protocol.read_ms
            rule = f"a window ({window_ms:g} ms) or more after time 0 and after the read before: reads may not overlap"
            checks.require("protocol.read_ms", reads, np.diff(reads, prepend=0) >= window_ms * (1 - 1e-9), rule)
        if self.measured_neurons is not None:
            self._set("measured_neurons", _checked_neurons(self.measured_neurons, self.n_neurons))
        rows = len(self.covariance_neurons) + (0 if self.readout is None else self.readout.n_rows)
        is_sparse = checks.MAX_NEURONS < self.n_neurons <= checks.MAX_SPARSE_NEURONS
        if is_sparse and not self._is_about_populations and rows > (most := _MOST_SUBSET_VALUES // self.n_neurons):
            raise InputError(
                f"measure.neurons{'' if self.readout is None else ' and the readout'} ask for the covariances of "
                f"{rows:,} counts, but in a sparse network of {self.n_neurons:,} neurons the limit is {most:,}"
            )

    def _check_start_and_pair(self) -> None:
        self._set("start_rate_hz", rate := checks.non_negative("start_rate_hz", self.start_rate_hz))
        checks.require("start_rate_hz", rate, rate <= 1000, "at most 1,000")
        if self.measured_pair is not None:
            self._set("measured_pair", checked_pair("measure.pair", self.measured_pair, self.n_neurons))
        if self.protocol is not None and rate:
            raise InputError("start_rate_hz chooses a stationary state, so it does not apply to a protocol")
        if self.protocol is not None and self.measured_pair is not None:
            raise InputError("measure.pair asks for stationary statistics, so it does not apply to a protocol")

    @cached_property
    def _populations(self) -> Mapping[str, Population]:
        if self.synapses is None:
            return self.populations
        return {SHORT_FORM_POPULATION: Population(size=self.synapses.weights.shape[0], names=self.synapses.names)}

    @cached_property
    def _groups(self) -> dict[str, Group]:
        return groups_of(self._populations, self.neuron, self.input)

    @property
    def _source_units(self) -> dict[str, slice]:
        edges = accumulate((source.size for source in self.sources.values()), initial=self.n_neurons)
        return {name: slice(*ends) for name, ends in zip(self.sources, pairwise(edges), strict=True)}

    @cached_property
    def _connections(self) -> list[Connection]:
        parts = self._groups, self._source_units, self.receptors
        return [Connection(k, projection, *parts) for k, projection in enumerate(self.projections)]

    @cached_property
    def _drives(self) -> dict[str, tuple[Drive, ...]]:
        return {name: tuple(drives_of(group, self.receptors)) for name, group in self._groups.items()}

    @cached_property
    def signals(self) -> tuple[Signal, ...]:
        """The protocol's cues as numbers."""
        return tuple(signals_of(self.protocol, self._groups, self.sources, self._source_units, self.receptors))

    def _correlation(self) -> Correlation:
        within = [
            (name, self._groups[name].neurons, population.input["correlation"])
            for name, population in self.populations.items()
            if "correlation" in population.input
        ]
        return correlation_of(self.input.correlation, within, self.n_neurons)

    def _pathways(self, n_units: int) -> Iterator[Pathway]:
        shape = (self.n_neurons, n_units)
        if (short := self.synapses) is not None:
            weights, name = short.weights, "synapses"
            if self.sources:
                weights = sparse.hstack([sparse.csr_array(weights), sparse.csr_array((shape[0], n_units - shape[0]))])
                weights = checks.frozen_sparse("synapses.weights", weights)
            while name in self.receptors:
                name += "_"
            receptor = Receptor(tau_ms=short.tau_ms)
            yield Pathway(
                receptor_name=None if receptor.jumps else name,
                receptor=receptor,
                listed=weights,
                delay_ms=short.delay_ms,
            )
        elif not self.projections:
            yield Pathway(receptor_name=None, receptor=JUMP, listed=sparse.csr_array(shape), delay_ms=0.0)
        yield from draw_pathways(self._connections, self.seed, shape)

    def _source_rate(self) -> Floats:
        rates = [np.full(source.size, source.poisson_rate) for source in self.sources.values()]
        return np.concatenate([np.empty(0), *rates])

    @cached_property
    def circuit(self) -> Circuit:
        """The model as numbers. The synapses are drawn when this is first asked for."""
        self._require_drawable()
        source_rate = self._source_rate()
        return Circuit(
            populations=self.population_slices,
            neuron=joined_neuron(self._groups),
            adex=joined_adex(self._groups),
            mean=joined(self._groups, "input", "mean"),
            std=joined(self._groups, "input", "std"),
            noise_tau_ms=joined(self._groups, "input", "noise_tau_ms"),
            correlation=self._correlation(),
            drives=joined_drives(self._groups, self._drives),
            sources=self._source_units,
            source_rate=source_rate,
            given_spikes={name: one.spikes for name, one in self.sources.items() if one.spikes is not None},
            pathways=tuple(self._pathways(self.n_neurons + len(source_rate))),
            protocol=self.protocol,
            signals=self.signals,
            window_ms=self.window_ms,
            readout=self.linear_readout,
            subset=self.covariance_neurons if self.has_subset else None,
            pair=self.measured_pair,
            start_rate=self.start_rate_hz / 1000,
        )

    def _with_circuit(self, circuit: Circuit) -> "Model":
        """Return a copy of the model with another `circuit`, which must describe the same process in another way."""
        other = copy.copy(self)
        vars(other)["circuit"] = circuit
        return other

    @cached_property
    def ensemble(self) -> Ensemble:
        """The model as populations and the statistics of their wiring. No synapse is drawn for it."""
        return ensemble_of(self._groups, self._drives, self.sources, self._connections, self.synapses)

    @property
    def can_be_drawn(self) -> bool:
        """Whether the model is small enough for its synapses to be drawn. If not, only population theories take it."""
        return self.n_neurons <= checks.MAX_SPARSE_NEURONS and self.n_synapses <= checks.MAX_SYNAPSES

    @property
    def _n_listed_synapses(self) -> int:
        return self.n_synapses - sum(pool.n_synapses for connection in self._connections for pool in connection.pools)

    @property
    def can_be_simulated(self) -> bool:
        """Whether the model is small enough to simulate.

        The synapses of a uniform all-to-all projection do not count here, since they are simulated as one sum.
        """
        return self.n_neurons <= checks.MAX_SPARSE_NEURONS and self._n_listed_synapses <= checks.MAX_SYNAPSES

    def _require_drawable(self) -> None:
        if not self.can_be_simulated:
            gigabytes = (_BYTES_A_SYNAPSE * self._n_listed_synapses + _BYTES_A_NEURON * self.n_neurons) / 1e9
            raise InputError(
                f"the model has {self.n_neurons:,} neurons and {self.n_synapses:,} synapses, which would need about "
                f"{gigabytes:,.1f} GB of memory to simulate, but the limits for a sparse network are "
                f"{checks.MAX_SPARSE_NEURONS:,} and {checks.MAX_SYNAPSES:,}; predict takes it with a population theory"
            )

    @cached_property
    def n_neurons(self) -> int:
        return sum(population.size for population in self._populations.values())

    @property
    def n_synapses(self) -> int:
        """The number of synapses. For a projection with a `probability`, the expected number counts."""
        short = 0 if self.synapses is None else self.synapses.n_synapses
        return short + round(sum(connection.expected_synapses for connection in self._connections))

    @property
    def population_slices(self) -> dict[str, slice]:
        """The neurons of each population, by name and in order."""
        edges = accumulate((population.size for population in self._populations.values()), initial=0)
        return {name: slice(*ends) for name, ends in zip(self._populations, pairwise(edges), strict=True)}

    @property
    def neuron_names(self) -> tuple[str, ...] | None:
        """The name of each neuron, or None if no population has names. A neuron without a name goes by its number."""
        if all(population.names is None for population in self._populations.values()):
            return None
        return tuple(
            name
            for population, neurons in zip(self._populations.values(), self.population_slices.values(), strict=True)
            for name in population.names or map(str, range(neurons.start, neurons.stop))
        )

    @property
    def has_subset(self) -> bool:
        """Whether covariances are given for `covariance_neurons` alone, with the variances of all beside them."""
        is_large = self.n_neurons > (_LARGE if self._is_about_populations else checks.MAX_NEURONS)
        return self.measured_neurons is not None or is_large or self.n_covariances > checks.MAX_NEURONS**2

    @property
    def n_covariances(self) -> int:
        """The number of covariances between all neurons, over all of a protocol's conditions and reads."""
        return int(np.prod(self.statistics_shape())) * self.n_neurons**2

    @property
    def asks_for_pairs(self) -> bool:
        """Whether the model has measured neurons, a measured pair or a readout, all of which need pair covariances."""
        return any(one is not None for one in (self.measured_neurons, self.measured_pair, self.readout))

    @property
    def has_given_wiring(self) -> bool:
        """Whether some of its synapses are a matrix that no generator made."""
        return self.ensemble.has_matrices and (self.synapses is None or self.synapses.generator is None)

    @cached_property
    def _self_driven(self) -> bool:
        """Whether the network is large, and has no noise but that of its own spikes."""
        noises = (np.any(group.input.std) for group in self._groups.values())
        is_driven = self.sources or any(self._drives.values()) or any(noises)
        return bool(self.projections and self.n_neurons > _LARGE and not is_driven)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """What the model has beyond a stationary network of leaky neurons with currents, jumps and private noise."""
        drives = [drive for drives in self._drives.values() for drive in drives]
        drives += [signal.drive for signal in self.signals if signal.drive is not None]
        parts: list[Any] = [*self._connections, *(drive.receptor for drive in drives)]
        parts += [*(group.adex for group in self._groups.values()), *(signal.cue for signal in self.signals)]
        found = {feature for part in parts for feature in part.features}
        if any(group.input.noise_tau_ms and np.any(group.input.std) for group in self._groups.values()):
            found.add(Feature.COLOURED_NOISE)
        if any(source.spikes is not None for source in self.sources.values()):
            found.add(Feature.GIVEN_SPIKES)
        correlations = [self.input.correlation, *(one.input.get("correlation", 0) for one in self.populations.values())]
        found |= {Feature.SHARED_NOISE} if any(map(np.any, correlations)) else set()
        found |= {Feature.PROTOCOL} if self.protocol is not None else set()
        found |= set() if self.can_be_drawn else {Feature.TOO_LARGE_TO_DRAW}
        return tuple(feature for feature in Feature if feature in found)

    @property
    def _is_about_populations(self) -> bool:
        """Whether single pairs of neurons are seldom of interest in this kind of model.

        That holds for a large stationary network that makes all its own noise, and for a model with any feature other
        than shared noise and a protocol.
        """
        is_linear = set(self.features) <= {Feature.SHARED_NOISE, Feature.PROTOCOL}
        return (self.protocol is None and self._self_driven) or not is_linear

    @property
    def covariance_neurons(self) -> Indices:
        """The neuron of each row of a result's `count_covariance`."""
        if self.measured_neurons is not None:
            return self.measured_neurons
        n = self.n_neurons
        return np.unique(np.arange(_USUAL_SUBSET) * n // _USUAL_SUBSET) if self.has_subset else np.arange(n)

    def neurons_of(self, n_columns: int) -> Indices:
        """The neuron of each column of counts, which cover either all neurons or `covariance_neurons`."""
        if n_columns not in (self.n_neurons, len(self.covariance_neurons)):
            subset = f", and measure.neurons names {len(self.covariance_neurons):,}" if self.has_subset else ""
            raise InputError(f"the counts are of {n_columns:,} neurons, but the model has {self.n_neurons:,}{subset}")
        return np.arange(n_columns) if n_columns == self.n_neurons else self.covariance_neurons

    @cached_property
    def linear_readout(self) -> LinearReadout | None:
        """The readout, over all neurons and for the model's window."""
        if self.readout is None:
            return None
        return self.readout._over_all(self.population_slices, self.window_ms, self.protocol)

    @property
    def bound(self) -> Bound | None:
        """The readout's bound, if it has one."""
        return None if self.linear_readout is None else self.linear_readout.bound

    def readout_of(self, kind: str) -> Floats | None:
        """The readout's weights over all neurons, if there is one of that kind."""
        readout = self.linear_readout
        return readout.weights if readout is not None and readout.kind == kind else None

    def required_protocol(self) -> Protocol:
        if self.protocol is None:
            raise InputError("the model has no protocol")
        return self.protocol

    def required_synapses(self) -> Synapses:
        if self.synapses is None:
            raise InputError("the model has populations, and no single matrix of synapses")
        return self.synapses

    def statistics_shape(self) -> tuple[int, ...]:
        """The leading axes of every statistic: none, or with a protocol (condition, read)."""
        return () if self.protocol is None else (self.protocol.n_conditions, len(self.protocol.read_ms))

    def require_measurable(self) -> None:
        """Refuse a model whose statistics would mean nothing, or would be too many to hold."""
        for name in (name for name, source in self.sources.items() if source.spikes and self.protocol is None):
            raise InputError(
                f"sources.{name}.spikes are the same in every trial, so there is no stationary state to measure; "
                "give protocol.read_ms"
            )
        size = int(np.prod(self.statistics_shape())) * max(len(self.covariance_neurons) ** 2, self.n_neurons)
        if self.protocol is not None and size > checks.MAX_NEURONS**2:
            raise InputError(
                f"protocol.cues and protocol.read_ms ask for {size:,} covariances (conditions x reads x measured "
                f"neurons^2), but the limit is {checks.MAX_NEURONS**2:,}; name fewer in measure.neurons"
            )

    def each(self, value: PerNeuron) -> Floats:
        """Return `value` as a new array with one entry per neuron."""
        return np.full(self.n_neurons, value, dtype=np.float64)


def _checked_neurons(value: Any, n_neurons: int) -> Indices:
    key = "measure.neurons"
    numbers = checks.frozen_array(key, value)
    if numbers.ndim != 1 or not numbers.size:
        raise InputError(f"{key} must be a list of neurons, such as [0, 1, 7], or a range such as {{ stop = 50 }}")
    within = (numbers >= 0) & (numbers < n_neurons) & (numbers % 1 == 0)
    checks.require(key, numbers, within, f"a whole number from 0 to {n_neurons - 1}")
    checks.require(key, numbers, np.diff(numbers, prepend=-1) > 0, "above the one before: list them in rising order")
    neurons = numbers.astype(np.int64)
    neurons.flags.writeable = False
    return neurons


def checked_pair(key: str, value: Any, n_neurons: int) -> tuple[int, int]:
    numbers = checks.frozen_array(key, value)
    if numbers.shape != (2,) or numbers[0] == numbers[1]:
        raise InputError(f"{key} must name two different neurons, such as [0, 1]")
    within = (numbers >= 0) & (numbers < n_neurons) & (numbers % 1 == 0)
    checks.require(key, numbers, within, f"a whole number from 0 to {n_neurons - 1}")
    return int(numbers[0]), int(numbers[1])


def require_model(value: object) -> None:
    if not isinstance(value, Model):
        raise InputError(f"model must be a Model object, but is a {type(value).__name__}; load_model reads a file")
