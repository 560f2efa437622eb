"""The table of units in an NWB file, and the times at which the file says that they were observed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ....sim import checks
from ....sim.checks import Flags, Floats
from ....sim.errors import InputError
from ....sim.io.spike_file import MOST_NEURONS, require_few_enough
from ...compare.populations import spans
from ..columns import ms_per_unit
from ..observed import checked_intervals, is_inside, outside
from ..recording import Hints, Ids, Observation
from ..table import Rows
from . import arrays

if TYPE_CHECKING:
    from h5py import Group


_QUALITIES = ("quality", "group", "label", "unit_quality", "cluster_group", "cluster_quality", "KSLabel")
"""The columns in which sorters and curators say whether a unit is a neuron."""


def rows_in_nwb(file: Any, hints: Hints) -> Rows:
    units, scale = file["units"], ms_per_unit("s", None, hints)
    n_units = units["id"].size
    checks.require("the number of units", n_units, n_units <= MOST_NEURONS, f"at most {MOST_NEURONS:,}")
    ids, time_ms = arrays.ids("units/id", units["id"]), arrays.times_ms("spike_times", units["spike_times"], scale)
    if len(np.unique(ids)) < len(ids):
        raise InputError("two of its units have the same id")
    neuron, notes = np.repeat(ids, _lengths(units, "spike_times")), list[str]()
    observed = _observations(units, ids)
    if "intervals/invalid_times" in file:
        observed.append(Observation(outside(_intervals_ms(file["intervals/invalid_times"]))))
    if "intervals/trials" in file:
        observed += _trials(_intervals_ms(file["intervals/trials"]), time_ms, notes)
    if (is_noise := _is_noise(units)).any():
        notes.append(f"The units that are marked as noise are left out: {spans(np.sort(ids[is_noise]))}.")
        kept = ~np.isin(neuron, ids[is_noise])
        ids, neuron, time_ms = ids[~is_noise], neuron[kept], time_ms[kept]
    return Rows(neuron, time_ms, notes=notes, recorded=ids, observed=tuple(observed))


def _lengths(units: "Group", column: str) -> Ids:
    """How many of a column's entries belong to each unit."""
    lengths = np.diff(arrays.numbers(f"{column}_index", units[f"{column}_index"]).astype(np.int64), prepend=0)
    if len(lengths) != units["id"].size or (lengths < 0).any() or lengths.sum() != len(units[column]):
        raise InputError(f"its units' ids and {column}_index do not fit their {column}")
    return lengths


def _intervals_ms(table: "Group") -> Floats:
    """Read a table of intervals as rows of start and end in ms. One without an end lasts to the end of the session."""
    starts, ends = (1000.0 * arrays.numbers(table.name, table[column]) for column in ("start_time", "stop_time"))
    return checked_intervals(table.name, starts, np.nan_to_num(ends, nan=np.inf, posinf=np.inf))


def _observations(units: "Group", ids: Ids) -> list[Observation]:
    """Read when each unit was observed, for the units that say. Those with equal intervals share an `Observation`."""
    if "obs_intervals" not in units or not units["obs_intervals"].size:
        return []
    require_few_enough(units["obs_intervals"].size)
    every_ms = 1000 * np.asarray(units["obs_intervals"], np.float64)
    sharing: dict[bytes, list[int]] = {}
    for unit, own_ms in zip(ids, np.split(every_ms, _lengths(units, "obs_intervals").cumsum()[:-1]), strict=True):
        if len(own_ms):
            sharing.setdefault(own_ms.tobytes(), []).append(unit)
    return [
        Observation(checked_intervals("obs_intervals", *np.frombuffer(own).reshape(-1, 2).T), np.array(neurons))
        for own, neurons in sharing.items()
    ]


def _trials(intervals_ms: Floats, time_ms: Floats, notes: list[str]) -> list[Observation]:
    """Take the trials for the only observed time if every spike lies within one, and otherwise add a note.

    Many sessions keep only the spikes of their trials, and do not say so.
    """
    if len(intervals_ms) and is_inside(time_ms, intervals_ms).all():
        return [Observation(intervals_ms)]
    notes.append("The NWB file has spikes between its trials too, so the session is taken as one trial.")
    return []


def _is_noise(units: "Group") -> Flags:
    is_noise = np.zeros(units["id"].size, np.bool_)
    for column in (units[name] for name in _QUALITIES if name in units):
        if column.shape == is_noise.shape and column.dtype.kind in "OS":
            is_noise |= [isinstance(one, bytes) and one.strip().lower() == arrays.NOISE.encode() for one in column[()]]
    return is_noise
