"""Numba kernels of the moment activation. They take flat arrays and check nothing but the inputs' range.

A bound x = d / s is the distance d from the free membrane's mean to threshold (or reset), in units of
s = std sqrt(tau_m). The kernels work on d and s, never on x alone, so s = 0 is an ordinary input. For
x <= 0 each function is a polynomial in a compact variable. For x > 0, with D Dawson's function,

    g(x) = sqrt(pi) e^{x^2} - g(-x)           G(x) = sqrt(pi) e^{x^2} D + G(-x)
    h(x) = e^{x^2} (k + pi e^{x^2} D) - h(-x)       k = 2 h(0) + 2 sqrt(pi) G(-x)
    H(x) = e^{x^2} (excess + pi e^{x^2} D^2 / 2) + H(-x)

where G and H are the integrals of g and h. Against overflow, g and G are carried times
`shrink` = exp(-ub^2), and h and H times its square.
"""

import math

import numpy as np

from ..sim.checks import Floats
from . import coefficients
from .coefficients import DAWSON_SCALE, EXCESS_FROM, H_AT_ZERO, SCALE
from .vector_math import exp, fma, inlined, kernel, log, polynomial

LARGEST_INPUT = 1e100
SILENT_ABOVE = 26.0
"""With threshold this many s away the rate is below 1e-280, and is given as 0."""

_ROOT_PI = math.sqrt(math.pi)
_BLOCK = 256
_NARROW = 1e-4
"""Bounds closer than this, relative to their size, are integrated directly: a difference would cancel."""

_g = polynomial(coefficients.G)
_g_slope = polynomial(coefficients.G_SLOPE)
_g_curvature = polynomial(coefficients.G_CURVATURE)
_g_integral = polynomial(coefficients.G_INTEGRAL)
_h = polynomial(coefficients.H)
_h_integral = polynomial(coefficients.H_INTEGRAL)
_dawson_ratio = polynomial(coefficients.DAWSON)
_excess = polynomial(coefficients.EXCESS)

Four = tuple[float, float, float, float]


@inlined
def _distance(voltage: float, rest: float, mean: float, tau: float) -> float:
    """voltage - rest - mean tau, exact where the terms cancel: at low noise every digit counts."""
    above = voltage - rest
    part = above - voltage
    return fma(-mean, tau, above) + ((voltage - (above - part)) - (rest + part))


@inlined
def _compact(d: float, s: float) -> tuple[float, float]:
    inverse = 1 / max(abs(d) + SCALE * s, 1e-90)
    return inverse, 2 * SCALE * s * inverse - 1


@inlined
def _above(d: float, inverse_s: float) -> float:
    return min(max(d * inverse_s, 0.0), SILENT_ABOVE)


@inlined
def _dawson(x: float) -> float:
    q = DAWSON_SCALE / (DAWSON_SCALE + x * x)
    return x * q * _dawson_ratio(2 * q - 1)


@inlined
def _integrals(d: float, s: float, inverse_s: float, growth: float, shrink: float) -> Four:
    """g / s, the part of G that is no logarithm, H, and 1 / (|d| + SCALE s). `growth` is exp(x^2) shrink."""
    inverse, z = _compact(d, s)
    g = shrink * inverse * _g(z)
    dawson = growth * _dawson(_above(d, inverse_s))
    excess = _excess(max((z - EXCESS_FROM) * (1 / (1 - EXCESS_FROM)), -1.0))
    return (
        _ROOT_PI * growth * inverse_s - g if d > 0 else g,
        shrink * _g_integral(z) + _ROOT_PI * dawson,
        (shrink * s * inverse) ** 2 * _h_integral(z)
        + (growth * shrink * excess + math.pi / 2 * dawson * dawson if d > 0 else 0.0),
        inverse,
    )


@kernel
def pointwise(d: float, s: float, top: float) -> Four:
    """g / s, g' / s^2, g'' / s^3 and h / s^3 at x = d / s, shrunk by exp(-top^2)."""
    inverse, z = _compact(d, s)
    shrink = math.exp(-top * top)
    g = shrink * inverse * _g(z)
    slope = shrink * inverse**2 * _g_slope(z)
    curvature = shrink * inverse**3 * _g_curvature(z)
    h = shrink**2 * inverse**3 * _h(z)
    if d <= 0:
        return g, slope, curvature, h
    x, inverse_s = d / s, 1 / max(s, 1e-90)
    growth = math.exp((x - top) * (x + top))
    k = 2 * H_AT_ZERO + 2 * _ROOT_PI * (_g_integral(z) + math.log(s * inverse) / 2)
    return (
        _ROOT_PI * growth * inverse_s - g,
        2 * x * _ROOT_PI * growth * inverse_s**2 + slope,
        (2 + 4 * x * x) * _ROOT_PI * growth * inverse_s**3 - curvature,
        growth * (shrink * k + math.pi * growth * _dawson(x)) * inverse_s**3 - h,
    )


@inlined
def _moments(tau: float, t_ref: float, shrink: float, big_g: float, big_h: float, g: float) -> Four:
    """Rate, variance and gain from the shrunk differences of G, H and g / s; and rate / shrink."""
    unshrunk = 1 / (t_ref * shrink + 2 * tau * big_g)
    rate, scaled = unshrunk * shrink, unshrunk * tau
    return rate, 8 * (scaled * big_h) * scaled * rate, 2 * (scaled * g) * tau * rate, unshrunk


