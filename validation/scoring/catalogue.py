"""The measures by their JSON keys, in the order in which they are shown."""

from math import inf
from typing import NamedTuple


class Entry(NamedTuple):
    label: str
    task: str
    """The task that the measure applies to: `choice`, `continuous`, or an empty string for both."""
    low: float = -inf
    high: float = inf


MEASURES = {
    "accuracy": Entry("accuracy", "choice", 0, 1),
    "auroc2": Entry("type-2 AUROC", "choice", 0, 1),
    "ties": Entry("share of ties", "choice", 0, 1),
    "d_prime": Entry("d'", "choice"),
    "meta_d": Entry("meta-d'", "choice"),
    "m_ratio": Entry("M-ratio", "choice"),
    "ece": Entry("ECE", "choice", 0, 1),
    "brier": Entry("Brier score", "choice", 0, 1),
    "log_loss": Entry("log loss", "choice", 0),
    "mean_abs_error": Entry("mean |error|", "continuous", 0),
    "error_uncertainty_r": Entry("r of |error| and uncertainty", "continuous", -1, 1),
    "error_uncertainty_rank_r": Entry("rank r", "continuous", -1, 1),
    "r_ceiling": Entry("ceiling of r", "continuous", 0, 1),
    "coverage_68": Entry("68% coverage", "continuous", 0, 1),
    "coverage_95": Entry("95% coverage", "continuous", 0, 1),
    "aurc": Entry("area under risk", "", 0),
}
