"""How many trials a simulation has at each of its interim analyses, and how long they are."""

import math
from typing import NamedTuple

import numpy as np

from ...sim import checks
from ...sim.axes import STRETCH_MS
from ...sim.checks import Floats, Indices
from ...sim.errors import InputError
from ...sim.fast.simulator import Simulator
from ...sim.model import Model
from ..statistics.grouping import MOST_GROUPS
from ..statistics.stretches import MOST_STRETCHES

MOST_COUNTS = 250_000_000
"""The limit on windows times neurons. That many counts take a gigabyte."""

STARTS_A_WINDOW = 4
"""Sliding windows start this many times within the length of one window."""

_FIRST_TRIALS = MOST_GROUPS // 2
_FIRST_PROTOCOL_TRIALS = 256
_TRIAL_MS = 10_000
_LARGE_NETWORK, _LARGE_TRIAL_MS, _FIRST_LARGE_TRIALS = 1000, STRETCH_MS, 8
"""A sparse network above this size gets shorter trials, and fewer at first, since its spikes are slow to simulate."""
_LEAST_STRETCHES = 32
"""The least number of stretches in a large network's default budget, if its trials are to last a stretch.

The variance of a summed count needs that many, however large the network is.
"""
_MOST_WINDOWS_A_TRIAL = 1000
_MOST_NEURON_SECONDS, _MOST_NEURON_STEPS = 2.5e6, 2.5e10
"""The default budget, as neurons times seconds and as neurons times steps. It is a few minutes of computing.

The steps include those of the burn-in.
"""
_SYNAPSES_A_NEURON, _NEURONS_A_STEP, _NUMPY_COST = 1250, 15, 30
"""The cost model of the default budget.

The constants are the synapses that cost as much as one neuron, the neurons that cost as much as a step's overhead, and
the factor by which the NumPy backend is slower.
"""


class TrialPlan(NamedTuple):
    trials: list[int]
    """The number of trials of each condition, at each analysis."""
    read_ms: Floats
    """The ends of a trial's windows."""
    n_windows: int
    """The number of windows of each condition and read, at the last analysis."""
    unit_s: float
    """The simulated time, in seconds, that adds one to `n_windows`."""
    starts_a_window: int
    """The number of windows that start within the length of one. It is 1 unless the windows slide."""

    @property
    def windows_a_trial(self) -> int:
        """The number of windows in one trial, with those that overlap."""
        return self.starts_a_window * (len(self.read_ms) - 1) + 1

    def lengths(self, n_trials: int) -> Indices:
        """Return the number of windows in each stationary trial. Some lose their last one, to meet a fixed duration."""
        surplus = max(n_trials * len(self.read_ms) - self.n_windows, 0)
        return len(self.read_ms) - (np.arange(n_trials) >= n_trials - surplus)


def plan_for(
    model: Model,
    simulator: Simulator,
    duration_s: float | None,
    max_duration_s: float | None,
    in_stretches: bool,
    sliding: bool,
) -> TrialPlan:
    """Plan the trials of a simulation.

    `duration_s` fixes the simulated time. Without it, the time doubles in every two analyses, up to `max_duration_s` or
    the default budget. With `in_stretches`, a stationary trial lasts at least one stretch of 5 s, even if that leaves
    few trials. With `sliding`, its windows overlap, provided that their counts stay within `MOST_COUNTS`.
    """
    if duration_s is not None and max_duration_s is not None:
        raise InputError("give duration_s or max_duration_s, not both")
    protocol = model.protocol
    large = model.has_subset and protocol is None and model.n_neurons > _LARGE_NETWORK
    if protocol is None:
        stretch = math.ceil(STRETCH_MS / model.window_ms - 1e-9) if in_stretches else 1
        trial_ms = max(_LARGE_TRIAL_MS if large else _TRIAL_MS, simulator.burn_in_ms)
        usual = max(min(math.ceil(trial_ms / model.window_ms), _MOST_WINDOWS_A_TRIAL), stretch)
        first = _FIRST_LARGE_TRIALS if large else _FIRST_TRIALS
        trial_ms = usual * model.window_ms
        unit_s = model.window_ms / 1000
    else:
        usual, stretch, first, trial_ms = 1, 1, _FIRST_PROTOCOL_TRIALS, protocol.read_ms[-1]
        unit_s = protocol.n_conditions * trial_ms / 1000
    cells = 1 if protocol is None else protocol.n_conditions * len(protocol.read_ms)
    most_units = MOST_COUNTS // (model.n_neurons * cells)
    key, seconds = ("max_duration_s", max_duration_s) if duration_s is None else ("duration_s", duration_s)
    if seconds is None:
        units = min(max(int(_default_budget_s(simulator, trial_ms, large) / unit_s), _FIRST_TRIALS), most_units)
        if large and in_stretches:
            units = min(max(units, _LEAST_STRETCHES * stretch), MOST_STRETCHES * stretch, most_units)
    else:
        units = int(checks.positive(key, seconds) / unit_s + 1e-9)
        two = "two windows" if protocol is None else "two trials of each condition"
        checks.require(key, seconds, units >= 2, f"at least {two} ({2 * unit_s:g})")
        limit = f"at most {most_units * unit_s:g}: {MOST_COUNTS:,} counts is the limit"
        checks.require(key, seconds, units <= most_units, limit)

    # As many trials as fill whole groups, and then as many windows a trial as fit the time.
    last = min(units, _FIRST_TRIALS * max(1, units // (usual * _FIRST_TRIALS)))
    last = min(last, max(units // stretch, 1))
    if duration_s is None:
        windows = min(units // last, usual)
        growing = (first * 2**k * halves // 2 for k in range(30) for halves in (2, 3))
        trials, units = [*(n for n in growing if n < 0.85 * last), last], last * windows
    else:
        trials, windows = [last if protocol is None else units], math.ceil(units / last)
    read_ms = model.window_ms * np.arange(1, windows + 1) if protocol is None else protocol.read_ms
    slides = sliding and protocol is None and STARTS_A_WINDOW * units <= most_units
    return TrialPlan(trials, read_ms, units, unit_s, STARTS_A_WINDOW if slides else 1)


def _default_budget_s(simulator: Simulator, trial_ms: float, large: bool) -> float:
    circuit = simulator.circuit
    size = max(circuit.n_neurons, circuit.n_listed_synapses / _SYNAPSES_A_NEURON if large else 0) + _NEURONS_A_STEP
    steps_a_second = simulator.n_steps(trial_ms) / (trial_ms / 1000)
    neuron_seconds = min(_MOST_NEURON_SECONDS, _MOST_NEURON_STEPS / steps_a_second)
    return neuron_seconds / size / (_NUMPY_COST if simulator.backend == "numpy" else 1)
