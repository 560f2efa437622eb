"""Spikes from any simulator -> their statistics, or a verdict on a model's theory."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..mnn.results.prediction import Prediction
from ..sim import checks
from ..sim.checks import Floats
from ..sim.model import Model, require_model
from ..sim.spikes import Spikes
from .estimators import divide
from .measurement import name_neurons
from .progress import Progress
from .recorded_counts import checked_ids, checked_span, count_reads, count_windows, require_recorded
from .recorded_match import match
from .recording import Hints, Ids, Recording, spans
from .sampling import Look, Run
from .spike_sources import read_recording
from .validator import Validation, validate_against
from .verdicts import Tolerances

if TYPE_CHECKING:
    from .blocks import Page

MOST_PAIRED = 1000
"""Of more neurons than this, `measure` gives no N x N matrix."""

_MOST_WITH_JSON_INTERVALS = 500
"""As JSON, the intervals of larger matrices take more memory than reading ten million spikes does."""
_NOT_RECORDED = (
    *(name + end for name in ("choice_probability", "angle_rad", "angle_sd_rad") for end in ("", "_se", "_ci")),
    *("seed", "dt_ms", "burn_in_ms"),
)
"""The keys of a simulation's JSON that spikes alone cannot fill."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SpikeStatistics:
    """Each statistic has a standard error (`_se`) and a 95% interval (`_ci`), as in a `Measurement`.

    Entry k is that of the neuron `neuron_id[k]`. Of over 1,000 neurons the matrices are None.
    """

    neuron_id: Ids
    window_ms: float
    start_ms: float
    trials: int
    n_windows: int
    n_spikes: int
    """In the whole windows."""
    n_blocks: int
    """The groups of trials, or of successive windows, whose spread gives the errors."""
    warnings: tuple[str, ...]
    rate_hz: Floats
    rate_hz_se: Floats
    rate_hz_ci: Floats
    count_variance: Floats
    count_variance_se: Floats
    count_variance_ci: Floats
    count_covariance: Floats | None = None
    count_covariance_se: Floats | None = None
    count_covariance_ci: Floats | None = None
    correlation: Floats | None = None
    correlation_se: Floats | None = None
    correlation_ci: Floats | None = None
    raster: Spikes
    """The first second that was counted, with the neurons numbered by their entry."""

    @property
    def n_neurons(self) -> int:
        return len(self.neuron_id)

    @property
    def duration_s(self) -> float:
        """Of all whole windows."""
        return self.n_windows * self.window_ms / 1000

    @property
    def fano_factor(self) -> Floats:
        """NaN for a silent neuron."""
        return divide(self.count_variance, self.rate_hz * self.window_ms / 1000)

    def page(self) -> "Page":
        from .recorded_page import statistics_page  # which imports this module

        return statistics_page(self)

    def json_members(self) -> dict[str, Any]:
        names = ("n_neurons", "duration_s", *(item.name for item in fields(self)), "fano_factor")
        members = {name: getattr(self, name) for name in names if name != "raster"}
        if self.n_neurons > _MOST_WITH_JSON_INTERVALS:
            members |= dict.fromkeys(("count_covariance_ci", "correlation_ci"))
        return members | {"backend": "recorded"} | dict.fromkeys(_NOT_RECORDED)


