"""A table of numbers in a text file, as a spreadsheet, pandas, R or a person saved it.

The file is read under each convention for separator and decimal mark. The caller knows what shape to
expect, and that usually leaves one reading. Where it leaves two that differ, the file is refused.
"""

import csv
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError

_CLEAN_UP = str.maketrans({"\u2212": "-", "\u2013": "-", "\u200b": None})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_FAILED_CELL = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[A-Z/0]+[!?]?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//)|\"?sep=.\"?\s*$")


class Shape(NamedTuple):
    """What a table must hold: `square` (of any size), a `vector` of n values, `rows` of n columns, or for
    `conditions` either of the last two; a `matrix` of n columns and `n_rows`; or `any` shape.
    """

    kind: str
    n: int = 0
    n_rows: int = 0

    def fits(self, table: Floats) -> bool:
        if self.kind == "any":
            return True
        if self.kind == "matrix":
            return table.shape == (self.n_rows, self.n)
        vector, rows = table.shape in ((self.n, 1), (1, self.n)), table.shape[1] == self.n
        return {"square": len(table) == table.shape[1], "vector": vector, "rows": rows}.get(self.kind, vector or rows)

    def complaint(self, table: Floats) -> str:
        wanted = {"square": "be square", "vector": f"hold {self.n} values"}.get(self.kind, f"have {self.n} columns")
        if self.kind == "matrix":
            wanted = f"have {self.n_rows}, one for each target, and {self.n}, one for each source"
        return f"it has {table.shape[0]} row(s) and {table.shape[1]} column(s), but must {wanted}"


class _Misread(Exception):
    """One convention did not work. `progress` ranks how near it came, to choose the message."""

    def __init__(self, message: str, progress: float) -> None:
        super().__init__(message)
        self.progress = progress


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_table(text: str, shape: Shape) -> Floats:
    """The numbers of `text` as a 2-D array, without titles, headers and row labels."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_CLEAN_UP)
    lines = [(k + 1, line) for k, line in enumerate(text.split("\n")) if line.strip() and not _COMMENT.match(line)]
    readings, failures, most_rows = [], [], 0
    for separator in (one for one in (";", "\t", "|", ",", " ") if one == " " or one in text):
        try:
            rows = _data_rows(lines, separator)
            # A lone column must not pass off as notes the lines in which a separator finds numbers.
            if len(rows[0].cells) > 1 or len(rows) >= most_rows:
                most_rows = max(most_rows, len(rows))
                readings.append(_read(rows, separator, shape))
        except _Misread as failure:
            failures.append(failure)
    if not readings:
        raise InputError(str(max(failures, key=lambda failure: failure.progress)))
    if any(not np.array_equal(reading, readings[0], equal_nan=True) for reading in readings[1:]):
        raise InputError("its commas could be separators or decimal marks; save it with decimal points")
    return readings[0]


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        try:
            line = line.strip().replace("\t", " ") if separator == " " else line
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    else:
        cells = line.split() if separator == " " else line.split(separator)
    cells = [cell.strip(" \t'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _FAILED_CELL.fullmatch(cell))


def _data_rows(lines: list[tuple[int, str]], separator: str) -> list[_Row]:
    """The rows between the titles and headers above and the notes below, without their labels."""
    rows = [_Row(number, cells) for number, line in lines if (cells := _split(line, separator))]

    def is_data(row: _Row) -> bool:
        # Under the space separator a title falls into words, some of which may be numbers.
        enough = max(len(row.cells) - 1, 1) if separator == " " else 1
        return sum(map(_is_value, row.cells[: enough + 1] if separator == " " else row.cells)) >= enough

    def is_title(row: _Row, width: int) -> bool:
        return not is_data(row) or (not _is_value(row.cells[0]) and len(row.cells) < width - 1)

    width = len(next((row for row in reversed(rows) if is_data(row)), _Row(0, [])).cells)
    data = [k for k, row in enumerate(rows) if not is_title(row, width)]
    if not data:
        raise _Misread("it holds no numbers", -1)
    rows = rows[data[0] : data[-1] + 1]
    # pandas heads its columns with their numbers, after an empty corner.
    if len(rows) > 1 and not _is_value(rows[0].cells[0]) and all(_is_value(row.cells[0]) for row in rows[1:]):
        corner_header = _counts_up(rows[0].cells[1:]) and _counts_up([row.cells[0] for row in rows[1:]])
        if corner_header:
            return [_Row(row.line, row.cells[1:]) for row in rows[1:]]
    for column, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(len(row.cells) > 1 and _is_label(row.cells[column]) for row in rows):
            rows = [_Row(row.line, row.cells[rest]) for row in rows]
    return rows


def _is_label(cell: str) -> bool:
    """Text or nothing, and not several numbers that this separator failed to split."""
    return not _is_value(cell) and not re.fullmatch(r"[-+.,;|]*\d[-+\d.,;|eE\s]*", cell)


def _counts_up(values: list[str] | Floats) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..."""
    text = [value if isinstance(value, str) else f"{value:g}" for value in values]
    return any(text == [str(k + first) for k in range(len(text))] for first in (0, 1))


