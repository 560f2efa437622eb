"""Joins monitors and lists of trains into a recording. Each is a part: one population's spikes in one trial."""

import re
from typing import NamedTuple

import numpy as np

from ....sim.errors import InputError
from ....sim.io.spike_file import require_few_enough
from ...compare.populations import spans
from ..recording import Ids, RecordedPopulation, RecordedTrial, Recording


def is_a(value: object, package: str, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith(package) for kind in value.__class__.__mro__)


class Part(NamedTuple):
    """The spikes of some neurons of one population in one trial. Neurons are counted within the population."""

    spikes: RecordedTrial
    neurons: Ids
    """The indices of the recorded neurons, in rising order."""
    population: str | None = None
    is_named: bool = False
    """Whether a user chose the population's name."""
    size: int | None = None
    """The number of neurons in the whole population, if it is known."""
    start: int = 0
    """The index at which a Brian2 subgroup begins within its whole group."""
    first_cell: int | None = None
    """PyNN's id, in the whole network, of the population's first neuron."""

    def as_population(self, name: str) -> "Part":
        """Return this part as a population called `name`. A subgroup then counts its neurons from its own start."""
        return self._replace(
            spikes=self.spikes._replace(neuron=self.spikes.neuron - self.start),
            neurons=self.neurons - self.start,
            population=name,
            is_named=True,
            size=None,
            start=0,
        )


def recording_of_parts(trials: list[list[Part]], notes: list[str]) -> Recording:
    """Join the parts into a recording. Each trial must hold the same neurons.

    The neurons of several populations are numbered consecutively, one population after the other.
    """
    require_few_enough(sum(len(part.spikes.neuron) for parts in trials for part in parts))
    first = _by_population(trials[0])
    populations, shift = [], -trials[0][0].start if len(trials[0]) == 1 else 0
    for name, parts in first.items():
        ids, size = _neurons(parts), parts[0].size
        populations.append(RecordedPopulation(name or "", ids + shift, shift, size, parts[0].is_named))
        shift += size or int(ids[-1]) + 1
    joined = [_joined(_in_order_of(first, _by_population(parts)), populations, notes) for parts in trials]
    return Recording(
        joined,
        np.concatenate([one.ids for one in populations]),
        names_silent=True,
        first_id=populations[0].shift,
        notes=tuple(dict.fromkeys(notes)),
        populations=() if list(first) == [None] else tuple(populations),
        counts_anew=True,
    )


def _by_population(parts: list[Part]) -> dict[str | None, list[Part]]:
    return {name: [one for one in parts if one.population == name] for name in (one.population for one in parts)}


def _neurons(parts: list[Part]) -> Ids:
    ids, times = np.unique(np.concatenate([part.neurons for part in parts]), return_counts=True)
    if (times > 1).any():
        raise InputError(f"neurons {spans(ids[times > 1])} of {parts[0].population} are in one trial twice")
    return ids


def _in_order_of(first: dict[str | None, list[Part]], trial: dict[str | None, list[Part]]) -> list[list[Part]]:
    """Return a trial's populations in the order of the `first` trial's, and refuse a trial of other neurons.

    A network that is built anew for each trial may get new numbers in its groups' names. Such groups are matched by
    their order.
    """
    ordered = [trial[name] for name in first] if trial.keys() == first.keys() else list(trial.values())
    if list(map(_identity, ordered)) != list(map(_identity, first.values())):
        raise InputError(
            f"one trial holds {_described(first)} and another {_described(trial)}, but trials must be of the same "
            "neurons; if these are populations of one run, give a dictionary from their names to their spikes"
        )
    return ordered


def _identity(parts: list[Part]) -> tuple[str, list[int]]:
    name = re.sub(r"[\d_]", "", parts[0].population or "") if parts[0].is_named else ""
    return name, _neurons(parts).tolist()


def _described(trial: dict[str | None, list[Part]]) -> str:
    return ", ".join(f"neurons {spans(_neurons(own))}{f' of {name}' if name else ''}" for name, own in trial.items())


def _joined(trial: list[list[Part]], populations: list[RecordedPopulation], notes: list[str]) -> RecordedTrial:
    """Join the parts of one trial, which then lasts for the time that they share."""
    shifted = [(part.spikes, one.shift) for parts, one in zip(trial, populations, strict=True) for part in parts]
    neuron = np.concatenate([spikes.neuron + shift for spikes, shift in shifted]).astype(np.int32)
    time_ms = np.concatenate([spikes.time_ms for spikes, _ in shifted])
    starts_ms = [spikes.zero_ms for spikes, _ in shifted]
    ends_ms = [spikes.zero_ms + spikes.duration_ms for spikes, _ in shifted if spikes.duration_ms is not None]
    if not ends_ms:
        return RecordedTrial(neuron, time_ms, None, max(starts_ms))
    return RecordedTrial(neuron, time_ms, *shared_time(starts_ms, ends_ms, notes))


def shared_time(starts_ms: list[float], ends_ms: list[float], notes: list[str]) -> tuple[float, float]:
    """Return the duration and the start, in ms, of the time that all the given intervals share."""
    if not np.allclose(starts_ms, starts_ms[0], 1e-12, 0) or not np.allclose(ends_ms, ends_ms[0], 1e-12, 0):
        notes.append("The trains of a trial differ in t_start or t_stop. Only the time that they share is used.")
    if min(ends_ms) <= max(starts_ms):
        raise InputError("the trains share no time; a list of trains is one trial, so give trials as a list of lists")
    return min(ends_ms) - max(starts_ms), max(starts_ms)
