"""How well a data set's predicted confidence matches and ranks the spiking trials."""

from typing import Any

import numpy as np

from ....sim.checks import Flags, Floats, Indices
from ...scoring.calibration import ece
from ...statistics.bootstrap import draw_weights, percentile_interval
from ..intervals import RESAMPLES
from ..rivals import against_rivals, margins
from .tallies import Expected, Measured


def confidence_of(expected: Expected) -> Floats:
    """Return the predicted probability of the likeliest choice, as `[stimulus, read]`. The labels are not used."""
    return np.clip(expected.choice_probability.max(axis=-1), 0, 1)


def scores_at(
    read: int, expected: Expected, measured: Measured, labels: Indices, by_stimulus: bool = True
) -> dict[str, Any]:
    """Return the number of errors, the ECE and the type-2 AUROCs at one read.

    The intervals come from resampling the stimuli, or the single trials if `by_stimulus` is false.
    """
    correct = measured.correct(labels)[..., read]
    stimulus, correct = np.repeat(np.arange(len(correct)), correct.shape[1]), correct.ravel()
    units, confidence = stimulus if by_stimulus else np.arange(len(correct)), confidence_of(expected)[stimulus, read]
    rivals = {
        "mean_alone": margins(expected.readout_mean[stimulus, read]),
        "own_readout": margins(measured.readouts[:, :, read].reshape(len(correct), -1)),
    }
    return {
        "n_errors": int(np.count_nonzero(~correct)),
        "ece": calibration_error(correct, confidence, units),
        "auroc2": against_rivals(correct, confidence, rivals, units=units),
    }


def calibration_error(correct: Flags, confidence: Floats, units: Indices) -> dict[str, Any]:
    batches = draw_weights(np.ones(units.max() + 1), RESAMPLES, 0, len(units))
    draws = np.concatenate([ece(correct, confidence, weights[:, units]) for weights in batches])
    return {"value": float(ece(correct, confidence)), "ci": percentile_interval(draws)}


def trial_table(read_ms: Any, expected: Expected | None, measured: Measured, labels: Indices | None) -> dict[str, Any]:
    """Return a table with a row for each trial and read, under the column names that `score` looks for."""
    image, trial, read = np.indices(measured.choice.shape).reshape(3, -1)
    table = {"item": image, "repeat": trial, "read_ms": np.array(read_ms)[read], "response": measured.choice.ravel()}
    if labels is not None:
        table |= {"label": labels[image], "correct": measured.correct(labels).ravel().astype(int)}
    if expected is not None:
        table["confidence"] = confidence_of(expected)[image, read]
        table["mean_margin"] = margins(expected.readout_mean)["lead over the second"][image, read]
    return table | {"own_margin": margins(measured.readouts)["lead over the second"].ravel()}
