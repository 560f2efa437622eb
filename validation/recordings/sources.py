"""Whatever the user gave as spikes -> a recording, by the reader that suits it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from ...sim.io import files, spike_file
from . import hdf5, nest_files
from .labels import Labels
from .objects import recording_in_objects, recording_of_spikes
from .recording import Hints, Recording
from .table import Rows, recording_of, rows_in_memory
from .text import NoSpikeFile, rows_in_text

_UNREADABLE = (".xls", ".xlsx", ".ods", ".mat", ".pkl", ".pickle", ".nix", ".npy", ".gz", ".zip", ".toml")


def read_recording(source: Any, hints: Hints) -> Recording:
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(one, str | os.PathLike) for one in listed):
        return _in_files([Path(one) for one in listed], hints)
    if all(isinstance(one, Mapping) or hasattr(one, "columns") for one in listed):
        labels = Labels()
        tables = {f"table {k}": rows_in_memory(one, hints, labels) for k, one in enumerate(listed)}
        return recording_of(tables, labels, hints.as_trials)
    recording = recording_in_objects(source)
    _require_no_hints(hints)
    return recording


def _require_no_hints(hints: Hints) -> None:
    for name in ("time_unit", "step_ms", "columns"):
        if getattr(hints, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is for tables, but these spikes carry their own units")


def _in_files(given: list[Path], hints: Hints) -> Recording:
    paths = [one for path in given for one in (nest_files.files_in(path) if os.path.isdir(path) else [path])]
    left_out = [path for path in paths if path.name == nest_files.NODE_IDS]
    paths, seen = [path for path in paths if path not in left_out], set()
    for path in paths:
        files.require_file(path)
        if path.suffix.lower() in _UNREADABLE:
            raise InputError(f"{path} is a {path.suffix} file; save its spikes as CSV, or pass them to measure()")
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())
    if not hints.as_trials:
        nest_files.require_every_thread(paths)
    labels = Labels()
    tables: dict[str, Rows] = {}
    trials = []
    for path in paths:
        if path.suffix.lower() in hdf5.SUFFIXES:
            tables[str(path)] = hdf5.rows_in_hdf5(path, hints, labels)
        elif path.suffix.lower() != ".npz":
            try:
                tables[str(path)] = rows_in_text(path, hints, labels)
            except NoSpikeFile:
                if path in given:
                    raise
                left_out.append(path)
        elif spike_file.VERSION_KEY in (arrays := spike_file.read_npz(path)):
            trials += spike_file.trials_in(arrays, path)
        else:
            try:
                tables[str(path)] = rows_in_memory(arrays, hints, labels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        spike_file.require_few_enough(sum(len(one.neuron) for group in (tables.values(), trials) for one in group))
    if not trials:
        if not tables:
            raise InputError(f"{left_out[0]} holds no spikes")
        recording = recording_of(tables, labels, hints.as_trials)
        notes = [f"{path} holds no spikes, and is left out." for path in left_out]
        return recording._replace(notes=(*notes, *recording.notes))
    if tables:
        raise InputError(f"{next(iter(tables))} is a table, which cannot be joined to the files of save_spikes")
    _require_no_hints(hints)
    return recording_of_spikes(trials)
