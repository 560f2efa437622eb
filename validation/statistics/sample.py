"""Estimates the moments of spike counts, with standard errors.

Successive windows are correlated, so errors come from the spread between groups of windows. Each statistic is given as
one value per group, and the mean of those values is the estimate. A smooth function of moments is linearised for that
purpose (the delta method). Groups may differ in size. Each group's value is then the estimate plus that group's share
of the deviations, so that every window counts the same.

Second moments may come from windows that overlap, which estimates them from the same spikes with less noise. Means,
choices and all numbers of windows and of spikes are those of the windows that do not overlap.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...mnn.results.activity import correlation_of, mean_correlations
from ...mnn.results.angles import spread_of_samples, wrap
from ...mnn.results.confidence import wins
from ...sim.axes import QUANTILES
from ...sim.checks import Floats, Indices
from ...sim.model import LinearReadout
from ...sim.spikes import Counts
from .bounds import rms_bounds
from .estimators import (
    TAIL,
    Estimate,
    around,
    around_positive,
    divide,
    jackknife_se,
    mean_of,
    proportion,
    ratio,
    standard_error,
)
from .grouping import Grouping, equal_groups

Columns = Indices | slice
_ALL = slice(None)


class Overlapping(NamedTuple):
    """The counts in windows that slide through the trials of a sample."""

    counts: Counts
    """`[window, neuron]`, trial after trial."""
    cuts: Indices
    """The indices of the windows at which one of the sample's groups ends and the next begins."""


