"""The Poisson drive of the NumPy backend, for trials that run side by side. poisson.h is its compiled twin."""

from collections.abc import Sequence

import numpy as np

from .checks import Floats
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

    def touch(self, room: Floats, slope: Floats) -> Floats:
        """The share of the free time after which each path reached threshold, or 0."""
        reach = np.maximum(slope, 0) + (self._counts * np.maximum(self._weights, 0)).sum(axis=0)
        shares = np.zeros_like(room)
        for i in np.flatnonzero((reach >= room) & (room > 0) & self._counts.any(axis=0)):
            generator = self._generators[i // self._n_neurons]
            jumps = generator.permutation(np.repeat(self._weights[:, i], self._counts[:, i]))
            shares[i] = _first_touch(np.sort(generator.random(len(jumps))), jumps, room[i], slope[i])
        return shares


def _first_touch(times: Floats, jumps: Floats, room: float, slope: float) -> float:
    for time, jump in zip(times, jumps, strict=True):
        if slope * time >= room:
            return room / slope
        room -= jump
        if slope * time >= room:
            return time
    return room / slope if slope >= room else 0.0
