"""Weight matrices, each split into a few collective modes and a random bulk: W = W Q Q' + B.

The columns of Q are orthonormal patterns of activity to which many neurons respond together, such as excitation
less inhibition. They are followed exactly. Through B, each neuron's inputs are taken as independent. All pathways
share Q, which holds the modes of each.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats, Numbers
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..numerics.powers import Powers, made_square

MOST_MODES = 32
_MOST_PATTERNS = 48
_DEPTH = 3
"""The number of synapses in a row through which the response to a mode is followed."""
_NEW_SHARE = 0.01
"""A vector becomes a pattern if this much of its length lies outside the others."""


class Term(NamedTuple):
    """A pathway's weights, each raised to a power."""

    pathway: int
    power: int


class Coupling:
    """The weights of all pathways, with their collective modes.

    The matrices are square, with an empty row for each source. `gain` weights the neurons in the search for modes, and
    `sending` is 0 for the units that are silent. The rows of `shared` are the patterns of any shared input noise.
    """

    def __init__(self, weights: Sequence[Powers], gain: Floats, sending: Floats, shared: Floats) -> None:
        self.weights, self.shared, self.gain = weights, shared, gain
        self.own = np.array([one.diagonal() for one in weights])
        pathways, transposed = range(len(weights)), [one.transposed for one in weights]
        self.overlaps = _common(weights, weights, combinations(pathways, 2))
        """The products of the weights of two pathways that connect some of the same pairs."""
        self.reciprocal: dict[tuple[int, Term], Any] = {}
        """The products of the weights of a pathway and of a term that runs the other way."""
        for (back, out), once in _common(weights, transposed, np.ndindex(2 * (len(weights),))).items():
            self.reciprocal[back, Term(out, 1)] = once
            self.reciprocal[back, Term(out, 2)] = once.entrywise(transposed[out]) or once
        self._sending = np.sign(sending)[:, None]
        (modes, *others), self.norms = zip(*map(self._modes, weights), strict=True)
        """The largest singular value of each diag(gain) W, or up to a fifth less."""
        for other in others:
            modes = np.hstack([modes, _outside(modes, other, MOST_MODES)])
        self.complete = modes.shape[1] < MOST_MODES
        self.patterns = self.readers = self._with_responses(modes, (gain * shared).T)
        """Q, once as the activity of each unit, and once as the weights that sum over the units."""
        self.inputs = self._inputs()

    def _inputs(self) -> dict[Term, Floats]:
        """What each pattern gives each neuron, through the weights and through their squares."""
        terms = (Term(pathway, power) for pathway in range(len(self.weights)) for power in (1, 2))
        return {term: self.weights[term.pathway].times(term.power, self.patterns) for term in terms}

    @classmethod
    def of(cls, circuit: Circuit, connectivity: Connectivity, gain: Floats) -> "Coupling":
        """Find the modes of a circuit's weights. `gain` is 0 for the silent neurons."""
        padded = np.pad(gain, (0, len(circuit.source_rate)))
        weights = made_square(connectivity.weights if connectivity.is_sparse else connectivity.single_weights)
        return cls(weights, padded, circuit.with_sources(gain), shared_noise_of(circuit))

    def _modes(self, weights: Powers) -> tuple[Floats, float]:
        """The right singular vectors of diag(gain) W that stand out of the bulk, by subspace iteration."""
        transposed, gain, sending = weights.transposed, self.gain[:, None], self._sending
        # A random matrix has singular values up to the length of its longer rows plus that of its longer columns.
        lines = gain**2 * weights.times(2, sending), sending * transposed.times(2, gain**2)
        edge = sum(np.sqrt(np.sum(squares**2) / max(squares.sum(), 1e-100)) for squares in lines)
        for width in (4, MOST_MODES):
            vectors = sending * np.random.default_rng(0).standard_normal((len(sending), width))
            for _ in range(4):
                heard = np.linalg.qr(gain * weights.times(1, vectors))[0]
                vectors, sizes, _ = np.linalg.svd(sending * transposed.times(1, gain * heard), full_matrices=False)
            if not (outside := sizes > 1.15 * edge).all():
                break
        return vectors[:, outside], sizes[0]

    def _responses(self, patterns: Floats) -> list[Floats]:
        return [self.gain[:, None] * weights.times(1, patterns) for weights in self.weights]

    def _with_responses(self, patterns: Floats, driven: Floats) -> Floats:
        newest = np.hstack([driven, *self._responses(patterns)])
        for _ in range(_DEPTH):
            if not (added := _outside(patterns, newest, _MOST_PATTERNS)).size:
                break
            patterns, newest = np.hstack([patterns, added]), np.hstack(self._responses(added))
        return patterns

    def projected(self, values: Numbers, columns: Floats) -> Numbers:
        """Return Q' diag(values) `columns`."""
        return (self.readers.T * values[..., None, :]) @ columns

    def bulk(self, spectra: Floats, first: Term, second: Term, coherence: float | Floats = 1.0) -> Floats:
        """The sum over other units j of `B1[i, j] B2[i, j] spectra[:, j]`, for the bulks of two terms.

        Where delays are spread, the modes carry only the share `coherence` of their part, and leave the rest.
        """
        is_one = first.pathway == second.pathway
        matrix = self.weights[first.pathway] if is_one else self.overlaps[first.pathway, second.pathway]
        mixed, few = _compressed(spectra, matrix.is_costly or self.patterns.shape[1] > 4)
        summed = matrix.times(first.power + second.power if is_one else 1, few.T).T
        if (own := self.own[first.pathway] ** first.power * self.own[second.pathway] ** second.power).any():
            summed = summed - own * few
        if not self.patterns.size:
            return mixed(summed)
        collective = np.vecdot(self.inputs[first] @ self.projected(few, self.patterns), self.inputs[second])
        return mixed(summed) - coherence * mixed(collective)

    def returned(self, back: int, out: Term, factors: Complexes) -> Complexes:
        """The sum over other neurons j of `W_back[i, j] factors[:, j] W_out[j, i]`, the last to its power."""
        matrix = self.reciprocal[back, out]
        mixed, few = _compressed(np.concatenate([factors.real, factors.imag]), matrix.is_costly)
        summed = matrix.times(1, few.T).T
        if (own := self.own[back] * self.own[out.pathway] ** out.power).any():
            summed = summed - own * few
        summed = mixed(summed)
        return summed[: len(factors)] + 1j * summed[len(factors) :]


