"""Tables with one row a spike -> a recording. Several tables are parts of one run, or else one trial each."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.spike_file import require_few_enough
from .columns import Roles, ms_per_unit, required_roles
from .labels import NAMING_ROLES, Labels, require_no_split
from .recording import Hints, Ids, RecordedTrial, Recording, in_ms, spans

ID_RULE = "a whole number from 0 to 2,000,000,000"
_TELLING_ROWS = 2000


class Rows(NamedTuple):
    neuron: Ids
    time_ms: Floats
    """NaN in a row that only names a neuron or a trial."""
    named: dict[str, Ids]
    """The codes of `Labels`, for those of NAMING_ROLES that the table has."""
    first_id: int | None
    """As in a Recording."""
    notes: list[str]
    recorded: Ids | None = None
    """All neurons, silent ones too, if the file says."""
    counts_by_population: bool = False
    """Whether it is known that the ids begin anew in each population."""


def are_ids(values: Floats) -> Any:
    return (values >= 0) & (values <= 2e9) & (values == np.floor(values))


def times_in_ms(columns: Mapping[str, Any], scale: float, roles: Roles, hints: Hints) -> Floats:
    """With times in steps, NEST's offset is how long before the step's end the spike came."""
    time_ms = in_ms(columns["time"], scale)
    return time_ms - columns["offset"] if "offset" in roles.positions and hints.step_ms is not None else time_ms


def unused_note(roles: Roles) -> list[str]:
    """One of them may tell trials apart, under a name that is not known."""
    if not roles.unused or "trial" in roles.positions:
        return []
    listed = ", ".join(f"{name!r:.30}" for name in list(roles.unused.values())[:8])
    return [f"All rows are taken as one trial, since no column is called trial. Not used: {listed}."]


def rows_in_memory(table: Any, hints: Hints, labels: Labels) -> Rows:
    """From a DataFrame, or arrays by name: those of a `.npz` file, or the `events` of NEST's spike recorder."""
    names = list(table)
    header = [str(name) for name in hints.columns or names]
    if len(header) != len(names):
        raise InputError(f"--columns has {len(header)} names, but there are {len(names)} columns")
    roles = required_roles(header, "rename them")
    if hasattr(times := table[names[roles.positions["time"]]], "units") or hasattr(times, "dim"):
        raise InputError("its times carry a unit; divide them by it, as in monitor.t / ms")
    columns = {role: np.asarray(table[names[k]]) for role, k in roles.positions.items()}
    if columns["time"].dtype.kind == "M":
        raise InputError("its times are dates; subtract the start of each trial from them")
    if columns["time"].dtype.kind == "m":
        columns["time"], roles = columns["time"] / np.timedelta64(1, "ms"), roles._replace(unit="ms")
        hints = replace(hints, time_unit=None)
    scale = ms_per_unit(roles.unit, "ms" if roles.is_sonata else None, hints)
    for role, values in columns.items():
        name = header[roles.positions[role]]
        if values.ndim != 1 or len(values) != len(columns["neuron"]):
            raise InputError(f"{name} has shape {values.shape}, but each column must have one value a spike")
        if values.dtype.kind not in "iuf":
            try:
                columns[role] = values.astype(str if role in NAMING_ROLES else np.float64)
            except (TypeError, ValueError):
                raise InputError(f"{name} must hold numbers") from None
        elif role != "time":
            checks.require(name, values, np.isfinite(values), "a finite number")
    require_few_enough(len(columns["neuron"]))
    checks.require(header[roles.positions["neuron"]], columns["neuron"], are_ids(columns["neuron"]), ID_RULE)
    time_ms = times_in_ms(columns, scale, roles, hints)
    checks.require(header[roles.positions["time"]], time_ms, ~(abs(time_ms) > checks.MAX_MAGNITUDE), "a finite time")
    named = {role: labels.codes(role, columns[role]) for role in NAMING_ROLES if role in columns}
    unused = {name: np.asarray(table[names[k]]) for k, name in roles.unused.items()}
    unused = {name: Labels().codes(name, one.astype(str)) for name, one in unused.items() if _has_levels(one, time_ms)}
    require_no_split({"neuron": columns["neuron"], **named}, unused)
    first_id = 1 if header[roles.positions["neuron"]].startswith("sender") else 0 if roles.is_sonata else None
    return Rows(columns["neuron"].astype(np.int32), time_ms, named, first_id, unused_note(roles), None, roles.is_sonata)


def _has_levels(values: Any, time_ms: Floats) -> bool:
    """Whether it is a column whose first values repeat."""
    return values.shape == time_ms.shape and len(np.unique(values[:_TELLING_ROWS].astype(str))) < _TELLING_ROWS / 2


def joined(parts: list[Any]) -> Any:
    """The parts as one array. The list is emptied, so that they are not held twice for long."""
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    parts.clear()
    return whole


