"""A linear-nonlinear cascade, which filters a neuron's input and then makes it a rate, for paths far from their mean.

    tau dy = (input - y) dt          z = y + speed(y) (input - y)          rate = f(z) + by_noise(z) W^2 s

Here f is the stationary rate, and s are the spike trains after their receptor. The simple lag of rate_table.py is
right for small changes. But it lets the input's fast fluctuations through the curved f, and it overshoots after a large
step. Both make the outcome of a race between pools too sure. `speed` gives the neuron its true response to an input
that grows within some 10 ms, as the lead in a race does, and the noise has the true count variance over that time.
"""

from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats, Singles
from ...numerics.vector_math import kernel
from . import rate_table
from .lines import Line
from .rate_table import N_POINTS
from .stepped import Route, SteppedCircuit

_FILTER = 0.45
"""The filter's time constant `tau`, as a share of tau_m."""
_GROWTH = 0.1
"""The Laplace variable, per ms, at which `speed` and the time constant of the phase noise match the true neuron."""
_FASTEST_MS = 1.5
"""Input that changes faster than this acts linearly.

This constant, `_FILTER` and `_GROWTH` were each chosen among a few values, by comparison with the spikes of 19 races.
"""
_MOST_SPEED = 3.0
COLUMNS = ("spikes", "spikes_by_noise", "noise", "phase_noise", "phase_kept", "missing_variance", "speed")
"""The columns of the table, whose values are per step. rate_table.py explains the noise and the phase.

`missing_variance` is the count variance that a window lacks because the phase's time constant is short.
"""


class Cascade(NamedTuple):
    """The tabulated cascade of every neuron, in single precision."""

    table: Any
    """`[neuron, point, column]`"""
    constants: Any
    """`[3, neuron]`: the mean input at the first point, the number of points per mV/ms, and the filter's uptake.

    The uptake is the share of the way to its input that y moves in one step.
    """


def smoothed(route: Route, step_ms: float) -> Route:
    """Return the pathway with its decay slowed to `_FASTEST_MS`, or the same object if it is that slow already.

    Only the smoothed input passes through the curved f. The rest of a fast pathway's input acts linearly.
    """
    release = min(route.steps.release, step_ms / _FASTEST_MS)
    return route if release == route.steps.release else route._replace(steps=route.steps._replace(release=release))


def _passed_variances(route: Route, uptake: Floats, step_ms: float) -> tuple[float, Floats, Floats]:
    """Return the variance of the smoothed input, that of y, and their covariance.

    They are those under Poisson spikes with `W^2 rate` = 1. The last two have one value for each neuron.
    """
    lines, spike = [Line(one.steps, (1, 1)) for one in (route, smoothed(route, step_ms))], np.ones((1, 1), np.float32)
    filtered, sums = np.zeros_like(uptake), np.zeros((3, len(uptake)))
    for _ in range(len(route.steps.taps) + int(3 * route.filter.duration_ms / step_ms + 3 / uptake.min())):
        for line in lines:
            line.send(spike)
        (arriving, smooth), spike = (line.arriving().item() for line in lines), 0 * spike
        midway, filtered = filtered + uptake / 2 * (arriving - filtered), filtered + uptake * (arriving - filtered)
        sums += [np.full_like(uptake, smooth**2), midway**2, smooth * midway]
    return sums[0, 0] / step_ms, sums[1] / step_ms, sums[2] / step_ms


