"""How long a trial runs before its spikes count."""

from collections.abc import Sequence

import numpy as np

from .model import Circuit
from .synapses import Bundle, Kernel


def default_burn_in_ms(circuit: Circuit, bundles: Sequence[Bundle]) -> float:
    """Long enough for a trial to forget its random start, and for its currents to build up.

    Under a protocol the synapses between neurons are off meanwhile, so only the drives and sources count.
    """
    working = [bundle for bundle in bundles if circuit.protocol is None or bundle.from_sources]
    kernels = [bundle.kernel for bundle in working] + [Kernel.of(drive.receptor) for drive in circuit.drives]
    slowest = max([float(np.max(circuit.neuron.tau_m_ms)), *(kernel.mean_lag_ms for kernel in kernels)])
    latest = max((bundle.longest_delay_ms for bundle in working), default=0.0)
    if circuit.protocol is not None:
        return 10 * slowest + latest
    return max(500.0, 20 * slowest, 20 * latest)
