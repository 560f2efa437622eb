"""The circuit: a model as plain numbers. The theories and the simulator read nothing else.

    dV = (-(V - v_rest) / tau_m + mean + the receptors' currents) dt + std dW + jumps

A spike of unit j delivers `weights[i, j]` mV to neuron i after the delay: at once, or through a receptor's current,
whose integral it is. A jump that comes during the refractory time is lost, and a current goes on receiving spikes.
A conductance is such a current times (reversal - V). An exponential or adapting neuron has the terms of `AdEx` besides.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats, Indices, PerNeuron
from .cells import LIF, MEMBRANE, AdEx
from .noise import Correlation
from .pathways import Pathway
from .populations import Group
from .protocol import Protocol
from .readout import Bound, LinearReadout
from .receptors import Receptor, mv_per_unit, receptor_named, weight_key


class Drive(NamedTuple):
    """Poisson events of each neuron's own: their rate per ms, and the mV that one delivers.

    In a circuit each has one value a neuron. In a population each may be one number.
    """

    receptor_name: str | None
    """None where the voltage jumps."""
    receptor: Receptor
    rate: Any
    weight_mv: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class Circuit:
    """Rates are per ms. The units that send spikes are the neurons, and then the sources' trains."""

    populations: Mapping[str, slice]
    neuron: LIF
    adex: AdEx | None
    """None if all neurons are leaky, and none adapts."""
    mean: Floats
    std: Floats
    correlation: Correlation
    drives: tuple[Drive, ...]
    sources: Mapping[str, slice]
    """The units of each source."""
    source_rate: Floats
    pathways: tuple[Pathway, ...]
    """There is at least one, though it may have no synapse."""
    protocol: Protocol | None
    """It keeps the synapses between neurons off at first. Drives and sources always work."""
    window_ms: float
    readout: LinearReadout | None
    subset: Indices | None
    """The neurons whose covariances are wanted, unless those of all are."""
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
    def bound(self) -> Bound | None:
        return None if self.readout is None else self.readout.bound

    def each(self, value: PerNeuron) -> Floats:
        """`value` as a new array with one entry a neuron."""
        return np.full(self.n_neurons, value, dtype=np.float64)

    def of_neurons(self, neurons: Indices) -> "Circuit":
        """With these neurons, which may repeat, as one population with no readout. Its pathways keep their numbers."""
        return replace(
            self,
            populations={"all": slice(0, len(neurons))},
            neuron=self.neuron._of(neurons),
            mean=self.mean[neurons],
            std=self.std[neurons],
            correlation=Correlation(self.correlation.loadings[:, neurons]),
            drives=tuple(one._replace(rate=one.rate[neurons], weight_mv=one.weight_mv[neurons]) for one in self.drives),
            readout=None,
        )

    def with_sources(self, rate: Floats) -> Floats:
        """The rates of all units, from those of the neurons along a last axis."""
        if not len(self.source_rate):
            return rate
        sources = np.broadcast_to(self.source_rate, (*rate.shape[:-1], len(self.source_rate)))
        return np.concatenate([rate, sources], axis=-1)


def joined(groups: Mapping[str, Group], part: str, key: str) -> Floats:
    """A field of the groups' `neuron`, `adex` or `input`, with one entry for each neuron of the network."""
    return np.concatenate([np.full(group.size, getattr(getattr(group, part), key)) for group in groups.values()])


def joined_neuron(groups: Mapping[str, Group]) -> LIF:
    """A field that all neurons share stays one number, which the kernels take faster."""
    first, *others = groups.values()
    if not others and first.neuron._table.shape[1] == 1:
        return first.neuron
    values = {key: joined(groups, "neuron", key) for key in MEMBRANE}
    return LIF(**{key: value if np.ptp(value) else value[0] for key, value in values.items()})


def joined_adex(groups: Mapping[str, Group]) -> AdEx | None:
    if not any(group.adex.is_exponential or group.adex.adapts for group in groups.values()):
        return None
    return AdEx(*(joined(groups, "adex", key) for key in AdEx._fields))


def drives_of(group: Group, receptors: Mapping[str, Receptor]) -> Iterator[Drive]:
    for k, poisson in enumerate(group.input.poisson):
        prefix, unit = f"{group.drive_key}[{k}].", weight_key(poisson)
        receptor = receptor_named(poisson.receptor, receptors, f"{prefix}receptor")
        weight_mv = getattr(poisson, unit) * mv_per_unit(unit, receptor, group.neuron, prefix)
        yield Drive(None if receptor.jumps else poisson.receptor, receptor, poisson.rate_hz / 1000, weight_mv)


def joined_drives(groups: Mapping[str, Group], own_drives: Mapping[str, tuple[Drive, ...]]) -> tuple[Drive, ...]:
    """The first drive that each population has through a receptor makes one `Drive`, and so does the second."""
    n_neurons = sum(group.size for group in groups.values())
    drives: dict[tuple[str | None, int], Drive] = {}
    for population, group in groups.items():
        seen = Counter[str | None]()
        for name, receptor, rate, weight_mv in own_drives[population]:
            seen[name] += 1
            drive = drives.setdefault((name, seen[name]), Drive(name, receptor, *np.zeros((2, n_neurons))))
            drive.rate[group.neurons], drive.weight_mv[group.neurons] = rate, weight_mv
    return tuple(drives.values())
