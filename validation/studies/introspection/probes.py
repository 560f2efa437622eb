"""Five tests that tell monitoring of one's own state from noticing that a stimulus was hard, for any observer.

Each gives an effect and a control, both with intervals. The answer is yes only if the whole interval of the
effect lies above chance and above the whole interval of the control.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats
from ...scoring.calibration import brier
from ...scoring.discrimination import auroc2
from ...statistics.bootstrap import bootstrap_difference
from ..intervals import RESAMPLES, finding, over_trials

FALSE_ALARMS = 0.05
SHARE_DOUBTED = 0.3
_MATCHING_BINS = 40


class Observations(NamedTuple):
    stimulus: Any
    """Numbered from 0. Sets that are compared show the same stimuli in the same order."""
    correct: Floats
    confidence: Floats
    readout: Floats
    """The size of the mean readout."""


def _answer(effect: dict[str, Any], control: dict[str, Any], chance: float = 0.0, **more: Any) -> dict[str, Any]:
    yes = bool(effect["ci"][0] > max(chance, control["ci"][1]) + 1e-9)
    return {"answer": yes, "effect": effect, "control": control, **more}


def _by_stimulus(stimulus: Any, values: Floats) -> Floats:
    return np.bincount(stimulus, values) / np.maximum(np.bincount(stimulus), 1)


def _shuffled(trials: Observations) -> Floats:
    """The confidence of another trial with the same stimulus."""
    shuffled, rng = trials.confidence.copy(), np.random.default_rng(0)
    for chosen in (trials.stimulus == k for k in np.unique(trials.stimulus)):
        shuffled[chosen] = rng.permutation(shuffled[chosen])
    return shuffled


def _gain(statistic: Callable[..., Any], correct: Floats, first: Floats, second: Floats) -> dict[str, Any]:
    return finding(bootstrap_difference(statistic, (correct, first), (correct, second), resamples=RESAMPLES))


def impairment(before: Observations, after: Observations, sham: Observations) -> dict[str, Any]:
    """Brier(confidence before, outcomes after) - Brier(confidence after, outcomes after).

    Each confidence is the mean for that stimulus over other trials. A trial's own confidence would win without
    any impairment, since it alone has seen that trial. The control is a `sham`: no perturbation.
    """

    def improvement(later: Observations) -> dict[str, Any]:
        stimulus = later.stimulus
        others = np.bincount(stimulus, later.confidence)[stimulus] - later.confidence
        usual_before = _by_stimulus(before.stimulus, before.confidence)[stimulus]
        return _gain(brier, later.correct, usual_before, np.clip(others / (np.bincount(stimulus)[stimulus] - 1), 0, 1))

    change = _by_stimulus(after.stimulus, after.correct) - _by_stimulus(before.stimulus, before.correct)
    return _answer(improvement(after), improvement(sham), accuracy_change=change)


def privileged_access(training: Observations, held_out: Observations, other: Observations) -> dict[str, Any]:
    """The type-2 AUROC of one's own confidence, less that of the better rival, on held-out trials.

    One rival is an outside observer that learnt the accuracy of each stimulus from `training`; the other is
    `other`'s confidence for the same stimuli. The control is one's own confidence from another trial.
    """
    outside = _by_stimulus(training.stimulus, training.correct)[held_out.stimulus]
    aurocs = {"outside": auroc2(held_out.correct, outside), "other": auroc2(held_out.correct, other.confidence)}
    rival = outside if aurocs["outside"] >= aurocs["other"] else other.confidence
    effect, control = (
        _gain(auroc2, held_out.correct, own, rival) for own in (held_out.confidence, _shuffled(held_out))
    )
    return _answer(effect, control, auroc2={"own": auroc2(held_out.correct, held_out.confidence), **aurocs})


def _matched_auroc(real: Floats, confidence: Floats, level: Any) -> float:
    """Over the pairs of one real and one other trial that share a level."""
    from scipy.stats import rankdata  # slow to import, and every sweep loads the studies

    level = level.astype(int)
    sizes, n_real = np.bincount(level), np.bincount(level, real)
    values = np.unique(confidence, return_inverse=True)[1]
    ranks = rankdata(level * len(values) + values) - (np.cumsum(sizes) - sizes)[level]
    pairs = np.sum(n_real * (sizes - n_real))
    return float((ranks @ real - np.sum(n_real * (n_real + 1) / 2)) / pairs) if pairs else np.nan


def reality_monitoring(caused: Observations, spontaneous: Observations) -> dict[str, Any]:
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
    effect, control = (over_trials(_matched_auroc, real, values, level) for values in (confidence, readout))
    return _answer(effect, control, chance=0.5)


def injection(training: Observations, sham: Observations, injected: Sequence[Observations]) -> dict[str, Any]:
    """The share of trials whose confidence is unusual for their stimulus, at each rising strength of injection.

    `training` sets what is unusual, at FALSE_ALARMS. The effect is that of the last strength.
    """
    usual = _by_stimulus(training.stimulus, training.confidence)
    ends = np.quantile(training.confidence - usual[training.stimulus], [FALSE_ALARMS / 2, 1 - FALSE_ALARMS / 2])

    def detected(trials: Observations) -> dict[str, Any]:
        surprise = trials.confidence - usual[trials.stimulus]
        return over_trials(np.mean, (surprise < ends[0] - 1e-9) | (surprise > ends[1] + 1e-9))

    curve = tuple(map(detected, (sham, *injected)))
    return _answer(curve[-1], curve[0], chance=FALSE_ALARMS, by_strength=curve)


def control(trials: Observations, correct_after_second_look: Floats | None = None) -> dict[str, Any]:
    """The accuracy gained by acting on the least confident trials, over acting on as many at random.

    The action is to opt out, or to take a second look if its outcomes are given. The random choice acts as
    often for each stimulus, or knowing which stimuli are hard would pass; `over_plain_random` does not.
    The control acts on the confidence of another trial.
    """
    acted = np.zeros_like(trials.correct) if correct_after_second_look is None else correct_after_second_look

    def gain(correct: Floats, second: Floats, doubted: Floats, group: Any) -> float:
        at_random = _by_stimulus(group.astype(int), doubted)[group.astype(int)]
        scale = 1 - doubted.mean() if correct_after_second_look is None else 1.0
        return float(np.mean((doubted - at_random) * (second - correct)) / scale)

    def tested(confidence: Floats, group: Any) -> dict[str, Any]:
        order = np.lexsort((np.random.default_rng(0).random(len(confidence)), confidence))
        doubted = (np.argsort(order) < SHARE_DOUBTED * len(order)).astype(float)
        return over_trials(gain, trials.correct, acted, doubted, group)

    effect, shuffled = tested(trials.confidence, trials.stimulus), tested(_shuffled(trials), trials.stimulus)
    return _answer(effect, shuffled, over_plain_random=tested(trials.confidence, 0 * trials.stimulus))
