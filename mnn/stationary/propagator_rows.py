"""A few rows of (1 - K(w))^-1 at many frequencies, for a sparse K = sum over p of diag(f_p(w)) W^p.

A row y solves y = e + sum over p of (f_p y) W^p. The vectors f_p y of all frequencies lie near one small subspace,
so each row keeps a basis of it, with the basis's products with W^p. At each frequency the equation is solved in
that basis, and what is left over becomes a new basis vector until it is small. So a few dozen sparse products
serve the whole grid.
"""

from typing import Any

import numpy as np

from ...sim.checks import Floats
from ..numerics.sparse_products import product
from .collective import Coupling

_MOST_VECTORS = 48
_MOST_SEEDS = 8
_TOLERANCE = 0.03
"""Of the part of a row that the network adds."""
_COLLECTIVE_WEIGHT = 2
"""An error along a collective mode adds up over the neurons, where others cancel."""


class PropagatorRows:
    """`outputs[row, neuron]` times the propagator, in single precision."""

    def __init__(self, coupling: Coupling, outputs: Floats) -> None:
        self._coupling, self._outputs = coupling, outputs.astype(np.float32)
        self._basis, self._images = np.empty((2, _MOST_VECTORS, *outputs.shape), np.float32)
        self._powers: list[int] = []
        """The power of W that each basis vector belongs to."""
        ones = np.ones(outputs.shape[1])
        self._reach = {power: np.sqrt(product(coupling.weights, 2 * power, ones), dtype=np.float32) for power in (1, 2)}
        self._collective = {power: _COLLECTIVE_WEIGHT * coupling.inputs[power].astype(np.float32) for power in (1, 2)}
        self._size = np.zeros(len(outputs))
        self.resolved = True
        """False once a full basis was too small for one frequency."""
        for power in (1, 2):  # with the collective modes in every basis, no error is left along them
            vectors, sizes, _ = np.linalg.svd(coupling.inputs[power], full_matrices=False)
            seeds = vectors[:, sizes > 3 * np.sqrt(np.mean(self._reach[power] ** 2))][:, :_MOST_SEEDS]
            for seed, image in zip(seeds.T, product(coupling.transposed, power, seeds).T, strict=True):
                self._append(power, seed, image)
        self._n_seeds = len(self._powers)

    def at(self, factors: dict[int, Any], slack: float) -> Any:
        """The rows for the diagonals `factors[power]`, with `slack` times the usual tolerance."""
        factors = {power: values.astype(np.complex64) for power, values in factors.items() if values.any()}
        may_restart = len(self._powers) > self._n_seeds
        while True:
            solved = [self._solve(row, factors) for row in range(len(self._outputs))]
            rows, sizes, errors, left = (np.array(part) for part in zip(*solved, strict=True))
            excess = errors - _TOLERANCE * slack * np.maximum(self._size, sizes)[:, None]
            if not (excess > 0).any() or not self.resolved:
                self._size = np.maximum(self._size, sizes)
                return rows
            if len(self._powers) < _MOST_VECTORS:
                worst = np.maximum(excess, 0).sum(axis=0).argmax()
                self._extend(list(factors)[worst], left[:, worst])
            elif may_restart:
                self._powers, may_restart = self._powers[: self._n_seeds], False
            else:
                self.resolved = False

    def _solve(self, row: int, factors: dict[int, Any]) -> tuple[Any, float, list[float], list[Any]]:
        """The row, the size of the network's part in it, and for each power the error and what is left over."""
        output, powers = self._outputs[row], np.array(self._powers)
        basis, images = self._basis[: len(powers), row], self._images[: len(powers), row]
        system, target = np.eye(len(powers), dtype=complex), np.zeros(len(powers), complex)
        members = {power: basis[powers == power] for power in factors}
        for power, values in factors.items():
            for unit, part in ((1, values.real), (1j, values.imag)):
                weighted = members[power] * np.ascontiguousarray(part)
                system[powers == power] -= unit * (weighted @ images.T)
                target[powers == power] += unit * (weighted @ output)
        amounts = np.linalg.solve(system, target).astype(np.complex64)
        added = _combined(amounts, images)
        result = output + added
        left = [
            values * result - _combined(amounts[powers == power], members[power]) for power, values in factors.items()
        ]
        errors = [
            np.hypot(np.linalg.norm(one * self._reach[power]), np.linalg.norm(self._collective[power].T @ _pairs(one)))
            for power, one in zip(factors, left, strict=True)
        ]
        return result, float(np.linalg.norm(added)), errors, left

    def _extend(self, power: int, left: Any) -> None:
        """Add to each row's basis the real vector that is nearest to its `left`."""
        turn = np.exp(-0.5j * np.angle(np.einsum("rn,rn->r", left, left)))
        vectors = (left * turn[:, None]).real.astype(np.float32)
        for k in np.flatnonzero(np.equal(self._powers, power)):  # rounding leaves a little of the others in it
            vectors -= self._basis[k] * np.einsum("rn,rn->r", self._basis[k], vectors)[:, None]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        # Where only rounding was left there is no direction, and a zero vector does no harm.
        vectors /= np.where(lengths > 0.1 * np.linalg.norm(left, axis=1, keepdims=True) + 1e-18, lengths, np.inf)
        self._append(power, vectors, product(self._coupling.transposed, power, vectors.T).T)

    def _append(self, power: int, vectors: Any, images: Any) -> None:
        self._basis[len(self._powers)], self._images[len(self._powers)] = vectors, images
        self._powers.append(power)


def _pairs(vector: Any) -> Any:
    """A complex vector as two real columns."""
    return vector.view(np.float32).reshape(-1, 2)


def _combined(amounts: Any, vectors: Any) -> Any:
    """`amounts @ vectors`, without a complex copy of the real vectors."""
    return (vectors.T @ _pairs(amounts)).view(np.complex64)[:, 0]
