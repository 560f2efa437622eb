"""The parameters that a neuron's Markov chain depends on, besides its four inputs.

The inputs are the drive, the conductance, and the strengths of the two noises. V is measured from the threshold, so it
is negative:

    dV/dt = drive - conductance V + fast noise + y (1 - V / reversal)

The slow noise y is a current with the correlation time `tau_ms`. The strength of either noise is its power at frequency
0, in mV^2/ms. Neither has a mean, since that is part of the drive and of the conductance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, PerNeuron

DRIVE, CONDUCTANCE, FAST, SLOW = range(4)
"""The indices of the four inputs."""


class NoisePart(NamedTuple):
    """The part of a noise whose events have one size."""

    size_mv: float
    """The size of one Poisson event, or 0 for Gaussian noise."""
    power: float
    """The part's constant power, in mV^2/ms."""
    share: float
    """The part's share of any power beyond the constant powers of all parts."""


class NeuronType(NamedTuple):
    reset_mv: float
    t_ref_ms: float
    fast: tuple[NoisePart, ...]
    slow: tuple[NoisePart, ...]
    tau_ms: float
    per_reversal_mv: float
    """The inverse of the slow noise's reversal potential. It is 0 for a current."""

    def voltage_sd(self, conductance: PerNeuron, fast: PerNeuron, slow: PerNeuron) -> Floats:
        """The SD of the voltage if there were no threshold."""
        return np.asarray(np.sqrt((fast + slow / (1 + conductance * self.tau_ms)) / (2 * conductance)))


def parts_at(parts: tuple[NoisePart, ...], power: float) -> Iterator[tuple[float, float]]:
    """Yield the event size and the power of each part, when the whole noise has this `power`."""
    further = power - sum(part.power for part in parts)
    return ((part.size_mv, max(part.power + part.share * further, 0.0)) for part in parts)
