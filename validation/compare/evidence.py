"""The spike counts of one interim analysis, and the confidence bounds on errors that the checks compute from them."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ...sim.decisions import decision_statistics
from ...sim.model import LinearReadout, Model
from ..statistics.bounds import Bounds, largest_bounds, rms_bounds
from ..statistics.estimators import around, around_positive, standard_error, t_quantile
from ..statistics.interim import pocock_tail
from ..statistics.sample import CountSample
from .measurement import Measurement, measurement_of
from .populations import places_by_population
from .sampling import Interim
from .verdicts import Check, judge

RISK = 0.025
"""The chance that a validation passes wrongly at any of its interim analyses, and also that it fails wrongly."""
FEWEST_SPIKES = 50
"""A neuron with fewer spikes than this is left out of the variance and correlation checks."""
FEWEST_WINDOWS = 100
"""With fewer windows than this, no check of a second moment decides."""
MOST_CORRELATED = 500
"""The correlation check uses at most as many pairs as this many neurons have. It takes evenly spaced neurons."""
UNDEFINED = Bounds(np.nan, 0.0, np.inf)
_FEWEST_GROUPS = 8
_FEWEST_DEVIATIONS = 20
"""The least sum of a count's squared deviations for its correlations to be checked.

A neuron that is locked to its input may have the same count in all but a few windows. If two such neurons deviate in
the same window just once, they look strongly correlated.
"""
_RARE_CHOICE, _FEWEST_RARE_TRIALS = 5e-4, 10

Limits = Mapping[str, float]
"""A check's tolerance for each measure that it may use."""


class Errors(NamedTuple):
    """The errors of many values, with confidence intervals whose two ends lie along a last axis."""

    value: Floats
    alone: Floats
    """Intervals that each hold by themselves. A pass is decided on these."""
    together: Floats
    """Simultaneous intervals, which all hold at once. A failure is decided on these."""

    @classmethod
    def relative(cls, predicted: Floats, value: Floats, alone: Floats, together: Floats, least_scale: Floats) -> Self:
        """Return the relative errors of `predicted`, given the measured `value` and its two kinds of interval.

        Each error is relative to the true value, or to `least_scale` if that is larger. `least_scale` is itself a mean
        of measured values, perhaps of this value alone, so it may be too high. For a pass it is therefore lowered by as
        much as this value may be too high, but by no more than half.
        """
        scale = np.maximum(value, least_scale)
        lowered = np.maximum(scale - (value - alone[..., 0]), least_scale / 2)
        intervals = (
            ((predicted[..., None] - ends) / np.maximum(ends, floor[..., None]))[..., ::-1]
            for ends, floor in [(alone, np.minimum(lowered, least_scale)), (together, least_scale)]
        )
        return cls((predicted - value) / scale, *intervals)

    @property
    def least(self) -> Floats:
        """The lower confidence bound on the absolute size of each error."""
        return np.maximum(np.maximum(self.together[..., 0], -self.together[..., 1]), 0.0)

    @property
    def largest(self) -> Bounds:
        """The largest absolute error, with its confidence bounds.

        The upper bound is wrong only if that of the one truly largest error is, so it needs no simultaneous intervals.
        """
        if not self.value.size:
            return UNDEFINED
        return largest_bounds(self.value, self.together)._replace(high=float(abs(self.alone).max()))


