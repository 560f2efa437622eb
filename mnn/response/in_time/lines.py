"""A pathway's filter and delays in Euler steps and single precision: forwards for paths, backwards for the adjoint."""

from collections import deque
from typing import Any

import numpy as np

from ....sim.checks import Floats, Singles
from ...inputs.synapses import Steps

_FLOOR = np.float32(1e-18)
"""Keeps an adjoint from decaying into denormal numbers, which would slow the products many times."""


class _DelayLine:
    def __init__(self, taps: Floats, silence: Singles) -> None:
        self._taps = [(lag, np.float32(share)) for lag, share in enumerate(taps) if share]
        self.values = deque([silence] * len(taps), maxlen=len(taps))
        """The values of the last steps, with the newest first."""

    def delayed(self) -> Any:
        if len(self._taps) == 1:
            return self.values[self._taps[0][0]]
        return sum(share * self.values[lag] for lag, share in self._taps)


class Line:
    """Carries spikes `[sender, path]` through a synapse's rise, decay and delay."""

    def __init__(self, steps: Steps, shape: tuple[int, int]) -> None:
        self._rise, self._release = np.float32(steps.rise), np.float32(steps.release)
        self._risen = np.zeros(shape, np.float32)
        self._delay = _DelayLine(steps.taps, self._risen)

    def arriving(self) -> Singles:
        """The filtered spikes that act in this step."""
        return self._delay.delayed()

    def send(self, spikes: Singles) -> None:
        """Take in the spikes of this step, and advance by one step."""
        self._risen = spikes if self._rise == 1 else self._risen + self._rise * (spikes - self._risen)
        filtered = self._delay.values[0]
        self._delay.values.appendleft(filtered + self._release * (self._risen - filtered))


class AdjointLine:
    """The derivatives `[output, sender]` of some outputs by a `Line`'s state, followed from the last step backwards."""

    def __init__(self, steps: Steps, weights: Singles, n_outputs: int) -> None:
        self._rise, self._release, self._weights = np.float32(steps.rise), np.float32(steps.release), weights
        self._filtered, self._risen = np.zeros((2, n_outputs, weights.shape[1]), np.float32)
        self._delay = _DelayLine(steps.taps, np.zeros((n_outputs, len(weights)), np.float32))

    def by_spikes(self) -> Singles:
        """Return the outputs' derivative by the spikes of this step. Call this once a step, before `receive`."""
        if self._rise == 1:
            return self._release * self._filtered
        self._risen = (1 - self._rise) * self._risen + self._release * self._filtered
        return self._rise * self._risen

    def receive(self, by_input: Singles) -> None:
        """Take in the outputs' derivative by the neurons' input in this step, and go back by one step."""
        self._delay.values.appendleft(by_input)
        self._filtered = (1 - self._release) * self._filtered + self._delay.delayed() @ self._weights
        self._filtered += _FLOOR

    def largest(self) -> float:
        """Return the largest absolute value that the filter or the delay line still holds."""
        return max(float(abs(one).max()) for one in (self._filtered, self._risen, *self._delay.values))
