"""Prediction and counts -> checks. With a protocol, each check pools its conditions and reads."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..mnn.results.angles import INTERVAL, inside
from ..mnn.results.prediction import Prediction
from ..sim.checks import Floats
from ..sim.model import Model
from .bounds import Bounds, largest_bounds, median_bounds, rms_bounds
from .estimators import CountSample, correlation_of, proportion, standard_error, t_quantile
from .verdicts import INCONCLUSIVE, Check, Tolerances, judge

WEAK_CORRELATION = 0.01
"""Below this RMS of the true correlations, the share explained means little."""
FEWEST_SPIKES = 50
"""A neuron with fewer is left out of the variance and correlation checks."""
MOST_CORRELATED = 500
"""The correlation check takes as many pairs as this many neurons have, among neurons that are evenly spaced."""
_FEWEST_WINDOWS = 100
_FEWEST_GROUPS = 8
_UNDEFINED = Bounds(np.nan, 0.0, np.inf)


class Comparison:
    """One look at the counts. Each check's interval misses with a chance of at most `risk`, shared among them.

    The counts may be of all neurons, or of the model's `covariance_neurons` alone; then a readout is not checked.
    """

    def __init__(
        self, model: Model, samples: list[CountSample], duration_s: float, tolerances: Tolerances, risk: float
    ) -> None:
        self._model, self._samples, self._duration_s, self._tolerances = model, samples, duration_s, tolerances
        self._counted = model.neurons_of(len(samples[0].spikes))
        self._paired = np.searchsorted(self._counted, model.covariance_neurons)
        """The column of the counts for each row of a covariance."""
        self.whole = len(self._counted) == model.n_neurons
        n_checks = 3 if model.readout is None or not self.whole else 4 if model.readout.kind == "choice" else 5
        self._tail = risk / 2 / n_checks
        self._quantile = t_quantile(samples[0].n_groups, self._tail)
        self._usable = np.array(
            [(one.spikes >= FEWEST_SPIKES) & (one.variances_by_group.mean(axis=0) > 0) for one in samples]
        )
        self.left_out = self._counted[~self._usable.any(axis=0)]

    def checks(self, prediction: Prediction) -> dict[str, Check]:
        cells, n = len(self._samples), len(self._paired)
        rate, variance = (
            values.reshape(cells, -1)[:, self._counted] for values in (prediction.rate_hz, prediction.count_variance)
        )
        results = {"rate": self._rate(rate), "variance": self._variance(variance)}
        # Unless two neurons fire, on one side or the other, there are no pairs to check.
        if np.count_nonzero(((rate > 0.01) | [one.spikes > 0 for one in self._samples]).any(axis=0)[self._paired]) > 1:
            results["correlation"] = self._correlation(prediction.count_covariance.reshape(cells, n, n))
        if not self.whole:
            return results
        if (readout := self._model.readout_of("choice")) is not None:
            results["choice"] = self._choice(readout, np.asarray(prediction.choice_probability).reshape(cells, -1))
        if (readout := self._model.readout_of("angle")) is not None:
            results["angle_sd"] = self._angle_sd(readout, np.asarray(prediction.angle_sd_rad).reshape(cells))
            results["coverage"] = self._coverage(readout, np.asarray(prediction.angle_interval_rad).reshape(cells, 2))
        return results

    def _judge(self, measure: str, bounds: Bounds, tolerance: float, fewest_windows: int) -> Check:
        if self._samples[0].n_groups < _FEWEST_GROUPS or self._samples[0].n_windows < fewest_windows:
            bounds = Bounds(bounds.value, 0.0, np.inf)  # too few for the normal approximation
        return judge(measure, bounds, tolerance, self._duration_s)

    def _rate(self, predicted: Floats) -> Check:
        by_group = np.hstack([one.rates_by_group for one in self._samples])
        error, mean = rms_bounds(by_group - predicted.ravel(), self._tail), by_group.mean()
        resolution = 3 / self._samples[0].duration_s  # a rate below it may well give no spike
        doubt = self._quantile * float(standard_error(by_group.mean(axis=1))) + resolution
        bounds = Bounds(
            error.value / mean if mean else np.nan,
            max(error.low - resolution, 0.0) / (mean + doubt),
            (error.high + resolution) / (mean - doubt) if mean > doubt else np.inf,
        )
        return self._judge("rms_error", bounds, self._tolerances.rate, 0)

    def _variance(self, predicted: Floats) -> Check:
        bounds = _UNDEFINED
        if self._usable.any():
            by_group = np.hstack([one.variances_by_group for one in self._samples])[:, self._usable.ravel()]
            ratio = predicted[self._usable] / by_group.mean(axis=0)
            doubt = np.exp(np.minimum(self._quantile * standard_error(by_group) / by_group.mean(axis=0), 50))
            bounds = median_bounds(ratio - 1, ratio / doubt - 1, ratio * doubt - 1)
        return self._judge("median_error", bounds, self._tolerances.variance, _FEWEST_WINDOWS)

    @cached_property
    def _pairs(self) -> tuple[list[Any], Floats, Bounds]:
        most, chosen = max(int(MOST_CORRELATED / np.sqrt(len(self._samples))), 2), []
        for neurons in map(np.flatnonzero, self._usable[:, self._paired]):
            chosen.append(neurons[np.linspace(0, len(neurons) - 1, min(len(neurons), most)).round().astype(int)])
        columns = [self._paired[rows] for rows in chosen]
        by_group = np.hstack(list(map(CountSample.pair_correlations_by_group, self._samples, columns)))
        return chosen, by_group, rms_bounds(by_group, self._tail / 2)

    def _correlation(self, predicted: Floats) -> Check:
        weak_limit, least = self._tolerances.weak_correlation, self._tolerances.explained
        if self._usable[:, self._paired].sum(axis=1).max() < 2:
            return self._judge("rms_error", _UNDEFINED, weak_limit, 0)
        chosen, by_group, signal = self._pairs
        expected = [
            correlation_of(covariance[np.ix_(neurons, neurons)])[np.triu_indices(len(neurons), 1)]
            for covariance, neurons in zip(predicted, chosen, strict=True)
        ]
        error = rms_bounds(by_group - np.nan_to_num(np.concatenate(expected)), self._tail / 2)
        sizes = zip(error, (signal.value, signal.high, signal.low), strict=True)
        shares = [top / bottom if bottom else np.inf for top, bottom in sizes]
        weak = self._judge("rms_error", error, weak_limit, _FEWEST_WINDOWS)
        left = self._judge("explained", Bounds(*shares), np.sqrt(1 - least), _FEWEST_WINDOWS)
        low, high = (1 - share**2 for share in reversed(left.interval))
        strong = replace(left, value=1 - left.value**2, interval=(low, high), tolerance=least)
        check = weak if signal.value < WEAK_CORRELATION else strong
        if signal.low < WEAK_CORRELATION <= signal.high:
            # Either rule may apply, so decide only where both agree.
            limits = np.sqrt(1 - least) * np.array([WEAK_CORRELATION, signal.high])
            decided = error.high <= min(weak_limit, limits[0]) or error.low > max(weak_limit, limits[1])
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

    def _choice(self, readout: Floats, predicted: Floats) -> Check:
        # Two rows have one free probability between them.
        tail = self._tail / (predicted.size if len(readout) > 2 else len(predicted))
        value, _, interval = map(
            np.array, zip(*(one.choice_probability(readout, tail) for one in self._samples), strict=True)
        )
        bounds = largest_bounds(value - predicted, interval - predicted[..., None])
        return self._judge("largest_error", bounds, self._tolerances.choice, 0)

    def _angle_sd(self, readout: Floats, predicted: Floats) -> Check:
        measured = [one.angle(readout, self._tail / len(predicted))[1] for one in self._samples]
        value, _, interval = map(np.array, zip(*measured, strict=True))
        bounds = _UNDEFINED
        if (interval > 0).all():
            bounds = largest_bounds(predicted / value - 1, predicted[:, None] / interval[:, ::-1] - 1)
        return self._judge("largest_error", bounds, self._tolerances.angle_sd, _FEWEST_WINDOWS)

    def _coverage(self, readout: Floats, intervals: Floats) -> Check:
        """At each read, over all conditions: the share of trials inside the predicted 90% interval."""
        shares = [
            inside(one.angles(readout), interval).mean(axis=1)
            for one, interval in zip(self._samples, intervals, strict=True)
        ]
        n_conditions, n_reads = self._model.statistics_shape() or (1, 1)
        by_group = np.reshape(shares, (n_conditions, n_reads, -1)).mean(axis=0).T
        covered = proportion(by_group, n_conditions * self._samples[0].n_windows, self._tail / n_reads)
        bounds = largest_bounds(covered.value - INTERVAL, covered.ci - INTERVAL)
        check = self._judge("largest_error", bounds, self._tolerances.coverage, 0)
        return replace(check, details={"coverage": float(covered.value.mean())})
