"""Numba kernels of the moment activation. They take flat arrays and check nothing but the inputs' range.

A bound x = d / s is the distance d from the free membrane's mean to threshold (or reset), in units of
s = std sqrt(tau_m). The kernels work on d and s, never on x alone, so s = 0 is an ordinary input.

G and H are the integrals of the functions g and h of activation.py. Let p = 1 / (4 - x) and w = 1 for x <= 0, and
p = 1 and w = exp(x^2) for x > 0. Then these six functions are smooth in t = 4 / (4 + |x|), and the table holds them as
piecewise polynomials:

    g / (p w)      (G - log(p) / 2) / w      H / (p w)^2
    g' / (p^2 w)   g'' / (p^3 w)             h / (p^3 w^2)

To prevent overflow, every w is multiplied by `shrink`, which is 1 / w at the threshold.
"""

import math
from pathlib import Path

import numpy as np

from ...sim.checks import Floats
from ..numerics.vector_math import ROUNDER, exp, fma, inlined, kernel, log, piecewise_polynomials

LARGEST_INPUT = 1e100

TABLE = np.load(Path(__file__).with_name("activation_table.npy"), allow_pickle=False)
_look_up_values, _look_up_slopes = piecewise_polynomials("values", TABLE[0]), piecewise_polynomials("slopes", TABLE[1])
SCALE, PIECES = 4.0, 192
SILENT_ABOVE = 26.0
"""If the threshold is more than this many s above the mean voltage, the rate is below 1e-280 and is given as 0."""
LAST_PLACE_ABOVE = PIECES * SILENT_ABOVE / (SCALE + SILENT_ABOVE)
_NARROW = 1e-3
"""Bounds closer than this, relative to their scale, are integrated directly: a difference would cancel."""

# Inputs go through in blocks, in short loops that LLVM vectorises. These are the offsets of a block's
# quantities in the work array. Those from _D on hold the threshold's values, then the reset's.
_BLOCK = 200  # a multiple of four for the look-ups, but no power of two, or the rows would share cache sets
_TAU, _ROOT_TAU, _T_REF, _GAP, _S, _LOG = range(0, 6 * _BLOCK, _BLOCK)
_LEVEL, _ROUNDING, _D, _UNIT, _W, _PIECE, _PLACE, _LOOKED_UP = range(6 * _BLOCK, 22 * _BLOCK, 2 * _BLOCK)
_END = _LOOKED_UP + 6 * _BLOCK

Three = tuple[float, float, float]


@inlined
def _inverse(d: float, s: float) -> float:
    return 1 / (abs(d) + SCALE * s + 1e-90)


@inlined
def _place(d: float, inverse: float) -> tuple[float, float]:
    """Return the table's piece (coded as `piecewise_polynomials` needs it), and the place in that piece.

    Even NaN gets a piece within the table, so that no look-up goes out of bounds.
    """
    place, last = abs(d) * inverse * PIECES, LAST_PLACE_ABOVE if d > 0 else PIECES - 1e-13
    place = (place if place < last else last) - 0.5
    place = place if place > -0.5 else -0.5
    piece = place + ROUNDER
    return piece + (PIECES if d > 0 else 0.0), place - (piece - ROUNDER)


@inlined
def _above(d: float, inverse_s: float) -> float:
    x = d * inverse_s
    x = x if x < SILENT_ABOVE else SILENT_ABOVE
    return x if d > 0 else 0.0


@inlined
def _moments(tau: float, t_ref: float, shrink: float, g: float, big_g: float, big_h: float) -> Three:
    """Return rate, variance and gain from the differences of g / s, G and H between the bounds, scaled by `shrink`."""
    unshrunk = 1 / (t_ref * shrink + 2 * tau * big_g)
    rate, scaled = unshrunk * shrink, unshrunk * tau
    return rate, 8 * (scaled * big_h) * scaled * rate, 2 * (scaled * g) * tau * rate


