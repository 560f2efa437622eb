"""Prediction, counts, tolerances -> verdicts. Each check is an equivalence test.

A correct theory misses by many standard errors once the run is long, and a short run hides anything. So
a check passes when the whole interval of the error is within the tolerance, fails when all of it is
outside, and is otherwise inconclusive.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..sim import checks
from ..sim.checks import Floats
from .bounds import Bounds, median_bounds, rms_bounds
from .estimators import CountSample, correlation_of, standard_error, t_quantile

if TYPE_CHECKING:
    from ..mnn.prediction import Prediction

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"

WEAK_CORRELATION = 0.01
"""Below this RMS of the true correlations, the share explained means little."""
FEWEST_SPIKES = 50
"""A neuron with fewer is left out of the variance and correlation checks."""
MOST_CORRELATED = 500
"""In larger networks the correlation check takes the pairs among this many neurons, evenly spaced."""
_FEWEST_WINDOWS = 100
_FEWEST_GROUPS = 8


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """How far a prediction may be from the spikes. Fix them before you look."""

    rate: float = 0.03
    """RMS error of the rates, as a share of the mean rate."""
    variance: float = 0.10
    """Median relative error of the count variances."""
    explained: float = 0.90
    """Least share of the pair correlations' mean square that is explained."""
    weak_correlation: float = 0.005
    """RMS error of the pair correlations, where they are too weak for `explained`."""
    choice: float = 0.03
    """Largest error of a choice probability."""

    def __post_init__(self) -> None:
        for item in fields(self):
            key = f"tolerance.{item.name}"
            value = checks.number(key, getattr(self, item.name))
            checks.require(key, value, 0 < value < 1, "a share between 0 and 1, such as 0.03 for 3%")
            object.__setattr__(self, item.name, value)


@dataclass(frozen=True, kw_only=True)
class Check:
    """One comparison. `value` and `interval` are an error, or for the measure `explained` a share."""

    measure: str
    value: float
    interval: tuple[float, float]
    tolerance: float
    verdict: str
    needed_duration_s: float | None = None
    """If inconclusive: roughly the simulated time that would decide, were `value` right."""
    details: dict[str, float] = field(default_factory=dict)


def overall(verdicts: Iterable[str]) -> str:
    seen = set(verdicts)
    return FAIL if FAIL in seen else PASS if seen == {PASS} else INCONCLUSIVE


def judge(measure: str, bounds: Bounds, tolerance: float, duration_s: float) -> Check:
    """The verdict on an error that must not exceed `tolerance`."""
    value, low, high = bounds
    verdict = PASS if high <= tolerance else FAIL if low > tolerance else INCONCLUSIVE
    needed = None
    if verdict == INCONCLUSIVE and np.isfinite([value, high]).all() and value != tolerance:
        needed = duration_s * (((high if value < tolerance else low) - value) / (tolerance - value)) ** 2
    return Check(
        measure=measure,
        value=value,
        interval=(low, high),
        tolerance=tolerance,
        verdict=verdict,
        needed_duration_s=needed,
    )


class Comparison:
    """One look at the counts. Each check's interval misses with a chance of at most `risk`, shared among them."""

    def __init__(self, sample: CountSample, readout: Floats | None, tolerances: Tolerances, risk: float) -> None:
        self._sample, self._readout, self._tolerances = sample, readout, tolerances
        self._tail = risk / 2 / (3 if readout is None else 4)
        self._quantile = t_quantile(sample.n_groups, self._tail)
        usable = (sample.spikes >= FEWEST_SPIKES) & (sample.variances_by_group.mean(axis=0) > 0)
        self._usable, self.left_out = np.flatnonzero(usable), np.flatnonzero(~usable)

    def checks(self, prediction: "Prediction") -> dict[str, Check]:
        results = {"rate": self._rate(prediction.rate_hz), "variance": self._variance(prediction.count_covariance)}
        # With fewer than two neurons to correlate, on both sides, there are no pairs to check.
        expected = prediction.rate_hz > 0.01
        if len(self._usable) > 1 or np.count_nonzero(expected | (self._sample.spikes > 0)) > 1:
            results["correlation"] = self._correlation(prediction.count_covariance)
        if self._readout is not None and prediction.choice_probability is not None:
            results["choice"] = self._choice(self._readout, prediction.choice_probability)
        return results

    def _judge(self, measure: str, bounds: Bounds, tolerance: float, fewest_windows: int) -> Check:
        if self._sample.n_groups < _FEWEST_GROUPS or self._sample.n_windows < fewest_windows:
            bounds = Bounds(bounds.value, 0.0, np.inf)  # too few for the normal approximation
        return judge(measure, bounds, tolerance, self._sample.duration_s)

    def _rate(self, predicted: Floats) -> Check:
        by_group = self._sample.rates_by_group
        error, mean = rms_bounds(by_group - predicted, self._tail), by_group.mean()
        resolution = 3 / self._sample.duration_s  # a rate below it may well give no spike
        doubt = self._quantile * float(standard_error(by_group.mean(axis=1))) + resolution
        bounds = Bounds(
            error.value / mean if mean else np.nan,
            max(error.low - resolution, 0.0) / (mean + doubt),
            (error.high + resolution) / (mean - doubt) if mean > doubt else np.inf,
        )
        return self._judge("rms_error", bounds, self._tolerances.rate, 0)

    def _variance(self, predicted: Floats) -> Check:
        bounds = Bounds(np.nan, 0.0, np.inf)
        if len(self._usable):
            by_group = self._sample.variances_by_group[:, self._usable]
            ratio = predicted.diagonal()[self._usable] / by_group.mean(axis=0)
            doubt = np.exp(np.minimum(self._quantile * standard_error(by_group) / by_group.mean(axis=0), 50))
            bounds = median_bounds(ratio - 1, ratio / doubt - 1, ratio * doubt - 1)
        return self._judge("median_error", bounds, self._tolerances.variance, _FEWEST_WINDOWS)

    @cached_property
    def _pairs(self) -> tuple[Any, Floats, Bounds]:
        picks = np.linspace(0, len(self._usable) - 1, min(len(self._usable), MOST_CORRELATED)).round().astype(int)
        by_group = self._sample.pair_correlations_by_group(self._usable[picks])
        return self._usable[picks], by_group, rms_bounds(by_group, self._tail / 2)

    def _correlation(self, predicted: Floats) -> Check:
        weak_limit, least = self._tolerances.weak_correlation, self._tolerances.explained
        if len(self._usable) < 2:
            return self._judge("rms_error", Bounds(np.nan, 0.0, np.inf), weak_limit, 0)
        neurons, by_group, signal = self._pairs
        expected = np.nan_to_num(correlation_of(predicted[np.ix_(neurons, neurons)]))
        error = rms_bounds(by_group - expected[np.triu_indices(len(neurons), 1)], self._tail / 2)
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
        counted = self._sample.choice_probability(readout, self._tail / (len(readout) if len(readout) > 2 else 1))
        lowest, highest = (counted.ci - predicted[:, None]).T
        bounds = Bounds(
            float(abs(counted.value - predicted).max()),
            float(max(lowest.max(), (-highest).max(), 0.0)),
            float(max(highest.max(), (-lowest).max())),
        )
        return self._judge("largest_error", bounds, self._tolerances.choice, 0)