def recording_of(tables: dict[str, Rows], labels: Labels, as_trials: bool) -> Recording:
    """`tables` are by name, and are used up."""
    notes = list(dict.fromkeys(note for rows in tables.values() for note in rows.notes))
    neurons = {name: np.unique(rows.neuron) for name, rows in tables.items() if len(rows.neuron)}
    if not neurons:
        raise InputError(f"there are no spikes in {', '.join(list(tables)[:3])}{', ...' if len(tables) > 3 else ''}")
    first_id, *others = {tables[name].first_id for name in neurons}
    for role in NAMING_ROLES:
        having = [name for name in neurons if role in tables[name].named]
        if having and (len(having) < len(neurons) or (as_trials and role == "trial")):
            rule = "all the files must have one" if len(having) < len(neurons) else "--as-trials does not apply"
            raise InputError(f"{having[0]} has a column of {role}s, so {rule}")
    populations = _number_through(tables, labels["population"])
    if populations:
        neurons = {name: np.unique(tables[name].neuron) for name in neurons}
    listed = [rows.recorded for rows in tables.values() if rows.recorded is not None]
    names_silent, skipped = len(listed) == len(tables), list[str]()
    if as_trials:
        trials = [RecordedTrial(rows.neuron, rows.time_ms) for rows in tables.values()]
    else:
        _require_disjoint(neurons, tables, labels)
        named = {role: [tables[name].named[role] for name in neurons] for role in tables[next(iter(neurons))].named}
        columns = [list(parts) for parts in zip(*(tables.pop(name)[:2] for name in neurons), strict=True)]
        trials = [RecordedTrial(joined(columns[0]), joined(columns[1]))]
        if "trial" in named:
            condition = joined(named["condition"]) if "condition" in named else None
            place, numbers = labels.with_conditions(joined(named["trial"]), condition)
            trials, skipped = _split(trials.pop(), place), _skipped(numbers)
    if blank := sum(int(np.isnan(trial.time_ms).sum()) for trial in trials):
        if blank == sum(len(trial.time_ms) for trial in trials):
            raise InputError("no row has a time")
        notes.append(f"{blank:,} row(s) have no time. Their neuron and trial count as recorded, with no spike added.")
        timed = [~np.isnan(trial.time_ms) for trial in trials]
        trials = [RecordedTrial(one.neuron[kept], one.time_ms[kept]) for one, kept in zip(trials, timed, strict=True)]
    ids = np.unique(np.concatenate([*neurons.values(), *listed]))
    first_id = None if others else first_id
    return Recording(trials, ids, names_silent, first_id, (*notes, *skipped), bool(skipped), populations)


def _number_through(tables: dict[str, Rows], names: dict[Any, int]) -> dict[str, range] | None:
    """Where the ids begin anew in each population, it gives the tables ids that run on, and returns each one's."""
    having = {name: rows for name, rows in tables.items() if "population" in rows.named}
    ids = [
        np.unique(np.concatenate([rows.neuron[rows.named["population"] == code] for rows in having.values()]))
        for code in names.values()
    ]
    is_shared = bool(ids) and len(np.unique(np.concatenate(ids))) < sum(map(len, ids))
    if not ids or not (is_shared or all(rows.counts_by_population for rows in having.values())):
        return None
    edges = np.cumsum([0, *(int(own.max(initial=-1)) + 1 for own in ids)])
    checks.require("the neurons of all populations", int(edges[-1]), edges[-1] <= 2e9, "at most 2,000,000,000")
    for name, rows in having.items():
        tables[name] = rows._replace(neuron=rows.neuron + edges.astype(np.int32)[rows.named["population"]])
    shown = (f"{name:g}" if isinstance(name, float) else str(name) for name in names)
    return {name: range(low, high) for name, (low, high) in zip(shown, pairwise(edges.tolist()), strict=True)}


def _require_disjoint(neurons: dict[str, Ids], tables: dict[str, Rows], labels: Labels) -> None:
    """Two runs that were taken for the threads of one would double every rate."""
    if len(neurons) == 1:
        return

    def keys_of(rows: Rows) -> Ids:
        trial = rows.named["trial"].astype(np.int64) + len(labels["trial"]) * rows.named.get("condition", 0)
        return np.unique(trial << 32 | rows.neuron)

    keys = [keys_of(tables[name]) if "trial" in tables[name].named else ids for name, ids in neurons.items()]
    every, counts = np.unique(np.concatenate(keys), return_counts=True)
    if (counts > 1).any():
        shared = int(every[np.argmax(counts > 1)])
        first, second, *_ = (name for name, own in zip(neurons, keys, strict=True) if shared in own)
        remedy = "number their trials apart" if labels["trial"] else "if each is a trial, give --as-trials"
        raise InputError(
            f"neuron {shared % 2**32} is in both {first} and {second}, so they are not the threads of one run; {remedy}"
        )


def _split(whole: RecordedTrial, place: Ids) -> list[RecordedTrial]:
    if (place[1:] < place[:-1]).any():
        order = np.argsort(place, kind="stable")
        whole, place = RecordedTrial(whole.neuron[order], whole.time_ms[order]), place[order]
    edges = np.searchsorted(place, np.arange(place[-1] + 2, dtype=place.dtype))
    return [RecordedTrial(whole.neuron[low:high], whole.time_ms[low:high]) for low, high in pairwise(edges)]


def _skipped(labels: list[Any] | None) -> list[str]:
    numbers = np.sort(labels or [])
    if (numbers % 1).any() or not (np.diff(numbers) > 1).any():
        return []
    return [
        f"The trials are numbered {spans(numbers.astype(np.int64))}, and those between are left out. "
        "To count one that had no spike, give it a row with a neuron and no time."
    ]
