"""Verdicts. Each check is an equivalence test.

A test of significance would not do: even a good theory misses by many standard errors once the run is long, and a short
run hides any error. So a check passes when the whole confidence interval of the error is within the tolerance, fails
when all of it is outside, and is otherwise inconclusive.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..statistics.bounds import Bounds

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"


@dataclass(frozen=True, kw_only=True)
class Check:
    """One comparison of a predicted statistic with the spikes.

    `value` is the error and `interval` its confidence bounds. For the measure `explained`, both are the share of the
    correlations that the prediction explains.
    """

    measure: str
    value: float
    interval: tuple[float, float]
    tolerance: float
    """The largest error that passes, or for the measure `explained` the least share."""
    verdict: str
    """`pass`, `fail` or `inconclusive`."""
    needed_duration_s: float | None = None
    """If the check is inconclusive, roughly the simulated time that would decide it, were `value` the true error."""
    details: dict[str, float] = field(default_factory=dict)
    """Further figures by name, such as the noise ceiling or each population's error."""
    culprits: str = ""
    """If the check failed, the neurons, populations or rows of the readout that are off."""


def overall(verdicts: Iterable[str]) -> str:
    seen = set(verdicts)
    return FAIL if FAIL in seen else PASS if seen == {PASS} else INCONCLUSIVE


def verdict_of(checks: Mapping[str, Check]) -> str:
    return overall(check.verdict for check in checks.values())


def controlled(verdict: str, of_control: str | None) -> str:
    """Return the verdict, but turn a pass into inconclusive if there is a negative control that did not fail."""
    return INCONCLUSIVE if verdict == PASS and of_control not in (None, FAIL) else verdict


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
