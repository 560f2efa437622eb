"""Linear systems and outermost eigenvalues of a matrix that is known only by its products with vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Numbers

_ARNOLDI_STEPS = 24
_POWER_STEPS, _KEPT_ITERATES = 72, 12


class Operator(NamedTuple):
    """A square matrix, given by the function `apply` that multiplies a vector. `dense`, if given, builds it in full."""

    size: int
    apply: Callable[[Any], Any]
    dense: Callable[[], Floats] | None = None

    def __matmul__(self, vector: Floats) -> Floats:
        return self.apply(vector)


def _dots(first: Numbers, second: Numbers) -> Numbers:
    return np.vecdot(first, second)[..., None]


def solve(apply: Callable[[Any], Any], targets: Any, tolerance: Any, most_steps: int) -> tuple[Any, bool]:
    """Solve `apply(x) = targets`. Return x, and whether every residual's norm fell below `tolerance`.

    Each row of `targets` is a system of its own. The iterates are those of GMRES, kept as directions whose images are
    orthonormal. That needs no least-squares problem, and is good for up to four digits.
    """
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets
    earlier: list[tuple[Any, Any]] = []
    while (unsolved := _dots(residual, residual).real > tolerance**2).any() and len(earlier) < most_steps:
        image = apply(direction * unsolved)  # a row of zeros may spare `apply` the work for a solved system
        for old_direction, old_image in earlier:
            overlap = _dots(old_image, image)
            direction, image = direction - overlap * old_direction, image - overlap * old_image
        scale = unsolved / (np.sqrt(_dots(image, image).real) + np.finfo(image.dtype).tiny ** 0.5)
        direction, image = scale * direction, scale * image
        earlier.append((direction, image))
        amount = _dots(image, residual)
        solution += amount * direction
        residual -= amount * image
        direction = image
    return solution, not unsolved.any()


def outer_eigenvalues(matrix: "Operator", n_steps: int = _ARNOLDI_STEPS) -> Any:
    """Estimate the outermost eigenvalues from a few products, by Arnoldi's method.

    Isolated eigenvalues come out exactly. A random network also has a disc of eigenvalues, which the method approaches
    only slowly. But the diagonal and the subdiagonal of Arnoldi's matrix tend to the disc's centre and radius. These
    give its two ends on the real axis to a few percent, which are appended.
    """
    _, steps = _arnoldi(matrix, n_steps)
    if len(steps) <= n_steps:
        return np.linalg.eigvals(steps)
    centre, radius = (np.median(steps.diagonal(offset)[n_steps // 2 :]) for offset in (0, -1))
    return np.append(np.linalg.eigvals(steps[:-1]), [centre - radius, centre + radius])


def largest_eigenvalue_sizes(apply: Callable[[Any], Any], shape: tuple[int, ...]) -> Floats:
    """Estimate the spectral radii of several matrices at once, by power iteration in single precision.

    `apply` takes vectors of the `shape` `[matrix, entry]`, and multiplies each row by its own matrix. After many
    products only the outermost eigenvectors are left, and each matrix is projected on its last iterates.
    """
    vectors, kept = np.random.default_rng(0).standard_normal(shape[1]).astype(np.float32), []
    for step in range(_POWER_STEPS):
        image = apply(vectors)
        if step >= _POWER_STEPS - _KEPT_ITERATES:
            kept.append((vectors, image))
        vectors = image / (np.sqrt(_dots(image, image)) + 1e-15)
    before, after = np.array(kept, np.float64).transpose(1, 2, 0, 3)
    inverse = np.linalg.pinv(before @ before.swapaxes(1, 2), rtol=1e-7, hermitian=True)
    return abs(np.linalg.eigvals(after @ before.swapaxes(1, 2) @ inverse)).max(axis=1)


def growing_modes(matrix: Any, least: float) -> tuple[Any, Floats]:
    """Return the outer eigenvalues whose real part exceeds `least`, largest first, and their vectors' real parts.

    The vectors are rows. Of a complex pair, only one is returned.
    """
    vectors, steps = _arnoldi(matrix, _ARNOLDI_STEPS)
    size = steps.shape[1]
    values, mixing = np.linalg.eig(steps[:size])
    order = [k for k in np.argsort(-values.real) if values[k].real > least and values[k].imag >= 0]
    return values[order], mixing[:, order].real.T @ vectors[:size]


def _arnoldi(matrix: Any, n_steps: int) -> tuple[Floats, Floats]:
    """Return an orthonormal basis of a Krylov space as rows, and the matrix in that basis.

    That matrix has one more row than columns, unless the space closes early, in which case it is square.
    """
    size, largest = matrix.size if isinstance(matrix, Operator) else len(matrix), 0.0
    vectors, steps = np.empty((n_steps + 1, size)), np.zeros((n_steps + 1, n_steps))
    vectors[0] = np.random.default_rng(0).standard_normal(size)
    vectors[0] /= np.linalg.norm(vectors[0])
    for k in range(n_steps):
        vector, basis = matrix @ vectors[k], vectors[: k + 1]
        before = (vector @ vector) ** 0.5
        vector -= (overlap := basis @ vector) @ basis
        if (length := (vector @ vector) ** 0.5) < 0.1 * before:  # a second time removes what rounding left
            vector -= (again := basis @ vector) @ basis
            overlap, length = overlap + again, (vector @ vector) ** 0.5
        steps[: k + 1, k], steps[k + 1, k], largest = overlap, length, max(largest, before)
        if length <= 1e-10 * largest:
            return basis, steps[: k + 1, : k + 1]
        vectors[k + 1] = vector / length
    return vectors, steps
