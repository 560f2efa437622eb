"""Large sparse weight matrices, each split into a few collective modes and a random bulk: W = W Q Q' + B.

The columns of Q are orthonormal patterns of activity to which many neurons respond together, such as excitation
less inhibition. They are followed exactly. Through B, each neuron's inputs are taken as independent. All pathways
share Q, which holds the modes of each.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from ...sim.checks import Floats
from ..numerics.sparse_products import product

MOST_MODES = 32
_MOST_PATTERNS = 48
_DEPTH = 3
"""Synapses through which the response to a mode is followed."""
_NEW_SHARE = 0.01
"""A vector becomes a pattern if this much of its length lies outside the others."""


class Term(NamedTuple):
    """A pathway's weights, each raised to a power."""

    pathway: int
    power: int


class Coupling:
    """The matrices are made square, with an empty row for each source.

    `gain` weighs the neurons in the search for modes, and `sending` is 0 for the units that are silent. The rows of
    `shared` are the patterns of any shared input noise.
    """

    def __init__(self, weights: Sequence[Any], gain: Floats, sending: Floats, shared: Floats) -> None:
        self.weights = [_square(one) for one in weights]
        self.transposed = [one.T.tocsr() for one in self.weights]
        self.own = np.array([one.diagonal() for one in self.weights])
        pathways = range(len(weights))
        self.overlaps = _common(self.weights, self.weights, combinations(pathways, 2))
        """For two pathways that connect some of the same pairs, the products of their weights."""
        self.reciprocal: dict[tuple[int, Term], Any] = {}
        """The same for a pathway and a term that runs the other way."""
        for (back, out), once in _common(self.weights, self.transposed, np.ndindex(2 * (len(weights),))).items():
            self.reciprocal[back, Term(out, 1)] = once
            self.reciprocal[back, Term(out, 2)] = once.multiply(self.transposed[out]).tocsr()
        self._gain, self._sending = gain[:, None], np.sign(sending)[:, None]
        modes = self._modes(0)
        for pathway in pathways[1:]:
            modes = np.hstack([modes, _outside(modes, self._modes(pathway), MOST_MODES)])
        self.complete = modes.shape[1] < MOST_MODES
        self.patterns = self._with_responses(modes, (gain * shared).T)
        self.inputs = {
            Term(pathway, power): product(self.weights[pathway], power, self.patterns)
            for pathway in pathways
            for power in (1, 2)
        }
        """What each pattern gives each neuron, through the weights and through their squares."""

    def _modes(self, pathway: int) -> Floats:
        """The right singular vectors of diag(gain) W that stand out of the bulk, by subspace iteration."""
        weights, transposed, gain, sending = self.weights[pathway], self.transposed[pathway], self._gain, self._sending
        # A random matrix has singular values up to the length of its longer rows plus that of its longer columns.
        lines = gain**2 * product(weights, 2, sending), sending * product(transposed, 2, gain**2)
        edge = sum(np.sqrt(np.sum(squares**2) / max(squares.sum(), 1e-100)) for squares in lines)
        for width in (4, MOST_MODES):
            vectors = sending * np.random.default_rng(0).standard_normal((len(sending), width))
            for _ in range(4):
                heard = linalg.qr(gain * product(weights, 1, vectors), mode="economic")[0]
                vectors, sizes, _ = linalg.svd(sending * product(transposed, 1, gain * heard), full_matrices=False)
            if not (outside := sizes > 1.15 * edge).all():
                break
        return vectors[:, outside]

    def _responses(self, patterns: Floats) -> list[Floats]:
        return [self._gain * product(weights, 1, patterns) for weights in self.weights]

    def _with_responses(self, patterns: Floats, driven: Floats) -> Floats:
        newest = np.hstack([driven, *self._responses(patterns)])
        for _ in range(_DEPTH):
            if not (added := _outside(patterns, newest, _MOST_PATTERNS)).size:
                break
            patterns, newest = np.hstack([patterns, added]), np.hstack(self._responses(added))
        return patterns

    def projected(self, values: Any, columns: Any) -> Any:
        """Q' diag(values) columns."""
        return (self.patterns.T * values) @ columns

    def bulk(self, spectra: Floats, first: Term, second: Term, coherence: float | Floats = 1.0) -> Floats:
        """The sum over other units j of `B1[i, j] B2[i, j] spectra[:, j]`, for the bulks of two terms.

        Where delays are spread, the modes carry only the share `coherence` of their part, and leave the rest.
        """
        mixing, few = _compressed(spectra)
        if first.pathway == second.pathway:
            summed = product(self.weights[first.pathway], first.power + second.power, few.T).T
        else:
            summed = product(self.overlaps[first.pathway, second.pathway], 1, few.T).T
        summed = summed - self.own[first.pathway] ** first.power * self.own[second.pathway] ** second.power * few
        collective = [
            np.einsum("ik,ik->i", self.inputs[first] @ self.projected(values, self.patterns), self.inputs[second])
            for values in few
        ]
        return mixing @ summed - (coherence * mixing) @ np.array(collective)

    def returned(self, back: int, out: Term, factors: Any) -> Any:
        """The sum over other neurons j of `W_back[i, j] factors[:, j] W_out[j, i]`, the last to its power."""
        mixing, few = _compressed(np.concatenate([factors.real, factors.imag]))
        own = self.own[back] * self.own[out.pathway] ** out.power
        summed = product(self.reciprocal[back, out], 1, few.T).T - own * few
        real, imaginary = np.split(mixing @ summed, 2)
        return real + 1j * imaginary


def _square(weights: Any) -> Any:
    n_neurons, n_units = weights.shape
    ends = np.pad(weights.indptr, (0, n_units - n_neurons), mode="edge")
    return sparse.csr_array((weights.data, weights.indices, ends), shape=(n_units, n_units))


def _common(first: Sequence[Any], second: Sequence[Any], pairs: Any) -> dict[tuple[int, int], Any]:
    """The entrywise products that are not empty."""
    products = (((k, m), first[k].multiply(second[m]).tocsr()) for k, m in pairs)
    return {pair: matrix for pair, matrix in products if matrix.nnz}


def _outside(patterns: Floats, vectors: Floats, most: int) -> Floats:
    """Orthonormal vectors that, with `patterns`, span `vectors`. There are at most `most` in all."""
    if not vectors.size:
        return vectors
    vectors = vectors / np.maximum(linalg.norm(vectors, axis=0), 1e-100)
    basis, sizes, _ = linalg.svd(vectors - patterns @ (patterns.T @ vectors), full_matrices=False)
    return basis[:, sizes > _NEW_SHARE][:, : most - patterns.shape[1]]


def _compressed(rows: Floats) -> tuple[Floats, Floats]:
    """Two thin factors of `rows[frequency, neuron]`. Spectra have few shapes, so few products serve them all."""
    squares, vectors = linalg.eigh(rows @ rows.T)
    mixing = vectors[:, squares >= 1e-8 * squares[-1]] if squares[-1] > 0 else vectors[:, :1]
    return mixing, mixing.T @ rows
