"""A few rows of (1 - K(w))^-1 at many frequencies, for a sparse K = sum over terms t of diag(f_t(w)) W_t.

A row y solves y = e + sum over t of (f_t y) W_t. The vectors f_t y of all frequencies lie near one small subspace,
so each row keeps a basis of it, with the basis's products with W_t. At each frequency the equation is solved in
that basis, and what is left over becomes a new basis vector until it is small. So a few dozen sparse products
serve the whole grid. The f_t themselves have few shapes over the neurons, and the basis's inner products under each
shape are kept, so that a frequency's equation in the basis takes no pass over the neurons.
"""

import math
from typing import Any

import numpy as np

from ...sim.checks import Complexes, Floats, Numbers, Singles
from .collective import Coupling, Term

_VECTORS_A_PATHWAY = 48
_MOST_VALUES = 480_000_000
"""The limit on the values in all bases together. With their products they take up to 4 GB.

Memory is only taken as it is used.
"""
_MOST_SEEDS = 8
_TOLERANCE = 0.03
"""The relative error that is allowed in the part of a row that the network adds."""
_COLLECTIVE_WEIGHT = 2
"""The weight of an error along a collective mode, which adds up over the neurons where other errors cancel."""


class PropagatorRows:
    """`outputs[row, unit]` times the propagator, in single precision. `factors` are the f_t, `[frequency, unit]`."""

    def __init__(self, coupling: Coupling, factors: dict[Term, Any], outputs: Floats) -> None:
        self._coupling, self._outputs = coupling, outputs.astype(np.float32)
        self._terms, ones = list(coupling.inputs), np.ones(outputs.shape[1])
        self._reach = [
            np.sqrt(coupling.weights[pathway].times(2 * power, ones)).astype(np.complex64)
            for pathway, power in self._terms
        ]
        self._collective = [
            (_COLLECTIVE_WEIGHT * inputs.T).astype(np.float32, "C") for inputs in coupling.inputs.values()
        ]
        self._most = min(
            _VECTORS_A_PATHWAY * len(coupling.weights), max(_MOST_VALUES // outputs.size, _VECTORS_A_PATHWAY)
        )
        self._basis, self._images = np.empty((2, self._most, *outputs.shape), np.float32)
        self._factors = {k: factors[term] for k, term in enumerate(self._terms) if factors[term].any()}
        self._mixing, self._shapes = _shapes_of([factors[term] for term in self._terms])
        self._inner = np.empty((self._most, self._most + 1, len(outputs), self._shapes.shape[1]), np.float32)
        """The kept inner products, `[basis vector, output and then images, row, shape]`."""
        self._owners: list[int] = []
        """The term that each basis vector belongs to."""
        self._size = np.zeros(len(outputs))
        self.resolved = True
        """It turns False if a basis at its largest size was too small for some frequency."""
        most_seeds = min(_MOST_SEEDS, self._most // (2 * len(self._terms)))
        # With the collective modes in every basis, no error is left along them.
        for term, inputs in enumerate(coupling.inputs.values()):
            vectors, sizes, _ = np.linalg.svd(inputs, full_matrices=False)
            seeds = vectors[:, sizes > 3 * np.sqrt(np.mean(self._reach[term].real ** 2))][:, :most_seeds]
            for seed, image in zip(seeds.T, self._times(term, seeds).T, strict=True):
                self._append(term, seed, image)
        self._n_seeds = len(self._owners)

    def _times(self, term: int, columns: Floats) -> Floats:
        pathway, power = self._terms[term]
        return self._coupling.weights[pathway].transposed.times(power, columns)

    def at(self, node: int, slack: float) -> Any:
        """The rows at one frequency, with `slack` times the usual tolerance."""
        factors = {term: one[node].astype(np.complex64) for term, one in self._factors.items()}
        may_restart = len(self._owners) > self._n_seeds
        while True:
            solved = [self._row(row, amounts, factors) for row, amounts in enumerate(self._amounts(node))]
            *parts, left = zip(*solved, strict=True)
            rows, sizes, errors = map(np.array, parts)
            excess = errors - _TOLERANCE * slack * np.maximum(self._size, sizes)[:, None]
            if not (excess > 0).any() or not self.resolved:
                self._size = np.maximum(self._size, sizes)
                return rows
            if len(self._owners) < self._most:
                worst = np.maximum(excess, 0).sum(axis=0).argmax()
                self._extend(list(factors)[worst], np.array([one[worst] for one in left]))
            elif may_restart:
                self._owners, may_restart = self._owners[: self._n_seeds], False
            else:
                self.resolved = False

    def _amounts(self, node: int) -> Complexes:
        """`[row, basis vector]`: the solution in the basis."""
        n, mixing = len(self._owners), self._mixing[self._owners, node]
        real, imaginary = (
            np.einsum("abrs,as->rab", self._inner[:n, : n + 1], part) for part in (mixing.real, mixing.imag)
        )
        inner = real + 1j * imaginary
        return np.linalg.solve(np.eye(n) - inner[..., 1:], inner[..., :1])[..., 0].astype(np.complex64)

    def _row(self, row: int, amounts: Complexes, factors: dict[int, Any]) -> tuple[Any, float, list[float], list[Any]]:
        """The row, the size of the network's part in it, and for each term the error and what is left over."""
        basis, images = self._basis[: len(amounts), row], self._images[: len(amounts), row]
        [added] = _combined(amounts[None], images)
        result = added.copy()
        result.real += self._outputs[row]
        explained = _combined(amounts * np.equal.outer(list(factors), self._owners), basis)
        left = [values * result - one for values, one in zip(factors.values(), explained, strict=True)]
        errors = [
            math.hypot(_length(one * self._reach[term]), _length(self._collective[term] @ _pairs(one)))
            for term, one in zip(factors, left, strict=True)
        ]
        return result, _length(added), errors, left

    def _extend(self, term: int, left: Complexes) -> None:
        """Add to each row's basis the real vector that is nearest to its `left`."""
        turn = np.exp(-0.5j * np.angle(np.einsum("rn,rn->r", left, left)))
        vectors = (left * turn[:, None]).real.astype(np.float32)
        for k in np.flatnonzero(np.equal(self._owners, term)):  # rounding leaves a little of the others in it
            vectors -= self._basis[k] * np.einsum("rn,rn->r", self._basis[k], vectors)[:, None]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        # Where only rounding was left there is no direction, and a zero vector does no harm.
        vectors /= np.where(lengths > 0.1 * np.linalg.norm(left, axis=1, keepdims=True) + 1e-18, lengths, np.inf)
        self._append(term, vectors, self._times(term, vectors.T).T)

    def _append(self, term: int, vectors: Floats, images: Floats) -> None:
        n = len(self._owners)
        self._basis[n], self._images[n] = vectors, images
        self._owners.append(term)
        owners = np.array(self._owners)
        for row, output in enumerate(self._outputs):
            weighted = self._shapes[term] * self._basis[n, row]
            self._inner[n, 0, row] = weighted @ output
            self._inner[n, 1 : n + 2, row] = self._images[: n + 1, row] @ weighted.T
            for owner in set(self._owners[:n]):
                earlier = np.flatnonzero(owners[:n] == owner)
                self._inner[earlier, n + 1, row] = (
                    self._basis[earlier, row] @ (self._shapes[owner] * self._images[n, row]).T
                )


def _shapes_of(factors: list[Any]) -> tuple[Any, Any]:
    """Complex `[term, frequency, shape]` and real `[term, shape, unit]`, whose products are the factors."""
    parts = [np.concatenate([one.real, one.imag]) for one in factors]
    squares, vectors = np.linalg.eigh([one @ one.T for one in parts])
    n_shapes = max(np.count_nonzero(squares > 1e-14 * squares[:, -1:], axis=1).max(), 1)
    real, imaginary = np.split(vectors := vectors[..., -n_shapes:], 2, axis=1)
    shapes = [mixing.T @ one for mixing, one in zip(vectors, parts, strict=True)]
    return real + 1j * imaginary, np.array(shapes, np.float32)


def _length(values: Numbers) -> float:
    return math.sqrt(np.vdot(values, values).real)


def _pairs(vector: Complexes) -> Singles:
    """A complex vector as two real columns."""
    return vector.view(np.float32).reshape(-1, 2)


def _combined(amounts: Complexes, vectors: Singles) -> Complexes:
    """`amounts @ vectors`, without a complex copy of the real vectors."""
    n, parts = len(amounts), np.concatenate([amounts.real, amounts.imag]) @ vectors
    combined = np.empty((n, vectors.shape[1]), np.complex64)
    combined.real, combined.imag = parts[:n], parts[n:]
    return combined
