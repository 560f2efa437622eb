"""The checks: each bounds the error of one predicted statistic. With a protocol, it pools conditions and reads.

A check takes the evidence, the prediction, and its tolerance for each measure that it may use.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...mnn.results.angles import INTERVAL, inside
from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ...sim.model import LinearReadout, Model
from ..statistics.bounds import Bounds, largest_bounds, median_bounds, rms_bounds
from ..statistics.estimators import correlation_of, proportion, standard_error, t_quantile
from ..statistics.sample import CountSample
from .verdicts import INCONCLUSIVE, Check, judge

WEAK_CORRELATION = 0.01
"""Below this RMS of the true correlations, the share explained means little."""
FEWEST_SPIKES = 50
"""A neuron with fewer is left out of the variance and correlation checks."""
MOST_CORRELATED = 500
"""The correlation check takes as many pairs as this many neurons have, among neurons that are evenly spaced."""
_FEWEST_WINDOWS = 100
_FEWEST_GROUPS = 8
_UNDEFINED = Bounds(np.nan, 0.0, np.inf)

Limits = Mapping[str, float]


class Evidence:
    """The counts, and what the checks of all predictions share. Each bound may be wrong with a chance of `tail`."""

    def __init__(self, model: Model, samples: list[CountSample], duration_s: float, tail: float) -> None:
        self.model, self.samples, self._duration_s, self.tail = model, samples, duration_s, tail
        self.counted = model.neurons_of(len(samples[0].spikes))
        self.paired = np.searchsorted(self.counted, model.covariance_neurons)
        """The column of the counts for each row of a covariance."""
        self.quantile = t_quantile(samples[0].n_groups, tail)
        self.usable = np.array(
            [(one.spikes >= FEWEST_SPIKES) & (one.variances_by_group.mean(axis=0) > 0) for one in samples]
        )
        """`[sample, column]`: whether a neuron's variance and correlations can be checked."""

    @property
    def readout(self) -> LinearReadout:
        assert self.model.linear_readout is not None
        return self.model.linear_readout

    def by_sample(self, predicted: Floats | None) -> Floats:
        """A predicted statistic with one row a sample."""
        return np.asarray(predicted).reshape(len(self.samples), -1)

    def judge(self, measure: str, bounds: Bounds, tolerance: float, fewest_windows: int = 0) -> Check:
        if self.samples[0].n_groups < _FEWEST_GROUPS or self.samples[0].n_windows < fewest_windows:
            bounds = Bounds(bounds.value, 0.0, np.inf)  # too few for the normal approximation
        return judge(measure, bounds, tolerance, self._duration_s)

    @cached_property
    def pairs(self) -> tuple[list[Indices], Floats, Bounds]:
        """The rows whose pairs are checked in each sample, those pairs' correlations by group, and their true RMS."""
        most, chosen = max(int(MOST_CORRELATED / np.sqrt(len(self.samples))), 2), []
        for neurons in map(np.flatnonzero, self.usable[:, self.paired]):
            chosen.append(neurons[np.linspace(0, len(neurons) - 1, min(len(neurons), most)).round().astype(int)])
        columns = [self.paired[rows] for rows in chosen]
        by_group = np.hstack(list(map(CountSample.pair_correlations_by_group, self.samples, columns)))
        return chosen, by_group, rms_bounds(by_group, self.tail / 2)