def _read(rows: list[_Row], separator: str, shape: Shape) -> Floats:
    checks.require_size("it", len(rows) - 1 if shape.kind == "square" and len(rows) > 1 else 0)
    decimal_comma = _uses_decimal_comma(rows, separator)
    table = np.empty((len(rows), len(rows[0].cells)))
    for k, (line, cells) in enumerate(rows):
        try:
            if any("_" in cell for cell in cells):
                raise ValueError
            values = [float(cell.replace(",", ".") if decimal_comma else cell) for cell in cells]
        except ValueError:
            column, cell = next((j, cell) for j, cell in enumerate(cells) if not _NUMBER.fullmatch(cell))
            problem = f"is {cell!r:.40}, not a number" if cell else "is empty; write 0 where there is nothing"
            raise _Misread(f"line {line}, column {column + 1} {problem}", k + column / len(cells)) from None
        if len(values) != table.shape[1]:
            raise _Misread(f"line {line} has {len(values)} values, but line {rows[0].line} has {table.shape[1]}", k)
        table[k] = values
    fewest_rows = {"rows": 2, "conditions": 1}.get(shape.kind, np.inf)
    if len(table) > fewest_rows and table.shape[1] == shape.n > 2 and _counts_up(table[0]):
        raise InputError(
            f"line {rows[0].line} counts up from {table[0, 0]:g}, so it could be a header or data; "
            "delete it if it is a header, or else give the rows inline"
        )
    for candidate in _without_counters(table):
        if shape.fits(candidate):
            return candidate
    raise _Misread(shape.complaint(table), len(rows) + table.shape[1])


def _without_counters(table: Floats) -> Iterator[Floats]:
    """The table, and what is left without a first row or column that only numbers the neurons."""
    if min(table.shape) > 3 and _counts_up(table[0, 1:]) and _counts_up(table[1:, 0]):
        yield table[1:, 1:]
    yield table
    if len(table) > 1 and _counts_up(table[0]):
        yield table[1:]
    if table.shape[1] > 1 and _counts_up(table[:, 0]):
        yield table[:, 1:]


def _uses_decimal_comma(rows: list[_Row], separator: str) -> bool:
    commas = [(row.line, cell) for row in rows for cell in row.cells if "," in cell]
    if not commas:
        return False
    line, cell = commas[0]
    progress = len(rows) if _NUMBER.fullmatch(cell) and len(rows[0].cells) > 1 else -0.5
    if any("." in one for row in rows for one in row.cells):
        raise _Misread(f"line {line} has {cell!r:.40}, but the file also has decimal points; use one mark", progress)
    if separator != ";" and all(_MAYBE_THOUSANDS.fullmatch(one) for _, one in commas):
        message = f"line {line} has {cell!r}, whose comma could mark decimals or thousands; use decimal points"
        raise _Misread(message, len(rows) + 3)
    return True
