"""The mean of a moment network with slow synapses, for many trials at once, and its gradient.

    mean = drive + W filtered        rate = activation(mean, std)        filtered += release (rate - filtered)

Trials are packed, the longest first: step t has one row for each of the `running[t]` trials that have not ended.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import PerNeuron
from ...sim.model import LIF
from .moment_step import MomentStep


class Course(NamedTuple):
    """Each is `[row, neuron]`, in the precision of the drive. `filtered` is what a step starts from."""

    mean: Any
    rate: Any
    gain: Any
    filtered: Any


def _steps(running: Any) -> Iterator[slice]:
    return (slice(end - n, end) for n, end in zip(running.tolist(), np.cumsum(running).tolist(), strict=True))


def follow(drive: Any, running: Any, weights: Any, std: PerNeuron, neuron: LIF, release: float) -> Course:
    """From silent synapses, as under a protocol."""
    course = Course(*np.empty((4, *drive.shape), drive.dtype))
    filtered, step = np.zeros_like(drive[: running[0]]), MomentStep(neuron, weights, np.square(std), release)
    for rows in _steps(running):
        course.filtered[rows] = filtered = filtered[: rows.stop - rows.start]
        course.mean[rows], out = step.mean_only(filtered, drive[rows])
        # The 1e-20 keeps silent neurons from giving denormal numbers, which are many times slower.
        course.rate[rows], course.gain[rows] = out.rate + 1e-20, out.gain + 1e-20
    return course


def gradient_by_drive(course: Course, running: Any, weights: Any, release: float, by_mean: Any, by_rate: Any) -> Any:
    """Backpropagation through time, from a loss's direct derivatives by `course.mean` and `course.rate`."""
    by_drive, by_filtered = np.empty_like(course.mean), np.zeros_like(course.mean[: running[0]])
    for rows in reversed(list(_steps(running))):
        later = by_filtered[: rows.stop - rows.start]
        total = by_mean[rows] + course.gain[rows] * (by_rate[rows] + release * later)
        by_drive[rows] = total = np.where(abs(total) > 1e-25, total, 0)
        later *= 1 - release
        later += total @ weights
    return by_drive
