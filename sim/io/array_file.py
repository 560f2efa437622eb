"""Arrays in files: text tables, `.npy`, and `.npz` (SciPy sparse, or one NumPy array). Pickles are never loaded."""

import math
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy import sparse

from .. import checks
from ..errors import FileNote, InputError
from . import archive, files
from .stated_units import scale_to_key
from .tables.arrays import read_numbers
from .tables.reading import ListOptions, Reading, Shape

_UNREADABLE = (".xls", ".xlsx", ".ods", ".mat", ".pkl", ".pickle", ".pt", ".h5", ".json", ".mtx")
_MOST_VALUES = checks.MAX_NEURONS**2

_EXPECTED = "a NumPy file of numbers"


def read_array(path: Path, shape: Shape, key: str, options: ListOptions | None = None) -> Reading:
    """Read the array in a file, in the unit of the model's `key`. A vector may be stored as a row or a column."""
    reading = _reading(path, shape, options)
    if reading.notes:
        warnings.warn(f"{path}: {' '.join(reading.notes)}", FileNote, stacklevel=2)
    with archive.naming(path):
        if (scale := scale_to_key(reading, key, options and options.weight_unit)) != 1:
            reading = reading._replace(array=scale * reading.array)
    array = reading.array
    if shape.kind not in ("vector", "conditions"):
        return reading
    if sparse.issparse(array):
        if math.prod(array.shape) > _MOST_VALUES:
            raise InputError(f"{path} has shape {array.shape}, but must hold {shape.n} values a row")
        array = array.toarray()
    if array.shape == (1, shape.n):
        return reading._replace(array=array.ravel(), rows=None)
    if array.shape == (shape.n, 1):
        return reading._replace(array=array.ravel(), rows=None, columns=reading.rows)
    return reading._replace(array=array)


def _reading(path: Path, shape: Shape, options: ListOptions | None) -> Reading:
    files.require_file(path)
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"{path} is a {suffix} file; save it as .csv, .txt, .npy or .npz")
    if suffix not in (".npy", ".npz"):
        text = files.read_text(path)
        with archive.naming(path):
            return read_numbers(text, shape, options)
    if zipfile.is_zipfile(path):
        with archive.opened(path, _EXPECTED) as arrays, archive.naming(path):
            return Reading(_in_archive(arrays, path), headings=arrays.files if len(arrays.files) == 1 else ())
    with archive.refusing_damage(path, _EXPECTED), archive.naming(path):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        _require_size(mapped.shape)
        return Reading(np.array(mapped))


def _in_archive(arrays: NpzFile, path: Path) -> Any:
    size = archive.unpacked_bytes(arrays)
    if {"format", "shape", "data"} <= set(arrays.files):
        if size > 25 * checks.MAX_SYNAPSES:
            raise InputError(f"it is larger than {checks.MAX_SYNAPSES:,} synapses, which is the limit")
        checks.require_sparse_size("it", int(max(arrays["shape"])), 0)
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix
    if size > 25 * _MOST_VALUES:
        raise InputError(f"it is larger than a dense matrix of {checks.MAX_NEURONS:,} neurons, which is the limit")
    if len(arrays.files) != 1:
        raise InputError(f"it holds {len(arrays.files)} arrays ({', '.join(arrays.files)}), but must hold one")
    return arrays[arrays.files[0]]


def _require_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _MOST_VALUES:
        raise InputError(
            f"it has shape {shape}, but the limit is {checks.MAX_NEURONS:,} x {checks.MAX_NEURONS:,} values; "
            "save larger weights with scipy.sparse.save_npz"
        )
