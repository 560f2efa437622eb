"""The rows of a table of trials that lack a value, or that hold a code for one that is missing."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.tables import cells
from ...sim.io.tables.table import Column
from .roles import OF_FIGURES, SURENESS, is_grouping

_FAR_OFF = 3
"""A code for a missing value cannot be a real measurement if it is over this many times the size of all the others."""


def how_many(column: Column, marked: NDArray[np.bool_]) -> str:
    return f"{marked.sum():,} of {len(marked):,} rows (first in row {column.rows[marked][0]})"


def values_of(column: Column) -> Floats:
    """Return the column as numbers, with NaN where a cell is not a number."""
    return np.array([cells.as_number(cells.tidy(text).removesuffix("%")) for text in column.texts])[column.codes]


def complete_rows(
    columns: dict[str, Column], task: str, missing: Sequence[str], warnings: list[str]
) -> dict[str, Column]:
    """Leave out the rows that lack a needed value, or that hold one of the codes `missing` in any column."""
    codes = {code: cells.as_number(code) for code in map(cells.tidy, missing)}
    words = {code for code, value in codes.items() if np.isnan(value)}
    absent, needed = {}, {role: column for role, column in columns.items() if role not in OF_FIGURES}
    for role, column in needed.items():
        is_label = task == "choice" and role in ("stimulus", "response")
        blanks = {""} if is_grouping(role) else cells.NO_LABEL if is_label else cells.NO_NUMBER
        absent[role] = cells.is_among(column, words if is_label and "correct" in columns else words | blanks)
    for code in (value for value in codes.values() if not np.isnan(value)):
        for role, column in needed.items():
            if (coded := values_of(column) == code).any() and not _may_be_real(code, role, task, columns):
                absent[role] |= coded
            elif task == "continuous" and not is_grouping(role) and coded.any():
                warnings.append(
                    f"{column.name} is {code:g} in {how_many(column, coded)}, which may be real and are kept."
                )
    for role, column in needed.items():
        if absent[role].all():
            advice = "; if this is a table of choices, give --task choice" if role == "error" else ""
            raise InputError(f"column {column.name} has no value in any row{advice}")
        if absent[role].any():
            warnings.append(f"{column.name} is missing in {how_many(column, absent[role])}, which are left out.")
    if not (kept := ~np.any(list(absent.values()), axis=0)).any():
        raise InputError(f"no row has all of {', '.join(column.name for column in needed.values())}")
    return {role: column.select(kept) for role, column in columns.items()}


def drawn_values(
    role: str, column: Column, is_named: bool, missing: Sequence[str], decimal_comma_likely: bool, warnings: list[str]
) -> Floats | None:
    """The evidence or the reaction times, with NaN where one is missing.

    A column that does not hold numbers is refused if the user named it, and is otherwise left out with a warning.
    """
    words = set(map(cells.tidy, missing))
    known = ~cells.is_among(column, cells.NO_NUMBER | {word for word in words if not cells.is_number(word)})
    values = np.full(len(known), np.nan)
    try:
        values[known] = cells.numbers(column.select(known), decimal_comma_likely) if known.any() else np.nan
    except InputError as error:
        if is_named:
            raise
        warnings.append(f"Nothing is drawn from {column.name}: {error}.")
        return None
    for code in (cells.as_number(word) for word in words if cells.is_number(word)):
        others = values[np.isfinite(values) & (values != code)]
        if role == "rt" or abs(code) > _FAR_OFF * abs(others).max(initial=0):
            values[values == code] = np.nan
    if role == "rt" and (negative := values < 0).any():
        warnings.append(f"{column.name} is below 0 in {how_many(column, negative)}, which its figures leave out.")
        values[negative] = np.nan
    return values if np.isfinite(values).any() else None


def _may_be_real(code: float, role: str, task: str, columns: Mapping[str, Column]) -> bool:
    """Whether a code for missing values may be a real value in this column.

    The user gives the codes for the whole table, so one may collide with the real values of another column.
    """
    if role in SURENESS or is_grouping(role):
        return is_grouping(role)
    if role == "correct":
        return code in (0, 1)
    values = values_of(columns[role])
    others = values[(values != code) & ~np.isnan(values)]
    if task == "continuous":
        return bool(abs(code) <= _FAR_OFF * abs(others).max(initial=0))
    partner = columns.get("response" if role == "stimulus" else "stimulus")
    if partner is not None and (values_of(partner) == code).any():
        return True
    is_one_of_two = len(np.unique(others)) == 1
    is_a_level = role == "stimulus" and others.size and others.min() < code < others.max()
    return bool(is_one_of_two or is_a_level)
