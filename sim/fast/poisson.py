"""The Poisson drive of the NumPy backend, for trials that run side by side. poisson.h is its compiled twin."""

import math
from collections.abc import Sequence

import numpy as np

from ..checks import Floats
from .plan import Arrays


class PoissonDrive:
    def __init__(self, network: Arrays, generators: Sequence[np.random.Generator]) -> None:
        self._n_neurons, self._generators = len(network["drive"]), generators
        self._rates = network["poisson_rate"].reshape(-1, self._n_neurons)
        self._weights = np.tile(network["poisson_weight"].reshape(-1, self._n_neurons), len(generators))

    def kicks(self, free: Floats) -> Floats:
        """The sum of the jumps that each neuron gets in its time `free`."""
        by_trial = zip(self._generators, free.reshape(-1, self._n_neurons), strict=True)
        self._counts = np.hstack([generator.poisson(self._rates * time) for generator, time in by_trial])
        return (self._counts * self._weights).sum(axis=0)

    def touch(self, room: Floats, rise: Floats, variance: Floats) -> Floats:
        """The share of the free time after which each path reached threshold; -1 if not; 0 if events have no say."""
        least = room - (self._counts * np.maximum(self._weights, 0)).sum(axis=0)
        near = (least <= 0) | (least * (least - rise) <= 8 * variance)
        shares = np.zeros_like(room)
        for i in np.flatnonzero(near & (room > 0) & self._counts.any(axis=0)):
            generator = self._generators[i // self._n_neurons]
            jumps = generator.permutation(np.repeat(self._weights[:, i], self._counts[:, i]))
            shares[i] = _first_touch(generator, jumps, room[i], rise[i], variance[i])
        return shares


def _first_touch(generator: np.random.Generator, jumps: Floats, room: float, rise: float, variance: float) -> float:
    now = 0.0
    for time, jump in zip([*np.sort(generator.random(len(jumps))), 1.0], [*jumps, 0.0], strict=True):
        span, share = time - now, (time - now) / (1 - now)
        moved = rise * share + math.sqrt(variance * span * (1 - share)) * generator.standard_normal()
        after = room - moved
        if 2 * room * after <= variance * span * generator.standard_exponential():
            return now + span * room / (room + abs(after))
        now, rise, room = time, rise - moved, after - jump
        if room <= 0:
            return time
    return -1.0