def tabulate(stepped: SteppedCircuit, lowest: Floats, highest: Floats, usual_rate: Floats) -> Cascade:
    """Tabulate each neuron's cascade for mean inputs from `lowest` to `highest`, in mV/ms.

    `usual_rate`, in spikes per ms, sets how much of the recurrent noise comes through each pathway.
    """
    circuit, step, window_ms = stepped.circuit, stepped.timeline.step_ms, stepped.circuit.window_ms
    means, tau = np.linspace(lowest, highest, N_POINTS, axis=1), _FILTER * circuit.each(circuit.neuron.tau_m_ms)
    uptake, recurrent = -np.expm1(-step / tau), [(one.filter, one.weights**2 @ usual_rate) for one in stepped.recurrent]
    noises = rate_table.Noises(stepped.drive_events, stepped.source_events, recurrent)
    equivalent, external, felt_share, private = rate_table.heard(circuit, means, noises)
    point = rate_table.working_points(circuit.neuron, means + equivalent.mean_shift, external)
    slopes, neuron = point.slopes, point.index // N_POINTS

    lagged = _GROWTH * tau[neuron]
    speed = np.clip((point.response_to_growth(_GROWTH) / slopes.gain * (1 + lagged) - 1) / lagged, 0, _MOST_SPEED)

    # Fluctuations of z change the mean rate through the curvature of f. Replace that change by the noise's true effect.
    parts = np.array([noise for _, noise in recurrent]) + 1e-300
    curved = np.zeros_like(speed)
    for route, part in zip(stepped.recurrent, parts / parts.sum(axis=0), strict=True):
        whole, filtered, both = _passed_variances(route, uptake, step)
        curved += part[neuron] * (
            speed**2 * whole + (1 - speed) * ((1 - speed) * filtered[neuron] + 2 * speed * both[neuron])
        )
    by_noise = felt_share.ravel()[point.index] * slopes.rate_by_noise - slopes.gain_by_mean * curved / 2

    # Shared noise and the sources come as input too. Only their slow part, in y, meets the curvature.
    shared_white = stepped.shared_sd**2 * step
    slow = (shared_white + sum(one.noise * one.filter.membrane_share(tau) for one in stepped.source_events)) / (2 * tau)
    rate = np.maximum(point.rate - slopes.gain_by_mean * slow[neuron] / 2, 0)
    as_input = (external - private + shared_white[:, None]).ravel()[point.index]
    jumps = shared_white + sum(one.noise for one in stepped.source_events if one.filter.jumps)
    low = np.maximum(slopes.variance + equivalent.extra_variance.ravel()[point.index] - slopes.gain**2 * as_input, 0)
    high = np.maximum(point.rate - (speed * slopes.gain) ** 2 * jumps[neuron], 0)

    memory, in_window = (rate_table.memory_ms(point, p, step / 4, 2 * window_ms) for p in (_GROWTH, 2 / window_ms))
    kept = np.exp(-step / memory)
    held, needed = (-one * np.expm1(-window_ms / one) for one in (memory, in_window))
    table = np.zeros((means.size, len(COLUMNS)))
    table[point.index] = np.column_stack(
        [
            rate * step,
            by_noise * step,
            np.sqrt(low * step),
            (np.sqrt(high) - np.sqrt(low)) * (1 - kept) * memory / np.sqrt(step),
            kept,
            (point.rate - slopes.variance) * (needed - held) * step / window_ms,
            speed,
        ]
    )
    constants = np.array([lowest, (N_POINTS - 1) / (highest - lowest), uptake], np.float32)
    return Cascade(table.reshape(*means.shape, -1).astype(np.float32), constants)


@kernel
def _place(mean: np.float32, first: np.float32, density: np.float32) -> tuple[np.uint32, np.float32]:
    """Return the index of the table's point below a mean input, and the share of the way to the next point."""
    place = min(max((mean - first) * density, np.float32(0)), np.float32(N_POINTS - 1.001))
    return np.uint32(place), place - np.float32(np.uint32(place))


@kernel
def advance(
    cascade: Cascade, inputs: Singles, draws: Singles, state: Singles, spikes: Singles, missing: Floats
) -> None:
    """Advance every path by one step, and fill `spikes`. Arrays are `[neuron, path]`, in single precision.

    `inputs` stacks the mean input, the recurrent noise `W^2 s`, and the input that acts linearly. `draws` has the
    random numbers of half the paths, and the other half gets their negatives. `state` stacks y and the phase.
    `missing[neuron]` receives the mean of `missing_variance` over the paths.
    """
    half, zero, one = draws.shape[1], np.float32(0), np.float32(1)
    for i in range(spikes.shape[0]):
        rows, (first, density, uptake), left_out = cascade.table[i], cascade.constants[:, i], zero
        for k in range(2 * half):
            mean, shared, before = inputs[0, i, k], inputs[2, i, k], state[0, i, k]
            state[0, i, k] = before + uptake * (mean + shared - before)
            midway = np.float32(0.5) * (before + state[0, i, k])
            j, part = _place(midway, first, density)
            speed = rows[j, 6] + part * (rows[j + np.uint32(1), 6] - rows[j, 6])
            j, part = _place(midway + speed * (mean - midway), first, density)
            above, rest = j + np.uint32(1), one - part
            slope, draw = rows[above, 0] - rows[j, 0], draws[i, k] if k < half else -draws[i, k - half]
            expected = rows[j, 0] + part * slope + inputs[1, i, k] * (rest * rows[j, 1] + part * rows[above, 1])
            phase = rows[j, 4] * state[1, i, k] + (rest * rows[j, 3] + part * rows[above, 3]) * draw
            own = (rest * rows[j, 2] + part * rows[above, 2]) * draw + phase - state[1, i, k]
            spikes[i, k] = max(expected, zero) + slope * density * speed * shared + own
            state[1, i, k] = phase
            left_out += rows[j, 5]
        missing[i] = left_out / (2 * half)
