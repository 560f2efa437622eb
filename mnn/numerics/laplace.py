"""A function's value at one time, from its Laplace transform, by Euler summation (Abate and Whitt 1995)."""

import math
from typing import Any

import numpy as np

from ...sim.checks import Complexes, Floats

FEWEST_TERMS = 24
_DAMPING = 16.0
"""Sets the aliasing error, which is exp(-_DAMPING) times the function's value at three times the time."""
_EULER = np.array([math.comb(11, k) for k in range(12)]) / 2**11


def nodes(n_terms: int, time: float | Floats) -> Any:
    """Return the values of the Laplace variable at which `inverse` needs the transform, as `[term, time]`."""
    return (_DAMPING / 2 + 1j * np.pi * np.arange(n_terms)[:, None]) / time


def inverse(transform: Complexes, time: float | Floats) -> Floats:
    """The inverse Laplace transform at that time, from the transform's values at the `nodes`.

    >>> round(inverse(1 / (1 + nodes(FEWEST_TERMS, 2.0)), 2.0).item(), 5), round(math.exp(-2), 5)
    (0.13534, 0.13534)
    """
    terms = (-1.0) ** np.arange(len(transform))[:, None] * transform.real
    terms[0] /= 2
    return math.exp(_DAMPING / 2) / time * (_EULER @ np.cumsum(terms, axis=0)[-len(_EULER) :])
