"""The scores of `study cognitive-tasks`: a forecast of each trial against the answer that its spikes gave."""

from typing import Any, NamedTuple

import numpy as np

from ....mnn.results.angles import angle_of
from ....mnn.tasks.forecast import Forecast
from ....mnn.tasks.published_score import LastStep
from ....mnn.tasks.trials import Trials
from ....sim.checks import Flags, Floats, Indices
from ...scoring.calibration import ece
from ...scoring.continuous import error_uncertainty_r
from ...scoring.discrimination import auroc2, ties
from ...statistics.bootstrap import bootstrap_difference
from ...statistics.estimators import divide
from ..intervals import RESAMPLES, finding, over_trials, share_of
from ..rivals import against_rivals, auroc2_within


class Outcomes(NamedTuple):
    """The forecast and the spiking outcome of a set of trials. Each field has one entry for each trial."""

    trials: Trials
    expected: Forecast
    noise_free: Floats
    """The readout of the moment network's mean, which knows no covariance."""
    spiking: Floats
    """The readout of the trial's spikes."""

    @property
    def spiking_rad(self) -> Floats:
        return angle_of(self.spiking[..., None])[:, 0]

    def only(self, chosen: Any) -> "Outcomes":
        expected = Forecast(*(one[chosen] for one in self.expected))
        return Outcomes(self.trials[chosen], expected, self.noise_free[chosen], self.spiking[chosen])

    @property
    def correct(self) -> Any:
        return self.trials.correct(self.spiking_rad)

    @property
    def strata(self) -> Indices:
        """An index for each trial, which is the same for trials of the same task and difficulty."""
        return np.unique([self.trials.task, self.trials.difficulty], axis=1, return_inverse=True)[1].ravel()

    @property
    def hardest(self) -> Flags:
        """The trials at the highest difficulty of their task."""
        return ease(self.trials.task, self.trials.difficulty) == 0


def ease(task: Any, difficulty: Floats) -> Floats:
    """How far each trial lies below the highest difficulty of its task, so that tasks can be pooled."""
    names, task = np.unique(task, return_inverse=True)
    highest = np.full(len(names), -np.inf)
    np.maximum.at(highest, task, difficulty)
    return highest[task] - difficulty


def metacognition(outcomes: Outcomes, rank: Floats | None, probability: Floats | None) -> dict[str, Any]:
    """Score a confidence by its type-2 AUROC and its ECE.

    The AUROCs use `rank`, which is highest for the surest trials. The ECEs use `probability`, the stated chance of
    being right. If either is None, its scores are NaN.
    """
    correct, hardest, undefined = outcomes.correct, outcomes.hardest, {"value": np.nan, "ci": (np.nan, np.nan)}
    found: dict[str, Any] = dict.fromkeys(("auroc2", "auroc2_within", "ece", "ece_hardest"), undefined)
    found["ties"] = ties(correct, rank) if len(correct) and rank is not None else np.nan
    if len(correct) and rank is not None:
        found["auroc2"] = over_trials(auroc2, correct, rank)
        found["auroc2_within"] = over_trials(auroc2_within, correct, rank, outcomes.strata)
    if len(correct) and probability is not None:
        found["ece"] = over_trials(ece, correct, probability)
        found["ece_hardest"] = over_trials(ece, correct[hardest], probability[hardest])
    return found


def beside_rivals(outcomes: Outcomes) -> dict[str, Any] | None:
    """Compare the predicted confidence with the lengths of the noise-free readout and of the trial's own readout.

    The length serves as a confidence because an angle's readout is longer when one answer has won more clearly.
    """
    if not len(outcomes.trials):
        return None
    rivals = {
        name: {"length": np.linalg.norm(readouts, axis=1)}
        for name, readouts in (("mean_alone", outcomes.noise_free), ("own_readout", outcomes.spiking))
    }
    correct, confidence = outcomes.correct, -outcomes.expected.spread_rad
    return {
        "pooled": against_rivals(correct, confidence, rivals),
        "within": against_rivals(correct, confidence, rivals, strata=outcomes.strata),
    }


def published_r(found: LastStep, chosen: Any) -> dict[str, Any] | None:
    """Return the published score, Pearson's r of |error| with uncertainty, on the chosen trials.

    Beside it stand the r when all trials have the average covariance (`mean_alone`), and the r of a shuffled
    uncertainty.
    """
    error, own, fixed = (one[chosen] for one in found)
    if not len(error):
        return None
    gain = bootstrap_difference(error_uncertainty_r, (error, own), (error, fixed), resamples=RESAMPLES)
    return {
        "r": over_trials(error_uncertainty_r, error, own),
        "mean_alone": over_trials(error_uncertainty_r, error, fixed) | {"gain": finding(gain)},
        "shuffled": over_trials(error_uncertainty_r, error, np.random.default_rng(0).permutation(own)),
    }


def systematic_share(outcomes: Outcomes) -> dict[str, Any]:
    """The share of the wrong spiking trials whose usual answer is wrong too."""
    return share_of(~outcomes.trials.correct(outcomes.expected.usual_rad)[~outcomes.correct])


def accuracies(outcomes: Outcomes) -> dict[str, Any]:
    return {
        "brian2": share_of(outcomes.correct),
        "predicted": outcomes.expected.accuracy.mean(),
        "error": over_trials(np.mean, outcomes.expected.accuracy - outcomes.correct),
    }


def largest_error_of_a_task(outcomes: Outcomes) -> float:
    task = outcomes.trials.task
    return float(abs(np.bincount(task, outcomes.expected.accuracy - outcomes.correct) / np.bincount(task)).max())


def spreads(mean: Floats, covariance: Floats) -> Floats:
    """Return a readout's SD along its mean and at right angles to it, as `[..., 2]`."""
    angle = np.arctan2(mean[..., 1], mean[..., 0])[..., None] + np.array([0, np.pi / 2])
    directions = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    return np.sqrt(np.maximum(np.einsum("...ki,...ij,...kj->...k", directions, covariance, directions), 0))


def measured_spreads(readouts: Floats) -> Floats:
    """Return the `spreads` over the repeats of `readouts[repeat, stimulus, row]`."""
    mean = readouts.mean(axis=0)
    return spreads(mean, np.einsum("rsi,rsj->sij", readouts - mean, readouts - mean) / (len(readouts) - 1))


def spread_error(readouts: Floats, predicted: Floats) -> dict[str, Any]:
    """The median relative error of the predicted SDs. It includes the sampling noise of the measured ones."""
    error = np.median(abs(divide(predicted, measured_spreads(readouts)) - 1))
    ratio = over_trials(lambda some: np.median(divide(predicted, measured_spreads(some))), readouts)
    return {"median_error": error, "median_ratio": ratio}
