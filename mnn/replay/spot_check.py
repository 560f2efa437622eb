"""A short replay of a few uncoupled neurons under the input that another theory has predicted."""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from ...sim.model import Model
from .clock import Clock
from .given_wiring import GivenWiring
from .solver import ReplaySolver
from .trains import Pool

_BLOCKS, _CHEAP_BLOCKS = 2, 10
"""The number of blocks of neurons that are replayed for each unit.

The second number applies where that is cheap, because the neurons have few synapses and take long steps.
"""
_FEW_SYNAPSES = 50
_FEWEST_WINDOWS = 5


class Spot(NamedTuple):
    """The statistics of the replayed neurons. The `weights` of a population's neurons add up to its size."""

    neurons: Indices
    weights: Floats
    rates: Floats
    """The rates are in spikes per ms."""
    cv: Floats
    """The CVs `[neuron, stretch]`. They are NaN where there were too few spikes."""
    count_variance: Floats
    """The variance of each count in the model's window. It is NaN if that window is too long."""


def spot_check(model: Model, rate: Floats, n_settling: int, effort: int = 1) -> Spot:
    """Replay some neurons through their own synapses, from independent senders that fire at `rate`.

    Before that, `n_settling` small generations shape the senders' trains. `effort` multiplies the number of neurons.
    """
    wiring = GivenWiring(model, measures_response=False)
    solver, parts = ReplaySolver(wiring, seed=0), []
    solver.start_at(rate[members] for members in wiring.members)
    for _ in range(n_settling if model.ensemble.recurrent_links else 0):
        solver.fire(1)
    is_cheap = wiring.clock.is_smooth and model.n_synapses < _FEW_SYNAPSES * model.n_neurons
    generations = solver.fire(effort * (_CHEAP_BLOCKS if is_cheap else _BLOCKS))
    for members, fired, pool in zip(wiring.members, generations, solver.pools, strict=True):
        variances = _count_variances(pool, fired.cv, wiring.clock, model.window_ms)
        parts.append(Spot(members[fired.neurons], fired.weights * len(members), fired.rates, fired.cv, variances))
    return Spot._make(map(np.concatenate, zip(*parts, strict=True)))


def _count_variances(pool: Pool, cvs: Floats, clock: Clock, window_ms: float) -> Floats:
    """Return each train's count variance in the window, or NaN if the window is too long or too short for the replay.

    Subtracting a train's own mean removes some of its variance. That is added back, as for a renewal process.
    """
    n_trains, n_windows = len(pool.weights), int(clock.period_ms / window_ms)
    if n_windows < _FEWEST_WINDOWS or window_ms < 10 * clock.slot_ms:
        return np.full(n_trains, np.nan)
    windows = np.minimum((pool.slots + 0.5) * clock.slot_ms // window_ms, n_windows).astype(np.int64)
    places = np.repeat(np.arange(n_trains), pool.counts) * (n_windows + 1) + windows
    counts = np.bincount(places, minlength=n_trains * (n_windows + 1)).reshape(n_trains, -1)[:, :-1]
    variances = counts.var(axis=1)
    return variances + np.fmin(variances, counts.mean(axis=1) * cvs[:, 0] ** 2) / (n_windows - 1)
