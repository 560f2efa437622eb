"""The outlets of the NumPy backend, for trials that run side by side. outlets.h is the compiled counterpart.

An outlet delivers the spikes that Brian2's synapses do not (see plan.py). Times are in steps, and the neurons of all
trials are numbered consecutively.
"""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Indices
from ..components.releases import Plastic, Saturating
from .plan import Arrays

Events = NDArray[np.void]
"""Spikes as they reach their targets, with the fields of _EVENT."""

_EVENT = np.dtype([("time", float), ("channel", int), ("neuron", int), ("weight", float)])
NO_EVENTS: Events = np.zeros(0, _EVENT)
_JUST_INSIDE = 1e-7
"""The least time, in steps, by which a jump arrives after the start of its step.

A spike whose time the model gives may lie exactly on the edge of a step. Its jump would then be mistaken for the one
that fired the neuron, and be left out.
"""


class Outlet:
    """A range of senders that share one kind of release (static, plastic or saturating), and their synapses."""

    def __init__(self, network: Arrays, name: str, n_trials: int, first_coupled: float) -> None:
        self._n_neurons = n_neurons = len(network["drive"])
        self._step_ms, self._jumps, self._first_coupled = network["step"][0], network["n_currents"][0], first_coupled
        senders = network.get(f"senders_{name}", n_neurons + np.array([0, len(network["source_rate"])]))
        self._first_unit, self._stop_unit = senders.astype(int)
        self._of_sources = self._first_unit >= n_neurons
        self._kind, *self._numbers = network.get(f"release_{name}", np.zeros(1))
        self._first = network[f"first_synapse_{name}"].astype(int)[self._first_unit - self._of_sources * n_neurons :]
        self._synapses = np.zeros(len(network[f"target_{name}"]), _EVENT)
        for field, key in {"time": "delay", "channel": "channel", "neuron": "target", "weight": "weight"}.items():
            self._synapses[field] = network[f"{key}_{name}"]
        # Half a step rounds an arrival to the nearest edge of a step. Only a source's jump keeps its exact time.
        self._synapses["time"][(self._synapses["channel"] < self._jumps) | (not self._of_sources)] += 0.5
        self._pools = network.get(f"pools_{name}", np.empty(0)).reshape(-1, 4)
        ends = np.cumsum(self._pools[:, 1] - self._pools[:, 0]).astype(int)
        self._pool_weights = np.split(network.get(f"pool_weights_{name}", np.empty(0)), ends)
        self._x, self._u, self._gate, self._last_ms = np.zeros((4, n_trials, self._stop_unit - self._first_unit))
        self._x += self._kind == Plastic.code
        self._waiting = NO_EVENTS
        self._pooled: defaultdict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(n_trials))

    def send(self, trial: Indices, unit: Indices, time: Floats, time_ms: Floats) -> None:
        """Queue the spikes of this outlet's senders, and ignore those of other units.

        The spikes leave at `time`, in steps, and were fired at `time_ms`. The state of a plastic or saturating release
        stays at rest until the synapses between neurons are switched on.
        """
        own = (unit >= self._first_unit) & (unit < self._stop_unit)
        if not own.any():
            return
        trial, sender, time, time_ms = trial[own], unit[own] - self._first_unit, time[own], time_ms[own]
        is_awake, amount = time >= self._first_coupled, np.ones(len(time))
        if self._kind == Saturating.code:
            np.add.at(self._x, (trial, sender), is_awake)
            return
        if self._kind == Plastic.code:
            amount *= self._numbers[0]
            for k in np.flatnonzero(is_awake):
                amount[k] = self._plastic_amount((trial[k], sender[k]), time_ms[k])
        self._release(trial, sender, time, amount)

    def _plastic_amount(self, at: tuple[int, int], time_ms: float) -> float:
        """Update the Tsodyks-Markram state of `at` = (trial, sender) for a spike, and return the amount released."""
        share, since = self._numbers[0], time_ms - self._last_ms[at]
        depleted, facilitated = (math.exp(-since / tau) if tau else 0.0 for tau in self._numbers[1:])
        self._x[at] = 1 + (self._x[at] * (1 - self._u[at]) - 1) * depleted
        self._u[at], self._last_ms[at] = share + self._u[at] * (1 - share) * facilitated, time_ms
        return float(self._u[at] * self._x[at])

    def _open_gates(self, step: int) -> None:
        """Advance the saturating (NMDA) gates by one step, and release the amount by which each one rose."""
        saturation, rise_ms, decay_ms = self._numbers
        left, half_decay = math.exp(-self._step_ms / rise_ms), math.exp(-0.5 * self._step_ms / decay_ms)
        rise = -(1 - self._gate * half_decay) * np.expm1(-saturation * rise_ms * (1 - left) * self._x)
        self._gate = (self._gate * half_decay + rise) * half_decay
        self._x = np.where(self._x > 1e-5, self._x * left, 0.0)
        trial, sender = np.nonzero(rise)
        self._release(trial, sender, np.full(len(trial), float(step)), rise[trial, sender])

    def _release(self, trial: Indices, sender: Indices, time: Floats, amount: Floats) -> None:
        first, fan_out = self._first[sender], self._first[sender + 1] - self._first[sender]
        events = self._synapses[np.arange(fan_out.sum()) + np.repeat(first + fan_out - fan_out.cumsum(), fan_out)]
        events["time"] += np.repeat(time, fan_out)
        events["neuron"] += np.repeat(trial * self._n_neurons, fan_out)
        events["weight"] *= np.repeat(amount, fan_out)
        self._waiting = np.concatenate([self._waiting, events])
        for k, delay in enumerate(self._pools[:, 3]):
            arrival = (time + delay + 0.5).astype(int)
            for step in np.unique(arrival).tolist():
                np.add.at(self._pooled[step, k], trial[arrival == step], amount[arrival == step])

    def deliver(self, step: int, arriving: Floats) -> Events:
        """Add the input that is due in `step` to `arriving[channel, neuron]`.

        The voltage jumps from sources are returned instead, since they keep their exact times.
        """
        if self._kind == Saturating.code:
            self._open_gates(step)
        works, is_due = self._of_sources or step >= self._first_coupled, self._waiting["time"] < step + 1
        due, self._waiting = self._waiting[is_due & works], self._waiting[~is_due]
        for k, (first, stop, channel) in enumerate(self._pools[:, :3].astype(int)):
            if (amounts := self._pooled.pop((step, k), None)) is not None and works:
                arriving[channel].reshape(len(amounts), -1)[:, first:stop] += np.outer(amounts, self._pool_weights[k])
        due["time"] = np.maximum(due["time"], step + _JUST_INSIDE)
        keeps_time = (due["channel"] == self._jumps) & self._of_sources
        np.add.at(arriving, (due["channel"][~keeps_time], due["neuron"][~keeps_time]), due["weight"][~keeps_time])
        return due[keeps_time]
