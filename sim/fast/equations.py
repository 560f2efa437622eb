"""The neurons' equations as Brian2's code. Only the worker process imports this module.

With textbook Euler steps, neurons fire several percent too slowly. These equations avoid that bias:

1. The trapezoid rule gives the membrane its exact stationary mean and variance at any step.
2. A neuron also fires when its path touches threshold between two steps (a Brownian bridge).
3. The moment of the crossing is drawn inside the step, and the refractory time runs from it, so that
   neither is rounded to the grid.
4. A step may hold any number of Poisson events. Near threshold each gets its own time, so that neither
   the leak nor an inhibitory event later in the step hides a crossing.
5. A current gives the membrane exactly the voltage that its receptor releases in the step. A conductance adds
   its mean over the step to the leak, and the term of an exponential neuron is taken at the middle of the step.

Variables are plain numbers in ms and mV, with voltages above rest. Brian2's clock only counts the steps, one a
second, so that neither the step nor the delays are compiled in.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import brian2

from ..components.membranes import TERMS
from ..components.receptors import KERNELS, UNBLOCKED, StepCode
from ..model import Feature
from .plan import Structure

_STATE = """
v : 1
v_start : 1       # at the start of the step, after any jump
hold : 1          # refractory time left at the start of the step; negative if it ended before
free : 1          # time for which the membrane integrates in this step
margin : 1        # negative if the path did not touch threshold in this step
spike_time : 1
step : 1 (shared, constant)
"""

_STEP = """
v_start = v
{arrivals}
total_drive = drive + cue_drive(){currents}
total_leak = leak_rate{conductances}
{updates}
free = clip(step - hold, 0, 2 * step)
hold = clip(hold - step, 0, inf)
leak = 0.5 * free * total_leak
{midpoint}
v = (v_start * (1 - leak) + total_drive * free{noise}{kicks}) / (1 + leak)
margin = {bridge} - 2 * {room}
"""
_NOISE, _BRIDGE = " + sigma * sqrt(free) * step_noise()", "crossing_bound() * sigma * sigma * free"

_OPENING_SPIKE = (
    "t_in_timesteps < opening_steps and crossing_uniform(0, i) < opening_chance * (1 - t_in_timesteps / opening_steps)"
)

# The path touches threshold within a step with probability exp(-2 room / (sigma^2 free)), so an exponential random
# number decides whether it did. `margin` makes the same test with an upper bound in place of that number, which spares
# most neurons the draw.
# The draws below are as correlated between neurons as the input noise is. Independent ones would pull apart two neurons
# that get the very same input.
_ROOM = "clip(v_threshold - v_start, 0, inf) * clip(v_threshold - v, 0, inf)"
_THRESHOLD = f"margin >= 0 and crossing_exponential(i) * sigma * sigma * free >= 2 * {_ROOM}"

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

# poisson_kicks and poisson_touch are called in loops of their own, so that the membrane's update stays vectorised.
_POISSON_STATE = """
kicks : 1         # the sum of this step's Poisson events, in mV
touch : 1         # the share of the free time after which the path reached threshold; -1: never; 0: not known
"""
_KICKS = "kicks = poisson_kicks(i, clip(step - hold, 0, 2 * step), step)"
_TOUCH = """
rise = v - v_start - kicks / (1 + 0.5 * free * {leak})
touch = poisson_touch(i, v_threshold - v_start, rise, sigma * sigma * free)
"""
_TOUCH_TIME = "since_crossing += int(touch > 0) * (free * (1 - touch) - since_crossing)"


class _Signature(NamedTuple):
    arguments: tuple[str, ...]
    result: str = "float"
    stateless: bool = False
    per_neuron: bool = False
    """Whether Brian2 adds the neuron's index as a last argument, in a way that leaves the loop vectorised."""


FUNCTIONS = {
    "start_step": _Signature(("integer",)),
    "cue_drive": _Signature((), per_neuron=True),
    "step_noise": _Signature((), per_neuron=True),
    "crossing_bound": _Signature((), per_neuron=True),
    "crossing_exponential": _Signature(("integer",)),
    "crossing_normal": _Signature(("integer", "integer")),
    "crossing_uniform": _Signature(("integer", "integer")),
    "first_synapse": _Signature(("integer", "integer"), "integer", stateless=True),
    "synapse_target": _Signature(("integer", "integer"), "integer", stateless=True),
    "vector_exp": _Signature(("float",), stateless=True),
    "draw_external": _Signature(("integer",)),
    "send_spike": _Signature(("integer", "float")),
    "arrivals": _Signature(("integer",), per_neuron=True),
    "poisson_kicks": _Signature(("integer", "float", "float")),
    "poisson_touch": _Signature(("integer", "float", "float", "float")),
}
"""The signatures of the functions that the equations call. Each backend supplies those that it uses."""


