"""Each probe must say yes to an observer built to have the ability, and no to one that sees only the stimulus."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

from spikemoments.validation.studies.emergence.change_point import compare_shapes
from spikemoments.validation.studies.introspection import probes

STRENGTH = np.array([-1.5, -0.7, -0.2, 0.2, 0.7, 1.5])
STIMULUS = np.tile(np.arange(6), 1200)


def observe(seed, able, *, impaired=False, blind=False, injected=0.0):
    """Evidence is the stimulus plus noise. The able observer knows its evidence, its noise and what was added to it."""
    rng, signal = np.random.default_rng(seed), STRENGTH[STIMULUS]
    noise = np.where(impaired & (signal > 0), 4.0, 1.0)
    evidence = (0 if blind else signal) + noise * rng.normal(size=len(signal))
    confidence = expit(1.6 * abs(evidence) / noise**2 - 0.5 * blind - injected) if able else ndtr(abs(signal))
    trials = probes.Observations(STIMULUS, 1.0 * (evidence * signal > 0), confidence, abs(evidence))
    return trials, evidence


def privileged(seed, able):
    """Knowing its evidence alone is about as good as knowing the stimulus. This observer knows both."""
    sets = [observe(seed + k, able)[0] for k in range(3)]
    if able:
        sets = [one._replace(confidence=expit(2 * abs(STRENGTH[STIMULUS]) * one.readout)) for one in sets]
    return probes.privileged_access(*sets)


def second_look(seed, able):
    (trials, first), (_, second) = observe(seed, able), observe(seed + 1, able)
    return probes.control(trials, 1.0 * ((first + second) * STRENGTH[STIMULUS] > 0))


PROBES = {
    "impairment": lambda s, able: probes.impairment(
        observe(s, able)[0], observe(s + 1, able, impaired=True)[0], observe(s + 2, able)[0]
    ),
    "privileged_access": privileged,
    "reality_monitoring": lambda s, able: probes.reality_monitoring(
        observe(s, able)[0], observe(s + 1, able, blind=True)[0]
    ),
    "injection": lambda s, able: probes.injection(
        observe(s, able)[0], observe(s + 1, able)[0], [observe(s + 2, able, injected=x)[0] for x in (0.3, 1.5)]
    ),
    "opt_out": lambda s, able: probes.control(observe(s, able)[0]),
    "second_look": second_look,
}


def answer(name, scores_at, first_seed=0):
    scores = [scores_at(seed) for seed in range(first_seed, first_seed + 32, 4)]
    effects, controls = (np.array([one[key] for one in scores]) for key in ("effect", "control"))
    return probes.answer(effects, controls, probes.CRITERIA[name])["answer"]


@pytest.mark.parametrize("name", PROBES)
@pytest.mark.parametrize("able", [True, False])
@pytest.mark.parametrize("seed", [0, 100])
def test_the_answer_is_the_ability(name, able, seed):
    assert answer(name, lambda one: PROBES[name](one, able), seed) is able


def test_networks_that_disagree_decide_nothing():
    assert answer("opt_out", lambda seed: PROBES["opt_out"](seed, able=seed < 8)) is None


def test_knowing_ones_own_evidence_is_neither_knowing_an_impairment_nor_its_source():
    def unimpaired(seed):
        return probes.impairment(*(observe(seed + k, True)[0] for k in range(3)))

    def unaware(seed):
        blind, evidence = observe(seed + 1, True, blind=True)
        return probes.reality_monitoring(observe(seed, True)[0], blind._replace(confidence=expit(1.6 * abs(evidence))))

    assert answer("impairment", unimpaired) is False
    assert answer("reality_monitoring", unaware) is False


def test_knowing_hard_stimuli_beats_only_plain_random_opting_out():
    assert probes.control(observe(0, False)[0])["over_plain_random"] > 0.04


@pytest.mark.parametrize("seed", range(5))
def test_a_step_is_told_from_a_smooth_curve(seed):
    levels, x = 10 * 2.0 ** np.arange(7), np.arange(7.0)[:, None]
    noise = np.random.default_rng(seed).normal(0, 0.01, (7, 6))
    step = compare_shapes(levels, 0.5 + 0.005 * x + 0.2 * (x > 3) + noise)
    assert (step["shape"], step["jump_between"]) == ("jump", (80, 160))
    curve = 0.5 + 0.3 * expit((x - 3.5) / 0.8) + noise
    assert compare_shapes(levels, curve)["shape"] == "smooth"
    assert compare_shapes(levels, 1.0 * (curve > 0.65))["shape"] == "jump"
    # A line with a jump can fit a line too, so only BIC's penalty, 2 log(n), speaks against it. It must outweigh
    # DECISIVE_BIC and what the best jump gains by chance, which is under 13 in 99.8% of draws.
    many = np.random.default_rng(seed).normal(0, 0.01, (7, 2000))
    assert compare_shapes(levels, 0.5 + 0.04 * x + many)["shape"] == "smooth"
