"""Loads and saves a result as one `.npz` file, with its arrays by name and all else as JSON under `description`.

Format 1: the description has `format_version`, `versions` and `result`. In `result`, an object with one key
that starts with "$" stands for an array, a tuple, a dictionary, a model, or one of the classes in `tags`.
Sparse weights are a dense array under "$sparse".

Format 2 adds models of format 2, whose sparse weights are the three arrays of CSR under "$csr".

Format 3 holds models of any format, and all sparse weights as CSR. Measured statistics stand together in the field
`estimates`, beside `populations`.

Format 4 is the one that is written. Each statistic is a field, with the measured ones' errors in `errors`, and "$Doubt"
holds a doubt's attributes.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...mnn import Doubt
from ...sim.io import archive, files
from ...sim.io.model_file import document_of, model_from
from ...sim.model import Model
from .migrations import migrated
from .tags import CLASSES, TAGS

FORMAT_VERSION = 4
FILE_NAME = "arrays.npz"

_CSR_PARTS = ("data", "indices", "indptr")
_LONGEST_NAME = 200


class Saved(NamedTuple):
    result: Any
    versions: dict[str, str]
    """The versions of the software that made the result."""


class _Encoder:
    """Turns a result into a JSON description and named `arrays`.

    An array or a model that occurs several times has its data stored once: a validation holds its model three times.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._names: dict[int, str] = {}
        self._documents: dict[int, dict[str, Any]] = {}

    def encode(self, path: str, value: Any) -> Any:
        """Return the value's JSON form. `path` says where it stands in the result, and gives its arrays their names."""
        prefix = f"{path}." if path else ""
        if isinstance(value, np.ndarray):
            return {"$array": self._add(path, value)}
        if sparse.issparse(value):
            matrix = value.tocsr()
            parts = {name: self.encode(prefix + name, getattr(matrix, name)) for name in _CSR_PARTS}
            return {"$csr": parts | {"shape": list(map(int, matrix.shape))}}
        if isinstance(value, Model):
            if id(value) not in self._documents:
                self._documents[id(value)] = document_of(value, lambda key, array: self.encode(prefix + key, array))
            return {"$Model": self._documents[id(value)]}
        if is_dataclass(value):
            # An error's array is named as its attribute is, for those who read the file with NumPy.
            paths = {one.name: path if one.name == "errors" else prefix + one.name for one in fields(value) if one.init}
            return {TAGS[type(value)]: {name: self.encode(at, getattr(value, name)) for name, at in paths.items()}}
        if isinstance(value, dict):  # as pairs, since the keys may be the user's
            names = (key if key.isidentifier() else str(k) for k, key in enumerate(value))
            return {
                "$dict": [[key, self.encode(prefix + name, value[key])] for key, name in zip(value, names, strict=True)]
            }
        if isinstance(value, Doubt):
            return {"$Doubt": {"text": str(value), **vars(value)}}
        if isinstance(value, tuple):
            return {"$tuple": [self.encode(f"{prefix}{k}", one) for k, one in enumerate(value)]}
        return value.item() if isinstance(value, np.generic) else value

    def _add(self, path: str, array: NDArray[Any]) -> str:
        """Store the array under a safe and unique name that is made from `path`, and return that name.

        A path may hold names that the user chose. An ending `.npy` is changed too, since NumPy would take such a name
        for the file of another array.
        """
        if id(array) not in self._names:
            safe = re.sub(r"[^\w.-]|\.(?=npy$)", "_", path[-_LONGEST_NAME:])
            candidates = chain([safe], (f"{safe}~{k}" for k in count(2)))
            name = next(one for one in candidates if one not in self.arrays and one != archive.DESCRIPTION)
            self._names[id(array)], self.arrays[name] = name, array
        return self._names[id(array)]


class _Decoder:
    def __init__(self, arrays: Mapping[str, Any], version: int) -> None:
        self._arrays, self._version = arrays, version
        self._models: dict[str, Model] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(one) for one in value]
        if not isinstance(value, dict):
            return value
        if len(value) != 1 or not next(iter(value)).startswith("$"):
            return {key: self.decode(one) for key, one in value.items()}
        ((tag, content),) = value.items()
        match tag:
            case "$array":
                return self._arrays[content]
            case "$sparse":
                return sparse.csr_array(self._arrays[content])
            case "$csr":
                parts = tuple(self.decode(content[name]) for name in _CSR_PARTS)
                matrix = sparse.csr_array(parts, shape=tuple(content["shape"]))
                matrix.check_format(full_check=True)
                return matrix
            case "$tuple":
                return tuple(self.decode(content))
            case "$Doubt":
                return Doubt(**content)
            case "$dict":
                return dict(self.decode(content))
            case "$Model":
                if (key := json.dumps(content)) not in self._models:
                    self._models[key] = model_from(self.decode(content), None)
                return self._models[key]
        return CLASSES[tag](**migrated(tag, self.decode(content), self._version))


def save(saved: Saved, folder: Path) -> None:
    encoder = _Encoder()
    description = {"versions": saved.versions, "result": encoder.encode("", saved.result)}
    files.write_atomically(folder / FILE_NAME, archive.pack_described(FORMAT_VERSION, description, encoder.arrays))


def load(folder: str | os.PathLike[str]) -> Saved:
    with archive.described(Path(folder) / FILE_NAME, "a spikemoments result", FORMAT_VERSION) as (description, arrays):
        result = _Decoder(arrays, description["format_version"]).decode(description["result"])
        return Saved(result, description["versions"])


def load_result(folder: str | os.PathLike[str]) -> Any:
    """Read the result that `save_result`, or a command's `--out`, wrote in `folder`.

    Args:
        folder: The folder that holds `arrays.npz`, from this release or an earlier one.

    Returns:
        The result, as an object of the class that was saved.
    """
    return load(folder).result