@kernel
def _narrow(d: float, gap: float, s: float, tau: float, t_ref: float) -> Three:
    """Return rate, variance and gain for close bounds, by three-point Gauss-Legendre quadrature of g', g and h."""
    inverse_s, nodes, work = 1 / (s + 1e-90), np.empty(3), np.zeros(32)
    pieces, places, values, slopes = 0, 4, 8, 20
    for k in range(3):
        nodes[k] = d - gap * (1 + (k - 1) * math.sqrt(0.6)) / 2
        work[pieces + k], work[places + k] = _place(nodes[k], _inverse(nodes[k], s))
    _look_up_values(work, pieces, places, values, 4)
    _look_up_slopes(work, pieces, places, slopes, 4)
    top = _above(d, inverse_s)
    g = big_g = big_h = 0.0
    for k in range(3):
        unit, x = inverse_s if nodes[k] > 0 else _inverse(nodes[k], s), _above(nodes[k], inverse_s)
        w = math.exp((x - top) * (x + top))
        weight = gap * unit * w * (8 if k == 1 else 5) / 18
        g += weight * unit * work[slopes + k]
        big_g += weight * work[values + k]
        big_h += weight * (unit * s) ** 2 * w * work[slopes + 8 + k]
    return _moments(tau, t_ref, math.exp(-top * top), g, big_g, big_h)


@inlined
def _load_neurons(work: Floats, neurons: Floats, first: int, size: int) -> None:
    column = first % neurons.shape[1]
    for k in range(size):
        work[_TAU + k], work[_S + k], work[_T_REF + k] = neurons[0, column], neurons[1, column], neurons[4, column]
        work[_D + k], work[_D + _BLOCK + k] = neurons[2, column], neurons[3, column]
        column = column + 1 if column + 1 < neurons.shape[1] else 0
    for k in range(size):
        work[_ROOT_TAU + k], work[_GAP + k] = math.sqrt(work[_TAU + k]), work[_D + k] - work[_D + _BLOCK + k]
        # Threshold and reset above rest, with what the subtraction rounds off: at low noise every digit counts.
        for j in range(k, 2 * _BLOCK + k, _BLOCK):
            voltage, rest = work[_D + j], work[_S + k]
            work[_LEVEL + j] = level = voltage - rest
            work[_ROUNDING + j] = (voltage - (level - (level - voltage))) - (rest + (level - voltage))


@inlined
def _locate_block(work: Floats, means: Floats, stds: Floats) -> bool:
    valid, size = True, len(means)
    for k in range(size):
        valid &= (abs(means[k]) <= LARGEST_INPUT) & (stds[k] >= 0) & (stds[k] <= LARGEST_INPUT)
        j, s = _BLOCK + k, stds[k] * work[_ROOT_TAU + k]
        high = fma(-means[k], work[_TAU + k], work[_LEVEL + k]) + work[_ROUNDING + k]
        low = fma(-means[k], work[_TAU + k], work[_LEVEL + j]) + work[_ROUNDING + j]
        work[_S + k], work[_D + k], work[_D + j], work[_LOG + k] = s, high, low, 1 / (s + 1e-90)
        # Changing these in place below would take masked stores, which are slow on AMD's processors.
        work[_W + k], work[_W + j] = _inverse(high, s), _inverse(low, s)
    for k in range(size):
        j, inverse_s = _BLOCK + k, work[_LOG + k]
        high, low = work[_D + k], work[_D + j]
        work[_PIECE + k], work[_PLACE + k] = _place(high, work[_W + k])
        work[_PIECE + j], work[_PLACE + j] = _place(low, work[_W + j])
        work[_UNIT + k] = inverse_s if high > 0 else work[_W + k]  # p / s
        work[_UNIT + j] = inverse_s if low > 0 else work[_W + j]
        work[_LOG + k] = work[_UNIT + k] / work[_UNIT + j]
        top, bottom = _above(high, inverse_s), _above(low, inverse_s)
        work[_W + k], work[_W + j] = -top * top, (bottom - top) * (bottom + top)
    for k in range(size):  # the threshold's w is 1, so its slot holds `shrink`
        work[_W + k], work[_W + _BLOCK + k] = exp(work[_W + k]), exp(work[_W + _BLOCK + k])
    for k in range(size):
        work[_LOG + k] = log(work[_LOG + k])
    return valid


@inlined
def _fetched(work: Floats, k: int) -> Three:
    return work[_LOOKED_UP + k], work[_LOOKED_UP + 2 * _BLOCK + k], work[_LOOKED_UP + 4 * _BLOCK + k]


@inlined
def _fires(work: Floats, k: int) -> bool:
    return work[_D + k] < SILENT_ABOVE * work[_S + k]


@inlined
def _is_narrow(work: Floats, k: int) -> bool:
    scale = max(-work[_D + k], 0.0) + work[_S + k]
    return _fires(work, k) & (work[_GAP + k] < _NARROW * scale)


