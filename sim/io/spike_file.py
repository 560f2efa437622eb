"""Loads and saves trials of spikes as one `.npz` file. Nothing is pickled.

Format 1: `spike_format_version` and `n_neurons` are numbers, `n_spikes` and `duration_ms` have one entry a trial,
and `neuron` and `time_ms` one a spike, trial after trial.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..errors import InputError
from ..spikes import Spikes
from . import archive, files

FORMAT_VERSION = 1
VERSION_KEY = "spike_format_version"
MOST_SPIKES = 100_000_000
MOST_NEURONS = 1_000_000


def checked_trials(spikes: Spikes | Iterable[Spikes]) -> list[Spikes]:
    """Return the trials as a list, after checking their fields, since a user may have made the `Spikes` by hand."""
    trials = list(spikes) if isinstance(spikes, Iterable) else [spikes]
    if not trials or not all(isinstance(one, Spikes) for one in trials):
        raise InputError("spikes must be a Spikes object, or a list with one a trial")
    n_neurons = checks.whole_number("n_neurons", trials[0].n_neurons, 1)
    checks.require("n_neurons", n_neurons, n_neurons <= MOST_NEURONS, f"at most {MOST_NEURONS:,}")
    checked = []
    for k, trial in enumerate(trials):
        key, neuron, time_ms = f"trial {k}:", np.asarray(trial.neuron), np.asarray(trial.time_ms)
        if trial.n_neurons != n_neurons:
            raise InputError(f"trial {k} has {trial.n_neurons} neurons, but trial 0 has {n_neurons}")
        if neuron.ndim != 1 or neuron.shape != time_ms.shape or not {neuron.dtype.kind, time_ms.dtype.kind} <= {*"iuf"}:
            raise InputError(f"{key} neuron and time_ms must be two lists of numbers, of equal length")
        duration_ms = checks.positive(f"{key} duration_ms", trial.duration_ms)
        known = (neuron >= 0) & (neuron < n_neurons) & (neuron == np.floor(neuron))
        checks.require(f"{key} neuron", neuron, known, f"a whole number from 0 to {n_neurons - 1}")
        checks.require(f"{key} time_ms", time_ms, np.abs(time_ms) <= checks.MAX_MAGNITUDE, "a finite time")
        neuron = neuron.astype(np.int32, copy=False)
        checked.append(Spikes(neuron=neuron, time_ms=time_ms, n_neurons=n_neurons, duration_ms=duration_ms))
    return checked


def require_few_enough(n_spikes: int) -> None:
    if n_spikes > MOST_SPIKES:
        raise InputError(f"there are over {MOST_SPIKES:,} spikes, which is the limit; record fewer neurons")


def save_spikes(spikes: Spikes | Iterable[Spikes], path: str | os.PathLike[str]) -> None:
    """Write one trial, or the list that `simulate_spikes` returns, for `load_spikes` and the `measure` command.

    Args:
        spikes: One trial or several.
        path: The path of the file, which must end in `.npz`.
    """
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path} must end in .npz")
    trials = checked_trials(spikes)
    require_few_enough(sum(len(one.neuron) for one in trials))
    arrays = {
        VERSION_KEY: FORMAT_VERSION,
        "n_neurons": trials[0].n_neurons,
        "n_spikes": [len(one.neuron) for one in trials],
        "duration_ms": [one.duration_ms for one in trials],
        "neuron": np.concatenate([one.neuron for one in trials]),
        "time_ms": np.concatenate([one.time_ms for one in trials if len(one.time_ms)] or [np.empty(0)]),
    }
    files.write_atomically(Path(path), archive.pack(arrays, compress=False))


def load_spikes(path: str | os.PathLike[str]) -> list[Spikes]:
    """Read the trials that `save_spikes` wrote.

    Args:
        path: The path of a `.npz` file.

    Returns:
        The spikes of each trial.
    """
    with opened(Path(path)) as arrays:
        return trials_in(arrays, Path(path))


@contextmanager
def opened(path: Path) -> Iterator[Mapping[str, Any]]:
    """Open a `.npz` file that may hold spikes, and yield its arrays, to be read on demand. Refuse a saved result."""
    with archive.opened(path, "a .npz file of numbers", 24 * MOST_SPIKES) as arrays:
        if archive.is_described(arrays):
            raise InputError(
                f"{path} is a saved result, which holds statistics and not all the spikes; show it with "
                f"`spikemoments report {path.parent}`, or write spikes with save_spikes(simulate_spikes(...), path)"
            )
        yield arrays


def trials_in(arrays: Mapping[str, Any], path: Path) -> list[Spikes]:
    with archive.refusing_damage(path, "a file that save_spikes wrote"):
        archive.require_version(arrays[VERSION_KEY].item(), FORMAT_VERSION, path)
        with archive.naming(path):
            return _split(arrays)


def _split(arrays: Mapping[str, Any]) -> list[Spikes]:
    neuron, time_ms, n_spikes = arrays["neuron"], arrays["time_ms"], arrays["n_spikes"]
    if (n_spikes < 0).any() or n_spikes.sum() != len(neuron):
        raise InputError("n_spikes does not add up to the number of spikes")
    cuts, n_neurons = n_spikes.cumsum()[:-1], arrays["n_neurons"].item()
    parts = zip(np.split(neuron, cuts), np.split(time_ms, cuts), arrays["duration_ms"], strict=True)
    return checked_trials(
        Spikes(neuron=who, time_ms=when, n_neurons=n_neurons, duration_ms=length) for who, when, length in parts
    )
