"""Tables with one row a spike -> a recording. Several tables are parts of one run, or else one trial each."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.spike_file import require_few_enough
from .columns import Roles, ms_per_unit, required_roles
from .recording import Hints, Ids, RecordedTrial, Recording, in_ms, spans

ID_RULE = "a whole number from 0 to 2,000,000,000"

Labels = dict[str | float, int]
"""The name or number of each trial -> its code, in the order of first appearance."""


class Rows(NamedTuple):
    neuron: Ids
    time_ms: Floats
    """NaN in a row that only names a neuron or a trial."""
    trial: Ids | None
    """Codes of `Labels`."""
    from_nest: bool
    notes: list[str]


def are_ids(values: Floats) -> Any:
    return (values >= 0) & (values <= 2e9) & (values == np.floor(values))


def trial_codes(values: Any, labels: Labels) -> Ids:
    distinct, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    codes = np.empty(len(distinct), np.int32)
    for k in np.argsort(first):
        codes[k] = labels.setdefault(distinct[k].item(), len(labels))
    return codes[inverse]


def times_in_ms(columns: Mapping[str, Any], scale: float, roles: Roles, hints: Hints) -> Floats:
    """With times in steps, NEST's offset is how long before the step's end the spike came."""
    time_ms = in_ms(columns["time"], scale)
    return time_ms - columns["offset"] if "offset" in roles.positions and hints.step_ms is not None else time_ms


def unused_note(roles: Roles) -> list[str]:
    """One of them may tell trials apart, under a name that is not known."""
    if not roles.unused or "trial" in roles.positions:
        return []
    listed = ", ".join(f"{name!r:.30}" for name in roles.unused[:8])
    return [f"All rows are taken as one trial, since no column is called trial. Not used: {listed}."]


def rows_in_memory(table: Any, hints: Hints, labels: Labels) -> Rows:
    """From a DataFrame, or arrays by name: those of a `.npz` file, or the `events` of NEST's spike recorder."""
    names = list(table)
    header = [str(name) for name in hints.columns or names]
    if len(header) != len(names):
        raise InputError(f"--columns has {len(header)} names, but there are {len(names)} columns")
    roles = required_roles(header, "rename them")
    scale = ms_per_unit(roles.unit, None, hints)
    if hasattr(times := table[names[roles.positions["time"]]], "units") or hasattr(times, "dim"):
        raise InputError("its times carry a unit; divide them by it, as in monitor.t / ms")
    columns = {role: np.asarray(table[names[k]]) for role, k in roles.positions.items()}
    for role, values in columns.items():
        name = header[roles.positions[role]]
        if values.ndim != 1 or len(values) != len(columns["neuron"]):
            raise InputError(f"{name} has shape {values.shape}, but each column must have one value a spike")
        if values.dtype.kind not in "iuf":
            try:
                columns[role] = values.astype(str if role == "trial" else np.float64)
            except (TypeError, ValueError):
                raise InputError(f"{name} must hold numbers") from None
        elif role != "time":
            checks.require(name, values, np.isfinite(values), "a finite number")
    require_few_enough(len(columns["neuron"]))
    checks.require(header[roles.positions["neuron"]], columns["neuron"], are_ids(columns["neuron"]), ID_RULE)
    time_ms = times_in_ms(columns, scale, roles, hints)
    checks.require(header[roles.positions["time"]], time_ms, ~(abs(time_ms) > checks.MAX_MAGNITUDE), "a finite time")
    trial = trial_codes(columns["trial"], labels) if "trial" in columns else None
    from_nest = header[roles.positions["neuron"]].startswith("sender")
    return Rows(columns["neuron"].astype(np.int32), time_ms, trial, from_nest, unused_note(roles))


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
    first_id = 1 if all(tables[name].from_nest for name in neurons) else None
    with_trials = [name for name in neurons if tables[name].trial is not None]
    if with_trials and (as_trials or len(with_trials) < len(neurons)):
        rule = "--as-trials does not apply" if as_trials else "all the files must have one"
        raise InputError(f"{with_trials[0]} has a column of trials, so {rule}")
    skipped: list[str] = []
    if as_trials:
        trials = [RecordedTrial(rows.neuron, rows.time_ms) for rows in tables.values()]
    else:
        _require_disjoint(neurons, tables)
        columns = [list(parts) for parts in zip(*(tables.pop(name)[:3] for name in neurons), strict=True)]
        trials = [RecordedTrial(joined(columns[0]), joined(columns[1]))]
        if with_trials:
            trials, skipped = _split(trials.pop(), joined(columns[2]), labels), _skipped(labels)
    if blank := sum(int(np.isnan(trial.time_ms).sum()) for trial in trials):
        if blank == sum(len(trial.time_ms) for trial in trials):
            raise InputError("no row has a time")
        notes.append(f"{blank:,} row(s) have no time. Their neuron and trial count as recorded, with no spike added.")
        trials = [RecordedTrial(*(part[~np.isnan(trial.time_ms)] for part in trial[:2])) for trial in trials]
    ids = np.unique(np.concatenate(list(neurons.values())))
    return Recording(trials, ids, False, first_id, (*notes, *skipped), bool(skipped))


def _require_disjoint(neurons: dict[str, Ids], tables: dict[str, Rows]) -> None:
    """Two runs that were taken for the threads of one would double every rate."""
    if len(neurons) == 1:
        return
    keys = [
        ids if (trial := tables[name].trial) is None else np.unique(trial.astype(np.int64) << 32 | tables[name].neuron)
        for name, ids in neurons.items()
    ]
    every, counts = np.unique(np.concatenate(keys), return_counts=True)
    if (counts > 1).any():
        shared = int(every[np.argmax(counts > 1)])
        first, second, *_ = (name for name, own in zip(neurons, keys, strict=True) if shared in own)
        remedy = "if each is a trial, give --as-trials" if tables[first].trial is None else "number their trials apart"
        raise InputError(
            f"neuron {shared % 2**32} is in both {first} and {second}, so they are not the threads of one run; {remedy}"
        )


def _split(whole: RecordedTrial, codes: Ids, labels: Labels) -> list[RecordedTrial]:
    """In the order of the trials' numbers, or for names in that of their first rows."""
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        whole, codes = RecordedTrial(whole.neuron[order], whole.time_ms[order]), codes[order]
    edges = np.searchsorted(codes, np.arange(len(labels) + 1, dtype=codes.dtype))
    trials = [RecordedTrial(whole.neuron[low:high], whole.time_ms[low:high]) for low, high in pairwise(edges)]
    named = any(isinstance(label, str) for label in labels)
    return trials if named else [trials[labels[label]] for label in sorted(labels)]


def _skipped(labels: Labels) -> list[str]:
    numbers = np.sort([label for label in labels if not isinstance(label, str) and label % 1 == 0])
    if len(numbers) < len(labels) or not (np.diff(numbers) > 1).any():
        return []
    return [
        f"The trials are numbered {spans(numbers.astype(np.int64))}, and those between are left out. "
        "To count one that had no spike, give it a row with a neuron and no time."
    ]
