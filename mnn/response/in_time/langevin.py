"""The `response` theory in time: filtered spike trains as a Langevin equation, with nothing fitted to spikes.

    tau_s ds = (-s + rate(W s + input)) dt + sqrt(variance) dW

Each pathway has such an equation, with the lag and the short-window noise of rate_table.py. `run` follows the mean
path, or samples paths where the start of a trial or the drift along an attractor is far from linear. `covariance`
linearises along the result and works backwards from each window (the adjoint method). For N neurons, that costs N^2
operations a step for each output, and needs no N x N state.
"""

from typing import NamedTuple

import numpy as np

from ....sim.checks import Floats
from ....sim.model import Circuit
from ...inputs import drive
from ...single_neurons.moment_step import MomentStep
from . import rate_table
from .lines import AdjointLine
from .stepped import SteppedCircuit

_RUNAWAY_MEAN = 1e3
_COARSE_SPACING = 0.2
"""Tables whose spacing would exceed this, in mV/ms, leave out the inputs at which a neuron is silent."""


class Paths(NamedTuple):
    """The result of `Langevin.run` for one condition."""

    spikes: Floats
    """`[step, neuron]`: the number of spikes in each step, averaged over the paths."""
    outputs: Floats
    """`[read, output, path]`: the weighted sums of each window's counts that were asked for."""
    averages: Floats
    """`[step, 5, neuron]`: the slopes and noise factors from `rate_table.advance`, which `covariance` needs."""
    in_table: bool
    """False if the mean input rose beyond the range of the rate table, as when rates run away."""


class Langevin:
    """The Langevin equation of a circuit with a protocol. `bounded` is False if a first, rough pass ran away."""

    def __init__(self, circuit: Circuit, step_ms: float | None = None) -> None:
        self._stepped = stepped = SteppedCircuit(circuit, step_ms)
        self.circuit, self.timeline = circuit, stepped.timeline
        self._recurrent, self._sources = stepped.recurrent, stepped.sources
        self._uptake = -np.expm1(-4 * self.timeline.step_ms / circuit.each(circuit.neuron.tau_m_ms))
        self._tabulate(stepped.drive_events, stepped.source_events)

    def _tabulate(self, drives: list[drive.Events], sources: list[drive.Events]) -> None:
        circuit, events, background = self.circuit, [*drives, *sources], self.timeline.background
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        external = drive.white_noise(circuit.std, events) + drive.membrane_noise(events, tau_m)
        lowest, highest, usual_rate = self._survey(external)
        self.bounded = highest < _RUNAWAY_MEAN / 2
        self._noise_weights = [one.weights**2 for one in self._recurrent]
        recurrent = [
            (one.filter, squares @ usual_rate)
            for one, squares in zip(self._recurrent, self._noise_weights, strict=True)
        ]
        self._usual_noise = sum(noise for _, noise in recurrent)
        # A sampled path may give a neuron an input that only another met in the survey, so all tables span one range.
        margin = 1 + 0.3 * (highest - lowest)
        self._first_mean = background + lowest - margin
        self._spacing = (highest - lowest + 2 * margin) / (rate_table.N_POINTS - 1)
        if self._spacing > _COARSE_SPACING:
            last_mean = background + highest + 1 + 0.3 * highest
            felt = external + sum(noise * receptor.membrane_share(tau_m) for receptor, noise in recurrent)
            self._first_mean = np.maximum(
                self._first_mean, np.minimum(rate_table.silent_mean(circuit.neuron, felt), last_mean - 1)
            )
            self._spacing = np.max(last_mean - self._first_mean) / (rate_table.N_POINTS - 1)
        means = self._first_mean[:, None] + self._spacing * np.arange(rate_table.N_POINTS)
        noises = rate_table.Noises(drives, sources, recurrent)
        self._table = rate_table.tabulate(circuit, means, noises, self.timeline.step_ms)

    def _survey(self, external: Floats) -> tuple[float, float, Floats]:
        """Make a rough pass without lag or the network's noise, to find the range that the rate table must cover.

        Return the lowest and the highest change of any input from its background, in mV/ms, and each neuron's mean rate
        per ms.
        """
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

    def run(self, condition: int, outputs: Floats, n_paths: int = 0, seed: int = 0) -> Paths:
        """Follow the mean path of one condition, or sample `n_paths` paths if that is above 0.

        `outputs[output, neuron]` are the weights of the sums of counts that are kept for each window.
        """
        timeline, n, width = self.timeline, self.circuit.n_neurons, max(n_paths, 1)
        rng = np.random.default_rng([seed, condition])
        recurrent = self._stepped.lines(self._recurrent, width, self._spacing)
        shared = self._stepped.shared_input(width, self._spacing)
        (draws, state), spikes = np.zeros((2, 2, n, width), np.float32), np.zeros((n, width), np.float32)
        mean_spikes, averages = np.zeros((timeline.n_steps, n)), np.zeros((timeline.n_steps, 5, n))
        counts, read_out = np.zeros((n, width), np.float32), np.zeros((len(timeline.in_read), len(outputs), width))
        mean_places, average = np.zeros((timeline.n_steps, n), np.float32), np.full(width, 1 / width, np.float32)
        # In the first step the stores fill at once, as they had long before.
        constants = np.array([np.ones(n), np.zeros(n), self._stepped.shared_sd / self._spacing], np.float32)
        reading = timeline.in_read.sum(axis=0)
        for step, driven in enumerate(((timeline.drives(condition) - self._first_mean) / self._spacing).astype("f")):
            places, noise = driven[:, None], -self._usual_noise
            for (line, weights), squares in zip(recurrent, self._noise_weights, strict=True):
                arriving = line.arriving()
                places, noise = places + weights @ arriving, noise + squares @ (arriving @ average) / timeline.step_ms
            constants[1] = noise
            if n_paths and step:
                rng.standard_normal(dtype=np.float32, out=draws[0])
                if shared is not None:
                    draws[1] = shared.step(rng, width)
            rate_table.advance(self._table, constants, places, draws, state, spikes, averages[step])
            constants[0], mean_spikes[step], mean_places[step] = self._uptake, spikes @ average, places @ average
            for line, _ in recurrent if step >= timeline.first_coupled else ():
                line.send(spikes)
            for read in np.flatnonzero(timeline.in_read[:, step]) if reading[step] else ():
                counts += np.float32(timeline.in_read[read, step]) * spikes
                if not timeline.in_read[read, step + 1 : step + 2].any():
                    read_out[read], counts[:] = outputs @ counts, 0
        return Paths(mean_spikes, read_out, averages, self.bounded and bool(mean_places.max() < rate_table.N_POINTS))

    def covariance(self, paths: Paths, read: int, outputs: Floats) -> Floats:
        """Return the covariance of `outputs @ counts` in one window, by the adjoint of the linearised steps."""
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
                by_source = self._stepped.source_sd * sum(line.by_spikes() for line in sources)
                added += by_source @ by_source.T
            if self._stepped.correlation is not None:
                shared = by_input * (self.circuit.std / np.sqrt(timeline.step_ms))
                added = added + shared @ (self._stepped.correlation - np.eye(len(gain))) @ shared.T
            covariance += added
            for line in (*recurrent, *sources):
                line.receive(by_input)
            left = np.inf if step % 20 else max(abs(draw).max(), *(one.largest() for one in (*recurrent, *sources)))
            if left < 1e-5 * abs(outputs).max() or not covariance.trace() < 1e25:  # all is forgotten, or explodes
                break
            for adjoint in (store, phase):  # denormal numbers would slow the products many times
                adjoint += single(1e-18)
        return covariance
