"""Which points of a sweep of theories are also checked on spikes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.errors import InputError
from .design import flattened

DOUBTED = "doubted"


def chosen_points(check: Any, points: Sequence[dict[str, Any]]) -> list[bool]:
    """Return, for each point, whether it may be simulated.

    `check` is a share of the points, a list of points, or DOUBTED. With DOUBTED all are chosen here, and each is later
    simulated only if a prediction for it is not trusted.
    """
    if isinstance(check, str) and check.strip().lower() == DOUBTED:
        return [True] * len(points)
    if type(check) in (int, float) and 0 < check <= 1:
        ranks = np.random.default_rng(0).permutation(len(points))
        return (ranks < math.ceil(check * len(points))).tolist()
    if not isinstance(check, list) or not check or not all(isinstance(one, dict) and one for one in check):
        raise InputError(
            f'check is {check!r:.60}, but must be "{DOUBTED}", a share of the points such as 0.1, or a list of points '
            "such as [{ g = 5 }]"
        )
    return np.any([_matches(k, dict(flattened(one, "check", "")), points) for k, one in enumerate(check)], 0).tolist()


def _matches(k: int, wanted: dict[str, Any], points: Sequence[dict[str, Any]]) -> list[bool]:
    """Return whether each point has the values `wanted` by `check[k]`. A field that is left out may have any value."""
    for key in wanted:
        checks.require_known(f"field in check[{k}]:", key, points[0])
    found = [all(_is_same(point[key], value) for key, value in wanted.items()) for point in points]
    if not any(found):
        named = ", ".join(f"{key} = {value}" for key, value in wanted.items())
        raise InputError(f"check[{k}] asks for {named}, but the sweep has no such point")
    return found


def _is_same(level: Any, value: Any) -> bool:
    """Whether `value` names this level. A number may be given with just the four digits that the report shows."""
    are_numbers = type(level) in (int, float) and type(value) in (int, float)
    return level == value or (are_numbers and float(f"{level:.4g}") == value)
