"""How well the uncertainty of a continuous report follows the size of its error."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ...sim import checks
from ...sim.checks import Floats
from ..statistics.estimators import divide
from .weighting import Levels, mean, or_ones, trial_vectors

_ROUNDING = 1e-13
"""An SD below this share of the mean is due to rounding, and the values are taken as constant."""


def wrap(error: Floats, period: float) -> Floats:
    """The difference of two angles, taken the short way round."""
    return error - period * np.round(error / period)


def error_uncertainty_r(error: ArrayLike, uncertainty: ArrayLike, weights: Floats | None = None) -> float | Floats:
    """Pearson's r of |error| with uncertainty. NaN if either is constant."""
    signed, doubt = trial_vectors(error=error, uncertainty=uncertainty)
    return _pearson(np.abs(signed), doubt, or_ones(weights, doubt))


def error_uncertainty_rank_r(error: ArrayLike, uncertainty: ArrayLike, weights: Floats | None = None) -> float | Floats:
    """Spearman's r of |error| with uncertainty; tied values share their mean rank. NaN if either is constant."""
    signed, doubt = trial_vectors(error=error, uncertainty=uncertainty)
    weights = or_ones(weights, doubt)
    return _pearson(Levels(np.abs(signed)).ranks(weights), Levels(doubt).ranks(weights), weights)


def _pearson(x: Floats, y: Floats, weights: Floats) -> float | Floats:
    share = weights / weights.sum(axis=-1, keepdims=True)
    (x, x_spread), (y, y_spread) = _centred(x, share), _centred(y, share)
    return np.clip(divide(np.vecdot(share * x, y), x_spread * y_spread), -1, 1)


def _centred(values: Floats, share: Floats) -> tuple[Floats, Floats]:
    centre = np.vecdot(share, values)
    deviation = values - centre[..., None]
    shift = np.vecdot(share, deviation)  # what rounding left of the mean
    spread = np.sqrt(np.maximum(np.vecdot(share * deviation, deviation) - shift**2, 0))
    return deviation, np.where(spread > _ROUNDING * np.abs(centre), spread, 0)


def r_ceiling(sd: ArrayLike, weights: Floats | None = None) -> Any:
    """The r that is expected if each error is Gaussian with exactly its stated SD. NaN if every SD is 0.

    It is sqrt(2/pi) k / sqrt(1 + k^2 - 2/pi), where k is the coefficient of variation of `sd` over trials.

    >>> round(float(r_ceiling([0.7, 1.3])), 2)
    0.36
    """
    (stated,) = trial_vectors(sd=sd)
    weights = or_ones(weights, stated)
    k = divide(_centred(stated, weights / weights.sum(axis=-1, keepdims=True))[1], mean(stated, weights))
    return k * np.sqrt(2 / np.pi / (1 + k**2 - 2 / np.pi))


def coverage(error: ArrayLike, sd: ArrayLike, weights: Floats | None = None, *, level: float = 0.95) -> float | Floats:
    """The share of errors inside the central Gaussian interval that should hold `level` of them."""
    signed, stated = trial_vectors(error=error, sd=sd)
    checks.require("level", level, 0 < level < 1, "between 0 and 1")
    return mean(1.0 * (np.abs(signed) <= ndtri((1 + level) / 2) * stated), weights)
