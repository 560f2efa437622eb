"""Write mnn/coefficients.py from high-precision quadrature. Takes a few minutes.

    python scripts/make_coefficients.py

Each function is smooth in a variable z that runs from -1 to 1. It is fitted at Chebyshev points and
stored in powers of z, whose coefficients stay small enough for Horner's rule.
"""

from pathlib import Path

import mpmath as mp

from spikemoments.mnn.reference import dawson, g, h, integral_below, integral_of_h

mp.mp.dps = 60
SCALE = 4
DAWSON_SCALE = 25
EXCESS_FROM = mp.mpf("0.4")  # SCALE p at a = 6, beyond which the excess no longer matters


def slope(a):
    return 1 - 2 * a * g(-a)


# name: (meaning, function of a and p, degree)
BELOW_ZERO = {
    "G": ("g(-a) / p", lambda a, p: g(-a) / p, 20),
    "G_SLOPE": ("g'(-a) / p^2", lambda a, p: slope(a) / p**2, 22),
    "G_CURVATURE": ("g''(-a) / p^3", lambda a, p: 2 * (g(-a) - a * slope(a)) / p**3, 22),
    "G_INTEGRAL": ("int_0^-a g - log(p) / 2", lambda a, p: -integral_below(g, 0, a) - mp.log(p) / 2, 18),
    "H": ("h(-a) / p^3", lambda a, p: h(-a) / p**3, 24),
    "H_INTEGRAL": ("int_-inf^-a h / p^2", lambda a, p: integral_of_h(-1e9 / p, -a) / p**2, 21),
}


def fit(function, degree, weight=None):
    """Interpolate; or, with a weight, take least squares on twice as many points."""
    n = (degree + 1) * (2 if weight else 1)
    points = [mp.cos(mp.pi * (k + 0.5) / n) for k in range(n)]
    weights = [weight(z) if weight else 1 for z in points]
    powers = mp.matrix([[w * z**k for k in range(degree + 1)] for z, w in zip(points, weights, strict=True)])
    values = mp.matrix([w * function(z) for z, w in zip(points, weights, strict=True)])
    with mp.workdps(150):
        return [float(value) for value in mp.lu_solve(powers, values)]


def dawson_ratio(z):
    q = (z + 1) / 2
    a = mp.sqrt(DAWSON_SCALE * (1 / q - 1))
    return dawson(a) / (a * q)


def excess_argument(z):
    return SCALE / (EXCESS_FROM + (1 - EXCESS_FROM) * (z + 1) / 2) - SCALE


def excess(z):
    a = excess_argument(z)
    return mp.exp(-a * a) * integral_of_h(-a, a) - mp.pi / 2 * mp.exp(a * a) * dawson(a) ** 2


def tables():
    for name, (meaning, function, degree) in BELOW_ZERO.items():
        values = fit(lambda z, f=function: f(2 * SCALE / (z + 1) - SCALE, (z + 1) / (2 * SCALE)), degree)
        yield name, f"{meaning}, in z = 2 SCALE p - 1", values
    yield "DAWSON", "D(a) / (a q), in z = 2 q - 1, with q = 1 / (1 + a^2 / DAWSON_SCALE)", fit(dawson_ratio, 34)
    yield (
        "EXCESS",
        "exp(-a^2) int_-a^a h - pi exp(a^2) D(a)^2 / 2, in z = 2 (SCALE p - EXCESS_FROM) / (1 - EXCESS_FROM) - 1",
        fit(excess, 26, weight=lambda z: mp.exp(-(excess_argument(z) ** 2))),
    )


def main():
    lines = [
        '"""Polynomials, lowest power first. Here a >= 0, p = 1 / (a + SCALE), and D is Dawson\'s function.\n',
        'Written by scripts/make_coefficients.py. Do not edit.\n"""\n',
        "# fmt: off",
        f"SCALE = {float(SCALE)}",
        f"DAWSON_SCALE = {float(DAWSON_SCALE)}",
        f"EXCESS_FROM = {float(EXCESS_FROM)}",
        f"H_AT_ZERO = {float(h(mp.mpf(0)))!r}",
    ]
    for name, meaning, values in tables():
        numbers = [f"{value!r}," for value in values]
        rows = ["    " + " ".join(numbers[k : k + 4]) for k in range(0, len(numbers), 4)]
        lines += [f"\n# {meaning}", f"{name} = (", *rows, ")"]
    (Path(__file__).parents[1] / "mnn" / "coefficients.py").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
