"""One scale for both the choice and the confidence in it, which runs from "sure A" to "sure B"."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats, Indices
from ...sim.errors import InputError
from .scales import Declared, Scale, rating_levels

_FEWEST_OF_A_RESPONSE = 4
_MOST_SLIPS = 0.03
"""The share of trials that may have a rating from the other response's side."""


class _Sides(NamedTuple):
    is_upper: NDArray[np.bool_]
    """Whether the trial's response is the one at the top of the scale."""
    is_lower: NDArray[np.bool_]
    parting: float
    """The value on the scale that best separates the ratings of the two responses."""
    slips: float


def folded(
    name: str, values: Floats, scale: Scale, declared: Declared, response: Indices | None, fold: bool | None
) -> tuple[Floats, Scale]:
    """Turn ratings from "sure A" to "sure B" into the confidence in the given response, and return it with its scale.

    That is done only if `fold` is true. If `fold` is None, ratings that look like such a scale are refused. `response`
    has a code for each trial, which is negative where none is known.
    """
    sides = None if response is None or fold is False else _sides(values, response)
    if not fold:
        if sides is not None and _looks_joint(values, sides):
            raise InputError(
                f"column {name} lies below {sides.parting:g} for one response and above it for the other, so it looks "
                "like one scale from sure A to sure B; give --fold to take the distance from its middle as the "
                "confidence, or --no-fold if it is a confidence already"
            )
        return values, scale
    if sides is None:
        raise InputError("--fold needs choices between two responses; give columns of stimuli and responses")
    upper = np.where(sides.is_upper | sides.is_lower, sides.is_upper, values > sides.parting)
    if scale.kind == "probability":
        values = np.where(upper, values, np.round(1 - values, 12))
    else:
        middle = _middle(values, declared, sides)
        values = np.round(np.where(upper, values - middle, middle - values), 12)
    return values, Scale(scale.kind, rating_levels(np.unique(values)))


def _sides(values: Floats, response: Indices) -> _Sides | None:
    if len(said := np.unique(response[response >= 0])) != 2:
        return None
    is_lower, is_upper = sorted((response == one for one in said), key=lambda own: values[own].mean())
    levels = np.unique(values)
    cuts = np.sort(np.append(levels, (levels[1:] + levels[:-1]) / 2))
    above = is_lower.sum() - np.searchsorted(np.sort(values[is_lower]), cuts, side="right")
    slips = above + np.searchsorted(np.sort(values[is_upper]), cuts, side="left")
    parting = float(np.median(cuts[slips == slips.min()]))
    return _Sides(is_upper, is_lower, parting, float(slips.min() / (is_lower | is_upper).sum()))


def _looks_joint(values: Floats, sides: _Sides) -> bool:
    """Whether the ratings of the two responses lie on opposite sides of one value.

    Most must lie strictly on their own side. Otherwise a scale on which most ratings are equal would always look joint.
    """
    for own, beyond in ((sides.is_lower, values < sides.parting), (sides.is_upper, values > sides.parting)):
        if own.sum() < _FEWEST_OF_A_RESPONSE or len(np.unique(values[own])) < 2 or beyond[own].mean() < 0.6:
            return False
    return sides.slips <= _MOST_SLIPS


def _middle(values: Floats, declared: Declared, sides: _Sides) -> float:
    """Return the value at which to fold the ratings.

    It is the middle of the scale, unless the responses separate elsewhere, as when an end of the scale was never used.
    """
    middle = float(np.mean(declared if isinstance(declared, tuple) else (values.min(), values.max())))
    low, high = sorted((middle, sides.parting))
    return sides.parting if ((values > low) & (values < high)).any() or middle in values else middle
