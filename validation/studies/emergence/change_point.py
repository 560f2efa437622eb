"""Decide whether a measure rises smoothly or jumps, by comparing least-squares fits of both by their BIC."""

from typing import Any

import numpy as np
from scipy.special import expit

from ....sim.checks import Floats

DECISIVE_BIC = 6.0


def _fit(columns: list[Floats], values: Floats, extra_parameters: int) -> tuple[float, Floats]:
    """Fit `columns` to `values[level, seed]`, and return the BIC and the fitted value at each level.

    `extra_parameters` counts the parameters that the caller searches over, such as the position of a jump.
    """
    design = np.column_stack(columns)
    curve = design @ np.linalg.lstsq(design, values.mean(axis=1))[0]
    # A measure that is all or none fits exactly; the floor keeps the comparison finite.
    mean_square = max(np.mean((values - curve[:, None]) ** 2), 1e-4 * np.var(values), 1e-300)
    return values.size * np.log(mean_square) + (len(columns) + extra_parameters) * np.log(values.size), curve


def compare_shapes(levels: Floats, values: Floats) -> dict[str, Any]:
    """Compare a jump with a smooth curve through `values[level, seed]`, with the levels taken in logarithm.

    The smooth fit is the best of a line, a parabola, a cubic, and a logistic curve that takes at least two
    levels to rise: a steeper one could not be told from a jump. The jump fit is a line with one step.
    """
    x = np.log(levels) - np.log(levels).mean()
    spacing = np.diff(x).mean()
    smooth = [_fit([x**k for k in range(degree + 1)], values, 0) for degree in (1, 2, 3)]
    for width in spacing * np.geomspace(0.5, 3, 12):
        smooth += [_fit([x**0, expit((x - middle) / width)], values, 2) for middle in np.linspace(x[0], x[-1], 61)]
    jumps = [_fit([x**0, x, 1.0 * (x > edge)], values, 1) for edge in x[:-1]]
    (smooth_bic, smooth_curve), after = min(smooth, key=lambda fit: fit[0]), int(np.argmin([bic for bic, _ in jumps]))
    evidence = smooth_bic - jumps[after][0]
    return {
        "shape": "jump" if evidence > DECISIVE_BIC else "smooth" if evidence < -DECISIVE_BIC else "undecided",
        "bic_for_jump": evidence,
        "jump_between": (levels[after], levels[after + 1]),
        "smooth_fit": smooth_curve,
        "jump_fit": jumps[after][1],
    }
