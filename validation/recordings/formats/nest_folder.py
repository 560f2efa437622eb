"""Which files make one recording of NEST, which writes one for each of its threads."""

import re
from pathlib import Path

from ....sim.errors import InputError

_OF_A_THREAD = re.compile(r"(.*-\d+)-\d+(\.dat|\.gdf)", re.IGNORECASE)
NODE_IDS = "population_nodeids.dat"
"""A file without spikes, which the scripts of NEST's cortical microcircuit write beside the spike files."""


def files_in(folder: Path) -> list[Path]:
    try:
        found = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".dat", ".gdf") and path.is_file())
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    if not found:
        raise InputError(
            f"{folder} is a folder with neither NEST's .dat or .gdf files nor Kilosort's spike_times.npy; "
            "name the files of spikes"
        )
    return found


def require_every_thread(paths: list[Path]) -> None:
    """Refuse files that leave out a thread of their recorder, since that thread's neurons would look silent."""
    given = {path.resolve() for path in paths}
    for folder in {path.parent for path in paths if _OF_A_THREAD.fullmatch(path.name)}:
        recorders = {recorder_of(path) for path in paths if path.parent == folder} - {None}
        for other in files_in(folder):
            if recorder_of(other) in recorders and other.resolve() not in given:
                raise InputError(
                    f"{other} is from another thread of the same recorder of NEST; give it too, or give the folder. "
                    "For some neurons alone, add --neurons"
                )


def recorder_of(path: Path) -> str | None:
    """The name that all threads' files of a recorder share. None for a file that is not named as NEST names them."""
    return match[1] + match[2] if (match := _OF_A_THREAD.fullmatch(path.name)) else None
