"""Finds the time at which each sampled path of a readout first reaches the bound."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from ...sim.checks import Floats
from ...sim.model import LinearReadout

_SMOOTHING_MS = 20.0
"""The variance of a step is averaged over this time, since one step of one path is a poor estimate of it."""
_OVERSHOOT = 0.4
"""A random walk with steps of many sizes overshoots a bound by about this share of its typical step."""


def tracked_rows(readout: LinearReadout) -> Floats:
    """Return the weights `[sum, neuron]` of the sums that `first_passage` needs: the readout's, then their squares."""
    return np.vstack([readout.weights, readout.weights**2])


def first_passage(tracked: Floats, edges_ms: Floats, readout: LinearReadout, rng: np.random.Generator) -> Floats:
    """Return the reaction times `[path, row]` in ms, which are NaN for every row but the first to reach the bound.

    `tracked[step, sum, path]` holds each step's spikes, summed with the weights of `tracked_rows`. Within a step a row
    is taken as a Brownian bridge with the variance of its spikes, so that no crossing between two edges is missed.
    """
    bound, n_rows = readout.bound, len(readout.weights)
    assert bound is not None
    step_ms = edges_ms[1] - edges_ms[0]
    n_steps = max(round((bound.end_ms - bound.start_ms) / step_ms), 1)
    times_ms = np.linspace(bound.start_ms, bound.end_ms, n_steps + 1)
    noise = np.maximum(uniform_filter1d(tracked[:, n_rows:], int(_SMOOTHING_MS / step_ms) + 1, 0, mode="nearest"), 0)
    totals, variances = (_totals_until(times_ms, one, edges_ms) for one in (tracked[:, :n_rows], noise))
    if bound.window_ms is None:
        values = totals - totals[0] + np.outer(times_ms - bound.start_ms, bound.bias_per_ms)[..., None]
    else:
        leaving_ms = np.maximum(times_ms - bound.window_ms, 0)
        values = totals - _totals_until(leaving_ms, tracked[:, :n_rows], edges_ms)
        values += (bound.bias_per_ms * bound.window_ms)[:, None]
        variances += _totals_until(leaving_ms, noise, edges_ms)
    gaps = (_reachable_levels(readout)[:, None] - values).astype(np.float32)
    before, after = gaps[:-1], gaps[1:]
    exponentials = rng.standard_exponential(before.shape, np.float32)
    crosses = (before <= 0) | (2 * before * after <= exponentials * np.diff(variances, axis=0))
    step = crosses.any(axis=1).argmax(axis=0)[None, None]
    crosses, before, after = (np.take_along_axis(one, step, 0)[0] for one in (crosses, before, after))
    parts = np.where(crosses, np.maximum(before, 0) / (abs(before) + abs(after) + 1e-30), np.inf)
    time_ms = (step[0] + parts) * (times_ms[1] - times_ms[0])
    return np.where(crosses & (parts == parts.min(axis=0)), time_ms, np.nan).T


def _totals_until(times_ms: Floats, by_step: Floats, edges_ms: Floats) -> Floats:
    """The sum of `by_step[step, row, path]` up to each time. A step counts with the share of it that has passed."""
    places = np.interp(times_ms, edges_ms, np.arange(len(edges_ms)))
    step = np.minimum(places.astype(int), len(by_step) - 1)
    return by_step.cumsum(axis=0)[step] - (step + 1 - places).astype(np.float32)[:, None, None] * by_step[step]


def _reachable_levels(readout: LinearReadout) -> Floats:
    """Return each row's mean value when it first reaches the bound, which it can overshoot as spikes come whole."""
    bound, levels = readout.bound, []
    assert bound is not None
    for weights, bias_per_ms in zip(readout.weights, bound.bias_per_ms, strict=True):
        rising, unit = weights[weights > 0], abs(weights[weights != 0]).min(initial=np.inf)
        if not rising.size:
            levels.append(bound.level)
            continue
        typical, offset = np.sum(rising**3) / np.sum(rising**2), bias_per_ms * (bound.window_ms or 0.0)
        if np.allclose(weights / unit, np.round(weights / unit)) and (bound.window_ms or not bias_per_ms):
            whole = offset + unit * np.ceil((bound.level - offset) / unit - 1e-6)
            levels.append(whole + _OVERSHOOT * (typical - unit))
        else:
            levels.append(bound.level + _OVERSHOOT * typical)
    return np.array(levels)
