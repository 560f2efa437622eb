"""The `response` theory in time: filtered spike trains as a Langevin equation, with nothing fitted to spikes.

    tau_s ds = (-s + rate(W s + input)) dt + sqrt(variance) dW

for each pathway, with the lag and the short-window noise of rate_table.py. `run` follows the mean path, or samples
paths where the start of a trial or the drift along an attractor is far from linear. `covariance` linearises along the
result, backwards from each window, which costs N^2 a step for each output and needs no N x N state.
"""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..inputs.synapses import Filter, Steps
from . import rate_table
from .lines import AdjointLine, Line
from .moment_step import MomentStep
from .timeline import Timeline

_RUNAWAY_MEAN = 1e3
_COARSE_SPACING = 0.2
"""In mV/ms. Tables that would be coarser leave out the inputs at which a neuron is silent."""
_NO_SHARE = 1e-6
_LEAD_IN_MS = 40.0
"""Uncoupled steps in which the noise becomes stationary."""


class Paths(NamedTuple):
    spikes: Floats
    """`[step, neuron]`: the mean over paths."""
    outputs: Floats
    """`[read, output, path]`: the outputs that were asked for, of each window's counts."""
    averages: Floats
    """`[step, 5, neuron]`, from `rate_table.advance`."""
    in_table: bool
    """False if the mean input went beyond what was foreseen, as when rates run away."""


class _Route(NamedTuple):
    """The part of a pathway that comes from the neurons, or from the sources."""

    filter: Filter
    steps: Steps
    weights: Floats


