"""The linear network of network.py, by inverting dense matrices. Spread delays are those that each synapse drew."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import linalg

from ...sim.checks import Complexes, Floats, Indices, Numbers
from ..numerics.threads import map_in_order
from .network import Cavity, Network


class Inverses:
    """Solves the linear network by inverting 1 - K at each node.

    The rows of `weights[pathway]` are the neurons that fire. Its columns are the same neurons, and then the sources.
    With `real_at_zero`, the matrix at the first node, which stands for frequency 0, is taken as real. That is a quarter
    of the work.
    """

    def __init__(self, network: Network, precision: type, real_at_zero: bool = False) -> None:
        self.network, self._precision, self._real_at_zero = network, precision, real_at_zero
        circuit, index = network.circuit, network.point.index
        units = np.concatenate([index, np.arange(circuit.n_neurons, circuit.n_units)])
        self._n, self._nodes, self._synapses = len(index), network.grid.nodes, network.synapses
        self.weights = network.connectivity.single_weights if precision is np.float32 else network.connectivity.weights
        if self._n < circuit.n_neurons:
            self.weights = [weights[np.ix_(index, units)] for weights in self.weights]
        self._drawn = [
            synapse.drawn_delays(index, units, weights)
            for synapse, weights in zip(self._synapses, self.weights, strict=True)
        ]

    def _cast(self, values: Any, k: int | None) -> Any:
        """The values in the type of the matrices at node k."""
        if k == 0 and self._real_at_zero:
            return np.asarray(np.real(values), self._precision)
        return np.asarray(values, np.result_type(self._precision, np.complex64))

    def _delayed(self, omega: float, k: int | None) -> list[tuple[complex, Any]]:
        """For each pathway, a factor and a matrix whose product is each weight times its exp(-i w delay)."""
        return [
            (synapse.delay(omega), plain) if drawn is None else (1.0, self._cast(drawn.weights_at(omega), k))
            for synapse, drawn, plain in zip(self._synapses, self._drawn, self.weights, strict=True)
        ]

    def _filtered(self, omega: float, k: int | None, delayed: list[tuple[complex, Any]]) -> Any:
        """The input that each unit's spikes give each neuron."""
        parts = (
            self._cast(delay * synapse.filter.transform(omega), k) * matrix
            for synapse, (delay, matrix) in zip(self._synapses, delayed, strict=True)
        )
        return reduce(iadd, parts)

    def loop(self, omega: float, susceptibility: Complexes | None = None) -> Complexes:
        """K between the neurons at any frequency, without the squared weights."""
        if susceptibility is None:
            susceptibility = self.network.point.spectra(np.array([max(omega, self._nodes[0])])).susceptibility[0]
        return susceptibility[:, None] * self._filtered(omega, None, self._delayed(omega, None))[:, : self._n]

    @cached_property
    def static_propagator(self) -> Any:
        return self._inverted(0, self._delayed(self._nodes[0], 0))

    def _propagator(self, k: int, delayed: list[tuple[complex, Any]]) -> Any:
        """The neurons' rows of (1 - K)^-1 at node k."""
        return self.static_propagator if k == 0 and self._real_at_zero else self._inverted(k, delayed)

    def _inverted(self, k: int, delayed: list[tuple[complex, Any]]) -> Any:
        def negative_part(pathway: int) -> Any:
            delay, matrix = delayed[pathway]
            plain, squared = (self._cast(one[k] * delay, k) for one in self.network.factors[pathway])
            part = -squared[:, None] * self.weights[pathway]
            part -= plain[:, None]
            part *= matrix
            return part

        matrix, from_sources = np.hsplit(reduce(iadd, map(negative_part, range(len(delayed)))), [self._n])
        matrix[np.diag_indices_from(matrix)] += 1
        factor, invert = linalg.get_lapack_funcs(("getrf", "getri"), (matrix,))
        lu, pivots, _ = factor(matrix.T, overwrite_a=True)
        inverse = invert(lu, pivots, lwork=64 * len(matrix), overwrite_lu=True)[0].T
        return np.hstack([inverse, -inverse @ from_sources]) if from_sources.size else inverse

    @cached_property
    def shared_noise(self) -> Floats:
        """The covariance of the white noise between different neurons."""
        circuit, index = self.network.circuit, self.network.point.index
        correlation = circuit.correlation.as_matrix()[np.ix_(index, index)]
        np.fill_diagonal(correlation, 0.0)
        return (correlation * np.outer(circuit.std[index], circuit.std[index])).astype(self._precision)

    def _through_shared_noise(self, matrix: Numbers, k: int) -> Numbers:
        """Return `matrix` diag(A) X, where A is the susceptibility and X is `shared_noise`."""
        circuit = self.network.circuit
        scaled = matrix[:, : self._n] * self._susceptibility(k)
        if circuit.correlation.matrix is not None:
            return real_times(self.shared_noise, scaled.T).T
        loadings: Any = (circuit.correlation.loadings * circuit.std)[:, self.network.point.index].astype(
            self._precision
        )
        shared = np.dot(scaled @ loadings.T, loadings)
        scaled *= (loadings**2).sum(axis=0)
        shared -= scaled
        return shared

    def _susceptibility(self, k: int) -> Numbers:
        return self._cast(self.network.spectra.susceptibility[k], k)

    def _power(self, k: int) -> Floats:
        return self.network.circuit.with_sources(self.network.own_power[k]).astype(self._precision)

    def _weighted(self, rows: Any, k: int) -> Any:
        """Rows of the propagator, times C0."""
        weighted = rows * self._power(k)
        if self.network.has_shared_noise:
            weighted[:, : self._n] += self._through_shared_noise(rows, k) * self._susceptibility(k).conj()
        return weighted

    def _cross_spectra_at(self, k: int) -> Floats:
        propagator = self._propagator(k, self._delayed(self._nodes[k], k))
        if not self.network.has_shared_noise:
            scaled = _pairs(propagator * np.sqrt(self._power(k)))
            return scaled @ scaled.T  # NumPy sees that this is symmetric, and does half the work
        return _pairs(self._weighted(propagator, k)) @ _pairs(propagator).T

    def spectra_between(self, neurons: Indices) -> Complexes:
        """`[node, neuron, neuron]`: C between a few of the circuit's neurons, which may be silent."""
        chosen: Any = np.equal.outer(neurons, self.network.point.index).astype(self._precision)

        def at(k: int) -> Any:
            rows = chosen @ self._propagator(k, self._delayed(self._nodes[k], k))
            return self._weighted(rows, k) @ rows.conj().T

        return np.array(list(map_in_order(at, len(self._nodes), self._n)), complex)

    def cross_spectra(self, nodes: Any) -> Iterator[tuple[int, Any]]:
        """Yield each of these nodes, with the real part of the cross-spectra C there."""
        return zip(nodes, map_in_order(lambda k: self._cross_spectra_at(nodes[k]), len(nodes), self._n), strict=True)

    def count_covariance(self) -> Floats:
        """Each neuron's exact renewal variance, plus the integral of what the network adds to it."""
        network = self.network
        additions = (*self.weights, network.extra_variance, network.drive_spectrum)
        if not network.has_shared_noise and not any(one.any() for one in additions):
            return np.diag(network.neurons.count_variance(network.circuit.window_ms))
        covariance = np.diag(network.unexplained_variance())
        for k, cross_spectra in self.cross_spectra(range(len(self._nodes))):
            covariance += network.window_weights[k] * cross_spectra
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        return (covariance + covariance.T) / 2

    def _reach(self, k: int, delayed: list[tuple[complex, Any]], propagator: Any) -> tuple[complex, Any]:
        """A factor and a matrix whose product is each neuron's input from each unit's own noise."""
        if len(delayed) == 1 and self._drawn[0] is None:  # a real matrix, whose product costs half as much
            factor, heard = self._synapses[0].transfer(self._nodes[k]), delayed[0][1]
            reach = real_times(heard[:, : self._n], propagator)
        else:
            factor, heard = 1.0, self._filtered(self._nodes[k], k, delayed)
            reach = heard[:, : self._n] @ propagator
        reach[:, self._n :] += heard[:, self._n :]
        return factor, reach

    def cavity_at(self, k: int) -> tuple[Floats, Floats, Floats]:
        delayed = self._delayed(self._nodes[k], k)
        propagator = self._propagator(k, delayed)
        factor, reach = self._reach(k, delayed, propagator)
        returned = reach.diagonal() / propagator.diagonal()
        reach -= returned[:, None] * propagator
        spectrum = np.abs(factor) ** 2 * np.vecdot(reach, reach * self._power(k)).real
        crossed = np.zeros_like(spectrum)
        if self.network.has_shared_noise:
            shared = self._through_shared_noise(reach, k)
            scaled = reach[:, : self._n] * self._susceptibility(k)
            spectrum += np.abs(factor) ** 2 * np.vecdot(shared, scaled).real
            crossed = 2 * (shared.diagonal() * factor).real
        return spectrum + crossed, crossed, (returned * factor).real

    def cavity(self) -> Cavity:
        rows = np.array(list(map_in_order(self.cavity_at, len(self._nodes), self._n)), dtype=np.float64)
        return Cavity(*rows.transpose(1, 0, 2))


def _pairs(matrix: Numbers) -> Floats:
    """View a complex matrix as a real one with twice the columns."""
    return np.ascontiguousarray(matrix).view(matrix.real.dtype)


def real_times(real: Floats, matrix: Numbers) -> Any:
    return (real @ _pairs(matrix)).view(matrix.dtype)
