"""Values that are allowed, but look as if they were given in other units."""

from collections.abc import Iterator

import numpy as np

from .circuit import Circuit
from .ensemble import Ensemble

_SHORTEST_TAU_M_MS = 0.5
_LONGEST_DELAY_MS = 500.0
_SMALLEST_GAP_MV = 0.1


def notes_on_units(network: Circuit | Ensemble) -> Iterator[str]:
    if isinstance(network, Circuit):
        neurons, delays_ms = [network.neuron], [pathway.delay_ms for pathway in network.pathways]
    else:
        neurons, delays_ms = [unit.neuron for unit in network.units], [link.delays_ms.mean() for link in network.links]
    if (tau_m := min(np.min(neuron.tau_m_ms) for neuron in neurons)) < _SHORTEST_TAU_M_MS:
        yield f"Check the units: tau_m_ms = {tau_m:g} looks like seconds, but all times are in ms."
    if (delay := max(delays_ms, default=0.0)) > _LONGEST_DELAY_MS:
        yield f"Check the units: delay_ms = {delay:g} is {delay / 1000:g} seconds, since all times are in ms."
    if (gap := min(np.min(neuron.v_threshold_mv - neuron.v_reset_mv) for neuron in neurons)) < _SMALLEST_GAP_MV:
        yield f"Check the units: {gap:g} from reset to threshold looks like volts, but all voltages are in mV."
