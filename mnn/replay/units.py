"""The neurons of one unit under replayed input, a block at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...sim.axes import BIN_MS, FOURIER_HZ, N_BINS, STRETCH_MS, Bands
from ...sim.checks import Floats, Indices
from ...sim.model.ensemble import Ensemble
from ..inputs.synapses import Filter
from ..neurons.passage import Complexes
from ..populations.afferents import Afferents
from ..populations.loop import BANDS, OMEGA, delay_transform, sizes_of
from ..results.activity import interval_cvs
from . import kernels
from .inputs import BlockInput, Pool, Singles, at_neurons
from .kernels import LANES

RESPONSE_BANDS = Bands(1, len(FOURIER_HZ), 45, narrowest=4)
"""A response is smooth, and is measured the better the more Fourier components a band holds."""
_LONGEST_STEP_MS, _SHORTEST_STEP_MS = 0.1, 0.02
_SLOW_RECEPTOR_MS = 2.5
"""Through slower receptors than this, spikes are timed only to their bin."""
_MISSED_CROSSINGS = 0.5826
"""A threshold that is lower by so many SDs of a step makes up for crossings between steps (Broadie et al. 1997)."""
_WARM_UP_MS = 300.0


class Clock(NamedTuple):
    """A bin holds one slot or several, in which spikes and input are timed. A slot holds one step or several."""

    slots_a_bin: int
    steps_a_slot: int

    @classmethod
    def of(cls, ensemble: Ensemble, afferents: Afferents) -> "Clock":
        tau_m = min(np.min(unit.neuron.tau_m_ms) for unit in ensemble.units)
        steps = math.ceil(BIN_MS / np.clip(tau_m / 40, _SHORTEST_STEP_MS, _LONGEST_STEP_MS) - 1e-9)
        is_slow = all(Filter(receptor).decay_ms >= _SLOW_RECEPTOR_MS for receptor in afferents.receptors)
        return cls(1, steps) if is_slow else cls(steps, 1)

    @property
    def n_slots(self) -> int:
        return N_BINS * self.slots_a_bin

    @property
    def step_ms(self) -> float:
        return BIN_MS / (self.slots_a_bin * self.steps_a_slot)


class Block(NamedTuple):
    """What replayed neurons did. Each array but `slots` has them along its first axis."""

    neurons: Indices
    counts: Indices
    slots: Indices
    cv: Floats
    power: Floats
    """The spectra in the loop's BANDS."""
    links: Floats
    """`[neuron, link, 2]`: what `BlockInput.add_link` returns."""
    scores: Floats
    """The deviation of each channel's mean input from what is expected, in SDs."""
    means: Floats
    """`[neuron, signal]`, in a bin. The signals are the channels' inputs and then the spikes."""
    products: Complexes
    """`[neuron, band, signal, signal]`: of their transforms, in RESPONSE_BANDS."""


