"""The time grid of the replayed trains, and the frequencies at which their spectra are taken."""

import math
from functools import cached_property

import numpy as np

from ...sim.axes import BIN_MS, STRETCH_MS
from ...sim.checks import Floats, Indices
from ...sim.model.ensemble import Ensemble
from ..inputs.synapses import Filter
from ..populations.afferents import Afferents
from ..populations.loop import BANDS

_SLOW_RECEPTOR_MS = 2.5
"""If no receptor is faster, the input is smooth enough for the long step and the wide bin."""
_SHORTEST_STEP_MS, _FINE_STEP_MS, _NOISY_STEP_MS = 0.02, 0.1, 0.25
_LONG_DELAY_MS = 1.0
"""If no recurrent link has a shorter mean delay, the network oscillates below 400 Hz, which bins of 1 ms resolve."""
_RESOLVED = 0.4
"""The response is measured up to this many cycles per bin. At higher frequencies the feedback is taken as 0."""
_TIME_CONSTANTS, _MOST_STRETCHES = 10, 12
"""A period lasts _TIME_CONSTANTS times the slowest time constant, rounded up to at most _MOST_STRETCHES stretches."""


class Clock:
    """The time grid of the periodic trains.

    A period is divided into bins for the spectra, a bin into slots for the input, and a slot into integration steps.
    """

    def __init__(self, ensemble: Ensemble, afferents: Afferents) -> None:
        units, filters = ensemble.units, [Filter(receptor) for receptor in afferents.receptors]
        self.is_smooth = is_smooth = all(one.decay_ms >= _SLOW_RECEPTOR_MS for one in filters)
        limits = [BIN_MS if is_smooth else _FINE_STEP_MS, *(np.min(unit.neuron.tau_m_ms) / 40 for unit in units)]
        limits += [_NOISY_STEP_MS for unit in units if np.any(unit.white_std)]
        limits += [unit.noise_tau_ms / 5 for unit in units if unit.colour]
        limits += [_FINE_STEP_MS for unit in units if unit.adex.is_exponential]
        steps = math.ceil(BIN_MS / max(min(limits), _SHORTEST_STEP_MS) - 1e-9)
        self.step_ms, self.steps_a_slot = BIN_MS / steps, steps if is_smooth else 1
        is_delayed = all(link.delays_ms.mean() >= _LONG_DELAY_MS for link in ensemble.recurrent_links)
        self.slot_ms = self.step_ms * self.steps_a_slot
        self.bin_ms = 4 * BIN_MS if is_smooth else 2 * BIN_MS if is_delayed else BIN_MS
        times_ms = [np.max(one) for unit in units for one in (unit.neuron.tau_m_ms, unit.adex.tau_w_ms)]
        # A synapse that is in use forgets faster than its time constants say, and the period need not be longer for it.
        times_ms += [link.short_term.memory_ms / 4 for link in ensemble.links if link.short_term]
        self.slowest_ms = float(max(times_ms + [one.duration_ms for one in filters]))
        self.longest_resolved_ms = _MOST_STRETCHES * STRETCH_MS / _TIME_CONSTANTS
        self.n_stretches = min(math.ceil(_TIME_CONSTANTS * self.slowest_ms / STRETCH_MS), _MOST_STRETCHES)
        self.period_ms = self.n_stretches * STRETCH_MS
        self.n_slots, self.n_bins = round(self.period_ms / self.slot_ms), round(self.period_ms / self.bin_ms)
        self.slots_a_bin = self.n_slots // self.n_bins
        self.n_resolved = int(np.searchsorted(BANDS.centres_hz, 1000 * _RESOLVED / self.bin_ms))
        """The number of the loop's BANDS in which the response is measured."""

    @cached_property
    def edges(self) -> Indices:
        """The edges of the loop's BANDS, as indices of the Fourier components of a period."""
        return BANDS.edges * self.n_stretches - self.n_stretches // 2

    @cached_property
    def band_of_component(self) -> Indices:
        """The nearest of the BANDS, for each Fourier component of the bins."""
        return np.searchsorted(self.edges[1:-1], np.arange(self.n_bins // 2 + 1), side="right")

    @cached_property
    def binning(self) -> Floats:
        """The factor by which binning reduces an amplitude, in each of the BANDS."""
        return np.sinc(BANDS.centres_hz * self.bin_ms / 1000)
