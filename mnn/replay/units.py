"""The neurons of one unit under replayed input, a block at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ...sim.axes import N_BINS
from ...sim.checks import Floats, Indices, Singles
from ...sim.model.ensemble import Ensemble
from ..inputs.synapses import Filter
from ..populations.afferents import Afferents
from ..populations.loop import OMEGA, delay_transform, sizes_of
from . import membrane_kernels, train_kernels
from .clock import Clock
from .inputs import BlockInput, Regressors, Scratch, at_neurons
from .membrane_kernels import LANES, TILE
from .train_kernels import N_MARKS

_WARM_UP_MS = 300.0


class Analysis(NamedTuple):
    """How the response is measured. These are the last fields of `Regressors`."""

    n_marks: int
    shared: str | None


class Block(NamedTuple):
    """The results of one block of replayed neurons.

    The arrays up to `variances` have the neurons along their first axis. `times` and `marks` have the spikes.
    """

    neurons: Indices
    weights: Floats
    counts: Indices
    deviations: Floats
    """`[neuron, channel]`: how far the mean input was from its expectation."""
    variances: Floats
    """The expected squares of the `deviations`."""
    times: Floats
    """The spike times, in slots of the clock."""
    marks: Singles
    products: Singles | None
    """`[band, part, part]`: the products of the real and imaginary parts of the signals' transforms.

    They are summed over the neurons. The field is None if the block's response was not measured.
    """
    signed_sum: Singles
    """The sum of the trains in bins of BIN_MS, with random signs that cancel the cross terms in its spectrum."""


class ReplayedUnit:
    def __init__(
        self, ensemble: Ensemble, index: int, afferents: Afferents, clock: Clock, analysis: Analysis, scratch: Scratch
    ) -> None:
        self.unit, self.clock, self._scratch = ensemble.units[index], clock, scratch
        of_links = [
            (link, channel)
            for link, channel in zip(ensemble.links, afferents.channel_of_link, strict=True)
            if link.target == index
        ]
        of_drives = [(drive, afferents.channel_of(drive)) for drive in self.unit.drives]
        of_colour = [] if (colour := afferents.channel_of_colour[index]) is None else [colour]
        self.channels = list(dict.fromkeys([channel for _, channel in of_links + of_drives] + of_colour))
        """The ensemble's channels that reach this unit. The unit numbers its channels by their index in this list."""
        self.links = [(link, self.channels.index(channel)) for link, channel in of_links]
        self.drives = [(drive, self.channels.index(channel)) for drive, channel in of_drives]
        self.colour = None if colour is None else self.channels.index(colour)
        """The channel of its coloured noise."""
        self.receptors = [afferents.receptors[channel] for channel in self.channels]
        self.regressors = Regressors(len({channel for _, channel in of_links}), *analysis)
        self.transfer = np.zeros((len(OMEGA), self.regressors.n_channels, len(sizes_of(ensemble))), complex)
        """`[band, channel, sender]`: the input that a sender's mean activity gives."""
        self.set_releases([1.0] * len(self.links))
        filters = [Filter(receptor) for receptor in self.receptors]
        slowest = max([np.max(self.unit.neuron.tau_m_ms), *(one.duration_ms for one in filters)])
        adapting = 4 * np.max(self.unit.adex.tau_w_ms) if self.unit.adex.adapts else 0.0
        warm_ms = min(max(_WARM_UP_MS, 8 * slowest, adapting), 4 * clock.period_ms)
        self._counts = clock.steps_a_slot, math.ceil(warm_ms / (TILE * clock.bin_ms))
        self._stages = np.zeros((len(filters), 6), np.float32)
        for stage, receptor, one in zip(self._stages, self.receptors, filters, strict=True):
            stage[:3] = 0 if receptor.jumps else one.over_step(clock.step_ms)
            stage[3:5] = (1, 0) if receptor.reversal_mv is None else (receptor.reversal_mv - self._origin_mv, 1)
            stage[5] = receptor.block_at(self._origin_mv) if receptor.magnesium_mm else 0

    def set_releases(self, responses: Sequence[Any]) -> None:
        """Set how each link's release responds to the senders' rate, in the loop's frequency bands."""
        self.transfer = np.zeros_like(self.transfer)
        for (link, channel), response in zip(self.links, responses, strict=True):
            strength = link.in_degrees.mean * link.weights.mean() * np.mean(link.scale)
            self.transfer[:, channel, link.sender] += strength * delay_transform(link) * response

    @property
    def _origin_mv(self) -> float:
        """The mean resting potential. Voltages are measured from it, to make the best use of single precision."""
        return float(np.mean(self.unit.neuron.v_rest_mv))

    def blank_input(self, neurons: Indices, is_measured: bool) -> BlockInput:
        """Return an empty input for a block of these neurons.

        The spectra of marked trains cost more than integrating the neurons, so they are taken only if `is_measured`.
        With a single mark they are cheap, and are taken in every block.
        """
        is_measured = self.regressors.shared is not None and (is_measured or self.regressors.n_marks == 1)
        regressors = self.regressors if is_measured else None
        return BlockInput(neurons, len(self.channels), regressors, self.clock, self._scratch)

    def block(self, received: BlockInput, normals: Singles, rng: np.random.Generator) -> Block:
        """Integrate a block of neurons for one period, and measure their spikes.

        `received` already holds the trains and the shared fluctuations. The drives and the coloured noise are added
        here.
        """
        clock, first = self.clock, np.zeros(LANES + 1, np.int64)
        received.finish(self.drives, rng)
        if self.colour is not None:
            received.add_noise(self.colour, self.unit.std, rng)
        for channel in np.flatnonzero(self._stages[:, 5]):
            received.unfold_constant(int(channel))
        fired, cells = np.empty((clock.n_slots, LANES), np.uint8), self._cells(received, rng)
        seed, inputs = int(rng.integers(2**63)), (received.rows, received.shared)
        membrane_kernels.integrate(*inputs, self._stages, cells, normals, clock.step_ms, self._counts, seed, fired)
        times = np.empty(np.count_nonzero(fired))
        membrane_kernels.spikes_in(fired.ravel(), fired.ravel().view(np.uint64), first, times)
        slots, marks = times.astype(np.int32), np.empty((len(times), N_MARKS), np.float32)
        memory = float(np.mean(self.unit.neuron.tau_m_ms)) / clock.slot_ms
        train_kernels.mark_spikes(slots, first, clock.n_slots, memory, marks)
        counts, scales = np.diff(first), np.sqrt(received.weights).astype(np.float32)
        lanes, n_bins = np.repeat(np.arange(LANES), counts), N_BINS * clock.n_stretches
        signs = scales * rng.choice([-1, 1], LANES)
        signed_sum = np.bincount(slots // (clock.n_slots // n_bins), signs[lanes], n_bins).astype(np.float32)
        products = None if received.signals is None else self._products(received.signals, lanes, slots, marks, scales)
        expected = received.deviation.T, received.variance.T
        return Block(received.neurons, received.weights, counts, *expected, times, marks, products, signed_sum)

    def _products(
        self, signals: Singles, lanes: Indices, slots: NDArray[np.int32], marks: Singles, scales: Singles
    ) -> Singles:
        clock, (_, n_signals, n_bins, n_marks) = self.clock, signals.shape
        places = (((lanes + 1) * n_signals - 1) * n_bins + slots // clock.slots_a_bin) * n_marks
        np.add.at(signals.reshape(-1), (places[:, None] + np.arange(n_marks)).ravel(), marks[:, :n_marks].ravel())
        products = np.empty((clock.n_resolved, *[2 * n_signals * n_marks] * 2), np.float32)
        waves = fft.rfft(signals, axis=2).view(np.float32)
        train_kernels.band_products(waves, scales, clock.edges[: clock.n_resolved + 1], products)
        return products

    def _cells(self, received: BlockInput, rng: np.random.Generator) -> Singles:
        unit, step_ms, origin = self.unit, self.clock.step_ms, self._origin_mv
        neuron, adex = unit.neuron, unit.adex
        values = {
            "leak": 1 / neuron.tau_m_ms,
            # Adaptation grows with the voltage above the neuron's own rest, and its constant part is in the drive.
            "drive": unit.mean + (neuron.v_rest_mv - origin) * (1 / neuron.tau_m_ms + adex.a),
            "threshold": neuron.v_threshold_mv - origin,
            "reset": neuron.v_reset_mv - origin,
            "t_ref": neuron.t_ref_ms,
            "held": 1 - adex.runs_on,
            "std": unit.white_std * math.sqrt(step_ms),
            "delta_t": adex.delta_t_mv,
            "v_t": adex.v_t_mv - origin,
            "a": adex.a,
            "b": adex.b,
            "share": -np.expm1(-step_ms / adex.tau_w_ms),
        }
        cells = {name: at_neurons(value, received.neurons) for name, value in values.items()}
        cells["drive"] = cells["drive"] + self._stages[:, 3] @ received.constant
        cells["upswing"] = cells["leak"] * cells["delta_t"]
        cells["leak"] = cells["leak"] + self._stages[:, 4] @ received.constant
        cells["v"] = rng.uniform(cells["reset"], np.maximum(cells["v_t"], cells["reset"]))
        return np.array([cells[name] for name in membrane_kernels.PARAMETERS], np.float32)
