"""Our own `Spikes`, Brian2's monitors and Neo's spike trains -> a recording.

Brian2 and Neo are never imported: their objects are known by their classes' names.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io.spike_file import checked_trials, require_few_enough
from ...sim.spikes import Spikes
from .recording import RecordedTrial, Recording, in_ms


def _is_a(value: object, package: str, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith(package) for kind in type(value).__mro__)


def _are_trains(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or _is_a(value, "neo", "SpikeTrainList")
    return is_list and len(value) > 0 and all(_is_a(one, "neo", "SpikeTrain") for one in value)


def recording_in_objects(source: Any) -> Recording:
    """`source` is one trial, or a list of them. A list of Neo trains is one trial, with one train a neuron."""
    if _is_a(source, "neo", "Block"):
        source = list(source.segments)
    if _are_trains(source) or not isinstance(source, list | tuple):
        source = [source]
    if not source:
        raise InputError("spikes is an empty list")
    if all(isinstance(one, Spikes) for one in source):
        return recording_of_spikes(source)
    notes: list[str] = []
    trials, sizes = zip(*(_trial(one, notes) for one in source), strict=True)
    if len(set(sizes)) > 1:
        raise InputError(f"the trials have from {min(sizes)} to {max(sizes)} neurons, but must all have the same")
    # The monitor of a subgroup counts from that subgroup's start.
    first = getattr(source[0].source, "start", 0) if _is_a(source[0], "brian2", "SpikeMonitor") else 0
    recording = _recording(trials, sizes[0], notes)._replace(first_id=-int(first))
    if len(indices := {_source_indices(one) for one in source}) > 1:
        raise InputError("the trials' trains have different source_index annotations, but must be of the same neurons")
    if (own := indices.pop()) is None:
        return recording
    ids = np.array(own, np.int32)
    return recording._replace(trials=[trial._replace(neuron=ids[trial.neuron]) for trial in trials], ids=np.sort(ids))


def _source_indices(trial: Any) -> tuple[int, ...] | None:
    """PyNN marks each train with its neuron's index. Those of several populations repeat, and go by their places."""
    trains = (
        trial.spiketrains if _is_a(trial, "neo", "Segment") else [trial] if _is_a(trial, "neo", "SpikeTrain") else trial
    )
    if not _are_trains(trains) or not all("source_index" in train.annotations for train in trains):
        return None
    indices = tuple(checks.whole_number("source_index", train.annotations["source_index"], 0) for train in trains)
    is_one_population = len({train.annotations.get("source_population") for train in trains}) == 1
    return indices if is_one_population and len(set(indices)) == len(indices) else None


def recording_of_spikes(spikes: Iterable[Spikes]) -> Recording:
    trials = checked_trials(spikes)
    return _recording(
        [RecordedTrial(one.neuron, in_ms(one.time_ms, 1), one.duration_ms) for one in trials], trials[0].n_neurons
    )


def _recording(trials: Sequence[RecordedTrial], n_neurons: int, notes: Iterable[str] = ()) -> Recording:
    require_few_enough(sum(len(trial.neuron) for trial in trials))
    return Recording(list(trials), np.arange(n_neurons), True, 0, tuple(dict.fromkeys(notes)))


def _trial(source: Any, notes: list[str]) -> tuple[RecordedTrial, int]:
    if _is_a(source, "brian2", "SpikeMonitor"):
        return _monitored(source, notes), len(source.source)
    if _is_a(source, "neo", "Segment"):
        source = source.spiketrains
    if _are_trains(trains := [source] if _is_a(source, "neo", "SpikeTrain") else source):
        return _of_trains(trains, notes), len(trains)
    raise InputError(
        f"spikes holds a {type(source).__name__}, but must be a path, Spikes, a Brian2 SpikeMonitor, Neo spike trains, "
        "a list of one of these, or a DataFrame or dict of columns"
    )


def _monitored(monitor: Any, notes: list[str]) -> RecordedTrial:
    if not monitor.record:
        raise InputError("the SpikeMonitor has record=False, so it kept no spike times")
    try:
        neuron, time_ms, now_ms = np.array(monitor.i[:]), in_ms(monitor.t_[:], 1000), 1000 * float(monitor.clock.t_[:])
    except NotImplementedError:
        raise InputError("the SpikeMonitor's standalone simulation has not been run") from None
    if now_ms <= time_ms.max(initial=0):  # the clock is shared, and another run has set it back
        return RecordedTrial(neuron, time_ms)
    notes.append(f"The SpikeMonitor's clock stands at {now_ms:,g} ms, which is its end unless duration_ms is given.")
    return RecordedTrial(neuron, time_ms, now_ms)


def _of_trains(trains: Any, notes: list[str]) -> RecordedTrial:
    def edge_ms(edge: Any) -> float:
        """Through its shortest decimal, since it may be float32."""
        return float(str(edge.magnitude[()])) * float(edge.units.rescale("ms"))

    starts, stops = np.array([(edge_ms(train.t_start), edge_ms(train.t_stop)) for train in trains]).T
    if not np.allclose(starts, starts[0], 1e-12, 0) or not np.allclose(stops, stops[0], 1e-12, 0):
        notes.append("The trains of a trial differ in t_start or t_stop. Only the time that they share is used.")
    if stops.min() <= starts.max():
        raise InputError("the trains share no time; a list of trains is one trial, so give trials as a list of lists")
    time_ms = np.concatenate([in_ms(train.magnitude, float(train.units.rescale("ms"))) for train in trains])
    checks.require_finite("the trains' times", time_ms)
    neuron = np.repeat(np.arange(len(trains), dtype=np.int32), [len(train) for train in trains])
    return RecordedTrial(neuron, time_ms, stops.min() - starts.max(), starts.max())
