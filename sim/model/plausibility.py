"""Values that are allowed, but look as if they were given in other units."""

from collections.abc import Iterator

import numpy as np

from .circuit import Circuit

_SHORTEST_TAU_M_MS = 0.5
_LONGEST_DELAY_MS = 500.0
_SMALLEST_GAP_MV = 0.1


def notes_on_units(circuit: Circuit) -> Iterator[str]:
    neuron = circuit.neuron
    if (tau_m := np.min(neuron.tau_m_ms)) < _SHORTEST_TAU_M_MS:
        yield f"Check the units: tau_m_ms = {tau_m:g} looks like seconds, but all times are in ms."
    if (delay := max(pathway.delay_ms for pathway in circuit.pathways)) > _LONGEST_DELAY_MS:
        yield f"Check the units: delay_ms = {delay:g} is {delay / 1000:g} seconds, since all times are in ms."
    if (gap := np.min(neuron.v_threshold_mv - neuron.v_reset_mv)) < _SMALLEST_GAP_MV:
        yield f"Check the units: {gap:g} from reset to threshold looks like volts, but all voltages are in mV."
