"""Sampled paths, for a network whose trials part ways, so that no covariance around the mean path describes them."""

import logging
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ....sim.checks import Floats
from ....sim.model import Circuit
from ...inputs import drive
from ...numerics.threads import map_in_threads
from ...results.first_passage import first_passage, tracked_rows
from . import cascade, rate_table
from .stepped import SteppedCircuit

_LOG = logging.getLogger(__name__)
_LONGEST_STEP_MS = 1.25
BATCH = 512
"""The number of paths that run together, which is few enough to stay in the processor's cache."""
_MOST_BATCHES = 32
_MOST_WORK = 1.5e9
"""The budget of neurons times steps times paths, over all conditions. It takes some 15 s on one core."""
_NEURONS_A_PRODUCT = 100
"""The number of neurons at which the products with the weights cost as much as the rest of a step."""
_WIDENINGS = 5
_MOST_SKEW, _MOST_KURTOSIS, _MOST_VARIANCE_RATIO = 0.5, 1.1, 1.4
"""The limits within which counts pass as Gaussian. Each is three to four standard errors of one batch."""
_LEAST_VARIANCE = 1e-3
"""An output with less than this share of the largest variance is nearly silent, and is not tested."""


class Sampled(NamedTuple):
    """The sampled paths of one condition."""

    spikes: Floats
    """`[step, neuron]`: the number of spikes in each step, averaged over the paths."""
    counts: Any
    """`[read, neuron, path]`, in single precision."""
    missing_variance: Floats
    """`[read, neuron]`: the count variance that the paths lack, which must be added to theirs."""
    highest: Floats
    """The highest filtered input that each neuron met."""
    reaction_times_ms: Floats
    """`[path, row]`: the winning row's reaction time, and NaN for the others. Without a bound there is no row."""


