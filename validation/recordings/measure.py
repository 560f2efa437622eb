"""Measures the statistics of spikes from any simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Indices
from ...sim.spikes import Spikes
from ...sim.statistics import Statistics
from ..compare.estimates import estimate_pair, estimate_populations, estimate_statistics
from ..compare.measurement import NO_STRETCH
from ..compare.populations import SOLE_POPULATION, name_neurons, spans
from ..progress import Progress
from ..statistics.stretches import Stretches
from .counts import (
    checked_ids,
    checked_span,
    columns_of,
    count_windows,
    in_observed_time,
    require_recorded,
    tally_stretches,
)
from .recording import Hints, Ids, Recording
from .sources import read_recording

MOST_PAIRED = 1000
"""For more neurons than this, `measure` gives no N x N matrix."""


class _Recorded(NamedTuple):
    """The layout of a recording, which has no model."""

    window_ms: float
    population_slices: dict[str, slice]
    covariance_neurons: Indices
    neuron_names: None = None
    protocol: None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpikeStatistics(Statistics):
    """The statistics of recorded spikes. Each has a standard error (`_se`) and a 95% interval (`_ci`).

    Entry k belongs to the neuron `neuron_id[k]`. With over 1,000 neurons, the covariances and correlations are None.
    The neurons are one population, `all`, unless the source names populations.
    """

    neuron_id: Indices
    window_ms: float
    """The counting window."""
    start_ms: float
    """The time at which the first window opens."""
    trials: int
    """The number of trials."""
    n_windows: int
    """The number of whole windows in all trials."""
    n_spikes: int
    """The number of spikes in the whole windows."""
    n_blocks: int
    """The number of groups of trials, or of blocks of successive windows, whose spread gives the standard errors."""
    raster: Spikes
    """The spikes of the first second that was counted, with the neurons numbered by their position in `neuron_id`."""

    @property
    def n_neurons(self) -> int:
        return len(self.neuron_id)

    @property
    def duration_s(self) -> float:
        """The total length of the whole windows, in seconds."""
        return self.n_windows * self.window_ms / 1000

    @property
    def neurons(self) -> Indices:
        return self.neuron_id

    @property
    def layout(self) -> _Recorded:
        return _Recorded(self.window_ms, {SOLE_POPULATION: slice(0, self.neuron_id[-1] + 1)}, self.neuron_id)


def measure(
    spikes: Any,
    window_ms: float,
    *,
    duration_ms: float | None = None,
    start_ms: float = 0.0,
    neurons: Any = None,
    pair: Sequence[int] | None = None,
    time_unit: str | None = None,
    step_ms: float | None = None,
    columns: Sequence[str] | None = None,
    as_trials: bool = False,
    progress: bool = False,
) -> SpikeStatistics:
    """Measure rates, and the covariances and correlations of counts, in whole windows of recorded spikes.

    Args:
        spikes: A path, `Spikes`, a Brian2 `SpikeMonitor`, a list of Neo trains, a list of any one of these, a
            dictionary from populations' names to monitors or trains, pynapple's `TsGroup`, or a DataFrame or dict of
            columns.
        window_ms: The counting window.
        duration_ms: The time at which each trial ends. By default it is what the source states, or its last spike.
        start_ms: The time in each trial at which counting begins.
        neurons: The ids of the neurons to count, as the source numbers them. They may include silent ones.
        pair: Two ids, whose spectra and cross-correlogram are wanted.
        time_unit: `ms`, `s` or `us`, for a table that does not say.
        step_ms: The length of a step, if the times count steps. Give this or `time_unit`, not both.
        columns: A name for each of a table's columns, in place of its header.
        as_trials: Whether each file is a trial, and not a thread of one run.
        progress: Whether to show progress on standard error.

    Returns:
        The statistics with their errors. Its warnings say what was left out or assumed.

    Examples:
        >>> measure({"neuron": [0, 0, 0], "time_s": [0.0, 0.05, 0.2]}, 100, duration_ms=400).count_variance * 12
        array([11.])
    """
    window_ms, span, ids = (
        checks.positive("window_ms", window_ms),
        checked_span(start_ms, duration_ms),
        checked_ids(neurons),
    )
    hints = Hints(time_unit=time_unit, step_ms=step_ms, columns=columns, as_trials=as_trials)
    with Progress(progress).stage("reading the spikes"):
        recording = read_recording(spikes, hints)
    notes: list[str] = []
    if ids is None:
        ids = _all_recorded(recording, notes)
    require_recorded(ids, recording)
    places, start_ms = _places_by_population(recording, ids, notes), span.start_ms
    recording, span = in_observed_time(recording, ids, window_ms, span)
    notes = [*recording.notes, *notes]
    counted = count_windows(recording, ids, window_ms, span)
    stretches = tally_stretches(recording, ids, span, Stretches(list(places.values()), columns_of(pair, ids)))
    del recording
    if pair is not None and not stretches:
        notes.append(NO_STRETCH)
    (sample,), notes = counted.samples, notes + counted.notes

    estimates = estimate_statistics([sample], [sample] if len(ids) <= MOST_PAIRED else None, None, ())
    if len(ids) > MOST_PAIRED:
        notes.append(
            f"Covariances and correlations are given for at most {MOST_PAIRED:,} neurons, and there are {len(ids):,}. "
            f"Choose some, such as --neurons {ids[0]}-{ids[0] + 99}."
        )
    if len(silent := ids[sample.spikes == 0]):
        notes.append(f"No spike came from {name_neurons(silent)}, whose correlations are undefined.")
    if len(steady := ids[(sample.spikes > 0) & (sample.variance().value == 0)]):
        notes.append(f"The count never varied for {name_neurons(steady)}, whose correlations are undefined.")
    return SpikeStatistics(
        neuron_id=ids.astype(np.int64),
        window_ms=window_ms,
        start_ms=start_ms,
        trials=counted.trials,
        n_windows=sample.n_windows,
        n_spikes=int(sample.spikes.sum()),
        n_blocks=sample.n_groups,
        warnings=tuple(notes),
        raster=counted.raster,
        **estimates,
        populations=estimate_populations(
            [sample], stretches, places, [one.stop - one.start for one in places.values()], ()
        ),
        pair=estimate_pair(stretches, pair),
    )


def _all_recorded(recording: Recording, notes: list[str]) -> Ids:
    """Return the ids of all recorded neurons, with those that seem to have been silent.

    No silent neuron is assumed between two populations, or between the neurons of two recorders.
    """
    if recording.names_silent:
        return recording.ids
    groups = recording.recorders or (recording.ids,)
    if recording.populations:
        groups = tuple(np.intersect1d(ids, one.ids) for ids in groups for one in recording.populations)
    return np.unique(np.concatenate([_with_silent_ones(ids, notes) for ids in groups if len(ids)]))


def _with_silent_ones(ids: Ids, notes: list[str]) -> Ids:
    """Fill the gaps in `ids` with silent neurons if the ids cover at least half of their range, and add a note."""
    if len(ids) == (width := int(ids[-1]) - int(ids[0]) + 1):
        return ids
    if 2 * len(ids) >= width:
        notes.append(f"All of neurons {ids[0]} to {ids[-1]} are taken as recorded. If not, give --neurons.")
        return np.arange(ids[0], ids[-1] + 1)
    notes.append(f"Only the neurons in the table are taken: {spans(ids)}. To count silent ones too, give --neurons.")
    return ids


def _places_by_population(recording: Recording, ids: Ids, notes: list[str]) -> dict[str, slice]:
    """Return each population's slice of `ids`.

    All neurons form one population, unless the source names populations whose ids do not interleave.
    """
    named = sorted((one for one in recording.populations if len(one.ids)), key=lambda one: one.ids[0])
    is_sole = len(recording.populations) == 1 and (recording.names_silent or not recording.counts_anew)
    if not named or is_sole or any(one.ids[-1] > after.ids[0] for one, after in pairwise(named)):
        return {SOLE_POPULATION: slice(0, len(ids))}
    starts = [one.shift if recording.counts_anew else int(one.ids[0]) for one in named[1:]]
    edges = [0, *np.searchsorted(ids, starts).tolist(), len(ids)]
    places = {one.name: slice(*ends) for one, ends in zip(named, pairwise(edges), strict=True)}
    if recording.counts_anew and len(named) > 1:
        listed = ", ".join(f"{name} has {spans(ids[place])}" for name, place in places.items())
        notes.append(f"The ids begin anew in each population, so the neurons were numbered through: {listed}.")
    return places | {one.name: slice(0, 0) for one in recording.populations if not len(one.ids)}
