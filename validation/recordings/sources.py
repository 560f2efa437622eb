"""Whatever the user gave as spikes -> a recording, by the reader that suits it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from ...sim.io import files, spike_file
from .objects import recording_in_objects, recording_of_spikes
from .recording import Hints, Recording
from .table import Labels, Rows, recording_of, rows_in_memory
from .text import rows_in_text

_UNREADABLE = (
    ".xls",
    ".xlsx",
    ".ods",
    ".mat",
    ".pkl",
    ".pickle",
    ".h5",
    ".nwb",
    ".nix",
    ".npy",
    ".gz",
    ".zip",
    ".toml",
)


def read_recording(source: Any, hints: Hints) -> Recording:
    listed = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(one, str | os.PathLike) for one in listed):
        return _in_files([Path(one) for one in listed], hints)
    if all(isinstance(one, Mapping) or hasattr(one, "columns") for one in listed):
        labels: Labels = {}
        tables = {f"table {k}": rows_in_memory(one, hints, labels) for k, one in enumerate(listed)}
        return recording_of(tables, labels, hints.as_trials)
    recording = recording_in_objects(source)
    _require_no_hints(hints)
    return recording


def _require_no_hints(hints: Hints) -> None:
    for name in ("time_unit", "step_ms", "columns"):
        if getattr(hints, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is for tables, but these spikes carry their own units")


def _in_files(paths: list[Path], hints: Hints) -> Recording:
    seen = set()
    for path in paths:
        files.require_file(path)
        if path.suffix.lower() in _UNREADABLE:
            raise InputError(f"{path} is a {path.suffix} file; save its spikes as CSV, or pass them to measure()")
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())
    labels: Labels = {}
    tables: dict[str, Rows] = {}
    trials = []
    for path in paths:
        if path.suffix.lower() != ".npz":
            tables[str(path)] = rows_in_text(path, hints, labels)
        elif spike_file.VERSION_KEY in (arrays := spike_file.read_npz(path)):
            trials += spike_file.trials_in(arrays, path)
        else:
            try:
                tables[str(path)] = rows_in_memory(arrays, hints, labels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        spike_file.require_few_enough(sum(len(one.neuron) for group in (tables.values(), trials) for one in group))
    if not trials:
        return recording_of(tables, labels, hints.as_trials)
    if tables:
        raise InputError(f"{next(iter(tables))} is a table, which cannot be joined to the files of save_spikes")
    _require_no_hints(hints)
    return recording_of_spikes(trials)