class SampledPaths:
    """Samples paths of a circuit with a protocol, with the neurons of cascade.py.

    `rate[..., neuron]` are rates per ms from the mean path, which give a first range for the table of the inputs.
    """

    def __init__(self, circuit: Circuit, rate: Floats) -> None:
        self._stepped = stepped = SteppedCircuit(circuit, longest_ms=_LONGEST_STEP_MS)
        self.timeline = timeline = stepped.timeline
        rate, events = rate.reshape(-1, circuit.n_neurons), [*stepped.drive_events, *stepped.source_events]
        self._usual_rate, weights = rate.mean(axis=0), timeline.connectivity.recurrent
        noise = drive.white_noise(circuit.std, events) + drive.membrane_noise(
            events, circuit.each(circuit.neuron.tau_m_ms)
        )
        excited = timeline.background + np.maximum(weights, 0) @ rate.max(axis=0)
        for signal in circuit.signals:
            excited[signal.units] += np.maximum(signal.highest, 0)
        self._lowest = circuit.each(rate_table.silent_mean(circuit.neuron, noise))
        self._highest = np.maximum(excited, self._lowest) + 1.0
        self._cascade = cascade.tabulate(stepped, self._lowest, self._highest, self._usual_rate)
        self.in_table = True
        """False once an input has gone beyond the widest table, as when rates run away."""

    @property
    def affordable_batches(self) -> int:
        """The number of batches that each condition can have within the budget `_MOST_WORK`."""
        n, timeline = self._stepped.circuit.n_neurons, self.timeline
        work = BATCH * n * (1 + n / _NEURONS_A_PRODUCT) * timeline.n_steps * timeline.protocol.n_conditions
        return int(np.clip(_MOST_WORK / work, 1, _MOST_BATCHES))

    def sample(self, condition: int, n_batches: int) -> Sampled:
        """Sample `n_batches` batches of paths of one condition.

        If an input exceeds the table, the table is widened and the paths are sampled again, up to `_WIDENINGS` times in
        all.
        """
        for _ in range(_WIDENINGS):
            batches = []
            for batch in map_in_threads(lambda k: self._run(condition, k), n_batches):
                batches.append(batch)
                _LOG.info(
                    "sampling paths in condition %d, %d of %d", condition, len(batches) * BATCH, n_batches * BATCH
                )
            spikes, counts, missing, highest, times_ms = zip(*batches, strict=True)
            found = Sampled(
                np.mean(spikes, 0),
                np.concatenate(counts, -1),
                np.mean(missing, 0),
                np.maximum.reduce(highest),
                np.vstack(times_ms),
            )
            if np.all(found.highest < self._highest):
                return found
            self._highest = np.maximum(self._highest, self._lowest + 2 * (found.highest - self._lowest))
            self._cascade = cascade.tabulate(self._stepped, self._lowest, self._highest, self._usual_rate)
        self.in_table = False
        return found

    def _run(self, condition: int, batch: int) -> Sampled:
        stepped, timeline, n = self._stepped, self.timeline, self._stepped.circuit.n_neurons
        rng, half, drives = (
            np.random.default_rng([condition, batch]),
            BATCH // 2,
            timeline.drives(condition).astype("f"),
        )
        smooth = [cascade.smoothed(route, timeline.step_ms) for route in stepped.recurrent]
        lines, shared = stepped.lines(smooth, BATCH), stepped.shared_input(half)
        both = [np.vstack([weights, weights**2 * np.float32(timeline.step_ms)]) for _, weights in lines]
        fast = [k for k, route in enumerate(stepped.recurrent) if route is not smooth[k]]
        unsmoothed = stepped.lines([stepped.recurrent[k] for k in fast], BATCH)
        inputs, state = np.zeros((3, n, BATCH), np.float32), np.zeros((2, n, BATCH), np.float32)
        spikes, counts = np.zeros((n, BATCH), np.float32), np.zeros((len(timeline.in_read), n, BATCH), np.float32)
        mean_spikes, missing = np.zeros((2, timeline.n_steps, n))
        state[0], highest, average = drives[0, :, None], drives[0], np.full(BATCH, 1 / BATCH, np.float32)
        readout = stepped.circuit.readout
        rows = (tracked_rows(readout) if readout and readout.bound else np.empty((0, n))).astype(np.float32)
        tracked = np.empty((timeline.n_steps, len(rows), BATCH), np.float32)
        for step, driven in enumerate(drives):
            np.matmul(both[0], lines[0][0].arriving(), out=inputs[:2].reshape(2 * n, BATCH))
            for (line, _), weights in zip(lines[1:], both[1:], strict=True):
                inputs[:2] += (weights @ line.arriving()).reshape(2, n, BATCH)
            inputs[0] += driven[:, None]
            if shared is not None:
                inputs[2, :, :half] = shared.step(rng, half)
                inputs[2, :, half:] = -inputs[2, :, :half]
            elif fast:
                inputs[2] = 0
            for k, (line, weights) in zip(fast, unsmoothed, strict=True):
                inputs[2] += weights @ (line.arriving() - lines[k][0].arriving())
            # Sums over many steps and neurons are Gaussian all the same, and uniform numbers cost a quarter as much.
            draws = (rng.random((n, half), np.float32) - np.float32(0.5)) * np.float32(np.sqrt(12))
            cascade.advance(self._cascade, inputs, draws, state, spikes, missing[step])
            mean_spikes[step], tracked[step] = spikes @ average, rows @ spikes
            if step % 4 == 0:
                highest = np.maximum(highest, state[0].max(axis=1))
                state[1] += np.float32(1e-18)  # denormal numbers would slow the steps many times
            for line, _ in (*lines, *unsmoothed) if step >= timeline.first_coupled else ():
                line.send(spikes + np.float32(1e-18))
            for read in np.flatnonzero(timeline.in_read[:, step]):
                counts[read] += np.float32(timeline.in_read[read, step]) * spikes
        times_ms = np.empty((BATCH, 0))
        if readout and readout.bound:
            times_ms = first_passage(tracked, timeline.edges_ms, readout, rng)
        return Sampled(mean_spikes, counts, timeline.in_read @ missing, highest, times_ms)


def is_gaussian(counts: Floats, linearised: Floats, outputs: Floats) -> bool:
    """Whether sampled `counts[neuron, path]` look like a Gaussian with the covariance `linearised`.

    Skew, kurtosis and variance are tested along the rows of `outputs`. Skew and kurtosis are also tested along the
    direction in which the counts vary most.
    """
    deviations = counts - counts.mean(axis=1, keepdims=True)
    widest = linalg.svd(deviations, full_matrices=False)[0][:, 0]
    values = np.vstack([outputs, widest]) @ deviations
    variance, expected = np.mean(values**2, axis=1), np.einsum("ki,ij,kj->k", outputs, linearised, outputs)
    varies = variance > _LEAST_VARIANCE * variance.max() + 1e-12
    standard = values[varies] / np.sqrt(variance[varies, None])
    ratio = expected[varies[:-1]] / variance[:-1][varies[:-1]]
    return bool(
        np.all(abs(np.mean(standard**3, axis=1)) < _MOST_SKEW)
        and np.all(abs(np.mean(standard**4, axis=1) - 3) < _MOST_KURTOSIS)
        and np.all((ratio < _MOST_VARIANCE_RATIO) & (ratio > 1 / _MOST_VARIANCE_RATIO))
    )
