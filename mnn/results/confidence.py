"""Finds the probability of each choice from the predicted moments of a readout."""

from functools import lru_cache

import numpy as np

from ...sim.checks import Floats

_LOG2_POINTS, _LOG2_QUICK_POINTS = 17, 13
_RARE = 2e-3
_LOG2_MOST_SAMPLES = 23
"""The log2 of the most sample points times entries. Beyond 64 entries fewer points are taken, to bound the memory."""
_HOPELESS = 1e-9
"""When there are too many entries, one is not sampled if its chance of beating the likeliest is below this."""


def choice_probabilities(mean: Floats, covariance: Floats, log2_points: int = _LOG2_POINTS) -> Floats:
    """The chance that each entry of a Gaussian vector is the largest. Entries that tie share their chance.

    Exact for two entries. For more it is a fixed quasi-random sum, good to about 0.001.

    >>> choice_probabilities(np.array([1.0, 0.0]), np.eye(2) / 2).round(3)
    array([0.841, 0.159])
    """
    if len(mean) * 2**log2_points <= 2**_LOG2_MOST_SAMPLES:
        return _sampled(mean, covariance, log2_points)
    kept = np.flatnonzero(_chance_of_beating_the_likeliest(mean, covariance) > _HOPELESS)
    log2_points = min(log2_points, _LOG2_MOST_SAMPLES - int(np.ceil(np.log2(len(kept)))))
    probabilities = np.zeros(len(mean))
    probabilities[kept] = _sampled(mean[kept], covariance[np.ix_(kept, kept)], log2_points)
    return probabilities


def _chance_of_beating_the_likeliest(mean: Floats, covariance: Floats) -> Floats:
    """Return each entry's chance of exceeding the entry with the largest mean, which itself gets one half."""
    from scipy.special import ndtr  # slow to import

    best = int(np.argmax(mean))
    variance = covariance.diagonal() + covariance[best, best] - 2 * covariance[best]
    return ndtr((mean - mean[best]) / np.sqrt(np.maximum(variance, 1e-300)))


def _sampled(mean: Floats, covariance: Floats, log2_points: int) -> Floats:
    from scipy.special import ndtr  # slow to import

    # Only differences matter, and what all entries share may dwarf them.
    contrast = np.eye(len(mean)) - np.eye(len(mean))[0]
    rounding = 1e-12 * np.abs(mean).max(), 1e-12 * np.abs(covariance).max()
    mean, covariance = contrast @ mean, contrast @ covariance @ contrast.T
    if len(mean) == 2 and covariance[1, 1] > rounding[1]:
        return ndtr(np.array([-1, 1]) * mean[1] / np.sqrt(covariance[1, 1]))
    values, vectors = np.linalg.eigh(covariance)
    factors = (vectors * np.sqrt(np.where(values > rounding[1], values, 0.0))).T[::-1]
    samples = mean + _normal_points(len(mean), log2_points) @ factors
    winners = samples >= samples.max(axis=1, keepdims=True) - rounding[0] - 1e-9 * np.abs(factors).max()
    return (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)


def quick_choice_probabilities(mean: Floats, covariance: Floats) -> Floats:
    """Return the choice probabilities to about 0.004, quickly enough for many stimuli.

    If the likeliest entry hardly ever loses, each other entry is given its exact chance of beating that one. So very
    sure choices can still be ranked by their confidence, which samples would not resolve.
    """
    best, upsets = int(np.argmax(mean)), _chance_of_beating_the_likeliest(mean, covariance)
    upsets[best] = 0
    if upsets.sum() > _RARE:
        return choice_probabilities(mean, covariance, _LOG2_QUICK_POINTS)
    upsets[best] = 1 - upsets.sum()
    return upsets


@lru_cache(maxsize=2)
def _normal_points(n_dimensions: int, log2_points: int) -> Floats:
    from scipy.stats import norm, qmc  # slow to import

    return norm.ppf(np.clip(qmc.Sobol(n_dimensions, seed=0).random_base2(log2_points), 1e-12, 1 - 1e-12))


def matrix_root(covariance: Floats) -> Floats:
    """A matrix R with R R' = `covariance[..., :, :]`. A negative eigenvalue, as rounding leaves one, counts as 0."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.mT


def wins(scores: Floats) -> Floats:
    """Give 1 to the largest score of each row. Scores that tie share it, as a fair coin would on average."""
    tied = scores >= scores.max(axis=-1, keepdims=True) - 1e-12 * np.abs(scores).max(axis=-1, keepdims=True)
    return tied / tied.sum(axis=-1, keepdims=True)
