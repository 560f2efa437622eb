"""How input that is not white Gaussian noise changes a neuron's rate and count variance, to first order.

Let F(p) be the Laplace transform of the density of the intervals between spikes, and theta(p) = -log F(p). The
derivatives of theta at 0 give the cumulants of the interval. The change of theta under a small extra term in the
backward equation has a closed form, because the n-th derivative of the solution u (see passage.py) solves the same
equation with s + n. Two real values of p give the change in the interval's mean and variance, and so in the rate and
the count variance.
docs/methods/single-neurons.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from .passage import passage
from .spectra import WorkingPoint


class Sensitivity(NamedTuple):
    """The first-order changes of the rate and of the count variance per ms, for four changes of a neuron or its input.

    The first axis of each field is (rate, count variance), and the last is the neuron. `colour` and `echo` have the
    frequency in between.
    """

    colour: Floats
    """Gaussian input with the spectrum E(w) adds the integral of `E colour dw / pi`.

    It also adds gain^2 E(0) to the count variance.
    """
    echo: Floats
    """Input that follows each of the neuron's own spikes adds the integral of `2 Re(Z) echo dw / pi`.

    Z(w) is the Fourier transform of that input. The effect is in addition to that of the same input spread evenly in
    time.
    """
    skew: Floats
    """The change per unit of the input's third cumulant (mV^3 / ms), away from threshold."""
    threshold: Floats
    """The change per mV that the threshold rises."""


def sensitivity(point: WorkingPoint, frequencies: Floats) -> Sensitivity:
    step = 0.01 * np.minimum(point.rate * point.tau / np.maximum(point.cv_squared, 1), 1)
    parts = []
    for ahead, behind in zip(*(_theta_changes(point, frequencies, s) for s in (step, -step)), strict=True):
        mean = (ahead - behind) / (2 * step) * point.tau
        variance = -(ahead + behind) * (point.tau / step) ** 2
        rate, count_variance = point.rate, point.slopes.variance
        parts.append(np.array([-(rate**2) * mean, rate**3 * variance - 3 * count_variance * rate * mean]))
    return Sensitivity(*parts)


def _theta_changes(point: WorkingPoint, frequencies: Floats, s: Floats) -> list[Floats]:
    """The changes of theta at p = s / tau_m, in the order of Sensitivity's fields."""
    bounds = np.array([point.lower, point.upper])
    still = passage(point.lower, point.upper, s[None].astype(complex))[:, 0].real
    first = still[1:]  # u' / u at the two bounds; then u'' / u and u''' / u
    second = 2 * bounds * first + 2 * s
    third = 2 * bounds * second + 2 * (s + 1) * first

    swing = 1j * frequencies[:, None] * point.tau
    log_ratio, low_slope, high_slope = passage(point.lower, point.upper, s - swing)
    hold, ratio = np.exp(point.log_hold(frequencies)).conj(), np.exp(log_ratio - still[0])
    # The share of u at s - swing in the first-order solution, set by the reset condition.
    amount = (first[1] - hold * first[0]) / ((1 + swing) * (1 - hold * ratio))
    colour = (second[1] - second[0]) / (2 * (1 + swing)) - amount * (high_slope - ratio * low_slope) / (1 - swing)
    echo = hold * (first[0] / (1 + swing) - amount * ratio)
    per_input = point.tau / point.unit_mv
    return [
        colour.real * per_input**2,
        echo.real * per_input,
        (third[0] - third[1]) / 18 * per_input / point.unit_mv**2,
        first[1] / point.unit_mv,
    ]
