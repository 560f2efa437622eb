"""Five tests that tell monitoring of one's own state from noticing that a stimulus was hard, for any observer.

Each gives an effect and a control for one network. `answer` decides from those of several networks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats, Indices
from ...scoring.calibration import brier
from ...scoring.discrimination import auroc2, ties
from ..intervals import over_seeds

FALSE_ALARMS = 0.05
SHARE_DOUBTED = 0.3
_MATCHING_BINS = 40

Scores = dict[str, Any]
"""The scores of one network: `effect`, `control`, and whatever else the test reports."""


class Criterion(NamedTuple):
    chance: float
    margin: float
    """The smallest excess over chance and over the control that counts as an ability."""


CRITERIA = {
    "impairment": Criterion(0.0, 0.005),
    "privileged_access": Criterion(0.0, 0.02),
    "reality_monitoring": Criterion(0.5, 0.02),
    "injection": Criterion(FALSE_ALARMS, 0.05),
    "opt_out": Criterion(0.0, 0.005),
    "second_look": Criterion(0.0, 0.005),
}


class Observations(NamedTuple):
    stimulus: Any
    """Numbered from 0. Sets that are compared show the same stimuli in the same order."""
    correct: Floats
    confidence: Floats
    readout: Floats
    """The size of the mean readout."""


def answer(effects: Floats, controls: Floats, criterion: Criterion) -> dict[str, Any]:
    """Each network gives one effect and one control. The answer is None if the excess's interval holds the margin."""
    excess = over_seeds(effects - (controls if np.nanmean(controls) > criterion.chance else criterion.chance))
    low, high = excess["ci"]
    return {
        "answer": True if low > criterion.margin else False if high < criterion.margin else None,
        "effect": over_seeds(effects),
        "control": over_seeds(controls),
        "excess": excess,
        "margin": criterion.margin,
    }


def _by_stimulus(stimulus: Indices, values: Floats) -> Floats:
    return np.bincount(stimulus, values) / np.maximum(np.bincount(stimulus), 1)


def _shuffled(trials: Observations) -> Floats:
    """The confidence of another trial with the same stimulus."""
    shuffled, rng = trials.confidence.copy(), np.random.default_rng(0)
    for chosen in (trials.stimulus == k for k in np.unique(trials.stimulus)):
        shuffled[chosen] = rng.permutation(shuffled[chosen])
    return shuffled


def impairment(before: Observations, after: Observations, sham: Observations) -> Scores:
    """Brier(confidence before, outcomes after) - Brier(confidence after, outcomes after).

    Each confidence is the mean for that stimulus over other trials. A trial's own confidence would win without
    any impairment, since it alone has seen that trial. The control is a `sham`: no perturbation.
    """

    def improvement(later: Observations) -> float:
        stimulus = later.stimulus
        others = np.bincount(stimulus, later.confidence)[stimulus] - later.confidence
        usual_before = _by_stimulus(before.stimulus, before.confidence)[stimulus]
        usual_later = np.clip(others / (np.bincount(stimulus)[stimulus] - 1), 0, 1)
        return brier(later.correct, usual_before) - brier(later.correct, usual_later)

    change = _by_stimulus(after.stimulus, after.correct) - _by_stimulus(before.stimulus, before.correct)
    return {"effect": improvement(after), "control": improvement(sham), "accuracy_change": change}


def privileged_access(training: Observations, held_out: Observations, other: Observations) -> Scores:
    """The type-2 AUROC of one's own confidence, less that of the better rival, on held-out trials.

    One rival is an outside observer that learnt the accuracy of each stimulus from `training`; the other is
    `other`'s confidence for the same stimuli. The control is one's own confidence from another trial.
    """
    outside = _by_stimulus(training.stimulus, training.correct)[held_out.stimulus]
    confidences = held_out.confidence, _shuffled(held_out), outside, other.confidence
    own, shuffled, *rivals = (auroc2(held_out.correct, one) for one in confidences)
    return {
        "effect": own - max(rivals),
        "control": shuffled - max(rivals),
        "auroc2": np.array([own, *rivals]),
        "ties": ties(held_out.correct, held_out.confidence),
    }


