"""A protocol cut into equal steps, for the theories that follow it in time."""

import math

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..inputs.drive import external_mean

_MOST_STEPS = 50_000


class Timeline:
    """The steps of a protocol, with their external input and their overlap with the counting windows.

    Step n runs from `edges_ms[n]` to the next edge. The synapses between the neurons work from step `first_coupled` on,
    after a lead-in of at least `lead_in_ms`.
    """

    def __init__(self, circuit: Circuit, connectivity: Connectivity, step_ms: float, lead_in_ms: float = 0.0) -> None:
        if circuit.protocol is None:
            raise InputError("the model has no protocol")
        self.circuit, self.connectivity, self.protocol, self.step_ms = circuit, connectivity, circuit.protocol, step_ms
        self.background = external_mean(circuit, connectivity)
        """The external input's mean without the cues."""
        self.first_coupled = math.ceil(lead_in_ms / step_ms)
        n_steps = math.ceil((self.protocol.settle_ms + self.protocol.read_ms[-1]) / step_ms - 1e-9)
        if n_steps > _MOST_STEPS:
            raise InputError(
                f"protocol.read_ms ends after {n_steps:,} steps of {step_ms:g} ms, but the limit is {_MOST_STEPS:,}"
            )
        self.edges_ms = np.arange(-self.first_coupled, n_steps + 1) * step_ms - self.protocol.settle_ms
        self.n_steps = len(self.edges_ms) - 1
        self.in_read = np.array([self._overlap(end - circuit.window_ms, end) for end in self.protocol.read_ms])
        """`[read, step]`: the share of each step that lies in each window."""
        self._n_conditions = self.protocol.n_conditions
        self._cues = [(one.cue.mean_factors(self.edges_ms), one.over_all(circuit.n_neurons)) for one in circuit.signals]

    def _overlap(self, start_ms: float, stop_ms: float) -> Floats:
        return np.diff(np.clip(self.edges_ms, start_ms, stop_ms)) / self.step_ms

    def drives(self, condition: int) -> Floats:
        """Return the mean external input in one condition, as `[step, neuron]` in mV/ms."""
        drives = np.full((self.n_steps, self.circuit.n_neurons), self.background)
        for factors, rows in self._cues:
            steps = np.flatnonzero(factors)
            drives[steps] += factors[steps, None] * rows[condition % len(rows)]
        return drives

    def drive(self, step: int) -> Floats:
        """Return the mean external input in one step, as `[condition, neuron]` in mV/ms."""
        drive = np.full((self._n_conditions, self.circuit.n_neurons), self.background)
        for factors, rows in self._cues:
            if factors[step]:
                drive += factors[step] * rows
        return drive
