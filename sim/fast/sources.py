"""The NumPy backend's senders: the spikes of sources, and those of neurons that are relayed through outlets.

sources.h is the compiled counterpart. Trials run side by side, with their neurons numbered consecutively. Times are in
steps.
"""

from collections.abc import Sequence

import numpy as np

from ..checks import Floats, Indices
from .outlets import NO_EVENTS, Events, Outlet
from .plan import Arrays

_STEPS_AT_ONCE = 16


class Sources:
    def __init__(self, network: Arrays, trials: Sequence[Arrays], generators: Sequence[np.random.Generator]) -> None:
        self._n_neurons, self._step_ms = len(network["drive"]), network["step"][0]
        self._trials, self._generators = trials, generators
        self._spikes_a_step = network["source_rate"] * self._step_ms
        names = [key.removeprefix("senders_") for key in network if key.startswith("senders_")]
        names = ["sources"] * bool(len(network["target_sources"])) + names
        self._outlets = [Outlet(network, name, len(trials), trials[0]["first_coupled"][0]) for name in names]
        self._step = 0

    def deliver(self, step: int, arriving: Floats) -> Events:
        """Add the input that is due in `step` to `arriving[channel, neuron]`, and return the jumps from sources.

        It must be called for each step in turn.
        """
        self._step = step
        if self._outlets and len(self._spikes_a_step):
            if step % _STEPS_AT_ONCE == 0:
                spikes = np.hstack([self._draw(k, step) for k in range(len(self._trials))])
                self._spikes = spikes[:, np.argsort(spikes[0], kind="stable")]
            (time, trial, train), self._spikes = np.hsplit(self._spikes, [np.searchsorted(self._spikes[0], step + 1)])
            for outlet in self._outlets:
                outlet.send(trial.astype(int), self._n_neurons + train.astype(int), time, time * self._step_ms)
        return np.concatenate([NO_EVENTS, *(outlet.deliver(step, arriving) for outlet in self._outlets)])

    def _draw(self, trial: int, step: int) -> Floats:
        """Draw one trial's source spikes for _STEPS_AT_ONCE steps. The three rows are their time, trial and train."""
        generator, given = self._generators[trial], self._trials[trial]
        counts = generator.poisson(self._spikes_a_step * _STEPS_AT_ONCE)
        time, train = step + _STEPS_AT_ONCE * generator.random(counts.sum()), np.repeat(np.arange(len(counts)), counts)
        if "given_time" in given:
            due = slice(*np.searchsorted(given["given_time"], [step, step + _STEPS_AT_ONCE]))
            time, train = np.append(time, given["given_time"][due]), np.append(train, given["given_train"][due])
        return np.array([time, np.full(len(time), trial), train])

    def send_spikes(self, neurons: Indices, time_ms: Floats) -> float:
        """Pass neurons' spikes to the outlets, and return 0, since a Brian2 function must have a value.

        A spike leaves at the end of its step, as it does through Brian2's synapses.
        """
        trial, neuron = np.divmod(neurons, self._n_neurons)
        for outlet in self._outlets:
            outlet.send(trial, neuron, np.full(len(neuron), self._step + 1.0), time_ms)
        return 0.0
