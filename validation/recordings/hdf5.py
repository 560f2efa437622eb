"""SONATA's spike files and the units of an NWB file -> a table of spikes."""

from pathlib import Path
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import archive
from ...sim.io.spike_file import MOST_NEURONS, require_few_enough
from .columns import ms_per_unit
from .labels import Labels
from .recording import Hints, Ids, in_ms
from .table import ID_RULE, Rows, are_ids

SUFFIXES = (".h5", ".hdf5", ".nwb")


def rows_in_hdf5(path: Path, hints: Hints, labels: Labels) -> Rows:
    import h5py  # slow to import

    if hints.columns is not None:
        raise InputError(f"--columns is for tables, but {path} names its own arrays")
    with archive.refusing_damage(path, "an HDF5 file of spikes"), archive.naming(path), h5py.File(path, "r") as file:
        if "units" in file:
            return _nwb(file, hints)
        if "spikes" in file:
            return _sonata(file["spikes"], hints, labels)
        raise InputError("it has neither SONATA's group spikes nor NWB's group units")


def _numbers(dataset: Any) -> Any:
    require_few_enough(dataset.size)
    if dataset.ndim != 1 or dataset.dtype.kind not in "iuf":
        raise InputError(f"{dataset.name} must be a list of numbers")
    return dataset[()]


def _ids(dataset: Any) -> Any:
    checks.require(dataset.name, ids := _numbers(dataset), are_ids(ids), ID_RULE)
    return ids.astype(np.int32)


def _times_ms(dataset: Any, unit: str, hints: Hints) -> Any:
    time_ms = in_ms(_numbers(dataset), ms_per_unit(unit, None, hints))
    checks.require_finite(dataset.name, time_ms)
    return time_ms


def _sonata(spikes: Any, hints: Hints, labels: Labels) -> Rows:
    """The first files of that format had no populations, and called the neurons gids."""
    groups = {"": spikes} if "timestamps" in spikes else dict(spikes)
    require_few_enough(sum(group["timestamps"].size for group in groups.values()))
    neurons, times, populations = [np.empty(0, np.int32)], [np.empty(0)], [np.empty(0, np.int32)]
    for name, group in groups.items():
        unit = np.asarray(group["timestamps"].attrs.get("units", "ms")).astype(str).item()
        checks.require_known(f"unit of {group.name}/timestamps:", unit, ("ms", "s"))
        neurons.append(_ids(group["node_ids" if "node_ids" in group else "gids"]))
        times.append(_times_ms(group["timestamps"], unit, hints))
        if len(neurons[-1]) != len(times[-1]):
            raise InputError(f"{group.name} has {len(neurons[-1]):,} ids, but {len(times[-1]):,} times")
        if name:
            code = labels["population"].setdefault(name, len(labels["population"]))
            populations.append(np.full(len(times[-1]), code, np.int32))
    named: dict[str, Ids] = {"population": np.concatenate(populations)} if "" not in groups else {}
    return Rows(np.concatenate(neurons), np.concatenate(times), named, 0, [], None, True)


def _nwb(file: Any, hints: Hints) -> Rows:
    units = file["units"]
    checks.require(
        "the number of units", units["id"].size, units["id"].size <= MOST_NEURONS, f"at most {MOST_NEURONS:,}"
    )
    ids, time_ms = _ids(units["id"]), _times_ms(units["spike_times"], "s", hints)
    counts = np.diff(_numbers(units["spike_times_index"]).astype(np.int64), prepend=0)
    if len(counts) != len(ids) or (counts < 0).any() or counts.sum() != len(time_ms) or len(set(ids)) < len(ids):
        raise InputError("its units' ids and spike_times_index do not fit their spike_times")
    notes = []
    if "intervals/trials" in file:
        notes.append("The NWB file's table of trials is not used: the session is taken as one trial.")
    if "obs_intervals" in units:
        notes.append("The units' obs_intervals are not used. Choose a time in which all were observed (--start-ms).")
    return Rows(np.repeat(ids, counts), time_ms, {}, None, notes, ids)
