"""Tolerances and verdicts. Each check is an equivalence test.

A correct theory misses by many standard errors once the run is long, and a short run hides anything. So
a check passes when the whole interval of the error is within the tolerance, fails when all of it is
outside, and is otherwise inconclusive.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np

from ..sim import checks
from .bounds import Bounds

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """How far a prediction may be from the spikes. Fix them before you look."""

    rate: float = 0.03
    """RMS error of the rates, as a share of the mean rate."""
    variance: float = 0.10
    """Median relative error of the count variances."""
    explained: float = 0.90
    """Least share of the pair correlations' mean square that is explained."""
    weak_correlation: float = 0.005
    """RMS error of the pair correlations, where they are too weak for `explained`."""
    choice: float = 0.03
    """Largest error of a choice probability."""
    angle_sd: float = 0.10
    """Largest relative error of an angle's SD."""
    coverage: float = 0.03
    """Largest distance from 0.9 of the share of trials inside an angle's predicted 90% interval."""

    def __post_init__(self) -> None:
        for item in fields(self):
            key = f"tolerance.{item.name}"
            value = checks.number(key, getattr(self, item.name))
            checks.require(key, value, 0 < value < 1, "a share between 0 and 1, such as 0.03 for 3%")
            object.__setattr__(self, item.name, value)


@dataclass(frozen=True, kw_only=True)
class Check:
    """One comparison. `value` and `interval` are an error, or for the measure `explained` a share."""

    measure: str
    value: float
    interval: tuple[float, float]
    tolerance: float
    verdict: str
    needed_duration_s: float | None = None
    """If inconclusive: roughly the simulated time that would decide, were `value` right."""
    details: dict[str, float] = field(default_factory=dict)


def overall(verdicts: Iterable[str]) -> str:
    seen = set(verdicts)
    return FAIL if FAIL in seen else PASS if seen == {PASS} else INCONCLUSIVE


def judge(measure: str, bounds: Bounds, tolerance: float, duration_s: float) -> Check:
    """The verdict on an error that must not exceed `tolerance`."""
    value, low, high = bounds
    verdict = PASS if high <= tolerance else FAIL if low > tolerance else INCONCLUSIVE
    needed = None
    if verdict == INCONCLUSIVE and np.isfinite([value, high]).all() and value != tolerance:
        needed = duration_s * (((high if value < tolerance else low) - value) / (tolerance - value)) ** 2
    return Check(
        measure=measure,
        value=value,
        interval=(low, high),
        tolerance=tolerance,
        verdict=verdict,
        needed_duration_s=needed,
    )
