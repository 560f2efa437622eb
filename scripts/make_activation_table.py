"""Write mnn/neurons/activation_table.npy from high-precision quadrature. Takes about ten minutes.

    python scripts/make_activation_table.py

activation_kernels.py says what the table holds. Its axes are (group, piece, power, function): two groups of
three functions, padded to four so that one vector instruction serves a group.
"""

from pathlib import Path

import mpmath as mp
import numpy as np

from spikemoments.mnn.neurons.reference import g, h, integral_below, integral_of_h

mp.mp.dps = 60
SCALE, PIECES, DEGREE = 4, 192, 5  # the first two as in the kernels
PIECES_ABOVE = 168  # up to x = 28


def scaled_functions(x):
    slope = 2 * x * g(x) + 1
    curvature = 2 * (g(x) + x * slope)
    big_h = integral_of_h(-1e9 * (SCALE + abs(x)), min(x, 0))
    if x > 0:
        w, big_g, big_h = mp.exp(-x * x), integral_below(g, x, x), big_h + integral_of_h(mp.mpf(0), x)
        return [g(x) * w, big_g * w, big_h * w**2, 0, slope * w, curvature * w, h(x) * w**2, 0]
    p = 1 / (SCALE - x)
    big_g = -integral_below(g, 0, -x) - mp.log(p) / 2
    return [g(x) / p, big_g, big_h / p**2, 0, slope / p**2, curvature / p**3, h(x) / p**3, 0]


def fit(sign, piece):
    """Interpolate at Chebyshev points of the piece, in powers of the distance from its middle."""
    points = [mp.cos(mp.pi * (k + 0.5) / (DEGREE + 1)) / 2 for k in range(DEGREE + 1)]
    values = [scaled_functions(sign * (SCALE / (1 - (piece + 0.5 + u) / PIECES) - SCALE)) for u in points]
    powers = mp.matrix([[u**k for k in range(DEGREE + 1)] for u in points])
    return np.array((powers**-1 * mp.matrix(values)).tolist(), dtype=float)


def main():
    pieces = [fit(-1, piece) for piece in range(PIECES)] + [fit(1, piece) for piece in range(PIECES_ABOVE)]
    table = np.array(pieces).reshape(len(pieces), DEGREE + 1, 2, 4).transpose(2, 0, 1, 3)
    np.save(Path(__file__).parents[1] / "mnn/neurons/activation_table.npy", np.ascontiguousarray(table))


if __name__ == "__main__":
    main()
