"""Counts a recording's chosen neurons in whole windows, with a note on all that is left out or assumed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.axes import BIN_MS, N_BINS, STRETCH_MS
from ...sim.checks import Flags, Floats, Indices
from ...sim.errors import InputError
from ...sim.io.spike_file import MOST_NEURONS
from ...sim.model import LinearReadout
from ...sim.reaction_times import reaction_times
from ...sim.spikes import Counts, Spikes, window_index
from ..compare.plan import MOST_COUNTS
from ..compare.populations import spans
from ..statistics.grouping import BLOCK_MS, uneven_groups
from ..statistics.sample import CountSample
from ..statistics.stretches import Stretches
from .conditions import in_rounds
from .observed import observed_intervals, observed_parts
from .recording import TELLING_SILENCE, Ids, RecordedTrial, Recording
from .table import ID_RULE, are_ids

_CHUNK = 1_000_000
_RASTER_MS = 1000.0
_TELLING_SDS = 5
_HIGHEST_RATE_HZ = 1000


class Span(NamedTuple):
    """The part of each trial to count in, from `start_ms` to `duration_ms`. Both count from the trial's time 0."""

    start_ms: float
    duration_ms: float | None


class Counted(NamedTuple):
    counts: Counts
    """`[trial, condition, window, neuron]`. Without a protocol all windows stand in a row, as one trial."""
    samples: list[CountSample]
    trials: int
    duration_s: float
    raster: Spikes
    notes: list[str]


def checked_span(start_ms: Any, duration_ms: Any) -> Span:
    start_ms = checks.number("start_ms", start_ms)
    if duration_ms is not None:
        duration_ms = checks.positive("duration_ms", duration_ms)
        checks.require("start_ms", start_ms, start_ms < duration_ms, f"before the end, duration_ms ({duration_ms:g})")
    return Span(start_ms, duration_ms)


def checked_ids(neurons: Any) -> Ids | None:
    if neurons is None:
        return None
    if not hasattr(neurons, "__len__") or not 0 < len(neurons) <= MOST_NEURONS:
        raise InputError(f"neurons must be a list or a range of 1 to {MOST_NEURONS:,} ids")
    ids = checks.real_array("neurons", sorted(neurons) if isinstance(neurons, set) else neurons)
    checks.require("neurons", ids, are_ids(ids), ID_RULE)
    return np.unique(ids).astype(np.int64)


def require_recorded(ids: Ids, recording: Recording) -> None:
    absent = np.setdiff1d(ids, recording.ids)
    if len(absent) == len(ids) or (len(absent) and recording.names_silent):
        raise InputError(f"--neurons has {spans(absent)}, but the spikes are of neurons {spans(recording.ids)}")


def columns_of(pair: Sequence[int] | None, ids: Ids) -> tuple[int, int] | None:
    if pair is None:
        return None
    named = checks.real_array("pair", pair)
    if named.shape != (2,) or named[0] == named[1] or not np.isin(named, ids).all():
        raise InputError(f"the pair must be two different neurons among those recorded, {spans(ids)}")
    first, second = np.searchsorted(ids, named).tolist()
    return first, second


def in_observed_time(recording: Recording, ids: Ids, window_ms: float, span: Span) -> tuple[Recording, Span]:
    """Keep only the time in which all of `ids` were observed, if the source says when that was.

    Each observed interval within the span becomes a trial. Return that recording and the span to count in it.
    """
    if not any(trial.observed for trial in recording.trials):
        return recording, span
    notes, ends_ms = list(recording.notes), _stated_ends_ms(recording.trials, span)
    for k in np.flatnonzero(np.isnan(ends_ms)):
        trial = recording.trials[k]
        intervals_ms = observed_intervals(trial, ids, -np.inf, np.inf)
        ends_ms[k] = intervals_ms[:, 1].max(initial=trial.zero_ms) - trial.zero_ms
        if np.isinf(ends_ms[k]):
            ends_ms[k] = trial.time_ms.max(initial=trial.zero_ms) - trial.zero_ms
            notes.append(_unknown_duration(ends_ms[k]))
    parts = observed_parts(recording.trials, ids, span.start_ms, ends_ms, notes)
    if (longest_ms := max(part.duration_ms or 0 for part in parts)) < window_ms * (1 - 1e-9):
        raise InputError(
            f"the longest time in which all the neurons were observed is {longest_ms:g} ms, which holds no window of "
            f"{window_ms:g} ms; take a shorter window, or choose fewer neurons with --neurons"
        )
    return recording._replace(trials=parts, notes=tuple(notes)), Span(0.0, None)


def _unknown_duration(last_ms: float) -> str:
    return f"The duration is not known, so the last spike, at {last_ms:,g} ms, is taken as the end (--duration-ms)."


