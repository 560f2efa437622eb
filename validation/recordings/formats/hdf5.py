"""An HDF5 file of spikes, which is SONATA's or NWB's."""

from pathlib import Path

from ....sim.errors import InputError
from ....sim.io import archive
from ..labels import Labels
from ..recording import Hints
from ..table import Rows
from .nwb import rows_in_nwb
from .sonata import rows_in_sonata

SUFFIXES = (".h5", ".hdf5", ".nwb")


def rows_in_hdf5(path: Path, hints: Hints, labels: Labels) -> Rows:
    import h5py  # slow to import

    if hints.columns is not None:
        raise InputError(f"--columns is for tables, but {path} names its own arrays")
    with archive.refusing_damage(path, "an HDF5 file of spikes"), archive.naming(path), h5py.File(path, "r") as file:
        if "units" in file:
            return rows_in_nwb(file, hints)
        if "spikes" in file:
            return rows_in_sonata(file["spikes"], hints, labels)
        raise InputError("it has neither SONATA's group spikes nor NWB's group units")
