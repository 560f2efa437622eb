"""Estimates the statistics of decisions at a bound, with their errors, from the outcomes of the trials."""

import numpy as np

from ...sim.checks import Floats
from ...sim.decisions import decision_statistics
from ...sim.model.readout import Bound
from .estimators import TAIL, around, divide, jackknife_se, t_quantile, wilson_interval
from .grouping import MOST_GROUPS

_SHARES = ("probability", "undecided")
_TIMES = ("time_ms", "time_sd_ms", "time_quantiles_ms")
_N_GROUPS = MOST_GROUPS // 4
"""The jackknife of a quantile is only sound if it leaves out many trials at a time."""


def estimate_decision(times_ms: Floats, bound: Bound) -> dict[str, Floats]:
    """Return the statistics of the decisions, with their standard errors and intervals.

    `times_ms[trial, condition, row]` has the outcomes of independent trials, as `sim.decisions` defines them.
    """
    found, n_trials = decision_statistics(times_ms, bound), len(times_ms)
    for name in _SHARES:
        share = found[name]
        found[f"{name}_se"], found[f"{name}_ci"] = (
            np.sqrt(share * (1 - share) / n_trials),
            share_interval(share, n_trials),
        )
    groups = np.array_split(np.arange(n_trials), min(_N_GROUPS, n_trials))
    without_each = [decision_statistics(np.delete(times_ms, group, axis=0), bound) for group in groups]
    for name in _TIMES:
        se = jackknife_se(np.array([one[name] for one in without_each]))
        found[f"{name}_se"], found[f"{name}_ci"] = se, np.maximum(around(found[name], se, len(groups)), 0)
    return found


def share_interval(share: Floats, n_trials: int, tail: float = TAIL) -> Floats:
    return wilson_interval(share, np.full(np.shape(share), n_trials), t_quantile(n_trials, tail))


def mean_time_se(found: dict[str, Floats], n_trials: int) -> Floats:
    """The standard error of each mean reaction time, from all its trials. It is NaN with fewer than two."""
    return np.sqrt(divide(found["time_sd_ms"] ** 2, n_trials * found["probability"] - 1))
