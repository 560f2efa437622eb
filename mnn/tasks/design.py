"""What a task is: a function `task(rng, n)` that returns the `Design` of n trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class Stimulus:
    """A bump at `angle_rad` on the ring of `modality` 1 or 2, from `start_ms` to `stop_ms`, scaled by `strength`.

    Each field is a number, or one value a trial.
    """

    angle_rad: ArrayLike
    start_ms: ArrayLike
    stop_ms: ArrayLike
    strength: ArrayLike = 1.0
    modality: ArrayLike = 1


@dataclass(frozen=True, kw_only=True)
class Design:
    """The network sees the `stimuli`. It must hold still until `go_ms`, and then point at `answer_rad` for 500 ms.

    Each of the numbers may be one value a trial. Times are rounded to steps of 20 ms.
    """

    stimuli: Sequence[Stimulus]
    go_ms: ArrayLike
    answer_rad: ArrayLike
    difficulty: ArrayLike = 0.0
    """Higher is harder. Trials with the same value are compared with each other, so use a few levels."""
    decision: bool = False
    """Whether the trials count among the decision trials, on which confidence is scored."""
    fixation_ends: bool = True
    """Whether the fixation input goes off at `go_ms`. If not, only a stimulus tells when to answer."""


Task = Callable[[np.random.Generator, int], Design]