class CountSample:
    """Counts `[trial, window, neuron]` of two or more independent trials. Covariances divide by n - 1.

    With a `grouping`, the counts may also be `[window, neuron]`, trial after trial.

    >>> sample = CountSample(np.array([[[2, 0]], [[0, 0]], [[1, 0]], [[0, 0]]]), window_ms=100)
    >>> sample.covariance().value * 12
    array([[11.,  0.],
           [ 0.,  0.]])
    """

    def __init__(
        self, counts: Counts, window_ms: float, grouping: Grouping | None = None, overlapping: Overlapping | None = None
    ) -> None:
        self._overlapping = overlapping
        self.grouping = equal_groups(*counts.shape[:2]) if grouping is None else grouping
        self._counts = counts.reshape(-1, counts.shape[-1])
        self._groups = np.split(self._counts, self.grouping.cuts)
        self.n_groups, self.n_windows, self.window_ms = len(self._groups), len(self._counts), window_ms
        self.duration_s = self.n_windows * window_ms / 1000
        self._excess = np.array([len(group) for group in self._groups]) * self.n_groups / self.n_windows - 1
        """By what share each group is larger than the average one."""
        sums = np.array([group.sum(axis=0, dtype=np.int64) for group in self._groups])
        self.spikes = sums.sum(axis=0)
        self.rates_by_group = self._per_window(sums) * (1000 / window_ms)

    @property
    def counts(self) -> Counts:
        """`[window, neuron]`, trial after trial."""
        return self._counts

    def of(self, columns: Columns) -> "CountSample":
        """Return a sample with the same windows and groups, for some of the neurons."""
        return self._with_counts(lambda counts: counts[:, columns])

    def summed(self, sums: Sequence[Columns]) -> "CountSample":
        """Return a sample with the same windows and groups, and a column for each set of neurons' summed count."""
        return self._with_counts(lambda counts: np.column_stack([counts[:, columns].sum(axis=1) for columns in sums]))

    def _with_counts(self, change: Callable[[Counts], Counts]) -> "CountSample":
        overlapping = self._overlapping and self._overlapping._replace(counts=change(self._overlapping.counts))
        return CountSample(change(self._counts), self.window_ms, self.grouping, overlapping)

    def _evened(self, shares: Floats) -> Floats:
        """Remove from `shares[group, value]` the spread that is due to the groups' sizes alone. The mean is kept."""
        return shares - self._excess[:, None] * shares.mean(axis=0)

    def _per_window(self, sums: Floats) -> Floats:
        return self._evened(sums / (self.n_windows / self.n_groups))

    def _deviations(self, neurons: Columns = _ALL) -> Iterator[Floats]:
        """Yield each group's deviations from the mean count, `[window, neuron]`.

        They are scaled so that a group's sum of products is its estimate of the covariance.
        """
        mean = self.spikes[neurons] / self.n_windows
        used = np.split(*self._overlapping) if self._overlapping else self._groups
        for group, counts in zip(self._groups, used, strict=True):
            deviations = counts[:, neurons] - mean
            deviations *= np.sqrt(len(group) / len(counts) * self.n_groups / (self.n_windows - 1))
            yield deviations

    def _products(self, neurons: Columns = _ALL) -> Iterator[Floats]:
        return (deviation.T @ deviation for deviation in self._deviations(neurons))

    @cached_property
    def variances_by_group(self) -> Floats:
        return self._evened(np.array([np.einsum("wi,wi->i", one, one) for one in self._deviations()]))

    @cached_property
    def _covariance(self) -> Floats:
        return sum(self._products(), np.zeros(1)) / self.n_groups

    def _correlation_terms(self, neurons: Columns, correlation: Floats) -> Iterator[Floats]:
        """Yield each group's linearised estimate of the correlation matrix of `neurons`.

        These terms do not grow with the size of their group, so they need not pass through `_evened`.
        """
        spread = np.sqrt(self.variances_by_group.mean(axis=0)[neurons])
        for deviation in self._deviations(neurons):
            standard = divide(deviation, spread)
            products = standard.T @ standard
            yield products - correlation * ((products.diagonal()[:, None] + products.diagonal()) / 2 - 1)

    def pair_correlations_by_group(self, neurons: Indices) -> Floats:
        """Return the correlations `[group, pair]` among `neurons`, with pairs in the order of `numpy.triu_indices`."""
        correlation = correlation_of(sum(self._products(neurons), np.zeros(1)))
        upper = np.triu_indices(len(neurons), 1)
        return np.array([term[upper] for term in self._correlation_terms(neurons, correlation)])

    def _se_of(self, deviations: Iterable[Floats]) -> Floats:
        """Return the standard error, from each group's deviation from the mean.

        The deviations are taken one at a time, since the groups' matrices are too large to hold together.
        """
        return np.sqrt(sum((one**2 for one in deviations), np.zeros(1)) / (self.n_groups * (self.n_groups - 1)))

    def _rate(self, by_group: Floats, n_neurons: int) -> Estimate:
        rate, se = by_group.mean(axis=0), standard_error(by_group)
        if_silent = np.array([0.0, -np.log(TAIL) / (n_neurons * self.duration_s)])  # as for Poisson spikes
        interval = np.maximum(around(rate, se, self.n_groups), 0.0)
        return Estimate(rate, se, np.where(np.expand_dims(rate, -1) == 0, if_silent, interval))

    def rate_hz(self) -> Estimate:
        return self._rate(self.rates_by_group, 1)

    def variance(self) -> Estimate:
        """The diagonal of `covariance`, without the matrix."""
        value, se = self.variances_by_group.mean(axis=0), standard_error(self.variances_by_group)
        return Estimate(value, se, around_positive(value, se, self.n_groups))

    def covariance(self) -> Estimate:
        value = self._covariance
        se = self._se_of(one - (1 + excess) * value for one, excess in zip(self._products(), self._excess, strict=True))
        return self._of_covariance(value, se)

    def _of_covariance(self, value: Floats, se: Floats) -> Estimate:
        """Return a covariance matrix with its intervals. Those of the variances are symmetric in the logarithm."""
        interval = around(value, se, self.n_groups)
        interval[np.diag_indices_from(value)] = around_positive(value.diagonal(), se.diagonal(), self.n_groups)
        return Estimate(value, se, interval)

    def correlation(self) -> Estimate:
        """The correlation matrix of the counts. Its intervals are symmetric in Fisher's z."""
        value = np.clip(correlation_of(self._covariance), -1, 1)
        se = self._se_of(term - value for term in self._correlation_terms(_ALL, value))
        inside = np.clip(value, -1 + 1e-9, 1 - 1e-9)
        interval = np.tanh(around(np.arctanh(inside), se / (1 - inside**2), self.n_groups))
        return Estimate(value, se, np.where((inside != value)[..., None], value[..., None], interval))

    def mean_rate_hz(self) -> Estimate:
        return self._rate(self.rates_by_group.mean(axis=1), len(self.spikes))

    def rate_sd_hz(self) -> Estimate:
        """The SD of the true rates over the neurons: what the counting noise adds to it is taken out."""
        centred = self.rates_by_group - self.rates_by_group.mean(axis=1, keepdims=True)
        value, low, high = rms_bounds(centred, TAIL, TAIL)
        se = np.nan_to_num(divide(standard_error(centred @ centred.mean(axis=0) / centred.shape[1]), value))
        return Estimate(np.float64(value), se, np.array([low, high]))  # type: ignore[arg-type]

    def rate_quantiles_hz(self) -> Estimate:
        """The QUANTILES of the neurons' rates.

        The measured rates are shrunk towards their mean, so that they have the SD of the true ones.
        """
        rates, n = self.rates_by_group.mean(axis=0), self.n_groups
        shrinkage = np.nan_to_num(divide(self.rate_sd_hz().value, rates.std()))

        def quantiles(values: Floats) -> Floats:
            return values.mean() + shrinkage * (np.quantile(values, QUANTILES) - values.mean())

        se = jackknife_se(np.array([quantiles((n * rates - one) / (n - 1)) for one in self.rates_by_group]))
        return Estimate(quantiles(rates), se, around(quantiles(rates), se, n))

    def mean_correlations(self, places: Sequence[slice]) -> Estimate:
        """The mean count correlations `[population, population]`. `places` has the columns of each population."""
        sizes, n = np.array([place.stop - place.start for place in places], np.float64), self.n_groups
        summed = np.array(list(self.summed(places)._products())) / (1 + self._excess)[:, None, None]
        variances = divide(np.column_stack([self.variances_by_group[:, place].sum(axis=1) for place in places]), sizes)
        weights = (1 + self._excess) * (1 - np.eye(n + 1, n))  # the last row leaves out no group
        weights /= weights.sum(axis=1, keepdims=True)
        *others, value = (mean_correlations(np.tensordot(row, summed, 1), row @ variances, sizes) for row in weights)
        se = jackknife_se(np.array(others))
        return Estimate(value, se, around(value, se, n))

    def fano_factor(self) -> Estimate:
        """The neurons' mean count variance over their mean count."""
        return ratio(self.variances_by_group.mean(axis=1), self.rates_by_group.mean(axis=1) * self.window_ms / 1000)

    def population_fano_factor(self) -> Estimate:
        """The variance of the neurons' summed count over its mean."""
        return self.summed([_ALL]).fano_factor()

    def readout_by_group(self, readout: LinearReadout) -> tuple[Floats, Floats]:
        """Return the readout's mean `[group, row]` and its covariance `[group, row, row]`."""
        rows = (deviation @ readout.weights.T for deviation in self._deviations())
        products = np.array([one.T @ one for one in rows])
        covariance = self._evened(products.reshape(self.n_groups, -1)).reshape(products.shape)
        return readout.of(self.rates_by_group * self.window_ms / 1000), covariance

    def readout_mean(self, readout: LinearReadout) -> Estimate:
        return mean_of(self.readout_by_group(readout)[0])

    def readout_covariance(self, readout: LinearReadout) -> Estimate:
        _, by_group = self.readout_by_group(readout)
        return self._of_covariance(by_group.mean(axis=0), standard_error(by_group))

    def choices_by_group(self, readout: LinearReadout) -> Floats:
        """Return the share of windows in which each row of the readout was the largest, as `[group, row]`."""
        return self._per_window(np.array([wins(readout.of(group)).sum(axis=0) for group in self._groups]))

    def choice_probability(self, readout: LinearReadout) -> Estimate:
        value, se, interval = proportion(self.choices_by_group(readout), self.n_windows, TAIL)
        return Estimate(np.clip(value, 0, 1), se, interval)

    def angles(self, readout: LinearReadout) -> Floats:
        """Return the angles `[group, window]` of a readout of cosine and sine, in radians.

        Every group is cut to as many windows as the smallest one has.
        """
        shortest = min(map(len, self._groups))
        rows = np.array([readout.of(group[:shortest]) for group in self._groups])
        return np.arctan2(rows[..., 1], rows[..., 0])

    def angle(self, readout: LinearReadout) -> Estimate:
        """The circular mean of the readout's angle."""
        angles = self.angles(readout)
        mean = spread_of_samples(angles.ravel()).mean
        se = standard_error(wrap(angles - mean).mean(axis=1))
        return Estimate(mean, se, around(mean, se, self.n_groups))

    def angle_sd(self, readout: LinearReadout) -> Estimate:
        """The RMS distance of the readout's angle from its circular mean."""
        angles = self.angles(readout)
        mean, sd, _ = spread_of_samples(angles.ravel())
        squares = (wrap(angles - mean) ** 2).mean(axis=1)
        se = sd * np.nan_to_num(divide(standard_error(squares), 2 * squares.mean()))
        return Estimate(sd, se, around_positive(sd, se, self.n_groups))
