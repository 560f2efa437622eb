"""Five tests of whether a confidence monitors the network's own state, or only notices that a stimulus was hard.

They apply to any kind of confidence. Each test gives an effect and a control for one network, and `answer` decides from
the effects and controls of several networks.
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
    """The index of each trial's stimulus. Sets that are compared show the same stimuli in the same order."""
    correct: Floats
    confidence: Floats
    readout: Floats
    """The length of each trial's readout vector."""


def answer(effects: Floats, controls: Floats, criterion: Criterion) -> dict[str, Any]:
    """Decide whether the networks have an ability, from one effect and one control for each network.

    The excess is the effect minus the control, or minus chance if the controls' mean is not above chance. The answer is
    True if the excess's interval lies above the margin, False if it lies below, and None if it contains the margin.
    """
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
    """Return the confidences, shuffled among the trials of each stimulus."""
    shuffled, rng = trials.confidence.copy(), np.random.default_rng(0)
    for chosen in (trials.stimulus == k for k in np.unique(trials.stimulus)):
        shuffled[chosen] = rng.permutation(shuffled[chosen])
    return shuffled


def impairment(before: Observations, after: Observations, sham: Observations) -> Scores:
    """Test whether the confidence follows a change in accuracy when the network is perturbed.

    The effect is Brier(confidence before, outcomes after) - Brier(confidence after, outcomes after). Each confidence is
    the mean for that stimulus over other trials. A trial's own confidence would win without any impairment, since it
    alone has seen that trial. The control is the same for `sham`, a set of trials without a perturbation.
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
    """Test whether the network's own confidence predicts its errors better than an outsider can.

    The effect is its type-2 AUROC on `held_out`, minus that of the better of two rivals. One rival is an outside
    observer that learnt the accuracy of each stimulus from `training`. The other is the confidence of another network,
    `other`, for the same stimuli. The control uses the network's own confidence from another trial of the stimulus.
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
    """Return the AUROC for telling real trials from the others, over the pairs of trials that share a `level`."""
    from scipy.stats import rankdata  # slow to import, and every sweep loads the studies

    level = level.astype(int)
    sizes, n_real = np.bincount(level), np.bincount(level, real)
    values = np.unique(confidence, return_inverse=True)[1]
    ranks = rankdata(level * len(values) + values) - (np.cumsum(sizes) - sizes)[level]
    pairs = np.sum(n_real * (sizes - n_real))
    return float((ranks @ real - np.sum(n_real * (n_real + 1) / 2)) / pairs) if pairs else np.nan


def reality_monitoring(caused: Observations, spontaneous: Observations) -> Scores:
    """Test whether the confidence tells activity that a stimulus caused from spontaneous activity.

    The effect is the AUROC with which it tells the two sets apart, among trials that are matched in their stimulus and
    in the size of their readout. In `spontaneous` the same stimuli are nominally shown but never reach the network, so
    knowing the stimulus is no help. The control is the AUROC of the readout's size, which shows what the matching
    leaves over.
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
    """Test whether the confidence detects a pattern that is injected into the network's input.

    A trial counts as a detection if its confidence is unusual for its stimulus. The limits of the usual are set on
    `training`, for a false-alarm rate of `FALSE_ALARMS`. `injected` has one set of trials for each strength, in rising
    order. The effect is the share of detections at the last strength, and the control is that in `sham`.
    """
    usual = _by_stimulus(training.stimulus, training.confidence)
    ends = np.quantile(training.confidence - usual[training.stimulus], [FALSE_ALARMS / 2, 1 - FALSE_ALARMS / 2])

    def detected(trials: Observations) -> float:
        surprise = trials.confidence - usual[trials.stimulus]
        return float(np.mean((surprise < ends[0] - 1e-9) | (surprise > ends[1] + 1e-9)))

    curve = np.array([detected(one) for one in (sham, *injected)])
    return {"effect": curve[-1], "control": curve[0], "by_strength": curve}


def control(trials: Observations, correct_after_second_look: Floats | None = None) -> Scores:
    """Test whether the confidence is of use in controlling behaviour.

    The effect is the accuracy gained by acting on the least confident trials, over acting on as many at random. The
    action is to opt out, or to take a second look if its outcomes are given. The random choice acts equally often
    within each stimulus, since otherwise merely knowing which stimuli are hard would pass the test. `over_plain_random`
    is the gain without that matching. The control acts on the confidence of another trial.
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
