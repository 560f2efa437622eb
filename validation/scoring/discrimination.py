"""How well confidence sorts good trials from bad ones. Only its order matters, so any scale will do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma

from ...sim.checks import Floats
from ..statistics.estimators import divide
from .weighting import Levels, or_ones, trial_vectors


class RiskCoverage(NamedTuple):
    coverage: Floats
    """The share of trials kept, one for each level of confidence from the highest down."""
    risk: Floats
    """The mean loss of those trials."""


def auroc2(correct: ArrayLike, confidence: ArrayLike, weights: Floats | None = None) -> Any:
    """The chance that a correct trial has more confidence than a wrong one; a tie counts half. NaN without both.

    >>> float(auroc2([1, 1, 1, 0, 0], [0.9, 0.8, 0.6, 0.7, 0.6]))
    0.75
    """
    right, wrong = _outcomes_by_level(correct, confidence, weights)
    wins = np.vecdot(right, wrong.cumsum(axis=-1) - wrong / 2)
    return divide(wins, right.sum(axis=-1) * wrong.sum(axis=-1))


def ties(correct: ArrayLike, confidence: ArrayLike, weights: Floats | None = None) -> Any:
    """The share of the pairs of a correct and a wrong trial that have the same confidence. NaN without both.

    A confidence that saturates has many, and they draw its AUROC toward 0.5.

    >>> float(ties([1, 1, 0, 0], [1.0, 1.0, 1.0, 0.6]))
    0.5
    """
    right, wrong = _outcomes_by_level(correct, confidence, weights)
    return divide(np.vecdot(right, wrong), right.sum(axis=-1) * wrong.sum(axis=-1))


def type2_roc(correct: ArrayLike, confidence: ArrayLike) -> tuple[Floats, Floats]:
    """The shares of wrong and of correct trials that reach each level of confidence, from (0, 0) to (1, 1)."""
    right, wrong = (np.append(0, one[::-1].cumsum()) for one in _outcomes_by_level(correct, confidence, None))
    return divide(wrong, wrong[-1]), divide(right, right[-1])


def _outcomes_by_level(correct: ArrayLike, confidence: ArrayLike, weights: Floats | None) -> tuple[Floats, Floats]:
    outcome, sureness = trial_vectors(correct=correct, confidence=confidence)
    levels, weights = Levels(sureness), or_ones(weights, outcome)
    return levels.totals(weights * outcome), levels.totals(weights * (1 - outcome))


def risk_coverage(loss: ArrayLike, confidence: ArrayLike) -> RiskCoverage:
    """The mean loss when only the surest trials are kept. For choices, `loss` is 1 - correct."""
    counts, losses = _losses_by_level(loss, confidence, None)
    return RiskCoverage(counts.cumsum() / counts.sum(), losses.cumsum() / counts.cumsum())


def aurc(loss: ArrayLike, confidence: ArrayLike, weights: Floats | None = None) -> float | Floats:
    """The area under risk against coverage: the mean, over k, of the mean loss of the k surest trials.

    Tied trials are averaged over all of their orders, which is a sum of harmonic numbers.
    """
    counts, losses = _losses_by_level(loss, confidence, weights)
    kept = counts.cumsum(axis=-1)
    level_loss = losses / np.where(counts > 0, counts, 1)
    harmonic = np.diff(digamma(kept + 1), axis=-1, prepend=digamma(1))
    return (losses.sum(axis=-1) + np.vecdot(losses.cumsum(axis=-1) - kept * level_loss, harmonic)) / kept[..., -1]


def _losses_by_level(loss: ArrayLike, confidence: ArrayLike, weights: Floats | None) -> tuple[Floats, Floats]:
    cost, sureness = trial_vectors(loss=loss, confidence=confidence)
    levels, weights = Levels(-sureness), or_ones(weights, cost)
    return levels.totals(weights), levels.totals(weights * cost)
