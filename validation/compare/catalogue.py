"""Every statistic of the counts, defined once.

Measurements, checks, JSON, sweep columns, and the report's tables and agreement figure follow these lists.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ...sim.model import LinearReadout
from ..statistics.estimators import Estimate, correlation_of
from ..statistics.sample import CountSample
from . import checks, summaries
from .verdicts import Check

SCALAR, NEURONS, PAIRS, CHOICES = (), ("neuron",), ("neuron", "neuron"), ("choice",)


class Criterion(NamedTuple):
    """One way to measure a statistic's error."""

    tolerance: str
    """The field of `Tolerances` that limits it."""
    label: str
    form: str
    """How its value is printed."""


class CheckRule(NamedTuple):
    name: str
    run: Callable[[checks.Evidence, Prediction, checks.Limits], Check | None]
    criteria: dict[str, Criterion]
    """By the `measure` that the check reports."""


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
        return self.readout is None or (readout is not None and readout.kind == self.readout)

    def predicted(self, prediction: Prediction) -> Floats | None:
        return self.from_prediction(prediction) if self.from_prediction else getattr(prediction, self.name)


STATISTICS = (
    Statistic(
        name="rate_hz",
        label="rate",
        unit="Hz",
        axes=NEURONS,
        estimator=CountSample.rate_hz,
        checks=(CheckRule("rate", checks.rate, {"rms_error": Criterion("rate", "rates, RMS error", ".1%")}),),
        summary=summaries.rates,
    ),
    Statistic(
        name="count_variance",
        label="count variance",
        axes=NEURONS,
        estimator=CountSample.variance,
        checks=(
            CheckRule(
                "variance", checks.variance, {"median_error": Criterion("variance", "variances, median error", ".1%")}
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
                checks.correlation,
                {
                    "explained": Criterion("explained", "correlations, explained", ".1%"),
                    "rms_error": Criterion("weak_correlation", "correlations, RMS error", ".4f"),
                },
            ),
        ),
        summary=summaries.pairs,
    ),
    Statistic(
        name="choice_probability",
        label="choice probabilities",
        axes=CHOICES,
        estimator=CountSample.choice_probability,
        readout="choice",
        checks=(
            CheckRule("choice", checks.choice, {"largest_error": Criterion("choice", "choices, largest error", ".3f")}),
        ),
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
            CheckRule(
                "angle_sd", checks.angle_sd, {"largest_error": Criterion("angle_sd", "angle SD, largest error", ".1%")}
            ),
            CheckRule(
                "coverage",
                checks.coverage,
                {"largest_error": Criterion("coverage", "coverage, distance from 0.9", ".3f")},
            ),
        ),
        summary=summaries.mean,
    ),
)

POPULATION_STATISTICS = (
    Statistic(name="rate_hz", label="rate", unit="Hz", estimator=CountSample.mean_rate_hz),
    Statistic(name="rate_sd_hz", label="SD of the rates", unit="Hz", estimator=CountSample.rate_sd_hz),
    Statistic(name="fano_factor", label="Fano factor", estimator=CountSample.fano_factor),
    Statistic(
        name="population_fano_factor",
        label="population Fano factor",
        estimator=CountSample.population_fano_factor,
        needs_every_neuron=True,
    ),
)
"""Each is estimated from the counts of one population, and stands under its name in a result's `populations`."""

CHECK_RULES = {rule.name: rule for statistic in STATISTICS for rule in statistic.checks}
