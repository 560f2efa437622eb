"""A circuit with a protocol in Euler steps: its timeline, its pathways, and the noise that its neurons share."""

from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats, Singles
from ....sim.model import Circuit
from ...inputs import drive
from ...inputs.connectivity import Connectivity
from ...inputs.synapses import Filter, Steps
from ...single_neurons.timeline import Timeline
from .lines import Line

_NO_SHARE = 1e-6
_LEAD_IN_MS = 40.0
"""The least time before a trial in which the neurons run uncoupled, so that their noise becomes stationary."""

Lines = list[tuple[Line, Any]]
"""The `Line` of each pathway, paired with its weights."""


class Route(NamedTuple):
    """The part of a pathway that comes from the neurons, or from the sources."""

    filter: Filter
    steps: Steps
    weights: Floats


class SteppedCircuit:
    """A circuit with a protocol, prepared for Euler steps.

    By default a step is a quarter of the fastest synapse's decay time, held between 0.5 ms and `longest_ms`. It is also
    at most a fifth of the shortest tau_m and of the window.
    """

    def __init__(self, circuit: Circuit, step_ms: float | None = None, longest_ms: float = 2.5) -> None:
        connectivity, n = Connectivity(circuit, felt=True), circuit.n_neurons
        fastest, tau_m = min(one.filter.decay_ms for one in connectivity.synapses), np.min(circuit.neuron.tau_m_ms)
        step = step_ms or min(float(np.clip(fastest / 4, 0.5, longest_ms)), float(tau_m) / 5, circuit.window_ms / 5)
        routes = [
            Route(synapse.filter, synapse.in_steps(step), weights)
            for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True)
        ]
        self.recurrent = [one._replace(weights=one.weights[:, :n]) for one in routes if one.weights[:, :n].any()]
        self.recurrent = self.recurrent or [routes[0]._replace(weights=np.zeros((n, n)))]
        self.sources = [one._replace(weights=one.weights[:, n:]) for one in routes if one.weights[:, n:].any()]
        lead_in = max([_LEAD_IN_MS, *(3 * one.filter.duration_ms + step * len(one.steps.taps) for one in self.sources)])
        self.circuit, self.timeline = circuit, Timeline(circuit, connectivity, step, lead_in)
        self.drive_events, self.source_events = drive.events_of(circuit), drive.source_events(circuit, connectivity)
        self.source_sd = np.sqrt(circuit.source_rate * step).astype(np.float32)
        self._split_shared_noise()

    def _split_shared_noise(self) -> None:
        """Split the external white noise into a private and a shared part.

        The smallest eigenvalue of the correlation matrix is the share of the variance that is private to each neuron.
        """
        circuit = self.circuit
        self.correlation = circuit.correlation.as_matrix() if circuit.correlation.largest else None
        self.shared_sd, self._mixing = np.zeros(circuit.n_neurons), np.empty((circuit.n_neurons, 0))
        """The SD of the shared white noise's mean over a step, in mV/ms."""
        if self.correlation is not None:
            values, vectors = np.linalg.eigh(self.correlation)
            vectors *= np.where(vectors[0] < 0, -1, 1)  # the signs differ between processors, and the paths should not
            if (shared := 1 - values[0]) > _NO_SHARE:
                modes = values - values[0] > _NO_SHARE * shared / circuit.n_neurons
                self.shared_sd = circuit.std * np.sqrt(shared / self.timeline.step_ms)
                self._mixing = self.shared_sd[:, None] * (vectors * np.sqrt((values - values[0]) / shared))[:, modes]

    def lines(self, routes: list[Route], width: int, unit: float = 1.0) -> Lines:
        """Return a new `Line` for `width` paths for each of the routes, paired with its weights.

        The weights turn a step's spikes into an input, in multiples of `unit` mV/ms.
        """
        scale = unit * self.timeline.step_ms
        return [
            (Line(one.steps, (one.weights.shape[1], width)), (one.weights / scale).astype(np.float32)) for one in routes
        ]

    def shared_input(self, width: int, unit: float = 1.0) -> "SharedInput | None":
        if not self._mixing.size and not self.sources:
            return None
        return SharedInput(
            (self._mixing / unit).astype(np.float32), self.lines(self.sources, width, unit), self.source_sd
        )


class SharedInput(NamedTuple):
    """The fluctuations of the input from shared white noise and from the sources."""

    mixing: Any
    sources: Lines
    source_sd: Any

    def step(self, rng: np.random.Generator, width: int) -> Singles:
        """Draw the shared input of the next step, as `[neuron, path]`."""
        shared = self.mixing @ rng.standard_normal((self.mixing.shape[1], width), np.float32)
        if self.sources:
            spikes = self.source_sd[:, None] * rng.standard_normal((len(self.source_sd), width), np.float32)
            for line, weights in self.sources:
                shared += weights @ line.arriving()
                line.send(spikes)
        return shared