@inlined
def _moments_of_block(work: Floats, size: int, rates: Floats, variances: Floats, gains: Floats) -> None:
    for bound in (0, _BLOCK):
        for k in range(bound, bound + size, 4):
            _look_up_values(work, _PIECE + k, _PLACE + k, _LOOKED_UP + k, 2 * _BLOCK)
    any_narrow = False
    for k in range(size):
        any_narrow |= _is_narrow(work, k)
    for k in range(size):
        j, s, shrink = _BLOCK + k, work[_S + k], work[_W + k]
        (g1, big_g1, big_h1), (g0, big_g0, big_h0) = _fetched(work, k), _fetched(work, j)
        high, low = work[_UNIT + k], work[_UNIT + j] * work[_W + j]
        rate, variance, gain = _moments(
            work[_TAU + k],
            work[_T_REF + k],
            shrink,
            high * g1 - low * g0,
            big_g1 - work[_W + j] * big_g0 + shrink * work[_LOG + k] / 2,
            (high * s) ** 2 * big_h1 - (low * s) ** 2 * big_h0,
        )
        fires = _fires(work, k)
        rates[k], variances[k], gains[k] = rate if fires else 0.0, variance if fires else 0.0, gain if fires else 0.0
    for k in range(size if any_narrow else 0):
        if _is_narrow(work, k):
            rates[k], variances[k], gains[k] = _narrow(
                work[_D + k], work[_GAP + k], work[_S + k], work[_TAU + k], work[_T_REF + k]
            )


@inlined
def _derivatives_of_block(work: Floats, size: int, out: Floats, first: int) -> None:
    for bound in (0, _BLOCK):
        for k in range(bound, bound + size, 4):
            _look_up_slopes(work, _PIECE + k, _PLACE + k, _LOOKED_UP + k, 2 * _BLOCK)
    for k in range(size):
        i, j = first + k, _BLOCK + k
        rate, variance, gain = out[0, i], out[1, i], out[2, i]
        if rate == 0:
            for row in range(3, 8):
                out[row, i] = 0.0
            continue
        (slope1, curvature1, h1), (slope0, curvature0, h0) = _fetched(work, k), _fetched(work, j)
        tau, s, high, low, w = work[_TAU + k], work[_S + k], work[_UNIT + k], work[_UNIT + j], work[_W + j]
        scaled = tau * rate / work[_W + k]
        # Each is a derivative of the rate, or a part of one of the variance or gain, divided by the rate.
        by_mean, by_noise = gain / rate, scaled * (high**2 * slope1 - low**2 * w * slope0) * tau / 2
        curvature = scaled * (high**3 * curvature1 - low**3 * w * curvature0) * tau**2 / 2
        h1, h0 = scaled * high**3 * h1, scaled * low**3 * w**2 * h0
        out[3, i] = rate * by_noise
        out[4, i] = 3 * variance * by_mean - 8 * (h1 - h0) * s * (scaled * s) * tau * rate
        out[5, i] = 3 * variance * by_noise - 4 * (work[_D + k] * h1 - work[_D + j] * h0) * scaled * tau * rate
        out[6, i] = 2 * gain * by_mean - 4 * by_noise * tau * rate
        out[7, i] = 2 * gain * by_noise - curvature * rate


@kernel
def activation(mean: Floats, std: Floats, neurons: Floats, out: Floats, start: int, stop: int) -> bool:
    """Fill `out[:, start:stop]` with rate, variance and gain. Return False if an input is out of range.

    Input k belongs to column `k % columns` of the neuron table. If `out` has eight rows, the other five get d/d(std^2)
    of the rate, then d/d(mean) and d/d(std^2) of the variance and of the gain. Unlike derivatives by std, those by
    std^2 stay informative at zero noise.
    """
    work, valid = np.empty(_END), True
    work[_PIECE:_LOOKED_UP] = 0  # the look-ups read up to three pieces beyond the end of the last block
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        size = last - first
        if neurons.shape[1] > 1 or first == start:
            _load_neurons(work, neurons, first, size)
        valid &= _locate_block(work, mean[first:last], std[first:last])
        _moments_of_block(work, size, out[0, first:last], out[1, first:last], out[2, first:last])
        if len(out) > 3:
            _derivatives_of_block(work, size, out, first)
    return valid
