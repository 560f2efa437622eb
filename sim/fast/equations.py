"""The network as Brian2 objects. Imported in the worker process alone.

Textbook Euler steps fire several percent too slowly. These equations do not:

1. The trapezoid rule gives the membrane its exact stationary mean and variance at any step.
2. A neuron also fires when its path touches threshold between two steps (a Brownian bridge).
3. The moment of the crossing is drawn inside the step, and the refractory time runs from it, so that
   neither is rounded to the grid.
4. A step may hold any number of Poisson events. Near threshold each gets its own time, so that neither
   the leak nor an inhibitory event later in the step hides a crossing.

Variables are plain numbers in ms and mV, with voltages above rest.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import brian2

from .plan import Structure

PARAMETERS = ("leak_rate", "v_threshold", "v_reset", "t_ref", "drive", "sigma", "released")

_STATE = """
v : 1
v_start : 1       # at the start of the step, after any jump
hold : 1          # refractory time left at the start of the step; negative if it ended before
free : 1          # time for which the membrane integrates in this step
pending : 1       # synaptic input, in mV, that has arrived but not yet reached the membrane
margin : 1        # positive if the chance that the path touched threshold in this step is above exp(-16)
spike_time : 1
coupled : 1 (shared)   # 0 while a protocol keeps the synapses off
"""

_JUMP = """
v_start = v + coupled * pending * int(hold <= 0)
total_drive = drive + cue_drive()
pending = 0
"""

_CURRENT = """
v_start = v
total_drive = drive + cue_drive() + pending * released * (coupled / step)
pending = pending * (1 - released) * coupled
"""

_STEP = """
coupled = start_step(t_in_timesteps)
{synaptic_input}
free = clip(step - hold, 0, 2 * step)
hold = clip(hold - step, 0, inf)
leak = 0.5 * free * leak_rate
v = (v_start * (1 - leak) + total_drive * free + sigma * sqrt(free) * step_noise(){kicks}) / (1 + leak)
room = clip(v_threshold - v_start, 0, inf) * clip(v_threshold - v, 0, inf)
margin = 8 * (sigma * sigma * free + 1e-200) - room
"""

# The chance of a touch is exp(-2 room / (sigma^2 free)); `margin` spares most neurons the exponential.
# The draws below are as correlated between neurons as the input noise is. Independent ones
# would pull apart two neurons that get the very same input.
_THRESHOLD = "margin > 0 and exp(2 * margin / (sigma * sigma * free + 1e-200) - 16) >= crossing_uniform(0, i)"

# With T the time of the crossing, T / (free - T) has an inverse Gaussian distribution. It is sampled
# by the two-root method of Michael, Schucany and Haas, and without noise it is linear interpolation.
_RESET = """
before = clip(v_threshold - v_start, 1e-12, inf)
after = abs(v_threshold - v) + 1e-12
spread = 0.5 * sigma * sigma * free * crossing_normal(1, i) ** 2 / before
root = after + spread + sqrt(spread * (spread + 2 * after))
first_root = int(crossing_uniform(2, i) * (root + after) <= root)
odds = first_root * root + (1 - first_root) * after * after / root
since_crossing = free * odds / (before + odds)
{poisson}
spike_time = (t_in_timesteps + 1) * step - since_crossing
hold = t_ref - since_crossing
v = v_reset
"""

# The calls stand in loops of their own, which leaves the membrane's update vectorised.
_POISSON_STATE = """
kicks : 1         # the sum of this step's Poisson events, in mV
touch : 1         # the share of the free time after which the path reached threshold; -1: never; 0: not known
"""
_KICKS = "kicks = poisson_kicks(i, clip(step - hold, 0, 2 * step), step)"
_TOUCH = """
rise = v - v_start - kicks / (1 + 0.5 * free * leak_rate)
touch = poisson_touch(i, v_threshold - v_start, rise, sigma * sigma * free)
"""
_TOUCH_TIME = "since_crossing += int(touch > 0) * (free * (1 - touch) - since_crossing)"

FUNCTIONS = {
    "start_step": 1,
    "cue_drive": 0,
    "step_noise": 0,
    "crossing_normal": 2,
    "crossing_uniform": 2,
    "first_synapse": 1,
    "synapse_target": 1,
    "poisson_kicks": 3,
    "poisson_touch": 4,
}
"""The functions that a backend supplies, with their numbers of arguments."""


class Objects(NamedTuple):
    network: Any
    neurons: Any
    synapses: Any
    monitor: Any


def declare(name: str, python: Any = None) -> Any:
    """The Brian2 function `name` of FUNCTIONS."""
    n_arguments = FUNCTIONS[name]
    return brian2.Function(
        python,
        arg_units=[1] * n_arguments,
        arg_types=["integer"] + ["float"] * (n_arguments - 1) if "poisson" in name else ["integer"] * n_arguments,
        return_unit=1,
        return_type="integer" if "synapse" in name else "float",
        stateless="synapse" in name,
        auto_vectorise=n_arguments == 0,
    )


def build(structure: Structure, functions: Mapping[str, Any]) -> Objects:
    """The connected network, with its parameters and weights still to be set."""
    brian2.defaultclock.dt = structure.dt_ms * brian2.ms
    namespace = {"step": structure.dt_ms, **functions}
    poisson = structure.poisson
    neurons = brian2.NeuronGroup(
        structure.n_neurons,
        _STATE + _POISSON_STATE * poisson + "\n".join(f"{name} : 1 (constant)" for name in PARAMETERS),
        threshold=f"touch > 0 or (touch == 0 and {_THRESHOLD})" if poisson else _THRESHOLD,
        reset=_RESET.format(poisson=_TOUCH_TIME * poisson),
        namespace=namespace,
        name="neurons",
    )
    step = _STEP.format(synaptic_input=_JUMP if structure.jumps else _CURRENT, kicks=" + kicks" * poisson)
    neurons.run_regularly(step, when="groups")
    if poisson:
        neurons.run_regularly(_KICKS, when="before_groups")
        neurons.run_regularly(_TOUCH, when="after_groups")
    synapses = brian2.Synapses(
        neurons,
        neurons,
        "weight : 1 (constant)",
        on_pre="pending_post += weight",
        delay=structure.delay_steps * structure.dt_ms * brian2.ms,
        namespace=namespace,
        name="synapses",
    )
    synapses.connect(j="synapse_target(k) for k in range(first_synapse(i), first_synapse(i + 1))", namespace={})
    monitor = brian2.EventMonitor(neurons, "spike", "spike_time", when="after_resets", name="monitor")
    return Objects(brian2.Network(neurons, synapses, monitor), neurons, synapses, monitor)
