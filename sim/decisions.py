"""Decisions at a bound: when a trial's spikes reach it, and the statistics of many such trials.

The outcome of a trial is a reaction time for each row of the readout. It is NaN unless that row won, alone or in a tie.
"""

import numpy as np

from .checks import Floats
from .model import LinearReadout
from .model.readout import Bound
from .spikes import Spikes

TIME_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
"""These are the usual quantiles of a distribution of reaction times."""
COMMON_CHOICE = 0.1
"""The mean reaction time of a choice is judged if that choice has this share of the trials."""
_N_TIMES = 400
"""The cumulative distribution of the reaction times is given at so many even steps."""
_ROUNDING = 1e-9
"""A sum of weights that falls short of the bound by this share has reached it."""


def reaction_times(spikes: Spikes, readout: LinearReadout) -> Floats:
    """The outcome of one trial, from the exact times of its spikes.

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
    """The start of the race and each time at which the weighted counts change, and the counts `[time, row]` then."""
    is_counted = spikes.time_ms >= bound.start_ms - (bound.window_ms or 0.0)
    times_ms, changes = spikes.time_ms[is_counted].astype(np.float64), weights.T[spikes.neuron[is_counted]]
    if bound.window_ms is not None:  # each spike leaves the window again
        times_ms, changes = np.append(times_ms, times_ms + bound.window_ms), np.vstack([changes, -changes])
    order = np.argsort(times_ms)
    totals = np.vstack([np.zeros(len(weights)), changes[order].cumsum(axis=0)])
    steps_ms = np.unique(np.append(times_ms[(times_ms > bound.start_ms) & (times_ms < bound.end_ms)], bound.start_ms))
    return steps_ms, totals[np.searchsorted(times_ms[order], steps_ms, side="right")]


def shares_of(times_ms: Floats) -> Floats:
    """Each row's share of the trial, from outcomes `[..., row]`. Rows that reach the bound together share it."""
    won = np.isfinite(times_ms)
    return won / np.maximum(won.sum(axis=-1, keepdims=True), 1)


def decision_statistics(times_ms: Floats, bound: Bound) -> dict[str, Floats]:
    """The members of a result's `decision`, from outcomes `[trial, condition, row]`.

    The reaction times of a choice that was never made are NaN.
    """
    shares = shares_of(times_ms)
    elapsed_ms = np.linspace(0, bound.end_ms - bound.start_ms, _N_TIMES + 1)
    mean, sd = np.full((2, *shares.shape[1:]), np.nan)
    quantiles, cumulative = np.full((*mean.shape, len(TIME_QUANTILES)), np.nan), np.zeros((*mean.shape, _N_TIMES + 1))
    for at in zip(*np.nonzero(shares.any(axis=0)), strict=True):
        own = np.argsort(times_ms[:, *at])[: np.count_nonzero(shares[:, *at])]
        ordered_ms, weights = times_ms[own, *at], shares[own, *at]
        mean[at], reached = np.average(ordered_ms, weights=weights), weights.cumsum()
        sd[at] = np.sqrt(np.average((ordered_ms - mean[at]) ** 2, weights=weights))
        quantiles[at] = np.interp(TIME_QUANTILES * reached[-1], reached - weights / 2, ordered_ms)
        cumulative[at] = np.append(0, reached)[np.searchsorted(ordered_ms, elapsed_ms, side="right")] / len(shares)
    return {
        "probability": shares.mean(axis=0),
        "undecided": 1.0 - shares.any(axis=-1).mean(axis=0),
        "time_ms": mean,
        "time_sd_ms": sd,
        "time_quantiles_ms": quantiles,
        "time_quantile": TIME_QUANTILES,
        "cumulative": cumulative,
        "elapsed_ms": elapsed_ms,
    }
