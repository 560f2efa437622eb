"""Gives a verdict on a model's theory from the spikes of any simulator."""

from dataclasses import replace
from typing import Any, NamedTuple

from ...sim.model import Model, require_model
from ..compare.populations import places_by_population
from ..compare.sampling import Interim, Run
from ..compare.tolerances import Tolerances
from ..compare.validation import Validation
from ..compare.validator import TheoryOrPrediction, is_of_populations, validate_against
from ..progress import Progress
from ..statistics.stretches import Stretches
from .counts import (
    Span,
    checked_ids,
    checked_span,
    columns_of,
    count_reads,
    count_windows,
    in_observed_time,
    race_outcomes,
    tally_stretches,
)
from .match import checked_first_id, match
from .match_populations import with_models_ids
from .recording import Hints, Ids
from .sources import read_recording


class _AllAtOnce(NamedTuple):
    """A recording is a source with one analysis, of all its spikes."""

    interim: Interim
    analyses: tuple[int, ...] = (1,)

    def run(self, progress: Progress) -> list[Interim]:
        return [self.interim]


def validate_recorded(
    model: Model,
    spikes: Any,
    theory: TheoryOrPrediction = None,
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
    """Check a theory against spikes that were recorded from all of the model's neurons or from some.

    The checks are those of `validate`. With a protocol, `start_ms` is the protocol's time 0, and the trials take its
    conditions in turn unless a column gives each trial's condition.

    Args:
        model: The network.
        spikes: Files or objects, as for `measure`.
        theory: The theory or prediction to check, as for `validate`.
        tolerances: How far the prediction may be from the spikes.
        recurrent_noise: The rule for the network's own noise, as in `predict`.
        first_id: The spikes' id for the model's neuron 0.
        duration_ms: The time at which each trial ends. By default it is what the source states, or its last spike.
        start_ms: The time in each trial at which counting begins.
        neurons: The ids of the neurons to count, as the source numbers them. They may include silent ones.
        progress: Whether to show progress on standard error.
        **table_options: `time_unit`, `step_ms`, `columns` and `as_trials`, as for `measure`.

    Returns:
        The verdict, with the checks, the prediction and the measurement.
    """
    require_model(model)
    model.require_measurable()
    keeps_all, hints = is_of_populations(model, theory, recurrent_noise), Hints(**table_options)
    span, chosen = checked_span(start_ms, duration_ms), checked_ids(neurons)
    with Progress(progress).stage("reading the spikes"):
        counted, interim, notes = recorded_counts(model, spikes, hints, span, chosen, first_id, keeps_all)
    source, tolerances = _AllAtOnce(interim), tolerances or Tolerances()
    result = validate_against(model, source, theory, recurrent_noise, tolerances, Progress(progress), counted=counted)
    return replace(result, warnings=(*notes, *result.warnings))


def recorded_counts(
    model: Model, spikes: Any, hints: Hints, span: Span, chosen: Ids | None, first_id: int | None, keeps_all: bool
) -> tuple[Model, Interim, list[str]]:
    """Read and count the spikes. Return the model restricted to the recorded neurons, their counts, and notes."""
    recording, first_id = with_models_ids(read_recording(spikes, hints), model, checked_first_id(first_id))
    model, ids, neurons, notes = match(model, recording, chosen, first_id, keeps_all)
    start_ms, stretches, outcomes = span.start_ms, None, None
    if (protocol := model.protocol) is None:
        recording, span = in_observed_time(recording, ids, model.window_ms, span)
        counted = count_windows(recording, ids, model.window_ms, span)
        places = list(places_by_population(model, neurons).values())
        pair = columns_of(model.measured_pair, neurons)
        stretches = tally_stretches(recording, ids, span, Stretches(places, pair))
    else:
        counted = count_reads(recording, ids, model.window_ms, span, protocol.read_ms, protocol.n_conditions)
        if model.linear_readout is not None and model.bound is not None and len(ids) == model.n_neurons:
            outcomes = race_outcomes(recording, ids, span, model.linear_readout, protocol.n_conditions)
    run = Run(
        backend="recorded",
        seed=0,
        dt_ms=0.0,
        burn_in_ms=start_ms,
        trials=counted.trials,
        duration_s=counted.duration_s,
    )
    interim = Interim(counted.counts, list(counted.samples), run, counted.raster, stretches, outcomes)
    return model, interim, [*recording.notes, *notes, *counted.notes]
