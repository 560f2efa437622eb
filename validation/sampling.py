"""A simulation that grows, by looks fixed beforehand, until its caller has seen enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Model
from ..sim.simulator import NO_COMPILER, Simulator
from ..sim.spikes import Counts, Spikes
from .estimators import MOST_GROUPS, CountSample
from .progress import Progress

MOST_COUNTS = 250_000_000
"""Windows times neurons: a gigabyte of counts."""

_FIRST_TRIALS = MOST_GROUPS // 2
_TRIAL_MS = 10_000
_MOST_WINDOWS_A_TRIAL = 1000
_RASTER_MS = 1000.0


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a simulation was made. `duration_s` is the time that was counted, over all trials."""

    backend: str
    seed: int
    dt_ms: float
    burn_in_ms: float
    trials: int
    duration_s: float


class Sampler:
    """Plans the trials at once, so that bad settings are refused before any work.

    `duration_s` fixes the simulated time. Otherwise it doubles from look to look, up to `max_duration_s`.
    """

    def __init__(
        self,
        model: Model,
        *,
        seed: int,
        duration_s: float | None,
        max_duration_s: float | None,
        dt_ms: float | None,
        workers: int | None,
    ) -> None:
        self._model = model
        self._simulator = Simulator(model, seed=seed, dt_ms=dt_ms, workers=workers)
        if duration_s is not None and max_duration_s is not None:
            raise InputError("give duration_s or max_duration_s, not both")
        most_windows = MOST_COUNTS // model.n_neurons
        key, seconds = ("max_duration_s", max_duration_s) if duration_s is None else ("duration_s", duration_s)
        if seconds is None:  # a few minutes of computing, whatever the size
            seconds = 2.5e6 / (model.n_neurons + 15) / (30 if self._simulator.backend == "numpy" else 1)
            n_windows = min(max(int(1000 * seconds / model.window_ms), _FIRST_TRIALS), most_windows)
        else:
            n_windows = int(1000 * checks.positive(key, seconds) / model.window_ms + 1e-9)
            window_s = model.window_ms / 1000
            checks.require(key, seconds, n_windows >= 2, f"at least two windows ({2 * window_s:g})")
            limit = f"at most {most_windows * window_s:g}: {MOST_COUNTS:,} counts is the limit"
            checks.require(key, seconds, n_windows <= most_windows, limit)

        # As many trials as fill whole groups, and then as many windows a trial as fit the time.
        usual = min(math.ceil(_TRIAL_MS / model.window_ms), _MOST_WINDOWS_A_TRIAL)
        last = min(n_windows, _FIRST_TRIALS * max(1, n_windows // (usual * _FIRST_TRIALS)))
        self._windows = n_windows // last
        self.looks = [last]
        if duration_s is None:
            self._windows = min(self._windows, usual)
            self.looks = [n for k in range(30) if (n := _FIRST_TRIALS * 2**k) < 0.8 * last] + self.looks

    def samples(self, progress: Progress) -> Iterator[CountSample]:
        """All counts so far, at each look. `run` and `raster` then describe them."""
        window_ms = self._model.window_ms
        trial_ms = self._windows * window_ms
        counts: Counts = np.empty((self.looks[-1], self._windows, self._model.n_neurons), np.int32)
        with self._simulator as simulator:
            if simulator.backend == "numpy":
                progress.notice(NO_COMPILER)
            with progress.stage("building the Brian2 program"):
                simulator.command()
            for done, wanted in zip([0, *self.looks], self.looks, strict=False):
                text = f"simulating to {wanted * trial_ms / 1000:,.0f} s"
                trials = simulator.run(range(done, wanted), trial_ms)
                for k, trial in enumerate(progress.track(text, trials, wanted - done), done):
                    counts[k] = trial.spikes.counts(window_ms)
                    if k == 0:
                        self.raster = _opening(trial.spikes)
                sample = CountSample(counts[:wanted], window_ms)
                self.run = Run(
                    backend=simulator.backend,
                    seed=simulator.seed,
                    dt_ms=simulator.dt_ms,
                    burn_in_ms=simulator.burn_in_ms,
                    trials=wanted,
                    duration_s=sample.duration_s,
                )
                yield sample


def _opening(spikes: Spikes) -> Spikes:
    early = spikes.time_ms < _RASTER_MS
    return replace(
        spikes,
        neuron=spikes.neuron[early],
        time_ms=spikes.time_ms[early],
        duration_ms=min(spikes.duration_ms, _RASTER_MS),
    )
