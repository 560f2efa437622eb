"""The checks of a population theory: each takes the population that is furthest off in one statistic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...mnn import Prediction
from ...sim.axes import SUMMED_WINDOW
from ...sim.statistics import POPULATION_STATISTICS
from ..statistics.bounds import largest_bounds
from ..statistics.estimators import around
from .evidence import UNDEFINED, Evidence, Limits
from .measurement import Measurement
from .populations import places_by_population
from .verdicts import FAIL, Check, judge

FEWEST_SPIKES = 1000
"""A population with fewer is checked in its rate alone."""
SUMMED = "population_fano_factor_by_window"
"""This curve is checked in one of its windows."""
_LEAST_RATE_HZ = 0.1
_LEAST_SD = 0.2
"""Errors are shares of the measured value, or of these if that is smaller. The second is a share of the rate."""


def value_of(found: Mapping[str, Any], statistic: str, suffix: str = "") -> Any:
    """The value that is checked. It is None if the population lacks the statistic."""
    values = found.get(statistic + suffix)
    return values[SUMMED_WINDOW] if values is not None and statistic == SUMMED else values


def worst(statistic: str, evidence: Evidence, predicted: Prediction, limits: Limits) -> Check | None:
    """The intervals hold the sampling error of the spikes and that of the theory."""
    measured, tolerance, n_groups = evidence.measured, limits["largest_error"], evidence.samples[0].n_groups
    if all(one.get(statistic) is None for one in predicted.populations.values()):
        return None
    errors = {name: _error(statistic, name, predicted, measured) for name in measured.populations}
    if not (known := {name: one for name, one in errors.items() if one is not None}):
        lacks_stretches = statistic in ("cv", SUMMED) and not evidence.interim.stretches
        return judge("largest_error", UNDEFINED, tolerance, 0) if lacks_stretches else None
    n_groups = max(min(n_groups, len(evidence.interim.stretches or ()) or n_groups), 2)
    tail = evidence.risk / 2 / (len(POPULATION_STATISTICS) * len(measured.populations))
    values, ses = np.array(list(known.values())).T
    intervals = around(values, np.nan_to_num(ses, nan=np.inf), n_groups, tail)
    check = judge("largest_error", largest_bounds(values, intervals), tolerance, measured.run.duration_s)
    details = dict(zip(known, values.tolist(), strict=True))
    is_off = np.maximum(intervals[:, 0], -intervals[:, 1]) > tolerance
    culprits = ", ".join(f"{name} ({details[name]:+.0%})" for name, off in zip(known, is_off, strict=True) if off)
    return replace(check, details=details, culprits=culprits if check.verdict == FAIL else "")


def _error(statistic: str, name: str, predicted: Prediction, measured: Measurement) -> tuple[float, float] | None:
    """A population's relative error, with its standard error. It is None if it cannot be checked."""
    found, expected = measured.populations[name], predicted.populations[name]
    if (value := value_of(found, statistic)) is None or np.isnan(value):
        return None
    place, part = places_by_population(measured.model, measured.neurons)[name], measured.model.population_slices[name]
    n_counted, rate_hz = place.stop - place.start, found["rate_hz"]
    if statistic != "rate_hz" and rate_hz * n_counted * measured.run.duration_s < FEWEST_SPIKES:
        return None
    scale = max(value, {"rate_hz": _LEAST_RATE_HZ, "rate_sd_hz": _LEAST_SD * rate_hz}.get(statistic, 1e-3))
    own_se = np.nan_to_num(value_of(expected, statistic, "_se") or 0.0)
    # A part of a population stands for the whole as well as the spread of its rates allows.
    of_part = found["rate_sd_hz"] / max(rate_hz, _LEAST_RATE_HZ) * np.sqrt(1 / n_counted - 1 / (part.stop - part.start))
    se = np.hypot(np.hypot(value_of(found, statistic, "_se"), own_se) / scale, of_part)
    return float((np.nan_to_num(value_of(expected, statistic)) - value) / scale), float(se)


def explained_rates(predicted: Prediction, measured: Measurement) -> float | None:
    """The share of the variance of the neurons' rates within their populations that the prediction explains.

    None unless it is for the model's own wiring, and the rates differ by more than their counting noise.
    """
    if predicted.rate_hz is None:
        return None
    missed = total = noise = 0.0
    for place in places_by_population(measured.model, measured.neurons).values():
        if (rate_hz := measured.rate_hz[place]).size:
            missed += np.sum((rate_hz - predicted.rate_hz[measured.neurons[place]]) ** 2)
            total, noise = total + np.var(rate_hz) * len(rate_hz), noise + np.sum(measured.rate_hz_se[place] ** 2)
    return min(float(1 - (missed - noise) / (total - noise)), 1.0) if total > 2 * noise else None
