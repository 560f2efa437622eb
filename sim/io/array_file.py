"""Arrays in files: text tables, `.npy`, and `.npz` (SciPy sparse, or one NumPy array). Pickles are never loaded."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .. import checks
from ..errors import InputError
from . import files
from .number_table import Shape, parse_table

_UNREADABLE = (".xls", ".xlsx", ".ods", ".mat", ".pkl", ".pickle", ".pt", ".h5", ".json")
_MOST_VALUES = checks.MAX_NEURONS**2

DAMAGED = (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error)
"""What NumPy raises on a file that is cut off, mislabelled or pickled."""


def read_array(path: Path, shape: Shape) -> Any:
    """The array in the file. A vector may be stored as a row or a column."""
    files.require_file(path)
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"{path} is a {suffix} file; save it as .csv, .txt, .npy or .npz")
    text = None if suffix in (".npy", ".npz") else files.read_text(path)
    try:
        array: Any = _read_binary(path) if text is None else parse_table(text, shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except DAMAGED as error:
        cause = "holds Python objects, which are never loaded" if "bject" in str(error) else "is damaged"
        raise InputError(f"{path} {cause}, or is not a NumPy file of numbers") from None
    if shape.kind not in ("vector", "conditions"):
        return array
    if sparse.issparse(array):
        if math.prod(array.shape) > _MOST_VALUES:
            raise InputError(f"{path} has shape {array.shape}, but must hold {shape.n} values a row")
        array = array.toarray()
    return array.ravel() if array.shape in ((shape.n, 1), (1, shape.n)) else array


def _read_binary(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        _require_size(array.shape)
        return np.array(array)
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    with np.load(path, allow_pickle=False) as arrays:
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
