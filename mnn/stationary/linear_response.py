"""A network linearised around its working point, at each frequency (Lindner et al. 2005; Trousdale et al. 2012).

    K(w)  = diag(A) W exp(-i w delay) / (1 + i w tau_s)
    C0_ij = A_i conj(A_j) correlation_ij std_i std_j        C0_ii = S_i - |A_i|^2 q_i
    C(w)  = (1 - K)^-1 C0 (1 - K)^-H

q is the part of the recurrent input that the working point already counts as white noise.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ...sim.model import Model
from ..neurons.passage import Complexes
from ..neurons.sensitivity import Sensitivity, sensitivity
from ..neurons.spectra import Spectra, WorkingPoint
from ..numerics.sparse_products import upward_cube
from ..numerics.threads import map_in_order
from .fixed_point import Feedback
from .frequencies import Grid


class Cavity(NamedTuple):
    """The recurrent input of each neuron, split by whether the neuron caused it. Each is `[frequency, neuron]`."""

    spectrum: Floats
    """What the input that it did not cause adds to the spectrum of its external noise."""
    with_external: Floats
    """The part of that which comes from its correlation with the external noise."""
    echo: Floats
    """The real part of the transform of the input that comes back after each of its own spikes."""


class Network(ABC):
    """The neurons that fire, with their spectra on a grid.

    Two refinements are off unless set: `jump_share`, how far each neuron feels a spike as a jump, whose
    square acts as noise; and `extra_variance`, count variance per ms that the working point lacks.
    """

    weights: Any

    def __init__(self, model: Model, feedback: Feedback, point: WorkingPoint, grid: Grid, spectra: Spectra) -> None:
        self.model, self.point, self.grid, self.spectra = model, point, grid, spectra
        self._external = feedback.noise[point.index]
        self.jump_share = np.zeros_like(point.rate)
        self.extra_variance = np.zeros_like(point.rate)

    @abstractmethod
    def received(self, power: int) -> Floats:
        """The weights to a power, times the rates."""

    @abstractmethod
    def received_upward(self, bend: Floats) -> Floats:
        """The same for the `upward_cube` of the weights."""

    @abstractmethod
    def sensitivity(self) -> Sensitivity: ...

    @abstractmethod
    def cavity(self) -> Cavity: ...

    def synapse(self, omega: Any, speed: float = 1.0) -> Any:
        synapses = self.model.synapses
        return np.exp(-1j * omega * synapses.delay_ms) / (1 + 1j * omega * synapses.tau_ms / speed)

    def factors(self, k: int) -> tuple[Complexes, Complexes]:
        """The diagonals that multiply W, and its square, in K at node k."""
        omega = self.grid.nodes[k]
        # The square of a current decays twice as fast. Expanding in a jump's size fails for what is much
        # faster than the membrane, so that term is faded there.
        fade = self.synapse(omega, speed=2) / np.hypot(1, omega * self.point.tau / 10)
        squared = self.spectra.noise_susceptibility[k] * self.jump_share * fade
        return self.spectra.susceptibility[k] * self.synapse(omega), squared

    def own_power(self, k: int) -> Floats:
        """The diagonal of C0. It cannot be less than what the external noise alone passes on."""
        point, power, passed = self.point, self.spectra.power[k], np.abs(self.spectra.susceptibility[k]) ** 2
        memory_ms = 0.7 * np.minimum(1 / (2 * np.pi * point.rate), point.tau / 2)
        extra = self.extra_variance / (1 + (self.grid.nodes[k] * memory_ms) ** 2) ** 2
        own = power - passed * (point.noise - self._external) + extra
        return np.maximum(own, np.minimum(passed * self._external, power))


class LinearNetwork(Network):
    """With dense matrices."""

    def __init__(self, model: Model, feedback: Feedback, point: WorkingPoint, radius: float) -> None:
        grid = Grid(model, point, radius)
        super().__init__(model, feedback, point, grid, point.spectra(grid.nodes))
        self._block = np.ix_(point.index, point.index)
        self.weights = feedback.weights[self._block]
        self._white_std = model.each(model.input.std)[point.index]

    def received(self, power: int) -> Floats:
        return math.prod([self.weights] * power) @ self.point.rate

    def received_upward(self, bend: Floats) -> Floats:
        return upward_cube(self.weights, bend[:, None]) @ self.point.rate

    def sensitivity(self) -> Sensitivity:
        return sensitivity(self.point, self.grid.nodes)

    @cached_property
    def _shared_noise(self) -> Floats | None:
        """The covariance of the external noise between different neurons."""
        covariance = self.model.input_correlation()[self._block] * np.outer(self._white_std, self._white_std)
        np.fill_diagonal(covariance, 0.0)
        return covariance if covariance.any() else None

    def row_factors(self, omega: float) -> Complexes:
        """The diagonal that multiplies W in K, at any frequency."""
        return self.point.spectra(np.array([max(omega, self.grid.nodes[0])])).susceptibility[0] * self.synapse(omega)

    def _propagator(self, k: int, weights: Any) -> Any:
        """(1 - K)^-1 at node k, in the precision of `weights`."""
        plain, squared = (one.astype(np.result_type(weights, np.complex64)) for one in self.factors(k))
        matrix = -squared[:, None] * weights
        matrix -= plain[:, None]
        matrix *= weights
        matrix[np.diag_indices_from(matrix)] += 1
        factor, invert = linalg.get_lapack_funcs(("getrf", "getri"), (matrix,))
        lu, pivots, _ = factor(matrix.T, overwrite_a=True)
        return invert(lu, pivots, lwork=64 * len(matrix), overwrite_lu=True)[0].T

    def _through_shared_noise(self, matrix: Any, k: int) -> Any:
        """matrix diag(A) X, for the shared noise X."""
        scaled = matrix * self.spectra.susceptibility[k].astype(matrix.dtype)
        if isinstance(correlation := self.model.input.correlation, float):
            std = self._white_std.astype(matrix.real.dtype)
            return correlation * std * ((scaled @ std)[:, None] - scaled * std)
        return _real_times(np.asarray(self._shared_noise, matrix.real.dtype), scaled.T).T

    def count_covariance(self, window_ms: float) -> Floats:
        """Each neuron's exact renewal variance, plus the integral of what the network adds to it."""

        def added_at(k: int) -> Floats:
            propagator = self._propagator(k, self.weights)
            weighted = propagator * self.own_power(k)
            if self._shared_noise is not None:
                weighted += self._through_shared_noise(propagator, k) * self.spectra.susceptibility[k].conj()
            added = _pairs(weighted) @ _pairs(propagator).T
            added[np.diag_indices_from(added)] -= self.spectra.power[k]
            return added

        covariance = np.diag(self.point.count_variance(window_ms))
        if self._shared_noise is None and not self.weights.any() and not self.extra_variance.any():
            return covariance
        weights = self.grid.window_weights(window_ms)
        for weight, added in zip(weights, map_in_order(added_at, len(weights), len(covariance)), strict=True):
            covariance += weight * added
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        return (covariance + covariance.T) / 2

    def cavity(self) -> Cavity:
        """In single precision, which is ample for a correction and twice as fast."""
        weights = np.where(abs(self.weights) > 1e-12, self.weights, 0.0).astype(np.float32)

        def at(k: int) -> tuple[Floats, Floats, Floats]:
            propagator, synapse = self._propagator(k, weights), self.synapse(self.grid.nodes[k])
            reach = _real_times(weights, propagator)  # input to each neuron, from each neuron's own noise
            returned = reach.diagonal() / propagator.diagonal()
            reach -= returned[:, None] * propagator
            spectrum = abs(synapse) ** 2 * ((reach.real**2 + reach.imag**2) @ self.own_power(k).astype(np.float32))
            crossed = np.zeros_like(spectrum)
            if self._shared_noise is not None:
                shared = self._through_shared_noise(reach, k)
                scaled = reach * self.spectra.susceptibility[k].astype(np.complex64)
                spectrum += abs(synapse) ** 2 * np.einsum("ij,ij->i", _pairs(shared), _pairs(scaled))
                crossed = 2 * (shared.diagonal() * synapse).real
            return spectrum + crossed, crossed, (returned * synapse).real

        rows = np.array(list(map_in_order(at, len(self.grid.nodes), len(weights))), dtype=np.float64)
        return Cavity(*rows.transpose(1, 0, 2))


def _pairs(matrix: Any) -> Any:
    """A complex matrix as a real one with twice the columns."""
    return np.ascontiguousarray(matrix).view(matrix.real.dtype)


def _real_times(real: Any, matrix: Any) -> Any:
    return (real @ _pairs(matrix)).view(matrix.dtype)
