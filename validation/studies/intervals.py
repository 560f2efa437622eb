"""The studies' findings as values with 95% intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...sim.checks import Floats
from ..statistics.bootstrap import Interval, bootstrap
from ..statistics.estimators import LEVEL, standard_error, t_quantile, wilson_interval

RESAMPLES = 400


def finding(interval: Interval) -> dict[str, Any]:
    return {"value": interval.value, "ci": tuple(interval.ci)}


def share_of(outcomes: Any) -> dict[str, Any]:
    value = np.mean(outcomes) if len(outcomes) else np.nan
    return {
        "value": value,
        "ci": tuple(wilson_interval(value, np.array(max(len(outcomes), 1)), ndtri((1 + LEVEL) / 2))),
    }


def over_trials(statistic: Callable[..., Any], *columns: Any) -> dict[str, Any]:
    return finding(bootstrap(statistic, *columns, resamples=RESAMPLES))


def over_seeds(values: Any) -> dict[str, Any]:
    """Return the mean over seeds and its 95% t interval, leaving out the seeds whose value is not finite."""
    by_seed: Floats = np.asarray(values, np.float64)
    defined = by_seed[np.isfinite(by_seed)]
    mean, half = defined.mean() if len(defined) else np.nan, np.nan
    if len(defined) > 1:
        half = t_quantile(len(defined), (1 - LEVEL) / 2) * float(standard_error(defined))
    return {"value": mean, "ci": (mean - half, mean + half), "by_seed": by_seed}
