"""The counts of a validation that has not ended, kept so that the same call resumes it.

`unfinished/FINGERPRINT.npz` has the `counts[trial, condition, window, neuron]` of the last finished analysis, and the
first trial's spikes as `neuron` and `time_ms`. The sums over the trials' stretches and the reaction times, if any, have
names that begin with `tally_`. The fingerprint is a hash of everything that determines these arrays.

Format 2 is written. Its windows may overlap: `starts_a_window` of them start within the length of one. Format 1 is also
read. It lacks that number, and its windows do not overlap.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...sim.io import archive, files
from ...sim.spikes import Counts, Spikes

FORMAT_VERSION = 2
FOLDER = "unfinished"
_TALLY = "tally_"


class Kept(NamedTuple):
    counts: Counts
    raster: Spikes
    tallies: dict[str, Any]
    starts_a_window: int


def save(path: Path, kept: Kept) -> None:
    counts, raster, tallies, starts_a_window = kept
    arrays = {
        "counts": counts.astype(np.min_scalar_type(counts.max())),
        "neuron": raster.neuron,
        "time_ms": raster.time_ms,
        **{_TALLY + name: values for name, values in tallies.items()},
    }
    description = {"raster_ms": raster.duration_ms, "starts_a_window": starts_a_window}
    files.write_atomically(path, archive.pack_described(FORMAT_VERSION, description, arrays))


def load(path: Path) -> Kept:
    with archive.described(path, "an unfinished validation", FORMAT_VERSION) as (description, arrays):
        counts, duration_ms = arrays["counts"], description["raster_ms"]
        spikes = {name: arrays[name] for name in ("neuron", "time_ms")}
        tallies = {name.removeprefix(_TALLY): arrays[name] for name in arrays if name.startswith(_TALLY)}
        raster = Spikes(**spikes, n_neurons=counts.shape[-1], duration_ms=duration_ms)
        return Kept(counts, raster, tallies, description.get("starts_a_window", 1))


def discard(path: Path) -> None:
    """Delete the file, and its folder too unless another run has its counts there."""
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.rmdir()
