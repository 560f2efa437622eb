"""How near confidence is to the probability of being correct."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import checks
from ...sim.checks import Floats
from .weighting import Levels, mean, or_ones, trial_vectors

BINS = 10
_EDGE_SLACK = 1e-6
"""A margin, in bin widths, so that 0.3 falls in the same bin whether typed, computed as 0.1 * 3, or held as float32."""


def _checked(correct: ArrayLike, confidence: ArrayLike) -> tuple[Floats, Floats]:
    outcome, probability = trial_vectors(correct=correct, confidence=confidence)
    checks.require("confidence", probability, (probability >= 0) & (probability <= 1), "from 0 to 1")
    return outcome, probability


def brier(correct: ArrayLike, confidence: ArrayLike, weights: Floats | None = None) -> Any:
    """The mean of (confidence - correct)^2."""
    outcome, probability = _checked(correct, confidence)
    return mean((probability - outcome) ** 2, weights)


def log_loss(correct: ArrayLike, confidence: ArrayLike, weights: Floats | None = None) -> float | Floats:
    """The mean of -ln(probability given to what happened). It is infinite if that was ever 0: nothing is clipped."""
    outcome, probability = _checked(correct, confidence)
    given = np.where(outcome == 1, probability, 1 - probability)
    finite_part = mean(-np.log(np.where(given > 0, given, 1)), weights)
    return finite_part + np.where(mean(1.0 * (given == 0), weights) > 0, np.inf, 0)


def probability_bin(probability: Floats, bins: int = BINS) -> Floats:
    """The number, from 0, of each value's bin among [0, 1/bins], (1/bins, 2/bins], ..."""
    return np.maximum(np.ceil(probability * bins - _EDGE_SLACK) - 1, 0)


def ece(
    correct: ArrayLike, confidence: ArrayLike, weights: Floats | None = None, *, bins: int = BINS
) -> float | Floats:
    """The expected calibration error: |mean confidence - accuracy| in bins of equal width, averaged over trials.

    >>> round(float(ece([1, 0], [0.92, 1.0])), 12)
    0.46
    """
    outcome, probability = _checked(correct, confidence)
    levels = Levels(probability_bin(probability, checks.whole_number("bins", bins, 1)))
    weights = or_ones(weights, outcome)
    return np.abs(levels.totals(weights * (probability - outcome))).sum(axis=-1) / weights.sum(axis=-1)