class Langevin:
    def __init__(self, circuit: Circuit, step_ms: float | None = None) -> None:
        connectivity, tau_m, n = (
            Connectivity(circuit, felt=True),
            circuit.each(circuit.neuron.tau_m_ms),
            circuit.n_neurons,
        )
        fastest = min(synapse.filter.decay_ms for synapse in connectivity.synapses)
        step = step_ms or min(float(np.clip(fastest / 4, 0.5, 2.5)), float(tau_m.min()) / 5, circuit.window_ms / 5)
        routes = [
            _Route(synapse.filter, synapse.in_steps(step), weights)
            for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True)
        ]
        self._recurrent = [one._replace(weights=one.weights[:, :n]) for one in routes if one.weights[:, :n].any()]
        self._recurrent = self._recurrent or [routes[0]._replace(weights=np.zeros((n, n)))]
        self._sources = [one._replace(weights=one.weights[:, n:]) for one in routes if one.weights[:, n:].any()]
        lead_in = max(
            [_LEAD_IN_MS, *(3 * one.filter.duration_ms + step * len(one.steps.taps) for one in self._sources)]
        )
        self.circuit, self.timeline = circuit, Timeline(circuit, connectivity, step, lead_in)
        self._uptake = -np.expm1(-4 * step / tau_m)
        self._source_sd = np.sqrt(circuit.source_rate * step).astype(np.float32)
        self._tabulate(drive.events_of(circuit), drive.source_events(circuit, connectivity))
        self._split_shared_noise()

    def _tabulate(self, drives: list[drive.Events], sources: list[drive.Events]) -> None:
        circuit, events, background = self.circuit, [*drives, *sources], self.timeline.background
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        external = drive.white_noise(circuit.std, events) + drive.membrane_noise(events, tau_m)
        lowest, highest, usual_rate = self._survey(external)
        self._bounded = highest < _RUNAWAY_MEAN / 2
        self._noise_weights = [one.weights**2 for one in self._recurrent]
        recurrent = [
            (one.filter, squares @ usual_rate)
            for one, squares in zip(self._recurrent, self._noise_weights, strict=True)
        ]
        self._usual_noise = sum(noise for _, noise in recurrent)
        # A sampled path may visit what only another neuron met, so all tables span the same changes.
        margin = 1 + 0.3 * (highest - lowest)
        self._first_mean = background + lowest - margin
        self._spacing = (highest - lowest + 2 * margin) / (rate_table.N_POINTS - 1)
        if self._spacing > _COARSE_SPACING:
            last_mean = background + highest + 1 + 0.3 * highest
            felt = external + sum(noise * receptor.membrane_share(tau_m) for receptor, noise in recurrent)
            self._first_mean = np.maximum(self._first_mean, np.minimum(self._silent_mean(felt), last_mean - 1))
            self._spacing = np.max(last_mean - self._first_mean) / (rate_table.N_POINTS - 1)
        means = self._first_mean[:, None] + self._spacing * np.arange(rate_table.N_POINTS)
        noises = rate_table.Noises(drives, sources, recurrent)
        self._table = rate_table.tabulate(circuit, means, noises, self.timeline.step_ms)

    def _split_shared_noise(self) -> None:
        """The least eigenvalue of the correlations is the part of the white noise that no two neurons share."""
        circuit = self.circuit
        self._correlation = circuit.correlation.as_matrix() if circuit.correlation.largest else None
        self._shared_sd, self._mixing = np.zeros(circuit.n_neurons), np.empty((circuit.n_neurons, 0), np.float32)
        if self._correlation is not None:
            values, vectors = np.linalg.eigh(self._correlation)
            if (shared := 1 - values[0]) > _NO_SHARE:
                modes = values - values[0] > _NO_SHARE * shared / circuit.n_neurons
                self._shared_sd = circuit.std * np.sqrt(shared / self.timeline.step_ms) / self._spacing
                mixing = (vectors * np.sqrt((values - values[0]) / shared))[:, modes]
                self._mixing = (self._shared_sd[:, None] * mixing).astype(np.float32)

    def _silent_mean(self, noise: Floats) -> Floats:
        """The input below which each neuron's threshold is six SDs of its free membrane away."""
        neuron = self.circuit.neuron
        return (neuron.v_threshold_mv - neuron.v_rest_mv - 6 * np.sqrt(noise * neuron.tau_m_ms / 2)) / neuron.tau_m_ms

    def _survey(self, external: Floats) -> tuple[float, float, Floats]:
        """A rough pass without lag or the network's noise: the range of the input's changes, and the usual rates."""
        timeline, steps = self.timeline, range(self.timeline.first_coupled, self.timeline.n_steps)
        release = min(max(one.steps.release for one in self._recurrent), 0.25)
        advance = MomentStep(self.circuit.neuron, timeline.connectivity.recurrent, external, release, _RUNAWAY_MEAN)
        filtered, rates = np.zeros_like(timeline.drive(0)), np.zeros(self.circuit.n_neurons)
        lowest = highest = 0.0
        for step in steps:
            mean, output = advance.mean_only(filtered, timeline.drive(step))
            change = mean - timeline.background
            lowest, highest = min(lowest, change.min()), max(highest, change.max())
            rates += output.rate.mean(axis=0)
        return lowest, highest, rates / len(steps)

    def _lines(self, routes: list[_Route], width: int) -> list[tuple[Line, Any]]:
        """Each with the weights that turn its spikes into places of the table."""
        scale = self._spacing * self.timeline.step_ms
        return [
            (Line(one.steps, (one.weights.shape[1], width)), (one.weights / scale).astype(np.float32)) for one in routes
        ]

    def _draw(self, rng: np.random.Generator, sources: list[tuple[Line, Any]], draws: Any) -> None:
        """Fills `draws` with the neurons' own noise, and with the input from shared noise and from the sources."""
        width = draws.shape[-1]
        rng.standard_normal(dtype=np.float32, out=draws[0])
        if self._mixing.size or sources:
            draws[1] = self._mixing @ rng.standard_normal((self._mixing.shape[1], width), np.float32)
        if sources:
            spikes = self._source_sd[:, None] * rng.standard_normal((len(self._source_sd), width), np.float32)
            for line, weights in sources:
                draws[1] += weights @ line.arriving()
                line.send(spikes)

    def run(self, condition: int, outputs: Floats, n_paths: int = 0, seed: int = 0) -> Paths:
        """The mean path; or with `n_paths`, that many sampled paths."""
        timeline, n, width = self.timeline, self.circuit.n_neurons, max(n_paths, 1)
        rng = np.random.default_rng([seed, condition])
        recurrent, sources = self._lines(self._recurrent, width), self._lines(self._sources, width)
        (draws, state), spikes = np.zeros((2, 2, n, width), np.float32), np.zeros((n, width), np.float32)
        mean_spikes, averages = np.zeros((timeline.n_steps, n)), np.zeros((timeline.n_steps, 5, n))
        counts, read_out = np.zeros((n, width), np.float32), np.zeros((len(timeline.in_read), len(outputs), width))
        mean_places, average = np.zeros((timeline.n_steps, n), np.float32), np.full(width, 1 / width, np.float32)
        # In the first step the stores fill at once, as they had long before.
        constants = np.array([np.ones(n), np.zeros(n), self._shared_sd], np.float32)
        reading = timeline.in_read.sum(axis=0)
        for step, driven in enumerate(((timeline.drives(condition) - self._first_mean) / self._spacing).astype("f")):
            places, noise = driven[:, None], -self._usual_noise
            for (line, weights), squares in zip(recurrent, self._noise_weights, strict=True):
                arriving = line.arriving()
                places, noise = places + weights @ arriving, noise + squares @ (arriving @ average) / timeline.step_ms
            constants[1] = noise
            if n_paths and step:
                self._draw(rng, sources, draws)
            rate_table.advance(self._table, constants, places, draws, state, spikes, averages[step])
            constants[0], mean_spikes[step], mean_places[step] = self._uptake, spikes @ average, places @ average
            for line, _ in recurrent if step >= timeline.first_coupled else ():
                line.send(spikes)
            for read in np.flatnonzero(timeline.in_read[:, step]) if reading[step] else ():
                counts += np.float32(timeline.in_read[read, step]) * spikes
                if not timeline.in_read[read, step + 1 : step + 2].any():
                    read_out[read], counts[:] = outputs @ counts, 0
        return Paths(mean_spikes, read_out, averages, self._bounded and bool(mean_places.max() < rate_table.N_POINTS))

    def covariance(self, paths: Paths, read: int, outputs: Floats) -> Floats:
        """The covariance of `outputs @ counts` in one window, by the adjoint of the linearised steps."""
        timeline, single = self.timeline, np.float32
        outputs, uptake = outputs.astype(single), self._uptake.astype(single)
        recurrent, sources = (
            [AdjointLine(one.steps, (one.weights / timeline.step_ms).astype(single), len(outputs)) for one in routes]
            for routes in (self._recurrent, self._sources)
        )
        store, phase = np.zeros((2, *outputs.shape), single)
        covariance = np.zeros((len(outputs), len(outputs)))
        for step in range(np.flatnonzero(timeline.in_read[read])[-1], 0, -1):
            averages = paths.averages[step].astype(single)
            gain, capacity = averages[:2] / single(self._spacing)
            noise, phase_noise, phase_kept = averages[2:]
            spikes = single(timeline.in_read[read, step]) * outputs
            for line in recurrent if step >= timeline.first_coupled else ():
                spikes += line.by_spikes()
            draw = spikes * (noise + phase_noise) + phase * phase_noise
            by_input = spikes * gain + (store - spikes) * (uptake * capacity)
            store = store + uptake * (spikes - store)
            phase = phase_kept * (phase + spikes) - spikes
            added = draw @ draw.T
            if sources:
                by_source = self._source_sd * sum(line.by_spikes() for line in sources)
                added += by_source @ by_source.T
            if self._correlation is not None:
                shared = by_input * (self.circuit.std / np.sqrt(timeline.step_ms))
                added = added + shared @ (self._correlation - np.eye(len(gain))) @ shared.T
            covariance += added
            for line in (*recurrent, *sources):
                line.receive(by_input)
            left = np.inf if step % 20 else max(abs(draw).max(), *(one.largest() for one in (*recurrent, *sources)))
            if left < 1e-5 * abs(outputs).max() or not covariance.trace() < 1e25:  # all is forgotten, or explodes
                break
            for adjoint in (store, phase):  # denormal numbers would slow the products many times
                adjoint += single(1e-18)
        return covariance
