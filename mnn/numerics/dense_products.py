"""Products with a function of a dense matrix's entries, in one pass over them and without a copy."""

from typing import Any

import numpy as np

from ...sim.checks import Floats
from .sparse_products import bent_cube, raised, read_only, summing_kernel


def product(matrix: Floats, power: int, vector: Floats) -> Floats:
    """`(matrix ** power) @ vector`, for a power from 1 to 4 and one vector or one column."""
    column = _times_vector(read_only(matrix), power, np.array(vector, np.float64).ravel())
    return column.reshape(-1, *vector.shape[1:])


def two_products(matrix: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    return _two_products(read_only(matrix), first, second)


def jump_sums(matrix: Floats, rates: Floats, bend: Floats) -> Floats:
    return _jump_sums(read_only(matrix), rates, bend)


@summing_kernel
def _times_vector(matrix: Floats, power: int, vector: Floats) -> Floats:
    out = np.empty(len(matrix))
    for i in range(len(matrix)):
        total = 0.0
        for j in range(len(vector)):
            total += raised(matrix[i, j], power) * vector[j]
        out[i] = total
    return out


@summing_kernel
def _two_products(matrix: Floats, first: Floats, second: Floats) -> Any:
    plain, squared = np.empty(len(matrix)), np.empty(len(matrix))
    for i in range(len(matrix)):
        by_plain = by_squared = 0.0
        for j in range(len(first)):
            by_plain += matrix[i, j] * first[j]
            by_squared += matrix[i, j] * matrix[i, j] * second[j]
        plain[i], squared[i] = by_plain, by_squared
    return plain, squared


@summing_kernel
def _jump_sums(matrix: Floats, rates: Floats, bend: Floats) -> Floats:
    out = np.empty((4, len(matrix)))
    for i in range(len(matrix)):
        square = cube = upward = bent = 0.0
        for j in range(len(rates)):
            weight, rate = matrix[i, j], rates[j]
            square += weight * weight * rate
            cube += weight * weight * weight * rate
            upward += weight * weight * max(weight, 0.0) * rate
            bent += bent_cube(weight, bend[i]) * rate
        out[0, i], out[1, i], out[2, i], out[3, i] = square, cube, upward, bent
    return out
