"""Every statistic of the counts, defined once.

Measurements, checks, JSON, sweep columns, and the report's tables and agreement figure follow these lists.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ...sim.model import LinearReadout
from ..statistics.estimators import Estimate, correlation_of
from ..statistics.sample import CountSample
from ..statistics.stretches import PopulationStretches
from . import neuron_checks, pair_checks, readout_checks, summaries
from .evidence import Evidence, Limits
from .verdicts import Check

SCALAR, NEURONS, PAIRS, CHOICES = (), ("neuron",), ("neuron", "neuron"), ("choice",)
ANY_READOUT = "any"


class Criterion(NamedTuple):
    """One way to measure a statistic's error."""

    tolerance: str
    """The field of `Tolerances` that limits it."""
    label: str
    band: Callable[[Check, Floats, Floats], Floats] | None = None
    """How far from each predicted value the tolerance reaches in a scatter plot, given all the measured ones."""


class CheckRule(NamedTuple):
    name: str
    subject: str
    """What is wrong if it fails."""
    run: Callable[[Evidence, Prediction, Limits], Check | None]
    criteria: dict[str, Criterion]
    """By the `measure` that the check reports."""


def _largest_error(name: str, subject: str, run: Any, label: str) -> CheckRule:
    return CheckRule(name, subject, run, {"largest_error": Criterion(name, label)})


def _share_of_mean(check: Check, predicted: Floats, measured: Floats) -> Floats:
    return np.full_like(predicted, check.tolerance * measured.mean())


def _share_of_each(check: Check, predicted: Floats, _: Floats) -> Floats:
    return check.tolerance * predicted


def _left_unexplained(check: Check, predicted: Floats, _: Floats) -> Floats:
    return np.full_like(predicted, np.sqrt(1 - check.tolerance) * check.details["rms_correlation"])


def _absolute(check: Check, predicted: Floats, _: Floats) -> Floats:
    return np.full_like(predicted, check.tolerance)


