"""Variables that a neuron's own spikes change. A path carries their means, and their covariances with the observables.

Each kind has a jump at a spike, in kernels.py, and a linear decay over a step, which is here.
"""

import math
from typing import NamedTuple

from ..inputs.releases import Gate, Plastic, Release

STATIC, GATE, PLASTIC, COUNT, AGE, ECHO = range(6)
"""The first three release transmitter. The others are for the statistics of single neurons."""
MOST_VARIABLES = 5


class Carried(NamedTuple):
    kind: int
    numbers: tuple[float, ...] = ()
    """The constants of its jump."""
    decay: tuple[tuple[float, ...], ...] = ()
    """A row for each variable: the share of each variable that it has a step later, and last a constant."""
    start: tuple[float, ...] = ()
    at_rest: float = 1.0
    """What a spike releases after a long rest."""
    lag_ms: float = 0.0
    """The mean time from a spike to its release."""


def carried_for(release: Release | None, step_ms: float) -> Carried:
    if release is None:
        return Carried(STATIC)
    return _gate(release, step_ms) if isinstance(release, Gate) else _plastic(release, step_ms)


def _gate(gate: Gate, step_ms: float) -> Carried:
    """The variables are s and its square."""
    fading = math.exp(-step_ms / gate.decay_ms)
    return Carried(GATE, gate[:4], ((fading, 0.0, 0.0), (0.0, fading**2, 0.0)), (0.0, 0.0), gate.released, gate.lag_ms)


def _plastic(rule: Plastic, step_ms: float) -> Carried:
    """The variables are u, its square, x, its square, and u x, each just before a spike."""
    low, raised = (math.exp(-step_ms / tau) if tau else 0.0 for tau in (rule.recovery_ms, rule.facilitation_ms))
    decay = (
        (raised, 0.0, 0.0, 0.0, 0.0, 0.0),
        (0.0, raised**2, 0.0, 0.0, 0.0, 0.0),
        (0.0, 0.0, low, 0.0, 0.0, 1 - low),
        (0.0, 0.0, 2 * low * (1 - low), low**2, 0.0, (1 - low) ** 2),
        (raised * (1 - low), 0.0, 0.0, 0.0, raised * low, 0.0),
    )
    return Carried(PLASTIC, (rule.u,), decay, (0.0, 0.0, 1.0, 1.0, 0.0), rule.u)


WINDOW_COUNT = Carried(COUNT, decay=((1.0, 0.0),), start=(0.0,))
"""A neuron's count in the present window, whose variance among the neurons is wanted."""
SPIKE_AGE = Carried(AGE, decay=((1.0, 1.0),), start=(0.0,))
"""The steps since a neuron's last spike. Their mean gives the CV."""
SPIKE_ECHO = Carried(ECHO, decay=((1.0, 0.0),), start=(0.0,))
"""Whether a neuron fired in one chosen step. What that says of later spikes is its autocovariance."""
