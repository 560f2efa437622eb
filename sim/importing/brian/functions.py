"""Gives the functions in Brian2's code a form that takes NumPy arrays."""

from collections.abc import Callable
from typing import Any

import brian2
import numpy as np
from scipy.special import exprel

from ...checks import Floats
from ..draft import unsupported

BUILT_IN: dict[str, Callable[..., Any]] = {
    "int_": lambda value: np.trunc(np.asarray(value, np.float64)),
    "clip": np.clip,
    "held": lambda time, interval: np.floor(time / interval + 1e-9) * interval,
    "timestep": lambda time, step: np.floor(time / step + 1e-3),
    "exprel": exprel,
}
"""The functions that SymPy cannot translate by itself."""


def numpy_form(name: str, function: brian2.Function, group: brian2.Group) -> Callable[..., Any]:
    """Return a TimedArray, or a function of the user's, as Brian2's NumPy target would evaluate it in `group`."""
    if not function.stateless:
        advice = "if it depends on its arguments alone, put `@implementation('numpy', discard_units=True)` above it"
        raise unsupported(f"the function {name}, which may be random or have a state,", group.name, advice=advice)
    try:
        code = function.implementations["numpy"].get_code(group)
    except KeyError:
        raise unsupported(f"the function {name}, which has no form in Python,", group.name) from None

    def evaluate(*arguments: Floats) -> Any:
        try:
            if isinstance(function, brian2.TimedArray):
                time_s, *column = arguments
                return code(time_s, *(np.asarray(one, np.int64) for one in column))
            return code(*arguments)
        except Exception as error:  # the user's code may raise anything
            advice = f"it is given arrays of floating-point numbers, also for the time, and raised {error!r:.200}"
            raise unsupported(f"the function {name}", group.name, advice=advice) from None

    return evaluate
