"""A few rows of (1 - K(w))^-1 at many frequencies, for a sparse K = sum over terms t of diag(f_t(w)) W_t.

A row y solves y = e + sum over t of (f_t y) W_t. The vectors f_t y of all frequencies lie near one small subspace,
so each row keeps a basis of it, with the basis's products with W_t. At each frequency the equation is solved in
that basis, and what is left over becomes a new basis vector until it is small. So a few dozen sparse products
serve the whole grid.
"""

from typing import Any

import numpy as np

from ...sim.checks import Floats
from .collective import Coupling, Term

_VECTORS_A_PATHWAY = 48
_MOST_VALUES = 480_000_000
"""Of all bases: with their products, 4 GB. Memory is only taken as it is used."""
_MOST_SEEDS = 8
_TOLERANCE = 0.03
"""Of the part of a row that the network adds."""
_COLLECTIVE_WEIGHT = 2
"""An error along a collective mode adds up over the neurons, where others cancel."""


class PropagatorRows:
    """`outputs[row, unit]` times the propagator, in single precision."""

    def __init__(self, coupling: Coupling, outputs: Floats) -> None:
        self._coupling, self._outputs = coupling, outputs.astype(np.float32)
        self._terms, ones = list(coupling.inputs), np.ones(outputs.shape[1])
        self._reach = [
            np.sqrt(coupling.weights[pathway].times(2 * power, ones), dtype=np.float32)
            for pathway, power in self._terms
        ]
        self._collective = [_COLLECTIVE_WEIGHT * inputs.astype(np.float32) for inputs in coupling.inputs.values()]
        self._most = min(
            _VECTORS_A_PATHWAY * len(coupling.weights), max(_MOST_VALUES // outputs.size, _VECTORS_A_PATHWAY)
        )
        self._basis, self._images = np.empty((2, self._most, *outputs.shape), np.float32)
        self._owners: list[int] = []
        """The term that each basis vector belongs to."""
        self._size = np.zeros(len(outputs))
        self.resolved = True
        """False once a full basis was too small for one frequency."""
        most_seeds = min(_MOST_SEEDS, self._most // (2 * len(self._terms)))
        # With the collective modes in every basis, no error is left along them.
        for term, inputs in enumerate(coupling.inputs.values()):
            vectors, sizes, _ = np.linalg.svd(inputs, full_matrices=False)
            seeds = vectors[:, sizes > 3 * np.sqrt(np.mean(self._reach[term] ** 2))][:, :most_seeds]
            for seed, image in zip(seeds.T, self._times(term, seeds).T, strict=True):
                self._append(term, seed, image)
        self._n_seeds = len(self._owners)

    def _times(self, term: int, columns: Any) -> Any:
        pathway, power = self._terms[term]
        return self._coupling.weights[pathway].transposed.times(power, columns)

    def at(self, diagonals: dict[Term, Any], slack: float) -> Any:
        """The rows for the terms' diagonals, with `slack` times the usual tolerance."""
        factors = {self._terms.index(term): one.astype(np.complex64) for term, one in diagonals.items() if one.any()}
        may_restart = len(self._owners) > self._n_seeds
        while True:
            solved = [self._solve(row, factors) for row in range(len(self._outputs))]
            rows, sizes, errors, left = (np.array(part) for part in zip(*solved, strict=True))
            excess = errors - _TOLERANCE * slack * np.maximum(self._size, sizes)[:, None]
            if not (excess > 0).any() or not self.resolved:
                self._size = np.maximum(self._size, sizes)
                return rows
            if len(self._owners) < self._most:
                worst = np.maximum(excess, 0).sum(axis=0).argmax()
                self._extend(list(factors)[worst], left[:, worst])
            elif may_restart:
                self._owners, may_restart = self._owners[: self._n_seeds], False
            else:
                self.resolved = False

    def _solve(self, row: int, factors: dict[int, Any]) -> tuple[Any, float, list[float], list[Any]]:
        """The row, the size of the network's part in it, and for each term the error and what is left over."""
        output, owners = self._outputs[row], np.array(self._owners)
        basis, images = self._basis[: len(owners), row], self._images[: len(owners), row]
        system, target = np.eye(len(owners), dtype=complex), np.zeros(len(owners), complex)
        members = {term: basis[owners == term] for term in factors}
        for term, values in factors.items():
            for unit, part in ((1, values.real), (1j, values.imag)):
                weighted = members[term] * np.ascontiguousarray(part)
                system[owners == term] -= unit * (weighted @ images.T)
                target[owners == term] += unit * (weighted @ output)
        amounts = np.linalg.solve(system, target).astype(np.complex64)
        added = _combined(amounts, images)
        result = output + added
        left = [values * result - _combined(amounts[owners == term], members[term]) for term, values in factors.items()]
        errors = [
            np.hypot(np.linalg.norm(one * self._reach[term]), np.linalg.norm(self._collective[term].T @ _pairs(one)))
            for term, one in zip(factors, left, strict=True)
        ]
        return result, float(np.linalg.norm(added)), errors, left

    def _extend(self, term: int, left: Any) -> None:
        """Add to each row's basis the real vector that is nearest to its `left`."""
        turn = np.exp(-0.5j * np.angle(np.einsum("rn,rn->r", left, left)))
        vectors = (left * turn[:, None]).real.astype(np.float32)
        for k in np.flatnonzero(np.equal(self._owners, term)):  # rounding leaves a little of the others in it
            vectors -= self._basis[k] * np.einsum("rn,rn->r", self._basis[k], vectors)[:, None]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        # Where only rounding was left there is no direction, and a zero vector does no harm.
        vectors /= np.where(lengths > 0.1 * np.linalg.norm(left, axis=1, keepdims=True) + 1e-18, lengths, np.inf)
        self._append(term, vectors, self._times(term, vectors.T).T)

    def _append(self, term: int, vectors: Any, images: Any) -> None:
        self._basis[len(self._owners)], self._images[len(self._owners)] = vectors, images
        self._owners.append(term)


def _pairs(vector: Any) -> Any:
    """A complex vector as two real columns."""
    return vector.view(np.float32).reshape(-1, 2)


def _combined(amounts: Any, vectors: Any) -> Any:
    """`amounts @ vectors`, without a complex copy of the real vectors."""
    return (vectors.T @ _pairs(amounts)).view(np.complex64)[:, 0]
