"""The counts of a feedforward network from time 0, when its neurons are at rest and its inputs begin.

Each neuron is replaced by its equivalent neuron from the stationary `response` theory. That neuron gets a constant
input, which by the time of the read has delivered as much charge as the earlier layers have. Its count is linear in
their counts, plus a noise of its own.
"""

from typing import Any

import numpy as np

from ....sim.checks import Floats, Indices
from ....sim.model import Circuit
from ...inputs import drive
from ...inputs.equivalent_neuron import ratio
from ...neurons.onset import Onset, Transfer, counts_from_rest
from ...neurons.spectra import WorkingPoint
from ...numerics import laplace
from ...results.from_rest import Counts
from ...single_neurons.solution import Solution

_FLUCTUATION_POWER = 0.75
"""The share of a train's fluctuations (in SD) that has been delivered is that of its mean, to this power.

By the time T, a current with the decay time tau has delivered T - tau of a steady train's mean, and T - 1.5 tau of its
variance.
"""


def counts_until(circuit: Circuit, solution: Solution, time_ms: float) -> Counts:
    """Return the moments of the counts from 0 to `time_ms`, given the circuit's stationary `solution`."""
    course = _Course(circuit, solution, time_ms)
    for layer in solution.connectivity.layers or ():
        course.add(layer)
    return course.counts()


def _delivered_share(transfer: Transfer, time_ms: float) -> float:
    """The share of a steady train's charge that has reached the membrane by that time."""
    p = laplace.nodes(4 * laplace.FEWEST_TERMS, time_ms)
    return float(np.clip(laplace.inverse(transfer(-1j * p) / p**2, time_ms)[0] / time_ms, 0, 1))


class _Course:
    """The moments of the counts of all neurons and sources up to one time, filled in layer by layer."""

    def __init__(self, circuit: Circuit, solution: Solution, time_ms: float) -> None:
        assert solution.equivalents is not None
        self._circuit, self._time_ms, self._stationary = circuit, time_ms, solution.point
        self._equivalents, self._weights = solution.equivalents, solution.connectivity.weights
        self._synapses, self._events = solution.connectivity.synapses, drive.events_of(circuit)
        self._count = circuit.with_sources(circuit.each(0.0)) * time_ms
        self._delivered: Any = np.outer(
            [_delivered_share(one.transfer, time_ms) for one in self._synapses], self._count
        )
        self._own_variance, self._gain = self._count.copy(), circuit.each(0.0)
        self._by_noise = np.eye(circuit.n_neurons, circuit.n_units)
        """`[neuron, unit]`: the weight of each unit's own, independent noise in each neuron's count."""
        self._earlier = np.empty(0, np.intp)

    def add(self, layer: Indices) -> None:
        point = WorkingPoint(*self._input(layer), self._circuit.neuron._of(layer))
        lag_ms = max(one.filter.duration_ms + one.long_delay_ms for one in self._synapses)
        onset = counts_from_rest(point, self._time_ms, [one.transfer for one in self._synapses], lag_ms)
        firing, n = layer[point.index], self._circuit.n_neurons
        coupling = self._coupling(firing, onset)
        self._by_noise[firing] += coupling[:, self._earlier] @ self._by_noise[self._earlier]
        self._by_noise[firing, n:] += coupling[:, n:]
        self._count[firing], self._delivered[:, firing] = onset.spikes, onset.delivered
        self._own_variance[firing], self._gain[firing] = self._own(firing, point, onset), onset.by_mean / self._time_ms
        self._earlier = np.concatenate([self._earlier, firing])

    def _input(self, layer: Indices) -> tuple[Floats, Floats]:
        """Return the mean and the variance of the constant input that stands in for a layer's true one.

        They are the equivalent neuron's stationary values, less what the synapses and the drives have yet to deliver.
        """
        circuit, mean, noise = self._circuit, self._stationary.mean[layer], self._stationary.noise[layer]
        changes = self._delivered / self._time_ms - circuit.with_sources(self._stationary.slopes.rate)
        tau_m, scale = circuit.each(circuit.neuron.tau_m_ms)[layer], self._equivalents.noise_scale[layer]
        for synapse, weights, change in zip(self._synapses, self._weights, changes, strict=True):
            mean += weights[layer] @ change
            noise += scale * synapse.filter.membrane_share(tau_m) * (weights[layer] ** 2 @ change)
        for events in self._events:
            mean -= (events.rate * events.weight_mv)[layer] * (
                1 - _delivered_share(events.filter.transform, self._time_ms)
            )
        return mean, np.maximum(noise, 0.0)

    def _coupling(self, firing: Indices, onset: Onset) -> Any:
        """Return `[neuron, unit]`: how many spikes a neuron gains from one more spike of each unit."""
        felt = ratio(self._delivered, np.broadcast_to(self._count, self._delivered.shape)) ** _FLUCTUATION_POWER
        pathways = zip(self._weights, self._equivalents.jump_share[:, firing], felt / self._time_ms, strict=True)
        return sum(
            (onset.by_mean[:, None] + (onset.by_noise * as_jumps)[:, None] * weights[firing]) * weights[firing] * share
            for weights, as_jumps, share in pathways
        )

    def _own(self, firing: Indices, point: WorkingPoint, onset: Onset) -> Floats:
        """Return each neuron's own count variance, as `Network.own_power` does for the stationary spectrum.

        The part that the neuron passes on linearly from other units is left out, since `_coupling` accounts for it.
        """
        events, passed = [one.of(firing) for one in self._events], onset.by_mean**2 / self._time_ms
        white = drive.white_noise(self._circuit.std[firing], events)
        stationary = self._stationary.slopes.variance[firing]
        # `extra_variance` is for a long window. It does not scale the variance that comes from counts being whole.
        extra = ratio(self._equivalents.extra_variance[firing], stationary) * np.minimum(
            onset.variance, point.slopes.variance * self._time_ms
        )
        own = onset.variance - passed * (point.noise - white) + extra
        coloured = sum(one.noise * one.filter.window_share(self._time_ms) for one in events if not one.filter.jumps)
        return np.maximum(own, np.minimum(passed * white, onset.variance)) + passed * coloured

    def counts(self) -> Counts:
        circuit, n = self._circuit, self._circuit.n_neurons
        rows = self._by_noise
        if circuit.readout is not None:
            rows = np.vstack([rows, circuit.readout.weights @ rows])
        weighted = rows * self._own_variance
        if circuit.correlation.largest:
            passed = self._gain * circuit.std
            shared = (circuit.correlation.as_matrix() - np.eye(n)) * np.outer(passed, passed) * self._time_ms
            weighted[:, :n] += rows[:, :n] @ shared
        covariance = None if circuit.readout is None else weighted[n:] @ rows[n:].T
        return Counts(self._count[:n], np.vecdot(weighted[:n], rows[:n]), covariance)