def count_windows(recording: Recording, ids: Ids, window_ms: float, span: Span) -> Counted:
    """Count the spikes of `ids` in successive whole windows, from the start of the span to the end of each trial."""
    notes: list[str] = []
    ends_ms = _ends_ms(recording.trials, window_ms, span, notes)
    if (size := np.maximum(ends_ms - span.start_ms, 0).sum() / window_ms * len(ids)) > MOST_COUNTS:
        raise InputError(
            f"{window_ms:g} ms windows up to {ends_ms.max():,g} ms give {size:.2g} counts (windows x neurons), but the "
            f"limit is {MOST_COUNTS:,}; take longer windows, fewer --neurons, or --start-ms and --duration-ms"
        )
    lengths = np.maximum(window_index(ends_ms, window_ms, span.start_ms), 0)
    if lengths.sum() < 2:
        raise InputError(
            f"from {span.start_ms:g} to {ends_ms.max():g} ms there are {lengths.sum()} whole window(s) of "
            f"{window_ms:g} ms, but a variance needs two; check the window, the time unit and --duration-ms"
        )
    counts: Counts = np.zeros((lengths.sum(), len(ids)), np.int32)
    firsts, early, late = lengths.cumsum() - lengths, 0, 0
    for trial, first, length in zip(recording.trials, firsts, lengths, strict=True):
        for column, time_ms in _chosen(trial, ids):
            window = window_index(time_ms, window_ms, trial.zero_ms + span.start_ms)
            kept = (window >= 0) & (window < length)
            np.add.at(counts.reshape(-1), (first + window[kept]) * len(ids) + column[kept], np.int32(1))
            early, late = early + int((window < 0).sum()), late + int((window >= length).sum())
    if early:
        notes.append(f"{early:,} spike(s) before {span.start_ms:,g} ms are left out (--start-ms).")
    if (rest_ms := (ends_ms - span.start_ms - lengths * window_ms).max()) > 1e-6 * window_ms:
        where = f"of {rest_ms:.4g} ms" if len(lengths) == 1 else f"of up to {rest_ms:.4g} ms in a trial"
        notes.append(f"An incomplete last window {where} is left out; {late:,} spike(s) follow the last whole one.")
    elif late:
        notes.append(f"{late:,} spike(s) at or after the end are left out.")
    if not lengths.all():
        notes.append(f"{np.count_nonzero(lengths == 0):,} trial(s) have no whole window, and are left out.")
    sample = CountSample(counts, window_ms, uneven_groups(lengths[lengths > 0], window_ms))
    notes += _doubts(sample, counts.sum(axis=1), firsts[lengths > 0]) + _repeats(recording.trials)
    shown = int(np.argmax(lengths > 0))
    raster = _raster(recording.trials[shown], ids, span.start_ms, min(lengths[shown] * window_ms, _RASTER_MS))
    return Counted(counts[None, None], [sample], int((lengths > 0).sum()), sample.duration_s, raster, notes)


def tally_stretches(recording: Recording, ids: Ids, span: Span, stretches: Stretches) -> Stretches:
    """Add the successive whole stretches (5 s) of each trial to `stretches`, until it has enough, and return it."""
    lengths = np.maximum(window_index(_ends_ms(recording.trials, STRETCH_MS, span, []), STRETCH_MS, span.start_ms), 0)
    for trial, length in zip(recording.trials, lengths, strict=True):
        zero_ms = trial.zero_ms + span.start_ms
        # A long trial is gone through in a few passes, each of which holds a small part of its spikes.
        at_once = max(int(length * _CHUNK / max(len(trial.neuron), 1)), 1)
        for first in range(0, length, at_once):
            if not stretches.wants_more:
                return stretches
            parts = [(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))]
            for column, time_ms in _chosen(trial, ids, _near(zero_ms + first * STRETCH_MS, at_once * STRETCH_MS)):
                parts.append((column, time_ms, window_index(time_ms, BIN_MS, zero_ms)))
            column, time_ms, bins = map(np.concatenate, zip(*parts, strict=True))
            for k in range(first, min(first + at_once, length)):
                inside = (bins >= k * N_BINS) & (bins < (k + 1) * N_BINS)
                stretches.add(column[inside], time_ms[inside], bins[inside] - k * N_BINS)
    return stretches


def _near(start_ms: float, duration_ms: float) -> tuple[float, float]:
    """Return a start and an end with 1 ms of margin, so that `window_index` alone decides about spikes on the edges."""
    return start_ms - 1, start_ms + duration_ms + 1