def shared_noise_of(circuit: Circuit) -> Floats:
    """Return the loadings `[factor, unit]` of the shared noise, in mV/sqrt(ms)."""
    return np.pad(circuit.correlation.loadings * circuit.std, ((0, 0), (0, len(circuit.source_rate))))


def _common(first: Sequence[Powers], second: Sequence[Powers], pairs: Any) -> dict[tuple[int, int], Powers]:
    """Return the entrywise product of each of the `pairs` of matrices, if it is not all zeros."""
    return {(k, m): both for k, m in pairs if (both := first[k].entrywise(second[m]))}


def _outside(patterns: Floats, vectors: Floats, most: int) -> Floats:
    """Orthonormal vectors that, with `patterns`, span `vectors`. There are at most `most` in all."""
    if not vectors.size:
        return vectors
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-100)
    basis, sizes, _ = np.linalg.svd(vectors - patterns @ (patterns.T @ vectors), full_matrices=False)
    return basis[:, sizes > _NEW_SHARE][:, : most - patterns.shape[1]]


def _compressed(rows: Floats, pays: bool) -> tuple[Callable[[Floats], Floats], Floats]:
    """Compress `rows[frequency, neuron]` into a few rows, if that `pays`, since spectra have few distinct shapes.

    Return the function that mixes those rows back into all frequencies, and the rows themselves.
    """
    if not pays:
        return np.asarray, rows
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    mixing = vectors[:, squares >= 1e-8 * squares[-1]] if squares[-1] > 0 else vectors[:, :1]
    return mixing.dot, mixing.T @ rows
