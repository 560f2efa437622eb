"""Makes a recording of tables with one row a spike. Several tables are parts of one run, or else one trial each."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ..compare.populations import spans
from .columns import Roles
from .labels import NAMING_ROLES, TRIAL_ROLES, Labels
from .recording import Hints, Ids, Observation, RecordedPopulation, RecordedTrial, Recording, in_ms

ID_RULE = "a whole number from 0 to 2,000,000,000"


class Rows(NamedTuple):
    """The spikes of one file or table, in the form that every reader gives."""

    neuron: Ids
    time_ms: Floats
    """The time of each spike. It is NaN in a row that only names a neuron or a trial."""
    named: Mapping[str, Ids] = MappingProxyType({})
    """Each row's code from `Labels`, for each of the `NAMING_ROLES` that the table has."""
    first_id: int | None = None
    """The id of the first neuron, as in a `Recording`."""
    notes: Sequence[str] = ()
    recorded: Ids | None = None
    """The ids of all recorded neurons, silent ones too, if the file lists them."""
    recorded_in: Ids | None = None
    """The code of the population of each neuron in `recorded`."""
    counts_by_population: bool = False
    """Whether it is known that the ids begin anew in each population."""
    duration_ms: float | None = None
    observed: tuple[Observation, ...] = ()
    recorder: str | None = None
    """The name of the NEST recorder that wrote the file."""


def are_ids(values: Floats) -> Any:
    return (values >= 0) & (values <= 2e9) & (values == np.floor(values))


def times_in_ms(columns: Mapping[str, Any], scale: float, roles: Roles, hints: Hints) -> Floats:
    """Return the spike times in ms. If they count steps, subtract NEST's offset of each spike from its step's end."""
    time_ms = in_ms(columns["time"], scale)
    return time_ms - columns["offset"] if "offset" in roles.positions and hints.step_ms is not None else time_ms


def unused_note(roles: Roles) -> list[str]:
    """Return a note on the unused columns of a table without trials, since one may mark trials under another name."""
    if not roles.unused or "trial" in roles.positions:
        return []
    listed = ", ".join(f"{name!r:.30}" for name in list(roles.unused.values())[:8])
    return [f"All rows are taken as one trial, since no column is called trial. Not used: {listed}."]


def joined(parts: list[Any]) -> Any:
    """The parts as one array. The list is emptied, so that they are not held twice for long."""
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    parts.clear()
    return whole


def recording_of(tables: dict[str, Rows], labels: Labels, as_trials: bool) -> Recording:
    """Join tables, given by name, into one recording. Entries are removed from `tables` to save memory."""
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
    populations, counts_anew = _populations(tables, labels["population"])
    if counts_anew:
        neurons = {name: np.unique(tables[name].neuron) for name in neurons}
    listed = [rows.recorded for rows in tables.values() if rows.recorded is not None]
    names_silent, recorders, skipped = len(listed) == len(tables), _recorders(tables, neurons), list[str]()
    if as_trials:
        trials = [RecordedTrial(*one[:2], one.duration_ms, observed=one.observed) for one in tables.values()]
    else:
        _require_disjoint(neurons, tables, labels)
        trials, skipped = _trials_of_one_run(tables, list(neurons), labels)
    ids = np.unique(np.concatenate([*neurons.values(), *listed]))
    return Recording(
        _without_blank_rows(trials, notes),
        ids,
        names_silent,
        None if others else first_id,
        notes=(*notes, *skipped),
        skips_trials=bool(skipped),
        populations=populations,
        counts_anew=counts_anew,
        recorders=recorders,
    )


