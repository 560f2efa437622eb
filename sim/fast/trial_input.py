"""What each trial is sent: its seed, its cues, and the spikes of sources that are not plain Poisson trains.

The cues that add a constant to the mean input are summed, and sent as one row of values for each period in which that
sum does not change. Any other cue is a signal: a value for each unit, times a factor for each step, plus noise that is
drawn beforehand. A cue on a source is sent as that source's spikes.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Indices
from ..model import Circuit
from ..model.signals import Signal
from . import wire
from .plan import Arrays

_SEED_WORDS = 4
"""A trial's seed consists of this many 32-bit words, made from the user's seed, and then the trial's number."""


class _Sampled(NamedTuple):
    """A cue's signal as it is in one trial, on the grid of time steps."""

    first_step: int
    stop_step: int
    draws_a_step: float
    values: Floats
    factors: Floats
    """The cue's time course: its mean over each step, or a single factor if it is constant."""
    noise: Floats
    """The cue's noise, `[draw, unit]`. It has one column if the units share it."""

    def at(self, steps: Indices, units: Indices) -> Floats:
        since = np.clip(steps - self.first_step, 0, max(self.stop_step - self.first_step - 1, 0))
        draws = np.minimum(((since + 0.5) * self.draws_a_step).astype(int), len(self.noise) - 1)
        noise = self.noise[draws, units % self.noise.shape[1]]
        is_on = (steps >= self.first_step) & (steps < self.stop_step)
        return is_on * (self.values[units] * self.factors[since % len(self.factors)] + noise)


