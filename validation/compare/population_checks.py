"""The checks of a population theory: each takes the population that is furthest off in one statistic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...mnn.populations.trust import SUMMED_WINDOW
from ...mnn.results.populations import PopulationPrediction
from ..statistics.bounds import Bounds, largest_bounds
from ..statistics.estimators import around
from .measurement import Measurement
from .populations import places_by_population
from .tolerances import Tolerances
from .verdicts import FAIL, Check, judge

FEWEST_SPIKES = 1000
"""A population with fewer is checked in its rate alone."""
_LEAST_RATE_HZ = 0.1
_LEAST_SD = 0.2
"""Errors are shares of the measured value, or of these if that is smaller. The second is a share of the rate."""


class PopulationRule(NamedTuple):
    key: str
    """In a result's `populations`."""
    tolerance: str
    subject: str
    heading: str
    """Of its values in a table."""
    index: Any = ()


POPULATION_RULES = {
    "rate": PopulationRule("rate_hz", "population_rate", "rates", "rate (Hz)"),
    "rate_sd": PopulationRule("rate_sd_hz", "rate_sd", "SD of the rates", "SD of the rates (Hz)"),
    "cv": PopulationRule("cv", "cv", "ISI CVs", "ISI CV"),
    "fano_factor": PopulationRule("fano_factor", "fano_factor", "Fano factors", "Fano factor"),
    "population_variance": PopulationRule(
        "population_fano_factor_by_window",
        "population_variance",
        "summed-count variance at 50 ms",
        "population Fano, 50 ms",
        SUMMED_WINDOW,
    ),
}


def value_of(found: Mapping[str, Any], rule: PopulationRule, suffix: str = "") -> Any:
    """None if the population lacks the statistic."""
    values = found.get(rule.key + suffix)
    return None if values is None else np.asarray(values)[rule.index]


def population_checks(
    predicted: PopulationPrediction, measured: Measurement, n_groups: int, tolerances: Tolerances, risk: float
) -> dict[str, Check]:
    """The intervals hold the sampling error of the spikes and that of the theory, and together miss with `risk`."""
    tail, checks = risk / 2 / (len(POPULATION_RULES) * len(measured.populations)), {}
    for check_name, rule in POPULATION_RULES.items():
        tolerance = getattr(tolerances, rule.tolerance)
        errors = {name: _error(rule, name, predicted, measured) for name in measured.populations}
        if not (known := {name: one for name, one in errors.items() if one is not None}):
            if check_name in ("cv", "population_variance") and _lacks_stretches(measured):
                checks[check_name] = judge("largest_error", Bounds(np.nan, 0.0, np.inf), tolerance, 0)
            continue
        values, ses = np.array(list(known.values())).T
        intervals = around(values, np.nan_to_num(ses, nan=np.inf), n_groups, tail)
        check = judge("largest_error", largest_bounds(values, intervals), tolerance, measured.run.duration_s)
        is_off = np.maximum(intervals[:, 0], -intervals[:, 1]) > check.tolerance
        culprits = ", ".join(
            f"{name} ({value:+.0%})" for name, value, off in zip(known, values, is_off, strict=True) if off
        )
        details = dict(zip(known, values.tolist(), strict=True))
        checks[check_name] = replace(check, details=details, culprits=culprits if check.verdict == FAIL else "")
    return checks


def _lacks_stretches(measured: Measurement) -> bool:
    return all(found.get("spectrum_hz") is None for found in measured.populations.values())


def _error(
    rule: PopulationRule, name: str, predicted: PopulationPrediction, measured: Measurement
) -> tuple[float, float] | None:
    """A population's relative error, with its standard error. None if it cannot be checked."""
    found, expected = measured.populations[name], predicted.populations[name]
    if (value := value_of(found, rule)) is None or np.isnan(value):
        return None
    place, size = (
        places_by_population(measured.model, measured.counted_neurons)[name],
        measured.model.population_slices[name],
    )
    n_counted, n_neurons, rate_hz = (
        place.stop - place.start,
        size.stop - size.start,
        value_of(found, POPULATION_RULES["rate"]),
    )
    if rule.key != "rate_hz" and rate_hz * n_counted * measured.run.duration_s < FEWEST_SPIKES:
        return None
    scale = max(value, {"rate_hz": _LEAST_RATE_HZ, "rate_sd_hz": _LEAST_SD * rate_hz}.get(rule.key, 1e-3))
    own_se = value_of(expected, rule, "_se") or 0.0
    # A part of a population stands for the whole as well as the spread of its rates allows.
    of_part = (
        value_of(found, POPULATION_RULES["rate_sd"])
        / max(rate_hz, _LEAST_RATE_HZ)
        * np.sqrt(1 / n_counted - 1 / n_neurons)
    )
    se = np.hypot(np.hypot(value_of(found, rule, "_se"), np.nan_to_num(own_se)) / scale, of_part)
    return float((np.nan_to_num(value_of(expected, rule)) - value) / scale), float(se)


def explained_rates(predicted: PopulationPrediction, measured: Measurement) -> float | None:
    """The share of the variance of the neurons' rates within their populations that the prediction explains.

    None unless it is for the model's own wiring, and the rates differ by more than their counting noise.
    """
    if predicted.rate_hz is None:
        return None
    missed = total = noise = 0.0
    for place in places_by_population(measured.model, measured.counted_neurons).values():
        if (rate_hz := measured.rate_hz[place]).size:
            missed += np.sum((rate_hz - predicted.rate_hz[measured.counted_neurons[place]]) ** 2)
            total, noise = total + np.var(rate_hz) * len(rate_hz), noise + np.sum(measured.rate_hz_se[place] ** 2)
    return min(float(1 - (missed - noise) / (total - noise)), 1.0) if total > 2 * noise else None
