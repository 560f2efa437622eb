"""The `response` theory in time: filtered spike trains as a Langevin equation, with nothing fitted to spikes.

    tau_s ds = (-s + rate(W s + input)) dt + sqrt(variance) dW

with the lag and the short-window noise of rate_table.py. `run` follows the mean path, or samples paths where
the start of a trial or the drift along an attractor is far from linear. `covariance` linearises along the
result, backwards from each window, which costs N^2 a step for each output and needs no N x N state.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..neurons.activation import moment_activation
from ..stationary.fixed_point import felt_weights
from . import rate_table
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


class Langevin:
    def __init__(self, model: Model, step_ms: float | None = None) -> None:
        synapses, tau_m = model.synapses, model.each(model.neuron.tau_m_ms)
        usual_step = min(float(np.clip(synapses.tau_ms / 4, 0.5, 2.5)), float(tau_m.min()) / 5, model.window_ms / 5)
        step = step_ms or usual_step
        self.model, self.timeline = model, Timeline(model, step, _LEAD_IN_MS)
        # Euler's filter has the mean lag of the true one. It takes up the part of the delay below a step.
        self._delay_steps = int(synapses.delay_ms / step)
        self._release = step / max(synapses.tau_ms + synapses.delay_ms - self._delay_steps * step, step)
        self._uptake = -np.expm1(-4 * step / tau_m)
        self._std = model.each(model.input.std)
        self._weights = weights = felt_weights(model)

        lowest, highest, usual_rate = self._survey()
        self._bounded = highest < _RUNAWAY_MEAN / 2
        self._noise_weights = weights**2
        self._usual_noise = self._noise_weights @ usual_rate
        # A sampled path may visit what only another neuron met, so all tables span the same changes.
        margin = 1 + 0.3 * (highest - lowest)
        self._first_mean = model.each(model.input.mean) + lowest - margin
        self._spacing = (highest - lowest + 2 * margin) / (rate_table.N_POINTS - 1)
        if self._spacing > _COARSE_SPACING:
            last_mean = model.input.mean + highest + 1 + 0.3 * highest
            self._first_mean = np.maximum(self._first_mean, np.minimum(self._silent_mean(), last_mean - 1))
            self._spacing = np.max(last_mean - self._first_mean) / (rate_table.N_POINTS - 1)
        means = self._first_mean[:, None] + self._spacing * np.arange(rate_table.N_POINTS)
        self._table = rate_table.tabulate(model, means, self._usual_noise, step)
        self._correlation = model.input_correlation() if np.any(model.input.correlation) else None
        self._shared_sd = np.zeros(model.n_neurons)
        if self._correlation is not None:
            values, vectors = np.linalg.eigh(self._correlation)
            if (shared := 1 - values[0]) > _NO_SHARE:  # the least eigenvalue is the part that no two neurons share
                modes = values - values[0] > _NO_SHARE * shared / model.n_neurons
                self._mixing = (vectors * np.sqrt((values - values[0]) / shared))[:, modes].astype(np.float32)
                self._shared_sd = self._std * np.sqrt(shared / step) / self._spacing

    def _silent_mean(self) -> Floats:
        """The input below which each neuron's threshold is six SDs of its free membrane away."""
        neuron, tau_s = self.model.neuron, self.model.synapses.tau_ms
        noise = self._std**2 + self._usual_noise * neuron.tau_m_ms / (neuron.tau_m_ms + tau_s)
        return (neuron.v_threshold_mv - neuron.v_rest_mv - 6 * np.sqrt(noise * neuron.tau_m_ms / 2)) / neuron.tau_m_ms

    def _survey(self) -> tuple[float, float, Floats]:
        """A rough pass without lag or noise: the range of the input's changes, and the usual rates."""
        timeline, background = self.timeline, self.model.input.mean
        steps = range(timeline.first_coupled, timeline.n_steps)
        filtered = np.zeros_like(timeline.drive(0))
        lowest = highest = 0.0
        rates = np.zeros(self.model.n_neurons)
        for step in steps:
            mean = np.clip(timeline.drive(step) + filtered @ self._weights.T, -_RUNAWAY_MEAN, _RUNAWAY_MEAN)
            rate = moment_activation(mean, self._std, self.model.neuron).rate
            filtered += min(self._release, 0.25) * (rate - filtered)
            lowest, highest = min(lowest, (mean - background).min()), max(highest, (mean - background).max())
            rates += rate.mean(axis=0)
        return lowest, highest, rates / len(steps)

    def run(self, condition: int, outputs: Floats, n_paths: int = 0, seed: int = 0) -> Paths:
        """The mean path; or with `n_paths`, that many sampled paths."""
        timeline, n, width = self.timeline, self.model.n_neurons, max(n_paths, 1)
        rng = np.random.default_rng([seed, condition])
        scaled_weights = (self._weights / (self._spacing * timeline.step_ms)).astype(np.float32)
        (draws, state), spikes = np.zeros((2, 2, n, width), np.float32), np.zeros((n, width), np.float32)
        filtered = deque([np.zeros((n, width), np.float32)] * (self._delay_steps + 1), maxlen=self._delay_steps + 1)
        mean_spikes, averages = np.zeros((timeline.n_steps, n)), np.zeros((timeline.n_steps, 5, n))
        counts, read_out = np.zeros((n, width), np.float32), np.zeros((len(timeline.in_read), len(outputs), width))
        mean_places, average = np.zeros((timeline.n_steps, n), np.float32), np.full(width, 1 / width, np.float32)
        # In the first step the stores fill at once, as they had long before.
        constants = np.array([np.ones(n), np.zeros(n), self._shared_sd], np.float32)
        reading, shared = timeline.in_read.sum(axis=0), self._shared_sd.any()
        for step, driven in enumerate(((timeline.drives(condition) - self._first_mean) / self._spacing).astype("f")):
            places = scaled_weights @ filtered[0]
            places += driven[:, None]
            constants[1] = self._noise_weights @ (filtered[0] @ average) / timeline.step_ms - self._usual_noise
            if n_paths and step:
                rng.standard_normal(dtype=np.float32, out=draws[0])
                if shared:
                    draws[1] = self._mixing @ rng.standard_normal((self._mixing.shape[1], width), np.float32)
            rate_table.advance(self._table, constants, places, draws, state, spikes, averages[step])
            constants[0], mean_spikes[step], mean_places[step] = self._uptake, spikes @ average, places @ average
            if step >= timeline.first_coupled:
                filtered.append(filtered[-1] + np.float32(self._release) * (spikes - filtered[-1]))
            for read in np.flatnonzero(timeline.in_read[:, step]) if reading[step] else ():
                counts += np.float32(timeline.in_read[read, step]) * spikes
                if not timeline.in_read[read, step + 1 : step + 2].any():
                    read_out[read], counts[:] = outputs @ counts, 0
        return Paths(mean_spikes, read_out, averages, self._bounded and bool(mean_places.max() < rate_table.N_POINTS))

    def covariance(self, paths: Paths, read: int, outputs: Floats) -> Floats:
        """The covariance of `outputs @ counts` in one window, by the adjoint of the linearised steps."""
        timeline, single = self.timeline, np.float32
        weights, outputs = (self._weights / timeline.step_ms).astype(single), outputs.astype(single)
        uptake, release = self._uptake.astype(single), single(self._release)
        filtered, store, phase = np.zeros((3, *outputs.shape), single)
        inputs = deque([filtered] * (self._delay_steps + 1), maxlen=self._delay_steps + 1)
        covariance = np.zeros((len(outputs), len(outputs)))
        for step in range(np.flatnonzero(timeline.in_read[read])[-1], 0, -1):
            averages = paths.averages[step].astype(single)
            gain, capacity = averages[:2] / single(self._spacing)
            noise, phase_noise, phase_kept = averages[2:]
            spikes = single(timeline.in_read[read, step]) * outputs
            if step >= timeline.first_coupled:
                spikes += release * filtered
            draw = spikes * (noise + phase_noise) + phase * phase_noise
            inputs.append(spikes * gain + (store - spikes) * (uptake * capacity))
            store = store + uptake * (spikes - store)
            phase = phase_kept * (phase + spikes) - spikes
            filtered = (1 - release) * filtered + inputs[0] @ weights
            added = draw @ draw.T
            if self._correlation is not None:
                shared = inputs[-1] * (self._std / np.sqrt(timeline.step_ms))
                added = added + shared @ (self._correlation - np.eye(len(weights))) @ shared.T
            covariance += added
            left = max(abs(one).max() for one in (draw, filtered, *inputs)) if step % 20 == 0 else np.inf
            if left < 1e-5 * abs(outputs).max() or not covariance.trace() < 1e25:  # all is forgotten, or explodes
                break
            for adjoint in (filtered, store, phase):  # denormal numbers would slow the products many times
                adjoint += single(1e-18)
        return covariance
