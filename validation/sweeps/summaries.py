"""A statistic -> the single numbers that stand for it in a sweep, by column.

Each takes the statistic's name, its values with the conditions on a first axis, and their standard errors.
"""

import numpy as np

from ...sim.checks import Floats


def _mean(values: Floats) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if defined.size else np.nan


def mean(name: str, values: Floats, _: Floats) -> dict[str, float]:
    return {name: float(values.mean())}


def rates(name: str, values: Floats, _: Floats) -> dict[str, float]:
    return {name: float(values.mean()), "rate_sd_hz": values.std(axis=-1).mean()}


def pairs(name: str, values: Floats, se: Floats) -> dict[str, float]:
    """The RMS is corrected for sampling noise."""
    is_upper = ~np.tri(values.shape[-1], dtype=bool)
    values, se = values[..., is_upper], se[..., is_upper]
    return {name: _mean(values), f"{name}_rms": np.sqrt(np.maximum(_mean(values**2 - se**2), 0))}


def choices(name: str, values: Floats, _: Floats) -> dict[str, float]:
    each = {f"{name}_{k}": chance for k, chance in enumerate(values.mean(axis=0))}
    return {"confidence": values.max(axis=1).mean(), **each}


SUMMARIES = {
    "rate_hz": rates,
    "count_variance": mean,
    "correlation": pairs,
    "choice_probability": choices,
    "angle_sd_rad": mean,
}
"""A statistic that is not named here has no column."""
DRAWN = tuple("confidence" if summary is choices else name for name, summary in SUMMARIES.items())
"""The column of each that a sweep's report draws."""