class NeuronCode(NamedTuple):
    """Brian2's code for the neurons, in pieces. `state` declares the variables.

    A time step runs `kicks`, `step` and `touch` for every neuron, and then `reset` for those that meet the `threshold`
    condition. `kicks` sums the Poisson jumps of the step, and `touch` finds whether they led to a crossing. Both are
    empty if there are no Poisson jumps.
    """

    state: str
    kicks: str
    step: str
    step_without_noise: str
    """A faster form of `step`, which gives the same result if no neuron has noise."""
    touch: str
    threshold: str
    reset: str
    channels: list[str]
    """For each channel, the name of the variable to which its synapses add."""


def declare(name: str, python: Callable[..., object] | None = None) -> brian2.Function:
    """Return the entry `name` of FUNCTIONS as a Brian2 function, with the implementation `python` if one is given."""
    signature = FUNCTIONS[name]
    return brian2.Function(
        python,
        arg_units=[1] * len(signature.arguments),
        arg_types=list(signature.arguments),
        return_unit=1,
        return_type=signature.result,
        stateless=signature.stateless,
        auto_vectorise=signature.per_neuron,
    )


def _channels(structure: Structure) -> list[StepCode]:
    kinds = [KERNELS[name].step_code for name in (*structure.kernels, *["Jump"] * structure.synaptic_jumps)]
    return [
        StepCode(tuple(name.format(k=k) for name in one.variables), (), one.current.format(k=k), one.update.format(k=k))
        for k, one in enumerate(kinds)
    ]


def code_of(structure: Structure) -> NeuronCode:
    channels = _channels(structure)
    currents = [
        one._replace(current=f"{one.current} * {UNBLOCKED.format(k=k)}") if k in structure.blocked else one
        for k, one in enumerate(channels[: structure.n_currents])
    ]
    state = [_STATE, *(f"{name} : 1" for channel in channels for name in channel.variables)]
    state += [f"{name} : 1 (constant)" for name in structure.parameters]
    threshold, kicks, touch_time, arrivals = _THRESHOLD, "", "", []
    if structure.poisson_jumps:
        state.append(_POISSON_STATE)
        threshold, kicks, touch_time = f"touch > 0 or (touch == 0 and {_THRESHOLD})", " + kicks", _TOUCH_TIME
    if structure.external:
        reached = channels if structure.relays else currents
        arrivals = [f"{channel.variables[0]} += arrivals({k})" for k, channel in enumerate(reached)]
    if structure.has_opening:
        threshold = f"({threshold}) or ({_OPENING_SPIKE})"
    terms = [
        f"{channel.current} * reversal_{k}" if k in structure.conductances else channel.current
        for k, channel in enumerate(currents)
    ]
    updates, reset = [channel.update for channel in channels], _RESET.format(poisson=touch_time)
    if structure.conductances:
        state.append("total_leak : 1")
    further = [TERMS[Feature(name)].step_code for name in structure.terms]
    state += [one.variable for one in further]
    updates += [one.update for one in further]
    reset += "".join(one.reset for one in further)
    threshold = " and ".join(f"({one})" for one in (threshold, *(one.may_fire for one in further)) if one)
    if structure.relays:
        reset += "spike_time += send_spike(i, spike_time)\n"  # it returns 0
    step = partial(
        _STEP.format,
        arrivals="\n".join([*arrivals, *(one.opening for one in further)]),
        currents="".join(f" + {term}" for term in terms) + "".join(one.drive for one in further),
        conductances="".join(f" + {currents[k].current}" for k in structure.conductances),
        updates="\n".join(updates),
        midpoint="".join(one.midpoint for one in further),
        kicks=kicks,
        room=_ROOM,
    )
    touch = _TOUCH.format(leak="total_leak" if structure.conductances else "leak_rate")
    return NeuronCode(
        state="\n".join(state),
        kicks=_KICKS * structure.poisson_jumps,
        step=step(noise=_NOISE, bridge=_BRIDGE),
        step_without_noise=step(noise="", bridge="0"),
        touch=touch * structure.poisson_jumps,
        threshold=threshold,
        reset=reset,
        channels=[channel.variables[0] for channel in channels],
    )
