"""The moments of the counts under each stimulus, and the decoders that follow from them.

In each decoder the log probability of a stimulus is linear in the counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ....mnn import Doubt, Outputs, Theory
from ....mnn.registry import theory_for
from ....mnn.results.confidence import matrix_root
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from .stimulus_set import StimulusSet

_LEAST_VARIANCE = 1e-6
"""A floor that is added to every count's variance, so that a silent neuron gets no weight."""
_LEAST_EIGENVALUE = 1e-4
"""The floor on a correlation matrix's eigenvalues. One would be 0 if two neurons fired exactly the same spikes."""
_TUNING_DRAWS, _MOST_DRAWN_VALUES = 2**15, 2**24
_LEAST_SCALE = 0.05
_LEAST_GAIN = 2e-4
"""The log likelihoods are rescaled only if the log loss falls by more than this. Less could be sampling noise."""


class Moments(NamedTuple):
    """The predicted moments of the counts of the model's `covariance_neurons`, at the last read of any protocol."""

    mean: Floats
    """`[stimulus, neuron]`"""
    covariance: Floats
    """`[stimulus, neuron, neuron]`"""
    theory: str
    doubts: list[tuple[Doubt, ...]]
    """The doubts of each prediction."""
    is_sound: bool
    """Whether every solution converged, and is stable."""


def predicted_moments(given: StimulusSet, theory: str | Theory | None) -> Moments:
    model = given.model
    chosen = theory_for(model, theory or "response")
    if chosen.is_of_populations(model):
        raise InputError(f"an observer needs a theory of single neurons, and {chosen.name} is one of populations")
    predictions = list(chosen.solve_each(given.models, Outputs()))
    if any(one.count_covariance is None for one in predictions):
        raise InputError(f"the {chosen.name} theory gives no covariances of this model, which an observer needs")
    rate_hz, covariance = (
        np.array([getattr(one, name) for one in predictions]) for name in ("rate_hz", "count_covariance")
    )
    if model.protocol is not None:
        rate_hz, covariance = rate_hz[0, :, -1], covariance[0, :, -1]
    if not (np.isfinite(rate_hz).all() and np.isfinite(covariance).all()):
        raise InputError(f"the {chosen.name} theory finds no finite moments under these stimuli; `predict` says why")
    mean, is_sound = (
        rate_hz[:, model.covariance_neurons] * model.window_ms / 1000,
        all(one.status == "ok" for one in predictions),
    )
    return Moments(mean, covariance, chosen.name, [one.doubts for one in predictions], is_sound)


class Decoder(NamedTuple):
    """The log likelihood of a stimulus is `weights[stimulus] @ counts + offset[stimulus]`, less a common term."""

    weights: Floats
    offset: Floats
    prior: Floats
    answer_of: Indices

    def posterior(self, counts: Floats) -> Floats:
        """Return the probability of each answer, `[..., answer]`, from `counts[..., neuron]`."""
        return self.posterior_of(counts @ self.weights.T + self.offset)

    def posterior_of(self, log_likelihoods: Floats) -> Floats:
        log_prior = np.log(self.prior, out=np.full_like(self.prior, -np.inf), where=self.prior > 0)
        is_right = self.answer_of[:, None] == np.arange(self.answer_of.max() + 1)
        return np.minimum(softmax(log_likelihoods + log_prior, axis=-1) @ is_right, 1.0)


def regularised(covariance: Floats) -> Floats:
    """Return the covariance with floors on its variances and eigenvalues, so that it can be inverted safely."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0) + _LEAST_VARIANCE)
    values, vectors = np.linalg.eigh((covariance + _LEAST_VARIANCE * np.eye(len(sd))) / np.outer(sd, sd))
    return (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T * np.outer(sd, sd)


def gaussian_decoder(given: StimulusSet, mean: Floats, covariance: Floats) -> Decoder:
    """Build the linear discriminant for Gaussian counts, with `covariance[stimulus]` averaged over the stimuli.

    Where the covariance differs between stimuli, as under sharp tuning, that average makes the posterior overconfident.
    The log likelihoods are therefore scaled down by the factor that gives the least log loss on Gaussian counts drawn
    from these same moments.
    """
    centre = given.prior @ mean
    weights = np.linalg.solve(regularised(np.tensordot(given.prior, covariance, 1)), (mean - centre).T).T
    plain = Decoder(weights, -np.vecdot(weights, mean + centre) / 2, given.prior, given.answer_of)
    draws = drawn_likelihoods(plain, mean, covariance, _TUNING_DRAWS)

    def log_loss(scale: float) -> float:
        of_right_answer = np.take_along_axis(plain.posterior_of(scale * draws), given.answer_of[:, None, None], -1)
        return float(-given.prior @ np.log(of_right_answer + 1e-300).mean(axis=(1, 2)))

    best = minimize_scalar(log_loss, bounds=(_LEAST_SCALE, 1), options={"xatol": 1e-3})
    scale = best.x if best.fun < log_loss(1.0) - _LEAST_GAIN else 1.0
    return plain._replace(weights=scale * plain.weights, offset=scale * plain.offset)


def drawn_likelihoods(decoder: Decoder, mean: Floats, covariance: Floats, n_draws: int) -> Floats:
    """The log likelihoods `[shown stimulus, draw, stimulus]` of Gaussian counts, with about `n_draws` in all."""
    (n_stimuli, n_neurons), weights, rng = mean.shape, decoder.weights, np.random.default_rng(n_draws)
    draws = np.empty((n_stimuli, min(n_draws, _MOST_DRAWN_VALUES // n_stimuli) // n_stimuli, n_stimuli))
    for k, one in enumerate(covariance):
        root = matrix_root(weights @ one @ weights.T) if n_stimuli < n_neurons else weights @ matrix_root(one)
        draws[k] = weights @ mean[k] + decoder.offset + rng.standard_normal((draws.shape[1], root.shape[1])) @ root.T
    return draws


def poisson_decoder(given: StimulusSet, mean: Floats) -> Decoder:
    """Build the decoder for independent Poisson counts, which needs only the mean counts."""
    return Decoder(np.log(mean + _LEAST_VARIANCE), -mean.sum(axis=1), given.prior, given.answer_of)
