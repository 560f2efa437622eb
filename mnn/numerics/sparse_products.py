"""Products with a function of a CSR matrix's entries. SciPy's are slower, and need a copy of the matrix for each."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Flags, Floats, Indices, Singles
from .vector_math import kernel

if TYPE_CHECKING:
    from scipy import sparse


summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})
_CACHED_VALUES = 64_000


def read_only(entries: Any) -> Any:
    """Return a contiguous, read-only view, so that one compiled kernel serves writeable and read-only arrays."""
    view = np.ascontiguousarray(entries).view()
    view.flags.writeable = False
    return view


def _arrays(matrix: "sparse.sparray") -> tuple[Any, Any, Floats]:
    sources = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.uint32), read_only(sources), read_only(matrix.data)


def upward_cube(weight: Any, bend: Any) -> Any:
    """Return the cube of a positive weight, and 0 for a negative one, as it counts for a jump's overshoot of threshold.

    `bend`, per mV, corrects for the curvature of the voltage's density below threshold (`InputSensitivity.bend`). With
    0 the result is the plain cube.
    """
    upward = np.maximum(weight, 0.0)
    bent = bend * upward
    return upward * upward * upward * (1 - np.minimum(bent, 0.0)) / (1 + np.maximum(bent, 0.0))


def two_products(matrix: "sparse.sparray", first: Floats, second: Floats) -> tuple[Floats, Floats]:
    return _two_products(*_arrays(matrix), first, second)


def jump_sums(matrix: "sparse.sparray", rates: Floats, bend: Floats) -> Floats:
    return _jump_sums(*_arrays(matrix), rates, bend)


def largest_in_rows(matrix: "sparse.sparray", columns: Flags) -> Floats:
    return _largest_in_rows(*_arrays(matrix), columns.astype(np.float64))


def entries_at(matrix: "sparse.sparray", rows: NDArray[np.integer[Any]], columns: Indices) -> Floats:
    """Return `matrix[rows, columns]`. The entries are found by bisection, where SciPy would read each row whole."""
    if not matrix.has_canonical_format:
        return matrix[rows, columns]
    return _entries_at(*_arrays(matrix), rows.astype(np.int64), columns.astype(np.int64))


def product(matrix: "sparse.sparray", power: int, values: Floats) -> Floats:
    """Return `(matrix ** power) @ values`, for an entrywise power from 1 to 4.

    More than three columns are multiplied in single precision, and need a square matrix.
    """
    arrays = _arrays(matrix)
    if values.ndim == 1:
        return _times_vector(*arrays, power, np.array(values, np.float64))
    if values.shape[1] <= 3:
        return np.array([product(matrix, power, one) for one in values.T], values.dtype).reshape(values.shape[::-1]).T
    padded = np.zeros((len(values), -(-values.shape[1] // 8) * 8), np.float32)
    padded[:, : values.shape[1]] = values
    return _times_columns(*arrays, power, padded)[:, : values.shape[1]].astype(values.dtype, copy=False)


bent_cube = summing_kernel(upward_cube)


@summing_kernel
def _two_products(
    ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, first: Floats, second: Floats
) -> Any:
    plain, squared = np.empty(len(ends) - 1), np.empty(len(ends) - 1)
    for i in range(len(plain)):
        by_plain = by_squared = 0.0
        for k in range(ends[i], ends[i + 1]):
            by_plain += entries[k] * first[sources[k]]
            by_squared += entries[k] * entries[k] * second[sources[k]]
        plain[i], squared[i] = by_plain, by_squared
    return plain, squared


@summing_kernel
def _jump_sums(
    ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, rates: Floats, bend: Floats
) -> Floats:
    out = np.empty((4, len(ends) - 1))
    for i in range(len(ends) - 1):
        square = cube = upward = bent = 0.0
        for k in range(ends[i], ends[i + 1]):
            weight, rate = entries[k], rates[sources[k]]
            square += weight * weight * rate
            cube += weight * weight * weight * rate
            upward += weight * weight * max(weight, 0.0) * rate
            bent += bent_cube(weight, bend[i]) * rate
        out[0, i], out[1, i], out[2, i], out[3, i] = square, cube, upward, bent
    return out


@summing_kernel
def _largest_in_rows(ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, marks: Floats) -> Floats:
    out = np.empty(len(ends) - 1)
    for i in range(len(out)):
        largest = 0.0
        for k in range(ends[i], ends[i + 1]):
            largest = max(largest, abs(entries[k]) * marks[sources[k]])
        out[i] = largest
    return out


@summing_kernel
def _entries_at(
    ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, rows: Indices, columns: Indices
) -> Floats:
    out = np.zeros(len(rows))
    for k in range(len(rows)):
        low, high = np.int64(ends[rows[k]]), np.int64(ends[rows[k] + 1])
        end = high
        while low < high:
            middle = (low + high) // 2
            if sources[middle] < columns[k]:
                low = middle + 1
            else:
                high = middle
        if low < end and sources[low] == columns[k]:
            out[k] = entries[low]
    return out


@summing_kernel
def raised(entry: float, power: int) -> float:
    square = entry * entry
    return entry if power == 1 else square if power == 2 else square * (entry if power == 3 else square)


@summing_kernel
def _times_vector(
    ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, power: int, vector: Floats
) -> Floats:
    out = np.empty(len(ends) - 1)
    for i in range(len(out)):
        total = 0.0
        for k in range(ends[i], ends[i + 1]):
            total += raised(entries[k], power) * vector[sources[k]]
        out[i] = total
    return out


@summing_kernel
def _times_columns(
    ends: NDArray[np.uint32], sources: NDArray[np.uint32], entries: Floats, power: int, columns: Singles
) -> Singles | None:
    """Multiply several columns at once. The matrix is taken in bands of sources whose values fit the CPU's cache."""
    out, reached = np.zeros_like(columns), ends[:-1].astype(np.int64)
    band = max(_CACHED_VALUES // columns.shape[1], 32 * len(out) ** 2 // max(len(entries), 1))
    for edge in range(band, len(out) + band, band):
        for i in range(len(out)):
            k, end = reached[i], np.int64(ends[i + 1])
            while k + 4 <= end and sources[k] < edge:  # four at once, so that the sums are stored less often
                a, b = np.float32(raised(entries[k], power)), np.float32(raised(entries[k + 1], power))
                c, d = np.float32(raised(entries[k + 2], power)), np.float32(raised(entries[k + 3], power))
                p, q, r, s = sources[k], sources[k + 1], sources[k + 2], sources[k + 3]
                for m in range(columns.shape[1]):
                    out[i, m] += a * columns[p, m] + b * columns[q, m] + c * columns[r, m] + d * columns[s, m]
                k += 4
            reached[i] = k
    for i in range(len(out)):
        for k in range(reached[i], np.int64(ends[i + 1])):
            for m in range(columns.shape[1]):
                out[i, m] += np.float32(raised(entries[k], power)) * columns[sources[k], m]
    return out
