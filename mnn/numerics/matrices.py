"""What the theories do to a matrix, whether it is a dense array, sparse, or only known by its products."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...sim.checks import Floats
from . import dense_products, krylov, sparse_products
from .by_class import ByClass
from .krylov import Operator
from .repeated import Repeated

Matrix = Floats | sparse.sparray | ByClass | Repeated | Operator

_LARGEST_COPIED = 10_000
"""The number of entries up to which copying a matrix to raise it to a power costs less than loading a kernel."""
_MOST_NEWTON_PRODUCTS = 120


def _kernels_for(matrix: Any) -> Any:
    if isinstance(matrix, Repeated | ByClass):
        return type(matrix)
    return dense_products if isinstance(matrix, np.ndarray) else sparse_products


def times(matrix: Any, vector: Floats, power: int = 1) -> Floats:
    """The product of a matrix and a vector, with each entry of the matrix raised to `power`."""
    if isinstance(matrix, np.ndarray) and (power == 1 or vector.size > len(vector) or matrix.size <= _LARGEST_COPIED):
        return (matrix if power == 1 else matrix**power) @ vector
    return _kernels_for(matrix).product(matrix, power, vector)


def times_and_squared(matrix: Any, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The matrix times `first`, and the squares of its entries times `second`, in one pass over them."""
    return _kernels_for(matrix).two_products(matrix, first, second)


def jump_sums(matrix: Any, rates: Floats, bend: Floats) -> Floats:
    """Return `[4, row]`: four sums over each row of the rates times a function of the entries.

    The functions are the square, the cube, and `upward_cube` without and with that row's `bend`.
    """
    if isinstance(matrix, np.ndarray) and matrix.size <= _LARGEST_COPIED:
        cubes = (sparse_products.upward_cube(matrix, one) for one in (0.0, bend[: len(matrix), None]))
        return np.array([matrix**2, matrix**2 * matrix, *cubes]) @ rates
    return _kernels_for(matrix).jump_sums(matrix, rates, bend)


def scaled_rows(factors: Floats, matrix: Floats | sparse.sparray) -> Operator:
    """Return diag(factors) times the matrix, as an `Operator`."""
    dense = (lambda: factors[:, None] * matrix) if isinstance(matrix, np.ndarray) else None
    return Operator(len(factors), lambda vector: factors * times(matrix, vector), dense)


def diagonal(matrix: Floats | sparse.sparray) -> Floats:
    if isinstance(matrix, np.ndarray):
        return matrix.diagonal()
    return sparse_products.entries_at(matrix, *2 * [np.arange(matrix.shape[0])])


def has_entries(matrix: Any) -> bool:
    matrix = matrix.block if isinstance(matrix, Repeated) else matrix
    entries = matrix.ravel() if isinstance(matrix, np.ndarray) else matrix.data
    return bool(entries[:_LARGEST_COPIED].any() or entries.any())


def linked(matrix: Floats) -> Any:
    """Whether each neuron has an entry in its row or its column."""
    if isinstance(matrix, np.ndarray):
        return matrix.any(axis=0) | matrix.any(axis=1)
    found = np.diff(matrix.indptr) > 0
    found[matrix.indices] = True
    return found


def largest_in_rows(matrix: Any, columns: Any) -> Floats:
    """Return the largest absolute value in each row, among the columns that the mask `columns` marks."""
    if not isinstance(matrix, np.ndarray):
        return _kernels_for(matrix).largest_in_rows(matrix, columns)
    marked = matrix if columns.all() else matrix[:, columns]
    return np.maximum(marked.max(axis=1, initial=0.0), -marked.min(axis=1, initial=0.0))


def solve_shifted(matrix: Any, shift: float, target: Floats) -> Floats:
    """Solve `(shift I - matrix) x = target`. An `Operator` is solved to two digits, enough for a Newton step."""
    if isinstance(matrix, Operator):
        size = abs(target).max() + 1e-300  # the squares of silent neurons' rates would underflow
        scaled = target / size
        tolerance = 1e-2 * np.linalg.norm(scaled)
        return size * krylov.solve(lambda x: shift * x - matrix @ x, scaled, tolerance, _MOST_NEWTON_PRODUCTS)[0]
    shifted = -matrix
    shifted.flat[:: len(shifted) + 1] += shift
    return linalg.lapack.dgesv(shifted, target, overwrite_a=True)[2]