def count_reads(
    recording: Recording, ids: Ids, window_ms: float, span: Span, read_ms: Floats, n_conditions: int
) -> Counted:
    """Count the spikes of `ids` in the windows that end at a protocol's reads. Its time 0 is `span.start_ms`."""
    notes: list[str] = []
    trials = in_rounds(recording, n_conditions, notes)
    n_trials, needed_ms = len(trials) // n_conditions, span.start_ms + read_ms[-1]
    if (size := n_trials * n_conditions * len(read_ms) * len(ids)) > MOST_COUNTS:
        raise InputError(f"the trials give {size:,} counts, but the limit is {MOST_COUNTS:,}; take fewer --neurons")
    stated = _stated_ends_ms(trials, span)
    if (stated < needed_ms - 1e-9 * abs(needed_ms)).any():
        raise InputError(f"a trial ends at {np.nanmin(stated):g} ms, before the protocol's last read at {needed_ms:g}")
    counts: Counts = np.zeros((n_trials, n_conditions, len(read_ms), len(ids)), np.int32)
    for k, trial in enumerate(trials):
        _require_observed(trial, ids, trial.zero_ms + span.start_ms + read_ms, window_ms)
        for column, time_ms in _chosen(trial, ids):
            for read, end_ms in enumerate(trial.zero_ms + span.start_ms + read_ms):
                inside = window_index(time_ms, window_ms, end_ms - window_ms) == 0
                counts[*divmod(k, n_conditions), read] += np.bincount(column[inside], minlength=len(ids))
    notes += _repeats(trials)
    if np.isnan(stated).any():
        notes.append(f"Each trial is taken to last until the last read, at {needed_ms:,g} ms.")
    grouping = uneven_groups(np.ones(n_trials, np.int64), window_ms)
    samples = [CountSample(counts[:, k, read], window_ms, grouping) for k, read in np.ndindex(counts.shape[1:3])]
    raster = _raster(trials[0], ids, span.start_ms, float(read_ms[-1]))
    return Counted(counts, samples, len(trials), len(trials) * float(read_ms[-1]) / 1000, raster, notes)


def race_outcomes(recording: Recording, ids: Ids, span: Span, readout: LinearReadout, n_conditions: int) -> Floats:
    """The reaction times `[trial, condition, row]` at the readout's bound. `ids` are of all the model's neurons."""
    bound = readout.bound
    assert bound is not None
    outcomes, first_ms = [], max(bound.start_ms - (bound.window_ms or 0.0), 0.0)
    for trial in in_rounds(recording, n_conditions, []):
        _require_observed(trial, ids, np.array([trial.zero_ms + span.start_ms + bound.end_ms]), bound.end_ms - first_ms)
        outcomes.append(reaction_times(_raster(trial, ids, span.start_ms, bound.end_ms), readout))
    return np.reshape(outcomes, (-1, n_conditions, len(readout.weights)))


def _require_observed(trial: RecordedTrial, ids: Ids, ends_ms: Floats, window_ms: float) -> None:
    for end_ms in ends_ms if trial.observed else ():
        if np.diff(observed_intervals(trial, ids, end_ms - window_ms, end_ms)).sum() < window_ms * (1 - 1e-9):
            raise InputError(
                f"the file says that a trial's neurons were not observed in all of the window that ends at {end_ms:g} "
                "ms; leave that trial out, or choose other neurons with --neurons"
            )


def _chosen(
    trial: RecordedTrial, ids: Ids, between_ms: tuple[float, float] | None = None
) -> Iterator[tuple[Any, Floats]]:
    """Yield the spikes of `ids` in chunks, as their neurons' positions in `ids` and their times in ms."""
    is_unbroken = ids[-1] - ids[0] == len(ids) - 1
    for start in range(0, len(trial.neuron), _CHUNK):
        neuron, time_ms = (part[start : start + _CHUNK] for part in trial[:2])
        if between_ms is not None:
            inside = (time_ms >= between_ms[0]) & (time_ms <= between_ms[1])
            neuron, time_ms = neuron[inside], time_ms[inside]
        column = neuron - ids[0] if is_unbroken else np.searchsorted(ids, neuron)
        kept = ids.take(column, mode="clip") == neuron
        yield column[kept], time_ms[kept]


def _stated_ends_ms(trials: list[RecordedTrial], span: Span) -> Floats:
    """Return the end of each trial as the user or the source states it, and NaN where neither does."""
    own = np.array([np.nan if trial.duration_ms is None else trial.duration_ms for trial in trials])
    if span.duration_ms is None:
        return own
    if span.duration_ms > np.nan_to_num(own, nan=np.inf).max() * (1 + 1e-9):
        raise InputError(f"duration_ms is {span.duration_ms:g}, but the spikes were recorded for {own.max():g} ms")
    return np.fmin(own, span.duration_ms)


