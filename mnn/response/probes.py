"""A dense network's cross-spectra times a few vectors, at all frequencies at once and without an inversion."""

from typing import Any

import numpy as np

from ...sim.checks import Complexes, Floats, Numbers, Singles
from ..numerics import krylov
from .inverses import Inverses, real_times

_TOLERANCE = 3e-3
"""The relative error that is allowed in what the first synapse adds to a vector, at the node that counts most."""
_MOST_SLACK = 30.0
_MOST_STEPS = 40


class Probes:
    """Multiplies a few vectors, the probes, by the cross-spectra C, by iterating at all nodes together.

    Vectors are `[node, probe, unit]`, in single precision. `solved` turns False once an iteration misses its tolerance.
    """

    def __init__(self, inverses: Inverses) -> None:
        network = self._network = inverses.network
        self._inverses, self._n, self.solved = inverses, len(network.point.rate), True
        self.terms = []
        """K is the sum of `diag(factors[node]) matrix` over these pairs."""
        for pathway, weights in enumerate(inverses.weights):
            for power, factor in enumerate(network.delayed_factors[pathway], 1):
                if network.has_term(pathway, power):
                    self.terms.append((factor.astype(np.complex64)[:, None], weights if power == 1 else weights**2))
        self.power = network.circuit.with_sources(network.own_power).astype(np.float32)[:, None]
        self.susceptibility = network.spectra.susceptibility.astype(np.complex64)[:, None]
        sizes = abs(network.window_weights) * np.linalg.norm(self.terms[0][0], axis=(1, 2))
        self._slack = np.minimum(np.sqrt(sizes.max() / (sizes + 1e-100)), _MOST_SLACK)[:, None, None]

    def _forward(self, vectors: Complexes) -> Any:
        """K times vectors over the neurons, or over all units."""
        n = vectors.shape[-1]
        return sum(factors * along_last(matrix[:, :n], vectors) for factors, matrix in self.terms)

    def _backward(self, vectors: Any, units: slice) -> Any:
        """These rows of K^H, times vectors."""
        return sum(along_last(matrix[:, units].T, factors.conj() * vectors) for factors, matrix in self.terms)

    def _summed_paths(self, step: Any, vectors: Complexes) -> Complexes:
        """(1 - step)^-1 times vectors."""
        first = step(vectors)
        sizes = np.minimum(*(np.linalg.norm(one, axis=-1, keepdims=True) for one in (vectors, first)))
        tolerance = _TOLERANCE * self._slack * sizes + 1e-12
        added, solved = krylov.solve(lambda x: x - step(x), first, tolerance.astype(np.float32), _MOST_STEPS)
        self.solved &= solved
        return vectors + added

    def _to_noise(self, rows: Floats) -> tuple[Any, Any]:
        """(1 - K)^-H times each row, and C0 times that."""
        start = np.broadcast_to(rows.astype(np.complex64), (len(self.power), *rows.shape))
        reach = self._summed_paths(lambda x: self._backward(x, slice(self._n)), start)
        if self._network.circuit.sources:
            reach = np.concatenate([reach, self._backward(reach, slice(self._n, None))], axis=-1)
        noise = self.power * reach
        if self._network.has_shared_noise:
            heard = self.susceptibility.conj() * reach[..., : self._n]
            noise[..., : self._n] += self.susceptibility * along_last(self._inverses.shared_noise, heard)
        return reach, noise

    def between(self, rows: Floats) -> Floats:
        """`[node, row, row]`: the real part of `rows @ C @ rows.T`."""
        reach, noise = self._to_noise(rows)
        return (reach.conj() @ noise.swapaxes(1, 2)).real

    def times(self, rows: Floats) -> Floats:
        """The real part of C times each row."""
        noise = self._to_noise(rows)[1]
        own = noise[..., : self._n].copy()
        if self._network.circuit.sources:
            noise[..., : self._n] = 0
            own += self._forward(noise)
        return self._summed_paths(self._forward, own).real


def along_last(matrix: Singles, vectors: Numbers) -> Numbers:
    """A real matrix times each of the vectors, which may be complex.

    Vectors of zeros cost nothing. Most are that after a few steps, since the systems at high frequencies are solved.
    """
    products = np.zeros((*vectors.shape[:-1], len(matrix)), vectors.dtype)
    if (is_used := vectors.any(axis=-1)).any():
        products[is_used] = real_times(matrix, vectors[is_used].T).T
    return products
