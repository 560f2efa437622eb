"""What a column of confidence means: a probability, or ratings on some scale."""

from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.tables.table import Column
from .meta_d import MOST_RATINGS

Declared = str | tuple[float, float] | None

QUANTILE_RATINGS = 4
"""Confidence with too many levels for meta-d' is cut into this many, of about equal size."""

_TOPS = {"probability": 1.0, "percent": 100.0}
_WIDEST_GUESSED_SCALE = 10


class Scale(NamedTuple):
    kind: str
    """`probability`, `rating`, `uncertainty` or `sd`; or `none`, for a table without confidence."""
    ratings: Floats | None
    """The levels of confidence in the whole table, for meta-d', or None if there are too many."""


def checked_scale(declared: Any) -> Declared:
    if declared is None:
        return None
    if isinstance(declared, str):
        checks.require_known("confidence scale", declared, (*_TOPS, "rating"))
        return declared
    ends = checks.frozen_array("confidence_scale", declared)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise InputError(f"confidence_scale is {declared!r}, but must be the lowest rating and then the highest")
    return float(ends[0]), float(ends[1])


def read_scale(column: Column, values: Floats, declared: Declared, in_percent: bool) -> tuple[Floats, Scale, list[str]]:
    """Return the confidence, its scale, and notes if the scale had to be guessed. Percentages become probabilities."""
    levels, notes = np.unique(values), []
    if in_percent and declared in (None, "probability"):
        declared = "percent"
    elif declared is None:
        declared = "probability" if levels[0] >= 0 and levels[-1] <= 1 else "rating"
        if np.array_equal(levels, [0, 1]):
            declared = "rating"
            notes.append(
                f"{column.name} is always 0 or 1, and is read as a rating (or: --confidence-scale probability)."
            )
        elif levels[0] >= 0 and MOST_RATINGS < levels[-1] <= 100:
            notes.append(f"{column.name} is read as a rating. If it is a percentage, give --confidence-scale percent.")
    if declared != "rating":
        low, high = (0.0, _TOPS[declared]) if isinstance(declared, str) else declared
        if (bad := (values < low) | (values > high)).any():
            advice = f"if it marks a missing value, give --missing={values[bad][0]:g}"
            raise column.complaint(bad, f"but must be from {low:g} to {high:g}; {advice}")
    if isinstance(declared, str) and declared in _TOPS:
        return values / _TOPS[declared], Scale("probability", rating_levels(levels / _TOPS[declared])), notes
    low, high = declared if isinstance(declared, tuple) else (levels[0], levels[-1])
    widest = MOST_RATINGS - 1 if isinstance(declared, tuple) else _WIDEST_GUESSED_SCALE
    if high - low <= widest and (np.append(levels, [low, high]) % 1 == 0).all():
        levels = np.arange(low, high + 1)  # a rating that nobody used is still on the scale
    return values, Scale("rating", rating_levels(levels)), notes


def rating_levels(levels: Floats) -> Floats | None:
    return levels if len(levels) <= MOST_RATINGS else None


def quantile_bin(values: Floats, bins: int) -> Floats:
    """Return each value's bin, from 0, among bins that hold about equally many values.

    Equal values share a bin, so there may be fewer than `bins`, but none is empty.
    """
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle = (counts.cumsum() - counts / 2) / len(values)
    return np.unique(np.floor(middle * bins), return_inverse=True)[1][index].astype(np.float64)


def suspected_codes(values: Floats) -> list[tuple[float, int]]:
    """Return the values that look like codes for a missing rating, each with its number of trials.

    They are whole numbers that few trials have, and that lie far off the scale of the rest.
    """
    levels, counts = np.unique(values, return_counts=True)

    def lie_apart(odd: slice, rest: slice) -> bool:
        codes, scale = levels[odd], levels[rest]
        if len(scale) < 2 or (codes % 1 != 0).any() or counts[odd].sum() > len(values) / 4:
            return False
        gap = max(scale[0] - codes[-1], codes[0] - scale[-1])
        return bool(gap > max(scale[-1] - scale[0], 2) or (codes[-1] < 0 <= scale[0] and (len(codes) == 1 or gap > 2)))

    for below, above in ((2, 1), (1, 2), (1, 1), (2, 0), (0, 2), (1, 0), (0, 1)):
        rest = slice(below, max(len(levels) - above, 0))
        ends = [end for end, n in ((slice(below), below), (slice(rest.stop, None), above)) if n]
        if all(lie_apart(end, rest) for end in ends):
            return [(float(one), int(n)) for end in ends for one, n in zip(levels[end], counts[end], strict=True)]
    return []
