"""The errors of continuous reports, from columns that must be measurements of one thing in one unit."""

import re
from collections.abc import Mapping

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.tables import cells
from ...sim.io.tables.table import Column
from .continuous import wrap

_UNIT = re.compile(r"(?i)(?:\s*[(\[]\s*(?:in )?([^\W\d]+|\u00b0)\s*[)\]]|[_ ](deg|degrees?|rad|radians?))\s*$")
_SAME_UNIT = {"\u00b0": "deg", "degree": "deg", "degrees": "deg", "radian": "rad", "radians": "rad", "sec": "s"}
_UNITS = ("deg", "rad", "ms", "s", "mm", "cm", "m", "px", "hz", "khz")
_MOST_RADIANS = 2 * np.pi * 1.001
_FEWEST_TRIALS = 10
"""With fewer trials than this, stimuli and responses are not checked for being on one scale."""
_LEAST_SPREAD = 0.15
"""The responses must spread by at least this share of the stimuli's spread. Even a guessing observer spreads more."""


def errors_of(columns: Mapping[str, Column], period: float | None, decimal_comma_likely: bool) -> Floats:
    def read(role: str, advice: str = "") -> Floats:
        cells.has_percent_signs(columns[role])
        return cells.numbers(columns[role], decimal_comma_likely, advice)

    _require_one_unit([columns[role] for role in ("stimulus", "response", "error", "sd") if role in columns], period)
    if "error" in columns:
        error = read("error", "; if this is a table of choices, give --task choice")
    else:
        response, stimulus = read("response"), read("stimulus")
        _require_one_scale(columns, stimulus, response, period)
        error = response - stimulus
    return error if period is None else wrap(error, period)


def _unit_of(column: Column) -> str | None:
    word = (match[1] or match[2]).lower() if (match := _UNIT.search(column.name)) else ""
    return unit if (unit := _SAME_UNIT.get(word, word)) in _UNITS else None


def _require_one_unit(columns: list[Column], period: float | None) -> None:
    by_unit = {unit: column.name for column in columns if (unit := _unit_of(column))}
    if len(by_unit) > 1:
        raise InputError(f"columns {' and '.join(by_unit.values())} are in different units; convert them to one")
    for unit, whole_turn in (("rad", "6.283185"), ("deg", "360")):
        if period is not None and unit in by_unit and (period <= _MOST_RADIANS) != (unit == "rad"):
            raise InputError(
                f"column {by_unit[unit]} is in {unit}, but --period is {period:g}; "
                f"a whole turn is --period={whole_turn}"
            )


def _spread(values: Floats, period: float | None) -> float:
    """The SD, which for angles is taken around their circular mean."""
    if period is None:
        return float(values.std())
    centre = np.angle(np.exp(2j * np.pi * values / period).mean()) * period / (2 * np.pi)
    return float(wrap(values - centre, period).std())


def _require_one_scale(columns: Mapping[str, Column], stimulus: Floats, response: Floats, period: float | None) -> None:
    """Refuse stimuli and responses that do not look like measurements on one scale.

    A table may have a key press under `response`, or a category under `stimulus`, beside the measurements.
    """
    if len(stimulus) < _FEWEST_TRIALS:
        return
    n_stimuli, n_responses = len(np.unique(stimulus)), len(np.unique(response))
    is_narrow = _spread(response, period) < _LEAST_SPREAD * _spread(stimulus, period)
    is_a_code = n_stimuli == 2 and set(np.abs(stimulus)) <= {0, 1, 2} and np.median(np.abs(response)) > 10
    odd = "response" if (n_responses == 2 and n_stimuli > 4) or (is_narrow and n_responses > 1) else None
    if (odd := odd or ("stimulus" if is_a_code else None)) is not None:
        held = (
            f"{columns[role].name} has {len(np.unique(values)):,} values from {values.min():g} to {values.max():g}"
            for role, values in (("response", response), ("stimulus", stimulus))
        )
        raise InputError(
            f"column {', but '.join(held)}, so they are not one measure in one unit; name the right column with "
            f"--{odd}, or add a column `error`"
        )
