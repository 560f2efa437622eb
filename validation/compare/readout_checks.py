"""The checks of a readout. With a protocol, each takes the worst condition and read."""

from dataclasses import replace

import numpy as np

from ...mnn.results.angles import INTERVAL, inside
from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ..statistics.bounds import Bounds
from ..statistics.estimators import around_positive, divide, proportion
from .culprits import blame_rows
from .evidence import FEWEST_WINDOWS, UNDEFINED, Errors, Evidence, Limits
from .verdicts import Check

_LEAST_SPREAD = 0.1
"""A row's SD counts as at least this share of its mean, so that its mean need not be more exact than the rates."""


def mean(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the readout's mean, in units of each row's SD. There is no check if no row varies."""
    means, covariances = evidence.readout_moments
    variances, least = np.einsum("gsii->gsi", covariances), _LEAST_SPREAD * (means - evidence.readout.offset)
    sd = np.sqrt(variances.mean(axis=0))
    if not (varies := sd > 0).any():
        return None
    least *= np.sign(least.mean(axis=0))
    scale = np.where(sd > least.mean(axis=0), (sd + divide(variances, sd)) / 2, least)
    predicted, sizes = evidence.by_sample(prediction.readout_mean), np.zeros(sd.shape)
    errors = evidence.errors(predicted[varies], means[:, varies], scale[:, varies])
    sizes[varies] = errors.least
    check = evidence.judge("largest_error", errors.largest, limits["largest_error"], FEWEST_WINDOWS)
    return blame_rows(check, evidence, sizes)


def covariance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the readout's covariance, with each entry's error relative to the product of its two rows' SDs.

    A row's variance counts as at least its mean over the samples. There is no check if no row varies.
    """
    _, by_group = evidence.readout_moments
    variances = np.einsum("gsii->gsi", by_group)
    measured = variances.mean(axis=0)
    typical = np.broadcast_to(measured.mean(axis=0), measured.shape)
    if not (varies := measured > 0).any():
        return None
    predicted = np.reshape(np.asarray(prediction.readout_covariance), by_group.shape[1:])
    on = evidence.variance_errors(np.einsum("sii->si", predicted)[varies], variances[:, varies], typical[varies])
    sd, pairs = np.sqrt(np.maximum(measured, typical)), np.triu(varies[:, :, None] & varies[:, None], 1)
    growth = divide(np.where(measured >= typical, variances, variances.mean(axis=1, keepdims=True)), sd**2)
    scale = sd[:, :, None] * sd[:, None] * (growth[..., None] + growth[..., None, :]) / 2
    off = evidence.errors(predicted[pairs], by_group[:, pairs], scale[:, pairs])
    sizes = np.zeros(pairs.shape)
    sizes[pairs], np.einsum("sii->si", sizes)[varies] = off.least, on.least
    check = evidence.judge_variances(prediction, Errors(*map(np.concatenate, zip(on, off, strict=True))), limits)
    return blame_rows(check, evidence, np.maximum(sizes.max(axis=1), sizes.max(axis=2)))


def choice(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the choice probabilities. Return None if none are predicted, as in a network with several stable states."""
    if np.isnan(predicted := evidence.by_sample(prediction.choice_probability)).any():
        return None
    # Two rows have one free probability between them.
    tails = evidence.tails(predicted.size if predicted.shape[1] > 2 else len(predicted))
    by_group = np.stack([one.choices_by_group(evidence.readout) for one in evidence.samples], axis=1)
    bounds, value = _share_errors(predicted, by_group, evidence.samples[0].n_windows, tails), by_group.mean(axis=0)
    return blame_rows(
        evidence.judge("largest_error", bounds, limits["largest_error"]), evidence, abs(value - predicted)
    )


def angle_sd(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    if np.isnan(predicted := evidence.by_sample(prediction.angle_sd_rad).ravel()).any():
        return None
    value, se, _ = map(np.array, zip(*(one.angle_sd(evidence.readout) for one in evidence.samples), strict=True))
    alone, together = (
        around_positive(value, se, evidence.samples[0].n_groups, tail) for tail in evidence.tails(len(value))
    )
    bounds = UNDEFINED
    if (together > 0).all():
        bounds = Errors.relative(predicted, value, alone, together, np.zeros(len(value))).largest
    return evidence.judge("largest_error", bounds, limits["largest_error"], FEWEST_WINDOWS)


def coverage(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the share of trials inside the predicted 90% interval, at each read and over all conditions."""
    if prediction.angle_interval_rad is None or np.isnan(prediction.angle_interval_rad).any():
        return None
    shares = [
        inside(one.angles(evidence.readout), interval).mean(axis=1)
        for one, interval in zip(evidence.samples, evidence.by_sample(prediction.angle_interval_rad), strict=True)
    ]
    n_conditions, n_reads = evidence.model.statistics_shape() or (1, 1)
    by_group = np.reshape(shares, (n_conditions, n_reads, -1)).mean(axis=0).T
    n_windows = n_conditions * evidence.samples[0].n_windows
    bounds = _share_errors(np.full(n_reads, INTERVAL), by_group, n_windows, evidence.tails(n_reads))
    check = evidence.judge("largest_error", bounds, limits["largest_error"])
    return replace(check, details={"coverage": float(by_group.mean())})


def _share_errors(predicted: Floats, by_group: Floats, n_windows: int, tails: tuple[float, float]) -> Bounds:
    """Return the largest error of some predicted proportions, with its confidence bounds."""
    intervals = (proportion(by_group, n_windows, tail).ci - predicted[..., None] for tail in tails)
    return Errors(by_group.mean(axis=0) - predicted, *intervals).largest
