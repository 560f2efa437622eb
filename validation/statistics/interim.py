"""The level at which each of several interim analyses tests, so that all together keep a given risk.

Every analysis has the same level (Pocock 1977). Successive analyses share most of their data, so that level is
well above the risk divided by their number.
"""

from functools import cache

import numpy as np

_POINTS, _LOWEST = 100, -5.0
"""The grid of the standardised estimate: its number of cells, and its lower end in standard errors from the mean.

Its upper end is the boundary at which an analysis stops the run.
"""


@cache
def pocock_tail(risk: float, sizes: tuple[int, ...]) -> float:
    """Return the probability with which a confidence bound may miss at each analysis, for an overall `risk`.

    `risk` is the probability that the bound misses at any of the analyses, and `sizes` are their numbers of trials.
    Pocock's table has 0.0079 for five equally spaced analyses:

    >>> round(pocock_tail(0.025, (1, 2, 3, 4, 5)), 4)
    0.0079
    """
    from scipy.optimize import brentq  # slow to import, and a prediction's tables load this module
    from scipy.special import ndtri

    if len(sizes) == 1:
        return risk
    return float(brentq(lambda tail: _chance_to_cross(-ndtri(tail), sizes) - risk, risk / len(sizes) / 2, risk))


def _chance_to_cross(boundary: float, sizes: tuple[int, ...]) -> float:
    """Return the probability that the standardised estimate exceeds `boundary` at any of the analyses.

    The estimate's density is carried from each analysis to the next (Armitage, McPherson and Rowe 1969).
    """
    from scipy.special import ndtr

    edges = np.linspace(_LOWEST, boundary, _POINTS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    masses, crossed = np.diff(ndtr(edges)), ndtr(-boundary)
    for shared in np.divide(sizes[:-1], sizes[1:]):
        below = ndtr((edges[:, None] - np.sqrt(shared) * centres) / np.sqrt(1 - shared))
        masses, crossed = np.diff(below @ masses), crossed + (1 - below[-1]) @ masses
    return float(crossed)