@kernel
def _narrow(d: float, gap: float, s: float, tau: float, t_ref: float) -> Four:
    """Three-point Gauss-Legendre quadrature of g, h and g' between the bounds."""
    top = d / s if d > 0 else 0.0
    big_g = big_h = difference = 0.0
    for k in range(3):
        weight = gap * (8 if k == 1 else 5) / 18
        g, slope, _, h = pointwise(d - gap * (1 + (k - 1) * math.sqrt(0.6)) / 2, s, top)
        big_g += weight * g
        big_h += weight * (h * s) * s
        difference += weight * slope
    return _moments(tau, t_ref, math.exp(-top * top), big_g, big_h, difference)


@kernel
def activation(mean: Floats, std: Floats, neurons: Floats, out: Floats, start: int, stop: int) -> bool:
    """Fill `out[:, start:stop]` with rate, variance and gain. False if an input is out of range.

    Input k belongs to column `k % columns` of the neuron table.
    """
    columns = neurons.shape[1]
    work = np.empty(9 * _BLOCK)
    valid = True
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        means, stds = mean[first : first + size], std[first : first + size]
        rates, variances, gains = out[0, first:], out[1, first:], out[2, first:]
        if columns > 1 or first == start:
            column = first % columns
            for k in range(size):
                for row in range(5):
                    work[row * _BLOCK + k] = neurons[row, column]
                column = column + 1 if column + 1 < columns else 0
        for k in range(size):
            tau, rest = work[k], work[_BLOCK + k]
            valid &= (abs(means[k]) <= LARGEST_INPUT) & (stds[k] >= 0) & (stds[k] <= LARGEST_INPUT)
            work[5 * _BLOCK + k] = _distance(work[2 * _BLOCK + k], rest, means[k], tau)
            work[6 * _BLOCK + k] = _distance(work[3 * _BLOCK + k], rest, means[k], tau)
            work[7 * _BLOCK + k] = stds[k] * math.sqrt(tau)
        any_narrow = False
        for k in range(size):
            high, low, s = work[5 * _BLOCK + k], work[6 * _BLOCK + k], work[7 * _BLOCK + k]
            inverse_s = 1 / max(s, 1e-90)
            top, bottom = _above(high, inverse_s), _above(low, inverse_s)
            shrink, growth = exp(-top * top), exp((bottom - top) * (bottom + top))
            g1, big_g1, big_h1, inverse_high = _integrals(high, s, inverse_s, 1.0, shrink)
            g0, big_g0, big_h0, inverse_low = _integrals(low, s, inverse_s, growth, shrink)
            big_g = big_g1 - big_g0 + shrink * log(inverse_high / inverse_low) / 2
            rate, variance, gain, _ = _moments(work[k], work[4 * _BLOCK + k], shrink, big_g, big_h1 - big_h0, g1 - g0)
            fires = high < SILENT_ABOVE * s
            rates[k] = rate if fires else 0.0
            variances[k] = variance if fires else 0.0
            gains[k] = gain if fires else 0.0
            narrow = fires & ((high - low) * inverse_high < _NARROW)
            work[8 * _BLOCK + k] = 1.0 if narrow else 0.0
            any_narrow |= narrow
        for k in range(size if any_narrow else 0):
            if work[8 * _BLOCK + k]:
                gap = work[2 * _BLOCK + k] - work[3 * _BLOCK + k]
                rates[k], variances[k], gains[k], _ = _narrow(
                    work[5 * _BLOCK + k], gap, work[7 * _BLOCK + k], work[k], work[4 * _BLOCK + k]
                )
    return valid


@kernel
def derivatives(mean: Floats, std: Floats, neurons: Floats, out: Floats, start: int, stop: int) -> bool:
    """As `activation`, and in rows 3 to 7: d/d(std^2) of the rate, then d/d(mean) and d/d(std^2) of the
    variance and of the gain. Derivatives by the input's variance stay informative at zero noise.
    """
    if not activation(mean, std, neurons, out, start, stop):
        return False
    for k in range(start, stop):
        rate, variance, gain = out[0, k], out[1, k], out[2, k]
        if rate == 0:
            out[3:, k] = 0.0
            continue
        tau, rest, threshold, reset, _ = neurons[:, k % neurons.shape[1]]
        high, low = _distance(threshold, rest, mean[k], tau), _distance(reset, rest, mean[k], tau)
        s = std[k] * math.sqrt(tau)
        top = high / s if high > 0 else 0.0
        _, slope1, curvature1, h1 = pointwise(high, s, top)
        _, slope0, curvature0, h0 = pointwise(low, s, top)
        scaled = tau * rate * math.exp(top * top)
        relative_slope = scaled * (slope1 - slope0) * tau
        relative_noise, relative_gain = relative_slope / 2, gain / rate
        out[3, k] = rate * relative_noise
        out[4, k] = 3 * variance * relative_gain - 8 * (scaled * (h1 - h0) * s) * (scaled * s) * tau * rate
        out[5, k] = 3 * variance * relative_noise - 4 * (scaled * (high * h1 - low * h0)) * scaled * tau * rate
        out[6, k] = 2 * gain * relative_gain - 2 * relative_slope * tau * rate
        out[7, k] = 2 * gain * relative_noise - scaled * (curvature1 - curvature0) * tau**2 * rate / 2
    return True
