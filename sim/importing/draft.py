"""A network as its own simulator holds it, in our units. A reader fills it in, and `assembly` makes a model of it."""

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
"""A protocol may be this long."""
_HORIZON_MS = 20_000.0
"""If the length of the run is not known, the inputs are followed for this long."""
HOW_TO_FREEZE = "to take the weights as they are now, give --freeze-weights, or freeze_weights=True in Python"


class Unsupported(InputError):
    """Something that a model cannot hold."""


def unsupported(what: str, owner: str, code: str = "", advice: str = "") -> Unsupported:
    """The refusal names the object, and the equation if there is one."""
    found = f" has `{' '.join(code.split())[:300]}`" if code else ""
    return Unsupported(f"{what} cannot be imported: {owner}{found}{f'; {advice}' if advice else ''}")


class HeldNoise(NamedTuple):
    """Normal numbers that are drawn at `first_ms`, and then again at a fixed interval."""

    every_ms: float
    first_ms: float
    shared_as: str | None
    """If the neurons share one number, this tells it from other such numbers."""


class Feed(NamedTuple):
    """A term of a mean input in mV/ms, or of a rate in Hz."""

    value: Floats
    """One for each member of the group."""
    factors: Floats | None = None
    """One for each step of the run. Without them the term is constant."""
    noise: HeldNoise | None = None
    """With it, the value and the factors give the noise's SD."""


class Channel(NamedTuple):
    """A receptor, with the name that the source has for it."""

    name: str
    receptor: Receptor


class Events(NamedTuple):
    """Poisson events of each neuron's own."""

    channel: Channel
    weight_mv: Floats
    rate: list[Feed]


class Noise(NamedTuple):
    """Gaussian noise. Terms with the same `origin` are made of the same independent draws."""

    origin: str
    tau_ms: float
    loadings: sparse.sparray
    """`[neuron, draw]` in mV/sqrt(ms)."""


class Subgroup(NamedTuple):
    name: str | None
    start: int
    stop: int


@dataclass(kw_only=True)
class Neurons:
    """A group of neurons, which may become several populations."""

    name: str
    fields: dict[str, Floats]
    """Those of `LIF`, with one value for each neuron."""
    start_mv: Floats
    """The voltages at the start of the run."""
    states_capacitance: bool = True
    """If it is false, `c_m_pf` was assumed."""
    runs_while_refractory: bool = False
    mean: list[Feed] = field(default_factory=list)
    events: list[Events] = field(default_factory=list)
    noises: list[Noise] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.start_mv)


class Trains(NamedTuple):
    """Poisson trains with a rate, or else given spikes."""

    name: str
    size: int
    rate: list[Feed]
    spikes: SpikeTimes | None = None


class Link(NamedTuple):
    """Synapses from one group onto another. A weight is all the voltage that a spike delivers, as in a circuit."""

    source: str
    target: str
    channel: Channel
    pre: NDArray[np.int32]
    post: NDArray[np.int32]
    weight_mv: Floats
    delay_ms: Floats
    """One for all synapses, or one for each."""
    short_term: TsodyksMarkram | None = None
    starts_ms: float = 0.0
    """Before this time it delivers nothing."""


class SourceSpikes(NamedTuple):
    """What the network did in its own simulator. The neurons are numbered through all groups."""

    neuron: Integers
    time_ms: Floats
    duration_ms: float


@dataclass(kw_only=True)
class Draft:
    """Its times count from the start of the run that is imported."""

    simulator: str
    step_ms: float
    duration_ms: float | None
    """The length of that run, if it is known."""
    neurons: dict[str, Neurons] = field(default_factory=dict)
    trains: dict[str, Trains] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    start_rate_hz: float = 0.0
    """The rate at which the source itself makes the neurons fire at first."""
    is_set_going: bool = False
    """Whether its initial state, such as a voltage above threshold or an open conductance, may make neurons fire."""

    @property
    def horizon_ms(self) -> float:
        return min(self.duration_ms or _HORIZON_MS, LONGEST_RUN_MS)

    @property
    def times_ms(self) -> Floats:
        """The times of a feed's factors."""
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
    """One rounded number if all the values are the same, and otherwise all of them."""
    array = rounded(values)
    return float(array.flat[0]) if np.allclose(array, array.flat[0], rtol=1e-10, atol=0) else array


def ranks_within(keys: Integers) -> Integers:
    """For sorted keys: how many equal ones come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
