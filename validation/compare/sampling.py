"""A simulation that grows, by interim analyses fixed beforehand, until its caller has seen enough."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ...sim import checks
from ...sim.errors import InputError
from ...sim.fast.simulator import NO_COMPILER, Simulator
from ...sim.model import Model
from ...sim.spikes import Counts, Spikes
from ..progress import Progress
from ..statistics.grouping import MOST_GROUPS
from ..statistics.sample import CountSample

MOST_COUNTS = 250_000_000
"""Windows times neurons: a gigabyte of counts."""

_FIRST_TRIALS = MOST_GROUPS // 2
_FIRST_PROTOCOL_TRIALS = 256
_TRIAL_MS = 10_000
_LARGE_NETWORK, _LARGE_TRIAL_MS, _FIRST_LARGE_TRIALS = 1000, 2500, 16
"""In a large sparse network, where a second of spikes costs seconds."""
_SYNAPSES_A_NEURON = 1250
"""So many cost about as much time as one neuron."""
_MOST_WINDOWS_A_TRIAL = 1000
_RASTER_MS = 1000.0


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a simulation was made. `duration_s` is the time after the burn-in, over all trials.

    With the backend `recorded` the spikes came from elsewhere, and `seed`, `dt_ms` and `burn_in_ms` mean nothing.
    """

    backend: str
    seed: int
    dt_ms: float
    burn_in_ms: float
    trials: int
    duration_s: float


class Interim(NamedTuple):
    """All that has been simulated so far, for an interim analysis."""

    counts: Counts
    """`[trial, condition, window, neuron]`."""
    samples: list[CountSample]
    """One for a stationary model. With a protocol, one for each condition and read, in that order."""
    run: Run
    raster: Spikes

    @property
    def silent(self) -> bool:
        return not any(sample.spikes.any() for sample in self.samples)

    def samples_in(self, window_ms: float) -> list[CountSample]:
        """The samples in their own window, or for a stationary simulation in a multiple of it."""
        if window_ms == self.samples[0].window_ms:
            return self.samples
        return [
            CountSample(in_longer_windows(self.counts[:, 0], round(window_ms / self.samples[0].window_ms)), window_ms)
        ]


class Source(Protocol):
    """Where a validation gets its counts: a Sampler, or a recording."""

    @property
    def n_analyses(self) -> int:
        """The most that `run` may yield."""

    def run(self, progress: Progress) -> Iterable[Interim]: ...


