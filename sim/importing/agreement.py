"""Checks that an imported model fires as its source did, in a short run of each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Integers
from ..fast.simulator import Simulator
from ..model import Circuit, Model
from ..white_noise import MEAN_OVERSHOOT
from .draft import SourceSpikes

_FIRST_TRIALS, _MORE_TRIALS = 6, 16
"""The model's trials in the first comparison, and in each further one, which is made only if the rates disagree."""
_MOST_SDS = 4.5
"""The source's one trial may lie this many SDs from the mean of the model's trials."""
_SHARE_FOR_STEPS = 0.03
"""The rates may differ by this share besides, for the effects of a time step that are not imitated."""
_JITTER = 0.005
"""The first voltages vary by this share of the way from reset to threshold, so that a chaotic network's trials part."""
_START_UP_SHARE = 0.4
"""If the model has a start rate, this share of the run is left out, since it starts in another way than its source."""


class RateCheck(NamedTuple):
    """The mean rate of a population in the source and in the model, in Hz."""

    population: str
    source_hz: float
    model_hz: float
    lowest_hz: float
    """From here to `highest_hz`, the source's rate can be explained by sampling error and by its time step."""
    highest_hz: float
    in_steps_hz: float
    """The model's rate as the source's steps would see it, if that was needed, and otherwise `model_hz`."""

    @property
    def agrees(self) -> bool:
        return self.lowest_hz <= self.source_hz <= self.highest_hz


def compare_rates(model: Model, spikes: SourceSpikes, start_mv: Floats, step_ms: float) -> list[RateCheck]:
    """Compare each population's rate in the source's `spikes` with that in trials of the model.

    `start_mv` are the source's first voltages, and `step_ms` is its time step. The model first runs from the same
    voltages. If that does not agree, it is also run as the source's steps would see it, and after a burn-in, since the
    source's other variables may not have started at rest.
    """
    circuit, counter = model.circuit, _Counter(model, spikes.duration_ms)
    gap_mv = circuit.neuron.v_threshold_mv - circuit.neuron.v_reset_mv
    above_rest_mv, jitter_mv = start_mv - circuit.neuron.v_rest_mv, _JITTER * np.minimum(gap_mv, 50)
    around = above_rest_mv - jitter_mv, above_rest_mv + jitter_mv
    source_hz = counter.rates_hz(spikes.neuron, spikes.time_ms)
    found = counter.judged(source_hz, [counter.trials(circuit, around, _FIRST_TRIALS)])
    for start in (around, None):
        if all(one.agrees for one in found):
            break
        both = [counter.trials(one, start, _MORE_TRIALS) for one in (circuit, _in_steps(circuit, step_ms))]
        further = counter.judged(source_hz, both)
        found = further if start is around or all(one.agrees for one in further) else found
    return found


def _in_steps(circuit: Circuit, step_ms: float) -> Circuit:
    """The circuit with the threshold raised by what steps miss, and with a refractory time that is a step longer."""
    neuron = circuit.neuron
    of_jumps = sum(drive.rate * drive.weight_mv**2 for drive in circuit.all_drives if drive.receptor.jumps)
    missed_mv = MEAN_OVERSHOOT * np.sqrt((circuit.white_std**2 + of_jumps) * step_ms)
    if np.any(of_jumps) or any(one.receptor.jumps and one.n_synapses for one in circuit.pathways):
        missed_mv += np.maximum(neuron.v_threshold_mv - neuron.v_rest_mv, 0) * step_ms / neuron.tau_m_ms
    later = replace(neuron, v_threshold_mv=neuron.v_threshold_mv + missed_mv, t_ref_ms=neuron.t_ref_ms + step_ms)
    return replace(circuit, neuron=later)


class _Counter:
    """Counts the spikes of the populations in the part of the run that is compared."""

    def __init__(self, model: Model, duration_ms: float) -> None:
        self._populations, self._duration_ms = model.population_slices, duration_ms
        self._edges = [0, *(part.stop for part in self._populations.values())]
        self._from_ms = _START_UP_SHARE * duration_ms * bool(model.start_rate_hz)
        self._hz_a_spike = 1000 / (np.diff(self._edges) * (duration_ms - self._from_ms))

    def rates_hz(self, neuron: Integers, time_ms: Floats) -> Floats:
        counts, _ = np.histogram(neuron[time_ms >= self._from_ms] + 0.5, self._edges)
        return counts * self._hz_a_spike

    def trials(self, circuit: Circuit, start_mv: tuple[Floats, Floats] | None, n_trials: int) -> Floats:
        with Simulator(circuit, start_mv=start_mv) as simulator:
            found = simulator.run(range(n_trials), self._duration_ms)
            return np.array([self.rates_hz(one.spikes.neuron, one.spikes.time_ms) for one in found])

    def judged(self, source_hz: Floats, samples: list[Floats]) -> list[RateCheck]:
        """Return the range of rates that any of the `samples[trial, population]` explains. The first is the model's
        own.

        The range is widened by 1.5 spikes, since a last spike may fall just before or after the end of the run.
        """
        means, sds = np.mean(samples, axis=1), np.std(samples, axis=1, ddof=1)
        margins = _MOST_SDS * sds + _SHARE_FOR_STEPS * means + 1.5 * self._hz_a_spike
        ends = np.maximum(means - margins, 0).min(axis=0), (means + margins).max(axis=0)
        rows = np.transpose([source_hz, means[0], *ends, means[-1]]).tolist()
        return [RateCheck(name, *row) for name, row in zip(self._populations, rows, strict=True)]