@dataclass(frozen=True, kw_only=True)
class Statistic:
    name: str
    """The attribute and the JSON key. A measurement also has it with `_se` and `_ci`."""
    label: str
    unit: str = ""
    axes: tuple[str, ...] = SCALAR
    """Those after a protocol's (condition, read). `PAIRS` are among the model's `covariance_neurons`."""
    estimator: Callable[..., Estimate]
    """Takes a CountSample, and the model's LinearReadout if the statistic has a `readout`."""
    readout: str | None = None
    """The kind of readout that it needs, if any. A readout needs the counts of every neuron."""
    of_stretches: bool = False
    """For a population's statistic: whether the estimator takes its PopulationStretches, in place of its counts."""
    needs_every_neuron: bool = False
    """For a population's statistic: whether a part of the population cannot stand for the whole."""
    from_prediction: Callable[[Prediction], Floats] | None = None
    """By default it is the prediction's attribute `name`."""
    checks: tuple[CheckRule, ...] = ()
    summary: Callable[[str, Floats, Floats], dict[str, float]] | None = None
    """Its columns in a sweep."""
    drawn_column: str | None = None
    """The one of those that a sweep's report draws, if that is not `name`."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def applies(self, readout: LinearReadout | None) -> bool:
        return self.readout is None or (readout is not None and self.readout in (readout.kind, ANY_READOUT))

    def predicted(self, prediction: Prediction) -> Floats | None:
        return self.from_prediction(prediction) if self.from_prediction else getattr(prediction, self.name)


STATISTICS = (
    Statistic(
        name="rate_hz",
        label="rate",
        unit="Hz",
        axes=NEURONS,
        estimator=CountSample.rate_hz,
        checks=(
            CheckRule(
                "rate", "rates", neuron_checks.rate, {"rms_error": Criterion("rate", "rates, RMS", _share_of_mean)}
            ),
            _largest_error("worst_rate", "rates of the worst neurons", neuron_checks.worst_rate, "rates, worst neuron"),
        ),
        summary=summaries.rates,
    ),
    Statistic(
        name="count_variance",
        label="count variance",
        axes=NEURONS,
        estimator=CountSample.variance,
        checks=(
            CheckRule(
                "variance",
                "count variances",
                neuron_checks.variance,
                {"median_error": Criterion("variance", "variances, median", _share_of_each)},
            ),
            _largest_error(
                "worst_variance",
                "variances of the worst neurons",
                neuron_checks.worst_variance,
                "variances, worst neuron",
            ),
        ),
        summary=summaries.mean,
    ),
    Statistic(name="count_covariance", label="pair covariance", axes=PAIRS, estimator=CountSample.covariance),
    Statistic(
        name="correlation",
        label="pair correlation",
        axes=PAIRS,
        estimator=CountSample.correlation,
        from_prediction=lambda prediction: correlation_of(prediction.count_covariance),
        checks=(
            CheckRule(
                "correlation",
                "pair correlations",
                pair_checks.correlation,
                {
                    "explained": Criterion("explained", "correlations, share unexplained", _left_unexplained),
                    "rms_error": Criterion("weak_correlation", "weak correlations, RMS", _absolute),
                    "population_error": Criterion("population_correlation", "weak correlations, by population"),
                },
            ),
        ),
        summary=summaries.pairs,
    ),
    Statistic(
        name="readout_mean",
        label="readout's mean",
        axes=("row",),
        estimator=CountSample.readout_mean,
        readout=ANY_READOUT,
        checks=(_largest_error("readout_mean", "readout's mean", readout_checks.mean, "readout mean, over its SD"),),
    ),
    Statistic(
        name="readout_covariance",
        label="readout's covariance",
        axes=("row", "row"),
        estimator=CountSample.readout_covariance,
        readout=ANY_READOUT,
        checks=(
            _largest_error(
                "readout_covariance", "readout's covariance", readout_checks.covariance, "readout covariance"
            ),
        ),
    ),
    Statistic(
        name="choice_probability",
        label="choice probabilities",
        axes=CHOICES,
        estimator=CountSample.choice_probability,
        readout="choice",
        checks=(_largest_error("choice", "choice probabilities", readout_checks.choice, "choices, worst probability"),),
        summary=summaries.choices,
        drawn_column="confidence",
    ),
    Statistic(name="angle_rad", label="angle", unit="rad", estimator=CountSample.angle, readout="angle"),
    Statistic(
        name="angle_sd_rad",
        label="SD of the angle",
        unit="rad",
        estimator=CountSample.angle_sd,
        readout="angle",
        checks=(
            _largest_error("angle_sd", "angle's SD", readout_checks.angle_sd, "angle, SD"),
            _largest_error(
                "coverage", "angle's intervals", readout_checks.coverage, "angle, coverage of 90% intervals"
            ),
        ),
        summary=summaries.mean,
    ),
)

POPULATION_STATISTICS = (
    Statistic(name="rate_hz", label="rate", unit="Hz", estimator=CountSample.mean_rate_hz),
    Statistic(name="rate_sd_hz", label="SD of the rates", unit="Hz", estimator=CountSample.rate_sd_hz),
    Statistic(name="cv", label="ISI CV", estimator=PopulationStretches.cv, of_stretches=True),
    Statistic(name="fano_factor", label="Fano factor", estimator=CountSample.fano_factor),
    Statistic(
        name="population_fano_factor",
        label="population Fano factor",
        estimator=CountSample.population_fano_factor,
        needs_every_neuron=True,
        checks=(
            _largest_error(
                "population_variance",
                "variance of a population's summed count",
                neuron_checks.population_variance,
                "summed-count variance, worst population",
            ),
        ),
    ),
)
"""Each is estimated from the counts of one population, and stands under its name in a result's `populations`."""

POPULATION_CURVES = (
    Statistic(
        name="rate_quantiles_hz",
        label="quantile of the rates",
        unit="Hz",
        axes=("quantile",),
        estimator=CountSample.rate_quantiles_hz,
    ),
    Statistic(
        name="fano_factor_by_window",
        label="Fano factor",
        axes=("window_ms",),
        estimator=PopulationStretches.fano_factor_by_window,
        of_stretches=True,
    ),
    Statistic(
        name="population_fano_factor_by_window",
        label="population Fano factor",
        axes=("window_ms",),
        estimator=PopulationStretches.population_fano_factor_by_window,
        of_stretches=True,
        needs_every_neuron=True,
    ),
    Statistic(
        name="spectrum_hz",
        label="a neuron's spectrum",
        unit="Hz",
        axes=("frequency_hz",),
        estimator=PopulationStretches.spectrum_hz,
        of_stretches=True,
    ),
    Statistic(
        name="population_spectrum_hz",
        label="population spectrum",
        unit="Hz",
        axes=("frequency_hz",),
        estimator=PopulationStretches.population_spectrum_hz,
        of_stretches=True,
        needs_every_neuron=True,
    ),
)
"""They stand beside those, for a stationary network. Their axes are in `sim.axes`."""

CHECK_RULES = {rule.name: rule for statistic in (*STATISTICS, *POPULATION_STATISTICS) for rule in statistic.checks}
