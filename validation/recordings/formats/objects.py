"""Reads spikes from objects in memory. Their packages are never imported, so they are known by their classes' names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ....sim.errors import InputError
from ....sim.io.spike_file import checked_trials, require_few_enough
from ....sim.spikes import Spikes
from ..recording import RecordedTrial, Recording, in_ms
from . import brian2_monitors, neo_trains
from .parts import Part, is_a, recording_of_parts


def is_by_population(source: Any) -> bool:
    """Whether `source` is a dictionary from the names of populations to their monitors or trains."""
    if not isinstance(source, Mapping) or not source:
        return False
    return all(brian2_monitors.is_monitor(one) or neo_trains.is_population(one) for one in source.values())


def recording_in_objects(source: Any) -> Recording:
    """Make a recording of `Spikes`, Brian2 monitors or Neo objects. `source` is one of them or a list."""
    listed = source if isinstance(source, list | tuple) and not neo_trains.are_trains(source) else [source]
    if not listed:
        raise InputError("spikes is an empty list")
    if all(isinstance(one, Spikes) for one in listed):
        return recording_of_spikes(listed)
    notes: list[str] = []
    return recording_of_parts(_trials(listed, notes), notes)


def _trials(listed: Any, notes: list[str]) -> list[list[Part]]:
    if all(map(brian2_monitors.is_monitor, listed)):
        return brian2_monitors.trials_of(listed, notes)
    found = [_trials_in(one, notes) for one in listed]
    if _are_other_populations([trials[0] for trials in found]):
        return _side_by_side(found)
    return [parts for trials in found for parts in trials]


def _are_other_populations(entries: list[list[Part]]) -> bool:
    """Whether the entries of a list are PyNN's blocks of different populations, and not trials of the same ones."""
    cells = [part.first_cell for parts in entries for part in parts]
    names = {part.population for parts in entries for part in parts}
    return len(entries) > 1 and None not in cells and len(set(cells)) == len(names) == len(cells)


def _trials_in(source: Any, notes: list[str]) -> list[list[Part]]:
    if is_by_population(source):
        return _side_by_side([_named(str(name), _trials_in(one, notes)) for name, one in source.items()])
    if brian2_monitors.is_monitor(source):
        return brian2_monitors.trials_of([source], notes)
    if isinstance(source, list | tuple) and source and all(map(brian2_monitors.is_monitor, source)):
        return brian2_monitors.trials_of(source, notes)
    if neo_trains.is_population(source) or is_a(source, "neo", "SpikeTrain"):
        return neo_trains.trials_of(source, notes)
    raise InputError(
        f"spikes holds a {type(source).__name__}, but must be a path, Spikes, a Brian2 SpikeMonitor, Neo spike trains, "
        "a list of one of these, pynapple's TsGroup, or a DataFrame or dict of columns"
    )


def _named(name: str, trials: list[list[Part]]) -> list[list[Part]]:
    if any(len(parts) > 1 for parts in trials):
        raise InputError(f"the spikes under {name!r:.30} are of several populations; give each its own name")
    return [[part.as_population(name)] for (part,) in trials]


def _side_by_side(populations: list[list[list[Part]]]) -> list[list[Part]]:
    """Merge populations that were recorded together, from `[population][trial][part]` into `[trial][part]`."""
    if len(lengths := {len(trials) for trials in populations}) > 1:
        raise InputError(f"the populations have from {min(lengths)} to {max(lengths)} trials, but must have the same")
    return [[part for parts in trial for part in parts] for trial in zip(*populations, strict=True)]


def recording_of_spikes(spikes: Iterable[Spikes]) -> Recording:
    checked = checked_trials(spikes)
    require_few_enough(sum(len(one.neuron) for one in checked))
    trials = [RecordedTrial(one.neuron, in_ms(one.time_ms, 1), one.duration_ms) for one in checked]
    return Recording(trials, np.arange(checked[0].n_neurons), names_silent=True, first_id=0)
