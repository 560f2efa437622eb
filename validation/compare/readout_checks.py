"""The checks of a readout. With a protocol, each takes the worst condition and read."""

from dataclasses import replace

import numpy as np

from ...mnn.results.angles import INTERVAL, inside
from ...mnn.results.prediction import Prediction
from ..statistics.bounds import largest_bounds
from ..statistics.estimators import proportion
from .culprits import blame_rows
from .evidence import FEWEST_WINDOWS, UNDEFINED, Errors, Evidence, Limits
from .verdicts import Check

_LEAST_SPREAD = 0.1
"""A row's SD counts as at least this share of its mean, so that its mean need not be more exact than the rates."""


def mean(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the readout's mean, in units of each row's SD. There is no check if no row varies."""
    means, covariances = evidence.readout_moments
    sd = np.sqrt(np.einsum("gsii->si", covariances) / len(covariances))
    if not (varies := sd > 0).any():
        return None
    scale = np.maximum(sd, _LEAST_SPREAD * abs(means.mean(axis=0) - evidence.readout.offset))
    predicted, sizes = evidence.by_sample(prediction.readout_mean), np.zeros(sd.shape)
    errors = evidence.errors(predicted[varies], means[:, varies], scale[varies])
    sizes[varies] = errors.least
    check = evidence.judge("largest_error", errors.largest, limits["largest_error"], FEWEST_WINDOWS)
    return blame_rows(check, evidence, sizes)


def covariance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Each entry relative to the SDs of its two rows. A row's variance counts as at least its mean over the samples."""
    _, by_group = evidence.readout_moments
    variances = np.einsum("gsii->gsi", by_group)
    measured = variances.mean(axis=0)
    typical = np.broadcast_to(measured.mean(axis=0), measured.shape)
    if not (varies := measured > 0).any():
        return None
    predicted = np.reshape(np.asarray(prediction.readout_covariance), by_group.shape[1:])
    on = evidence.variance_errors(np.einsum("sii->si", predicted)[varies], variances[:, varies], typical[varies])
    sd, pairs = np.sqrt(np.maximum(measured, typical)), np.triu(varies[:, :, None] & varies[:, None], 1)
    off = evidence.errors(predicted[pairs], by_group[:, pairs], (sd[:, :, None] * sd[:, None])[pairs])
    sizes = np.zeros(pairs.shape)
    sizes[pairs], np.einsum("sii->si", sizes)[varies] = off.least, on.least
    check = evidence.judge_variances(prediction, Errors(*map(np.concatenate, zip(on, off, strict=True))), limits)
    return blame_rows(check, evidence, np.maximum(sizes.max(axis=1), sizes.max(axis=2)))


def choice(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """None where the prediction gives no probabilities, as for a network with several stable states."""
    if np.isnan(predicted := evidence.by_sample(prediction.choice_probability)).any():
        return None
    # Two rows have one free probability between them.
    tail = evidence.tail / (predicted.size if predicted.shape[1] > 2 else len(predicted))
    measured = [one.choice_probability(evidence.readout, tail) for one in evidence.samples]
    value, _, interval = map(np.array, zip(*measured, strict=True))
    bounds = largest_bounds(value - predicted, interval - predicted[..., None])
    return blame_rows(
        evidence.judge("largest_error", bounds, limits["largest_error"]), evidence, abs(value - predicted)
    )


def angle_sd(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    if np.isnan(predicted := evidence.by_sample(prediction.angle_sd_rad).ravel()).any():
        return None
    measured = [one.angle_sd(evidence.readout, evidence.tail / len(predicted)) for one in evidence.samples]
    value, _, interval = map(np.array, zip(*measured, strict=True))
    bounds = UNDEFINED
    if (interval > 0).all():
        bounds = largest_bounds(predicted / value - 1, predicted[:, None] / interval[:, ::-1] - 1)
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
    covered = proportion(by_group, n_conditions * evidence.samples[0].n_windows, evidence.tail / n_reads)
    bounds = largest_bounds(covered.value - INTERVAL, covered.ci - INTERVAL)
    check = evidence.judge("largest_error", bounds, limits["largest_error"])
    return replace(check, details={"coverage": float(covered.value.mean())})
