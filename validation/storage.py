"""A result <-> one `.npz` file, which holds its arrays by name and all else as JSON under `description`.

Format 1: the description has `format_version`, `versions` and `result`. In `result`, an object with one key
that starts with "$" stands for an array, a tuple, a model or one of _TYPES. Nothing is pickled.
"""

import io
import json
import os
import platform
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..sim import files
from ..sim.array_file import DAMAGED
from ..sim.errors import InputError
from ..sim.model import Model
from ..sim.model_file import document_of, model_from

FORMAT_VERSION = 1
FILE_NAME = "arrays.npz"

_TYPES = {
    "..mnn.result": ("Prediction",),
    "..sim.spikes": ("Spikes",),
    ".verdicts": ("Check", "Tolerances"),
    ".measurement": ("Measurement",),
    ".recorded": ("SpikeStatistics",),
    ".sampling": ("Run",),
    ".scoring.result": ("Scores", "GroupScores", "Measure"),
    ".studies.result": ("Study",),
    ".sweeps.result": ("Sweep",),
    ".validator": ("Validation", "ValidationSet"),
}
"""The dataclasses that a file may hold, by module. Their names and fields are part of the format."""


class Saved(NamedTuple):
    result: Any
    versions: dict[str, str]
    """Of the software that made the result."""


def current_versions() -> dict[str, str]:
    def installed(name: str) -> str:
        try:
            return version(name)
        except PackageNotFoundError:
            return "unknown"

    names = ("spikemoments", "brian2", "numba", "numpy", "scipy")
    return {name: installed(name) for name in names} | {"python": platform.python_version()}


def pack(saved: Saved) -> bytes:
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def encode(path: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            if id(value) not in names:
                names[id(value)], arrays[path] = path, value.toarray() if sparse.issparse(value) else value
            return {"$sparse" if sparse.issparse(value) else "$array": names[id(value)]}
        prefix = f"{path}." if path else ""
        if isinstance(value, Model):
            return {"$Model": document_of(value, lambda key, array: encode(prefix + key, array))}
        if is_dataclass(value):
            parts = {item.name: encode(prefix + item.name, getattr(value, item.name)) for item in fields(value)}
            return {f"${type(value).__name__}": parts}
        if isinstance(value, dict):  # as pairs, since the keys may be the user's
            return {
                "$dict": [
                    [key, encode(prefix + _array_name(k, key), one)] for k, (key, one) in enumerate(value.items())
                ]
            }
        if isinstance(value, tuple):
            return {"$tuple": [encode(f"{prefix}{k}", one) for k, one in enumerate(value)]}
        return value.item() if isinstance(value, np.generic) else value

    description = {"format_version": FORMAT_VERSION, "versions": saved.versions, "result": encode("", saved.result)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, description=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def _array_name(position: int, key: str) -> str:
    return key if key.isidentifier() else str(position)


def _decode(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_decode(one, arrays) for one in value]
    if not isinstance(value, dict):
        return value
    if len(value) != 1 or not next(iter(value)).startswith("$"):
        return {key: _decode(one, arrays) for key, one in value.items()}
    ((tag, content),) = value.items()
    match tag:
        case "$array":
            return arrays[content]
        case "$sparse":
            return sparse.csr_array(arrays[content])
        case "$tuple":
            return tuple(_decode(one, arrays) for one in content)
        case "$dict":
            return {key: _decode(one, arrays) for key, one in content}
        case "$Model":
            return model_from(_decode(content, arrays), None)
    module = {name: module for module, names in _TYPES.items() for name in names}[tag[1:]]
    return getattr(import_module(module, __package__), tag[1:])(**_decode(content, arrays))


def load(folder: str | os.PathLike[str]) -> Saved:
    path = Path(folder) / FILE_NAME
    files.require_file(path)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(arrays["description"].tobytes())
            if (found := description["format_version"]) <= FORMAT_VERSION:
                return Saved(_decode(description["result"], arrays), description["versions"])
    except (*DAMAGED, TypeError):
        raise InputError(f"{path} is damaged, or is not a spikemoments result") from None
    raise InputError(f"{path} has format {found}, but this release reads up to {FORMAT_VERSION}; upgrade it")


def load_result(folder: str | os.PathLike[str]) -> Any:
    """The result that `save_result`, or a command's `--out`, wrote in `folder`."""
    return load(folder).result
