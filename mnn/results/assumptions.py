"""Which of a theory's assumptions a circuit violates. docs/theories.md gives the reason for each limit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..inputs.drive import events_of, external_noise
from ..inputs.synapses import Filter
from ..numerics import matrices

FIRING = 1e-5
"""In spikes per ms. A neuron below it counts as silent."""
SLOWEST_FAST_SYNAPSE_MS = 2.0
"""Faster synapses pass noise that a neuron does not follow as if it were a slow change of its mean."""
_LARGEST_EVENT = 0.05
_LARGEST_SPIKE = 0.15
_SLOW_RECEPTOR, _NEARLY_ALL = 0.15, 0.8
"""As shares of tau_m and of the external noise. Beyond both, unconnected neurons had variances over 10% off."""


def violated_assumptions(
    circuit: Circuit, connectivity: Connectivity, theory: str, rule: str | None, rate: Floats
) -> Iterator[str]:
    """`rule` is the `response` theory's for the recurrent noise, and `rate` is in spikes per ms."""
    yield from _large_steps(circuit, connectivity, rate)
    if (correlation := circuit.correlation.largest) > 0.3 + 1e-9:
        yield f"The input noise has correlations up to {correlation:.2f}; their transfer is linear up to about 0.3."
    coupled = matrices.has_entries(connectivity.recurrent)
    if theory != "response" and coupled:
        yield f"The {theory} theory leaves out the covariance that a direct synapse causes."
    if (theory != "response" or rule not in (None, "spectrum")) and _filtered_noises(circuit, connectivity):
        who = f"The rule `{rule}`" if theory == "response" else f"The {theory} theory"
        yield f"{who} takes Poisson input through a receptor as white noise, which overstates its effect on the rates."
    elif theory == "response" and (n := np.count_nonzero(_smoothly_driven(circuit, connectivity) & (rate > FIRING))):
        yield f"{n} neuron(s) get nearly all their noise through slow receptors; variances may be 20% off, or more."
    in_time = circuit.protocol is not None and theory == "response"
    if in_time and coupled and connectivity.typical(lambda one: one.filter.duration_ms) < SLOWEST_FAST_SYNAPSE_MS:
        yield "In time, the theory takes the recurrent input as slow, but these synapses are faster than 2 ms."
    if circuit.readout is not None:
        spikes = rate[np.ptp(circuit.readout.weights, axis=0) > 0].sum() * circuit.window_ms
        if spikes < 20:
            yield f"The readout rests on about {spikes:.0f} spike(s) a window, too few for a Gaussian."


def _filtered_noises(circuit: Circuit, connectivity: Connectivity) -> list[tuple[Filter, Floats]]:
    """Of the drives and the sources that pass through a receptor."""
    pathways = zip(connectivity.synapses, connectivity.weights, strict=True)
    noises = [(synapse.filter, connectivity.from_sources(weights, 2)) for synapse, weights in pathways]
    noises += [(events.filter, events.noise) for events in events_of(circuit)]
    return [(receptor, noise) for receptor, noise in noises if not receptor.jumps and noise.any()]


def _smoothly_driven(circuit: Circuit, connectivity: Connectivity) -> Any:
    slow = sum(
        noise * (receptor.duration_ms > _SLOW_RECEPTOR * circuit.neuron.tau_m_ms)
        for receptor, noise in _filtered_noises(circuit, connectivity)
    )
    return slow > _NEARLY_ALL * external_noise(circuit, connectivity)


def _large_steps(circuit: Circuit, connectivity: Connectivity, rate: Floats) -> Iterator[str]:
    """A slow synapse spreads its charge, so that the voltage moves less."""
    tau_m, gap = circuit.neuron.tau_m_ms, circuit.neuron.v_threshold_mv - circuit.neuron.v_reset_mv
    events = [abs(one.weight_mv) * (one.rate > 0) * one.filter.membrane_share(tau_m) for one in events_of(circuit)]
    if (size := max((float(np.max(one / gap)) for one in events), default=0.0)) > _LARGEST_EVENT + 1e-9:
        yield (
            f"One Poisson event moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; "
            f"the theories take such drive as nearly Gaussian, and up to {_LARGEST_EVENT:.0%} is small."
        )
    spikes = [
        matrices.largest_in_rows(weights, circuit.with_sources(rate) > FIRING) * synapse.filter.membrane_share(tau_m)
        for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True)
    ]
    if (size := float(np.max(spikes / circuit.each(gap)))) > _LARGEST_SPIKE + 1e-9:
        yield (
            f"One spike moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; "
            f"up to {_LARGEST_SPIKE:.0%} is small."
        )