def rate(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    predicted = evidence.by_sample(prediction.rate_hz)[:, evidence.counted]
    by_group = np.hstack([one.rates_by_group for one in evidence.samples])
    error, mean = rms_bounds(by_group - predicted.ravel(), evidence.tail), by_group.mean()
    resolution = 3 / evidence.samples[0].duration_s  # a rate below it may well give no spike
    doubt = evidence.quantile * float(standard_error(by_group.mean(axis=1))) + resolution
    bounds = Bounds(
        error.value / mean if mean else np.nan,
        max(error.low - resolution, 0.0) / (mean + doubt),
        (error.high + resolution) / (mean - doubt) if mean > doubt else np.inf,
    )
    return evidence.judge("rms_error", bounds, limits["rms_error"])


def variance(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    bounds, usable = _UNDEFINED, evidence.usable
    if usable.any():
        by_group = np.hstack([one.variances_by_group for one in evidence.samples])[:, usable.ravel()]
        ratio = evidence.by_sample(prediction.count_variance)[:, evidence.counted][usable] / by_group.mean(axis=0)
        doubt = np.exp(np.minimum(evidence.quantile * standard_error(by_group) / by_group.mean(axis=0), 50))
        bounds = median_bounds(ratio - 1, ratio / doubt - 1, ratio * doubt - 1)
    return evidence.judge("median_error", bounds, limits["median_error"], _FEWEST_WINDOWS)


def correlation(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """None unless two neurons fire, on one side or the other."""
    firing = evidence.by_sample(prediction.rate_hz)[:, evidence.counted] > 0.01
    firing |= [one.spikes > 0 for one in evidence.samples]
    if np.count_nonzero(firing[:, evidence.paired].any(axis=0)) < 2:
        return None
    weak_limit, least = limits["rms_error"], limits["explained"]
    if evidence.usable[:, evidence.paired].sum(axis=1).max() < 2:
        return evidence.judge("rms_error", _UNDEFINED, weak_limit)
    (chosen, by_group, signal), n = evidence.pairs, len(evidence.paired)
    expected = [
        correlation_of(covariance[np.ix_(neurons, neurons)])[np.triu_indices(len(neurons), 1)]
        for covariance, neurons in zip(prediction.count_covariance.reshape(-1, n, n), chosen, strict=True)
    ]
    error = rms_bounds(by_group - np.nan_to_num(np.concatenate(expected)), evidence.tail / 2)
    sizes = zip(error, (signal.value, signal.high, signal.low), strict=True)
    shares = [top / bottom if bottom else np.inf for top, bottom in sizes]
    weak = evidence.judge("rms_error", error, weak_limit, _FEWEST_WINDOWS)
    left = evidence.judge("explained", Bounds(*shares), np.sqrt(1 - least), _FEWEST_WINDOWS)
    low, high = (1 - share**2 for share in reversed(left.interval))
    strong = replace(left, value=1 - left.value**2, interval=(low, high), tolerance=least)
    check = weak if signal.value < WEAK_CORRELATION else strong
    if signal.low < WEAK_CORRELATION <= signal.high:
        # Either rule may apply, so decide only where both agree.
        ends = np.sqrt(1 - least) * np.array([WEAK_CORRELATION, signal.high])
        decided = error.high <= min(weak_limit, ends[0]) or error.low > max(weak_limit, ends[1])
        verdict = weak.verdict if decided else INCONCLUSIVE
        check = replace(check, verdict=verdict, needed_duration_s=None if decided else check.needed_duration_s)
    noise = float(np.mean(standard_error(by_group) ** 2))
    details = {
        "rms_correlation": signal.value,
        "rms_error": error.value,
        "explained": strong.value if signal.value else np.nan,
        "noise_ceiling": signal.value**2 / (signal.value**2 + noise) if noise else 1.0,
        "n_pairs": by_group.shape[1],
    }
    return replace(check, details=details)


def choice(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    predicted = evidence.by_sample(prediction.choice_probability)
    # Two rows have one free probability between them.
    tail = evidence.tail / (predicted.size if predicted.shape[1] > 2 else len(predicted))
    measured = [one.choice_probability(evidence.readout, tail) for one in evidence.samples]
    value, _, interval = map(np.array, zip(*measured, strict=True))
    bounds = largest_bounds(value - predicted, interval - predicted[..., None])
    return evidence.judge("largest_error", bounds, limits["largest_error"])


def angle_sd(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    predicted = evidence.by_sample(prediction.angle_sd_rad).ravel()
    measured = [one.angle_sd(evidence.readout, evidence.tail / len(predicted)) for one in evidence.samples]
    value, _, interval = map(np.array, zip(*measured, strict=True))
    bounds = _UNDEFINED
    if (interval > 0).all():
        bounds = largest_bounds(predicted / value - 1, predicted[:, None] / interval[:, ::-1] - 1)
    return evidence.judge("largest_error", bounds, limits["largest_error"], _FEWEST_WINDOWS)


def coverage(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check:
    """At each read, over all conditions: the share of trials inside the predicted 90% interval."""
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