class ReplayedUnit:
    def __init__(self, ensemble: Ensemble, index: int, afferents: Afferents, clock: Clock) -> None:
        self.unit, self._clock = ensemble.units[index], clock
        of_links = [
            (link, channel)
            for link, channel in zip(ensemble.links, afferents.channel_of_link, strict=True)
            if link.target == index
        ]
        of_drives = [(drive, afferents.channel_of(drive)) for drive in self.unit.drives]
        self.channels = sorted({channel for _, channel in of_links + of_drives})
        """Those that reach this unit. Its own are numbered by their places here."""
        self.links = [(link, self.channels.index(channel)) for link, channel in of_links]
        self._drives = [(drive, self.channels.index(channel)) for drive, channel in of_drives]
        self._receptors = [afferents.receptors[channel] for channel in self.channels]
        slowest = max([np.max(self.unit.neuron.tau_m_ms), *(Filter(one).duration_ms for one in self._receptors)])
        adapting = 3 * np.max(self.unit.adex.tau_w_ms) if self.unit.adex.adapts else 0.0
        self._warm_ms = min(max(_WARM_UP_MS, 8 * slowest, adapting), 4 * STRETCH_MS)
        self.transfer = np.zeros((len(OMEGA), len(self.channels), len(sizes_of(ensemble))), complex)
        """`[band, channel, sender]`: the input that a sender's mean activity gives."""
        for link, channel in self.links:
            strength = link.in_degrees.mean * link.weights.mean() * np.mean(link.scale)
            self.transfer[:, channel, link.sender] += strength * delay_transform(link)

    def unseen_lag(self, omega: Floats) -> Complexes:
        """Input comes at the start of a step, and a spike on average in its middle."""
        return np.exp(-0.5j * omega * self._clock.step_ms)

    def block(
        self, pools: Sequence[Pool], rates: Floats, shared: Singles, normals: Floats, rng: np.random.Generator
    ) -> Block:
        """`pools` and `rates` are of each sender, and `shared` is as in `BlockInput.finish`."""
        clock = self._clock
        neurons = ((np.arange(LANES) + rng.random(LANES)) * self.unit.size / LANES).astype(np.int64)
        received = BlockInput(neurons, len(self.channels), clock.n_slots, rng)
        links = [received.add_link(one, channel, pools[one.sender], rates[one.sender]) for one, channel in self.links]
        for drive, channel in self._drives:
            received.add_drive(drive, channel)
        binned, fired = received.finish(shared), np.empty((clock.n_slots, LANES), np.uint8)
        n_warm, seed = round(self._warm_ms / STRETCH_MS * clock.n_slots), int(rng.integers(2**63))
        cells, stages = self._cells(neurons, rng), self._stages()
        kernels.integrate(received.rows, stages, cells, normals, clock.steps_a_slot, clock.step_ms, n_warm, seed, fired)
        slots, lanes = np.divmod(places := np.flatnonzero(fired), LANES)
        slots, lanes = (np.repeat(one, fired.ravel()[places]) for one in (slots, lanes))
        order = np.argsort(lanes, kind="stable")
        slots, lanes = slots[order], lanes[order]
        spikes = np.zeros((1, LANES, N_BINS), np.float32)
        np.add.at(spikes.reshape(-1), lanes * N_BINS + slots // clock.slots_a_bin, np.float32(1))
        means, power, products = _spectra(np.concatenate([binned, spikes]))
        return Block(
            neurons=neurons,
            counts=np.bincount(lanes, minlength=LANES),
            slots=slots,
            cv=interval_cvs(lanes, slots, LANES),
            power=power,
            links=np.reshape(links, (-1, 2, LANES)).transpose(2, 0, 1),
            means=means,
            scores=(received.deviation / np.sqrt(np.where(received.variance > 1e-24, received.variance, np.inf))).T,
            products=products,
        )

    def _stages(self) -> Floats:
        stages = np.zeros((len(self._receptors), 5))
        for stage, receptor in zip(stages, self._receptors, strict=True):
            if not receptor.jumps:
                stage[:3] = Filter(receptor).over_step(self._clock.step_ms)
                stage[3:] = (1, 0) if receptor.reversal_mv is None else (receptor.reversal_mv, 1)
        return stages

    def _cells(self, neurons: Indices, rng: np.random.Generator) -> Floats:
        unit, step_ms = self.unit, self._clock.step_ms
        neuron, adex = unit.neuron, unit.adex
        noise = unit.std * math.sqrt(step_ms)
        values = {
            "leak": 1 / neuron.tau_m_ms,
            "drive": unit.mean + neuron.v_rest_mv / neuron.tau_m_ms,
            "threshold": neuron.v_threshold_mv - _MISSED_CROSSINGS * noise,
            "reset": neuron.v_reset_mv,
            "t_ref": neuron.t_ref_ms,
            "std": noise,
            "delta_t": adex.delta_t_mv,
            "v_t": adex.v_t_mv,
            "a": adex.a,
            "b": adex.b,
            "share": -np.expm1(-step_ms / adex.tau_w_ms),
            "rest": neuron.v_rest_mv,
        }
        cells = {name: at_neurons(value, neurons) for name, value in values.items()}
        cells["v"] = rng.uniform(cells["reset"], np.maximum(cells["v_t"], cells["reset"]))
        return np.array([cells[name] for name in kernels.PARAMETERS])


def _spectra(signals: Singles) -> tuple[Floats, Floats, Complexes]:
    """The means, the power and the products of a Block, from `signals[signal, lane, bin]`."""
    means = signals.mean(axis=2)
    signals -= means[..., None]
    waves = fft.rfft(signals)
    power = np.empty((LANES, len(BANDS.centres_hz)), complex)
    kernels.band_products(waves[-1], waves[-1], BANDS.edges, power)
    products = np.empty((len(waves), len(waves), LANES, len(RESPONSE_BANDS.centres_hz)), complex)
    for row, column in zip(*np.triu_indices(len(waves)), strict=True):
        kernels.band_products(waves[row], waves[column], RESPONSE_BANDS.edges, products[row, column])
        products[column, row] = products[row, column].conj()
    return means.T.astype(np.float64), power.real / STRETCH_MS, products.transpose(2, 3, 0, 1)
