"""Deals replayed trains to the senders of a given wiring, so that each sender has a train that suits its rate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...sim.checks import Floats, Indices
from .clock import Clock
from .trains import Pool, stratified

_CANDIDATES, _NEIGHBOURS = 3, 8
"""Each sender draws _CANDIDATES trains from the _NEIGHBOURS nearest in rate on either side.

It keeps the train whose neuron had the input noise nearest to its own.
"""
_MOST_SCALE = 5.0


class Deal(NamedTuple):
    """For each sender: a train of the pool, the factor that gives it the sender's power, and a shift in slots."""

    pool: Pool
    trains: Indices
    scales: Floats
    shifts: Indices

    def binned(self, clock: Clock) -> sparse.sparray:
        """Return the scaled and shifted trains in bins, as a CSR matrix `[sender, bin]`."""
        counts = self.pool.counts[self.trains]
        first, senders = np.append(0, np.cumsum(counts)), np.repeat(np.arange(len(counts)), counts)
        spikes = np.arange(first[-1]) + (self.pool.first[self.trains] - first[:-1])[senders]
        bins = (self.pool.slots[spikes] + self.shifts[senders]) % clock.n_slots // clock.slots_a_bin
        return sparse.csr_array((self.scales[senders], bins, first), (len(counts), clock.n_bins))


def joined(pools: Sequence[Pool]) -> Pool:
    slots, _, marks, weights, neurons = map(np.concatenate, zip(*(one[:5] for one in pools), strict=True))
    return Pool.of(slots, np.concatenate([one.counts for one in pools]), marks, weights, neurons)


def matched(pool: Pool, rates: Floats, noises: Floats, period_ms: float, rng: np.random.Generator) -> tuple[Any, Any]:
    """Choose a train of the pool for each sender of a group, and return the trains' indices and their scales.

    `rates` are the senders' rates per ms, and `noises` the logarithms of their voltages' SDs.
    """

    def untied(values: Floats) -> Floats:
        return (values + 1e-12) * (1 + 1e-6 * rng.random(len(values)))

    order = np.argsort(keys := untied(rates[pool.neurons]))
    nearest = np.searchsorted(keys[order], untied(rates))
    places = nearest + rng.integers(-_NEIGHBOURS, _NEIGHBOURS, (_CANDIDATES, len(rates)))
    candidates = order[np.clip(places, 0, len(order) - 1)]
    trains = candidates[abs(noises[pool.neurons[candidates]] - noises).argmin(axis=0), np.arange(len(rates))]
    squares = np.minimum(rates / keys[trains], _MOST_SCALE**2)
    # The pool's neurons did not fire at quite the rates that they have now.
    squares *= min(period_ms * rates.sum() / (squares @ pool.counts[trains] + 1e-300), _MOST_SCALE**2)
    return trains, np.sqrt(squares)


def sampled(rates: Floats, n: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Draw n neurons, favouring fast ones. Return them sorted by rate, with weights that undo that bias."""
    order = np.argsort(rates, kind="stable")
    chances = 1 + rates[order] / (rates.mean() + 1e-300)
    places = stratified(chances, n, rng)
    return order[places], chances.mean() / chances[places]
