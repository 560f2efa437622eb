"""A neuron's rate as a function of the mean and the noise of its input, fitted to the replayed neurons.

The fit is a Poisson regression that corrects Siegert's rate, which is that of a leaky neuron under white noise. It uses
no spike of the coupled network.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from ...sim.model import LIF
from ..inputs.synapses import Filter
from ..neurons.activation import moment_activation
from .units import ReplayedUnit

_STANDARD = LIF(tau_m_ms=1, v_threshold_mv=1, v_reset_mv=0, t_ref_ms=0)
_LEAST_SD, _LOWEST_LOG_RATE = 0.01, -25.0
"""Two floors that keep Siegert's rate above 0. _LEAST_SD is a share of the distance from reset to threshold."""
_DEGREE, _WIDTH = 6, 4.0
"""The correction is a polynomial in tanh(log of Siegert's rate / width), and is quadratic in the other variables."""
_RIDGE, _OTHERS_RIDGE = 0.3, 10.0
_LEAST_SPREAD, _REACH = 0.1, 3.0
"""Each variable is divided by its SD, or by _LEAST_SPREAD if that is larger, and is then clipped at +-_REACH."""
_MOST_STEPS, _SETTLED = 30, 1e-4


class Membranes(NamedTuple):
    """The predictors of the fit for some neurons. Each array has the neurons along its last axis."""

    log_rate: Floats
    """The logarithm of Siegert's rate per ms."""
    variables: Floats
    """`[variable, neuron]`: the other predictors.

    They are the logarithms of the voltage's SD and of the leak, the share of the variance from each channel but the
    first, and those parameters of adaptation and of the exponential current that differ between the neurons.
    """

    def of(self, neurons: Indices) -> "Membranes":
        return Membranes(self.log_rate[neurons], self.variables[:, neurons])


def membranes_of(replayed: ReplayedUnit, mean: Floats, noise: Floats) -> Membranes:
    """Return the predictors for all neurons of a unit.

    `mean[channel, neuron]` is the mean input per ms from the links, and `noise` is its variance per ms.
    """
    unit, mean, noise = replayed.unit, mean.copy(), noise.copy()
    neuron, adex, each = unit.neuron, unit.adex, np.ones(unit.size)
    for drive, channel in replayed.drives:
        mean[channel] += drive.rate * drive.weight_mv
        noise[channel] += drive.rate * drive.weight_mv**2
    if replayed.colour is not None:
        noise[replayed.colour] += np.square(unit.std)
    for channel, receptor in enumerate(replayed.receptors):
        if receptor.magnesium_mm:  # the block is taken at one typical voltage, and the fit corrects the error
            unblocked = 1 / (
                1 + receptor.block_at((neuron.v_reset_mv + np.minimum(adex.v_t_mv, neuron.v_threshold_mv)) / 2)
            )
            mean[channel] *= unblocked
            noise[channel] *= unblocked**2
    leak = each / neuron.tau_m_ms + np.maximum(adex.a, 0.0)
    current = unit.mean + leak * neuron.v_rest_mv
    for receptor, charge in zip(replayed.receptors, mean, strict=True):
        leak = leak + (0.0 if receptor.reversal_mv is None else charge)
        current = current + charge * (1.0 if receptor.reversal_mv is None else receptor.reversal_mv)
    threshold = np.minimum(neuron.v_threshold_mv, np.maximum(adex.v_t_mv, neuron.v_reset_mv) + 2 * adex.delta_t_mv)
    gap, voltage = threshold - neuron.v_reset_mv, current / leak
    for receptor, felt in zip(replayed.receptors, noise, strict=True):
        force = 1.0 if receptor.reversal_mv is None else receptor.reversal_mv - np.minimum(voltage, threshold)
        felt *= force**2 * Filter(receptor).membrane_share(1 / leak)
    total = unit.white_std**2 + noise.sum(axis=0) + leak * (_LEAST_SD * gap) ** 2
    sd = np.sqrt(total / leak) / gap
    rate = leak * moment_activation((voltage - neuron.v_reset_mv) / gap, sd, _STANDARD).rate
    log_rate = np.log(rate / (1 + rate * neuron.t_ref_ms) + np.exp(_LOWEST_LOG_RATE))
    own = [each * one / np.abs(one).mean() for one in (adex.a, adex.b, adex.tau_w_ms, adex.delta_t_mv) if np.ptp(one)]
    return Membranes(log_rate, np.array([np.log(sd), np.log(leak), *(noise / total)[1:], *own]))


class RateFit:
    """A fitted function from `Membranes` to rates per ms.

    `samples` are replayed neurons with the rates at which they fired. Over those neurons, the fit's mean equals their
    mean rate.
    """

    def __init__(self, samples: Sequence[tuple[Membranes, Floats]], period_ms: float) -> None:
        membranes = Membranes(*(np.hstack(parts) for parts in zip(*(one for one, _ in samples), strict=True)))
        counts = period_ms * np.concatenate([rates for _, rates in samples])
        self._centre = np.average(membranes.log_rate, weights=counts + 1e-3)
        self._means = membranes.variables.mean(axis=1, keepdims=True)
        self._spreads = np.maximum(membranes.variables.std(axis=1, keepdims=True), _LEAST_SPREAD)
        self._range = np.quantile(membranes.log_rate, [0.002, 1])
        self._highest = 1.5 * counts.max() / period_ms
        terms, offset = self._terms(membranes), membranes.log_rate + np.log(period_ms)
        ridge = np.diag(np.repeat([1e-6, _RIDGE, _OTHERS_RIDGE], [1, _DEGREE, len(terms) - _DEGREE - 1]))
        # Iteratively reweighted least squares. A step may raise an expected count only so far.
        logs = np.log(counts + 0.1)
        for _ in range(_MOST_STEPS):
            expected = np.exp(logs)
            weighted = terms * expected
            target = weighted @ (logs - offset) + terms @ (counts - expected)
            self._coefficients = np.linalg.solve(weighted @ terms.T + ridge, target)
            logs = np.clip(offset + self._coefficients @ terms, -30, np.maximum(logs, 0) + 2)
            if abs(np.exp(logs) - expected).sum() <= _SETTLED * (expected.sum() + 1):
                break

    def _terms(self, membranes: Membranes) -> Floats:
        """Return the regressors `[term, neuron]`. They are clipped, so that the correction is not extrapolated far."""
        level = np.tanh((np.clip(membranes.log_rate, *self._range) - self._centre) / _WIDTH)
        scores = np.clip((membranes.variables - self._means) / self._spreads, -_REACH, _REACH)
        squares = [first * second for first, second in combinations_with_replacement(scores, 2)]
        return np.vstack([np.vander(level, _DEGREE + 1, increasing=True).T, scores, scores * level, squares])

    def __call__(self, membranes: Membranes) -> Floats:
        correction = np.minimum(self._coefficients @ self._terms(membranes), 50.0)
        return np.minimum(np.exp(membranes.log_rate + correction), self._highest)
