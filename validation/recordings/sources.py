"""Makes a recording of whatever the user gave as spikes, by the reader that suits it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from ...sim.io import archive, files, spike_file
from ...sim.spikes import Spikes
from .formats import hdf5, kilosort, nest_folder, netpyne, objects, pynapple
from .formats.data_frame import rows_in_memory
from .formats.parts import is_a
from .formats.text import NoSpikeFile, rows_in_text
from .labels import Labels
from .recording import Hints, Recording
from .table import Rows, recording_of

_UNREADABLE = (".xls", ".xlsx", ".ods", ".mat", ".pkl", ".pickle", ".nix", ".npy", ".gz", ".zip", ".toml")


def read_recording(source: Any, hints: Hints) -> Recording:
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(one, str | os.PathLike) for one in listed):
        return _in_files([Path(one) for one in listed], hints)
    if all(map(_is_table, listed)):
        labels = Labels()
        tables = {f"table {k}": _rows_in_object(one, hints, labels) for k, one in enumerate(listed)}
        return recording_of(tables, labels, hints.as_trials)
    recording = objects.recording_in_objects(source)
    hints.require_none("these spikes")
    return recording


def _is_table(source: Any) -> bool:
    if is_a(source, "pynapple", "TsGroup"):
        return True
    return (isinstance(source, Mapping) or hasattr(source, "columns")) and not objects.is_by_population(source)


def _rows_in_object(table: Any, hints: Hints, labels: Labels) -> Rows:
    if is_a(table, "pynapple", "TsGroup"):
        return pynapple.rows_in_group(table, hints)
    return rows_in_memory(table, hints, labels)


def _in_files(given: list[Path], hints: Hints) -> Recording:
    paths = [one for path in given for one in _paths_in(path)]
    left_out = [path for path in paths if path.name == nest_folder.NODE_IDS]
    paths = [path for path in paths if path not in left_out]
    _require_readable(paths)
    if not hints.as_trials:
        nest_folder.require_every_thread(paths)
    labels, tables, trials = Labels(), dict[str, Rows](), list[Spikes]()
    for path in paths:
        try:
            found = _read(path, hints, labels)
        except NoSpikeFile:
            if path in given:
                raise
            left_out.append(path)
            continue
        if isinstance(found, Rows):
            tables[str(path)] = found._replace(recorder=nest_folder.recorder_of(path))
        else:
            trials += found
        del found  # a table is used up later, so nothing else may hold it
        spike_file.require_few_enough(sum(len(one.neuron) for group in (tables.values(), trials) for one in group))
    if not trials:
        if not tables:
            raise InputError(f"{left_out[0]} holds no spikes")
        recording = recording_of(tables, labels, hints.as_trials)
        notes = [f"{path} holds no spikes, and is left out." for path in left_out]
        return recording._replace(notes=(*notes, *recording.notes))
    if tables:
        raise InputError(f"{next(iter(tables))} is a table, which cannot be joined to the files of save_spikes")
    hints.require_none("these spikes")
    return objects.recording_of_spikes(trials)


def _paths_in(path: Path) -> list[Path]:
    """Return the paths to read: a spike sorter's folder as a whole, NEST's files in any other folder, or the file."""
    if (folder := kilosort.folder_of(path)) is not None:
        return [folder]
    return nest_folder.files_in(path) if os.path.isdir(path) else [path]


def _require_readable(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if not os.path.isdir(path):
            files.require_file(path)
            if path.suffix.lower() in _UNREADABLE:
                raise InputError(f"{path} is a {path.suffix} file; save its spikes as CSV, or pass them to measure()")
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())


def _read(path: Path, hints: Hints, labels: Labels) -> Rows | list[Spikes]:
    if path.is_dir():
        return kilosort.rows_in_kilosort(path, hints)
    if path.suffix.lower() in hdf5.SUFFIXES:
        return hdf5.rows_in_hdf5(path, hints, labels)
    if path.suffix.lower() == ".json":
        return netpyne.rows_in_netpyne(path, hints, labels)
    if path.suffix.lower() != ".npz":
        return rows_in_text(path, hints, labels)
    with spike_file.opened(path) as arrays:
        if spike_file.VERSION_KEY in arrays:
            return spike_file.trials_in(arrays, path)
        with archive.naming(path):
            if pynapple.is_saved_by_pynapple(arrays):
                return pynapple.rows_in_saved(arrays, hints)
            return rows_in_memory(dict(arrays), hints, labels)
