"""Self-consistent rates: each neuron fires as its input says, and its input follows from the others' firing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..sim.checks import Floats
from ..sim.errors import InputError
from ..sim.model import LIF, Model
from .activation import Slopes, local_slopes

_TOLERANCE = 1e-10
_MOST_STEPS = 200
_RUNAWAY_RATE = 1e3
"""Spikes per ms beyond which the search gives up."""


def felt_weights(model: Model) -> Floats:
    """The weights without each neuron's jump onto itself, where that comes while it is refractory and is lost."""
    lost = (model.synapses.tau_ms == 0) & (model.each(model.synapses.delay_ms) < model.neuron.t_ref_ms)
    weights = model.synapses.dense_weights()
    return weights * ~np.diag(lost) if weights.diagonal()[lost].any() else weights


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """Input mean `mean + weights @ rate`, and input variance `noise + noise_weights @ source`.

    The source is the rate, or the count variance if `by_variance`. The state is the rates, followed in
    that case by the variances.
    """

    neuron: LIF
    mean: Floats
    weights: Floats
    noise: Floats
    noise_weights: Floats
    by_variance: bool = False

    @classmethod
    def of(cls, model: Model, noise_share: float | Floats = 1.0, by_variance: bool = False) -> "Feedback":
        """The model's feedback, with `noise_share` of each neuron's squared weights counted as white noise."""
        if model.input.poisson:
            raise InputError("the theories do not take input.poisson")
        weights = model.synapses.dense_weights()
        return cls(
            neuron=model.neuron,
            mean=model.each(model.input.mean),
            weights=weights,
            noise=model.each(model.input.std) ** 2,
            noise_weights=model.each(noise_share)[:, None] * weights**2,
            by_variance=by_variance,
        )

    def state_at(self, rate: Floats) -> Floats:
        return np.concatenate([rate, np.zeros_like(rate)]) if self.by_variance else rate

    def evaluate(self, state: Floats) -> "FixedPoint":
        n = len(self.mean)
        mean = self.mean + self.weights @ state[:n]
        noise = np.maximum(self.noise + self.noise_weights @ state[-n:], 0.0)
        slopes = local_slopes(mean, np.sqrt(noise), self.neuron)
        image = np.concatenate([slopes.rate, slopes.variance]) if self.by_variance else slopes.rate
        return FixedPoint(state, image - state, mean, noise, slopes)

    def jacobian(self, slopes: Slopes) -> Floats:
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

    @property
    def converged(self) -> bool:
        return self.residual <= _TOLERANCE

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


def relax(feedback: Feedback, state: Floats, first_step: float = 0.3) -> FixedPoint:
    """Follow d state / dt = mismatch from `state` to rest, in implicit steps that grow into Newton's.

    Following the flow, where Newton's method would jump, finds the fixed point that the start leads to.
    """
    point, step = feedback.evaluate(state), first_step
    for _ in range(_MOST_STEPS):
        if point.converged or point.slopes.rate.max() > _RUNAWAY_RATE:
            break
        matrix = -feedback.jacobian(point.slopes)
        matrix[np.diag_indices_from(matrix)] += 1 + 1 / step
        change = linalg.lapack.dgesv(matrix, point.mismatch, overwrite_a=True)[2]
        trial = feedback.evaluate(np.clip(np.nan_to_num(point.state + change), 0.0, 1e6))
        surprise = linalg.norm(trial.mismatch - change / step) / linalg.norm(point.mismatch)
        if surprise < 0.5 or step < 1e-3:
            point, step = trial, min(step * (8 if surprise < 0.1 else 2), 1e12)
        else:
            step = min(step, 100) / 4
    return point
