"""Turns the fields that a stored class has in an earlier format into those of the present one."""

from typing import Any

import numpy as np

from ...sim.statistics import ERROR_KEYS, STATISTICS, SUFFIXES
from ..compare.estimates import POPULATION_KEYS, Estimates, with_errors_apart
from ..compare.populations import SOLE_POPULATION
from ..statistics.estimators import divide

_KEYS = (*STATISTICS, *ERROR_KEYS)
_RENAMED_IN_4 = {
    "$Prediction": {"all_variances": "count_variance"},
    "$Validation": {"classic": "baseline", "classic_checks": "baseline_checks"},
}


def migrated(tag: str, stored: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 3 and tag == "$Measurement":
        model = stored["model"]
        whole = stored["rate_hz"].shape[-1] == model.n_neurons
        stored = _with_estimates(stored | _variances(stored), model.window_ms, whole)
    if version < 3 and tag == "$SpikeStatistics":
        stored = _with_estimates(stored, stored["window_ms"], True)
    if version < 4:
        stored = {_RENAMED_IN_4.get(tag, {}).get(name, name): one for name, one in stored.items()}
        if "estimates" in stored:
            stored |= with_errors_apart(stored.pop("estimates"))
    return stored


def _variances(stored: dict[str, Any]) -> Estimates:
    """Return the count variances of a measurement in format 1 or 2, with their errors and intervals.

    Those formats store them as `all_variances` if the covariance is of a subset of the neurons. Otherwise they are the
    diagonal of the covariance.
    """
    if stored.get("all_variances") is not None:
        return {f"count_variance{suffix}": stored[f"all_variances{suffix}"] for suffix in SUFFIXES}
    return {
        "count_variance": np.einsum("...ii->...i", stored["count_covariance"]),
        "count_variance_se": np.einsum("...ii->...i", stored["count_covariance_se"]),
        "count_variance_ci": np.einsum("...iik->...ik", stored["count_covariance_ci"]),
    }


def _with_estimates(stored: dict[str, Any], window_ms: float, whole: bool) -> dict[str, Any]:
    """Convert the fields of format 1 or 2, which has one for each estimate, to `estimates` and `populations`.

    The statistics of the sole population are computed from those of the neurons. Their errors would need the spike
    counts, and so are None. `whole` says whether every neuron was measured.
    """
    rate_hz, covariance = stored["rate_hz"], stored["count_covariance"]
    summed_count = rate_hz.sum(axis=-1) * window_ms / 1000
    population = dict.fromkeys(POPULATION_KEYS) | {
        "rate_hz": rate_hz.mean(axis=-1),
        "rate_sd_hz": rate_hz.std(axis=-1),
        "fano_factor": divide(stored["count_variance"].sum(axis=-1), summed_count),
    }
    if whole and covariance is not None and covariance.shape[-1] == rate_hz.shape[-1]:
        population["population_fano_factor"] = divide(covariance.sum(axis=(-2, -1)), summed_count)
    others = {name: one for name, one in stored.items() if name not in _KEYS and not name.startswith("all_variances")}
    estimates = {name: one for name, one in stored.items() if name in _KEYS}
    return others | {"estimates": estimates, "populations": {SOLE_POPULATION: population}}
