"""The checks of a data set. Each pools the stimuli, and is an equivalence test, as in a model's validation."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ....sim.checks import Floats, Indices
from ....sim.model import Model
from ...compare.tolerances import Tolerances
from ...compare.verdicts import Check, judge
from ...statistics.bounds import Bounds, largest_bounds, rms_bounds
from ...statistics.estimators import TAIL, around, around_positive, divide, standard_error, wilson_interval
from .points import N_GROUPS
from .tallies import Expected, Measured, covariance_of

_QUIET_POPULATION = 0.1
"""A population with less than this share of the network's mean is judged against that share."""
_MANY_STIMULI = 50
_FEWEST_SPIKES = 3
"""A rate that gives fewer in all trials may well give none."""


def control_of(expected: Expected, tolerances: Tolerances) -> Expected:
    """A prediction that must fail: its counts and its variances are too large, by five times their tolerances."""
    covariance = expected.readout_covariance
    return expected._replace(
        count_mean=expected.count_mean * (1 + 5 * tolerances.rate),
        count_variance=expected.count_variance * (1 + 5 * tolerances.variance),
        readout_covariance=None if covariance is None else covariance * (1 + 5 * tolerances.readout_covariance),
    )


class Judge:
    """The checks are at the last read, but for the accuracy, which is at its worst read."""

    def __init__(self, model: Model, measured: Measured, labels: Indices | None, tolerances: Tolerances, trials: int):
        self._model, self._measured, self._labels, self._tolerances = model, measured, labels, tolerances
        self._trials = trials
        self._tail = TAIL * 2 / (2 * len(model.population_slices) + 3)
        """The checks share a chance of 5% that any verdict is wrong."""

    def _judge(self, measure: str, bounds: Any, tolerance: float) -> Check:
        return judge(measure, Bounds(*map(float, bounds)), tolerance, np.nan)

    def layers(self, expected: Expected) -> dict[str, dict[str, Check]]:
        return {
            name: {"rate": self._rate(expected, part), "variance": self._variance(expected, k)}
            for k, (name, part) in enumerate(self._model.population_slices.items())
        }

    def _rate(self, expected: Expected, part: slice) -> Check:
        """The RMS error of the neurons' rates, over their mean."""
        counts = self._measured.count_by_group
        errors = counts[..., part] - expected.count_mean[:, part]
        value, low, high = rms_over_stimuli(errors, self._tail)
        scale = max(counts[..., part].mean(), _QUIET_POPULATION * counts.mean())
        unseen = _FEWEST_SPIKES / (self._trials * errors[0].size)
        bounds = (divide(value, scale), max(low - unseen, 0) / (scale + unseen), divide(high + unseen, scale))
        return self._judge("rms_error", bounds, self._tolerances.rate)

    def _variance(self, expected: Expected, population: int) -> Check:
        """The relative error of the neurons' mean count variance."""
        by_group = self._measured.variance_by_group.mean(axis=1)
        value, own = by_group[:, population].mean(), by_group[:, population]
        interval = around_positive(value, standard_error(own), N_GROUPS, self._tail)
        predicted, least = expected.count_variance[:, population].mean(), _QUIET_POPULATION * by_group.mean()
        ends = divide(predicted - interval[::-1], np.maximum(interval[::-1], least))
        bounds = largest_bounds(np.array([divide(predicted - value, max(value, least))]), ends[None])
        return self._judge("mean_error", bounds, self._tolerances.variance)

    def readout(self, expected: Expected) -> dict[str, Check]:
        if self._measured.readouts is None:
            return {}
        found = {"readout_mean": self._mean(expected), "readout_covariance": self.covariance(expected, -1)}
        return found if self._labels is None else found | {"accuracy": self._accuracy(expected, self._labels)}

    def _mean(self, expected: Expected) -> Check:
        """The RMS error of the rows' means, in their typical SD."""
        readouts = self._measured.readouts[:, :, -1]
        errors = self._measured.grouped(readouts).mean(axis=2) - expected.readout_mean[:, -1]
        sd = np.sqrt(readouts.var(axis=1, ddof=1).mean())
        bounds = divide(rms_over_stimuli(errors, self._tail), sd)
        return self._judge("rms_error", bounds, self._tolerances.readout_mean)

    def covariance(self, expected: Expected, read: int) -> Check:
        """The RMS error of the entries, over their RMS. Both are free of the sampling noise."""
        by_group = covariance_of(self._measured.grouped(self._measured.readouts[:, :, read]))
        errors = by_group - expected.readout_covariance[:, read]
        error, (size, least, most) = (rms_over_stimuli(one, self._tail) for one in (errors, by_group))
        bounds = divide(error, np.array([size, most, least]))
        return self._judge("rms_error", bounds, self._tolerances.readout_covariance)

    def _accuracy(self, expected: Expected, labels: Indices) -> Check:
        correct, predicted = self._measured.correct(labels), expected.accuracy(labels)
        interval = accuracy_interval(correct, self._tail / len(predicted))
        bounds = largest_bounds(correct.mean(axis=(0, 1)) - predicted, interval - predicted[:, None])
        return self._judge("largest_error", bounds, self._tolerances.choice)


def rms_over_stimuli(by_group: Floats, tail: float) -> Floats:
    """The RMS of the true mean of `by_group[group, stimulus, ...]`, and its lower and upper bound.

    Products of different groups give each stimulus's mean square without the noise's own. Many stimuli show the scatter
    of those far better than a few groups do.
    """
    n_groups, n_stimuli = by_group.shape[:2]
    if n_stimuli < _MANY_STIMULI:
        return np.array(rms_bounds(by_group.reshape(n_groups, -1), tail))
    products = (by_group.sum(axis=0) ** 2 - np.sum(by_group**2, axis=0)) / (n_groups * (n_groups - 1))
    squares = products.reshape(n_stimuli, -1).mean(axis=1)
    low, high = around(square := squares.mean(), standard_error(squares), n_stimuli, tail)
    # An estimate below 0 is chance, and must not tighten the upper bound.
    return np.sqrt(np.maximum([square, low, high - min(square, 0)], 0))


def accuracy_interval(correct: Any, tail: float = TAIL) -> Floats:
    """For these stimuli at each read, from `correct[stimulus, trial, read]`.

    It is Wilson's interval for as many trials as the scatter within the stimuli implies. One more trial that could go
    either way keeps it from closing where all trials agree.
    """
    n, share = correct[..., 0].size, correct.mean(axis=(0, 1))
    within = correct.var(axis=1, ddof=1).mean(axis=0) + 1 / n
    return wilson_interval(share, n * np.maximum(share * (1 - share) / within, 1), ndtri(1 - tail))
