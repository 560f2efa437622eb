"""Spike counts -> moments with standard errors. Nothing here knows who made the spikes.

Successive windows are correlated, so errors come from the spread between groups of whole trials. Each
statistic is given as one value a group, whose mean is the estimate; a smooth function of moments is
linearised for that (the delta method).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..mnn.results.angles import spread_of_samples, wrap
from ..sim.checks import Floats
from ..sim.spikes import Counts

MOST_GROUPS = 64
LEVEL = 0.95


class Estimate(NamedTuple):
    value: Floats
    se: Floats
    ci: Floats
    """The 95% interval, with lower and upper end along a last axis."""


def t_quantile(n_groups: int, tail: float) -> float:
    return float(stdtrit(n_groups - 1, 1 - tail))


def standard_error(by_group: Floats) -> Floats:
    return by_group.std(axis=0, ddof=1) / np.sqrt(len(by_group))


def divide(top: Any, bottom: Any) -> Floats:
    """top / bottom, and NaN where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def correlation_of(covariance: Floats) -> Floats:
    """NaN for a neuron whose count does not vary."""
    spread = np.sqrt(np.maximum(np.einsum("...ii->...i", covariance), 0))
    return divide(covariance, spread[..., None] * spread[..., None, :])


def wilson_interval(share: Any, n: Any, quantile: float) -> Floats:
    """The interval of a proportion, which stays right at 0 and 1."""
    pull = quantile**2 / n
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip(np.stack([share + pull / 2 - half, share + pull / 2 + half], axis=-1) / (1 + pull)[..., None], 0, 1)


def proportion(by_group: Floats, n_windows: int, tail: float) -> Estimate:
    """The interval is for as many independent windows as the spread between groups implies."""
    share, se = by_group.mean(axis=0), standard_error(by_group)
    independent = np.fmin(divide(share * (1 - share), se**2), n_windows)
    return Estimate(share, se, wilson_interval(share, independent, t_quantile(len(by_group), tail)))


def wins(scores: Floats) -> Floats:
    """For each row of scores, 1 for the largest. Scores that tie share it, as a fair coin would on average."""
    tied = scores >= scores.max(axis=-1, keepdims=True) - 1e-12 * np.abs(scores).max(axis=-1, keepdims=True)
    return tied / tied.sum(axis=-1, keepdims=True)


