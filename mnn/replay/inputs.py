"""The input of a block of replayed neurons, made from the spike trains of the generation before."""

import math
import threading
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices, PerNeuron, Singles
from ...sim.model.drives import Drive
from . import train_kernels
from .clock import Clock
from .membrane_kernels import LANES
from .trains import Arrivals, Pool

MOST_EVENTS_A_MS = 32
"""The most events per ms from a link or a drive. More become fewer, larger ones of the same mean and variance."""


class Regressors(NamedTuple):
    """The layout of the input signals on which a unit's spikes are regressed.

    Each signal has one column for each mark (see marked_loop.py). The columns of the unit's own spikes come last.
    """

    n_channels: int
    """The number of channels that have links. They come before the unit's other channels."""
    n_marks: int
    shared: str | None
    """The fluctuations that the loop adds are `ignored`, `merged` with the trains, or have columns `apart`.

    It is None if no response is measured.
    """

    @property
    def n_of_trains(self) -> int:
        return self.n_channels * self.n_marks

    @property
    def n_columns(self) -> int:
        return self.n_of_trains * (2 if self.shared == "apart" else 1)


def at_neurons(value: PerNeuron, neurons: Indices) -> Floats:
    return value[neurons] if isinstance(value, np.ndarray) else np.full(len(neurons), value)


class Scratch(threading.local):
    """Arrays that each thread reuses from block to block, since fresh memory would cost a quarter of the run time."""

    def __init__(self) -> None:
        self._arrays: dict[str, Singles] = {}

    def zeros(self, name: str, shape: tuple[int, ...]) -> Singles:
        if len(self._arrays.get(name, ())) < (size := math.prod(shape)) or not size:
            self._arrays[name] = np.empty(size, np.float32)
        self._arrays[name][:size] = 0
        return self._arrays[name][:size].reshape(shape)


class BlockInput:
    """The input of a block of LANES neurons, which take their parameters from the unit's `neurons`.

    The trains must be added before `finish` is called.
    """

    def __init__(
        self, neurons: Indices, n_channels: int, regressors: Regressors | None, clock: Clock, scratch: Scratch
    ) -> None:
        """Without `regressors`, the block's response is not measured."""
        self.neurons, self._regressors, self._clock = neurons, regressors, clock
        self.weights = np.ones(LANES)
        """The weight of each neuron in the means over the unit. The weights average about 1."""
        self.rows = scratch.zeros("rows", (n_channels, LANES, clock.n_slots))
        """`[channel, lane, slot]`: the charge that arrives in each slot."""
        self.shared = scratch.zeros("shared", (n_channels, LANES, clock.n_bins))
        """`[channel, lane, bin]`: the charge from the shared fluctuations, which is spread evenly over each bin."""
        self.signals: Singles | None = None
        """`[lane, signal, bin, mark]`: the regressors, and room for the spikes."""
        if regressors is not None:
            n_signals = regressors.n_columns // regressors.n_marks + 1
            self.signals = scratch.zeros("signals", (LANES, n_signals, clock.n_bins, regressors.n_marks))
        self.constant, self.deviation, self.variance = np.zeros((3, n_channels, LANES))
        """`[channel, lane]`: the constant input, the mean input's deviation from its expectation, and its variance."""

    def add_trains(self, channel: int, arrivals: Arrivals, pool: Pool) -> Floats:
        """Add the arriving trains to a channel, and return the mean input per ms that they give each neuron."""
        train_kernels.add_trains(
            self.rows[channel], tuple(arrivals), *pool[:2], pool.marks[: 0 if pool.totals is None else None]
        )
        if self._regressors is not None and self._regressors.n_marks > 1:
            train_kernels.add_marks(self.signals, channel, self._clock.n_slots, tuple(arrivals), *pool[:3])
        charges = arrivals.weights * pool.released[arrivals.trains]
        return np.bincount(arrivals.lanes, charges, LANES) / self._clock.period_ms

    def add_mean(self, channel: int, mean: Floats, deviation: PerNeuron = 0.0, variance: PerNeuron = 0.0) -> None:
        self.constant[channel] += mean
        self.deviation[channel] += deviation
        self.variance[channel] += variance

    def finish(self, drives: list[tuple[Drive, int]], rng: np.random.Generator) -> None:
        """Complete the regressors, and then add the drives, each in its channel."""
        if self._regressors is not None:
            self._add_regressors(self._regressors)
        for drive, channel in drives:
            self._add_drive(drive, channel, rng)

    def add_noise(self, channel: int, std: PerNeuron, rng: np.random.Generator) -> None:
        """Add white noise to a channel, whose filter then colours it."""
        std, clock = at_neurons(std, self.neurons), self._clock
        charges = rng.standard_normal((LANES, clock.n_slots), np.float32)
        charges *= (std * math.sqrt(clock.slot_ms)).astype(np.float32)[:, None]
        self.rows[channel] += charges
        self.add_mean(channel, np.zeros(LANES), charges.sum(axis=1) / clock.period_ms, std**2 / clock.period_ms)

    def unfold_constant(self, channel: int) -> None:
        """Make the channel's constant input arrive as charge, so that a magnesium block acts on it too."""
        self.shared[channel] += (self.constant[channel] * self._clock.bin_ms)[:, None]
        self.constant[channel] = 0

    def _add_regressors(self, regressors: Regressors) -> None:
        for channel in range(regressors.n_channels):
            if regressors.n_marks == 1:
                train_kernels.add_in_bins(self.signals, channel, self.rows[channel])
            if regressors.shared != "ignored":
                signal = regressors.n_channels + channel if regressors.shared == "apart" else channel
                train_kernels.add_in_bins(self.signals, signal, self.shared[channel])

    def _add_drive(self, drive: Drive, channel: int, rng: np.random.Generator) -> None:
        rate, weight = (at_neurons(value, self.neurons) for value in (drive.rate, drive.weight_mv))
        sent, period_ms = np.minimum(rate, MOST_EVENTS_A_MS), self._clock.period_ms
        size, counts = weight * np.sqrt(rate / np.maximum(sent, 1e-300)), rng.poisson(sent * period_ms)
        train_kernels.add_events(self.rows[channel], counts, size, int(rng.integers(2**63)))
        deviation = size * (counts / period_ms - sent)
        self.add_mean(channel, rate * weight - size * sent, deviation, rate * weight**2 / period_ms)
