"""Reads recorded spikes for a source of the model that replays given spike times."""

from typing import Any

import numpy as np

from ...sim.errors import InputError
from ...sim.model.inputs import SpikeTimes
from .recording import Hints
from .sources import read_recording

_REMEDY = "save a table with the columns neuron and time_ms"


def spike_times(source: Any, size: int) -> SpikeTimes:
    """Read the spikes of one trial for a source of `size` trains.

    If the recording has exactly `size` neurons, they are numbered from 0 in the order of their ids. Otherwise the ids
    are kept, and must be known to count from 0.
    """
    try:
        recording = read_recording(source, Hints())
    except InputError as error:
        if "--" not in str(error):
            raise
        raise InputError(f"{error}. A model file has no such options, so {_REMEDY}") from None
    if len(recording.trials) != 1:
        raise InputError(f"there are {len(recording.trials):,} trials, but a source has the same spikes in every trial")
    (trial,), ids = recording.trials, recording.ids
    if len(ids) == size:
        neuron = np.searchsorted(ids, trial.neuron)
    elif recording.first_id == 0 or (len(ids) and ids[0] == 0) or not len(ids):
        neuron = trial.neuron.astype(np.int64)
    else:
        raise InputError(
            f"{len(ids):,} neurons have spikes, but size is {size:,}, and no id is 0, so the trains' order is not "
            f"clear; {_REMEDY} in which the first train is 0, or give those two lists in place of the file"
        )
    return SpikeTimes(neuron=neuron, time_ms=trial.time_ms - trial.zero_ms)
