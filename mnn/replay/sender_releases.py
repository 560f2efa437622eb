"""What each sender of a given wiring releases at its own rate, through plastic or saturating synapses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim.checks import Floats, Indices
from ..inputs.releases import Release
from .clock import Clock
from .trains import Pool

_N_CLASSES = 6
"""A group's trains are sorted by rate into this many classes, and each class is compared with Poisson spikes."""
_MEMORY = 0.6


class SenderReleases:
    """A sender releases what Poisson spikes at its rate would, times a factor that the replayed trains show."""

    def __init__(self, release: Release, n_senders: int) -> None:
        self.release, self._factors = release, np.ones(n_senders)

    def learn(self, pools: Sequence[Pool], groups: Sequence[Indices], rates: Floats, clock: Clock) -> None:
        """Update each sender's factor from the latest trains.

        `pools` has a pool for each of the `groups` of senders, and `rates` has the rates of all senders.
        """
        for pool, members in zip(pools, groups, strict=True):
            own_rates, passed = rates[members][pool.neurons], pool.through(self.release, clock)
            classes = np.array_split(np.argsort(own_rates), _N_CLASSES)
            factors = [passed.over_poisson(self.release, clock.period_ms, chosen) for chosen in classes]
            latest = np.interp(rates[members], [own_rates[chosen].mean() for chosen in classes], factors)
            if not np.ptp(own_rates):
                latest[:] = passed.over_poisson(self.release, clock.period_ms)
            self._factors[members] = _MEMORY * self._factors[members] + (1 - _MEMORY) * latest

    def amounts_and_slopes(self, rates: Floats) -> tuple[Floats, Floats]:
        """Return each sender's mean release per spike, and the slope of its release per ms against its rate."""
        mean, response = self.release.under_poisson(np.maximum(rates, 0))
        amounts = self._factors * mean
        return amounts, amounts * response.real

    def response(self, rates: Floats, weights: Floats, omega: Floats) -> Any:
        """Return the release's response to the rate at each frequency, for a typical sender.

        The typical sender is a mean over all, in which each counts by its rate times its entry in `weights`.
        """
        weights = weights * (rates + 1e-12)
        amount = np.average(self.amounts_and_slopes(rates)[0], weights=weights)
        return amount * self.release.under_poisson(np.average(rates, weights=weights), omega)[1]
