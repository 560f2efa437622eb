"""A synapse's time constants and delays, as the transfer functions and the time steps that the theories use.

A current of area 1 that decays with tau and rises with `rise` has the transform 1 / ((1 + i w tau) (1 + i w rise)).
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ...sim.checks import Complexes, Floats, Indices, PerNeuron
from ...sim.model import Pathway, Receptor

_DELAY_BINS = 64
_FREQUENT_DELAYS = 0.98
"""Delays beyond this quantile are too rare for a frequency grid to follow."""


class Filter:
    """How a receptor shapes the spikes that reach it. Frequencies are angular, in rad/ms."""

    def __init__(self, receptor: Receptor) -> None:
        self._tau, self._rise, self.jumps = receptor.tau_ms, receptor.rise_ms, receptor.jumps
        self.duration_ms = self._tau + self._rise
        """The current's mean lag."""
        self.decay_ms = self._tau
        """The decay time constant. Frequencies above its inverse are mostly filtered out."""

    def transform(self, omega: Any) -> Any:
        return 1 / ((1 + 1j * omega * self._tau) * (1 + 1j * omega * self._rise))

    def power(self, omega: Floats) -> Floats:
        """The share of a spike train's spectrum that passes."""
        return 1 / ((1 + (omega * self._tau) ** 2) * (1 + (omega * self._rise) ** 2))

    def squared_transform(self, omega: Floats) -> Complexes:
        """The Fourier transform of the current's square, scaled to area 1."""
        mixed = self._tau * self._rise / self.duration_ms if self._rise else 0.0
        return self.transform(omega / 2) / (1 + 1j * omega * mixed)

    def membrane_share(self, tau_m_ms: PerNeuron) -> Any:
        """The variance that Poisson spikes give a free membrane, as a share of what they would as jumps."""
        share = tau_m_ms / (tau_m_ms + self._tau)
        if not self._rise:
            return share
        return share * (tau_m_ms + self._tau * self._rise / self.duration_ms) / (tau_m_ms + self._rise)

    def window_share(self, window_ms: float) -> float:
        """The variance of the charge that Poisson spikes deliver in a window, as a share of that of jumps."""
        lengths = window_ms / self.duration_ms if self.duration_ms else math.inf
        return 1 + math.expm1(-lengths) / lengths

    def over_step(self, step_ms: float) -> tuple[float, float, float]:
        """Return the three shares of a current's charge that move on in one step, in a filter of two stages.

        The shares go from the first stage to the membrane, from the first stage to the second, and from the second to
        the membrane. Without a rise time, the first stage holds only what has just arrived.
        """
        released = -math.expm1(-step_ms / self._tau)
        if not self._rise:
            return released, 1 - released, released
        rates = np.array([[-1 / self._rise, 0], [1 / self._rise, -1 / self._tau]])
        kept, handed_on = linalg.expm(rates * step_ms)[:, 0]
        return 1 - kept - handed_on, handed_on, released


class Steps(NamedTuple):
    """A synapse in Euler steps: two stages that each take up a share of their input, and then a delay line."""

    rise: float
    release: float
    taps: Floats
    """The share of the spikes that is delayed by 0, 1, 2, ... steps."""


class Synapse:
    """A pathway's filter and its delays."""

    def __init__(self, pathway: Pathway) -> None:
        self._pathway, self._spread, self._delay = pathway, pathway.spread, pathway.delay_ms
        self.filter, self.has_spread = Filter(pathway.receptor), pathway.spread is not None
        self.mean_delay_ms = self._delay
        self.long_delay_ms = self._delay
        """The longest delay, apart from the rare ones beyond the quantile _FREQUENT_DELAYS."""
        if self._spread is not None:
            self.long_delay_ms = float(np.quantile(self._spread.delay_ms, _FREQUENT_DELAYS))

    @cached_property
    def _histogram(self) -> tuple[Floats, Floats, float]:
        """The share of the synapses in each bin of the delays, the bins' centres, and their width."""
        counts, edges = np.histogram(self._delay if self._spread is None else self._spread.delay_ms, _DELAY_BINS)
        return counts / counts.sum(), (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]

    def delay(self, omega: Any) -> Any:
        """The mean of exp(-i w delay) over the synapses."""
        if not self.has_spread:
            return np.exp(-1j * omega * self._delay)
        shares, centres, width = self._histogram
        return np.exp(-1j * np.multiply.outer(omega, centres)) @ shares * np.sinc(omega * width / (2 * np.pi))

    def transfer(self, omega: Any) -> Any:
        """The transfer function of the filter and the delays, averaged over the synapses."""
        return self.filter.transform(omega) * self.delay(omega)

    def lost_on_itself(self, t_ref_ms: PerNeuron) -> Any:
        """Whether a neuron's spike onto itself is a jump that comes while the neuron is still refractory."""
        return self.filter.jumps & np.less(self._delay, t_ref_ms)

    def drawn_delays(self, rows: Indices, columns: Indices, weights: Floats) -> "DrawnDelays | None":
        """Return the synapses of a block of weights with their own delays, or None if all delays are equal.

        `weights` is the block from the senders `columns` to the neurons `rows`.
        """
        if self._spread is None:
            return None
        n_neurons, n_units = self._pathway.weights.shape
        row, column = np.full(n_neurons, -1), np.full(n_units, -1)
        row[rows], column[columns] = np.arange(len(rows)), np.arange(len(columns))
        row, column = row[self._spread.post], column[self._spread.pre]
        kept = (row >= 0) & (column >= 0)
        kept[kept] = weights[row[kept], column[kept]] != 0
        places = row[kept] * len(columns) + column[kept]
        return DrawnDelays(weights.shape, places, self._spread.weight_mv[kept], self._spread.delay_ms[kept])

    def in_steps(self, step_ms: float) -> Steps:
        """Return the synapse in Euler steps, in which each stage keeps the mean lag of the continuous one.

        The part of a fixed delay that is less than a whole step is added to the decay.
        """
        tau, rise = self._pathway.receptor.tau_ms, self._pathway.receptor.rise_ms
        if self._spread is None:
            whole = int(self._delay / step_ms)
            taps, lag = np.append(np.zeros(whole), 1.0), tau + self._delay - whole * step_ms
        else:
            # The decay lags by at least one step. If that is more than tau, the delays are shortened by the excess.
            steps = np.maximum(self._spread.delay_ms + min(tau - step_ms, 0.0), 0.0) / step_ms
            below, part, length = steps.astype(np.int64), steps % 1, int(steps.max()) + 2
            taps = (np.bincount(below, 1 - part, length) + np.bincount(below + 1, part, length)) / len(steps)
            lag = tau
        return Steps(step_ms / (rise + step_ms), step_ms / max(lag, step_ms), taps)


class DrawnDelays(NamedTuple):
    """The synapses of a dense block of weights, each with its own delay."""

    shape: tuple[int, ...]
    places: Indices
    weight_mv: Floats
    delay_ms: Floats

    def weights_at(self, omega: float) -> Complexes:
        """The weights, each times its own exp(-i w delay)."""
        phase, size = omega * self.delay_ms, math.prod(self.shape)
        real, imaginary = (np.bincount(self.places, self.weight_mv * wave(phase), size) for wave in (np.cos, np.sin))
        return (real - 1j * imaginary).reshape(self.shape)
