"""The checks of a data set. Each pools the stimuli, and is an equivalence test, as in a model's validation."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ....sim.checks import Flags, Floats, Indices
from ....sim.model import Model
from ...compare.evidence import Limits
from ...compare.rules import CheckRule, Criterion
from ...compare.tolerances import Tolerances
from ...compare.verdicts import Check, judge
from ...statistics.bounds import Bounds, largest_bounds, rms_bounds
from ...statistics.estimators import TAIL, around, around_positive, divide, standard_error, wilson_interval
from .points import N_GROUPS
from .tallies import Expected, Measured, covariance_of

_QUIET_POPULATION = 0.1
"""A population's error is taken relative to its own mean, or to this share of the network's mean if that is larger."""
_MANY_STIMULI = 50
_FEWEST_SPIKES = 3
"""The interval of a rate's error is widened by this many spikes in all, since a rate that low may well give none."""


def control_of(expected: Expected, tolerances: Tolerances) -> Expected:
    """Return the negative control, whose counts and variances are too large by five times their tolerances."""
    covariance = expected.readout_covariance
    return expected._replace(
        count_mean=expected.count_mean * (1 + 5 * tolerances.rate),
        count_variance=expected.count_variance * (1 + 5 * tolerances.variance),
        readout_covariance=None if covariance is None else covariance * (1 + 5 * tolerances.readout_covariance),
    )


class Tallied(NamedTuple):
    """The measurements on which a data set's checks are run.

    The checks are taken at the last read, except for the accuracy, which is checked at the read with the largest error.
    """

    model: Model
    measured: Measured
    labels: Indices | None
    trials: int

    @property
    def tail(self) -> float:
        """The tail probability of each check's bounds, so that the chance of any wrong verdict is at most 5%."""
        return TAIL * 2 / (2 * len(self.model.population_slices) + 3)


def _judge(bounds: Any, limits: Limits) -> Check:
    ((measure, tolerance),) = limits.items()
    return judge(measure, Bounds(*map(float, bounds)), tolerance, np.nan)


def _rate(part: slice, tallied: Tallied, expected: Expected, limits: Limits) -> Check:
    """Check the RMS error of one population's rates, relative to its mean rate."""
    counts = tallied.measured.count_by_group
    errors = counts[..., part] - expected.count_mean[:, part]
    value, low, high = rms_over_stimuli(errors, tallied.tail)
    scale = max(counts[..., part].mean(), _QUIET_POPULATION * counts.mean())
    unseen = _FEWEST_SPIKES / (tallied.trials * errors[0].size)
    return _judge((divide(value, scale), max(low - unseen, 0) / (scale + unseen), divide(high + unseen, scale)), limits)


def _variance(population: int, tallied: Tallied, expected: Expected, limits: Limits) -> Check:
    """Check the relative error of one population's mean count variance."""
    by_group = tallied.measured.variance_by_group.mean(axis=1)
    value, own = by_group[:, population].mean(), by_group[:, population]
    interval = around_positive(value, standard_error(own), N_GROUPS, tallied.tail)
    predicted, least = expected.count_variance[:, population].mean(), _QUIET_POPULATION * by_group.mean()
    ends = divide(predicted - interval[::-1], np.maximum(interval[::-1], least))
    return _judge(largest_bounds(np.array([divide(predicted - value, max(value, least))]), ends[None]), limits)


def _mean(tallied: Tallied, expected: Expected, limits: Limits) -> Check:
    """Check the RMS error of the readout's means, in units of the typical SD of a row."""
    readouts = tallied.measured.readouts[:, :, -1]
    errors = Measured.grouped(readouts).mean(axis=2) - expected.readout_mean[:, -1]
    return _judge(divide(rms_over_stimuli(errors, tallied.tail), np.sqrt(readouts.var(axis=1, ddof=1).mean())), limits)


def covariance(tallied: Tallied, expected: Expected, limits: Limits, read: int = -1) -> Check:
    """Check the RMS error of the entries of the readout's covariance, relative to the RMS of the measured entries.

    Both RMS values are corrected for the sampling noise.
    """
    by_group = covariance_of(Measured.grouped(tallied.measured.readouts[:, :, read]))
    errors = by_group - expected.readout_covariance[:, read]
    error, (size, least, most) = (rms_over_stimuli(one, tallied.tail) for one in (errors, by_group))
    return _judge(divide(error, np.array([size, most, least])), limits)


def _accuracy(tallied: Tallied, expected: Expected, limits: Limits) -> Check | None:
    if tallied.labels is None:
        return None
    correct, predicted = tallied.measured.correct(tallied.labels), expected.accuracy(tallied.labels)
    interval = accuracy_interval(correct, tallied.tail / len(predicted))
    return _judge(largest_bounds(correct.mean(axis=(0, 1)) - predicted, interval - predicted[:, None]), limits)


def _rule(name: str, statistic: str, subject: str, run: Any, measure: str, tolerance: str) -> CheckRule:
    return CheckRule(name, statistic, subject, run, {measure: Criterion(tolerance, subject)})


READOUT_RULES = (
    _rule("readout_mean", "readout_mean", "readout's mean", _mean, "rms_error", "readout_mean"),
    _rule(
        "readout_covariance",
        "readout_covariance",
        "readout's covariance",
        covariance,
        "rms_error",
        "readout_covariance",
    ),
    _rule("accuracy", "choice_probability", "accuracy", _accuracy, "largest_error", "choice"),
)


def layer_rules(population: int, part: slice) -> tuple[CheckRule, ...]:
    return (
        _rule("rate", "count_mean", "rates", partial(_rate, part), "rms_error", "rate"),
        _rule("variance", "count_variance", "variances", partial(_variance, population), "mean_error", "variance"),
    )


def rms_over_stimuli(by_group: Floats, tail: float) -> Floats:
    """Estimate the RMS of the true mean of `by_group[group, stimulus, ...]`, with a lower and an upper bound.

    Products of different groups estimate each stimulus's mean square without a bias from the sampling noise. With many
    stimuli, the bounds come from the scatter of these estimates between the stimuli, which is known far better than the
    scatter between a few groups.
    """
    n_groups, n_stimuli = by_group.shape[:2]
    if n_stimuli < _MANY_STIMULI:
        return np.array(rms_bounds(by_group.reshape(n_groups, -1), tail, tail))
    products = (by_group.sum(axis=0) ** 2 - np.sum(by_group**2, axis=0)) / (n_groups * (n_groups - 1))
    squares = products.reshape(n_stimuli, -1).mean(axis=1)
    low, high = around(square := squares.mean(), standard_error(squares), n_stimuli, tail)
    # An estimate below 0 is chance, and must not tighten the upper bound.
    return np.sqrt(np.maximum([square, low, high - min(square, 0)], 0))


def accuracy_interval(correct: Flags, tail: float = TAIL) -> Floats:
    """Return the interval of the accuracy on these stimuli at each read, from `correct[stimulus, trial, read]`.

    It is Wilson's interval, with the effective number of trials that the variance within the stimuli implies. That
    variance includes one extra trial that could go either way, so that the interval keeps a width when all trials
    agree.
    """
    n, share = correct[..., 0].size, correct.mean(axis=(0, 1))
    within = correct.var(axis=1, ddof=1).mean(axis=0) + 1 / n
    return wilson_interval(share, n * np.maximum(share * (1 - share) / within, 1), ndtri(1 - tail))
