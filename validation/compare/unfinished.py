"""The counts of a validation that has not ended, kept so that the same call resumes it.

Format 1: `unfinished/FINGERPRINT.npz` has the `counts[trial, condition, window, neuron]` of the last finished
analysis, and the first trial's spikes as `neuron` and `time_ms`. The tallies of their stretches and
their reaction times, if any, have names that begin with `tally_`. The fingerprint covers all that decides them.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...sim.io import archive, files
from ...sim.spikes import Counts, Spikes

FORMAT_VERSION = 1
FOLDER = "unfinished"
_TALLY = "tally_"


class Kept(NamedTuple):
    counts: Counts
    raster: Spikes
    tallies: dict[str, Any]


def save(path: Path, kept: Kept) -> None:
    counts, raster, tallies = kept
    arrays = {
        "counts": counts.astype(np.min_scalar_type(counts.max())),
        "neuron": raster.neuron,
        "time_ms": raster.time_ms,
        **{_TALLY + name: values for name, values in tallies.items()},
    }
    files.write_atomically(path, archive.pack_described(FORMAT_VERSION, {"raster_ms": raster.duration_ms}, arrays))


def load(path: Path) -> Kept:
    with archive.described(path, "an unfinished validation", FORMAT_VERSION) as (description, arrays):
        counts, duration_ms = arrays["counts"], description["raster_ms"]
        spikes = {name: arrays[name] for name in ("neuron", "time_ms")}
        tallies = {name.removeprefix(_TALLY): arrays[name] for name in arrays if name.startswith(_TALLY)}
        return Kept(counts, Spikes(**spikes, n_neurons=counts.shape[-1], duration_ms=duration_ms), tallies)


def discard(path: Path) -> None:
    """Its folder goes too, unless another run has its counts there."""
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.rmdir()
