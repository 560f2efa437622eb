"""Self-consistent rates: each neuron's rate follows from its input, and its input from the others' rates."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import LIF, Circuit
from ..inputs.connectivity import Connectivity
from ..inputs.drive import external_mean, external_noise
from ..neurons.activation import Slopes, local_slopes
from ..numerics.krylov import Operator
from ..numerics.matrices import Matrix, times_and_squared
from ..numerics.relaxation import follow

_TOLERANCE = 1e-10
_RUNAWAY_RATE = 1e3
"""The rate, in spikes per ms, beyond which the search gives up."""


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """The map from the neurons' firing to their input and back, whose fixed point is the stationary state.

    The input has the mean `mean + weights @ rate`. Its variance is `noise` plus the squared weights times the rates, or
    times the count variances if `by_variance`. A state is the vector of the rates per ms, followed by the count
    variances if `by_variance`. The matrices are dense or sparse.
    """

    neuron: LIF
    mean: Floats
    weights: Any
    noise: Floats
    parts: tuple[tuple[Any, Floats], ...]
    """Matrices whose sum is `weights`, each with the share of its squares that each neuron takes as noise."""
    is_direct: bool
    """Whether the Jacobian is built as a dense matrix. Otherwise only its products with vectors are calculated."""
    n_layers: int = 0
    """The number of layers of a feedforward network, and 0 for any other."""
    by_variance: bool = False
    tolerance: float = _TOLERANCE

    @classmethod
    def of(cls, circuit: Circuit, connectivity: Connectivity, by_variance: bool = False) -> "Feedback":
        """Return the feedback in the diffusion approximation, which takes even filtered input as white noise."""
        return cls(
            neuron=circuit.neuron,
            mean=external_mean(circuit, connectivity),
            weights=connectivity.recurrent,
            noise=external_noise(circuit, connectivity),
            parts=((connectivity.recurrent, circuit.each(1.0)),),
            is_direct=not connectivity.is_sparse,
            n_layers=len(connectivity.layers or ()),
            by_variance=by_variance,
        )

    @cached_property
    def _noise_weights(self) -> Floats:
        return np.asarray(sum(share[:, None] * matrix**2 for matrix, share in self.parts))

    def received(self, state: Floats) -> tuple[Floats, Floats]:
        """Return what a state adds to the input's mean and to its variance."""
        rate, source = state[: len(self.mean)], state[-len(self.mean) :]
        if self.is_direct:
            return self.weights @ rate, self._noise_weights @ source
        mean: Any = 0.0
        noise: Any = 0.0
        for matrix, share in self.parts:
            plain, squared = times_and_squared(matrix, rate, source)
            mean, noise = mean + plain, noise + share * squared
        return mean, noise

    def state_at(self, rate: Floats) -> Floats:
        return np.concatenate([rate, np.zeros_like(rate)]) if self.by_variance else rate

    def evaluate(self, state: Floats) -> "FixedPoint":
        mean, noise = self.received(state)
        mean, noise = self.mean + mean, np.maximum(self.noise + noise, 0.0)
        slopes = local_slopes(mean, np.sqrt(noise), self.neuron)
        image = np.concatenate([slopes.rate, slopes.variance]) if self.by_variance else slopes.rate
        return FixedPoint(state, image - state, mean, noise, slopes, self.tolerance)

    def _change(self, slopes: Slopes, by: Floats) -> Floats:
        """The Jacobian times `by`."""
        mean, noise = self.received(by)
        rate = slopes.gain * mean + slopes.rate_by_noise * noise
        if not self.by_variance:
            return rate
        return np.concatenate([rate, slopes.variance_by_mean * mean + slopes.variance_by_noise * noise])

    def jacobian(self, slopes: Slopes) -> Matrix:
        if self.is_direct:
            return self._dense_jacobian(slopes)
        dense = partial(self._dense_jacobian, slopes) if isinstance(self.weights, np.ndarray) else None
        return Operator(len(self.mean) * (1 + self.by_variance), partial(self._change, slopes), dense)

    def _dense_jacobian(self, slopes: Slopes) -> Floats:
        by_mean, by_noise = slopes.gain[:, None] * self.weights, slopes.rate_by_noise[:, None] * self._noise_weights
        if not self.by_variance:
            return by_mean + by_noise
        lower = [
            slopes.variance_by_mean[:, None] * self.weights,
            slopes.variance_by_noise[:, None] * self._noise_weights,
        ]
        return np.vstack([np.hstack([by_mean, by_noise]), np.hstack(lower)])


class FixedPoint(NamedTuple):
    """A state of a `Feedback`, with the input and the moments that it gives. It is a fixed point if `converged`.

    `mismatch` is the image of the state under the feedback, less the state.
    """

    state: Floats
    mismatch: Floats
    mean: Floats
    noise: Floats
    slopes: Slopes
    tolerance: float

    def of(self, neurons: Any) -> "FixedPoint":
        """Return the entries of the chosen neurons. The state must hold the rates alone, without the variances."""
        arrays = (values[neurons] for values in (self.state, self.mismatch, self.mean, self.noise))
        return FixedPoint._make([*arrays, Slopes(*(values[neurons] for values in self.slopes)), self.tolerance])

    @property
    def converged(self) -> bool:
        return self.residual <= self.tolerance

    @property
    def ends_search(self) -> bool:
        return bool(self.converged or self.slopes.rate.max() > _RUNAWAY_RATE)

    @property
    def residual(self) -> float:
        """The largest mismatch, relative to the largest entry of the state."""
        return float(abs(self.mismatch).max() / max(self.state.max(), self.slopes.rate.max(), 1e-300))


def relax(feedback: Feedback, state: Floats, first_step: float = 0.3) -> FixedPoint:
    """Follow the rate dynamics from `state` to a fixed point. The result says whether it has `converged`."""
    point = feedback.evaluate(state)
    for _ in range(feedback.n_layers):  # each turn puts one more layer right
        if point.converged:
            return point
        point = feedback.evaluate(point.state + point.mismatch)
    return follow(feedback.evaluate, lambda at: feedback.jacobian(at.slopes), point, first_step)
