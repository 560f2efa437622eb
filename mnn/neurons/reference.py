"""The moment activation by high-precision quadrature: slow, and independent of the fast kernels.

g(x) = exp(x^2) int_{-inf}^x exp(-u^2) du        h(x) = exp(x^2) int_{-inf}^x exp(-u^2) g(u)^2 du
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import mpmath as mp

from ...sim.model import LIF

if TYPE_CHECKING:
    from mpmath import mpf


def g(x: "mpf") -> "mpf":
    return mp.sqrt(mp.pi) / 2 * mp.exp(x * x) * mp.erfc(-x)


def dawson(x: "mpf") -> "mpf":
    return mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x)


@cache
def _gauss_legendre() -> Any:
    with mp.workdps(60):
        return mp.gauss_quadrature(24)


def integral_below(function: Callable[[Any], Any], top: "mpf", length: "mpf") -> "mpf":
    """The integral from `top - length` to `top`, on panels that widen with the distance from `top`."""
    edges = [mp.mpf(0), min(length, 1 / (2 + 2 * abs(top)))]
    while edges[-1] < length:
        edges.append(min(length, 3 * edges[-1]))
    nodes, weights = _gauss_legendre()
    return mp.fsum(
        weight * (far - near) / 2 * function(top - near - (far - near) * (1 + node) / 2)
        for near, far in pairwise(edges)
        for node, weight in zip(nodes, weights, strict=True)
    )


def h(x: "mpf", log_scale: "mpf | None" = None) -> "mpf":
    """Return h(x). If `log_scale` is given, the factor exp(x^2) before the integral becomes exp(`log_scale`)."""
    scale = x * x if log_scale is None else log_scale
    reach = x + mp.sqrt(min(x, 0) ** 2 + 70)  # beyond it the integrand has fallen by exp(-70)
    return integral_below(lambda u: mp.exp(scale - u * u) * g(u) ** 2, x, reach)


def integral_of_h(low: "mpf", high: "mpf") -> "mpf":
    """Return the integral of h from `low` to `high`. Exchanging the order of integration leaves a single integral."""
    at_high = dawson(high)
    inside = integral_below(lambda u: g(u) ** 2 * (mp.exp(high * high - u * u) * at_high - dawson(u)), high, high - low)
    return inside + at_high * h(low, high * high) - dawson(low) * h(low)


def reference_activation(mean: float, std: float, neuron: LIF) -> tuple[float, float, float]:
    """Rate, variance and gain of one neuron, for `std` above 0, to about 15 digits."""
    with mp.workdps(60):
        tau, rest, threshold, reset, t_ref = map(mp.mpf, neuron._table[:, 0])
        high, low = ((v - rest - mp.mpf(mean) * tau) / (mp.mpf(std) * mp.sqrt(tau)) for v in (threshold, reset))
        rate = 1 / (t_ref + 2 * tau * integral_below(g, high, high - low))
        variance = 8 * tau**2 * rate**3 * integral_of_h(low, high)
        gain = 2 * tau**1.5 * rate**2 * (g(high) - g(low)) / std
        return float(rate), float(variance), float(gain)
