"""How a trial starts, and how long it runs before its spikes count."""

from collections.abc import Sequence

import numpy as np

from .components.receptors import Kernel
from .model import Circuit
from .synapses import Bundle

OPENING_MS = 200.0
"""The length of the forced firing with which a trial opens if the model has a start rate.

The neurons are made to fire at random, at a rate that falls from the start rate to 0 in this time. A sudden end would
silence a self-sustained state, since inhibition outlasts excitation.
"""
_LONGEST_DEPHASING_MS = 6000.0


def default_burn_in_ms(circuit: Circuit, bundles: Sequence[Bundle]) -> float:
    """Return a burn-in that is long enough for a trial to forget its random start, and for its currents to build up.

    Under a protocol the synapses between neurons are off during the burn-in, so only the drives and sources count.
    """
    working = [one for one in bundles if circuit.protocol is None or (one.from_sources and not one.release.is_gradual)]
    kernels = [bundle.kernel for bundle in working] + [Kernel.of(drive.receptor) for drive in circuit.drives]
    own_ms = float(max(np.max(circuit.neuron.tau_m_ms), circuit.noise_tau_ms.max()))
    slowest = max([own_ms, *(kernel.mean_lag_ms for kernel in kernels)])
    latest = max((bundle.longest_delay_ms for bundle in working), default=0.0)
    adapting = 3 * float(np.max(circuit.adex.tau_w_ms)) if circuit.adex is not None else 0.0
    if circuit.protocol is not None:
        return max(10 * slowest, adapting, _dephasing_ms(circuit)) + latest
    plastic = 4 * max((bundle.release.memory_ms for bundle in working), default=0.0)
    return max(500.0, 20 * slowest, 20 * latest, adapting, plastic) + (OPENING_MS if circuit.start_rate else 0.0)


def _dephasing_ms(circuit: Circuit) -> float:
    """Return the time that regularly firing neurons need to fall out of step, up to _LONGEST_DEPHASING_MS.

    A trial starts from uniformly distributed voltages, but these do not give uniformly distributed phases. The first
    harmonic of the phases' distribution fades as exp(-2 pi^2 t var(T) / T^3), where T is the interspike interval under
    weak noise. The result is four time constants of that decay, for the slowest neuron.
    """
    neuron, leak = circuit.neuron, circuit.each(1 / circuit.neuron.tau_m_ms)
    drift, noise = circuit.mean + leak * (neuron.v_rest_mv - neuron.v_threshold_mv), circuit.std**2
    for drive in circuit.drives:
        reversal_mv = drive.receptor.reversal_mv
        size_mv = drive.weight_mv * (1.0 if reversal_mv is None else reversal_mv - neuron.v_threshold_mv)
        drift, noise = drift + drive.rate * size_mv, noise + drive.rate * size_mv**2
        leak = leak + (0.0 if reversal_mv is None else drive.rate * drive.weight_mv)
    fires = (drift > 0) & (noise > 0)
    at_reset = (drift + leak * (neuron.v_threshold_mv - neuron.v_reset_mv))[fires]
    drift, noise, leak = drift[fires], noise[fires], leak[fires]
    interval = circuit.each(neuron.t_ref_ms)[fires] + np.log(at_reset / drift) / leak
    variance = noise / (2 * leak) * (drift**-2.0 - at_reset**-2.0)
    return float(min(np.max(4 * interval**3 / (2 * np.pi**2 * variance), initial=0.0), _LONGEST_DEPHASING_MS))
