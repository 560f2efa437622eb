"""The published trial of a ring in the `classic` theory: a plain Euler reference, and a fast form of it.

Time is in time constants, in Euler steps of 0.1. Rates start uniform in (0, 1), and the covariance C starts at 0.001 I.
For 500 steps the cue is on, with white noise in its mean.

The fast form never holds the N x N covariance. The weights are W = J + F R, with the random part J, the feedback F and
the readout R of reservoir.py, and a prime marks a transpose. The fast form follows only C's diagonal and P = C R'.
Where the equation for P needs more of C, it keeps the part that the feedback F amplifies, with that part's lag and its
passage through J. Higher orders in the weak coupling diag(gain) J are dropped. Once a trial moves slowly, it takes
longer steps.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..classic.in_time import STEP, ClassicStep
from ..inputs.connectivity import Connectivity
from ..neurons.activation import moment_activation
from ..numerics.vector_math import kernel
from .reservoir import Ring

CUE_STEPS, TRIAL_STEPS = 500, 7500
BATCH = 50
_START_VARIANCE = 1e-3
_FLOOR = np.float32(1e-13)
"""Added to the state, so that silent neurons never decay into denormal numbers, which are many times slower."""
_LONGEST_STRIDE = 10
_SLOW = 1e-2
"""A trial whose state changes by less than this share per time constant takes the longest steps."""
_AT_REST = 2e-6


class Trial(NamedTuple):
    angle: float
    start_rate: Floats
    drive: Floats
    """`[step, neuron]`: the cue with its noise."""


class Readouts(NamedTuple):
    """The readout's moments at each of the steps that were asked for."""

    mean: Floats
    """`[trial, read, 2]`"""
    covariance: Floats
    """`[trial, read, 2, 2]`"""


def draw_trial(ring: Ring, radius: float, seed: int, index: int) -> Trial:
    rng, n = np.random.default_rng([seed, index]), len(ring.random)
    angle, amplitude = rng.uniform(0, 2 * np.pi), rng.uniform(0, 1)
    noise = amplitude * rng.standard_normal((CUE_STEPS, n), np.float32)
    return Trial(angle, rng.uniform(0, 1, n), (ring.cue(np.array([angle]), radius) + noise).astype(np.float32))


def run_reference(ring: Ring, trial: Trial, read_steps: list[int], correlated: bool = True) -> Readouts:
    """Run one trial in plain Euler steps on the full covariance, and return the readout after each of `read_steps`."""
    circuit = ring.model.circuit
    euler, background, readout = ClassicStep(circuit, Connectivity(circuit), correlated), circuit.mean, ring.readout
    rate, covariance = trial.start_rate.copy(), _START_VARIANCE * np.eye(len(background))
    means, covariances = [], []
    for step in range(read_steps[-1]):
        euler(rate, covariance, background + trial.drive[step] if step < CUE_STEPS else background)
        if step + 1 in read_steps:
            means.append(readout @ rate)
            covariances.append(readout @ covariance @ readout.T)
    return Readouts(np.array([means]), np.array([covariances]))


class _Closure:
    """The time derivative of the fast form's state `[7, trial, neuron]`.

    The state's rows are the rate, C's diagonal, the two columns of P, the two columns of the lagged factor of C's
    amplified part, and the lagged gain. Single precision is ample, since the terms that are dropped are far larger than
    its rounding.
    """

    def __init__(self, ring: Ring, correlated: bool) -> None:
        self._model, self._correlated = ring.model, correlated
        weights = ring.weights
        matrices = weights, (ring.random if correlated else weights) ** 2, ring.random, ring.feedback.T, ring.readout
        self._matrices = [np.ascontiguousarray(one, np.float32) for one in matrices]

    def __call__(self, state: Any, drive: Any) -> Any:
        weights, squares, j, f, r = self._matrices
        target = np.zeros_like(state)
        if self._correlated:
            # J carries P, and both factors of C's amplified part; fed = gain F, with the lagged gain.
            fed = state[6] * f[:, None]
            carried = _times(np.concatenate([state[2:6], fed]), j.T)
            half, spread = carried[:2], carried[2:]
            received = (state[1] - 2 * (state[4] * fed[0] + state[5] * fed[1])) @ squares.T
            _add_feedback(state, f, r, half, spread, received)
        else:
            received = state[1] @ squares.T
        background = self._model.input
        mean, noise = background.mean + drive + state[0] @ weights.T, background.std**2 + np.maximum(received, 0)
        target[0], target[1], exact_gain = moment_activation(mean, np.sqrt(noise), self._model.neuron)
        if self._correlated:
            gain = exact_gain.astype(np.float32) + np.float32(1e-12)  # keeps products from going denormal
            q = _times(gain * r[:, None], j)
            _apply_covariance(state, f, r, gain, spread, q, target[2:4])
            target[2:4] += _times(q, j.T)
            target[2:4] *= gain
            target[2:4] += (target[1] - gain * gain * received) * r[:, None]
            target[4:6], target[6] = gain * half, gain
        else:
            target[2:4] = target[1] * r[:, None]
        target -= state
        return target


