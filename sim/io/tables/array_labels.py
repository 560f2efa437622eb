"""Which cells of a table are its numbers, and which are titles, labels and totals.

Nothing is left out merely to make a shape fit. Whatever is left out or rearranged is named, and a row that could be
either labels or numbers is refused.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...checks import Floats, Indices
from ...orientation import end_named
from ...units import MV, unit_named
from . import cells
from .reading import Reading, Shape

_CORNER = re.compile(
    r"(|#|unnamed: 0|id|index|no|name|label|row|neuron|cell|unit|choice|class|cue|condition|stimulus|angle|"
    r"sample|image|trial|item|node)s?([ _]?(id|index|idx|no|number))?"
)
"""Matches the text of a corner, the header's cell above the rows' labels."""
_UNSPLIT = re.compile(r"[-+.,;|/*()]*\d[-+\d.,;|/*^()%:e\s]*")
"""Matches a cell that is not a label, but arithmetic or several numbers that the separator failed to split."""
_LARGEST_EXACT = 1e15
"""A whole number above this is kept as text in a label. Connectomes have such ids, which a float would round."""


class Misread(Exception):
    """The table cannot be read with one separator.

    `progress` ranks how far the attempt came. If every separator fails, the user sees the message of the furthest.
    """

    def __init__(self, message: str, progress: float) -> None:
        super().__init__(message)
        self.progress = progress


class Ambiguous(Misread):
    """The separator is right, and the table can still be read in two ways."""

    def __init__(self, message: str) -> None:
        super().__init__(message, np.inf)


class Grid(NamedTuple):
    """The cells of a table under one separator.

    `values` and `is_value` are `[row, column]`. A cell is a value if it is a number, or stands for a failed one, as NaN
    does. Each of `columns` has its distinct texts, and each row's index among them.
    """

    values: Floats
    is_value: Any
    columns: list[tuple[list[str], Any]]
    lines: Indices
    widths: Indices
    separator: str
    file_lines: list[str]
    """The first lines of the file, comments included."""

    def text(self, row: int, column: int) -> str:
        texts, codes = self.columns[column]
        return texts[codes[row]].strip()

    def label(self, row: int, column: int) -> str:
        value = self.values[row, column]
        text = self.text(row, column)
        return text if np.isnan(value) or (text.isdecimal() and value > _LARGEST_EXACT) else f"{value:.15g}"

    def is_label(self, row: int, column: int) -> bool:
        return not self.is_value[row, column] and not _UNSPLIT.fullmatch(cells.tidy(self.text(row, column)))


def labelled_numbers(grid: Grid, shape: Shape, transposed: bool = False) -> Reading:
    """The numbers as they stand in the file, with their labels. If `transposed`, their transpose must fit `shape`."""
    block = _Block(grid, (lambda rows, columns: shape.fits(columns, rows)) if transposed else shape.fits, shape)
    block.find_labels()
    block.drop_totals()
    table = block.numbers()
    if not block.fits(*table.shape):
        raise Misread(shape.complaint(*table.shape), len(block.rows) + table.shape[1])
    return block.reading(table)


def is_corner(text: str) -> bool:
    """Whether the text could head a column of labels, so that the first row and column are no data, even if numbers."""
    return bool(_CORNER.fullmatch(cells.tidy(text))) or end_named(text) is not None


def _counts_up(values: Floats, fewest: int = 2) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) >= fewest and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


class _Block:
    """The `rows` and `columns` of the grid that hold the numbers. They shrink as labels are found."""

    def __init__(self, grid: Grid, fits: Callable[[int, int], bool], shape: Shape) -> None:
        self._grid, self.fits, self._shape, self.notes = grid, fits, shape, list[str]()
        self._header: int | None = None
        self._header_shift = 0
        """1 if the header has no cell above the rows' labels, as R writes it."""
        self._label_column: int | None = None
        self._units_row: int | None = None
        self.rows, self.columns = self._between_titles_and_notes()

    def _between_titles_and_notes(self) -> tuple[range, range]:
        """Return the rows and columns that lie between any titles and closing notes, and record a header above them."""
        grid, n_values = self._grid, self._grid.is_value.sum(axis=1)
        # Under the space separator a title falls into words, some of which may be numbers.
        has_numbers = n_values >= (np.maximum(grid.widths - 1, 1) if grid.separator == " " else 1)
        if not has_numbers.any():
            raise Misread("it holds no numbers", -1)
        width = int(grid.widths[np.flatnonzero(has_numbers)[-1]])
        if (is_full := has_numbers & (grid.is_value[:, 0] | (grid.widths > width))).any():
            width = max(width, int(np.bincount(grid.widths[is_full]).argmax()))
        is_title = (grid.separator == " ") & (n_values == 1) & (grid.widths != width)  # such as "Table 1"
        data = np.flatnonzero(has_numbers & (grid.is_value[:, 0] | ((grid.widths >= width - 1) & ~is_title)))
        first, last = int(data[0]), int(data[-1])
        while first and self._is_spoilt_data(first - 1, width):
            first -= 1
        while last + 1 < len(grid.widths) and self._is_spoilt_data(last + 1, width):
            last += 1
        if first and width - 1 <= grid.widths[first - 1] <= width:
            self._header, self._header_shift = first - 1, width - int(grid.widths[first - 1])
        if first > 1 and grid.widths[first - 2] == width > 1 and self._holds_units(first - 1):
            self._header, self._header_shift, self._units_row = first - 2, 0, first - 1
        outside = [*grid.lines[: first if self._header is None else self._header], *grid.lines[last + 1 :]]
        if outside:
            self.notes.append(f"Skipped line(s) {', '.join(map(str, outside[:6]))} as titles or notes.")
        return range(first, last + 1), range(width)

    def _holds_units(self, row: int) -> bool:
        """Whether the row is a second line of the header, which gives the columns' units."""
        texts = [self._grid.text(row, k) for k in range(self._grid.widths[row])]
        are_units = all(re.fullmatch(r"([(\[].*[)\]]|-)?", text) or unit_named(text, MV) for text in texts)
        return are_units and (len(set(texts[1:])) == 1 or any(text.endswith((")", "]")) for text in texts))

    def _is_spoilt_data(self, row: int, width: int) -> bool:
        """Whether a row beside the numbers was meant as numbers too, though most of its cells cannot be parsed."""
        texts = (cells.tidy(self._grid.text(row, k)) for k in range(width))
        return bool(self._grid.widths[row] == width and sum(map(bool, map(_UNSPLIT.fullmatch, texts))) > width / 2)

    def find_labels(self) -> None:
        """Find the header and the column of row labels, and take them out of the block.

        A title can have as many words as a header, so the line above the numbers may turn out to be a title. The signs
        of that are a corner in the next row, or a line that is one cell short although the rows have no labels.
        """
        grid, rows, columns = self._grid, self.rows, self.columns
        has_corner = is_corner(grid.text(rows[0], 0))
        if self._header is not None and has_corner and (self._header_shift or grid.separator == " "):
            self._take_header_as_title()
        self._take_off_labels()
        if self._header_shift and self._label_column is None:
            self.rows, self.columns = rows, columns
            self._take_header_as_title()
            self._take_off_labels()
        if self._header is not None:
            self.notes.append(f"Skipped line {grid.lines[self._header]} as the columns' labels.")
        if self._label_column is not None:
            self.notes.append(f"Skipped column {self._label_column + 1} as the rows' labels.")

    def _take_header_as_title(self) -> None:
        self.notes.append(f"Skipped line {self._grid.lines[self._header]} as a title.")
        self._header, self._header_shift = None, 0

    def _take_off_labels(self) -> None:
        grid, top = self._grid, self.rows[0]
        if self._header is None and len(self.rows) > 1 and len(self.columns) > 1 and self._opens_with_labels():
            self._header, self.rows = top, self.rows[1:]
        if self._header is not None and len(self.columns) > 1 and self._header_names_rows():
            self._label_column, self.columns = 0, self.columns[1:]
            if not self._header_shift and not grid.text(self._header, 0) and self._has_ids_beside_index():
                self._label_column, self.columns = 1, self.columns[1:]
        while len(self.columns) > 1 and all(grid.is_label(row, self.columns[0]) for row in self.rows):
            is_named = all(grid.text(row, self.columns[0]) for row in self.rows)
            self._label_column, self.columns = self.columns[0] if is_named else self._label_column, self.columns[1:]
        while len(self.columns) > 1 and all(grid.is_label(row, self.columns[-1]) for row in self.rows):
            if self._label_column is None and len({grid.label(row, self.columns[-1]) for row in self.rows}) == len(
                self.rows
            ):
                self._label_column = self.columns[-1]
            else:
                self.notes.append(f"Skipped column {self.columns[-1] + 1} as notes.")
            self.columns = self.columns[:-1]
        self._find_counters()

    def _has_ids_beside_index(self) -> bool:
        """Whether the second column holds the rows' ids, as when pandas writes its own index before them."""
        assert self._header is not None
        ids = {self._grid.label(row, 1) for row in self.rows} if len(self.columns) > 1 else ()
        return len(ids) == len(self.rows) and bool(self._grid.text(self._header, 1)) and self._is_under_corner(1)

    def _opens_with_labels(self) -> bool:
        """Whether the first row, which has numbers, is a header."""
        grid, top = self._grid, self.rows[0]
        if not grid.is_label(top, 0):
            return False
        labels = grid.values[top, 1 : len(self.columns)]
        if len(np.unique(labels, equal_nan=False)) < len(labels):
            return False
        if not grid.text(top, 0):  # a corner, unless the first column has no labels
            return any(grid.text(row, 0) for row in self.rows) and self._could_be_labels(self.rows[1:])
        is_whole = len(labels) > 2 and not (labels % 1).any() and (np.diff(labels) > 0).all()
        if is_corner(grid.text(top, 0)) or (is_whole and grid.is_value[self.rows[1:], 0].all()):
            return True
        as_data, as_header = (self.fits(len(self.rows) - k, len(self.columns) - 1) for k in (0, 1))
        if is_whole and (as_header or not as_data) and self._shape.kind != "vector":
            raise self._could_be_either(top)
        return False

    def _could_be_labels(self, rows: range) -> bool:
        """Whether the first column's cells differ, and none is a fraction."""
        is_whole = not np.any(self._grid.values[rows, 0] % 1 > 0)
        return is_whole and len({self._grid.label(row, 0) for row in rows}) == len(rows)

    def _could_be_either(self, row: int) -> Ambiguous:
        return Ambiguous(
            f"line {self._grid.lines[row]} counts up, so it could be a header or data; delete it if it is a header, "
            "or else put a header of words above it"
        )

    def _header_names_rows(self) -> bool:
        """Whether the header leaves room for labels in the first column, and that column's cells differ."""
        assert self._header is not None
        grid = self._grid
        if not self._could_be_labels(self.rows):
            return False
        if self._header_shift:
            is_wanted = not self.fits(len(self.rows), len(self.columns))
            return is_wanted and _counts_up(grid.values[self.rows, 0], fewest=1)
        return bool(grid.is_value[self._header, 1 : len(self.columns)].all()) or self._is_under_corner(0)

    def _is_under_corner(self, column: int) -> bool:
        """Whether the header's cell in this column is a corner, so that the column holds labels.

        A word that could be a corner is taken for a neuron's name if the table has the wanted shape with that column.
        """
        assert self._header is not None
        corner = self._grid.text(self._header, column)
        return is_corner(corner) and not (corner and self.fits(len(self.rows), len(self.columns)))

    def _find_counters(self) -> None:
        """Take off a first row or column that only numbers the neurons, though no corner says so.

        It is taken off only if the table has the wanted shape without it, and not with it. A row that could be either
        labels or data is refused.
        """
        values, shape = self._grid.values[np.ix_(self.rows, self.columns)], self._shape
        (n_rows, n_columns), top = values.shape, self.rows[0]
        may_head, may_label = self._header is None, self._label_column is None
        if (
            may_head
            and may_label
            and min(n_rows, n_columns) > 3
            and _counts_up(values[0, 1:])
            and _counts_up(values[1:, 0])
        ):
            if shape.kind == "square" and n_rows == n_columns and not np.array_equal(values, values.T):
                raise Ambiguous(
                    f"line {self._grid.lines[top]} and the first column count up, so they could be labels or data; "
                    "empty their corner if they are labels, or else put a header of words above them"
                )
            if not self.fits(n_rows, n_columns) and self.fits(n_rows - 1, n_columns - 1):
                self._header, self._label_column = top, self.columns[0]
                self.rows, self.columns = self.rows[1:], self.columns[1:]
                return
            if shape.kind == "square":
                self.notes.append(
                    "The first row and column count up, but were read as data. If they are labels, empty their corner."
                )
        stands_out = may_head and n_rows > 1 and self._alone_has_no_decimals(top)
        heads = may_head and n_rows > 1 and (_counts_up(values[0]) or (stands_out and values[0].tolist() == [0]))
        if self.fits(n_rows, n_columns):
            has_rows_to_spare = n_rows > {"rows": 2, "conditions": 1}.get(shape.kind, np.inf)
            if heads and n_columns == shape.n and has_rows_to_spare and (n_columns > 2 or stands_out):
                raise self._could_be_either(top)
        elif heads and self.fits(n_rows - 1, n_columns):
            self._header, self.rows = top, self.rows[1:]
        elif may_label and n_columns > 1 and _counts_up(values[:, 0]) and self.fits(n_rows, n_columns - 1):
            self._label_column, self.columns = self.columns[0], self.columns[1:]

    def _alone_has_no_decimals(self, row: int) -> bool:
        """Whether this row has no decimal mark, while every cell of the other rows has one.

        That marks a header from pandas, which heads its columns 0, 1, 2, ..., but below writes a whole number as 1.0.
        """

        def marked(row: int) -> list[bool]:
            return [bool(re.search("[.,]", self._grid.text(row, column))) for column in self.columns]

        return not any(marked(row)) and all(all(marked(other)) for other in self.rows if other != row)

    def _row_labels(self) -> list[str] | None:
        return None if self._label_column is None else [self._grid.label(row, self._label_column) for row in self.rows]

    def _column_labels(self) -> list[str] | None:
        if self._header is None:
            return None
        return [self._grid.label(self._header, column - self._header_shift) for column in self.columns]

    def drop_totals(self) -> None:
        while len(self.rows) > 1 and (labels := self._row_labels()) and cells.is_summary(labels[-1]):
            self.notes.append(f"Skipped line {self._grid.lines[self.rows[-1]]} as a summary.")
            self.rows = self.rows[:-1]
        while len(self.columns) > 1 and (labels := self._column_labels()) and cells.is_summary(labels[-1]):
            self.notes.append(f"Skipped column {self.columns[-1] + 1} as a summary.")
            self.columns = self.columns[:-1]

    def numbers(self) -> Floats:
        grid, rows, width = self._grid, self.rows, int(self._grid.widths[self.rows[0]])
        table = grid.values[np.ix_(rows, self.columns)]
        is_ragged = (grid.widths[rows] <= self.columns[-1]) | grid.is_value[rows, width:].any(axis=1)
        for k in np.flatnonzero(np.isnan(table).any(axis=1) | is_ragged).tolist():
            line, row = grid.lines[rows[k]], rows[k]
            for column in (one for one in self.columns if one < grid.widths[row] and np.isnan(grid.values[row, one])):
                if not re.fullmatch(r"[-+]?nan", (text := grid.text(row, column)).lower()):
                    problem = f"is {text!r:.40}, not a number" if text else "is empty; write 0 where there is nothing"
                    raise Misread(f"line {line}, column {column + 1} {problem}", k + column / width)
            if is_ragged[k]:
                usual = next((one for one in rows if grid.widths[one] != grid.widths[row]), rows[0])
                found = f"line {line} has {grid.widths[row]} cells"
                raise Misread(f"{found}, but line {grid.lines[usual]} has {grid.widths[usual]}", k)
        self._require_one_decimal_mark()
        return table

    def _require_one_decimal_mark(self) -> None:
        grid, rows = self._grid, np.array(self.rows)
        if not any("," in text for column in self.columns for text in grid.columns[column][0]):
            return
        texts = [(row, cells.tidy(grid.text(row, column))) for row in rows for column in self.columns]
        if not (commas := [(grid.lines[row], text) for row, text in texts if "," in text]):
            return
        line, cell = commas[0]
        if any("." in text for _, text in texts):
            message = f"line {line} has {cell!r:.40}, but the file also has decimal points; use one mark"
            raise Misread(message, len(rows) if len(self.columns) > 1 else -0.5)
        if grid.separator != ";" and all(cells.may_be_thousands(text) for _, text in commas):
            message = f"line {line} has {cell!r}, whose comma could mark decimals or thousands; use decimal points"
            raise Misread(message, len(rows) + 3)

    def reading(self, table: Floats) -> Reading:
        grid, corner = self._grid, ""
        if self._header is not None and self._label_column is not None and not self._header_shift:
            corner = grid.text(self._header, self._label_column)
        first_line = grid.lines[self.rows[0] if self._header is None else self._header]
        titles = [line for line in grid.file_lines[: first_line - 1] if re.search(r"\w", line)]
        headings = [corner, *([titles.pop()] if titles and self._header is None else [])]
        if self._units_row is not None:
            headings += [f"in ({text.strip('()[]')})" for k in self.columns if (text := grid.text(self._units_row, k))]
        width = int(grid.widths[self.rows[0]])
        for column in (one for one in range(width) if one not in self.columns):
            texts = [grid.text(row, column) for row in self.rows]
            if len(set(texts)) == 1:
                headings.append(texts[0])
            if self._shape.is_of_pairs and len(set(texts)) < len(texts) and not (table < 0).any():
                self._require_no_signs(column, texts)
        return Reading(table, self.notes, self._row_labels(), self._column_labels(), headings, titles, corner)

    def _require_no_signs(self, column: int, texts: list[str]) -> None:
        if (signs := cells.signs(texts)) is not None and (signs < 0).any():
            raise Ambiguous(
                f"column {column + 1} calls some neurons inhibitory, but no number is negative; give their weights a "
                "minus sign, or if they are conductances remove the column"
            )
