"""One retrained ring's accuracy and metacognition, on paths of the theory in time and on spiking trials."""

from dataclasses import replace

import numpy as np

from ....mnn.numerics.threads import blas_threads_for
from ....mnn.response.in_time.langevin import Langevin
from ....mnn.results import angles
from ....mnn.rings import reservoir
from ....sim import InputError, checks
from ....sim.checks import Floats
from ....sim.model import Model
from ...compare.sampling import Sampler
from ...progress import Progress
from ...scoring.continuous import error_uncertainty_r, r_ceiling
from ...scoring.discrimination import auroc2, ties
from . import single_trial
from .training import CUE_MS, with_cues

STRENGTHS, READ_MS, N_ANGLES = (0.15, 1.0), (200, 350, 500), 8
TOLERANCE_RAD = 0.4
"""An answer is correct if it is within this angle of the cue."""
MATCHED = 0.75
"""The accuracy at which the matched measures are taken: this share of the answers, the closest, counts as correct."""
CONFIDENCES = {
    "covariance": "the SD of the angle that the theory's covariance gives for the cue and delay",
    "determinant": single_trial.MEANINGS["spike_determinant"],
    "wander": single_trial.MEANINGS["spike_wander"],
    "clock": "the time since the start, and nothing else",
    "mean": "the root of that time over the length of the noise-free readout: the mean alone",
    "length": "the length of the trial's own readout",
    "shuffled": "control: `wander`, shuffled over the trials",
}
MEASURES = {
    "auroc2": f"type-2 AUROC, with answers within {TOLERANCE_RAD} rad correct",
    "matched": f"the same with the tolerance set so that {MATCHED:.0%} are correct",
    "within": "the same within each cue strength and delay, so that difficulty is held fixed too",
}
_RECIPE = reservoir.RECIPES["holding"]
_WINDOW_MS = 50
_ENDS = np.array(READ_MS) // _WINDOW_MS
_MOST_TRIALS = 4096


def measure_ring(
    *,
    seed: int,
    n_neurons: int,
    paths: int,
    trials: int,
    std: float = _RECIPE.std,
    correlation: float = 0.0,
    heterogeneity: float = 0.0,
) -> dict[str, float]:
    """Train one ring, and return its scores, with keys such as `theory_accuracy` and `spikes_wander_matched`.

    `paths` and `trials` are the numbers of the theory's paths and of spiking trials for each cue.
    """
    checks.require("correlation", correlation, 0 <= checks.number("correlation", correlation) <= 1, "from 0 to 1")
    spread = checks.number("heterogeneity", heterogeneity)
    checks.require("heterogeneity", spread, 0 <= spread <= 0.9, "from 0 to 0.9")
    checks.require("paths", paths, checks.whole_number("paths", paths, 8) <= _MOST_TRIALS, f"at most {_MOST_TRIALS}")
    allowed = checks.whole_number("trials", trials, 0) == 0 or 8 <= trials <= _MOST_TRIALS
    checks.require("trials", trials, allowed, f"from 8 to {_MOST_TRIALS}, or 0 for no simulation")
    recipe = replace(_RECIPE, std=checks.positive("std", std), correlation=correlation, heterogeneity=spread)
    cue = np.tile((np.arange(N_ANGLES) + 0.5) * 2 * np.pi / N_ANGLES, len(STRENGTHS))
    with blas_threads_for(checks.whole_number("n_neurons", n_neurons, 8)):
        ring = reservoir.train(recipe, seed, n_neurons)
        model = with_cues(ring, cue, np.repeat(STRENGTHS, N_ANGLES), _WINDOW_MS * np.arange(1, _ENDS[-1] + 1))
        sampled, sd, mean_length = _theory(model, ring.readout, paths, seed)
    sides = {"theory": sampled}
    if trials:
        sampler = Sampler(model, seed=seed, duration_s=trials * len(cue) * READ_MS[-1] / 1000, workers=1)
        counts = next(sampler.run(Progress(False))).counts
        sides["spikes"] = (counts @ ring.readout.T).swapaxes(0, 1)
    return {
        f"{side}_{name}": value
        for side, readouts in sides.items()
        for name, value in score_readouts(readouts, cue, sd, mean_length, seed).items()
    }


def _theory(model: Model, readout: Floats, n_paths: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Return sampled readouts `[cue, path, window, 2]`, the SD of the angle, and the length of the readout.

    The last two are `[cue, read]`, and are taken along the noise-free path.
    """
    langevin, sampled, sd, length = Langevin(model.circuit), [], [], []
    for cue in range(model.required_protocol().n_conditions):
        paths, mean = langevin.run(cue, readout, n_paths, seed), langevin.run(cue, readout)
        if not paths.in_table:
            raise InputError("the trained ring's rates run away at these settings")
        sampled.append(paths.outputs.transpose(2, 0, 1))
        covariance = np.array([langevin.covariance(mean, end - 1, readout) for end in _ENDS])
        sd.append(angles.spread_of_gaussian(mean.outputs[_ENDS - 1, :, 0], covariance).sd)
        length.append(np.linalg.norm(mean.outputs[_ENDS - 1, :, 0], axis=-1))
    return np.array(sampled), np.array(sd), np.array(length)


def _matched(error: Floats, doubt: Floats) -> float:
    return float(auroc2(error <= np.quantile(error, MATCHED), -doubt))


def score_readouts(readouts: Floats, cue: Floats, sd: Floats, mean_length: Floats, seed: int) -> dict[str, float]:
    """Return the accuracy of `readouts[cue, trial, window, 2]`, and the scores of each kind of confidence.

    Each trial is read at every delay, so the reads are not independent. Only the scores of different seeds are.
    """
    angle = np.arctan2(readouts[..., 1], readouts[..., 0])
    error = abs(angles.wrap(angle[..., _ENDS - 1] - cue[:, None, None]))
    wander = np.stack([single_trial.wander(angle[..., :end], int(CUE_MS) // _WINDOW_MS) for end in _ENDS], axis=-1)
    doubts = {
        "covariance": np.broadcast_to(sd[:, None], error.shape),
        "determinant": np.stack([single_trial.window_determinant(readouts[:, :, :end]) for end in _ENDS], axis=-1),
        "wander": wander,
        "clock": np.broadcast_to(np.sqrt(READ_MS), error.shape),
        "mean": np.broadcast_to((np.sqrt(READ_MS) / mean_length)[:, None], error.shape),
        "length": -np.linalg.norm(readouts[:, :, _ENDS - 1], axis=-1),
        "shuffled": np.random.default_rng(seed).permutation(wander.ravel()).reshape(error.shape),
    }

    def by_difficulty(values: Floats) -> Floats:
        return values.reshape(len(STRENGTHS), -1, len(_ENDS)).swapaxes(1, 2).reshape(len(STRENGTHS) * len(_ENDS), -1)

    correct, covariance = error.ravel() < TOLERANCE_RAD, doubts["covariance"].ravel()
    scores = {
        "accuracy": correct.mean(),
        "rms_error_rad": np.sqrt(np.mean(error**2)),
        "covariance_r": error_uncertainty_r(error.ravel(), covariance),
        "covariance_ties": ties(correct, covariance),
        "covariance_ceiling": r_ceiling(covariance),
    }
    for name, doubt in doubts.items():
        scores[f"{name}_auroc2"] = auroc2(correct, -doubt.ravel())
        scores[f"{name}_matched"] = _matched(error.ravel(), doubt.ravel())
        scores[f"{name}_within"] = np.mean(list(map(_matched, by_difficulty(error), by_difficulty(doubt))))
    return {name: float(value) for name, value in scores.items()}
