"""A simulation that grows, by interim analyses fixed beforehand, until its caller has seen enough."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.fast.simulator import NO_COMPILER, Simulator
from ...sim.model import Model, require_model
from ...sim.reaction_times import reaction_times
from ...sim.spikes import Counts, Spikes
from ..progress import Progress, time_span
from ..statistics.sample import CountSample
from ..statistics.stretches import Stretches
from ..versions import current_versions
from . import unfinished
from .plan import plan_for
from .windows import counts_of, in_longer_windows, samples_of

_PILOT_S = 0.03
"""Pilot trials grow until they take this long, so that starting their process is a small part of that."""
_RASTER_MS = 1000.0
_TIMES = "reaction_times_ms"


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
    """The counts `[trial, condition, window, neuron]`, in windows that do not overlap."""
    samples: list[CountSample]
    """One sample for a stationary model, or with a protocol one for each condition and read, in that order."""
    run: Run
    raster: Spikes
    stretches: Stretches | None = None
    reaction_times_ms: Floats | None = None
    """If the readout has a bound, the outcomes `[trial, condition, row]`. A row that did not win has NaN."""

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
    def analyses(self) -> tuple[int, ...]:
        """The relative size of each analysis that `run` may yield."""

    def run(self, progress: Progress) -> Iterable[Interim]: ...


class Sampler:
    """Simulates a model's spike counts in stages. The trials are planned at once, so bad settings are refused early.

    With a `folder`, the counts of each finished analysis are kept there, and a run goes on from those that it finds.
    The `aim` says what else is tallied: nothing for `counts`, any whole stretches of 5 s for `moments`, and the same
    for `activity`, which also makes the trials a stretch long if the time allows. With `sliding`, second moments come
    from windows that overlap.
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
        scheduler: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        aim: Literal["counts", "moments", "activity"] = "counts",
        sliding: bool = False,
    ) -> None:
        require_model(model)
        self._model, self._conditions = model, model.protocol.n_conditions if model.protocol else 1
        self.simulator = Simulator(model.circuit, seed=seed, dt_ms=dt_ms, workers=workers, scheduler=scheduler)
        self.plan = plan_for(model, self.simulator, duration_s, max_duration_s, aim == "activity", sliding)
        self._tallies = aim != "counts" and model.protocol is None
        self.seed = self.simulator.seed
        self.analyses = tuple(self.plan.trials)
        self._trial_ms = float(self.plan.read_ms[-1])
        self._path = None if folder is None else Path(folder) / unfinished.FOLDER / f"{self._fingerprint()}.npz"

    def _fingerprint(self) -> str:
        tallied = self._model.population_slices, self._model.measured_pair
        counting = repr((self._model.window_ms, self.plan.read_ms.tolist(), tallied, current_versions())).encode()
        if (readout := self._model.linear_readout) is not None and readout.bound is not None:
            counting += repr(readout.bound[:-1]).encode() + readout.weights.tobytes() + readout.offset.tobytes()
        return hashlib.sha256(self.simulator.fingerprint() + counting).hexdigest()[:20]

    def _duration_s(self, n_trials: int) -> float:
        if self._model.protocol is None:
            return int(self.plan.lengths(n_trials).sum()) * self._model.window_ms / 1000
        return n_trials * self._conditions * self._trial_ms / 1000

    def cost_s(self) -> tuple[float, float]:
        """The seconds that one core would take for the first analysis, and for all. Only a little is simulated."""
        with self.simulator:
            return self._pilot()

    def _pilot(self) -> tuple[float, float]:
        """Time some short trials, and return the estimate of `cost_s`.

        Each worker runs as many trials as one process runs side by side, if the first analysis has that many.
        """
        simulator = self.simulator
        simulator.command()
        n_trials = min(simulator.most_side_by_side * simulator.workers, self.plan.trials[0] * self._conditions)
        for pilot_ms in 100.0 * 4 ** np.arange(7):
            start = time.perf_counter()
            list(simulator.run(range(n_trials), pilot_ms))
            if (taken := time.perf_counter() - start) > _PILOT_S:
                break
        a_step = taken * min(simulator.workers, n_trials) / (n_trials * simulator.n_steps(pilot_ms))
        each = self._conditions * a_step * simulator.n_steps(self._trial_ms)
        return self.plan.trials[0] * each, self.plan.trials[-1] * each

    def run(self, progress: Progress) -> Iterator[Interim]:
        model, conditions, plan, kept = self._model, self._conditions, self.plan, self._kept(progress)
        if kept and kept.starts_a_window < plan.starts_a_window:
            plan = plan._replace(starts_a_window=kept.starts_a_window)
        counts: Counts = np.empty((plan.trials[-1], conditions, plan.windows_a_trial, model.n_neurons), np.int32)
        done, stretches = 0, Stretches(list(model.population_slices.values()), model.measured_pair)
        racing = None if model.bound is None else model.linear_readout
        times_ms = np.empty((*counts.shape[:2], 0 if racing is None else len(racing.weights)))
        if kept:
            done, raster = min(len(kept.counts), len(counts)), kept.raster
            counts[:done] = kept.counts[:done, :, :: kept.starts_a_window // plan.starts_a_window]
            times_ms[:done] = kept.tallies.pop(_TIMES, times_ms)[:done]
            stretches.restore(kept.tallies)
            progress.say(f"resuming after {self._duration_s(done):,g} s of spikes")
        with self.simulator as simulator:
            self._prepare(progress)
            for wanted in plan.trials:
                if indices := range(done * conditions, wanted * conditions):
                    trials = simulator.run(indices, self._trial_ms)
                    text = f"simulating to {self._duration_s(wanted):,.0f} s"
                    for k, trial in enumerate(progress.track(text, trials, len(indices)), indices.start):
                        counts[divmod(k, conditions)] = counts_of(trial.spikes, plan, model.window_ms)
                        if self._tallies:
                            stretches.add_trial(trial.spikes)
                        if racing is not None:
                            times_ms[divmod(k, conditions)] = reaction_times(trial.spikes, racing)
                        if k == 0:
                            raster = trial.spikes if model.protocol else _opening(trial.spikes)
                    done = wanted
                    tallies = stretches.arrays() | ({} if racing is None else {_TIMES: times_ms[:done]})
                    self._keep(unfinished.Kept(counts[:done], raster, tallies, plan.starts_a_window), progress)
                run = Run(
                    backend=simulator.backend,
                    seed=simulator.seed,
                    dt_ms=simulator.dt_ms,
                    burn_in_ms=simulator.burn_in_ms,
                    trials=wanted * conditions,
                    duration_s=self._duration_s(wanted),
                )
                outcomes = None if racing is None else times_ms[:wanted]
                samples = samples_of(counts[:wanted], plan, model)
                yield Interim(counts[:wanted, :, :: plan.starts_a_window], samples, run, raster, stretches, outcomes)

    def _prepare(self, progress: Progress) -> None:
        """Build the program, and say what is planned. Only the compiled program on this machine is timed."""
        simulator, cost = self.simulator, ""
        if simulator.backend == "numpy":
            progress.notice(NO_COMPILER)
        elif simulator.scheduler is None:
            with progress.stage("building the Brian2 program"):
                simulator.command()
            if progress.announces:
                least, most = (seconds / simulator.workers for seconds in self._pilot())
                cost = f"; estimated cost: {time_span(least, most)} on {simulator.workers} worker(s)"
        first, last = (self._duration_s(self.analyses[k]) for k in (0, -1))
        spikes = f"{last:,g} s of spikes"
        if len(self.analyses) > 1:
            spikes = f"from {first:,g} to {spikes} in up to {len(self.analyses)} analyses"
        if progress.announces:
            progress.say(f"simulating {spikes}, in steps of {simulator.dt_ms:.3g} ms{cost}")

    def _kept(self, progress: Progress) -> unfinished.Kept | None:
        if self._path is None or not self._path.exists():
            return None
        try:
            return unfinished.load(self._path)
        except InputError as error:
            progress.notice(f"The run starts afresh: {error}")
            return None

    def _keep(self, kept: unfinished.Kept, progress: Progress) -> None:
        """Store the counts for a later resumption. A failure is only a notice, so that a full disk costs no result."""
        try:
            if self._path is not None:
                unfinished.save(self._path, kept)
        except InputError as error:
            progress.notice(f"The run goes on, but could not be resumed from here: {error}")

    def discard_kept_counts(self) -> None:
        if self._path is not None:
            unfinished.discard(self._path)


def planned_windows(source: Source, interim: Interim) -> int:
    """The number of windows of each condition and read, at the last analysis.

    A recording has no more than it has given.
    """
    return source.plan.n_windows if isinstance(source, Sampler) else interim.samples[0].n_windows


def _opening(spikes: Spikes) -> Spikes:
    early, duration_ms = spikes.time_ms < _RASTER_MS, min(spikes.duration_ms, _RASTER_MS)
    return replace(spikes, neuron=spikes.neuron[early], time_ms=spikes.time_ms[early], duration_ms=duration_ms)
