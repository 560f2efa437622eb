"""How a trial starts, and how long it runs before its spikes count."""

from collections.abc import Sequence

import numpy as np

from .components.receptors import Kernel
from .model import Circuit
from .synapses import Bundle

OPENING_MS = 200.0
"""With a start rate, the neurons are made to fire at random, at a rate that falls from it to 0 in this time.

A sudden end would silence a self-sustained state, since inhibition outlasts excitation.
"""


def default_burn_in_ms(circuit: Circuit, bundles: Sequence[Bundle]) -> float:
    """Long enough for a trial to forget its random start, and for its currents to build up.

    Under a protocol the synapses between neurons are off meanwhile, so only the drives and sources count.
    """
    working = [one for one in bundles if circuit.protocol is None or (one.from_sources and not one.release.is_gradual)]
    kernels = [bundle.kernel for bundle in working] + [Kernel.of(drive.receptor) for drive in circuit.drives]
    own_ms = float(max(np.max(circuit.neuron.tau_m_ms), circuit.noise_tau_ms.max()))
    slowest = max([own_ms, *(kernel.mean_lag_ms for kernel in kernels)])
    latest = max((bundle.longest_delay_ms for bundle in working), default=0.0)
    adapting = 3 * float(np.max(circuit.adex.tau_w_ms)) if circuit.adex is not None else 0.0
    if circuit.protocol is not None:
        return max(10 * slowest, adapting) + latest
    plastic = 4 * max((bundle.release.memory_ms for bundle in working), default=0.0)
    return max(500.0, 20 * slowest, 20 * latest, adapting, plastic) + (OPENING_MS if circuit.start_rate else 0.0)
