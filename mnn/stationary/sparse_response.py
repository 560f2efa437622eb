"""linear_response.py for a large sparse network, with no N x N matrix.

The covariances of the chosen neurons and of the readout come from their own rows of (1 - K)^-1. The spectra of all
neurons, and of their inputs, come from the split of collective.py. With x the spike trains and m = Q' x,

    x = z + diag(f) W Q m          D_i = (C0_ii + |f_i|^2 sum_j B_ij^2 D_j) / |1 - f_i echo_i|^2

where f is the diagonal in K, and the z are independent, with spectra D.
"""

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ...sim.checks import Floats
from ...sim.model import LIF, Model
from ..neurons.passage import Complexes
from ..neurons.sensitivity import Sensitivity, sensitivity
from ..neurons.spectra import Spectra, WorkingPoint
from ..numerics import matrices
from ..numerics.sparse_products import product, upward_product
from .collective import MOST_MODES, Coupling
from .fixed_point import Feedback, FixedPoint
from .frequencies import MOST_NODES, Grid
from .linear_response import Cavity, Network
from .propagator_rows import PropagatorRows

_ALIKE = 1e-3
"""Neurons whose working points agree this well share one calculation of their spectra."""
_MOST_SPECTRAL_VALUES = 10_000_000
_MOST_SWEEPS = 100
_LARGEST_MISMATCH = 0.05


class _Spectra(NamedTuple):
    """Each is `[frequency, neuron]`, for all neurons."""

    spikes: Floats
    received: Floats
    """Of the recurrent input before the synapses filter it, without the echo."""
    with_external: Floats


class Moments(NamedTuple):
    variance: Floats
    """Of every neuron."""
    covariance: Floats
    """Of the outputs that were asked for."""
    warnings: tuple[str, ...]


