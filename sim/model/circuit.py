"""The circuit: a model as plain numbers. The theories and the simulator read nothing else.

    dV = (-(V - v_rest) / tau_m + mean + the receptors' currents) dt + std dW + jumps

A spike of unit j delivers `weights[i, j]` mV to neuron i after the delay: at once, or through a receptor's current,
whose integral it is. A jump that comes during the refractory time is lost, and a current goes on receiving spikes.
A conductance is such a current times (reversal - V). An exponential or adapting neuron has the terms of `AdEx` besides.
Short-term plasticity scales what a spike delivers. Through a saturating receptor, the rise of the gate is delivered.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..checks import Floats, Indices, PerNeuron
from .cells import LIF, MEMBRANE, AdEx
from .drives import Drive
from .features import Feature
from .inputs import SpikeTimes
from .noise import Correlation
from .pathways import Pathway
from .populations import Group
from .protocol import Protocol
from .readout import Bound, LinearReadout
from .signals import Signal


@dataclass(frozen=True, kw_only=True, eq=False)
class Circuit:
    """A model as plain numbers, with its synapses drawn. Rates are in spikes per ms.

    A unit is anything that sends spikes. The neurons are numbered first, and the sources' trains after them.
    """

    populations: Mapping[str, slice]
    neuron: LIF
    adex: AdEx | None
    """The terms beyond a leaky membrane. None if no neuron is exponential, adapts, or runs on while refractory."""
    mean: Floats
    std: Floats
    noise_tau_ms: Floats
    """The correlation time of each neuron's noise, or 0 where it is white."""
    correlation: Correlation
    drives: tuple[Drive, ...]
    sources: Mapping[str, slice]
    """The units of each source."""
    source_rate: Floats
    given_spikes: Mapping[str, SpikeTimes]
    """The spike times of the sources that are not Poisson, by name. Their `source_rate` is 0."""
    pathways: tuple[Pathway, ...]
    """The synapses, by receptor, delay and plasticity. There is at least one pathway, though it may be empty."""
    protocol: Protocol | None
    """Under a protocol, the synapses between neurons are off at first. Drives and sources are always on."""
    signals: tuple[Signal, ...]
    """The protocol's cues."""
    window_ms: float
    readout: LinearReadout | None
    subset: Indices | None
    """The neurons whose covariances are wanted, or None for all neurons."""
    pair: tuple[int, int] | None
    """The neurons whose spectra and cross-correlogram are wanted."""
    start_rate: float

    @property
    def n_neurons(self) -> int:
        return len(self.mean)

    @property
    def n_units(self) -> int:
        return len(self.mean) + len(self.source_rate)

    @property
    def n_synapses(self) -> int:
        return sum(pathway.n_synapses for pathway in self.pathways)

    @property
    def n_listed_synapses(self) -> int:
        """The number of synapses that a simulation stores one by one, which leaves out those of the pools."""
        return sum(pathway.n_listed for pathway in self.pathways)

    @property
    def white_std(self) -> Floats:
        return np.where(self.noise_tau_ms > 0, 0.0, self.std)

    @property
    def shortest_noise_tau_ms(self) -> float:
        """The shortest correlation time of a coloured noise. It is infinite if there is none."""
        return float(self.noise_tau_ms[self.white_std < self.std].min(initial=np.inf))

    def membrane_features(self, neurons: slice = slice(None)) -> list[Feature]:
        """What the equation of some of these neurons has beyond a leak, white noise and its synapses."""
        found = [] if self.adex is None else AdEx(*(self.each(values)[neurons] for values in self.adex)).features
        return found + [Feature.COLOURED_NOISE] * bool(np.any((self.std * self.noise_tau_ms)[neurons]))

    @property
    def all_drives(self) -> list[Drive]:
        """The constant drives, and those of the cues at about their highest rates."""
        drives = list(self.drives)
        for signal in self.signals:
            if signal.drive is not None:
                rate, weight_mv = np.zeros((2, self.n_neurons))
                rate[signal.units], weight_mv[signal.units] = np.maximum(signal.highest, 0), signal.drive.weight_mv
                drives.append(signal.drive._replace(rate=rate, weight_mv=weight_mv))
        return drives

    @property
    def highest_source_rate(self) -> Floats:
        """The rate of each train, with the cues at about their highest."""
        rate = self.with_sources(self.each(0.0))
        for signal in self.signals:
            if signal.cue.source is not None:
                rate[signal.units] += np.maximum(signal.highest, 0)
        return rate[self.n_neurons :]

    @property
    def bound(self) -> Bound | None:
        return None if self.readout is None else self.readout.bound

    def each(self, value: PerNeuron) -> Floats:
        """Return `value` as a new array with one entry per neuron."""
        return np.full(self.n_neurons, value, dtype=np.float64)

    def of_neurons(self, neurons: Indices) -> "Circuit":
        """Return a circuit of these neurons, which may repeat, as one population with no readout.

        The pathways are not changed, so they still use the original numbers of the neurons.
        """
        return replace(
            self,
            populations={"all": slice(0, len(neurons))},
            neuron=self.neuron._of(neurons),
            mean=self.mean[neurons],
            std=self.std[neurons],
            noise_tau_ms=self.noise_tau_ms[neurons],
            correlation=Correlation(self.correlation.loadings[:, neurons]),
            drives=tuple(one._replace(rate=one.rate[neurons], weight_mv=one.weight_mv[neurons]) for one in self.drives),
            readout=None,
        )

    def with_sources(self, rate: Floats) -> Floats:
        """Return the rates of all units: the neurons' `rate[..., neuron]`, followed by those of the sources."""
        if not len(self.source_rate):
            return rate
        sources = np.broadcast_to(self.source_rate, (*rate.shape[:-1], len(self.source_rate)))
        return np.concatenate([rate, sources], axis=-1)


def joined(groups: Mapping[str, Group], part: str, key: str) -> Floats:
    """A field of the groups' `neuron`, `adex` or `input`, with one entry for each neuron of the network."""
    return np.concatenate([np.full(group.size, getattr(getattr(group, part), key)) for group in groups.values()])


def joined_neuron(groups: Mapping[str, Group]) -> LIF:
    """Return the membrane parameters of all neurons. A field that they all share stays one number, which is faster."""
    first, *others = groups.values()
    if not others and first.neuron._table.shape[1] == 1:
        return first.neuron
    values: dict[str, Any] = {key: joined(groups, "neuron", key) for key in MEMBRANE}
    return LIF(**{key: value if np.ptp(value) else value[0] for key, value in values.items()})


def joined_adex(groups: Mapping[str, Group]) -> AdEx | None:
    if not any(group.adex.features for group in groups.values()):
        return None
    return AdEx(*(joined(groups, "adex", key) for key in AdEx._fields))
