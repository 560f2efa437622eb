"""Products with a function of a CSR matrix's entries. SciPy's are slower, and need a copy of the matrix for each."""

from typing import Any

import numba
import numpy as np

from ...sim.checks import Floats

_kernel = numba.njit(error_model="numpy", cache=True, nogil=True, fastmath={"reassoc", "contract"})
_CACHED_VALUES = 64_000


def _arrays(matrix: Any) -> tuple[Any, Any, Floats]:
    entries = matrix.data.view()
    entries.flags.writeable = False  # so that one compiled kernel serves all matrices
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.int32, copy=False).view(np.uint32), entries


def upward_cube(weight: Any, bend: Any) -> Any:
    """The cube of a positive weight, as it counts for the overshoot under a density that bends (recurrent_noise.py)."""
    upward = np.maximum(weight, 0.0)
    bent = bend * upward
    return upward * upward * upward * (1 - np.minimum(bent, 0.0)) / (1 + np.maximum(bent, 0.0))


def upward_product(matrix: Any, bend: Floats, vector: Floats) -> Floats:
    """`upward_cube(matrix[i, j], bend[i])`, times the vector."""
    return _upward_times_vector(*_arrays(matrix), bend, vector)


def product(matrix: Any, power: int, values: Any) -> Any:
    """`(matrix ** power) @ values`, for a power from 1 to 4. Several columns, for a square matrix, are done in
    single precision.
    """
    arrays = _arrays(matrix)
    if values.ndim == 1:
        return _times_vector(*arrays, power, np.array(values, np.float64))
    if values.shape[1] <= 3:
        return np.array([product(matrix, power, one) for one in values.T], values.dtype).reshape(values.shape[::-1]).T
    padded = np.zeros((len(values), -(-values.shape[1] // 8) * 8), np.float32)
    padded[:, : values.shape[1]] = values
    return _times_columns(*arrays, power, padded)[:, : values.shape[1]].astype(values.dtype, copy=False)


_upward_cube = _kernel(upward_cube)


@_kernel
def _upward_times_vector(ends: Any, sources: Any, entries: Floats, bend: Floats, vector: Floats) -> Floats:
    out = np.empty(len(ends) - 1)
    for i in range(len(out)):
        total = 0.0
        for k in range(ends[i], ends[i + 1]):
            total += _upward_cube(entries[k], bend[i]) * vector[sources[k]]
        out[i] = total
    return out


@_kernel
def _raised(entry: float, power: int) -> float:
    square = entry * entry
    return entry if power == 1 else square if power == 2 else square * (entry if power == 3 else square)


@_kernel
def _times_vector(ends: Any, sources: Any, entries: Floats, power: int, vector: Floats) -> Floats:
    out = np.empty(len(ends) - 1)
    for i in range(len(out)):
        total = 0.0
        for k in range(ends[i], ends[i + 1]):
            total += _raised(entries[k], power) * vector[sources[k]]
        out[i] = total
    return out


@_kernel
def _times_columns(ends: Any, sources: Any, entries: Floats, power: int, columns: Any) -> Any:
    """The entries are taken in bands of sources whose values fit the cache."""
    out, reached = np.zeros_like(columns), ends[:-1].astype(np.int64)
    band = max(_CACHED_VALUES // columns.shape[1], 32 * len(out) ** 2 // max(len(entries), 1))
    for edge in range(band, len(out) + band, band):
        for i in range(len(out)):
            k, end = reached[i], np.int64(ends[i + 1])
            while k + 4 <= end and sources[k] < edge:  # four at once, so that the sums are stored less often
                a, b = np.float32(_raised(entries[k], power)), np.float32(_raised(entries[k + 1], power))
                c, d = np.float32(_raised(entries[k + 2], power)), np.float32(_raised(entries[k + 3], power))
                p, q, r, s = sources[k], sources[k + 1], sources[k + 2], sources[k + 3]
                for m in range(columns.shape[1]):
                    out[i, m] += a * columns[p, m] + b * columns[q, m] + c * columns[r, m] + d * columns[s, m]
                k += 4
            reached[i] = k
    for i in range(len(out)):
        for k in range(reached[i], np.int64(ends[i + 1])):
            for m in range(columns.shape[1]):
                out[i, m] += np.float32(_raised(entries[k], power)) * columns[sources[k], m]
    return out