def _times(rows: Any, matrix: Any) -> Any:
    return (rows.reshape(-1, rows.shape[-1]) @ matrix).reshape(rows.shape)


@partial(kernel, fastmath=True)
def _dot(first: Any, second: Any) -> Any:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _add_feedback(state: Any, f: Any, r: Any, half: Any, spread: Any, received: Any) -> None:
    """Add the feedback's part of the input's variance to `received`, using W C W' = J C J' + half F' + F half'.

    `half` comes in as J P, and is completed in place. `received` gains the diagonal of half F' + F half', and that of
    the amplified part of J C J', whose two factors are `spread`.
    """
    for k in range(state.shape[1]):
        for a in range(2):
            first, second = _dot(state[2 + a, k], r[0]) / np.float32(2), _dot(state[2 + a, k], r[1]) / np.float32(2)
            for i in range(state.shape[2]):
                half[a, k, i] += first * f[0, i] + second * f[1, i]
                received[k, i] += np.float32(2) * (half[a, k, i] * f[a, i] + spread[a, k, i] * spread[2 + a, k, i])


@kernel
def _apply_covariance(state: Any, f: Any, r: Any, gain: Any, spread: Any, x: Any, fed_back: Any) -> None:
    """Replace x by q = C W' y, and fill `fed_back` with F R q.

    Here y = diag(gain) R' and x = J' y, so that W' y = x + R' m with m = F' y. Off its diagonal, C is taken as lagged
    fed' + fed lagged', with fed = diag(gain) F, plus what J passes on of that. R q needs only P, and is exact.
    """
    for k in range(state.shape[1]):
        fed0, fed1 = gain[k] * f[0], gain[k] * f[1]
        p0, p1, lagged0, lagged1 = state[2, k], state[3, k], state[4, k], state[5, k]
        for a in range(2):
            row, m0, m1 = x[a, k], _dot(r[a], fed0), _dot(r[a], fed1)
            read0 = _dot(row, p0) + m0 * _dot(p0, r[0]) + m1 * _dot(p1, r[0])
            read1 = _dot(row, p1) + m0 * _dot(p0, r[1]) + m1 * _dot(p1, r[1])
            scaled, further = gain[k] * row, np.zeros_like(row)
            for b in range(4):
                share = _dot(scaled, spread[(b + 2) % 4, k])
                for i in range(len(row)):
                    further[i] += share * gain[k, i] * spread[b, k, i]
            on_fed0, on_fed1 = _dot(row, fed0), _dot(row, fed1)
            on_lagged0, on_lagged1 = _dot(row, lagged0), _dot(row, lagged1)
            for i in range(len(row)):
                own = state[1, k, i] - np.float32(2) * (lagged0[i] * fed0[i] + lagged1[i] * fed1[i])
                amplified = on_fed0 * lagged0[i] + on_fed1 * lagged1[i] + on_lagged0 * fed0[i] + on_lagged1 * fed1[i]
                row[i] = own * row[i] + m0 * p0[i] + m1 * p1[i] + amplified
            row += further
            for i in range(len(row)):
                fed_back[a, k, i] = read0 * f[0, i] + read1 * f[1, i]


def run_fast(ring: Ring, trials: list[Trial], read_steps: list[int], correlated: bool = True) -> Readouts:
    """Run all trials at once in the fast form, and return the readout after each of `read_steps`.

    `BATCH` trials fit the CPU's cache. `read_steps` must rise, and start at `CUE_STEPS` or later.
    """
    flow, readout, step_size = _Closure(ring, correlated), ring.readout, np.float32(STEP)
    state = np.zeros((7, len(trials), readout.shape[1]), np.float32)
    state[0] = [one.start_rate for one in trials]
    state[1], state[2:4] = _START_VARIANCE, _START_VARIANCE * readout[:, None]
    for drive in np.stack([one.drive for one in trials], axis=1):
        state += step_size * flow(state, drive) + _FLOOR
    now, means, covariances = np.full(len(trials), CUE_STEPS), [], []
    for read in read_steps:
        while len(moving := np.flatnonzero(now < read)):
            part = state.take(moving, axis=1)
            change = flow(part, 0.0)
            speed = np.sqrt((np.vecdot(change[:4], change[:4]) / (np.vecdot(part[:4], part[:4]) + 1e-30)).max(axis=0))
            stride = np.clip(_LONGEST_STRIDE * _SLOW / (speed + 1e-30), 1, _LONGEST_STRIDE).astype(int)
            stride = np.minimum(stride, read - now[moving])
            state[:, moving] = part + (step_size * stride.astype(np.float32))[:, None] * change + _FLOOR
            now[moving] = np.where(speed < _AT_REST, read_steps[-1], now[moving] + stride)
        means.append(state[0] @ readout.T)
        covariances.append((state[2:4] @ readout.T).transpose(1, 0, 2))
    return Readouts(np.stack(means, axis=1), np.stack(covariances, axis=1))
