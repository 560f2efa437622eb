"""The checks of the populations' statistics: each takes the population that is furthest off in one statistic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...mnn import PopulationPrediction, Prediction
from ...mnn.results.doubts import LEAST_RATE_HZ, LEAST_SD
from ...sim.axes import SUMMED_WINDOW
from ...sim.checks import Floats
from ...sim.statistics import POPULATION_STATISTICS
from ..statistics.bounds import largest_bounds
from ..statistics.estimators import around
from .evidence import UNDEFINED, Evidence, Limits
from .measurement import Measurement
from .populations import places_by_population
from .verdicts import FAIL, Check, judge

FEWEST_SPIKES = 1000
"""A population with fewer spikes than this is checked in its rate alone."""
FEWEST_STRETCHES = 8
"""With fewer stretches than this, a theory of single neurons is judged without its CVs."""
SUMMED = "population_fano_factor_by_window"
"""The Fano factor of the summed count against the window's length. It is checked at `SUMMED_WINDOW` alone."""
_WIRING_SDS = 2
"""Besides the tolerance, one random wiring may differ from the mean over all wirings by this many SDs."""
_SCATTER = {"rate_hz": "rate_scatter", "rate_sd_hz": "rate_scatter", SUMMED: "population_fano_factor_scatter"}


def value_of(found: Mapping[str, Any], statistic: str, suffix: str = "") -> Any:
    """Return the value that is checked, from one population's statistics, or None if the population lacks it."""
    values = found.get(statistic + suffix)
    return values[SUMMED_WINDOW] if values is not None and statistic == SUMMED else values


class _Error(NamedTuple):
    """A population's relative error, with the standard errors of the spikes and of the theory."""

    value: float
    se: float
    own_se: float
    allowance: float
    is_ratio: bool
    """Whether the error is relative to the measured value, and not to a floor."""


def _intervals(errors: Floats, ses: Floats, are_ratios: Floats, n_groups: int, tail: float) -> Floats:
    """Return the confidence intervals `[population, 2]` of relative errors.

    An error that is relative to the measured value is a ratio, so its interval is symmetric in the logarithm.
    """
    of_ratios = (1 + errors)[:, None] * np.exp(np.minimum(around(0.0, ses, n_groups, tail), 50)) - 1
    return np.where(are_ratios[:, None], of_ratios, around(errors, ses, n_groups, tail))


def worst(statistic: str, evidence: Evidence, predicted: Prediction, limits: Limits) -> Check | None:
    """Check one statistic in the population whose relative error is largest.

    A pass says that the predicted number is within the tolerance. A failure says that the theory is wrong, so it also
    allows for the theory's own sampling error.
    """
    measured, tolerance, n_groups = evidence.measured, limits["largest_error"], evidence.samples[0].n_groups
    if all(one.get(statistic) is None for one in predicted.populations.values()):
        return None
    errors = {name: _error(statistic, name, predicted, measured) for name in measured.populations}
    needs_stretches = statistic in ("cv", SUMMED)
    if not (known := {name: one for name, one in errors.items() if one is not None}):
        is_open = needs_stretches and not evidence.interim.stretches
        return judge("largest_error", UNDEFINED, tolerance, 0) if is_open else None
    n_groups = max(min(n_groups, len(evidence.interim.stretches or ()) or n_groups), 2)
    errors, ses, own_ses, allowances, are_ratios = np.nan_to_num(np.array(list(known.values())).T, nan=np.inf)
    values = np.sign(errors) * np.maximum(abs(errors) - allowances, 0.0)
    is_of_populations = isinstance(predicted, PopulationPrediction)
    tail = evidence.fail_risk / len(POPULATION_STATISTICS) if is_of_populations else evidence.fail_tail
    alone = _intervals(errors, ses, are_ratios, n_groups, evidence.pass_tail)
    together = _intervals(values, np.hypot(ses, own_ses), are_ratios, n_groups, tail / len(measured.populations))
    highest = np.maximum(abs(alone).max(axis=1) - allowances, 0.0).max()
    bounds = largest_bounds(values, together)._replace(high=float(highest))
    check = judge("largest_error", bounds, tolerance, measured.run.duration_s)
    details = dict(zip(known, errors.tolist(), strict=True))
    is_off = np.maximum(together[:, 0], -together[:, 1]) > tolerance
    culprits = ", ".join(f"{name} ({details[name]:+.0%})" for name, off in zip(known, is_off, strict=True) if off)
    return replace(check, details=details, culprits=culprits if check.verdict == FAIL else "")


def of_single_neurons(statistic: str, evidence: Evidence, predicted: Prediction, limits: Limits) -> Check | None:
    """Apply `worst` to a theory of single neurons, if the network is stationary and every neuron was counted.

    With a single population only the CV is checked, since the checks of the neurons' rates and variances already bound
    the other statistics.
    """
    model, is_whole = evidence.model, len(evidence.counted) == evidence.model.n_neurons
    if model.protocol is not None or not is_whole or predicted.model.population_slices != model.population_slices:
        return None
    if statistic == "cv" and len(evidence.interim.stretches or ()) < FEWEST_STRETCHES:
        return None
    if statistic != "cv" and len(model.population_slices) == 1:
        return None
    return worst(statistic, evidence, predicted, limits)


def _error(statistic: str, name: str, predicted: Prediction, measured: Measurement) -> _Error | None:
    """Return the relative error of the population `name`, or None if the statistic cannot be checked there."""
    found, expected = measured.populations[name], predicted.populations[name]
    value, foreseen = value_of(found, statistic), value_of(expected, statistic)
    if value is None or np.isnan(value) or foreseen is None or (statistic == "cv" and np.isnan(foreseen)):
        return None
    place, part = places_by_population(measured.model, measured.neurons)[name], measured.model.population_slices[name]
    n_counted, rate_hz = place.stop - place.start, found["rate_hz"]
    if statistic != "rate_hz" and rate_hz * n_counted * measured.run.duration_s < FEWEST_SPIKES:
        return None
    scale = max(value, {"rate_hz": LEAST_RATE_HZ, "rate_sd_hz": LEAST_SD * rate_hz}.get(statistic, 1e-3))
    own_se = np.nan_to_num(value_of(expected, statistic, "_se") or 0.0)
    # If only some neurons were counted, their mean has a sampling error, which grows with the spread of the rates.
    of_part = found["rate_sd_hz"] / max(rate_hz, LEAST_RATE_HZ) * np.sqrt(1 / n_counted - 1 / (part.stop - part.start))
    se = np.hypot(value_of(found, statistic, "_se") / scale, of_part)
    allowance = _WIRING_SDS * expected.get(_SCATTER.get(statistic), 0.0)
    return _Error((np.nan_to_num(foreseen) - value) / scale, se, own_se / scale, allowance, scale == value)


def explained_rates(predicted: Prediction, measured: Measurement) -> float | None:
    """Return the share of the variance of the neurons' rates within their populations that the prediction explains.

    Return None unless the prediction is for the model's own wiring, and the rates differ by more than counting noise.
    """
    if predicted.rate_hz is None:
        return None
    missed = total = noise = 0.0
    for place in places_by_population(measured.model, measured.neurons).values():
        if (rate_hz := measured.rate_hz[place]).size:
            missed += np.sum((rate_hz - predicted.rate_hz[measured.neurons[place]]) ** 2)
            total, noise = total + np.var(rate_hz) * len(rate_hz), noise + np.sum(measured.rate_hz_se[place] ** 2)
    return min(float(1 - (missed - noise) / (total - noise)), 1.0) if total > 2 * noise else None
