"""The input of a block of replayed neurons, made from the spike trains of the generation before."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.axes import BIN_MS, N_BINS, STRETCH_MS
from ...sim.checks import Floats, Indices, PerNeuron
from ...sim.model.circuit import Drive
from ...sim.model.ensemble import Link
from . import kernels
from .kernels import CHOICES, LANES

_MOST_EVENTS, _MOST_TRAINS = 16 * N_BINS, 4000
"""A link or a drive sends at most so many events and trains to one neuron.

More are replaced by fewer and larger ones of the same mean and variance.
"""
_MOST_POOLED_EVENTS = 8_000_000
"""A very fast source has fewer different trains in its pool, so that they fit in memory."""

Singles = NDArray[np.float32]


class Pool(NamedTuple):
    """Periodic spike trains: train k has the spikes `slots[first[k] : first[k + 1]]`."""

    slots: NDArray[np.int32]
    first: Indices
    choices: Indices
    """CHOICES trains, each as often as its weight says."""

    @classmethod
    def of(cls, slots: Any, counts: Indices, weights: Floats | None = None) -> "Pool":
        shares = np.cumsum(np.ones(len(counts)) if weights is None else weights)
        choices = np.searchsorted(shares / shares[-1], (np.arange(CHOICES) + 0.5) / CHOICES)
        return cls(slots.astype(np.int32), np.append(0, np.cumsum(counts)), choices)

    @classmethod
    def poisson(cls, rate: PerNeuron, n_slots: int, rng: np.random.Generator) -> "Pool":
        n_trains = int(np.clip(_MOST_POOLED_EVENTS / (np.mean(rate) * STRETCH_MS + 1), LANES, CHOICES))
        rates = np.quantile(rate, (np.arange(n_trains) + 0.5) / n_trains, method="inverted_cdf")
        counts = rng.poisson(rates * STRETCH_MS)
        return cls.of(rng.integers(n_slots, size=counts.sum()), counts)

    @property
    def rates(self) -> Floats:
        """The rates of the chosen trains, per ms."""
        return np.diff(self.first)[self.choices] / STRETCH_MS


def at_neurons(value: PerNeuron, neurons: Indices) -> Floats:
    return value[neurons] if isinstance(value, np.ndarray) else np.full(len(neurons), value)


class BlockInput:
    """For LANES neurons, which have the parameters of the unit's `neurons`. Each of the others is `[channel, lane]`."""

    def __init__(self, neurons: Indices, n_channels: int, n_slots: int, rng: np.random.Generator) -> None:
        self._neurons, self._rng = neurons, rng
        self.rows = np.zeros((n_channels, LANES, n_slots), np.float32)
        self._constant = np.zeros((n_channels, LANES))
        self.deviation, self.variance = np.zeros((2, n_channels, LANES))
        """How far the mean input is from what is expected, and the expected square of that."""

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def add_link(self, link: Link, channel: int, pool: Pool, rate: float) -> tuple[Floats, Floats]:
        """The trains stand for senders that fire at `rate`. Returns each neuron's summed weights, and what the rates of
        its own senders add to its mean input beyond those times `rate`.

        A neuron that hears the share p of a population has only 1 - p of the fluctuations to itself. The rest belongs
        to the population's mean activity, which `finish` adds.
        """
        (count, count_variance, overlap), rates = link.in_degrees, pool.rates
        scale, weight = at_neurons(link.scale, self._neurons), link.weights.mean()
        in_degrees = self._in_degrees(count, count_variance)
        summed = in_degrees * weight * scale
        mean = summed * rate
        self._add(channel, mean, mean - count * weight * scale * rate, count_variance * (weight * scale * rate) ** 2)
        if not (pool_rate := rates.mean()):
            return summed, np.zeros(LANES)
        weights = np.resize(link.weights - weight * (1 - np.sqrt(max(1 - overlap, 0.0))), CHOICES)
        wanted = in_degrees * rate / pool_rate
        counts = np.minimum(np.ceil(wanted), min(_MOST_TRAINS, np.ceil(_MOST_EVENTS / (pool_rate * STRETCH_MS))))
        if count * rate / pool_rate < LANES:  # so few trains keep their own weights
            counts = np.floor(wanted + self._rng.random(LANES))
        gains = scale * np.where(abs(counts - wanted) < 1, 1.0, np.sqrt(wanted / np.maximum(counts, 1)))
        totals = np.empty(LANES)
        kernels.add_trains(self.rows[channel], counts.astype(np.int64), gains, weights, *pool, self._seed(), totals)
        expected = counts * gains * weights.mean() * pool_rate
        each = np.mean(weights**2) * np.mean(rates**2) - (weights.mean() * pool_rate) ** 2
        self._add(channel, -expected, totals / STRETCH_MS - expected, count * rate / pool_rate * scale**2 * each)
        return summed, totals / STRETCH_MS - expected

    def _in_degrees(self, mean: float, variance: float) -> Floats:
        """Stratified, and binomial or negative binomial, as the variance says."""
        from scipy import stats  # slow to import

        shares = self._rng.permutation(np.arange(LANES) + self._rng.random(LANES)) / LANES
        if variance <= 1e-9 * mean:
            return np.full(LANES, mean)
        if variance > mean * (1 + 1e-6):
            return stats.nbinom.ppf(shares, mean**2 / (variance - mean), mean / variance)
        trials = np.ceil(mean / max(1 - variance / mean, 1e-6) - 1e-6)
        return stats.binom.ppf(shares, trials, mean / trials)

    def add_drive(self, drive: Drive, channel: int) -> None:
        rate, weight = (at_neurons(value, self._neurons) for value in (drive.rate, drive.weight_mv))
        events = np.minimum(rate * STRETCH_MS, _MOST_EVENTS)
        size = weight * np.sqrt(rate * STRETCH_MS / np.maximum(events, 1e-300))
        counts = self._rng.poisson(events)
        kernels.add_events(self.rows[channel], counts, size, self._seed())
        deviation = size * (counts - events) / STRETCH_MS
        self._add(channel, rate * weight - size * events / STRETCH_MS, deviation, rate * weight**2 / STRETCH_MS)

    def _add(self, channel: int, constant: Floats, deviation: Floats, variance: Floats) -> None:
        self._constant[channel] += constant
        self.deviation[channel] += deviation
        self.variance[channel] += variance

    def finish(self, shared: Singles) -> Singles:
        """Add a sample of `shared[channel, sample, bin]`, at a random shift. Returns the input in each bin."""
        picks, shifts = self._rng.integers(shared.shape[1], size=LANES), self._rng.integers(N_BINS, size=LANES)
        binned = np.empty((len(self.rows), LANES, N_BINS), np.float32)
        for channel, rows in enumerate(self.rows):
            kernels.add_shared(rows, self._constant[channel] * BIN_MS, shared[channel], picks, shifts, binned[channel])
        return binned
