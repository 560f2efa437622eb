"""The spike counts of each stimulus, simulated or recorded."""

from typing import Any, NamedTuple

import numpy as np

from ....sim import checks
from ....sim.errors import InputError
from ....sim.model import Model
from ....sim.spikes import Counts
from ...compare.plan import MOST_COUNTS
from ...compare.sampling import Interim, Sampler
from ...progress import Progress
from ...recordings.counts import checked_ids, checked_span
from ...recordings.recording import Hints
from ...recordings.validator import recorded_counts
from .stimulus_set import StimulusSet

_USUAL_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 16_000, 2_000, 1_000_000
"""Numbers of trials, summed over the stimuli. The usual number leaves a noise of about 0.007 in a calibration error."""
_NEURON_SECONDS = 1e6
"""The default budget of neurons times simulated seconds, which takes a few minutes. Large networks get fewer trials."""
_FEWEST_OF_A_STIMULUS = 2
_MOST_NOTES = 10


class Spiking(NamedTuple):
    counts: list[Counts]
    """`[trial, neuron]` for each stimulus."""
    backend: str
    notes: list[str]


def planned_trials(given: StimulusSet, trials: int | None) -> list[int]:
    """Return the number of trials of each stimulus, in proportion to its prior and with a mean of `trials`."""
    model, n_stimuli = given.model, len(given.prior)
    if trials is None:
        trial_ms = model.window_ms if model.protocol is None else model.protocol.read_ms[-1]
        total = np.clip(1000 * _NEURON_SECONDS / (trial_ms * model.n_neurons), _FEWEST_TRIALS, _USUAL_TRIALS)
    else:
        total = n_stimuli * checks.whole_number("trials", trials, _FEWEST_OF_A_STIMULUS)
    if total > (most := min(_MOST_TRIALS, MOST_COUNTS // model.n_neurons)):
        raise InputError(f"stimuli x trials is {total:,.0f}, but for this model the limit is {most:,}")
    return [max(round(total * share), _FEWEST_OF_A_STIMULUS) if share else 0 for share in given.prior]


def _by_stimulus(model: Model, interim: Interim) -> list[Counts]:
    n_reads = 1 if model.protocol is None else len(model.protocol.read_ms)
    return [sample.counts for sample in interim.samples[n_reads - 1 :: n_reads]]


def simulated(given: StimulusSet, trials: list[int], seed: int, progress: Progress, **running: Any) -> Spiking:
    """Simulate the spike counts under each stimulus.

    Without a protocol, the trials of a stimulus are successive windows in its stationary state.
    """
    if (protocol := given.model.protocol) is None:
        durations_ms = [n_trials * given.model.window_ms for n_trials in trials]
    else:
        durations_ms = [max(trials) * len(trials) * protocol.read_ms[-1]]
    counts: list[Counts] = []
    seeds = np.random.SeedSequence(seed).generate_state(len(given.models)).tolist()
    for k, model in enumerate(progress.track("simulating", given.models, len(given.models))):
        if not durations_ms[k]:
            counts.append(np.empty((0, model.n_neurons), np.int32))
            continue
        (interim,) = Sampler(model, seed=seeds[k], duration_s=durations_ms[k] / 1000, **running).run(Progress(False))
        counts += _by_stimulus(model, interim)
    return Spiking([one[:n_trials] for one, n_trials in zip(counts, trials, strict=True)], interim.run.backend, [])


def recorded(
    given: StimulusSet,
    spikes: Any,
    *,
    first_id: int | None = None,
    duration_ms: float | None = None,
    start_ms: float = 0.0,
    neurons: Any = None,
    **table_options: Any,
) -> tuple[Model, Spiking]:
    """Count recorded spikes, and return the model with the recorded neurons as its subset, and their counts."""
    model = given.model
    recordings = spikes if model.protocol is None else [spikes]
    if not isinstance(recordings, list | tuple) or len(recordings) != len(given.models):
        raise InputError(f"spikes must be a list with one recording for each of the {len(given.models):,} stimuli")
    span, chosen, hints = checked_span(start_ms, duration_ms), checked_ids(neurons), Hints(**table_options)
    counts, notes, held = list[Counts](), dict[str, None](), list[Any]()
    for k, recording in enumerate(recordings):
        with checks.prefixed(f"in the spikes of stimulus {k}, " * (len(recordings) > 1)):
            counted, interim, said = recorded_counts(model, recording, hints, span, chosen, first_id, False)
            held.append(counted.neurons_of(interim.counts.shape[-1]))
            if not np.array_equal(held[0], held[-1]):
                raise InputError(
                    "the neurons that fire differ from those in the first recording; list the recorded ones with "
                    "--neurons"
                )
        counts += _by_stimulus(model, interim)
        notes |= dict.fromkeys(said)
    return counted, Spiking(counts, "recorded", list(notes)[:_MOST_NOTES])
