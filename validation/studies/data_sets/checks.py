"""The checks of a data set. Each pools the stimuli, and is an equivalence test, as in a model's validation."""

from typing import Any

import numpy as np

from ....sim.checks import Floats, Indices
from ....sim.model import Model
from ...compare.tolerances import Tolerances
from ...compare.verdicts import Check, judge
from ...statistics.bounds import Bounds, largest_bounds, rms_bounds
from ...statistics.estimators import TAIL, around, around_positive, divide, proportion, standard_error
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
        errors = (counts[..., part] - expected.count_mean[:, part]).reshape(N_GROUPS, -1)
        value, low, high = rms_bounds(errors, self._tail)
        scale = max(counts[..., part].mean(), _QUIET_POPULATION * counts.mean())
        unseen = _FEWEST_SPIKES / (self._trials * errors.shape[1])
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
        bounds = divide(np.array(rms_bounds(errors.reshape(N_GROUPS, -1), self._tail)), sd)
        return self._judge("rms_error", bounds, self._tolerances.readout_mean)

    def covariance(self, expected: Expected, read: int) -> Check:
        """The RMS error of the entries, over their RMS. Both are free of the sampling noise."""
        by_group = covariance_of(self._measured.grouped(self._measured.readouts[:, :, read]))
        errors = by_group - expected.readout_covariance[:, read]
        if errors.shape[1] >= _MANY_STIMULI:
            bounds = _relative_rms_over_stimuli(errors, by_group, self._tail)
        else:
            error, size = (rms_bounds(one.reshape(N_GROUPS, -1), self._tail) for one in (errors, by_group))
            bounds = divide(np.array(error), np.array([size.value, size.high, size.low]))
        return self._judge("rms_error", bounds, self._tolerances.readout_covariance)

    def _accuracy(self, expected: Expected, labels: Indices) -> Check:
        by_group, predicted = self._measured.accuracy_by_group(labels), expected.accuracy(labels)
        interval = accuracy_interval(by_group, len(labels) * self._trials, self._tail / len(predicted))
        bounds = largest_bounds(by_group.mean(axis=0) - predicted, interval - predicted[:, None])
        return self._judge("largest_error", bounds, self._tolerances.choice)


def _relative_rms_over_stimuli(errors: Floats, values: Floats, tail: float) -> Floats:
    """From `[group, stimulus, row, row]`, with its bounds.

    Products of different groups give each stimulus's squares without the noise's own. Many stimuli show the scatter of
    those far better than a few groups do.
    """
    error, size = (np.sum(one.sum(axis=0) ** 2 - np.sum(one**2, axis=0), axis=(1, 2)) for one in (errors, values))
    square = divide(error.mean(), size.mean())
    se = divide(standard_error(error - square * size), size.mean())
    low, high = around(square, se, len(error), tail)
    # An estimate below 0 is chance, and must not tighten the upper bound.
    return np.sqrt(np.maximum([square, low, high - min(square, 0)], 0))


def accuracy_interval(by_group: Floats, n_trials: int, tail: float = TAIL) -> Any:
    """From the scatter of the groups. Where they all agree, as for a perfect score, it is the binomial one."""
    se = standard_error(by_group)
    scattered = np.clip(around(by_group.mean(axis=0), se, N_GROUPS, tail), 0, 1)
    return np.where(se[:, None] > 1e-12, scattered, proportion(by_group, n_trials, tail).ci)