class CountSample:
    """Counts `[trial, window, neuron]` from at least two independent trials. Covariances divide by n - 1.

    >>> sample = CountSample(np.array([[[2, 0]], [[0, 0]], [[1, 0]], [[0, 0]]]), window_ms=100)
    >>> sample.covariance().value * 12
    array([[11.,  0.],
           [ 0.,  0.]])
    """

    def __init__(self, counts: Counts, window_ms: float) -> None:
        self.n_groups = max(n for n in range(1, MOST_GROUPS + 1) if len(counts) % n == 0)
        self._groups = counts.reshape(self.n_groups, -1, counts.shape[-1])
        self.window_ms = window_ms
        self.n_windows = counts.shape[0] * counts.shape[1]
        self.duration_s = self.n_windows * window_ms / 1000
        self.rates_by_group = self._groups.mean(axis=1) * (1000 / window_ms)
        self.spikes = self._groups.sum(axis=(0, 1), dtype=np.int64)
        self._quantile = t_quantile(self.n_groups, (1 - LEVEL) / 2)

    def of(self, columns: Any) -> "CountSample":
        """The same windows and groups, for some of the neurons."""
        return CountSample(self._groups[..., columns], self.window_ms)

    def _deviations(self, neurons: Any = slice(None)) -> Iterator[Floats]:
        """Scaled so that a group's sum of products is its covariance."""
        mean = self.spikes[neurons] / self.n_windows
        scale = np.sqrt(self.n_groups / (self.n_windows - 1))
        return ((group[:, neurons] - mean) * scale for group in self._groups)

    @cached_property
    def variances_by_group(self) -> Floats:
        return np.array([np.einsum("wi,wi->i", deviation, deviation) for deviation in self._deviations()])

    @cached_property
    def _covariance(self) -> Floats:
        return sum((deviation.T @ deviation for deviation in self._deviations()), np.zeros(1)) / self.n_groups

    def _correlation_terms(self, neurons: Any, correlation: Floats) -> Iterator[Floats]:
        spread = np.sqrt(self.variances_by_group.mean(axis=0)[neurons])
        for deviation in self._deviations(neurons):
            standard = divide(deviation, spread)
            products = standard.T @ standard
            yield products - correlation * ((products.diagonal()[:, None] + products.diagonal()) / 2 - 1)

    def pair_correlations_by_group(self, neurons: Any) -> Floats:
        """`[group, pair]` for the pairs among `neurons`, in the order of `numpy.triu_indices`."""
        covariance = sum((deviation.T @ deviation for deviation in self._deviations(neurons)), np.zeros(1))
        upper = np.triu_indices(len(neurons), 1)
        return np.array([term[upper] for term in self._correlation_terms(neurons, correlation_of(covariance))])

    def _se_of(self, terms: Iterator[Floats], mean: Floats) -> Floats:
        return np.sqrt(sum(((term - mean) ** 2 for term in terms), np.zeros(1)) / (self.n_groups * (self.n_groups - 1)))

    def _around(self, centre: Floats, se: Floats) -> Floats:
        return centre[..., None] + self._quantile * se[..., None] * np.array([-1.0, 1.0])

    def rate_hz(self) -> Estimate:
        rate, se = self.rates_by_group.mean(axis=0), standard_error(self.rates_by_group)
        interval = np.maximum(self._around(rate, se), 0.0)
        interval[self.spikes == 0, 1] = -np.log((1 - LEVEL) / 2) / self.duration_s  # as for Poisson spikes
        return Estimate(rate, se, interval)

    def _around_variance(self, variance: Floats, se: Floats) -> Floats:
        return variance[:, None] * np.exp(self._around(0 * variance, np.nan_to_num(divide(se, variance))))

    def variance(self) -> Estimate:
        """The diagonal of `covariance`, without the matrix."""
        value, se = self.variances_by_group.mean(axis=0), standard_error(self.variances_by_group)
        return Estimate(value, se, self._around_variance(value, se))

    def covariance(self) -> Estimate:
        """The intervals of variances are symmetric in their logarithm."""
        value = self._covariance
        se = self._se_of((deviation.T @ deviation for deviation in self._deviations()), value)
        interval = self._around(value, se)
        interval[np.diag_indices_from(value)] = self._around_variance(value.diagonal(), se.diagonal())
        return Estimate(value, se, interval)

    def correlation(self) -> Estimate:
        """The intervals are symmetric in Fisher's z."""
        value = np.clip(correlation_of(self._covariance), -1, 1)
        se = self._se_of(self._correlation_terms(slice(None), value), value)
        inside = np.clip(value, -1 + 1e-9, 1 - 1e-9)
        interval = np.tanh(self._around(np.arctanh(inside), se / (1 - inside**2)))
        return Estimate(value, se, np.where((inside != value)[..., None], value[..., None], interval))

    def choice_probability(self, readout: Floats, tail: float = (1 - LEVEL) / 2) -> Estimate:
        """How often each row's weighted count was the largest."""
        return proportion(
            np.array([wins(group @ readout.T).mean(axis=0) for group in self._groups]), self.n_windows, tail
        )

    def angles(self, readout: Floats) -> Floats:
        """`[group, window]`, for a readout of cosine and sine."""
        return np.arctan2(self._groups @ readout[1], self._groups @ readout[0])

    def angle(self, readout: Floats, tail: float = (1 - LEVEL) / 2) -> tuple[Estimate, Estimate]:
        """The circular mean of the readout's angle, and the RMS distance from it."""
        angles = self.angles(readout)
        mean, sd, _ = spread_of_samples(angles.ravel())
        distance = wrap(angles - mean)
        squares, ends = (distance**2).mean(axis=1), t_quantile(self.n_groups, tail) * np.array([-1.0, 1.0])
        mean_se = standard_error(distance.mean(axis=1))
        relative_se = np.nan_to_num(divide(standard_error(squares), 2 * squares.mean()))
        return Estimate(mean, mean_se, mean + ends * mean_se), Estimate(
            sd, sd * relative_se, sd * np.exp(ends * relative_se)
        )