@dataclass
class TrialInput:
    circuit: Circuit
    dt_ms: float
    zero_ms: float
    """The protocol's time 0, counted from the first step."""
    seed: int

    def messages(self, trials: range, n_steps: int) -> bytes:
        """Return the encoded input of `trials`, one message for each.

        A trial's random input depends only on `seed` and on the trial's number. A protocol's conditions take turns.
        """
        words, protocol = np.random.SeedSequence(self.seed).generate_state(_SEED_WORDS).tolist(), self.circuit.protocol
        is_drawn = any(one.cue.noise or one.cue.source for one in self.circuit.signals)
        n_kinds = trials.stop if is_drawn else protocol.n_conditions if protocol else 1

        @cache
        def input_of(kind: int) -> bytes:
            return wire.encode({"n_steps": np.array([n_steps]), **self.protocol_arrays(kind, n_steps)})

        seeds = (wire.encode({"seed": np.array([*words, trial])}, is_whole=False) for trial in trials)
        return b"".join(seed + input_of(trial % n_kinds) for seed, trial in zip(seeds, trials, strict=True))

    def protocol_arrays(self, trial: int, n_steps: int) -> Arrays:
        """Return the step at which the synapses between neurons start, and all of a trial's time-varying input."""
        circuit, protocol = self.circuit, self.circuit.protocol
        condition = trial % protocol.n_conditions if protocol else 0
        coupled_ms = self.zero_ms - protocol.settle_ms if protocol else 0.0
        arrays = {"first_coupled": np.round(np.array([coupled_ms]) / self.dt_ms), **self._constant_cues(condition)}
        varying = [(k, one) for k, one in enumerate(circuit.signals) if not (one.is_mean and one.is_constant)]
        sampled = [(one, self._sampled(one, condition, n_steps, (trial, 2, k))) for k, one in varying]
        drive = len(circuit.drives)
        for k, (signal, one) in enumerate(pair for pair in sampled if pair[0].cue.source is None):
            place = -1 if signal.is_mean else drive
            drive += not signal.is_mean
            header = signal.units.start, signal.units.stop, place, one.first_step, one.stop_step, one.draws_a_step
            arrays[f"signal_{k}"] = np.array([*header, one.noise.shape[1]], np.float64)
            arrays |= {f"{name}_{k}": getattr(one, name) for name in ("values", "factors", "noise")}
        return arrays | self._given_spikes(sampled, n_steps, trial)

    def _constant_cues(self, condition: int) -> Arrays:
        """Return the steps at which the sum of the constant cues of the mean changes, and that sum in mV/ms.

        The sum is `[period, neuron]`, flattened, with a period before, between and after the changes.
        """
        signals = [one for one in self.circuit.signals if one.is_mean and one.is_constant]
        times_ms = np.ravel([(one.cue.start_ms, one.cue.stop_ms) for one in signals])
        order = np.argsort(times_ms, kind="stable")
        rows = np.zeros((len(order) + 1, self.circuit.n_neurons))
        for signal, (begins, ends) in zip(signals, np.argsort(order).reshape(-1, 2), strict=True):
            rows[begins + 1 : ends + 1, signal.units] += signal.row(condition)
        return {"cue_changes": np.round((self.zero_ms + times_ms[order]) / self.dt_ms), "cues": rows.ravel()}

    def _generator(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def _sampled(self, signal: Signal, condition: int, n_steps: int, key: tuple[int, ...]) -> _Sampled:
        cue, dt_ms = signal.cue, self.dt_ms
        first, stop = (min(round((self.zero_ms + ms) / dt_ms), n_steps) for ms in (cue.start_ms, cue.stop_ms))
        n_factors = 1 if cue.course is None else max(stop - first, 1)
        factors = np.diff(cue.time_course.integral(dt_ms * np.arange(n_factors + 1))) / dt_ms
        draws_a_step, noise = 0.0, np.zeros((1, 1))
        if cue.noise is not None:
            draws_a_step = dt_ms / cue.noise.every_ms
            shape = int((stop - first) * draws_a_step) + 1, 1 if cue.noise.shared else signal.size
            noise = self._generator(*key).normal(0, signal.noise_sd, shape)
        return _Sampled(first, stop, draws_a_step, signal.row(condition), factors, noise)

    def _given_spikes(self, sampled: list[tuple[Signal, _Sampled]], n_steps: int, trial: int) -> Arrays:
        """Return the spikes of the sources that have given spikes or a cue: their sorted times in steps, and trains."""
        circuit, times, trains = self.circuit, [], []
        for k, (name, units) in enumerate(circuit.sources.items()):
            first = units.start - circuit.n_neurons
            if (given := circuit.given_spikes.get(name)) is not None:
                times.append((self.zero_ms + given.time_ms) / self.dt_ms)
                trains.append(first + given.neuron)
            elif cues := [one for signal, one in sampled if signal.cue.source == name]:
                rate = circuit.source_rate[first : units.stop - circuit.n_neurons]
                time, train = _thinned(rate, cues, self.dt_ms, n_steps, self._generator(trial, 3, k))
                times.append(time)
                trains.append(first + train)
        if not times:
            return {}
        order = np.argsort(time := np.concatenate(times), kind="stable")
        return {"given_time": time[order], "given_train": np.concatenate(trains)[order].astype(np.float64)}


def _thinned(
    rate: Floats, cues: list[_Sampled], dt_ms: float, n_steps: int, generator: np.random.Generator
) -> tuple[Floats, Indices]:
    """Draw Poisson trains whose rates vary in time, by thinning. Return each spike's time, in steps, and its train.

    Spikes are drawn at an upper bound of each train's rate. Each is kept with a probability of the rate at that moment
    over the bound.
    """
    highest = rate.copy()
    for cue in cues:
        largest = np.maximum(cue.values * cue.factors.min(), cue.values * cue.factors.max())
        highest += np.maximum(largest + cue.noise.max(axis=0), 0)
    train = np.repeat(np.arange(len(rate)), generator.poisson(highest * dt_ms * n_steps))
    time = generator.uniform(0, n_steps, len(train))
    now = rate[train] + sum(cue.at(time.astype(np.int64), train) for cue in cues)
    is_kept = generator.uniform(size=len(train)) * highest[train] < now
    return time[is_kept], train[is_kept]
