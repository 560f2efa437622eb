"""Decoded trials, whether drawn from the theory or counted in spikes, and their scores."""

from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats, Indices
from ...scoring.behaviour import behaviour_curves, mean_by
from ...scoring.calibration import ece, probability_bin
from ...scoring.discrimination import auroc2, ties
from ...scoring.weighting import Levels, mean
from ...statistics.estimators import divide
from .stimulus_set import StimulusSet

_SCORES: dict[str, Any] = {"ece": ece, "auroc2": auroc2, "ties": ties}
_FEWEST_TRIALS = 10
"""A point of a figure has at least so many."""


class Decoded(NamedTuple):
    """One entry a trial."""

    stimulus: Indices
    choice: Indices
    correct: Floats
    confidence: Floats
    weights: Floats
    """With these, the stimuli count as often as the prior says."""

    @classmethod
    def of(cls, given: StimulusSet, stimulus: Indices, posterior: Floats, choice: Indices | None = None) -> "Decoded":
        """The confidence is in the `choice`, which by default is the likeliest answer."""
        choice = posterior.argmax(axis=1) if choice is None else choice
        weights = given.prior[stimulus] / np.bincount(stimulus)[stimulus]
        kept = np.flatnonzero(weights)
        correct = 1.0 * (choice == given.answer_of[stimulus])
        return cls(stimulus[kept], choice[kept], correct[kept], posterior[kept, choice[kept]], weights[kept])

    def scores(self, weights: Floats | None = None) -> dict[str, Any]:
        """Further `weights[..., trial]` give each score as many values."""
        weights = self.weights if weights is None else self.weights * weights
        outcomes = {"correct": weights * self.correct, "error": weights * (1 - self.correct)}
        return {
            "accuracy": mean(self.correct, weights),
            **{name: one(self.correct, self.confidence, weights) for name, one in _SCORES.items()},
            **{f"confidence_{name}": divide(one @ self.confidence, one.sum(axis=-1)) for name, one in outcomes.items()},
        }

    def calibration_noise(self) -> float:
        """The calibration error that these trials would show on average by chance, were the confidence exact."""
        variances = (self.weights / self.weights.sum()) ** 2 * self.confidence * (1 - self.confidence)
        return float(np.sqrt(2 / np.pi * Levels(probability_bin(self.confidence)).totals(variances)).sum())

    def opting_out(self, threshold: float, weights: Floats | None = None) -> dict[str, Any]:
        """The share of the trials below the threshold, and the accuracy of the others."""
        weights = self.weights if weights is None else self.weights * weights
        kept = weights * (self.confidence >= threshold)
        share = 1 - kept.sum(axis=-1) / weights.sum(axis=-1)
        return {"share": np.maximum(share, 0), "accuracy": divide(kept @ self.correct, kept.sum(axis=-1))}

    def surest_first(self) -> tuple[Floats, Floats, Floats]:
        """Each level of confidence from the highest down, the share of trials that reach it, and their accuracy."""
        levels = Levels(-self.confidence)
        kept = levels.totals(self.weights).cumsum()
        return -levels.values, kept / kept[-1], levels.totals(self.weights * self.correct).cumsum() / kept

    def curves(self, evidence: Floats) -> dict[str, Floats]:
        """The points of the figures, given the `evidence` of each stimulus."""
        correct, confidence, weights = self.correct, self.confidence, self.weights
        reliability = mean_by(Levels(probability_bin(confidence)), confidence, correct, True, weights)
        curves = behaviour_curves(correct, confidence, evidence[self.stimulus], response=self.choice, weights=weights)
        return {name: one[one[:, 4] >= _FEWEST_TRIALS] for name, one in (curves | {"reliability": reliability}).items()}
