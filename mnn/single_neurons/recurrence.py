"""The mean of a moment network with slow synapses, for many trials at once, and its gradient.

    mean = drive + W filtered        rate = activation(mean, std)        filtered += release (rate - filtered)

With the variances, the noise is `std^2 + W^2 filtered variance`, and the variance is filtered as the rate is.
Trials are packed as in torch's `PackedSequence`, with the longest first. Step t has one row for each of the
`running[t]` trials that have not ended. A name such as `by_rate` is the derivative of the loss by that quantity.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices, PerNeuron
from ...sim.model import LIF
from ..neurons.activation import local_slopes
from .moment_step import MomentStep

COUPLINGS = ("none", "variance", "full")
"""How much of the neurons' fluctuations returns to them as noise: none, their variances, or their full covariance."""


class Course(NamedTuple):
    """The network's values in every step of every trial. Each is `[row, neuron]`, in the precision of the drive.

    `filtered` holds the filtered rates at the start of each step.
    """

    mean: Any
    rate: Any
    gain: Any
    filtered: Any


def _steps(running: Indices) -> Iterator[slice]:
    return (slice(end - n, end) for n, end in zip(running.tolist(), np.cumsum(running).tolist(), strict=True))


def follow(drive: Floats, running: Indices, weights: Floats, std: PerNeuron, neuron: LIF, release: float) -> Course:
    """Follow the rates through all steps, starting with silent synapses as under a protocol."""
    course = Course(*np.empty((4, *drive.shape), drive.dtype))
    filtered, step = np.zeros_like(drive[: running[0]]), MomentStep(neuron, weights, np.square(std), release)
    for rows in _steps(running):
        course.filtered[rows] = filtered = filtered[: rows.stop - rows.start]
        course.mean[rows], out = step.mean_only(filtered, drive[rows])
        # The 1e-20 keeps silent neurons from giving denormal numbers, which are many times slower.
        course.rate[rows], course.gain[rows] = out.rate + 1e-20, out.gain + 1e-20
    return course


def gradient_by_drive(
    course: Course, running: Indices, weights: Floats, release: float, by_mean: Floats, by_rate: Floats
) -> Floats:
    """Return a loss's gradient by the drive, by backpropagation through time.

    `by_mean` and `by_rate` are the loss's direct derivatives by `course.mean` and `course.rate`.
    """
    by_drive, by_filtered = np.empty_like(course.mean), np.zeros_like(course.mean[: running[0]])
    for rows in reversed(list(_steps(running))):
        later = by_filtered[: rows.stop - rows.start]
        total = by_mean[rows] + course.gain[rows] * (by_rate[rows] + release * later)
        by_drive[rows] = total = _without_denormals(total)
        later *= 1 - release
        later += total @ weights
    return by_drive


def _without_denormals(gradient: Floats) -> Floats:
    return np.where(abs(gradient) > 1e-25, gradient, 0)


class CoupledCourse(NamedTuple):
    """A `Course` that also has the variances, and the slopes that the gradient needs."""

    mean: Any
    filtered: Any
    filtered_variance: Any
    rate: Any
    variance: Any
    gain: Any
    rate_by_noise: Any
    variance_by_mean: Any
    variance_by_noise: Any


def follow_with_variance(
    drive: Floats, running: Indices, weights: Floats, std: PerNeuron, neuron: LIF, release: float
) -> CoupledCourse:
    course = CoupledCourse(*np.empty((len(CoupledCourse._fields), *drive.shape), drive.dtype))
    filtered, filtered_variance = np.zeros((2, running[0], len(weights)), drive.dtype)
    by_source, external = np.ascontiguousarray(weights.T), np.square(std)
    squares = by_source**2
    for rows in _steps(running):
        course.filtered[rows] = filtered = filtered[: rows.stop - rows.start]
        course.filtered_variance[rows] = filtered_variance = filtered_variance[: rows.stop - rows.start]
        course.mean[rows] = drive[rows] + filtered @ by_source
        slopes = local_slopes(course.mean[rows], np.sqrt(external + filtered_variance @ squares), neuron)
        for name in CoupledCourse._fields[3:]:
            np.add(getattr(slopes, name), 1e-15, out=getattr(course, name)[rows], casting="same_kind")
        filtered += release * (course.rate[rows] - filtered)
        filtered_variance += release * (course.variance[rows] - filtered_variance)
    return course


def gradients_with_variance(
    course: CoupledCourse,
    running: Indices,
    weights: Floats,
    release: float,
    by_mean: Floats,
    by_rate: Floats,
    by_variance: Floats,
) -> tuple[Any, Any]:
    """Return a loss's gradients by the drive and by the weights, by backpropagation through time.

    `by_mean`, `by_rate` and `by_variance` are the loss's direct derivatives by those fields of the course.
    """
    by_drive, by_noise = np.empty((2, *course.mean.shape), course.mean.dtype)
    by_filtered, squares = np.zeros((2, running[0], len(weights)), course.mean.dtype), weights**2
    for rows in reversed(list(_steps(running))):
        later = by_filtered[:, : rows.stop - rows.start]
        of_rate, of_variance = by_rate[rows] + release * later[0], by_variance[rows] + release * later[1]
        of_mean = by_mean[rows] + course.gain[rows] * of_rate + course.variance_by_mean[rows] * of_variance
        of_noise = course.rate_by_noise[rows] * of_rate + course.variance_by_noise[rows] * of_variance
        by_drive[rows], by_noise[rows] = _without_denormals(of_mean), _without_denormals(of_noise)
        later *= 1 - release
        later[0] += by_drive[rows] @ weights
        later[1] += by_noise[rows] @ squares
    return by_drive, by_drive.T @ course.filtered + 2 * weights * (by_noise.T @ course.filtered_variance)
