"""The fixed point that a flow leads to."""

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
        """The image of the state, less the state."""

    @property
    def ends_search(self) -> bool:
        """Whether it is a fixed point, or has run away."""


_Point = TypeVar("_Point", bound=Point)


def follow(
    evaluate: Callable[[Floats], _Point], jacobian: Callable[[_Point], Any], point: _Point, step: float = 0.3
) -> _Point:
    """Follow d state / dt = mismatch from `point` to rest, in implicit steps that grow into Newton's.

    Following the flow, where Newton's method would jump, finds the fixed point that the start leads to. No entry of
    the state is negative.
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
