"""Finds the points that the figures of scores show. They are few, so a saved result does not grow with the table."""

import numpy as np

from ...sim.checks import Floats
from .behaviour import behaviour_curves, mean_by
from .calibration import BINS, probability_bin
from .continuous import coverage
from .discrimination import risk_coverage, type2_roc
from .scales import quantile_bin
from .trials import ScoredTrials
from .weighting import Levels

_MOST_POINTS = 200


def curves_of(trials: ScoredTrials) -> dict[str, Floats]:
    curves = {} if trials.scale.kind == "none" else _of_confidence(trials)
    if trials.task == "choice":
        confidence = None if trials.scale.kind == "none" else trials.confidence
        response = None if trials.labels is None else trials.labels[:, 1]
        curves |= behaviour_curves(trials.outcome, confidence, trials.evidence, trials.time, response=response)
    return curves


def _of_confidence(trials: ScoredTrials) -> dict[str, Floats]:
    loss = 1 - trials.outcome if trials.task == "choice" else trials.outcome
    curves = {"by_confidence": _by_confidence(trials), "risk_coverage": _few(*risk_coverage(loss, trials.confidence))}
    if trials.task == "choice" and 0 < trials.outcome.mean() < 1:
        curves["type2_roc"] = _few(*type2_roc(trials.outcome, trials.confidence))
    if trials.task == "continuous" and trials.scale.kind == "sd":
        levels = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.68, 0.8, 0.9, 0.95, 0.99)
        curves["coverage"] = np.array(
            [(one, coverage(trials.outcome, -trials.confidence, level=one)) for one in levels]
        )
    return curves


def _few(x: Floats, y: Floats) -> Floats:
    picks = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(np.intp)
    return np.stack([x[picks], y[picks]], axis=1)


def _by_confidence(trials: ScoredTrials) -> Floats:
    """Return the curve of the outcome against confidence, with one row a bin.

    A row has the mean confidence (or uncertainty), the mean outcome, the ends of its interval, and the number of
    trials.
    """
    if trials.scale.kind == "probability":
        bins = Levels(probability_bin(trials.confidence))
    else:
        bins = Levels(quantile_bin(trials.confidence, BINS) if trials.scale.ratings is None else trials.confidence)
    stated = -trials.confidence if trials.scale.kind in ("uncertainty", "sd") else trials.confidence
    points = mean_by(bins, stated, trials.outcome, is_share=trials.task == "choice")
    points[:, 2] = np.maximum(points[:, 2], 0)
    return points
