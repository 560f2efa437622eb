"""How single LIF neurons under white noise fluctuate and respond, at each angular frequency (rad/ms).

Signals go as exp(+i w t), so a lag makes a phase negative. With s = i w tau_m, u as in passage.py, and F
the transform of the interval density, refractory time included (Lindner and Schimansky-Geier 2001):

    spike spectrum    S = rate (1 - |F|^2) / |1 - F|^2
    susceptibility    A = rate sqrt(tau_m) / std  (u'(ub) - u'(lb)) / ((1 + s) (1 - F) u(ub))
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from ...sim.checks import Floats
from ...sim.model import LIF
from .activation import Slopes, local_slopes
from .passage import Complexes, passage

LOWEST_CV = 0.1
"""Neurons more regular than this have their spectral peaks widened to it, so that a grid can resolve them."""

_SILENT_RATE = 1e-12
_EULER = comb(11, np.arange(12)) / 2**11


class Spectra(NamedTuple):
    """Each is `[frequency, neuron]`."""

    susceptibility: Complexes
    """The rate's response to the input's mean; `gain` at frequency 0."""
    noise_susceptibility: Complexes
    """The rate's response to the input's variance."""
    power: Floats
    """The spike train's spectrum: `variance` at frequency 0, `rate` at high ones."""


class WorkingPoint:
    """The neurons that fire under an input of `mean` and variance `noise`. `index` says which they are."""

    def __init__(self, mean: Floats, noise: Floats, neuron: LIF) -> None:
        slopes = local_slopes(mean, np.sqrt(noise), neuron)
        self.index = index = np.flatnonzero(slopes.rate > _SILENT_RATE)
        self.slopes = Slopes(*(values[index] for values in slopes))
        self.rate, self.noise = self.slopes.rate, noise[index]
        self.cv_squared = self.slopes.variance / self.rate
        self.tau, rest, threshold, reset, self.t_ref = np.broadcast_to(neuron._table, (5, len(mean)))[:, index]
        high, low = (voltage - rest - mean[index] * self.tau for voltage in (threshold, reset))
        self.drift_at_threshold = -high / self.tau
        # Noise this far below the distance to threshold changes nothing, and keeps the bounds finite.
        self.unit_mv = np.maximum(np.sqrt(self.noise * self.tau), 1e-4 * np.maximum(-high, 1e-30))
        self.upper, self.lower = high / self.unit_mv, low / self.unit_mv
        self._missing_cv_squared = np.maximum(LOWEST_CV**2 - self.cv_squared, 0.0)

    def log_hold(self, frequencies: Floats) -> Complexes:
        """The log transform of the refractory time, with the jitter that widens peaks to LOWEST_CV."""
        omega = frequencies[:, None]
        return -1j * omega * self.t_ref - self._missing_cv_squared * (omega / self.rate) ** 2 / 2

    def spectra(self, frequencies: Floats) -> Spectra:
        """The spectra at `frequencies`, which must be above 0."""
        s = 1j * frequencies[:, None] * self.tau
        log_ratio, low_slope, high_slope = passage(self.lower, self.upper, s)
        ratio, log_f = np.exp(log_ratio), log_ratio + self.log_hold(frequencies)
        renewal = -1 / np.expm1(log_f)  # 1 / (1 - F)
        scaled = self.rate * self.tau / self.unit_mv * renewal
        curvature = (self.upper * high_slope + s) - ratio * (self.lower * low_slope + s)
        power = -self.rate * np.expm1(2 * log_f.real) * np.abs(renewal) ** 2
        # Widening the peaks must not add count variance.
        slow = np.exp(-((frequencies[:, None] / (2 * np.pi * self.rate)) ** 2))
        return Spectra(
            scaled * (high_slope - ratio * low_slope) / (1 + s),
            scaled * curvature / (self.unit_mv * (2 + s)),
            np.maximum(power - self.rate * self._missing_cv_squared * slow, 0.0),
        )

    def response_to_growth(self, p: float) -> Floats:
        """The susceptibility to an input that grows as exp(p t), with p per ms."""
        s = p * self.tau
        log_ratio, low_slope, high_slope = passage(self.lower, self.upper, s[None].astype(complex))[:, 0].real
        scaled = -self.rate * self.tau / self.unit_mv / np.expm1(log_ratio - p * self.t_ref)
        return scaled * (high_slope - np.exp(log_ratio) * low_slope) / (1 + s)

    def count_variance(self, window_ms: float) -> Floats:
        """The variance of each neuron's count in a window, however regular it is."""
        return np.maximum([self._invert_count_variance(i, window_ms) for i in range(len(self.index))], 0.0)

    def _invert_count_variance(self, i: int, window_ms: float) -> float:
        """Invert rate (1 + F) / ((1 - F) p^2) - 2 rate^2 / p^3 by Euler summation (Abate and Whitt 1995)."""
        spikes, damping = self.rate[i] * window_ms, 16.0
        if min(self.cv_squared[i], 1) * spikes > 1e4:  # the window is as good as endless
            return self.slopes.variance[i] * window_ms
        # Harmonic k of the firing rate fades as exp(-2 pi^2 k^2 CV^2 spikes). Sum past those that are left.
        harmonics = min(math.sqrt(0.6 / max(self.cv_squared[i] * spikes, 1e-12)), 300.0)
        n_terms = 24 + (min(int(2.5 * spikes * (harmonics + 1)), 20_000) if harmonics >= 1 else 0)
        k = np.arange(n_terms)
        # The first point gives the rate that belongs to the computed F, so that the two poles cancel exactly.
        p = np.concatenate([[1e-9j * self.rate[i]], (damping / 2 + 1j * np.pi * k) / window_ms])
        log_ratio = passage(self.lower[i : i + 1], self.upper[i : i + 1], p[:, None] * self.tau[i])[0, :, 0]
        log_f = log_ratio - p * self.t_ref[i]
        rate, p, log_f = -p[0].imag / log_f[0].imag, p[1:], log_f[1:]
        terms = (-1.0) ** k * (rate * (-2 / np.expm1(log_f) - 1 - 2 * rate / p) / p**2).real
        terms[0] /= 2
        return math.exp(damping / 2) / window_ms * np.cumsum(terms)[-len(_EULER) :] @ _EULER
