"""A large sparse weight matrix, split into a few collective modes and a random bulk: W = W Q Q' + B.

The columns of Q are orthonormal patterns of activity to which many neurons respond together, such as excitation
less inhibition. They are followed exactly. Through B, each neuron's inputs are taken as independent.
"""

from typing import Any

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ..numerics.sparse_products import product

MOST_MODES = 32
_MOST_PATTERNS = 48
_DEPTH = 3
"""Synapses through which the response to a mode is followed."""


class Coupling:
    """`gain` weighs the neurons in the search for modes. `shared` is the pattern of any shared input noise."""

    def __init__(self, weights: Any, gain: Floats, shared: Floats) -> None:
        self.weights, self.transposed, self.own = weights, weights.T.tocsr(), weights.diagonal()
        self._reciprocal = weights.multiply(self.transposed).tocsr()
        self._gain = gain[:, None]
        modes = self._modes()
        self.complete = modes.shape[1] < MOST_MODES
        self.patterns = self._with_responses(modes, (gain * shared)[:, None])
        self.inputs = {power: self._times(power, self.patterns) for power in (1, 2)}
        """What each pattern gives each neuron, through the weights and through their squares."""

    def _times(self, power: int, columns: Floats) -> Floats:
        return product(self.weights, power, columns)

    def _modes(self) -> Floats:
        """The right singular vectors of diag(gain) W that stand out of the bulk, by subspace iteration."""
        firing = np.sign(self._gain)
        # A random matrix has singular values up to the length of its longer rows plus that of its longer columns.
        lines = self._gain**2 * self._times(2, firing), firing * product(self.transposed, 2, self._gain**2)
        edge = sum(np.sqrt(np.sum(squares**2) / max(squares.sum(), 1e-100)) for squares in lines)
        for width in (4, MOST_MODES):
            vectors = firing * np.random.default_rng(0).standard_normal((len(firing), width))
            for _ in range(4):
                heard = linalg.qr(self._gain * self._times(1, vectors), mode="economic")[0]
                back = product(self.transposed, 1, self._gain * heard)
                vectors, sizes, _ = linalg.svd(firing * back, full_matrices=False)
            if not (outside := sizes > 1.15 * edge).all():
                break
        return vectors[:, outside]

    def _with_responses(self, patterns: Floats, driven: Floats) -> Floats:
        newest = np.hstack([driven, self._gain * self._times(1, patterns)])
        for _ in range(_DEPTH):
            newest /= np.maximum(linalg.norm(newest, axis=0), 1e-100)
            vectors, sizes, _ = linalg.svd(newest - patterns @ (patterns.T @ newest), full_matrices=False)
            if not (added := vectors[:, sizes > 0.01][:, : _MOST_PATTERNS - patterns.shape[1]]).size:
                break
            patterns, newest = np.hstack([patterns, added]), self._gain * self._times(1, added)
        return patterns

    def projected(self, values: Any, columns: Any) -> Any:
        """Q' diag(values) columns."""
        return (self.patterns.T * values) @ columns

    def bulk(self, spectra: Floats, first: int = 1, second: int = 1) -> Floats:
        """The sum over other neurons j of `B1[i, j] B2[i, j] spectra[:, j]`, for the bulks of two powers of W."""
        mixing, few = _compressed(spectra)
        summed = self._times(first + second, few.T).T - self.own ** (first + second) * few
        for row, values in zip(summed, few, strict=True):
            collective = self.inputs[first] @ self.projected(values, self.patterns)
            row -= np.einsum("ik,ik->i", collective, self.inputs[second])
        return mixing @ summed

    def returned(self, factors: Any) -> Any:
        """The sum over other neurons j of `W[i, j] factors[:, j] W[j, i]`."""
        mixing, few = _compressed(np.concatenate([factors.real, factors.imag]))
        real, imaginary = np.split(mixing @ (product(self._reciprocal, 1, few.T).T - self.own**2 * few), 2)
        return real + 1j * imaginary


def _compressed(rows: Floats) -> tuple[Floats, Floats]:
    """Two thin factors of `rows[frequency, neuron]`. Spectra have few shapes, so few products serve them all."""
    squares, vectors = linalg.eigh(rows @ rows.T)
    mixing = vectors[:, squares >= 1e-8 * squares[-1]] if squares[-1] > 0 else vectors[:, :1]
    return mixing, mixing.T @ rows
