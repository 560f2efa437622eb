"""How single LIF neurons under white noise fluctuate and respond, at each angular frequency (rad/ms).

Signals go as exp(+i w t), so a lag makes a phase negative. With s = i w tau_m, u as in passage.py, and F
the transform of the interval density, refractory time included (Lindner and Schimansky-Geier 2001):

    spike spectrum    S = rate (1 - |F|^2) / |1 - F|^2
    susceptibility    A = rate sqrt(tau_m) / std  (u'(ub) - u'(lb)) / ((1 + s) (1 - F) u(ub))
"""

import copy
from typing import NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats, Indices
from ...sim.model import LIF
from ..numerics import laplace
from .activation import Slopes, local_slopes
from .passage import passage

LOWEST_CV = 0.1
"""Neurons more regular than this have their spectral peaks widened to it, so that a grid can resolve them."""

_SILENT_RATE = 1e-12


class Spectra(NamedTuple):
    """Each is `[frequency, neuron]`."""

    susceptibility: Complexes
    """The rate's response to the input's mean; `gain` at frequency 0."""
    noise_susceptibility: Complexes
    """The rate's response to the input's variance."""
    power: Floats
    """The spike train's spectrum: `variance` at frequency 0, `rate` at high ones."""


class WorkingPoint:
    """Neurons under white noise, with the `mean` in mV/ms and the variance `noise` in mV^2/ms.

    Only the neurons that fire are kept, and `index` says which they are. `upper`, `lower` and `rest` are the threshold,
    the reset and the resting voltage. They are measured from the free membrane's mean in units of `unit_mv`, which is
    std sqrt(tau_m).
    """

    def __init__(self, mean: Floats, noise: Floats, neuron: LIF, lowest_cv: float = LOWEST_CV) -> None:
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
        self.rest = -mean[index] * self.tau / self.unit_mv
        self._missing_cv_squared = np.maximum(lowest_cv**2 - self.cv_squared, 0.0)
        self.widened_cv_squared = np.maximum(self.cv_squared, lowest_cv**2)

    def of(self, neurons: Indices) -> "WorkingPoint":
        """Return the working point of some of the firing neurons, chosen by their positions in `index`."""
        chosen = copy.copy(self)
        for name, values in vars(self).items():
            setattr(chosen, name, Slopes(*(one[neurons] for one in values)) if name == "slopes" else values[neurons])
        return chosen

    def log_hold(self, frequencies: Floats) -> Complexes:
        """Return the log of the refractory time's Fourier transform, as `[frequency, neuron]`.

        For very regular neurons it includes a jitter, which widens the spectral peaks to those of the lowest CV.
        """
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
        """Return the variance of each neuron's count in a window. It is exact however regular the neuron is."""
        spikes, variance = self.rate * window_ms, self.slopes.variance * window_ms
        n_terms = self.euler_terms(window_ms)
        is_short = np.minimum(self.cv_squared, 1) * spikes <= 1e4  # otherwise the window is as good as endless
        for n in set(n_terms[is_short].tolist()):
            neurons = np.flatnonzero(is_short & (n_terms == n))
            variance[neurons] = self._invert_count_variance(neurons, window_ms, n)
        return np.maximum(variance, 0.0)

    def euler_terms(self, window_ms: float | Floats) -> Indices:
        """Return how many terms each neuron needs in the Laplace inversion (laplace.py) of its counts in a window."""
        spikes = self.rate * window_ms
        # Harmonic k of the firing rate fades as exp(-2 pi^2 k^2 CV^2 spikes). Sum past those that are left.
        harmonics = np.minimum(np.sqrt(0.6 / np.maximum(self.cv_squared * spikes, 1e-12)), 300.0)
        further = np.where(harmonics >= 1, np.minimum(2.5 * spikes * (harmonics + 1), 20_000), 0)
        return laplace.FEWEST_TERMS + further.astype(np.intp)

    def _invert_count_variance(self, neurons: Indices, window_ms: float, n_terms: int) -> Floats:
        """Return the count variance, from its Laplace transform rate (1 + F) / ((1 - F) p^2) - 2 rate^2 / p^3."""
        p = np.empty((1 + n_terms, len(neurons)), complex)
        # The first point gives the rate that belongs to the computed F, so that the two poles cancel exactly.
        p[0], p[1:] = 1e-9j * self.rate[neurons], laplace.nodes(n_terms, window_ms)
        log_ratio = passage(self.lower[neurons], self.upper[neurons], p * self.tau[neurons])[0]
        log_f = log_ratio - p * self.t_ref[neurons]
        rate, p, log_f = -p[0].imag / log_f[0].imag, p[1:], log_f[1:]
        return laplace.inverse(rate * (-2 / np.expm1(log_f) - 1 - 2 * rate / p) / p**2, window_ms)