def measure(
    spikes: Any,
    window_ms: float,
    *,
    duration_ms: float | None = None,
    start_ms: float = 0.0,
    neurons: Any = None,
    time_unit: str | None = None,
    step_ms: float | None = None,
    columns: Sequence[str] | None = None,
    as_trials: bool = False,
    progress: bool = False,
) -> SpikeStatistics:
    """Rates, and the covariances and correlations of counts in whole windows from `start_ms` to `duration_ms`.

    `spikes` is a path, `Spikes`, a Brian2 `SpikeMonitor`, a list of Neo trains, a list of any one of these, or a
    DataFrame or dict of columns. `neurons` are the source's ids to take. The other options are for tables that do not
    explain themselves. The result's warnings say what was left out or assumed.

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
    notes = list(recording.notes)
    if ids is None:
        ids = _all_recorded(recording, notes)
    require_recorded(ids, recording)
    counted = count_windows(recording, ids, window_ms, span)
    del recording
    (sample,), notes = counted.samples, notes + counted.notes

    estimates = {"rate_hz": sample.rate_hz(), "count_variance": sample.variance()}
    if len(ids) <= MOST_PAIRED:
        estimates |= {"count_covariance": sample.covariance(), "correlation": sample.correlation()}
    else:
        notes.append(
            f"Covariances and correlations are given for at most {MOST_PAIRED:,} neurons, and there are {len(ids):,}. "
            f"Choose some, such as --neurons {ids[0]}-{ids[0] + 99}."
        )
    if len(silent := ids[sample.spikes == 0]):
        notes.append(f"No spike came from {name_neurons(silent)}, whose correlations are undefined.")
    if len(steady := ids[(sample.spikes > 0) & (estimates["count_variance"].value == 0)]):
        notes.append(f"The count never varied for {name_neurons(steady)}, whose correlations are undefined.")
    values: dict[str, Any] = {
        name + end: part for name, one in estimates.items() for end, part in zip(("", "_se", "_ci"), one, strict=True)
    }
    return SpikeStatistics(
        neuron_id=ids.astype(np.int64),
        window_ms=window_ms,
        start_ms=span.start_ms,
        trials=counted.trials,
        n_windows=sample.n_windows,
        n_spikes=int(sample.spikes.sum()),
        n_blocks=sample.n_groups,
        warnings=tuple(notes),
        raster=counted.raster,
        **values,
    )


def _all_recorded(recording: Recording, notes: list[str]) -> Ids:
    """Ids that fill most of their range are taken to number the neurons, so that those between were silent."""
    ids = recording.ids
    if len(ids) == (width := int(ids[-1]) - int(ids[0]) + 1):
        return ids
    if 2 * len(ids) >= width:
        notes.append(f"All of neurons {ids[0]} to {ids[-1]} are taken as recorded. If not, give --neurons.")
        return np.arange(ids[0], ids[-1] + 1)
    notes.append(f"Only the neurons in the table are taken: {spans(ids)}. To count silent ones too, give --neurons.")
    return ids


class _OneLook(NamedTuple):
    look: Look
    looks: Sequence[int] = (1,)

    def run(self, progress: Progress) -> list[Look]:
        return [self.look]


def validate_recorded(
    model: Model,
    spikes: Any,
    theory: str | Prediction = "response",
    *,
    tolerances: Tolerances | None = None,
    recurrent_noise: str | None = None,
    first_id: int | None = None,
    duration_ms: float | None = None,
    start_ms: float = 0.0,
    neurons: Any = None,
    progress: bool = False,
    **table_options: Any,
) -> Validation:
    """`validate`, against spikes that were recorded from all of the model's neurons or from some.

    `first_id` is the spikes' id for the model's neuron 0. The other options, and `spikes`, are those of `measure`.
    With a protocol, `start_ms` is its time 0, and the trials have its conditions in turn.
    """
    require_model(model)
    model.statistics_shape()  # refuses what is too large
    span, chosen, hints = checked_span(start_ms, duration_ms), checked_ids(neurons), Hints(**table_options)
    with Progress(progress).stage("reading the spikes"):
        recording = read_recording(spikes, hints)
    model, ids, notes = match(model, recording, chosen, first_id)
    if (protocol := model.protocol) is None:
        counted = count_windows(recording, ids, model.window_ms, span)
    else:
        counted = count_reads(recording, ids, model.window_ms, span, protocol.read_ms, protocol.n_conditions)
    notes = [*recording.notes, *notes, *counted.notes]
    del recording
    if isinstance(theory, Prediction) and not theory.model.has_subset and theory.model.n_neurons == model.n_neurons:
        theory = replace(theory, model=replace(theory.model, measured_neurons=model.measured_neurons))
    run = Run(
        backend="recorded",
        seed=0,
        dt_ms=0.0,
        burn_in_ms=span.start_ms,
        trials=counted.trials,
        duration_s=counted.duration_s,
    )
    result = validate_against(
        model,
        _OneLook(Look(counted.counts, list(counted.samples), run, counted.raster)),
        theory,
        tolerances=tolerances or Tolerances(),
        recurrent_noise=recurrent_noise,
        progress=progress,
    )
    return replace(result, warnings=(*notes, *result.warnings))
