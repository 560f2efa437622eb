"""One Euler step of a moment network, whose rates and covariances relax to the values of the stationary map."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, PerNeuron
from ...sim.model import LIF
from ..neurons.activation import Activation, moment_activation

_FLOORS = {np.dtype(np.float32): 1e-20, np.dtype(np.float64): 1e-100}
"""Added to a state, so that silent neurons never decay into denormal numbers, which are many times slower."""


class Step(NamedTuple):
    mean: Any
    """The mean of the input."""
    output: Activation


class MomentStep:
    """One Euler step of a moment network, with or without variances and covariances.

    Each method moves its rates and (co)variances, in place, by the share `release` of the way to their stationary
    values. `drive` is the mean external input, in mV/ms. `external` is the variance per ms of the external noise, or
    for `with_covariance` its covariance matrix. The size of the mean input is clipped to `largest_mean`.
    """

    def __init__(
        self, neuron: LIF, weights: Floats, external: PerNeuron, release: float, largest_mean: float | None = None
    ) -> None:
        self._neuron, self._weights, self._external = neuron, weights, external
        self._by_source, self._release, self._largest_mean = np.ascontiguousarray(weights.T), release, largest_mean

    @cached_property
    def _squares(self) -> Floats:
        return self._by_source**2

    def _relax(self, state: Floats, target: Floats) -> None:
        state += self._release * (target.astype(state.dtype, copy=False) - state) + _FLOORS[state.dtype]

    def _rates(self, rate: Floats, drive: Floats, noise: Any) -> Step:
        mean = drive + rate @ self._by_source
        if self._largest_mean is not None:
            mean = np.clip(mean, -self._largest_mean, self._largest_mean)
        output = moment_activation(mean, np.sqrt(np.maximum(noise, 0)), self._neuron)
        self._relax(rate, output.rate)
        return Step(mean, output)

    def mean_only(self, rate: Floats, drive: Floats) -> Step:
        """One step of `rate[..., neuron]`, in which the network adds no noise."""
        return self._rates(rate, drive, self._external)

    def with_variance(self, rate: Floats, variance: Floats, drive: Floats) -> Step:
        """One step of `rate[..., neuron]` and its variance, with the neurons taken as independent."""
        step = self._rates(rate, drive, self._external + variance @ self._squares)
        self._relax(variance, step.output.variance)
        return step

    def with_covariance(self, rate: Floats, covariance: Floats, drive: Floats) -> Step:
        """One step of `rate[..., neuron]` and `covariance[..., neuron, neuron]`."""
        received = self._weights @ covariance @ self._by_source + self._external
        step = self._rates(rate, drive, diagonal_of(received))
        target = received * (step.output.gain[..., :, None] * step.output.gain[..., None, :])
        diagonal_of(target)[:] = step.output.variance
        self._relax(covariance, target)
        return step


def diagonal_of(matrices: Floats) -> Floats:
    """Return the diagonals of `matrices[..., n, n]`, as a view that can be written to."""
    return np.einsum("...ii->...i", matrices)