def _ends_ms(trials: list[RecordedTrial], window_ms: float, span: Span, notes: list[str]) -> Floats:
    """Return the end of each trial, and add notes on long silences.

    An end that is not stated is taken from the last spike. The spikes of all neurons, chosen or not, are used for that.
    """
    n_spikes = np.array([len(trial.time_ms) for trial in trials])
    first_ms, last_ms = (
        np.array([pick(trial.time_ms) - trial.zero_ms if len(trial.time_ms) else np.nan for trial in trials])
        for pick in (np.min, np.max)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        pace = np.where(n_spikes > TELLING_SILENCE, n_spikes / (last_ms - first_ms), np.nan)

    def is_telling(silence_ms: Floats) -> Flags:
        return (silence_ms >= window_ms) & (np.where(np.isfinite(pace), pace, 0) * silence_ms > TELLING_SILENCE)

    if is_telling(first_ms - span.start_ms).any():
        when = np.max(first_ms[is_telling(first_ms - span.start_ms)])
        advice = "If the recording began later, give --start-ms."
        if len(trials) > 1:
            advice += " Times count from each trial's start."
        notes.append(f"A trial has no spike before {when:,g} ms. {advice}")
    stated = _stated_ends_ms(trials, span)
    if (stopped := is_telling(stated - last_ms)).any():
        when, end = last_ms[stopped][0], stated[stopped][0]
        notes.append(f"A trial has no spike from {when:,g} ms to its end at {end:,g}. Check duration and time unit.")
    if not (unknown := np.isnan(stated)).any():
        return stated
    if not n_spikes.any():
        raise InputError("there is no spike from which to tell the duration; give --duration-ms")
    end = float(np.nanmax(last_ms))
    if (is_telling(end - last_ms) & unknown).any():
        notes.append(
            f"The trials seem to differ in length, so each ends at its last spike ({np.nanmin(last_ms):,g} to "
            f"{end:,g} ms). If they are equally long, give --duration-ms."
        )
        return np.where(unknown, np.nan_to_num(last_ms), stated)
    notes.append(_unknown_duration(end))
    return np.where(unknown, end, stated)


def _doubts(sample: CountSample, totals: Indices, firsts: Indices) -> list[str]:
    """Return warnings of an initial transient, of an implausibly high rate, and of error bars from short blocks.

    `totals` is each window's count summed over the neurons, and `firsts` is the index of each trial's first window.
    """
    notes = []
    if len(later := np.delete(totals, firsts)) >= 9:
        opening, usual = totals[firsts].mean(), later.mean()
        if abs(opening - usual) > _TELLING_SDS * max(later.std(ddof=1), 1) * np.sqrt(1 / len(firsts) + 1 / len(later)):
            notes.append(
                f"The first window holds {opening:,.4g} spikes, and later ones {usual:,.4g} on average. "
                "If that is a transient, leave it out with --start-ms."
            )
    if (rate := sample.spikes.max() / sample.duration_s) > _HIGHEST_RATE_HZ:
        notes.append(f"A neuron fires at {rate:,.0f} Hz. Check the time unit, and that trials are told apart.")
    if not sample.grouping.of_whole_trials and (block_ms := 1000 * sample.duration_s / sample.n_groups) < BLOCK_MS:
        notes.append(
            f"The error bars come from {sample.n_groups} blocks of only {block_ms:.3g} ms, "
            "so they are too small if the activity is correlated over that time."
        )
    return notes


def _repeats(trials: list[RecordedTrial]) -> list[str]:
    """Return a note if a neuron has two spikes at one time, as from a recorder connected twice or a doubled file.

    In a trial with very many spikes, only some of them are searched.
    """
    for trial in trials:
        stride = 1 + len(trial.neuron) // _CHUNK
        some = trial.neuron % stride == trial.neuron[:1] % stride
        neuron, time_ms = trial.neuron[some][: 2 * _CHUNK], trial.time_ms[some][: 2 * _CHUNK]
        order = np.lexsort((time_ms, neuron))
        if (twice := order[1:][(np.diff(neuron[order]) == 0) & (np.diff(time_ms[order]) == 0)]).size:
            who, when = neuron[twice[0]], time_ms[twice[0]]
            return [f"Neuron {who} has two spikes at {when:,g} ms. Such repeats are all counted."]
    return []


def _raster(trial: RecordedTrial, ids: Ids, start_ms: float, duration_ms: float) -> Spikes:
    neurons, times = [np.empty(0, np.int32)], [np.empty(0)]
    zero_ms = trial.zero_ms + start_ms
    for column, time_ms in _chosen(trial, ids, _near(zero_ms, duration_ms)):
        kept = window_index(time_ms, duration_ms, zero_ms) == 0
        neurons.append(column[kept].astype(np.int32))
        times.append(time_ms[kept] - zero_ms)
    return Spikes(
        neuron=np.concatenate(neurons),
        time_ms=np.concatenate(times),
        n_neurons=len(ids),
        duration_ms=float(duration_ms),
    )
