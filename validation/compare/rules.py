"""Every check, defined once. A comparison, its tables and its figures follow these lists."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...mnn import PopulationPrediction, Prediction
from ...sim.checks import Floats
from . import decision_checks, neuron_checks, pair_checks, population_checks, readout_checks
from .evidence import Limits
from .verdicts import Check

_Run = Callable[[Any, Any, Limits], Check | None]
"""The function that runs a check. It takes the evidence of the spikes, the prediction and the tolerances."""


class Criterion(NamedTuple):
    """One way to measure a statistic's error."""

    tolerance: str
    """The field of `Tolerances` that limits it."""
    label: str
    band: Callable[[Check, Floats, Floats], Floats] | None = None
    """Gives the half-width of the tolerance band in a scatter plot, from the check, predicted and measured values."""


class CheckRule(NamedTuple):
    """The definition of one check. It applies if the prediction holds its statistic and the spikes can give it."""

    name: str
    statistic: str
    """The attribute of the prediction that it judges."""
    subject: str
    """The words that name the statistic in the note on a failure."""
    run: _Run
    criteria: dict[str, Criterion]
    """The ways to measure its error, by the `measure` that the check reports."""
    is_awaited: bool = False
    """Whether the simulation goes on until this check is decided, even if another has failed."""


def _largest_error(name: str, statistic: str, subject: str, run: _Run, label: str) -> CheckRule:
    return CheckRule(name, statistic, subject, run, {"largest_error": Criterion(name, label)})


def _of_worst_population(name: str, statistic: str, subject: str, tolerance: str, is_awaited: bool = True) -> CheckRule:
    criteria = {"largest_error": Criterion(tolerance, f"{subject}, worst population")}
    return CheckRule(name, "populations", subject, partial(population_checks.worst, statistic), criteria, is_awaited)


def _of_summed_neurons(name: str, statistic: str, subject: str) -> CheckRule:
    run = partial(population_checks.of_single_neurons, statistic)
    return CheckRule(
        name, "populations", subject, run, {"largest_error": Criterion(name, f"{subject}, worst population")}
    )


def _share_of_mean(check: Check, predicted: Floats, measured: Floats) -> Floats:
    return np.full_like(predicted, check.tolerance * measured.mean())


def _share_of_each(check: Check, predicted: Floats, _: Floats) -> Floats:
    return check.tolerance * predicted


def _left_unexplained(check: Check, predicted: Floats, _: Floats) -> Floats:
    return np.full_like(predicted, np.sqrt(1 - check.tolerance) * check.details["rms_correlation"])


def _absolute(check: Check, predicted: Floats, _: Floats) -> Floats:
    return np.full_like(predicted, check.tolerance)


_OF_NEURONS = (
    CheckRule(
        "rate", "rate_hz", "rates", neuron_checks.rate, {"rms_error": Criterion("rate", "rates, RMS", _share_of_mean)}
    ),
    _largest_error(
        "worst_rate", "rate_hz", "rates of the worst neurons", neuron_checks.worst_rate, "rates, worst neuron"
    ),
    CheckRule(
        "variance",
        "count_variance",
        "count variances",
        neuron_checks.variance,
        {"median_error": Criterion("variance", "variances, median", _share_of_each)},
    ),
    _largest_error(
        "worst_variance",
        "count_variance",
        "variances of the worst neurons",
        neuron_checks.worst_variance,
        "variances, worst neuron",
    ),
    CheckRule(
        "correlation",
        "correlation",
        "pair correlations",
        pair_checks.correlation,
        {
            "explained": Criterion("explained", "correlations, share unexplained", _left_unexplained),
            "rms_error": Criterion("weak_correlation", "weak correlations, RMS", _absolute),
            "population_error": Criterion("population_correlation", "weak correlations, by population"),
        },
    ),
    _largest_error("readout_mean", "readout_mean", "readout's mean", readout_checks.mean, "readout mean, over its SD"),
    _largest_error(
        "readout_covariance",
        "readout_covariance",
        "readout's covariance",
        readout_checks.covariance,
        "readout covariance",
    ),
    _largest_error(
        "choice", "choice_probability", "choice probabilities", readout_checks.choice, "choices, worst probability"
    ),
    _largest_error(
        "decision", "decision", "choices at the bound", decision_checks.probability, "choices at the bound, worst share"
    ),
    _largest_error(
        "reaction_time", "decision", "mean reaction times", decision_checks.mean_time, "reaction times, worst mean"
    ),
    _largest_error(
        "time_distribution",
        "decision",
        "distributions of the reaction times",
        decision_checks.time_distribution,
        "reaction times, KS distance",
    ),
    _largest_error("angle_sd", "angle_sd_rad", "angle's SD", readout_checks.angle_sd, "angle, SD"),
    _largest_error(
        "coverage", "angle_sd_rad", "angle's intervals", readout_checks.coverage, "angle, coverage of 90% intervals"
    ),
    _largest_error(
        "population_variance",
        "count_covariance",
        "variance of a population's summed count",
        neuron_checks.population_variance,
        "summed-count variance, worst population",
    ),
    _of_summed_neurons("population_rate", "rate_hz", "mean rates"),
    _of_summed_neurons("rate_sd", "rate_sd_hz", "SD of the rates"),
    _of_summed_neurons("cv", "cv", "ISI CVs"),
    _of_summed_neurons("fano_factor", "fano_factor", "Fano factors"),
)
_OF_POPULATIONS = (
    _of_worst_population("rate", "rate_hz", "rates", "population_rate"),
    _of_worst_population("rate_sd", "rate_sd_hz", "SD of the rates", "rate_sd"),
    _of_worst_population("cv", "cv", "ISI CVs", "cv"),
    _of_worst_population("fano_factor", "fano_factor", "Fano factors", "fano_factor"),
    _of_worst_population(
        "population_variance", population_checks.SUMMED, "summed-count variance at 50 ms", "population_variance", False
    ),
)
NEURON_RULES = {rule.name: rule for rule in _OF_NEURONS}
POPULATION_RULES = {rule.name: rule for rule in _OF_POPULATIONS}


def rules_for(prediction: Prediction) -> dict[str, CheckRule]:
    """Return the rules that apply to a prediction, by name.

    A theory of populations is judged by the populations' statistics, even where it also gives single neurons' rates.
    """
    return POPULATION_RULES if isinstance(prediction, PopulationPrediction) else NEURON_RULES