class Sampler:
    """Plans the trials at once, so that bad settings are refused before any work.

    `duration_s` fixes the simulated time. Otherwise it doubles from one analysis to the next, up to `max_duration_s`.
    """

    def __init__(
        self,
        model: Model,
        *,
        seed: int,
        duration_s: float | None = None,
        max_duration_s: float | None = None,
        dt_ms: float | None = None,
        workers: int | None = None,
    ) -> None:
        self._model = model
        self._simulator = Simulator(model.circuit, seed=seed, dt_ms=dt_ms, workers=workers)
        if duration_s is not None and max_duration_s is not None:
            raise InputError("give duration_s or max_duration_s, not both")
        # The unit of the budget is a window; with a protocol, one trial of each condition.
        protocol = model.protocol
        self._conditions, reads = (1, 1) if protocol is None else (protocol.n_conditions, len(protocol.read_ms))
        unit_s = (model.window_ms if protocol is None else self._conditions * protocol.read_ms[-1]) / 1000
        most_units = MOST_COUNTS // (model.n_neurons * self._conditions * reads)
        key, seconds = ("max_duration_s", max_duration_s) if duration_s is None else ("duration_s", duration_s)
        large = model.has_subset and protocol is None and model.n_neurons > _LARGE_NETWORK
        if seconds is None:  # a few minutes of computing, whatever the size
            size = max(model.n_neurons, model.n_synapses / _SYNAPSES_A_NEURON if large else 0)
            seconds = 2.5e6 / (size + 15) / (30 if self._simulator.backend == "numpy" else 1)
            units = min(max(int(seconds / unit_s), _FIRST_TRIALS), most_units)
        else:
            units = int(checks.positive(key, seconds) / unit_s + 1e-9)
            two = "two windows" if protocol is None else "two trials of each condition"
            checks.require(key, seconds, units >= 2, f"at least {two} ({2 * unit_s:g})")
            limit = f"at most {most_units * unit_s:g}: {MOST_COUNTS:,} counts is the limit"
            checks.require(key, seconds, units <= most_units, limit)

        # As many trials as fill whole groups, and then as many windows a trial as fit the time.
        trial_ms, first = (_LARGE_TRIAL_MS, _FIRST_LARGE_TRIALS) if large else (_TRIAL_MS, _FIRST_TRIALS)
        usual = min(math.ceil(trial_ms / model.window_ms), _MOST_WINDOWS_A_TRIAL) if protocol is None else 1
        last = min(units, _FIRST_TRIALS * max(1, units // (usual * _FIRST_TRIALS)))
        first = first if protocol is None else _FIRST_PROTOCOL_TRIALS
        earlier = [n for k in range(30) if duration_s is None and (n := first * 2**k) < 0.8 * last]
        self.planned_trials = [*earlier, last]
        """Of each condition, at each analysis."""
        windows = units // last if duration_s is not None else min(units // last, usual)
        self.read_ms = model.window_ms * np.arange(1, windows + 1) if protocol is None else protocol.read_ms

    @property
    def n_analyses(self) -> int:
        return len(self.planned_trials)

    def run(self, progress: Progress) -> Iterator[Interim]:
        model, conditions, trial_ms = self._model, self._conditions, float(self.read_ms[-1])
        counts: Counts = np.empty((self.planned_trials[-1], conditions, len(self.read_ms), model.n_neurons), np.int32)
        with self._simulator as simulator:
            if simulator.backend == "numpy":
                progress.notice(NO_COMPILER)
            with progress.stage("building the Brian2 program"):
                simulator.command()
            for done, wanted in zip([0, *self.planned_trials], self.planned_trials, strict=False):
                indices, seconds = range(done * conditions, wanted * conditions), wanted * conditions * trial_ms / 1000
                trials = progress.track(
                    f"simulating to {seconds:,.0f} s", simulator.run(indices, trial_ms), len(indices)
                )
                for k, trial in enumerate(trials, indices.start):
                    counts[divmod(k, conditions)] = trial.spikes.counts_before(self.read_ms, model.window_ms)
                    if k == 0:
                        raster = trial.spikes if model.protocol else _opening(trial.spikes)
                run = Run(
                    backend=simulator.backend,
                    seed=simulator.seed,
                    dt_ms=simulator.dt_ms,
                    burn_in_ms=simulator.burn_in_ms,
                    trials=wanted * conditions,
                    duration_s=seconds,
                )
                yield Interim(counts[:wanted], self._samples(counts[:wanted]), run, raster)

    def _samples(self, counts: Counts) -> list[CountSample]:
        window_ms = self._model.window_ms
        if self._model.protocol is None:
            return [CountSample(counts[:, 0], window_ms)]
        return [CountSample(counts[:, k, read, None], window_ms) for k, read in np.ndindex(counts.shape[1:3])]


def in_longer_windows(counts: Counts, steps: int) -> Counts:
    """`counts[..., window, neuron]` summed over `steps` windows at a time. An incomplete last one is left out."""
    whole = counts[..., : counts.shape[-2] // steps * steps, :]
    return whole.reshape(*counts.shape[:-2], -1, steps, counts.shape[-1]).sum(axis=-2)


def _opening(spikes: Spikes) -> Spikes:
    early, duration_ms = spikes.time_ms < _RASTER_MS, min(spikes.duration_ms, _RASTER_MS)
    return replace(spikes, neuron=spikes.neuron[early], time_ms=spikes.time_ms[early], duration_ms=duration_ms)
