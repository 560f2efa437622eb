"""The time step of a simulation, taken from the circuit alone and never from a prediction."""

from collections.abc import Sequence

import numpy as np

from .. import checks
from ..checks import Floats
from ..components.receptors import Kernel
from ..model import Circuit
from ..synapses import Bundle, step_for_delays

_LADDER_MS = (0.5, 0.25, 0.1, 0.05, 0.02)
_MOST_EVENTS = 300
"""The most events that one Poisson drive may have in a step, on average.

The limit keeps the probability of no event in two steps from underflowing.
"""
_NONLINEAR_STEP_MS = 0.1
"""The longest default step for conductances and exponential neurons.

tests/against_brian2/test_conductances.py shows that it is short enough.
"""


def default_step_ms(circuit: Circuit, bundles: Sequence[Bundle]) -> float:
    """The longest step at which the simulation is free of bias; docs/methods/simulation.md has the reasons."""
    shortest_tau_m = float(np.min(circuit.neuron.tau_m_ms))
    # A neuron fires at most once a step, so its shortest intervals must span several steps.
    limits = [shortest_tau_m / 40, float(_typical_intervals_ms(circuit, bundles).min()) / 4]
    if highest := _highest_rate(circuit):
        limits.append(_MOST_EVENTS / highest)
    limits += [one.kernel.coupling_step_ms for one in bundles if one.has_synapses and not one.from_sources]
    external = [one.kernel for one in bundles if one.from_sources]
    external += [Kernel.of(drive.receptor) for drive in circuit.all_drives if drive.rate.any()]
    limits += [kernel.resolving_step_ms for kernel in external if not kernel.jumps]
    if any(kernel.conducts for kernel in (*external, *(one.kernel for one in bundles))):
        limits.append(_NONLINEAR_STEP_MS)
    if circuit.adex is not None:
        limits.append(_NONLINEAR_STEP_MS if circuit.adex.is_exponential else float(np.min(circuit.adex.tau_w_ms)) / 40)
    colour_ms = circuit.shortest_noise_tau_ms
    courses_ms = [signal.cue.time_course.shortest_ms for signal in circuit.signals]
    limits += [colour_ms / 10, *(time_ms / 5 for time_ms in courses_ms if time_ms)]
    step = next((step for step in _LADDER_MS if step <= min(limits)), _LADDER_MS[-1])
    return step_for_delays(bundles, min(step, shortest_tau_m / 10, colour_ms / 4))


def checked_step_ms(circuit: Circuit, dt_ms: float) -> float:
    """Return the user's time step, or refuse one that is too long for the membrane or for the Poisson drives."""
    dt_ms = checks.positive("dt_ms", dt_ms)
    longest = float(np.min(circuit.neuron.tau_m_ms)) / 5
    checks.require("dt_ms", dt_ms, dt_ms <= longest, f"at most a fifth of tau_m_ms ({longest:g})")
    if highest := _highest_rate(circuit):
        rule = f"at most {_MOST_EVENTS / highest:.3g}: a step holds up to {_MOST_EVENTS} events of input.poisson"
        checks.require("dt_ms", dt_ms, dt_ms * highest <= _MOST_EVENTS, rule)
    return dt_ms


def _highest_rate(circuit: Circuit) -> float:
    return max((float(drive.rate.max()) for drive in circuit.all_drives), default=0.0)


def _typical_intervals_ms(circuit: Circuit, bundles: Sequence[Bundle]) -> Floats:
    """Estimate each neuron's interval between spikes, from its external input alone.

    It is the refractory time plus the time in which the drift or the noise, whichever is faster, carries the voltage
    from reset to threshold.
    """
    neuron, n = circuit.neuron, circuit.n_neurons
    drift = circuit.mean + (neuron.v_rest_mv - neuron.v_reset_mv) / neuron.tau_m_ms
    variance = circuit.std**2
    neurons, source_rate = np.arange(n, dtype=np.int32), circuit.highest_source_rate
    events = [(neurons, drive.rate, drive.weight_mv) for drive in circuit.all_drives]
    events += [(one.post, source_rate[one.pre], one.weight_mv) for one in bundles if one.from_sources]
    for pool in (one.pool for one in bundles if one.from_sources and one.pool):
        summed = source_rate[pool.senders.start - n : pool.senders.stop - n].sum()
        events.append((neurons[pool.targets], summed, pool.weight_mv))
    for post, rate, weight_mv in events:
        drift = drift + np.bincount(post, rate * weight_mv, n)
        variance = variance + np.bincount(post, rate * weight_mv**2, n)
    gap = neuron.v_threshold_mv - neuron.v_reset_mv
    speed = np.maximum(drift / gap, 4 * variance / gap**2)
    return neuron.t_ref_ms + 1 / np.maximum(speed, 1e-9)
