"""Self-consistent rates: each neuron fires as its input says, and its input follows from the others' firing."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from ...sim.checks import Floats
from ...sim.model import LIF, Model
from ..diffusion import input_moments
from ..neurons.activation import Slopes, local_slopes
from ..numerics.matrices import operator, scaled_rows, solve_shifted, squared, times

_TOLERANCE = 1e-10
_MOST_STEPS = 200
_RUNAWAY_RATE = 1e3
"""Spikes per ms beyond which the search gives up."""


def _weights_of(model: Model) -> Any:
    return model.synapses.weights if model.stays_sparse else model.synapses.dense_weights()


def felt_weights(model: Model) -> Any:
    """The weights without each neuron's jump onto itself, where that comes while it is refractory and is lost."""
    lost = (model.synapses.tau_ms == 0) & (model.each(model.synapses.delay_ms) < model.neuron.t_ref_ms)
    weights = _weights_of(model)
    if not (own := weights.diagonal() * lost).any():
        return weights
    return (weights - sparse.diags_array(own)).tocsr() if model.stays_sparse else weights * ~np.diag(lost)


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """Input mean `mean + weights @ rate`, and input variance `noise + noise_weights @ source`.

    The source is the rate, or the count variance if `by_variance`. The state is the rates, followed in
    that case by the variances. The matrices are dense unless the model stays sparse.
    """

    neuron: LIF
    mean: Floats
    weights: Any
    noise: Floats
    noise_weights: Any
    by_variance: bool = False
    tolerance: float = _TOLERANCE

    @classmethod
    def of(
        cls, model: Model, noise_share: float | Floats = 1.0, by_variance: bool = False, weights: Any = None
    ) -> "Feedback":
        """The model's feedback, with `noise_share` of each neuron's squared weights counted as white noise."""
        weights = _weights_of(model) if weights is None else weights
        mean, noise = input_moments(model)
        return cls(
            neuron=model.neuron,
            mean=mean,
            weights=weights,
            noise=noise,
            noise_weights=scaled_rows(model.each(noise_share), squared(weights)),
            by_variance=by_variance,
        )

    def state_at(self, rate: Floats) -> Floats:
        return np.concatenate([rate, np.zeros_like(rate)]) if self.by_variance else rate

    def evaluate(self, state: Floats) -> "FixedPoint":
        n = len(self.mean)
        mean = self.mean + times(self.weights, state[:n])
        noise = np.maximum(self.noise + self.noise_weights @ state[-n:], 0.0)
        slopes = local_slopes(mean, np.sqrt(noise), self.neuron)
        image = np.concatenate([slopes.rate, slopes.variance]) if self.by_variance else slopes.rate
        return FixedPoint(state, image - state, mean, noise, slopes, self.tolerance)

    def _change(self, slopes: Slopes, by: Floats) -> Floats:
        """The Jacobian times `by`."""
        n = len(self.mean)
        mean, noise = times(self.weights, by[:n]), self.noise_weights @ by[-n:]
        rate = slopes.gain * mean + slopes.rate_by_noise * noise
        if not self.by_variance:
            return rate
        return np.concatenate([rate, slopes.variance_by_mean * mean + slopes.variance_by_noise * noise])

    def jacobian(self, slopes: Slopes) -> Any:
        if sparse.issparse(self.weights):
            return operator(len(self.mean) * (1 + self.by_variance), lambda by: self._change(slopes, by))
        by_mean, by_noise = slopes.gain[:, None] * self.weights, slopes.rate_by_noise[:, None] * self.noise_weights
        if not self.by_variance:
            return by_mean + by_noise
        lower = [
            slopes.variance_by_mean[:, None] * self.weights,
            slopes.variance_by_noise[:, None] * self.noise_weights,
        ]
        return np.block([[by_mean, by_noise], lower])


class FixedPoint(NamedTuple):
    state: Floats
    mismatch: Floats
    mean: Floats
    noise: Floats
    slopes: Slopes
    tolerance: float

    @property
    def converged(self) -> bool:
        return self.residual <= self.tolerance

    @property
    def residual(self) -> float:
        """The largest mismatch, relative to the largest entry of the state."""
        return float(abs(self.mismatch).max() / max(self.state.max(), self.slopes.rate.max(), 1e-300))


class Solution(NamedTuple):
    """What each theory returns."""

    feedback: Feedback
    point: FixedPoint
    count_covariance: Floats
    converged: bool
    residual: float
    stable: bool
    warnings: tuple[str, ...] = ()
    variance: Floats | None = None
    """Of every neuron, where the model stays sparse. The covariance is then that of its `outputs_of`."""


def outputs_of(model: Model) -> Floats:
    """The weights of the counts whose covariances are wanted: a row for each chosen neuron, then the readout's."""
    chosen = np.equal.outer(model.covariance_neurons, np.arange(model.n_neurons)).astype(np.float64)
    return chosen if model.readout is None else np.vstack([chosen, model.readout.weights])


def independent(model: Model, variance: Floats) -> dict[str, Any]:
    """A Solution's second moments, for counts that are not correlated."""
    if not model.stays_sparse:
        return {"count_covariance": np.diag(variance)}
    outputs = outputs_of(model)
    return {"count_covariance": (outputs * variance) @ outputs.T, "variance": variance}


def relax(feedback: Feedback, state: Floats, first_step: float = 0.3) -> FixedPoint:
    """Follow d state / dt = mismatch from `state` to rest, in implicit steps that grow into Newton's.

    Following the flow, where Newton's method would jump, finds the fixed point that the start leads to.
    """
    point, step = feedback.evaluate(state), first_step
    for _ in range(_MOST_STEPS):
        if point.converged or point.slopes.rate.max() > _RUNAWAY_RATE:
            break
        change = solve_shifted(feedback.jacobian(point.slopes), 1 + 1 / step, point.mismatch)
        trial = feedback.evaluate(np.clip(np.nan_to_num(point.state + change), 0.0, 1e6))
        surprise = linalg.norm(trial.mismatch - change / step) / linalg.norm(point.mismatch)
        if surprise < 0.5 or step < 1e-3:
            point, step = trial, min(step * (8 if surprise < 0.1 else 2), 1e12)
        else:
            step = min(step, 100) / 4
    return point