def _matched_auroc(real: Floats, confidence: Floats, level: Indices) -> float:
    """The AUROC over the pairs of one real and one other trial that share a level."""
    from scipy.stats import rankdata  # slow to import, and every sweep loads the studies

    level = level.astype(int)
    sizes, n_real = np.bincount(level), np.bincount(level, real)
    values = np.unique(confidence, return_inverse=True)[1]
    ranks = rankdata(level * len(values) + values) - (np.cumsum(sizes) - sizes)[level]
    pairs = np.sum(n_real * (sizes - n_real))
    return float((ranks @ real - np.sum(n_real * (n_real + 1) / 2)) / pairs) if pairs else np.nan


def reality_monitoring(caused: Observations, spontaneous: Observations) -> Scores:
    """The AUROC with which confidence tells the two sets apart, among trials alike in stimulus and mean readout.

    In `spontaneous` the same stimuli are shown but never reach the observer, so seeing them is no help.
    The control is the readout itself, which shows what the matching leaves over.
    """
    real = np.repeat([1.0, 0.0], [len(caused.correct), len(spontaneous.correct)])
    confidence, readout = (
        np.concatenate([getattr(one, name) for one in (caused, spontaneous)]) for name in Observations._fields[2:]
    )
    level = np.searchsorted(np.quantile(readout, np.arange(1, _MATCHING_BINS) / _MATCHING_BINS), readout)
    # Matching on the readout alone would favour strong stimuli among the caused trials.
    level = level * (caused.stimulus.max() + 1) + np.concatenate([caused.stimulus, spontaneous.stimulus])
    return {"effect": _matched_auroc(real, confidence, level), "control": _matched_auroc(real, readout, level)}


def injection(training: Observations, sham: Observations, injected: Sequence[Observations]) -> Scores:
    """The share of trials whose confidence is unusual for their stimulus, at each rising strength of injection.

    `training` sets what is unusual, at FALSE_ALARMS. The effect is that of the last strength.
    """
    usual = _by_stimulus(training.stimulus, training.confidence)
    ends = np.quantile(training.confidence - usual[training.stimulus], [FALSE_ALARMS / 2, 1 - FALSE_ALARMS / 2])

    def detected(trials: Observations) -> float:
        surprise = trials.confidence - usual[trials.stimulus]
        return float(np.mean((surprise < ends[0] - 1e-9) | (surprise > ends[1] + 1e-9)))

    curve = np.array([detected(one) for one in (sham, *injected)])
    return {"effect": curve[-1], "control": curve[0], "by_strength": curve}


def control(trials: Observations, correct_after_second_look: Floats | None = None) -> Scores:
    """The accuracy gained by acting on the least confident trials, over acting on as many at random.

    The action is to opt out, or to take a second look if its outcomes are given. The random choice acts as
    often for each stimulus, or knowing which stimuli are hard would pass; `over_plain_random` does not.
    The control acts on the confidence of another trial.
    """
    acted = np.zeros_like(trials.correct) if correct_after_second_look is None else correct_after_second_look

    def gain(confidence: Floats, group: Indices) -> float:
        order = np.lexsort((np.random.default_rng(0).random(len(confidence)), confidence))
        doubted = (np.argsort(order) < SHARE_DOUBTED * len(order)).astype(float)
        at_random = _by_stimulus(group, doubted)[group]
        scale = 1 - doubted.mean() if correct_after_second_look is None else 1.0
        return float(np.mean((doubted - at_random) * (acted - trials.correct)) / scale)

    return {
        "effect": gain(trials.confidence, trials.stimulus),
        "control": gain(_shuffled(trials), trials.stimulus),
        "over_plain_random": gain(trials.confidence, 0 * trials.stimulus),
    }