def _trials_of_one_run(
    tables: dict[str, Rows], with_spikes: list[str], labels: Labels
) -> tuple[list[RecordedTrial], list[str]]:
    """Join the tables of one run and split them into trials. Also return a note if the trials' numbers have gaps."""
    duration_ms = min((rows.duration_ms for rows in tables.values() if rows.duration_ms is not None), default=None)
    observed = tuple(one for rows in tables.values() for one in rows.observed)
    named = {role: [tables[name].named[role] for name in with_spikes] for role in tables[with_spikes[0]].named}
    columns = [list(parts) for parts in zip(*(tables.pop(name)[:2] for name in with_spikes), strict=True)]
    trials = [RecordedTrial(joined(columns[0]), joined(columns[1]), duration_ms, observed=observed)]
    if "trial" not in named:
        return trials, []
    order = labels.trial_order({role: joined(named[role]) for role in TRIAL_ROLES if role in named})
    trials = _split(trials.pop(), order.place)
    conditions = order.conditions or [None] * len(trials)
    return [one._replace(condition=name) for one, name in zip(trials, conditions, strict=True)], _skipped(order.numbers)


def _without_blank_rows(trials: list[RecordedTrial], notes: list[str]) -> list[RecordedTrial]:
    if not (blank := sum(int(np.isnan(trial.time_ms).sum()) for trial in trials)):
        return trials
    if blank == sum(len(trial.time_ms) for trial in trials):
        raise InputError("no row has a time")
    notes.append(f"{blank:,} row(s) have no time. Their neuron and trial count as recorded, with no spike added.")
    timed = [~np.isnan(trial.time_ms) for trial in trials]
    return [
        one._replace(neuron=one.neuron[kept], time_ms=one.time_ms[kept])
        for one, kept in zip(trials, timed, strict=True)
    ]


def _recorders(tables: dict[str, Rows], neurons: dict[str, Ids]) -> tuple[Ids, ...]:
    by_recorder: dict[str | None, list[Ids]] = {}
    for name, ids in neurons.items():
        by_recorder.setdefault(tables[name].recorder, []).append(ids)
    return tuple(np.unique(np.concatenate(parts)) for parts in by_recorder.values())


def _populations(tables: dict[str, Rows], names: dict[Any, int]) -> tuple[tuple[RecordedPopulation, ...], bool]:
    """Return the populations, and whether the ids begin anew in each.

    If they do, the ids in `tables` are shifted so that each population follows the one before.
    """
    having = {name: rows for name, rows in tables.items() if "population" in rows.named}
    if not having:
        return (), False
    ids = [np.unique(np.concatenate([_members(rows, code) for rows in having.values()])) for code in names.values()]
    is_shared = len(np.unique(np.concatenate(ids))) < sum(map(len, ids))
    counts_anew = is_shared or all(rows.counts_by_population for rows in having.values())
    shifts = np.cumsum([0, *(int(own.max(initial=-1)) + 1 if counts_anew else 0 for own in ids)])
    checks.require("the neurons of all populations", int(shifts[-1]), shifts[-1] <= 2e9, "at most 2,000,000,000")
    for name, rows in having.items() if shifts.any() else ():
        tables[name] = _shifted(rows, shifts.astype(np.int32))
    shown = [f"{name:g}" if isinstance(name, float) else str(name) for name in names]
    populations = zip(shown, ids, shifts.tolist(), strict=False)
    return tuple(RecordedPopulation(name, own + shift, shift) for name, own, shift in populations), counts_anew


def _members(rows: Rows, population: int) -> Ids:
    if rows.recorded is not None and rows.recorded_in is not None:
        return rows.recorded[rows.recorded_in == population]
    return np.unique(rows.neuron[rows.named["population"] == population])


def _shifted(rows: Rows, shifts: Ids) -> Rows:
    if rows.recorded is not None and rows.recorded_in is not None:
        rows = rows._replace(recorded=rows.recorded + shifts[rows.recorded_in])
    return rows._replace(neuron=rows.neuron + shifts[rows.named["population"]])


def _require_disjoint(neurons: dict[str, Ids], tables: dict[str, Rows], labels: Labels) -> None:
    """Refuse tables that share a neuron in one trial. Two runs taken for the threads of one would double every rate."""
    if len(neurons) == 1:
        return

    def keys_of(rows: Rows) -> Ids:
        return np.unique(labels.combined(rows.named, TRIAL_ROLES) << 32 | rows.neuron)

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
