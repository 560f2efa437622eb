"""The Poisson sources of the NumPy backend, for trials that run side by side. sources.h is its compiled twin.

Times are in steps, and the neurons of all trials are numbered in one row.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .plan import Arrays

Events = NDArray[np.void]
"""Spikes as they reach their targets, with the fields of _EVENT."""

_EVENT = np.dtype([("time", float), ("channel", int), ("neuron", int), ("weight", float)])
NO_EVENTS: Events = np.zeros(0, _EVENT)
_STEPS_AT_ONCE = 16


class Sources:
    def __init__(self, network: Arrays, generators: Sequence[np.random.Generator]) -> None:
        self._n_neurons, self._generators = len(network["drive"]), generators
        self._spikes_a_step = network["source_rate"] * network["step"]
        self._first = network["first_synapse_sources"].astype(int)
        self._synapses = synapses = np.zeros(self._first[-1], _EVENT)
        for field, name in zip(
            ("time", "channel", "neuron", "weight"), ("delay", "channel", "target", "weight"), strict=True
        ):
            synapses[field] = network[f"{name}_sources"]
        # A current takes a spike at the nearest edge of a step, and a jump keeps its time within the step.
        synapses["time"][synapses["channel"] < network["n_currents"]] += 0.5
        self._waiting = NO_EVENTS

    def due(self, step: int) -> Events:
        """The spikes that arrive in this step. It must be called for each step in turn."""
        if step % _STEPS_AT_ONCE == 0 and len(self._synapses):
            events = np.concatenate([self._waiting, *(self._draw(k, step) for k in range(len(self._generators)))])
            self._waiting = events[np.argsort(events["time"], kind="stable")]
        due, self._waiting = np.split(self._waiting, [np.searchsorted(self._waiting["time"], step + 1)])
        return due

    def _draw(self, trial: int, step: int) -> Events:
        generator = self._generators[trial]
        counts = generator.poisson(self._spikes_a_step * _STEPS_AT_ONCE)
        first, fan_out = np.repeat(self._first[:-1], counts), np.repeat(np.diff(self._first), counts)
        events = self._synapses[np.arange(fan_out.sum()) + np.repeat(first + fan_out - fan_out.cumsum(), fan_out)]
        events["time"] += np.repeat(step + _STEPS_AT_ONCE * generator.random(len(first)), fan_out)
        events["neuron"] += trial * self._n_neurons
        return events
