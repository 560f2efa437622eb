"""The draft: a network as its own simulator holds it, but in our units.

A simulator's reader fills the draft in, and `assembly` makes a model of it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..checks import Floats, Integers
from ..errors import InputError
from ..model import Receptor, TsodyksMarkram
from ..model.inputs import SpikeTimes

LONGEST_RUN_MS = 100_000.0
"""The longest protocol that an import makes."""
_HORIZON_MS = 20_000.0
"""If the length of the run is not known, the inputs are followed for this long."""
HOW_TO_FREEZE = "to take the weights as they are now, give --freeze-weights, or freeze_weights=True in Python"


class Unsupported(InputError):
    """The error for a feature of the source that a model cannot represent."""


def unsupported(what: str, owner: str, code: str = "", advice: str = "") -> Unsupported:
    """Return the error that refuses the feature `what`. It names the object `owner`, and quotes its `code` if given."""
    found = f" has `{' '.join(code.split())[:300]}`" if code else ""
    return Unsupported(f"{what} cannot be imported: {owner}{found}{f'; {advice}' if advice else ''}")


class HeldNoise(NamedTuple):
    """Gaussian noise that is drawn at `first_ms` and then at intervals of `every_ms`, and is constant in between."""

    every_ms: float
    first_ms: float
    shared_as: str | None
    """The name of the random number, if the neurons all share one. It is None if each neuron draws its own."""


class Feed(NamedTuple):
    """One term of a mean input in mV/ms, or of a rate in Hz: a value for each neuron, times a common time course."""

    value: Floats
    """The size of the term for each member of the group."""
    factors: Floats | None = None
    """The time course, with one factor for each step of the run. It is None for a constant term."""
    noise: HeldNoise | None = None
    """If this is set, the term is held noise, whose SD is the value times the factors."""


class Channel(NamedTuple):
    """A receptor, with the name that the source has for it."""

    name: str
    receptor: Receptor


class Events(NamedTuple):
    """A Poisson drive, which is independent in each neuron. It has a weight for each neuron, and `rate` is a sum."""

    channel: Channel
    weight_mv: Floats
    rate: list[Feed]


class Noise(NamedTuple):
    """A term of Gaussian noise, which is white if `tau_ms` is 0. Terms with the same `origin` share their draws."""

    origin: str
    tau_ms: float
    loadings: sparse.sparray
    """The weight of each independent draw in each neuron's noise, as `[neuron, draw]` in mV/sqrt(ms)."""


class Subgroup(NamedTuple):
    name: str | None
    start: int
    stop: int


@dataclass(kw_only=True)
class Neurons:
    """A group of neurons, which may become several populations."""

    name: str
    fields: dict[str, Floats]
    """The fields of `LIF` by name, each with one value for each neuron."""
    start_mv: Floats
    """The voltages at the start of the run."""
    states_capacitance: bool = True
    """Whether the source gives a capacitance. If it does not, `c_m_pf` is an assumed value."""
    runs_while_refractory: bool = False
    mean: list[Feed] = field(default_factory=list)
    events: list[Events] = field(default_factory=list)
    noises: list[Noise] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.start_mv)


class Trains(NamedTuple):
    """A group of input spike trains: Poisson trains whose rate is the sum of `rate`, or else the given `spikes`."""

    name: str
    size: int
    rate: list[Feed]
    spikes: SpikeTimes | None = None


class Link(NamedTuple):
    """Synapses from one group onto another, with one entry a synapse in `pre`, `post` and `weight_mv`.

    As in a `Circuit`, a weight is all the voltage that a spike would deliver to a neuron without a leak.
    """

    source: str
    target: str
    channel: Channel
    pre: NDArray[np.int32]
    post: NDArray[np.int32]
    weight_mv: Floats
    delay_ms: Floats
    """A single delay for all the synapses, or one delay for each."""
    short_term: TsodyksMarkram | None = None
    starts_ms: float = 0.0
    """The time at which the synapses are switched on."""


class SourceSpikes(NamedTuple):
    """The spikes of the network in its own simulator. The neurons are numbered consecutively through all groups."""

    neuron: Integers
    time_ms: Floats
    duration_ms: float


@dataclass(kw_only=True)
class Draft:
    """All that was read from the source. Times count from the start of the run that is imported."""

    simulator: str
    step_ms: float
    duration_ms: float | None
    """The length of the imported run, if it is known."""
    neurons: dict[str, Neurons] = field(default_factory=dict)
    trains: dict[str, Trains] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    start_rate_hz: float = 0.0
    """The rate at which the source itself makes the neurons fire at first."""
    is_set_going: bool = False
    """Whether the initial state, such as a voltage above threshold or an open conductance, may make neurons fire."""

    @property
    def horizon_ms(self) -> float:
        """The length of time for which the inputs are evaluated."""
        return min(self.duration_ms or _HORIZON_MS, LONGEST_RUN_MS)

    @property
    def times_ms(self) -> Floats:
        """The time of each step, to which a feed's factors belong."""
        return self.step_ms * np.arange(max(round(self.horizon_ms / self.step_ms), 1))

    @property
    def feeds(self) -> list[Feed]:
        of_neurons = [one for group in self.neurons.values() for one in group.mean]
        of_events = [one for group in self.neurons.values() for events in group.events for one in events.rate]
        return [*of_neurons, *of_events, *(one for trains in self.trains.values() for one in trains.rate)]

    @property
    def n_neurons(self) -> int:
        return sum(group.size for group in self.neurons.values())


def free_name(wanted: str, taken: Collection[str]) -> str:
    wanted = re.sub(r"\W", "_", wanted)[:56]
    return next(name for name in chain([wanted], (f"{wanted}_{k}" for k in count(2))) if name not in taken)


def rounded(values: float | Floats) -> Floats:
    """Round to twelve digits, which removes what the conversion of units left in the last ones."""
    values = np.asarray(values, np.float64)
    digits = 11 - np.floor(np.log10(np.where(np.isfinite(values) & (values != 0), abs(values), 1)))
    up, down = 10 ** np.clip(digits, 0, 300), 10 ** np.maximum(-digits, 0)
    return np.round(values * up / down) / up * down + 0.0


def plain(values: float | Floats) -> float | Floats:
    """Return one rounded number if all the values are the same, and otherwise the rounded array."""
    array = rounded(values)
    return float(array.flat[0]) if np.allclose(array, array.flat[0], rtol=1e-10, atol=0) else array


def ranks_within(keys: Integers) -> Integers:
    """Return, for each of the sorted keys, how many equal keys come before it."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
