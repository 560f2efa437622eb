"""Sums up each statistic in the single numbers that are the columns of a sweep.

Each function in SUMMARIES takes the statistic's name, its values with the conditions on a first axis, and their
standard errors.
"""

from collections.abc import Collection, Mapping

import numpy as np

from ...sim.checks import Floats
from ..statistics.estimators import divide


def _mean(values: Floats) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if defined.size else np.nan


def mean(name: str, values: Floats, _: Floats) -> dict[str, float]:
    return {name: float(values.mean())}


def rates(name: str, values: Floats, _: Floats) -> dict[str, float]:
    return {name: float(values.mean()), "rate_sd_hz": values.std(axis=-1).mean()}


def pairs(name: str, values: Floats, se: Floats) -> dict[str, float]:
    """Return the mean and the RMS over all pairs of different neurons. The RMS is corrected for sampling noise."""
    is_upper = ~np.tri(values.shape[-1], dtype=bool)
    values, se = values[..., is_upper], se[..., is_upper]
    return {name: _mean(values), f"{name}_rms": np.sqrt(np.maximum(_mean(values**2 - se**2), 0))}


def choices(name: str, values: Floats, _: Floats) -> dict[str, float]:
    each = {f"{name}_{k}": chance for k, chance in enumerate(values.mean(axis=0))}
    return {"confidence": values.max(axis=1).mean(), **each}


def decisions(found: Mapping[str, Floats]) -> dict[str, float]:
    """Return the share of each choice and of undecided trials, and the mean reaction time, over all conditions."""
    shares = found["probability"]
    each = {f"decision_probability_{k}": chance for k, chance in enumerate(shares.mean(axis=0))}
    time_ms = divide(np.nansum(shares * found["time_ms"]), shares.sum())
    return {**each, "undecided": found["undecided"].mean(), "reaction_time_ms": float(time_ms)}


SUMMARIES = {
    "rate_hz": rates,
    "count_variance": mean,
    "correlation": pairs,
    "choice_probability": choices,
    "angle_sd_rad": mean,
}
"""The function that sums up each statistic. A statistic that is not named here has no column."""
_DRAWN_CHOICES = 3


def drawn_columns(columns: Collection[str]) -> list[str]:
    """Return the columns that a sweep's report draws. Of two choices only the first is drawn, and of more, three."""

    def first_choices(name: str) -> list[str]:
        return [f"{name}_{k}" for k in range(_DRAWN_CHOICES if f"{name}_2" in columns else 1)]

    of_counts = ["confidence" if summary is choices else name for name, summary in SUMMARIES.items()]
    of_bound = [*first_choices("decision_probability"), "undecided", "reaction_time_ms"]
    return [*of_counts, *first_choices("choice_probability"), *of_bound]
