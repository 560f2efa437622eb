"""Sixteen tasks of Yang et al. (2019, Nat. Neurosci. 22, 297), without noise in the stimuli.

The difficulty of a decision trial is log2(0.32 / coherence), which runs from 0 to 5. In the other tasks, the difficulty
is the delay in seconds.
"""

from functools import partial
from typing import Any

import numpy as np

from .design import Design, Stimulus, Task

_DELAYS_MS = (200, 400, 800, 1600)
_BRIEF_MS = (200, 400, 600)
_COHERENCES = (0.01, 0.02, 0.04, 0.08)
_DELAYED_COHERENCES = (0.08, 0.16, 0.32)


def _point(rng: np.random.Generator, n: int, *, turn: float, timing: str) -> Design:
    """Design trials whose answer is the stimulus's angle plus `turn`.

    The answer is due when fixation ends (`timing` "wait"), at once ("react"), or after a delay ("delay").
    """
    angle = rng.uniform(0, 2 * np.pi, n)
    delay: Any = np.zeros(n)
    start = 100 * (rng.integers(5, 26, n) if timing == "react" else rng.integers(3, 8, n))
    if timing == "delay":
        stop, delay = start + rng.choice(_BRIEF_MS, n), rng.choice(_DELAYS_MS, n)
        go = stop + delay
    else:
        go = start if timing == "react" else start + 100 * rng.integers(5, 16, n)
        stop = go + 500
    shown = Stimulus(angle_rad=angle, start_ms=start, stop_ms=stop, modality=rng.integers(1, 3, n))
    return Design(
        stimuli=[shown], go_ms=go, answer_rad=angle + turn, difficulty=delay / 1000, fixation_ends=timing != "react"
    )


def _decide(rng: np.random.Generator, n: int, *, rule: str, delayed: bool) -> Design:
    """Design trials whose answer is the angle of the stronger of two stimuli.

    By the `rule`, they are shown in one modality ("1", "2"), in both with only one counting ("context-1", "context-2"),
    or in both with their strengths summed ("sum"). If `delayed`, one stimulus comes after the other.
    """
    angles = rng.uniform(0, 2 * np.pi, n) + np.array([[0], [1]]) * rng.uniform(np.pi / 2, 3 * np.pi / 2, n)
    if delayed:
        before, first, between, second, after = (
            rng.choice(one, n) for one in (_BRIEF_MS, _BRIEF_MS, _DELAYS_MS, _BRIEF_MS, (100, 300))
        )
        starts = np.array([before, before + first + between])
        stops = starts + np.array([first, second])
        go = stops[1] + after
    else:
        starts = np.tile(100 * rng.integers(1, 5, n), (2, 1))
        stops = starts + rng.choice((400, 800, 1600), n)
        go = stops[1]

    # [modality, stimulus, trial]
    coherence = rng.choice(_DELAYED_COHERENCES if delayed else _COHERENCES, (2, 1, n))
    lead = coherence * rng.choice([-1, 1], (2, 1, n))
    strengths = rng.uniform(0.8, 1.2, (2, 1, n)) + lead * np.array([[1], [-1]])
    attended = int(rule.endswith("2"))
    if rule == "sum":
        imbalance = rng.uniform(0.1, 0.4, (2, n)) * rng.choice([-1, 1], (2, n))
        strengths = strengths[0] * (1 + np.array([imbalance, -imbalance]))
    stimuli = [
        Stimulus(angle_rad=angles[k], start_ms=starts[k], stop_ms=stops[k], strength=strengths[m, k], modality=m + 1)
        for m in ([attended] if rule.isdigit() else [0, 1])
        for k in (0, 1)
    ]
    return Design(
        stimuli=stimuli,
        go_ms=go,
        answer_rad=np.where(lead[attended, 0] > 0, *angles),
        difficulty=np.log2(0.32 / coherence[attended, 0]).round(),
        decision=True,
    )


TASKS: dict[str, Task] = {
    **{
        f"{prefix}{name}": partial(_point, turn=turn, timing=timing)
        for name, turn in (("go", 0.0), ("anti", np.pi))
        for prefix, timing in (("", "wait"), ("react-", "react"), ("delay-", "delay"))
    },
    **{
        f"{prefix}decide-{rule}": partial(_decide, rule=rule, delayed=bool(prefix))
        for prefix in ("", "delay-")
        for rule in ("1", "2", "context-1", "context-2", "sum")
    },
}


def share_in_training(name: str) -> float:
    """How often a task is drawn, relative to the others. Small coherences and two modalities are slow to learn."""
    if name not in TASKS or "decide" not in name:
        return 1.0
    return (3.0 if "context" in name or "sum" in name else 2.0) * (1 if "delay" in name else 2)
