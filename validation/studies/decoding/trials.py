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
"""A point of a figure is left out if it rests on fewer trials than this."""


class Decoded(NamedTuple):
    """Decoded trials. Each field has one entry for each trial."""

    stimulus: Indices
    choice: Indices
    correct: Floats
    confidence: Floats
    weights: Floats
    """The weights that make each stimulus count in proportion to its prior."""

    @classmethod
    def of(cls, given: StimulusSet, stimulus: Indices, posterior: Floats, choice: Indices | None = None) -> "Decoded":
        """Build the trials from `posterior[trial, answer]`.

        The confidence is the posterior probability of `choice`, which by default is the likeliest answer.
        """
        choice = posterior.argmax(axis=1) if choice is None else choice
        weights = given.prior[stimulus] / np.bincount(stimulus)[stimulus]
        kept = np.flatnonzero(weights)
        correct = 1.0 * (choice == given.answer_of[stimulus])
        return cls(stimulus[kept], choice[kept], correct[kept], posterior[kept, choice[kept]], weights[kept])

    def scores(self, weights: Floats | None = None) -> dict[str, Any]:
        """Return the accuracy, the ECE, the type-2 AUROC, its ties, and the mean confidence when right and when wrong.

        `weights[..., trial]` multiply the trials' own weights, and each score then has their leading axes.
        """
        weights = self.weights if weights is None else self.weights * weights
        outcomes = {"correct": weights * self.correct, "error": weights * (1 - self.correct)}
        return {
            "accuracy": mean(self.correct, weights),
            **{name: one(self.correct, self.confidence, weights) for name, one in _SCORES.items()},
            **{f"confidence_{name}": divide(one @ self.confidence, one.sum(axis=-1)) for name, one in outcomes.items()},
        }

    def calibration_noise(self) -> float:
        """Return the ECE that these trials would show on average by chance, if the confidence were calibrated."""
        variances = (self.weights / self.weights.sum()) ** 2 * self.confidence * (1 - self.confidence)
        return float(np.sqrt(2 / np.pi * Levels(probability_bin(self.confidence)).totals(variances)).sum())

    def opting_out(self, threshold: float, weights: Floats | None = None) -> dict[str, Any]:
        """The share of the trials below the threshold, and the accuracy of the others."""
        weights = self.weights if weights is None else self.weights * weights
        kept = weights * (self.confidence >= threshold)
        share = 1 - kept.sum(axis=-1) / weights.sum(axis=-1)
        return {"share": np.maximum(share, 0), "accuracy": divide(kept @ self.correct, kept.sum(axis=-1))}

    def surest_first(self) -> tuple[Floats, Floats, Floats]:
        """Return the confidences in falling order, the share of trials at or above each, and those trials' accuracy."""
        levels = Levels(-self.confidence)
        kept = levels.totals(self.weights).cumsum()
        return -levels.values, kept / kept[-1], levels.totals(self.weights * self.correct).cumsum() / kept

    def curves(self, evidence: Floats) -> dict[str, Floats]:
        """The points of the figures, given the `evidence` of each stimulus."""
        correct, confidence, weights = self.correct, self.confidence, self.weights
        reliability = mean_by(Levels(probability_bin(confidence)), confidence, correct, True, weights)
        curves = behaviour_curves(correct, confidence, evidence[self.stimulus], response=self.choice, weights=weights)
        return {name: one[one[:, 4] >= _FEWEST_TRIALS] for name, one in (curves | {"reliability": reliability}).items()}
