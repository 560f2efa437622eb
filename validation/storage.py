"""A result <-> one `.npz` file, which holds its arrays by name and all else as JSON under `description`.

Format 1: the description has `format_version`, `versions` and `result`. In `result`, an object with one key
that starts with "$" stands for an array, a tuple, a model or one of _TYPES. Nothing is pickled.

Format 2 adds models of format 2, whose sparse weights are stored as the three arrays of CSR, and the fields
that name it in their metadata. A result that needs none of these is written as format 1.
"""

import io
import json
import os
import platform
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..sim.errors import InputError
from ..sim.io import files
from ..sim.io.array_file import DAMAGED
from ..sim.io.model_file import document_of, format_of, model_from
from ..sim.model import Model

FORMAT_VERSION = 2
FILE_NAME = "arrays.npz"

_TYPES = {
    "..mnn.results.prediction": ("Prediction",),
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
    formats = {1}

    def encode_sparse(path: str, matrix: Any) -> Any:
        parts = {name: encode(f"{path}.{name}", getattr(matrix, name)) for name in ("data", "indices", "indptr")}
        return {"$csr": parts | {"shape": list(matrix.shape)}}

    def encode(path: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            if id(value) not in names:
                names[id(value)], arrays[path] = path, value.toarray() if sparse.issparse(value) else value
            return {"$sparse" if sparse.issparse(value) else "$array": names[id(value)]}
        prefix = f"{path}." if path else ""
        if isinstance(value, Model):
            formats.add(needed := format_of(value))

            def store(key: str, array: Any) -> Any:
                return (encode_sparse if needed > 1 and sparse.issparse(array) else encode)(prefix + key, array)

            return {"$Model": document_of(value, store)}
        if is_dataclass(value):
            kept = [
                one for one in fields(value) if "format" not in one.metadata or getattr(value, one.name) is not None
            ]
            formats.update(item.metadata.get("format", 1) for item in kept)
            parts = {item.name: encode(prefix + item.name, getattr(value, item.name)) for item in kept}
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

    result = encode("", saved.result)
    description = {"format_version": max(formats), "versions": saved.versions, "result": result}
    return _zipped({"description": np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays})


def _zipped(arrays: Mapping[str, Any]) -> bytes:
    """As `numpy.savez_compressed`, whose level of compression takes many seconds for millions of synapses."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def _array_name(position: int, key: str) -> str:
    return key if key.isidentifier() else str(position)


def _decode(value: Any, arrays: Mapping[str, Any], models: dict[str, Model]) -> Any:
    """`models` are those met so far: a validation holds the same one three times, and it may be large."""
    if isinstance(value, list):
        return [_decode(one, arrays, models) for one in value]
    if not isinstance(value, dict):
        return value
    if len(value) != 1 or not next(iter(value)).startswith("$"):
        return {key: _decode(one, arrays, models) for key, one in value.items()}
    ((tag, content),) = value.items()
    match tag:
        case "$array":
            return arrays[content]
        case "$sparse":
            return sparse.csr_array(arrays[content])
        case "$csr":
            data, indices, indptr = (_decode(content[name], arrays, models) for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array((data, indices, indptr), shape=tuple(content["shape"]))
            matrix.check_format(full_check=True)
            return matrix
        case "$tuple":
            return tuple(_decode(one, arrays, models) for one in content)
        case "$dict":
            return {key: _decode(one, arrays, models) for key, one in content}
        case "$Model":
            if (key := json.dumps(content)) not in models:
                models[key] = model_from(_decode(content, arrays, models), None)
            return models[key]
    module = {name: module for module, names in _TYPES.items() for name in names}[tag[1:]]
    return getattr(import_module(module, __package__), tag[1:])(**_decode(content, arrays, models))


def load(folder: str | os.PathLike[str]) -> Saved:
    path = Path(folder) / FILE_NAME
    files.require_file(path)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(arrays["description"].tobytes())
            if (found := description["format_version"]) <= FORMAT_VERSION:
                return Saved(_decode(description["result"], arrays, {}), description["versions"])
    except (*DAMAGED, TypeError):
        raise InputError(f"{path} is damaged, or is not a spikemoments result") from None
    raise InputError(f"{path} has format {found}, but this release reads up to {FORMAT_VERSION}; upgrade it")


def load_result(folder: str | os.PathLike[str]) -> Any:
    """The result that `save_result`, or a command's `--out`, wrote in `folder`."""
    return load(folder).result