class SparseNetwork(Network):
    """Arrays that begin with `_` cover all neurons, with zeros for the silent. `earlier` lends its modes."""

    coupling: Coupling
    _radius: float

    def __init__(
        self, model: Model, feedback: Feedback, fixed: FixedPoint, point: WorkingPoint, earlier: Network | None
    ) -> None:
        self.weights, gain = feedback.weights, np.zeros(model.n_neurons)
        gain[point.index] = point.slopes.gain
        self._shared = np.sqrt(model.input.correlation) * model.each(model.input.std)
        if isinstance(earlier, SparseNetwork):
            self.coupling, self._radius = earlier.coupling, earlier._radius
        else:
            self.coupling = Coupling(self.weights, gain, self._shared)
            self._radius = abs(matrices.outer_eigenvalues(matrices.scaled_rows(gain, self.weights))).max()
        self._kinds, self._kind = _kinds_of(model.neuron, fixed, point)
        grid = Grid(model, self._kinds, self._radius, most_nodes=min(MOST_NODES, _MOST_SPECTRAL_VALUES // len(gain)))
        spectra = Spectra._make(values[:, self._kind] for values in self._kinds.spectra(grid.nodes))
        super().__init__(model, feedback, point, grid, spectra)

    def _all(self, values: Any) -> Any:
        full = np.zeros((*values.shape[:-1], self.model.n_neurons), values.dtype)
        full[..., self.point.index] = values
        return full

    def received(self, power: int) -> Floats:
        return product(self.weights, power, self._all(self.point.rate))[self.point.index]

    def received_upward(self, bend: Floats) -> Floats:
        return upward_product(self.weights, self._all(bend), self._all(self.point.rate))[self.point.index]

    def sensitivity(self) -> Sensitivity:
        return Sensitivity(*(values[..., self._kind] for values in sensitivity(self._kinds, self.grid.nodes)))

    @cached_property
    def _factors(self) -> dict[int, Complexes]:
        """The diagonals that multiply W, and its square, in K."""
        by_node = [self.factors(k) for k in range(len(self.grid.nodes))]
        return dict(zip((1, 2), map(self._all, map(np.array, zip(*by_node, strict=True))), strict=True))

    @cached_property
    def _sources(self) -> tuple[Floats, Complexes]:
        """C0 is the diagonal of the first, plus the outer product of the second with itself."""
        shared = self._all(self.spectra.susceptibility) * self._shared
        own = self._all(np.array([self.own_power(k) for k in range(len(self.grid.nodes))]))
        return np.maximum(own - abs(shared) ** 2, 0.0), shared

    @cached_property
    def _echo(self) -> Complexes:
        """What comes back to a neuron from its own spikes, directly or through a reciprocal pair."""
        factors, echo = self._factors[1], self.coupling.own
        for _ in range(3):
            echo = self.coupling.own + self.coupling.returned(factors / (1 - factors * echo))
        return echo

    def _independent(self) -> tuple[Floats, Floats]:
        """D, and the input that it gives through the bulk."""
        (first, second), bulk = self._factors.values(), self.coupling.bulk
        looped, passed = abs(1 - first * self._echo) ** -2, abs(first) ** 2
        power = own = self._sources[0]
        # Through the squared weights little comes, so it is enough to renew that part once.
        for _ in range(2):
            fixed = own
            if second.any():
                fixed = (
                    own + 2 * (first * second.conj()).real * bulk(power, 1, 2) + abs(second) ** 2 * bulk(power, 2, 2)
                )
            for _ in range(_MOST_SWEEPS):
                received = np.maximum(bulk(power), 0.0)
                previous, power = power, np.clip(looped * (fixed + passed * received), 0.0, 1e6)
                if abs(power - previous).max() <= 1e-3 * power.max():
                    break
        return power, received

    def _spectra(self) -> _Spectra:
        coupling, inputs = self.coupling, self.coupling.inputs
        (spikes, received), shared = self._independent(), self._sources[1]
        crossed = np.zeros_like(spikes)
        for k, omega in enumerate(self.grid.nodes):
            response = sum(factors[k, :, None] * inputs[power] for power, factors in self._factors.items())
            loop = np.linalg.inv(np.eye(inputs[1].shape[1]) - coupling.patterns.T @ response)
            modes = loop @ coupling.projected(spikes[k], coupling.patterns) @ loop.conj().T
            driven = loop @ (shared[k] @ coupling.patterns)
            heard = inputs[1] @ driven
            spikes[k] += _diagonal_of(response, modes) + abs(shared[k] + response @ driven) ** 2
            received[k] += _diagonal_of(inputs[1], modes.real) + abs(heard) ** 2
            crossed[k] = 2 * self._shared * (heard * self.synapse(omega)).real
        return _Spectra(spikes, received, crossed)

    def cavity(self) -> Cavity:
        spectra, synapse = self._spectra(), self.synapse(self.grid.nodes)[:, None]
        spectrum = abs(synapse) ** 2 * spectra.received + spectra.with_external
        parts = spectrum, spectra.with_external, (self._echo * synapse).real
        return Cavity(*(values[:, self.point.index] for values in parts))

    def bulk_radius(self) -> float:
        """The radius of the disc of eigenvalues that the bulk gives K, at the frequency where it is largest."""
        passed = self._all(abs(self.spectra.susceptibility * self.synapse(self.grid.nodes)[:, None]) ** 2)
        power, growth = np.ones_like(passed), np.ones((len(passed), 1))
        for _ in range(8):
            power = passed * np.maximum(self.coupling.bulk(power / np.maximum(growth, 1e-100)), 0.0)
            if (growth := power.max(axis=1, keepdims=True)).max() < 0.8:  # an upper bound that settles it
                break
        return float(np.sqrt(growth.max()))

    def collective_loops(self) -> Iterator[Complexes]:
        """Q' K(w) Q from frequency 0 to the last node, in steps that follow the delay's turns."""
        nodes, susceptibility = self.grid.nodes, self._all(self.spectra.susceptibility)
        spline = CubicSpline(nodes, [self.coupling.projected(one, self.coupling.inputs[1]) for one in susceptibility])
        between = np.interp(np.arange(0, len(nodes) - 1 + 1 / 16, 1 / 16), np.arange(len(nodes)), nodes)
        turns = np.arange(0, nodes[-1], 0.1 / max(self.model.synapses.delay_ms, 1e-9))[:5000]
        return (spline(omega) * self.synapse(omega) for omega in np.union1d(between, turns))

    def own_variance(self, window_ms: float) -> Floats:
        """Of each neuron's count, were its input white noise."""
        return self._all(self._kinds.count_variance(window_ms)[self._kind])

    def moments(self, window_ms: float, outputs: Floats) -> Moments:
        """`outputs[row, neuron]` weigh the counts. Its first rows pick the model's `covariance_neurons`."""
        weights, power = self.grid.window_weights(window_ms), self._all(self.spectra.power)
        alone = self.own_variance(window_ms) - weights @ power
        variance = np.maximum(alone + weights @ self._spectra().spikes, 0.0)
        covariance, solver = (outputs * alone) @ outputs.T, PropagatorRows(self.coupling, outputs)
        slack = np.sqrt(abs(weights).max() / np.maximum(abs(weights), 0.01 * abs(weights).max()))
        for k, (own, shared) in enumerate(zip(*self._sources, strict=True)):
            rows = solver.at({power: factors[k] for power, factors in self._factors.items()}, slack[k])
            pairs, driven = (rows * np.sqrt(own, dtype=np.float32)).view(np.float32), rows @ shared.astype(np.complex64)
            covariance += weights[k] * (pairs @ pairs.T + np.outer(driven, driven.conj()).real)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))

        # The chosen neurons' variances are now known in two ways, which tests the split on this very network.
        chosen = self.model.covariance_neurons
        exact = covariance.diagonal()[: len(chosen)]
        mismatch = np.quantile(abs(variance[chosen] - exact) / (exact + 1e-6), 0.9)
        variance[chosen] = exact
        warnings = []
        if mismatch > _LARGEST_MISMATCH:
            warnings.append(
                f"The connections are far from random: outside measure.neurons, variances may be {mismatch:.0%} off."
            )
        if not self.coupling.complete:
            warnings.append(
                f"The weights have more than {MOST_MODES} collective modes; the weaker are taken as random."
            )
        if not solver.resolved:
            warnings.append("The network is so near instability that its covariances did not reach their tolerance.")
        return Moments(variance, (covariance + covariance.T) / 2, tuple(warnings))


def _diagonal_of(columns: Any, middle: Any) -> Floats:
    """Of columns @ middle @ columns^H."""
    return np.einsum("ik,ik->i", columns @ middle, columns.conj()).real


def _kinds_of(neuron: LIF, fixed: FixedPoint, point: WorkingPoint) -> tuple[WorkingPoint, Any]:
    """One neuron of each kind, and the kind of each neuron that fires."""
    sizes = np.log([point.rate, point.unit_mv, point.tau, point.tau + point.t_ref])
    keys = np.round(np.vstack([sizes, np.arcsinh([point.upper, point.lower])]) / _ALIKE)
    _, first, kind = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    chosen = point.index[first]
    parameters = np.broadcast_to(neuron._table, (5, len(fixed.mean)))[:, chosen]
    kinds = LIF(**dict(zip((item.name for item in fields(LIF)), parameters, strict=True)))
    return WorkingPoint(fixed.mean[chosen], fixed.noise[chosen], kinds), kind.ravel()
