"""The Poisson input of the NumPy backend, for trials that run side by side. poisson.h is the compiled counterpart."""

import math
from collections.abc import Sequence

import numpy as np

from ..checks import Floats
from .cues import Cues
from .outlets import NO_EVENTS
from .plan import Arrays
from .sources import Sources


class PoissonInput:
    def __init__(
        self, network: Arrays, generators: Sequence[np.random.Generator], sources: Sources, cues: Cues
    ) -> None:
        self._n_neurons, self._generators, self._sources, self._cues = len(network["drive"]), generators, sources, cues
        self._step, self._n_currents = network["step"][0], int(network["n_currents"][0])
        self._constant_rates = network["poisson_rate"].reshape(-1, self._n_neurons)
        weights = np.tile(network["poisson_weight"].reshape(-1, self._n_neurons), len(generators))
        self._is_jump = jumps = network["poisson_channel"] == self._n_currents
        self._rates = cues.rates(0, self._constant_rates)
        self._weights, self._current_weights = weights[jumps], weights[~jumps]
        self._channels = network["poisson_channel"][~jumps].astype(int)
        self._source_jumps = self._latest_jumps = self._free_jumps = NO_EVENTS

    def draw_external(self, steps: Floats) -> float:
        """Draw the events of the drives that pass through a current, and deliver what the outlets have sent."""
        step = int(np.ravel(steps)[0])
        self._arriving = np.zeros((self._n_currents + 1, self._weights.shape[1]))
        self._rates = self._cues.rates(step, self._constant_rates)
        if len(self._channels):
            by_trial = zip(self._generators, self._rates[:, ~self._is_jump], strict=True)
            counts = np.hstack([generator.poisson(rates * self._step) for generator, rates in by_trial])
            np.add.at(self._arriving, self._channels, counts * self._current_weights)
        jumps = self._sources.deliver(step, self._arriving)
        self._source_jumps, self._latest_jumps = np.concatenate([self._latest_jumps, jumps]), jumps
        self._end = step + 1
        return 0.0

    def arrivals(self, channel: int) -> Floats:
        return self._arriving[channel]

    def kicks(self, free: Floats) -> Floats:
        """Draw the jumps that each neuron gets in its `free` (non-refractory) ms, and return their sum in mV."""
        by_trial = zip(self._generators, self._rates[:, self._is_jump], free.reshape(-1, self._n_neurons), strict=True)
        self._counts = np.hstack([generator.poisson(rates * time) for generator, rates, time in by_trial])
        total = (self._counts * self._weights).sum(axis=0)
        self._upward = (self._counts * np.maximum(self._weights, 0)).sum(axis=0)
        self._any = self._counts.sum(axis=0) > 0
        self._free_jumps = jumps = self._source_jumps
        if len(jumps):
            # Without a refractory time, the jump that fired a neuron lies at the very start of its free time, and must
            # not count again.
            ago, free_steps = self._end - jumps["time"], free[jumps["neuron"]] / self._step
            kept = ago < free_steps - 1e-9
            self._free_jumps = jumps = jumps[kept]
            jumps["time"] = 1 - ago[kept] / free_steps[kept]
            np.add.at(total, jumps["neuron"], jumps["weight"])
            np.add.at(self._upward, jumps["neuron"], np.maximum(jumps["weight"], 0))
            self._any[jumps["neuron"]] = True
        return total

    def touch(self, room: Floats, rise: Floats, variance: Floats) -> Floats:
        """Return, for each neuron, the fraction of its free time after which its voltage first reached threshold.

        The voltage starts `room` mV below threshold. Apart from its jumps it moves by `rise` mV, with white noise of
        `variance` mV^2. The result is -1 if it did not reach threshold. It is 0 if the jumps do not matter, and the
        test for white noise alone then decides.
        """
        least = room - self._upward
        near = (least <= 0) | (least * (least - rise) <= 8 * variance)
        shares = np.zeros_like(room)
        for i in np.flatnonzero(near & (room > 0) & self._any).tolist():
            generator = self._generators[i // self._n_neurons]
            jumps = generator.permutation(np.repeat(self._weights[:, i], self._counts[:, i]))
            events = list(zip(np.sort(generator.random(len(jumps))), jumps, strict=True))
            if len(self._free_jumps):
                events = sorted(events + self._free_jumps[self._free_jumps["neuron"] == i][["time", "weight"]].tolist())
            shares[i] = _first_touch(generator, events, room[i], rise[i], variance[i])
        return shares


def _first_touch(
    generator: np.random.Generator, events: Sequence[tuple[float, float]], room: float, rise: float, variance: float
) -> float:
    """Follow one voltage through its `events`, and return the time at which it reached threshold, or -1.

    Each event is a time and a jump in mV. Times are fractions of the free time. Between two events the path is a
    Brownian bridge.
    """
    now = 0.0
    for time, jump in [*events, (1.0, 0.0)]:
        span, share = time - now, (time - now) / (1 - now)
        moved = rise * share + math.sqrt(variance * span * (1 - share)) * generator.standard_normal()
        after = room - moved
        if 2 * room * after <= variance * span * generator.standard_exponential():
            return now + span * room / (room + abs(after))
        now, rise, room = time, rise - moved, after - jump
        if room <= 0:
            return time
    return -1.0
