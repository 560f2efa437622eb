"""The checks of single neurons and of populations. Each bounds the error of one predicted statistic.

With a protocol, a check pools the conditions and reads.
"""

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ..statistics.bounds import Bounds, median_bounds
from ..statistics.estimators import around, standard_error
from .culprits import blame_neurons, blame_populations
from .evidence import FEWEST_SPIKES, FEWEST_WINDOWS, UNDEFINED, Errors, Evidence, Limits
from .populations import places_by_population
from .verdicts import Check

_QUIET_POPULATION = 0.1
"""A population with less than this share of the network's mean rate or variance is judged against that share."""


def _rates(evidence: Evidence, prediction: Prediction) -> tuple[Floats, Floats, float]:
    """Return the predicted rates `[sample, neuron]`, the measured `[group, sample, neuron]` and the resolution, in Hz.

    The resolution is the rate that gives 3 spikes on average in the whole sample, and so may well give none.
    """
    predicted = evidence.by_sample(prediction.rate_hz)[:, evidence.counted]
    by_group = np.stack([one.rates_by_group for one in evidence.samples], axis=1)
    return predicted, by_group, 3 / evidence.samples[0].duration_s


def _variances(evidence: Evidence, prediction: Prediction) -> tuple[Floats, Floats]:
    predicted = evidence.by_sample(prediction.count_variance)[:, evidence.counted]
    return predicted, np.stack([one.variances_by_group for one in evidence.samples], axis=1)


def _typical(evidence: Evidence, values: Floats) -> Floats:
    """Return for each of `values[sample, neuron]` the mean over its population and all samples.

    That mean is raised to at least the share `_QUIET_POPULATION` of the network's mean.
    """
    typical = np.full(values.shape, _QUIET_POPULATION * values.mean())
    for place in places_by_population(evidence.model, evidence.counted).values():
        if place.stop > place.start:
            typical[:, place] = np.maximum(typical[:, place], values[:, place].mean())
    return typical


def rate(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the RMS error of the neurons' rates, relative to the mean rate."""
    predicted, by_group, resolution = _rates(evidence, prediction)
    errors, mean = (by_group - predicted).reshape(len(by_group), -1), by_group.mean()
    error = evidence.rms_error(errors)
    se = float(standard_error(by_group.mean(axis=(1, 2))))
    pass_quantile, fail_quantile = evidence.quantiles
    least_mean, most_mean = mean - pass_quantile * se - resolution, mean + fail_quantile * se + resolution
    bounds = Bounds(
        error.value / mean if mean else np.nan,
        max(error.low - resolution, 0.0) / most_mean,
        (error.high + resolution) / least_mean if least_mean > 0 else np.inf,
    )
    check = evidence.judge("rms_error", bounds, limits["rms_error"])
    return blame_neurons(check, evidence, abs(by_group.mean(axis=0) - predicted) / most_mean)


def worst_rate(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the largest error of a neuron's rate, relative to that rate or to its population's mean if that is larger.

    Among many neurons, some have the same count in every group by chance, and so a standard error of 0. Each interval
    is therefore widened by -ln(tail) / duration, the rate of Poisson events that go wholly unseen with the chance
    `tail`.
    """
    predicted, by_group, resolution = _rates(evidence, prediction)
    measured, se, duration_s = by_group.mean(axis=0), standard_error(by_group), evidence.samples[0].duration_s
    alone, together = (
        around(measured, se, len(by_group), tail) + np.log(tail) / duration_s * np.array([1, -1])
        for tail in evidence.tails(measured.size)
    )
    errors = Errors.relative(predicted, measured, alone, together, np.maximum(_typical(evidence, measured), resolution))
    return blame_neurons(
        evidence.judge("largest_error", errors.largest, limits["largest_error"]), evidence, errors.least
    )


def variance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the median relative error of the neurons' count variances."""
    bounds, usable, sizes = UNDEFINED, evidence.usable, np.zeros(evidence.usable.shape)
    if usable.any():
        predicted, by_group = _variances(evidence, prediction)
        measured, se = by_group.mean(axis=0)[usable], standard_error(by_group)[usable]
        ratio = predicted[usable] / measured
        doubts = (np.exp(np.minimum(quantile * se / measured, 50)) for quantile in evidence.quantiles)
        for_pass, for_failure = (median_bounds(ratio - 1, ratio / one - 1, ratio * one - 1) for one in doubts)
        bounds, sizes[usable] = for_failure._replace(high=for_pass.high), abs(ratio - 1)
    check = evidence.judge("median_error", bounds, limits["median_error"], FEWEST_WINDOWS)
    return blame_neurons(check, evidence, sizes)


def worst_variance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the largest error of a neuron's count variance.

    The error is relative to the neuron's own variance, or to its population's mean where that is larger.
    """
    usable, sizes = evidence.usable, np.zeros(evidence.usable.shape)
    predicted, by_group = _variances(evidence, prediction)
    typical = _typical(evidence, by_group.mean(axis=0))
    errors = evidence.variance_errors(predicted[usable], by_group[:, usable], typical[usable])
    sizes[usable] = errors.least
    return blame_neurons(evidence.judge_variances(prediction, errors, limits), evidence, sizes)


def population_variance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """Check the variance of each population's summed count.

    Where only a part was recorded or predicted, that part's sum is checked.
    """
    model, n_samples = evidence.model, len(evidence.samples)
    whole = len(evidence.counted) == model.n_neurons and prediction.model.population_slices == model.population_slices
    if whole and prediction.population_variance is not None:
        sums, predicted = evidence.population_sums(whole=True), evidence.by_sample(prediction.population_variance)
    else:
        sums, n = evidence.population_sums(whole=False), len(evidence.paired)
        members = np.array([np.isin(evidence.paired, columns) for columns in sums.values()], np.float64)
        predicted = np.einsum("pi,sij,pj->sp", members, prediction.count_covariance.reshape(n_samples, n, n), members)
    summed = [one.summed(list(sums.values())) for one in evidence.samples]
    by_group = np.stack([one.variances_by_group for one in summed], axis=1)
    measured = by_group.mean(axis=0)
    usable = (np.array([one.spikes for one in summed]) >= FEWEST_SPIKES) & (measured > 0)
    neurons = np.array([len(columns) for columns in sums.values()])
    typical = np.maximum(measured.mean(axis=0), _QUIET_POPULATION * np.median(measured / neurons) * neurons)
    errors = evidence.variance_errors(
        predicted[usable], by_group[:, usable], np.broadcast_to(typical, usable.shape)[usable]
    )
    sizes = np.zeros(usable.shape)
    sizes[usable] = errors.least
    return blame_populations(evidence.judge_variances(prediction, errors, limits), list(sums), sizes)
