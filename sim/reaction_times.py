"""When a trial's spikes reach the bound of its readout. decisions.py has the statistics of many such trials."""

import numpy as np

from .checks import Floats
from .model import LinearReadout
from .model.readout import Bound
from .spikes import Spikes

_ROUNDING = 1e-9
"""A weighted count that falls short of the bound by no more than this share counts as having reached it."""


def reaction_times(spikes: Spikes, readout: LinearReadout) -> Floats:
    """Return one trial's reaction time in ms for each row of the readout, from the exact times of its spikes.

    The time is NaN for every row but those that reach the bound first.

    >>> readout = LinearReadout("choice", np.eye(2), np.zeros(2), Bound(2, None, 10, 100, np.zeros(2)))
    >>> trial = Spikes(neuron=np.array([0, 0, 1, 1]), time_ms=np.array([5.0, 20, 30, 40]), n_neurons=2, duration_ms=100)
    >>> reaction_times(trial, readout)
    array([nan, 30.])
    """
    bound = readout.bound
    assert bound is not None
    times_ms, counts = _steps_of_counts(spikes, readout.weights, bound)
    shortfall = bound.level * (1 - _ROUNDING) - counts
    if bound.window_ms is None:
        # The bias grows between spikes, and can reach the bound by itself.
        shortfall -= np.outer(times_ms - bound.start_ms, bound.bias_per_ms)
        wait_ms = np.divide(shortfall, bound.bias_per_ms, np.full_like(counts, np.inf), where=bound.bias_per_ms > 0)
    else:
        shortfall -= bound.bias_per_ms * bound.window_ms
        wait_ms = np.full_like(counts, np.inf)
    wait_ms[shortfall <= 0] = 0
    is_in_time = wait_ms < np.diff(times_ms, append=bound.end_ms)[:, None]
    first_ms = np.where(is_in_time, times_ms[:, None] + wait_ms, np.inf).min(axis=0)
    return np.where(np.isfinite(first_ms) & (first_ms == first_ms.min()), first_ms - bound.start_ms, np.nan)


def _steps_of_counts(spikes: Spikes, weights: Floats, bound: Bound) -> tuple[Floats, Floats]:
    """Return the times at which the weighted counts change, and the counts `[time, row]` from each of those times on.

    The first time is `bound.start_ms`, when the rows begin their race to the bound.
    """
    is_counted = spikes.time_ms >= bound.start_ms - (bound.window_ms or 0.0)
    times_ms, changes = spikes.time_ms[is_counted].astype(np.float64), weights.T[spikes.neuron[is_counted]]
    if bound.window_ms is not None:  # each spike leaves the window again
        times_ms, changes = np.append(times_ms, times_ms + bound.window_ms), np.vstack([changes, -changes])
    order = np.argsort(times_ms)
    totals = np.vstack([np.zeros(len(weights)), changes[order].cumsum(axis=0)])
    steps_ms = np.unique(np.append(times_ms[(times_ms > bound.start_ms) & (times_ms < bound.end_ms)], bound.start_ms))
    return steps_ms, totals[np.searchsorted(times_ms[order], steps_ms, side="right")]