class Evidence:
    """The spike counts of one interim analysis, with the measured quantities that all checks share.

    A wrong pass needs the upper confidence bound of one given check to be wrong, so each upper bound may use the whole
    `RISK`. A wrong failure can come from the lower bound of any check, so the `n_checks` lower bounds share that risk.
    """

    def __init__(self, model: Model, interim: Interim, analyses: tuple[int, ...], n_checks: int) -> None:
        self.model, self.interim, self.samples = model, interim, interim.samples_in(model.window_ms)
        self.pass_tail = pocock_tail(RISK, analyses)
        """The chance that an upper confidence bound is wrong at this analysis."""
        self.fail_risk = RISK / len(analyses)
        """The chance that the lower confidence bound of any check is wrong at this analysis."""
        self.fail_tail = self.fail_risk / n_checks
        self.counted = model.neurons_of(len(self.samples[0].spikes))
        self.paired = np.searchsorted(self.counted, model.covariance_neurons)
        """The column of the counts for each row of a covariance."""

    @cached_property
    def measured(self) -> Measurement:
        return measurement_of(self.model, self.interim)

    @cached_property
    def decision(self) -> dict[str, Floats]:
        """The statistics of the decisions at the bound, without their errors."""
        assert self.interim.reaction_times_ms is not None
        assert self.model.bound is not None
        return decision_statistics(self.interim.reaction_times_ms, self.model.bound)

    @cached_property
    def usable(self) -> Floats:
        """`[sample, column]`: whether a neuron's variance can be checked."""
        varies = (one.variances_by_group.mean(axis=0) > 0 for one in self.samples)
        return np.array([one.spikes >= FEWEST_SPIKES for one in self.samples]) & np.array(list(varies))

    @cached_property
    def usable_in_pairs(self) -> Floats:
        """`[sample, row of a covariance]`: whether a neuron's correlations can be checked."""
        deviations = np.array([one.variances_by_group.mean(axis=0) * one.n_windows for one in self.samples])
        return (self.usable & (deviations >= _FEWEST_DEVIATIONS))[:, self.paired]

    @property
    def readout(self) -> LinearReadout:
        assert self.model.linear_readout is not None
        return self.model.linear_readout

    def by_sample(self, predicted: Floats | None) -> Floats:
        """Reshape a predicted statistic to one row for each sample."""
        return np.asarray(predicted).reshape(len(self.samples), -1)

    def judge(self, measure: str, bounds: Bounds, tolerance: float, fewest_windows: int = 0) -> Check:
        if self.samples[0].n_groups < _FEWEST_GROUPS or self.samples[0].n_windows < fewest_windows:
            bounds = Bounds(bounds.value, 0.0, np.inf)  # too few for the normal approximation
        return judge(measure, bounds, tolerance, self.interim.run.duration_s)

    @cached_property
    def pairs(self) -> tuple[list[Indices], Floats, Bounds]:
        """The pairs of neurons that the correlation check uses, with their measured correlations.

        The parts are the chosen rows of the covariance in each sample, the correlations `[group, pair]`, and the bounds
        on the RMS of the true correlations. That RMS is the denominator of an error, so a pass rests on its lower
        bound.
        """
        most, chosen = max(int(MOST_CORRELATED / np.sqrt(len(self.samples))), 2), []
        for neurons in map(np.flatnonzero, self.usable_in_pairs):
            chosen.append(neurons[np.linspace(0, len(neurons) - 1, min(len(neurons), most)).round().astype(int)])
        columns = [self.paired[rows] for rows in chosen]
        by_group = np.hstack(list(map(CountSample.pair_correlations_by_group, self.samples, columns)))
        return chosen, by_group, rms_bounds(by_group, self.pass_tail, self.fail_tail)

    @cached_property
    def readout_moments(self) -> tuple[Floats, Floats]:
        """The readout's means `[group, sample, row]` and covariances `[group, sample, row, row]`."""
        means, covariances = zip(*(one.readout_by_group(self.readout) for one in self.samples), strict=True)
        return np.stack(means, axis=1), np.stack(covariances, axis=1)

    def population_sums(self, whole: bool) -> dict[str, Indices]:
        """Return the columns of the counts to sum for each population that has any.

        With `whole` they are those of all counted neurons, and otherwise those of the `covariance_neurons`.
        """
        columns = np.arange(len(self.counted)) if whole else self.paired
        places = places_by_population(self.model, self.counted[columns])
        return {name: columns[place] for name, place in places.items() if place.stop > place.start}

    def tails(self, n_values: int) -> tuple[float, float]:
        """Return the chances of being wrong that an upper bound and each of `n_values` lower bounds may have."""
        return self.pass_tail, self.fail_tail / max(n_values, 1)

    @property
    def quantiles(self) -> tuple[float, float]:
        """Student's quantiles of the upper and of the lower bound of a single value."""
        n_groups = self.samples[0].n_groups
        return t_quantile(n_groups, self.pass_tail), t_quantile(n_groups, self.fail_tail)

    def rms_error(self, by_group: Floats, share: float = 1.0) -> Bounds:
        """Return the RMS of the errors `[group, value]` with its bounds, which use `share` of a check's risks."""
        return rms_bounds(by_group, share * self.fail_tail, share * self.pass_tail)

    def errors(self, predicted: Floats, by_group: Floats, scale_by_group: Floats) -> Errors:
        """Return (predicted - measured) / scale. The scale is measured too, and the intervals include its noise."""
        scale = scale_by_group.mean(axis=0)
        error = (predicted - by_group.mean(axis=0)) / scale
        se = standard_error(by_group + error * scale_by_group) / scale
        return Errors(error, *(around(error, se, len(by_group), tail) for tail in self.tails(error.size)))

    def variance_errors(self, predicted: Floats, by_group: Floats, least_scale: Floats) -> Errors:
        """Return the errors of variances, relative to the true variance or to `least_scale` where that is larger."""
        value, se = by_group.mean(axis=0), standard_error(by_group)
        alone, together = (around_positive(value, se, len(by_group), tail) for tail in self.tails(value.size))
        return Errors.relative(predicted, value, alone, together, least_scale)

    def may_lack_rare_trials(self, prediction: Prediction) -> bool:
        """Whether a prediction from sampled paths has a choice so rare that the spikes hold only a few trials of it.

        Those few trials can carry most of a variance. If they are missing, the measured variance and its standard error
        are both too small.
        """
        if not prediction.n_paths or (chance := prediction.choice_probability) is None:
            return False
        return bool(np.any((chance > _RARE_CHOICE) & (chance * self.samples[0].n_windows < _FEWEST_RARE_TRIALS)))

    def judge_variances(self, prediction: Prediction, errors: Errors, limits: Limits) -> Check:
        bounds = errors.largest._replace(low=0.0) if self.may_lack_rare_trials(prediction) else errors.largest
        return self.judge("largest_error", bounds, limits["largest_error"], FEWEST_WINDOWS)
