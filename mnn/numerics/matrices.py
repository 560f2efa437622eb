"""What the theories do to a matrix, whether it is a dense array, sparse, or only known by its products."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, gmres

from ...sim.checks import Floats
from .sparse_products import product

_KRYLOV_STEPS = 24


def operator(size: int, apply: Callable[[Floats], Floats]) -> Any:
    return LinearOperator((size, size), matvec=apply, dtype=np.float64)


def times(matrix: Any, vector: Floats, power: int = 1) -> Floats:
    """With each entry raised to `power`."""
    if sparse.issparse(matrix):
        return product(matrix, power, vector)
    return (matrix if power == 1 else matrix**power) @ vector


def summed(terms: Sequence[Any]) -> Any:
    """Of dense matrices, or of those that are known by their products."""
    return reduce(add, terms)


def squared(matrix: Any) -> Any:
    return operator(matrix.shape[0], partial(product, matrix, 2)) if sparse.issparse(matrix) else matrix**2


def scaled_rows(factors: Floats, matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return factors[:, None] * matrix
    return operator(len(factors), lambda vector: factors * times(matrix, vector))


def has_entries(matrix: Any) -> bool:
    return bool((matrix.data if sparse.issparse(matrix) else matrix).any())


def linked(matrix: Any) -> Any:
    """Whether each neuron has an entry in its row or its column."""
    if not sparse.issparse(matrix):
        return matrix.any(axis=0) | matrix.any(axis=1)
    found = np.diff(matrix.indptr) > 0
    found[matrix.indices] = True
    return found


def largest_in_rows(matrix: Any, columns: Any) -> Floats:
    """The largest size in each row, among the columns that a mask marks."""
    if not sparse.issparse(matrix):
        return abs(matrix[:, columns]).max(axis=1, initial=0.0)
    sizes = abs(matrix.data) * columns[matrix.indices]
    return sparse.csr_array((sizes, matrix.indices, matrix.indptr), shape=matrix.shape).max(axis=1).toarray().ravel()


def solve_shifted(matrix: Any, shift: float, target: Floats) -> Floats:
    """The x with `(shift - matrix) x = target`. Without a dense matrix, to two digits: enough for a Newton step."""
    if not isinstance(matrix, np.ndarray):
        shifted = operator(len(target), lambda vector: shift * vector - matrix @ vector)
        return gmres(shifted, target, rtol=1e-2, restart=60, maxiter=2)[0]
    shifted = -matrix
    shifted[np.diag_indices_from(shifted)] += shift
    return linalg.lapack.dgesv(shifted, target, overwrite_a=True)[2]


def outer_eigenvalues(matrix: Any) -> Any:
    """The outermost eigenvalues, from a few products (Arnoldi's method).

    Those that stand apart come out exactly. A random network also has a disc of them, which the method approaches
    only slowly; but its steps shrink to the disc's radius, which gives both ends to a few percent.
    """
    _, steps = _arnoldi(matrix)
    if len(steps) <= _KRYLOV_STEPS:
        return linalg.eigvals(steps)
    centre, radius = (np.median(steps.diagonal(offset)[_KRYLOV_STEPS // 2 :]) for offset in (0, -1))
    return np.append(linalg.eigvals(steps[:-1]), [centre - radius, centre + radius])


def growing_modes(matrix: Any, least: float) -> tuple[Any, Floats]:
    """The outer eigenvalues whose real part exceeds `least`, largest first, and their vectors' real parts."""
    vectors, steps = _arnoldi(matrix)
    size = steps.shape[1]
    values, mixing = linalg.eig(steps[:size])
    order = [k for k in np.argsort(-values.real) if values[k].real > least and values[k].imag >= 0]
    return values[order], mixing[:, order].real.T @ vectors[:size]


def _arnoldi(matrix: Any) -> tuple[Floats, Floats]:
    """An orthonormal basis as rows, and the matrix in that basis. It is square if the basis closes early."""
    vectors, steps = np.empty((_KRYLOV_STEPS + 1, matrix.shape[0])), np.zeros((_KRYLOV_STEPS + 1, _KRYLOV_STEPS))
    vectors[0] = np.random.default_rng(0).standard_normal(matrix.shape[0])
    vectors[0] /= linalg.norm(vectors[0])
    for k in range(_KRYLOV_STEPS):
        vector = matrix @ vectors[k]
        for _ in range(2):  # the second time removes what rounding left
            steps[: k + 1, k] += (overlap := vectors[: k + 1] @ vector)
            vector -= overlap @ vectors[: k + 1]
        steps[k + 1, k] = linalg.norm(vector)
        if steps[k + 1, k] <= 1e-10 * abs(steps).max():
            return vectors[: k + 1], steps[: k + 1, : k + 1]
        vectors[k + 1] = vector / steps[k + 1, k]
    return vectors, steps
