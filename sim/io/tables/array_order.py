"""Transposes and sorts a table of numbers as its labels say."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ... import orientation
from ...orientation import SOURCE, TARGET
from .array_labels import Ambiguous, Grid, Misread, labelled_numbers
from .cells import tidy
from .reading import Reading, Shape

_NEURONS = re.compile(r"(neuron|cell|unit|node)s?([ _]?(id|index|idx|no|number))?")
_NUMBERED_ROWS = re.compile(r"(choice|cue|condition)s?([ _]?(id|index|idx|no|number))?")


def numbers_in(grid: Grid, shape: Shape) -> Reading:
    """Return the grid's numbers, with a row for each target, choice or condition and a column for each neuron."""
    if shape.kind in ("matrix", "rows", "conditions") and _may_be_transposed(grid):
        with suppress(Misread):
            if _is_transposed(reading := labelled_numbers(grid, shape, transposed=True), shape):
                return _in_order(_transposed(reading), shape)
    reading = labelled_numbers(grid, shape)
    if shape.is_of_pairs and _is_transposed(reading, shape):
        if shape.kind == "matrix":
            raise Ambiguous(f"its rows are the sources, so once it is turned {shape.complaint(*reading.array.T.shape)}")
        reading = _transposed(reading)
    return _in_order(reading, shape)


def _may_be_transposed(grid: Grid) -> bool:
    """Whether the file's first lines hold a letter, other than the e of an exponent.

    Without one, no label can say that the table is transposed, so it need not be read twice.
    """
    return any(re.search("[A-DF-Za-df-z]", line) for line in grid.file_lines)


def _is_transposed(reading: Reading, shape: Shape) -> bool:
    if not shape.is_of_pairs:
        is_of_neurons = _NEURONS.fullmatch(tidy(reading.corner)) or orientation.end_named(reading.corner) == SOURCE
        return bool(is_of_neurons) and reading.array.shape[1] > 1 and not numbering(reading.columns)
    if tidy(reading.corner) in ("i", "j"):
        raise Ambiguous(
            f"its corner is {reading.corner}, which is the source in Brian2 and the target in most formulas; "
            "write pre there if the rows are the sources, or post if they are the targets"
        )
    of_rows, of_columns = map(orientation.end_in_labels, (reading.rows, reading.columns))
    by_labels = None if of_rows == of_columns else of_rows or (SOURCE if of_columns == TARGET else TARGET)
    by_titles = orientation.rows_in_titles([*reading.titles, *reading.headings])
    if len(said := {orientation.end_named(reading.corner), by_labels, by_titles} - {None}) > 1:
        raise Ambiguous("its title and labels disagree on whether the rows are sources or targets; correct one")
    return SOURCE in said


def _transposed(reading: Reading) -> Reading:
    notes = [*reading.notes, "The table was transposed, since it says that its rows are the sending neurons."]
    return reading._replace(array=reading.array.T, notes=notes, rows=reading.columns, columns=reading.rows)


def _in_order(reading: Reading, shape: Shape) -> Reading:
    """Sort rows and columns whose labels are numbers. Rows that have the columns' labels take the columns' order."""
    if shape.is_of_pairs and orientation.end_in_labels(reading.rows) != orientation.end_in_labels(reading.columns):
        rows, columns = (one and list(map(orientation.without_end, one)) for one in (reading.rows, reading.columns))
        reading = reading._replace(rows=rows, columns=columns)
    if order := numbering(reading.columns):
        reading = _reordered(reading, order, 1, "The columns were sorted by their numbers.")
    if shape.is_of_pairs and (order := _order_of_columns(reading, shape)):
        return _reordered(reading, order, 0, "The rows were matched to the columns by their labels.")
    is_column = reading.array.shape[1] == 1 and shape.kind in ("vector", "conditions")
    is_sortable = is_column or shape.is_of_pairs or _NUMBERED_ROWS.fullmatch(tidy(reading.corner))
    if is_sortable and (order := numbering(reading.rows)):
        return _reordered(reading, order, 0, "The rows were sorted by their numbers.")
    return reading


def _order_of_columns(reading: Reading, shape: Shape) -> list[int] | None:
    """Return the row that has each column's label, or None unless the rows and the columns have the same labels."""
    if not reading.rows or not reading.columns:
        return None
    rows, columns = list(map(tidy, reading.rows)), list(map(tidy, reading.columns))
    if len(places := {label: k for k, label in enumerate(rows)}) < len(rows) or len(rows) != len(columns):
        return None
    if places.keys() == set(columns):
        return [places[label] for label in columns]
    # A pivoted list lacks the row or the column of a neuron that has no synapse on that side.
    is_pivoted = orientation.end_named(reading.corner) is not None
    are_numbered = numbering(rows) and numbering(columns)
    is_shifted = bool(places.keys() & set(columns)) and (is_pivoted or not are_numbered)
    if shape.kind == "square" and (is_shifted or orientation.end_named(reading.corner) == SOURCE):
        odd = next(label for label in rows if label not in columns)
        raise Ambiguous(f"it has a row {odd!r:.40}, but no column of that name; give both the same labels")
    return None


def _reordered(reading: Reading, order: list[int], axis: int, note: str) -> Reading:
    if order == sorted(order):
        return reading
    labels = (reading.rows, reading.columns)[axis]
    assert labels is not None
    moved = reading._replace(array=reading.array.take(order, axis), notes=[*reading.notes, note])
    labels = [labels[k] for k in order]
    return moved._replace(columns=labels) if axis else moved._replace(rows=labels, is_reordered=True)


def numbering(labels: Sequence[str] | None) -> list[int] | None:
    """Return the order that sorts the labels if they are consecutive whole numbers, and otherwise None."""
    if not labels or not all(label.isdecimal() for label in labels):
        return None
    numbers = np.array(list(map(int, labels)), object)
    return np.argsort(numbers).tolist() if (np.diff(np.sort(numbers)) == 1).all() else None
