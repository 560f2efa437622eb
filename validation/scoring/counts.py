"""Tables in which a row stands for several trials, as a cross-tabulation of stimulus, response and rating has them."""

import shlex
from collections.abc import Collection, Mapping

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.tables import cells
from ...sim.io.tables.table import MOST_ROWS, Column, Table, plain_name
from .meta_d import MOST_RATINGS
from .missing import values_of
from .roles import SURENESS, is_grouping

_COUNTS = ("count", "counts", "freq", "ntrials", "numtrials", "numberoftrials", "trialcount", "nobs", "occurrences")
_PERHAPS_COUNTS = ("n", "frequency", "frequencies", "trials", "number", "num", "total", "size", "weight", "weights")
"""Headings that may mean a count, but also a property of a trial, such as a tone's frequency or a set's size."""
_TRIAL_NUMBERS = ("trial", "trialid", "trialidx", "trialindex", "trialnumber", "trialnum", "trialno")
_MOST_FURTHER_COLUMNS = 4
_FEWEST_CELLS = 8
"""From this many rows, a table with few ratings and no two rows alike is unlikely to have one row a trial."""


def count_column(table: Table, used: Mapping[str, Column], others: list[int]) -> Column | None:
    """Return the column among the `others` that says how many trials a row stands for, or None if there is none.

    Refuse a table in which it is unclear whether a column is such a count.
    """
    words = {k: plain_name(table.header[k]) for k in others}
    if set(words.values()) & set(_TRIAL_NUMBERS):
        return None
    is_of_cells = _has_each_cell_once(used)
    has_few_columns = len(others) <= _MOST_FURTHER_COLUMNS
    suspects = [k for k, word in words.items() if word in _COUNTS] or [k for k in others if words[k] in _PERHAPS_COUNTS]
    if not suspects and is_of_cells and has_few_columns and len(next(iter(used.values())).codes) >= _FEWEST_CELLS:
        suspects = [k for k in others if words[k]]
    for column in table.read(suspects)[0] if suspects else ():
        word, values = plain_name(column.name), values_of(column)
        if not _could_count(values, is_named=word in _COUNTS):
            continue
        is_likely = word in _COUNTS + _PERHAPS_COUNTS and not np.nansum(values % 1) and len(suspects) == 1
        if is_likely and (is_of_cells or (has_few_columns and _has_each_group_once(table, used, others, column))):
            return column
        name = shlex.quote(column.name)
        raise InputError(
            f"column {column.name} may say how many trials each row stands for; if it does, give --count={name}, "
            f"and if each row is one trial, give --ignore={name}"
        )
    return None


def _could_count(values: Floats, is_named: bool) -> bool:
    """Whether the values could be numbers of trials. `is_named` means that the heading clearly says so.

    Without such a heading, a column that only numbers the rows is not a count.
    """
    known = values[~np.isnan(values)]
    numbers_rows = len(known) > 2 and bool((np.diff(known) == 1).all()) and known[0] in (0, 1) and not is_named
    return bool(len(known) > len(values) / 2 and (known >= 0).all() and (known != 1).any() and not numbers_rows)


def _are_rows_distinct(columns: Collection[Column]) -> bool:
    codes = np.column_stack([column.codes for column in columns])
    has_room = bool(len(codes) <= np.prod([float(len(one.texts)) for one in columns]))
    return has_room and len(np.unique(codes, axis=0)) == len(codes)


def _has_few_levels(column: Column) -> bool:
    return len(column.texts) <= min(MOST_RATINGS, 0.75 * len(column.codes))


def _has_each_cell_once(used: Mapping[str, Column]) -> bool:
    """Whether the table looks like a cross-tabulation: the ratings repeat, and yet no two rows are alike."""
    if (rating := next((used[role] for role in SURENESS if role in used), None)) is None:
        return False
    is_of_choices = "error" not in used and all(
        is_grouping(role) or len(one.texts) <= MOST_RATINGS for role, one in used.items()
    )
    return is_of_choices and _has_few_levels(rating) and _are_rows_distinct(used.values())


def _has_each_group_once(table: Table, used: Mapping[str, Column], others: list[int], count: Column) -> bool:
    """Whether the table looks like one cross-tabulation for each subject or condition in the `others` columns."""
    named = [k for k in others if table.header[k] != count.name and plain_name(table.header[k])]
    groups = [one for one in table.read(named)[0] if len(one.texts) <= len(one.codes) / 4] if named else []
    is_named = plain_name(count.name) in _COUNTS and len(count.texts) > 1
    return is_named and _has_each_cell_once({**used, **{f"by {one.name}": one for one in groups}})


def one_row_a_trial(columns: Mapping[str, Column], count: Column) -> dict[str, Column]:
    """Repeat each row as often as `count` says."""
    counts = cells.numbers(count, advice="; write 0 where there was no trial")
    if (bad := (counts < 0) | (counts % 1 != 0)).any():
        raise count.complaint(bad, "but a number of trials must be a whole number, 0 or more")
    if not 0 < counts.sum() <= MOST_ROWS:
        raise InputError(f"column {count.name} adds up to {counts.sum():,.0f} trials, but must give 1 to {MOST_ROWS:,}")
    repeats, occurring = (
        counts[counts > 0].astype(np.int64),
        {role: one.select(counts > 0) for role, one in columns.items()},
    )
    return {
        role: column._replace(codes=np.repeat(column.codes, repeats), rows=np.repeat(column.rows, repeats))
        for role, column in occurring.items()
    }
