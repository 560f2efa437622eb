"""Finds a fixed point by following the dynamics that lead to it."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy.linalg import blas

from ...sim.checks import Floats
from .matrices import solve_shifted

_MOST_STEPS = 200


class Point(Protocol):
    @property
    def state(self) -> Floats: ...

    @property
    def mismatch(self) -> Floats:
        """The image of the state under the map, less the state."""

    @property
    def ends_search(self) -> bool:
        """Whether the state is a fixed point, or has run away."""


_Point = TypeVar("_Point", bound=Point)


def follow(
    evaluate: Callable[[Floats], _Point], jacobian: Callable[[_Point], Any], point: _Point, step: float = 0.3
) -> _Point:
    """Follow d state / dt = mismatch from `point` until it settles, and return the last point.

    The steps are implicit, and grow until they are Newton steps. Newton's method alone could jump to any fixed point,
    whereas this finds the one that the start leads to. The state's entries are kept at 0 or above.
    """
    for _ in range(_MOST_STEPS):
        if point.ends_search:
            break
        change = solve_shifted(jacobian(point), 1 + 1 / step, point.mismatch)
        trial = evaluate(np.fmin(np.fmax(point.state + change, 0.0), 1e6))
        surprise = blas.dnrm2(trial.mismatch - change / step) / blas.dnrm2(point.mismatch)
        if surprise < 0.5 or step < 1e-3:
            point, step = trial, min(step * (8 if surprise < 0.1 else 2), 1e12)
        else:
            step = min(step, 100) / 4
    return point
