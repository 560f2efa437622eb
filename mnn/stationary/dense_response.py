"""The linear network of network.py with dense matrices. Spread delays are those that each synapse drew."""

import math
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..neurons.passage import Complexes
from ..neurons.sensitivity import Sensitivity, sensitivity
from ..neurons.spectra import WorkingPoint
from ..numerics.sparse_products import upward_cube
from ..numerics.threads import map_in_order
from .frequencies import Grid
from .network import Cavity, Network


class DenseNetwork(Network):
    """The rows of `weights[pathway]` are the neurons that fire. Its columns are the same, and then the sources."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity, point: WorkingPoint, radius: float) -> None:
        grid = Grid(connectivity.synapses, circuit, point, radius)
        super().__init__(circuit, connectivity, point, grid, point.spectra(grid.nodes))
        units = np.concatenate([point.index, np.arange(circuit.n_neurons, circuit.n_units)])
        self.weights = [weights[np.ix_(point.index, units)] for weights in connectivity.weights]
        self._drawn = [
            synapse.drawn_delays(point.index, units, weights)
            for synapse, weights in zip(self.synapses, self.weights, strict=True)
        ]
        self._n, self._rates = len(point.index), circuit.with_sources(point.rate)
        self._white_std = circuit.std[point.index]
        self._has_shared_noise = circuit.correlation.largest > 0 and self._white_std.any()

    def received(self, pathway: int, power: int) -> Floats:
        return math.prod([self.weights[pathway]] * power) @ self._rates

    def received_upward(self, pathway: int, bend: Floats) -> Floats:
        return upward_cube(self.weights[pathway], bend[:, None]) @ self._rates

    def sensitivity(self) -> Sensitivity:
        return sensitivity(self.point, self.grid.nodes)

    def _delayed(self, omega: float, weights: list[Any]) -> list[tuple[complex, Any]]:
        """For each pathway, a factor and a matrix whose product is each weight times its exp(-i w delay)."""
        return [
            (synapse.delay(omega), plain)
            if drawn is None
            else (1.0, drawn.weights_at(omega).astype(np.result_type(plain, np.complex64)))
            for synapse, drawn, plain in zip(self.synapses, self._drawn, weights, strict=True)
        ]

    def _filtered(self, omega: float, delayed: list[tuple[complex, Any]]) -> Any:
        """The input that each unit's spikes give each neuron."""
        parts = (
            complex(delay * synapse.filter.transform(omega)) * matrix
            for synapse, (delay, matrix) in zip(self.synapses, delayed, strict=True)
        )
        return reduce(iadd, parts)

    def loop(self, omega: float, susceptibility: Complexes | None = None) -> Complexes:
        """K between the neurons at any frequency, without the squared weights."""
        if susceptibility is None:
            susceptibility = self.point.spectra(np.array([max(omega, self.grid.nodes[0])])).susceptibility[0]
        return susceptibility[:, None] * self._filtered(omega, self._delayed(omega, self.weights))[:, : self._n]

    def _propagator(self, k: int, weights: list[Any], delayed: list[tuple[complex, Any]]) -> Any:
        """The neurons' rows of (1 - K)^-1 at node k, in the precision of `weights`."""

        def negative_part(pathway: int) -> Any:
            (delay, matrix), kind = delayed[pathway], np.result_type(weights[pathway], np.complex64)
            plain, squared = ((one[k] * delay).astype(kind) for one in self.factors[pathway])
            part = -squared[:, None] * weights[pathway]
            part -= plain[:, None]
            part *= matrix
            return part

        matrix, from_sources = np.hsplit(reduce(iadd, map(negative_part, range(len(weights)))), [self._n])
        matrix[np.diag_indices_from(matrix)] += 1
        factor, invert = linalg.get_lapack_funcs(("getrf", "getri"), (matrix,))
        lu, pivots, _ = factor(matrix.T, overwrite_a=True)
        inverse = invert(lu, pivots, lwork=64 * len(matrix), overwrite_lu=True)[0].T
        return np.hstack([inverse, -inverse @ from_sources]) if from_sources.size else inverse

    @cached_property
    def _shared_noise(self) -> Floats:
        """The covariance of the white noise between different neurons."""
        correlation = self.circuit.correlation.as_matrix()[np.ix_(self.point.index, self.point.index)]
        return (correlation - np.eye(self._n)) * np.outer(self._white_std, self._white_std)

    def _through_shared_noise(self, matrix: Any, k: int) -> Any:
        """matrix diag(A) X, for the shared noise X."""
        scaled = matrix[:, : self._n] * self.spectra.susceptibility[k].astype(matrix.dtype)
        if self.circuit.correlation.matrix is not None:
            return _real_times(np.asarray(self._shared_noise, matrix.real.dtype), scaled.T).T
        loadings = (self.circuit.correlation.loadings[:, self.point.index] * self._white_std).astype(matrix.real.dtype)
        shared = np.dot(scaled @ loadings.T, loadings)
        scaled *= (loadings**2).sum(axis=0)
        shared -= scaled
        return shared

    def count_covariance(self, window_ms: float) -> Floats:
        """Each neuron's exact renewal variance, plus the integral of what the network adds to it."""

        def added_at(k: int) -> Floats:
            propagator = self._propagator(k, self.weights, self._delayed(self.grid.nodes[k], self.weights))
            weighted = propagator * self.circuit.with_sources(self.own_power[k])
            if self._has_shared_noise:
                shared = self._through_shared_noise(propagator, k)
                weighted[:, : self._n] += shared * self.spectra.susceptibility[k].conj()
            added = _pairs(weighted) @ _pairs(propagator).T
            added[np.diag_indices_from(added)] -= self.spectra.power[k]
            return added

        covariance = np.diag(self.point.count_variance(window_ms))
        additions = (*self.weights, self.extra_variance, self.drive_spectrum)
        if not self._has_shared_noise and not any(one.any() for one in additions):
            return covariance
        weights = self.grid.window_weights(window_ms)
        for weight, added in zip(weights, map_in_order(added_at, len(weights), len(covariance)), strict=True):
            covariance += weight * added
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        return (covariance + covariance.T) / 2

    def _reach(self, omega: float, delayed: list[tuple[complex, Any]], propagator: Any) -> tuple[complex, Any]:
        """A factor and a matrix whose product is each neuron's input from each unit's own noise."""
        if len(delayed) == 1 and self._drawn[0] is None:  # a real matrix, whose product costs half as much
            factor, heard = self.synapses[0].transfer(omega), delayed[0][1]
            reach = _real_times(heard[:, : self._n], propagator)
        else:
            factor, heard = 1.0, self._filtered(omega, delayed)
            reach = heard[:, : self._n] @ propagator
        reach[:, self._n :] += heard[:, self._n :]
        return factor, reach

    def cavity(self) -> Cavity:
        """In single precision, which is ample for a correction and twice as fast."""
        weights = [np.where(abs(one) > 1e-12, one, 0.0).astype(np.float32) for one in self.weights]

        def at(k: int) -> tuple[Floats, Floats, Floats]:
            delayed = self._delayed(self.grid.nodes[k], weights)
            propagator = self._propagator(k, weights, delayed)
            factor, reach = self._reach(self.grid.nodes[k], delayed, propagator)
            returned = reach.diagonal() / propagator.diagonal()
            reach -= returned[:, None] * propagator
            power = self.circuit.with_sources(self.own_power[k]).astype(np.float32)
            spectrum = np.abs(factor) ** 2 * ((reach.real**2 + reach.imag**2) @ power)
            crossed = np.zeros_like(spectrum)
            if self._has_shared_noise:
                shared = self._through_shared_noise(reach, k)
                scaled = reach[:, : self._n] * self.spectra.susceptibility[k].astype(np.complex64)
                spectrum += np.abs(factor) ** 2 * np.einsum("ij,ij->i", _pairs(shared), _pairs(scaled))
                crossed = 2 * (shared.diagonal() * factor).real
            return spectrum + crossed, crossed, (returned * factor).real

        rows = np.array(list(map_in_order(at, len(self.grid.nodes), self._n)), dtype=np.float64)
        return Cavity(*rows.transpose(1, 0, 2))


def _pairs(matrix: Any) -> Any:
    """A complex matrix as a real one with twice the columns."""
    return np.ascontiguousarray(matrix).view(matrix.real.dtype)


def _real_times(real: Any, matrix: Any) -> Any:
    return (real @ _pairs(matrix)).view(matrix.dtype)
