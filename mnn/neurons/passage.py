"""The Laplace transform of a LIF neuron's passage from reset to threshold, from which its spectra follow.

In units of tau_m and of std sqrt(tau_m), let u(x) be the solution of the backward equation

    u'' / 2 - x u' = s u

that stays bounded as x -> -inf (a parabolic cylinder function). The transform of the first-passage time is
u(lb) / u(ub), where lb and ub are the reset and the threshold, as in activation.py. Where |x^2 + 2 s| is large, a WKB
series gives u in closed form. Elsewhere the equation is integrated in Taylor steps. Neither method needs a grid that
depends on the noise, so the cost and the accuracy (about 1e-6) are the same everywhere.
"""

import cmath
import math

import numpy as np
from numpy.polynomial import Polynomial

from ...sim.checks import Complexes, Floats
from ..numerics.vector_math import kernel

_ORDER = 5
_WKB_BELOW = -6.0
_WKB_FREQUENCY = 30.0


def _wkb_series() -> tuple[Floats, Floats]:
    """Return the coefficients of the polynomials P_n and Q_n of the WKB series.

    With w = sqrt(x^2 + 2 s) and t = 1 + x / w, u' / u is the sum of P_n(t) / w^(2n - 1). For n >= 2, the integral of
    term n over x is Q_n(t) / (2 s)^(n - 1).
    """
    t = Polynomial([0.0, 1.0])
    terms = [t]
    slopes, integrals = np.zeros((2, _ORDER + 1, 3 * _ORDER))
    for n in range(1, _ORDER + 1):
        derivative = terms[-1].deriv() * t * (2 - t) - (2 * n - 3) * (t - 1) * terms[-1]
        terms.append(-(derivative + sum((terms[k] * terms[n - k] for k in range(1, n)), 0 * t)) / 2)
    for n, term in enumerate(terms):
        slopes[n, : len(term.coef)] = term.coef
        if n >= 2:
            integral = (term * (t * (2 - t)) ** (n - 2)).integ().coef
            integrals[n, : len(integral)] = integral
    return slopes, integrals


_SLOPES, _INTEGRALS = _wkb_series()


@kernel
def _horner(coefficients: Floats, degree: int, t: complex) -> complex:
    total = 0j
    for k in range(degree, -1, -1):
        total = total * t + coefficients[k]
    return total


@kernel
def _wkb(x: float, s: complex) -> tuple[complex, complex]:
    """u' / u and log u at x, the latter up to a constant."""
    w = cmath.sqrt(x * x + 2 * s)
    leading = 2 * s / (w - x)
    t, inverse_square = leading / w, 1 / (w * w)
    slope, power = leading, w
    log_u = x * leading / 2 - s * cmath.log(w - x) + cmath.log(2 - t) / 2
    # Q_n / (2 s)^(n - 1) starts at the power t^n, so it is evaluated with t / (2 s) taken out.
    ratio, factor = 1 / (w * (w - x)), 1 + 0j
    for n in range(1, _ORDER + 1):
        power *= inverse_square
        slope += _horner(_SLOPES[n], n, t) * power
        if n >= 2:
            factor *= ratio
            log_u += _horner(_INTEGRALS[n, n - 1 :], 2 * n - 2, t) * factor
    return slope, log_u


@kernel
def _carry(start: float, stop: float, s: complex, slope: complex) -> tuple[complex, complex]:
    """From u' / u at `start`, find u' / u at `stop` and log(u(stop) / u(start)), by Taylor steps."""
    value = 1 + 0j
    reach = max(abs(start), abs(stop)) + math.sqrt(abs(s)) / 2 + 1
    n_steps = max(1, math.ceil((stop - start) * reach / 3))
    h = (stop - start) / n_steps
    for step in range(n_steps):
        drift = 2 * (start + step * h) * h
        older, old = value, slope * h
        value, added_slope = older + old, 0j
        for k in range(60):
            new = (drift * (k + 1) * old + 2 * h * h * (s + k) * older) * (1 / ((k + 1) * (k + 2)))
            value += new
            added_slope += (k + 2) * new
            older, old = old, new
            if abs(old.real) + abs(old.imag) + abs(older.real) + abs(older.imag) <= 1e-12 * h * (
                abs(slope.real) + abs(slope.imag)
            ):
                break
        if h > 0:
            slope += added_slope / h
    return slope / value, cmath.log(value)


@kernel
def passage(lower: Floats, upper: Floats, s: Complexes) -> Complexes:
    """Return log(u(lb) / u(ub)), and u' / u at lb and at ub, for each `s[frequency, neuron]`."""
    out = np.empty((3, *s.shape), np.complex128)
    for k in range(s.shape[0]):
        for i in range(s.shape[1]):
            low, high, z = lower[i], upper[i], s[k, i]
            edge = high if abs(z) >= _WKB_FREQUENCY else min(high, _WKB_BELOW)
            slope, log_edge = _wkb(edge, z)
            if low < edge:
                low_slope, log_low = _wkb(low, z)
                log_ratio = log_low - log_edge
            else:
                low_slope, _ = _carry(edge, low, z, slope)
                slope, edge, log_ratio = low_slope, low, 0j
            if edge < high:
                slope, gained = _carry(edge, high, z, slope)
                log_ratio -= gained
            out[0, k, i], out[1, k, i], out[2, k, i] = log_ratio, low_slope, slope
    return out
