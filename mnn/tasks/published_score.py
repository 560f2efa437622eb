"""The uncertainty and the error by which Ma, Lu and Feng (2025) score a moment network. Neither involves spikes."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...sim.checks import Floats
from ..results.angles import wrap
from .checkpoint import Checkpoint
from .trials import PREFERRED_RAD, Trials

_SAMPLES = 200


class LastStep(NamedTuple):
    """The error and the uncertainty at the last step of each trial.

    An uncertainty is the log-determinant of the covariance of the ring's outputs, after their sigmoid.
    """

    error_rad: Floats
    uncertainty: Floats
    with_fixed_covariance: Floats
    """The uncertainty if every trial had the average covariance, so that trials differ only by their means."""


def last_step(training: Checkpoint, trials: Trials, seed: int) -> LastStep:
    weights, n = training.snapshots[training.update], len(trials)
    rows = weights.output[1:].astype(np.float64)
    mean, covariance = np.empty((n, len(rows))), np.empty((n, len(rows), len(rows)))
    for ending in training.network().endings(trials):
        mean[ending.places] = ending.rates[-1] @ rows.T + weights.output_bias[1]
        covariance[ending.places] = rows @ ending.covariance @ rows.T
    draws = np.random.default_rng(seed).standard_normal((len(rows), _SAMPLES))
    error = wrap(np.angle(expit(mean) @ np.exp(1j * PREFERRED_RAD)) - trials.answer_rad)
    average = covariance.mean(axis=0)
    return LastStep(
        error,
        np.array([_log_determinant(centre, own, draws) for centre, own in zip(mean, covariance, strict=True)]),
        np.array([_log_determinant(centre, average, draws) for centre in mean]),
    )


def _log_determinant(mean: Floats, covariance: Floats, draws: Floats) -> float:
    """Return the log-determinant of the outputs' covariance after the sigmoid, estimated from the normal `draws`.

    A small floor on the diagonal keeps it finite when fewer neurons fire than there are outputs.
    """
    values, vectors = np.linalg.eigh(covariance)
    outputs = expit(mean[:, None] + vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T @ draws)
    return float(np.linalg.slogdet(np.cov(outputs) + 1e-12 * np.eye(len(mean)))[1])
