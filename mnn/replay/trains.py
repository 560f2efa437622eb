"""The periodic spike trains that one generation leaves to the next."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats, Indices, PerNeuron, Singles
from ..inputs.releases import Gate, Release
from .clock import Clock
from .membrane_kernels import LANES
from .train_kernels import N_MARKS, release_through_gates, release_with_plasticity

_POISSON_TRAINS, _MOST_POOLED_EVENTS = 1024, 4_000_000
"""A very fast source has fewer different trains in its pool, so that they fit in memory."""


class Pool(NamedTuple):
    """The trains of a unit or source. Train k has the spikes `slots[first[k] : first[k + 1]]`, with their `marks`."""

    slots: NDArray[np.int32]
    first: Indices
    marks: Singles
    weights: Floats
    """The share of the unit's neurons for which each train stands."""
    neurons: Indices
    """For each train, the index within the unit of the neuron that fired it."""
    totals: Floats | None = None
    """Each train's summed release, or None if every spike releases 1. If set, the marks are scaled by the release."""

    @classmethod
    def of(cls, slots: Any, counts: Indices, marks: Singles, weights: Floats, neurons: Indices) -> "Pool":
        return cls(slots.astype(np.int32), np.append(0, np.cumsum(counts)), marks, weights, neurons)

    @classmethod
    def poisson(cls, rate: PerNeuron, clock: Clock, rng: np.random.Generator) -> "Pool":
        """Draw a pool of Poisson trains at `rate` per ms.

        A Poisson spike says nothing about the rest of its train, so all its marks but the first are 0.
        """
        n = int(np.clip(_MOST_POOLED_EVENTS / (np.mean(rate) * clock.period_ms + 1), LANES, _POISSON_TRAINS))
        rates = np.atleast_1d(rate)
        neurons = np.argsort(rates)[(2 * np.arange(n) + 1) * len(rates) // (2 * n)]
        counts = rng.poisson(rates[neurons] * clock.period_ms)
        marks = np.zeros((counts.sum(), N_MARKS), np.float32)
        marks[:, 0] = 1
        return cls.of(rng.integers(clock.n_slots, size=len(marks)), counts, marks, np.full(n, 1 / n), neurons)

    @property
    def counts(self) -> Indices:
        return np.diff(self.first)

    @property
    def released(self) -> Floats:
        """What each train releases in a period."""
        return self.counts if self.totals is None else self.totals

    def through(self, release: Release | None, clock: Clock) -> "Pool":
        """Return the same trains, with each spike weighted by what it releases under this rule."""
        if release is None:
            return self
        owner = np.repeat(np.arange(len(self.weights)), self.counts)
        order = np.argsort(owner * clock.n_slots + self.slots, kind="stable")  # Poisson spikes are in no order
        slots, amounts = self.slots[order], np.empty(len(order), np.float32)
        passed = release_through_gates if isinstance(release, Gate) else release_with_plasticity
        passed(slots * clock.slot_ms, self.first, clock.period_ms, tuple(release), amounts)
        totals = np.bincount(owner, amounts, len(self.weights))
        return self._replace(slots=slots, marks=self.marks[order] * amounts[:, None], totals=totals)

    def over_poisson(self, release: Release, period_ms: float, chosen: Any = slice(None)) -> float:
        """Return the ratio of what the `chosen` trains release to what Poisson spikes at their mean rate would."""
        weights = self.weights[chosen] / self.weights[chosen].sum()
        if not (count := weights @ self.counts[chosen]):
            return 1.0
        return float(weights @ self.released[chosen] / count / release.under_poisson(count / period_ms)[0])


class Arrivals(NamedTuple):
    """For each synapse: the lane that it reaches, its train, the train's shift in slots, and its weight."""

    lanes: Indices
    trains: Indices
    shifts: Indices
    weights: Floats


def stratified(shares: Floats, n: int, rng: np.random.Generator) -> Indices:
    """Draw n indices in rising order by stratified sampling, so that each comes about as often as its share says."""
    summed = np.cumsum(shares)
    return np.searchsorted(summed / summed[-1], (np.arange(n) + rng.random(n)) / n)
