"""An angle that is read from two rows, (cos, sin), and the measures of its uncertainty."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats

INTERVAL = 0.9
_INTERVAL_IN_SDS = NormalDist().inv_cdf((1 + INTERVAL) / 2) * np.array([-1, 1])


class AngleSpread(NamedTuple):
    """The distribution of an angle over trials, in radians."""

    mean: Floats
    sd: Floats
    interval: Floats
    """`[..., 2]`: the range of the central 90% of trials. Its ends are not wrapped, so the lower is below the upper."""


def wrap(angle: Any) -> Floats:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def inside(angle: Floats, interval: Floats) -> Any:
    """Whether each angle lies on the arc from the interval's lower end to its upper."""
    low, high = interval
    return (angle - low) % (2 * np.pi) <= high - low


def angle_of(readouts: Floats) -> Floats:
    """The angle of each of `readouts[..., row, path]`."""
    return np.arctan2(readouts[..., 1, :], readouts[..., 0, :])


def spread_of_samples(angles: Floats) -> AngleSpread:
    """Summarise angles along the last axis. The mean is the circular one, and the SD is the RMS distance from it."""
    mean = np.angle(np.exp(1j * angles).mean(axis=-1))
    distance = wrap(angles - mean[..., None])
    ends = np.quantile(distance, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=-1)
    return AngleSpread(mean, np.sqrt(np.mean(distance**2, axis=-1)), np.moveaxis(mean + ends, 0, -1))


def spread_of_gaussian(mean: Floats, covariance: Floats) -> AngleSpread:
    """Return the spread of the angle of a Gaussian readout with `mean[..., 2]`, linearised around that mean.

    The SD is capped at that of a uniformly distributed angle.
    """
    angle = np.arctan2(mean[..., 1], mean[..., 0])
    sd = np.minimum(np.sqrt(np.maximum(variance_along_ring(mean, covariance), 0)), np.pi / np.sqrt(3))
    return AngleSpread(angle, sd, angle[..., None] + sd[..., None] * _INTERVAL_IN_SDS)


def variance_along_ring(mean: Floats, covariance: Floats) -> Floats:
    """Return the linearised variance of the angle, in rad^2. Alone among the `indicators`, it has an error's units."""
    length_squared = np.maximum(np.sum(mean**2, axis=-1, keepdims=True), 1e-100)
    tangent = mean[..., ::-1] * np.array([-1, 1]) / length_squared
    return np.einsum("...i,...ij,...j->...", tangent, covariance, tangent)


def indicators(mean: Floats, covariance: Floats) -> dict[str, Floats]:
    """Return four measures of the uncertainty in a readout's 2 x 2 covariance. The determinant is the published one."""
    determinant = np.linalg.det(covariance)
    return {
        "determinant": determinant,
        "entropy": np.log(2 * np.pi * np.e) + np.log(np.maximum(determinant, 1e-300)) / 2,
        "trace": np.trace(covariance, axis1=-2, axis2=-1),
        "along_ring": variance_along_ring(mean, covariance),
    }
