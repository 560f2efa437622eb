"""What a spike releases, where that depends on the sender's earlier spikes: plastic synapses and saturating gates."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Receptor, TsodyksMarkram


class Gate(NamedTuple):
    """A saturating gate, whose gradual rise after a spike is replaced by a jump with the same later effect.

    At a spike, a gate with the open fraction s releases `released - withheld s`, and is left at `kept s + gained`.
    """

    kept: float
    gained: float
    released: float
    withheld: float
    lag_ms: float
    """The mean time from a spike to its release."""
    decay_ms: float

    def under_poisson(self, rate: Any, omega: Any = 0.0) -> tuple[Floats, Any]:
        """Return the mean release of a spike in a Poisson train of `rate` per ms, and the relative response.

        That is the response of the release per ms to a modulation of the rate at `omega` (rad/ms), divided by the mean
        release of a spike. It would be 1 for a static synapse.
        """
        recovery = 1 / self.decay_ms + rate * (1 - self.kept)
        gate = rate * self.gained / recovery
        mean, rise = self.released - self.withheld * gate, self.gained - (1 - self.kept) * gate
        return mean, 1 - rate * self.withheld * rise / (recovery + 1j * omega) / mean


class Plastic(NamedTuple):
    """The synapse of Tsodyks and Markram."""

    u: float
    recovery_ms: float
    facilitation_ms: float

    def under_poisson(self, rate: Any, omega: Any = 0.0) -> tuple[Floats, Any]:
        """Return what `Gate.under_poisson` does. The utilisation is taken as independent of the resources."""
        raised = rate * self.facilitation_ms
        used = self.u * (1 + raised) / (1 + self.u * raised)
        of_used = raised * self.u * (1 - used) / used / (1 + self.u * raised + 1j * omega * self.facilitation_ms)
        depleted = rate * used * self.recovery_ms
        return used / (1 + depleted), (1 + of_used) * (1 - depleted / (1 + depleted + 1j * omega * self.recovery_ms))


Release = Gate | Plastic


def release_of(receptor: Receptor, short_term: TsodyksMarkram | None) -> Release | None:
    """Return the rule for what a spike releases through such a synapse, or None if every spike releases 1."""
    if receptor.saturation_per_ms is not None:
        return _gate(receptor.saturation_per_ms, receptor.rise_ms, receptor.tau_ms)
    return None if short_term is None else Plastic(short_term.u, short_term.tau_rec_ms, short_term.tau_facil_ms)


@cache
def _gate(saturation: float, rise_ms: float, decay_ms: float) -> Gate:
    from scipy.integrate import cumulative_trapezoid, trapezoid  # slow to import

    time_ms = rise_ms * np.linspace(0, 4, 4001) ** 2
    opening = saturation * np.exp(-time_ms / rise_ms)
    left = np.exp(-time_ms / decay_ms - cumulative_trapezoid(opening, time_ms, initial=0))
    from_rest = left * cumulative_trapezoid(opening / np.maximum(left, 1e-300), time_ms, initial=0)
    released, withheld = (float(trapezoid(opening * one, time_ms)) for one in (1 - from_rest, left))
    lag_ms = float(trapezoid(opening * (1 - from_rest) * time_ms, time_ms)) / released
    # The jump happens at the mean time of the release, and is then taken back to the spike.
    undecayed = math.exp(lag_ms / decay_ms)
    return Gate(1 - withheld * undecayed, released * undecayed, released, withheld, lag_ms, decay_ms)
