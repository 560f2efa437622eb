"""The times at which all chosen neurons were observed. Windows are counted in these alone."""

import numpy as np

from ...sim import checks
from ...sim.checks import Flags, Floats
from ...sim.errors import InputError
from ..compare.populations import spans
from .recording import Ids, RecordedTrial


def checked_intervals(name: str, starts_ms: Floats, ends_ms: Floats) -> Floats:
    """Return the intervals as sorted rows of start and end. Intervals that touch or overlap are merged.

    >>> checked_intervals("times", np.array([5.0, 0, 1]), np.array([6.0, 2, 3])).tolist()
    [[0.0, 3.0], [5.0, 6.0]]
    """
    if starts_ms.ndim != 1 or starts_ms.shape != ends_ms.shape:
        raise InputError(f"{name} must have one end for each start")
    checks.require(f"the end of {name}", ends_ms, ends_ms >= starts_ms, "at or after its start")
    order = np.argsort(starts_ms)
    starts_ms, reached_ms = starts_ms[order], np.maximum.accumulate(ends_ms[order])
    opens = starts_ms > np.append(-np.inf, reached_ms[:-1]) if len(order) else np.empty(0, np.bool_)
    return np.column_stack([starts_ms[opens], reached_ms[np.roll(opens, -1)]])


def outside(intervals_ms: Floats) -> Floats:
    """Return the intervals that cover all time outside the given sorted ones."""
    return np.concatenate([[-np.inf], intervals_ms.ravel(), [np.inf]]).reshape(-1, 2)


def is_inside(time_ms: Floats, intervals_ms: Floats) -> Flags:
    """Whether each time lies in one of the sorted intervals, ends included."""
    started = np.searchsorted(intervals_ms[:, 0], time_ms, side="right")
    return started > np.searchsorted(intervals_ms[:, 1], time_ms, side="left")


def observed_intervals(trial: RecordedTrial, ids: Ids, start_ms: float, end_ms: float) -> Floats:
    """Return the intervals between `start_ms` and `end_ms` in which every one of `ids` was observed.

    All times are on the clock of the trial's `time_ms`.
    """
    concerning = [one for one in trial.observed if one.neurons is None or np.isin(one.neurons, ids).any()]
    every = [np.array([[start_ms, max(start_ms, end_ms)]]), *(one.intervals_ms for one in concerning)]
    starts, ends = np.sort(np.concatenate(every), axis=0).T
    edges = np.unique(np.append(starts, ends))
    n_open = np.searchsorted(starts, edges[:-1], side="right") - np.searchsorted(ends, edges[:-1], side="right")
    shared = n_open == len(every)
    return np.column_stack([edges[:-1][shared], edges[1:][shared]])


def observed_parts(
    trials: list[RecordedTrial], ids: Ids, start_ms: float, ends_ms: Floats, notes: list[str]
) -> list[RecordedTrial]:
    """Make a trial of each interval, between `start_ms` and a trial's end, in which all of `ids` were observed."""
    parts, whole_ms = [], 0.0
    for trial, end_ms in zip(trials, ends_ms, strict=True):
        whole_ms += max(end_ms - start_ms, 0)
        order = np.argsort(trial.time_ms, kind="stable")
        neuron, time_ms = trial.neuron[order], trial.time_ms[order]
        for low, high in observed_intervals(trial, ids, trial.zero_ms + start_ms, trial.zero_ms + end_ms):
            inside = slice(*np.searchsorted(time_ms, [np.nextafter(low, -np.inf), high]))
            parts.append(RecordedTrial(neuron[inside], time_ms[inside], high - low, low))
    if not parts:
        raise InputError(
            f"the file says that there is no time from {start_ms:,g} to {ends_ms.max():,g} ms at which all of neurons "
            f"{spans(ids)} were observed; choose fewer with --neurons, or check --start-ms and --duration-ms"
        )
    if (observed_ms := sum(part.duration_ms or 0 for part in parts)) < whole_ms * (1 - 1e-9):
        notes.append(
            f"The file says that all these neurons were observed for {observed_ms:,g} of {whole_ms:,g} ms, in "
            f"{len(parts):,} interval(s). Only that time is counted, and each interval as a trial."
        )
    return parts
