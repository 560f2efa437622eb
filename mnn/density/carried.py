"""Variables that a neuron's own spikes change, such as the gate of a synapse or a spike count.

A path carries their means, and their covariances with the observables of reduction.py. Each kind of variable jumps at a
spike (see kernels.py) and decays linearly over a step (defined here).
"""

import math
from typing import NamedTuple

from ..inputs.releases import Gate, Plastic, Release

STATIC, GATE, PLASTIC, COUNT, AGE, ECHO = range(6)
"""The kinds of variable. STATIC, GATE and PLASTIC release transmitter. The others give statistics of single neurons."""
MOST_VARIABLES = 5


class Carried(NamedTuple):
    """A set of variables of one kind, with the rules for their jump and their decay."""

    kind: int
    numbers: tuple[float, ...] = ()
    """The constants of the jump at a spike."""
    decay: tuple[tuple[float, ...], ...] = ()
    """The linear map over one step. Row j has each variable's coefficient in the new variable j, then a constant."""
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
    """Describe a saturating gate. Its variables are the open fraction s and its square."""
    fading = math.exp(-step_ms / gate.decay_ms)
    return Carried(GATE, gate[:4], ((fading, 0.0, 0.0), (0.0, fading**2, 0.0)), (0.0, 0.0), gate.released, gate.lag_ms)


def _plastic(rule: Plastic, step_ms: float) -> Carried:
    """Describe a Tsodyks-Markram synapse with the utilisation u and the resources x.

    Its variables are u, u^2, x, x^2 and u x, each taken just before a spike.
    """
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
"""A neuron's spike count in the present window. It gives the variance of the counts among the neurons."""
SPIKE_AGE = Carried(AGE, decay=((1.0, 1.0),), start=(0.0,))
"""The number of steps since a neuron's last spike. Its mean gives the CV."""
SPIKE_ECHO = Carried(ECHO, decay=((1.0, 0.0),), start=(0.0,))
"""Whether a neuron fired in one chosen step. Its covariance with later spikes, the "echo", is the autocovariance."""
