"""A "line" turns a sender's spikes in one step into the mean input of later steps, by a delay and a receptor filter."""

import math
from typing import NamedTuple

import numpy as np
from scipy import signal

from ...sim.checks import Floats

_PARTS = 32
"""The impulse response is calculated on a grid that divides each step into this many parts."""


class Line(NamedTuple):
    """A recursive filter from x, which is per step, to y, which is per ms.

    `y[n] = feedback @ (y[n - 1], y[n - 2]) + sum of taps[j] x[n - first_lag - j]`
    """

    feedback: tuple[float, float]
    first_lag: int
    taps: tuple[float, ...]


def line_of(rise_ms: float, decay_ms: float, delays_ms: Floats, step_ms: float, least_lag: int) -> Line:
    """Return the line for a receptor's time constants and equally likely `delays_ms`.

    Spikes are spread evenly over their step. Input that would arrive in under `least_lag` steps is delayed until then.
    """
    n_steps, part_ms = math.ceil(delays_ms.max() / step_ms) + 4, step_ms / _PARTS
    below, above = np.divmod(delays_ms / part_ms, 1)
    arrivals = np.bincount(np.append(below, below + 1).astype(int), np.append(1 - above, above), n_steps * _PARTS)
    response = np.convolve(arrivals / len(delays_ms), np.full(_PARTS, 1 / _PARTS))[: n_steps * _PARTS]
    for time_ms in filter(None, (rise_ms, decay_ms)):
        left = math.exp(-part_ms / time_ms)
        within = 1 - (1 - left) * time_ms / part_ms
        response = signal.lfilter([within, 1 - left - within], [1, -left], response)
    by_step = response.reshape(n_steps, _PARTS).sum(axis=1)
    by_step[least_lag], by_step[:least_lag] = by_step[: least_lag + 1].sum(), 0
    first, second = (math.exp(-step_ms / time_ms) if time_ms else 0.0 for time_ms in (rise_ms, decay_ms))
    taps = np.convolve(by_step, [1, -first - second, first * second])[:n_steps]
    used = np.flatnonzero(abs(taps) > 1e-9 * abs(taps).max())
    taps = taps[used[0] : used[-1] + 1] * (1 - first) * (1 - second) / taps.sum() / step_ms
    return Line((first + second, -first * second), int(used[0]), tuple(taps.tolist()))
