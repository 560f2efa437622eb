"""Which of a theory's assumptions a circuit violates. docs/methods/doubts.md gives the reason for each limit."""

from collections.abc import Iterator

import numpy as np

from ...sim.checks import Flags, Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..inputs.drive import events_of, external_noise
from ..inputs.synapses import Filter
from ..numerics import matrices
from ..results.doubts import COVARIANCES, READOUT, VARIANCES, Doubt
from ..results.prediction import Prediction

FIRING = 1e-5
"""A neuron counts as silent below this many spikes per ms."""
_LARGEST_EVENT = 0.05
_LARGEST_SPIKE = 0.15
_SLOW_RECEPTOR, _NEARLY_ALL = 0.15, 0.8
"""A receptor is slow beyond this share of tau_m, and "nearly all" is this share of the external noise.

With nearly all their noise through slow receptors, the variances of unconnected neurons were over 10% off.
"""
_HUGE_EVENT, _LARGE_EVENTS_CORRECTION = 0.25, 0.1
"""The limits from which large Poisson events raise a doubt, and not only a note.

Any event does so if it moves the voltage by over `_HUGE_EVENT` of the gap from reset to threshold. Jumps over
`_LARGEST_EVENT` do so if they are not corrected for, or if the correction moves the rates by over
`_LARGE_EVENTS_CORRECTION`.
"""
_MOST_CORRELATION = 0.5
_FEW_SPIKES, _TOO_FEW_SPIKES = 20, 5


def violated_assumptions(
    prediction: Prediction, connectivity: Connectivity, corrects_colour: bool, correction: float
) -> Iterator[str]:
    """Yield a `Doubt`, or a mere note, for each violated assumption. `correction` is as in `Findings`."""
    circuit = prediction.model.circuit
    rate = prediction.rate_hz.reshape(-1, circuit.n_neurons).mean(axis=0) / 1000
    yield from _large_events(circuit, not corrects_colour or correction > _LARGE_EVENTS_CORRECTION)
    yield from _large_spikes(circuit, connectivity, rate)
    if (correlation := circuit.correlation.largest) > 0.3 + 1e-9:
        text = f"The input noise has correlations up to {correlation:.2f}; their transfer is linear up to about 0.3."
        doubt = Doubt("input_correlation", text, correlation, _MOST_CORRELATION, COVARIANCES)
        yield doubt.or_note(correlation > _MOST_CORRELATION + 1e-9)
    if not corrects_colour and _filtered_noises(circuit, connectivity):
        who = f"The rule `{rule}`" if (rule := prediction.recurrent_noise) else f"The {prediction.theory} theory"
        text = f"{who} takes Poisson input through a receptor as white noise, which overstates its effect on the rates."
        yield Doubt("filtered_input", text)
    elif corrects_colour and (n := np.count_nonzero(_smoothly_driven(circuit, connectivity) & (rate > FIRING))):
        text = f"{n} neuron(s) get nearly all their noise through slow receptors; variances may be 20% off, or more."
        yield Doubt("slow_noise", text, statistics=VARIANCES + COVARIANCES)
    if circuit.readout is not None:
        spikes = rate[np.ptp(circuit.readout.weights, axis=0) > 0].sum() * circuit.window_ms
        if spikes < _FEW_SPIKES:
            text = f"The readout rests on about {spikes:.0f} spike(s) a window, too few for a Gaussian."
            yield Doubt("few_spikes", text, spikes, _TOO_FEW_SPIKES, READOUT).or_note(spikes < _TOO_FEW_SPIKES)


def _filtered_noises(circuit: Circuit, connectivity: Connectivity) -> list[tuple[Filter, Floats]]:
    """The noises of the drives and the sources that pass through a receptor."""
    pathways = zip(connectivity.synapses, connectivity.weights, strict=True)
    noises = [(synapse.filter, connectivity.from_sources(weights, 2)) for synapse, weights in pathways]
    noises += [(events.filter, events.noise) for events in events_of(circuit)]
    return [(receptor, noise) for receptor, noise in noises if not receptor.jumps and noise.any()]


def _smoothly_driven(circuit: Circuit, connectivity: Connectivity) -> Flags:
    """Mark the neurons that get nearly all their external noise through slow receptors."""
    slow = sum(
        noise * (receptor.duration_ms > _SLOW_RECEPTOR * circuit.neuron.tau_m_ms)
        for receptor, noise in _filtered_noises(circuit, connectivity)
    )
    return slow > _NEARLY_ALL * external_noise(circuit, connectivity)


def _large_events(circuit: Circuit, jumps_matter: bool) -> Iterator[str]:
    """Yield a doubt or a note if one event of a Poisson drive moves a voltage too far.

    A slow synapse spreads its charge over time, so its events count as smaller.
    """
    tau_m, gap, events = (
        circuit.neuron.tau_m_ms,
        circuit.neuron.v_threshold_mv - circuit.neuron.v_reset_mv,
        events_of(circuit),
    )
    sizes = [np.max(abs(one.weight_mv) * (one.rate > 0) * one.filter.membrane_share(tau_m) / gap) for one in events]
    if (size := max(sizes, default=0.0)) > _LARGEST_EVENT + 1e-9:
        text = (
            f"One Poisson event moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; "
            f"the theories take such drive as nearly Gaussian, and up to {_LARGEST_EVENT:.0%} is small."
        )
        limit = _LARGEST_EVENT if jumps_matter and events[np.argmax(sizes)].filter.jumps else _HUGE_EVENT
        yield Doubt("large_events", text, size, limit).or_note(size > limit)


def _large_spikes(circuit: Circuit, connectivity: Connectivity, rate: Floats) -> Iterator[str]:
    """Yield a doubt or a note if one spike of a neuron or a source moves a voltage too far.

    Only a source's spikes raise a doubt, from `_HUGE_EVENT` on. The size of the neurons' spikes already enters the
    theories' own error estimates.
    """
    tau_m, gap = circuit.neuron.tau_m_ms, circuit.each(circuit.neuron.v_threshold_mv - circuit.neuron.v_reset_mv)

    def largest(senders: Flags) -> float:
        pathways = zip(connectivity.synapses, connectivity.weights, strict=True)
        steps = [
            matrices.largest_in_rows(weights, senders) * one.filter.membrane_share(tau_m) for one, weights in pathways
        ]
        return float(np.max(steps / gap))

    firing = circuit.with_sources(rate) > FIRING
    if (size := largest(firing)) > _LARGEST_SPIKE + 1e-9:
        from_sources = largest(firing & (np.arange(circuit.n_units) >= circuit.n_neurons)) if circuit.sources else 0.0
        text = (
            f"One spike moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; "
            f"up to {_LARGEST_SPIKE:.0%} is small."
        )
        yield Doubt("large_spikes", text, from_sources, _HUGE_EVENT).or_note(from_sources > _HUGE_EVENT)
