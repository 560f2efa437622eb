"""A table of numbers in a text file, as a spreadsheet, pandas, R or a person saved it.

The file is read under each separator. The caller knows what shape to expect, and that usually leaves one reading. Where
it leaves two that differ, the file is refused.
"""

import re
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats
from ...errors import InputError
from ...orientation import end_named
from . import cells
from .array_labels import Ambiguous, Grid, Misread, is_corner
from .array_order import numbers_in
from .edge_list import edge_list
from .reading import ListOptions, Reading, Shape
from .records import records_of

_COMMENT = re.compile(r"(?m)^[ \t]*(#(?![A-Z/0]+[!?]|N/A)|%|//|\"?sep=.\"?[ \t]*$).*")
_FAILED_CELL = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[a-z/0]+[!?]?")
_MOST_CELLS = 4 * checks.MAX_NEURONS**2
_HEAD = 200_000
"""The number of characters at the start of a file in which titles and a header are looked for."""
_AXES_IN_TWO_LINES = re.compile(r'(?m)^"?([A-Za-z_]+)"?([,;|\t ].*)\n"?([A-Za-z_]+)"?[,;|\t ]*$')
"""Matches a header in which pandas names the columns' axis, followed by a line that names only the rows' axis."""


def read_numbers(text: str, shape: Shape, options: ListOptions | None = None) -> Reading:
    """Read the text as a two-dimensional array of that shape. `options` apply if the text is a list of synapses."""
    if shape.is_of_pairs and (edges := edge_list(text, shape, options or ListOptions())) is not None:
        return edges
    file_lines = text[:_HEAD].split("\n")
    text = _COMMENT.sub("", _AXES_IN_TWO_LINES.sub(_with_one_corner, text[:_HEAD], count=1) + text[_HEAD:])
    readings, failures, most_rows = [], list[Misread](), 0
    for separator in (one for one in (";", "\t", "|", ",", " ") if one == " " or one in text):
        try:
            grid = _grid(text, separator, shape, file_lines)
            # A lone column, or a title's words, must not make notes of the lines in which a separator finds numbers.
            has_numbers = grid.is_value.any(axis=1)
            if (grid.is_value.shape[1] > 1 and separator != " ") or has_numbers.sum() >= most_rows:
                most_rows = max(most_rows, int(has_numbers.sum()))
                readings.append(reading := numbers_in(grid, shape))
                is_headed = reading.rows and reading.columns and is_corner(reading.corner)
                if (separator != "," or is_headed) and (grid.widths[has_numbers] > 1).all():
                    break  # only a comma could be a decimal mark instead, and not if it also splits a header
        except Ambiguous as failure:
            failures.append(failure)
            break  # spaces, which come last, must not decide what the file's own separator leaves open
        except Misread as failure:
            failures.append(failure)
    if not readings:
        raise InputError(str(max(failures, key=lambda failure: failure.progress)))
    if any(not np.array_equal(one.array, readings[0].array, equal_nan=True) for one in readings[1:]):
        raise InputError("its commas could be separators or decimal marks; save it with decimal points")
    return readings[0]


def _with_one_corner(match: re.Match[str]) -> str:
    of_columns, labels, of_rows = match.groups()
    return f"{of_rows}{labels}\n" if end_named(of_columns) and end_named(of_rows) else match[0]


def _grid(text: str, separator: str, shape: Shape, file_lines: list[str]) -> Grid:
    try:
        rows = records_of(text, separator)
    except InputError as error:
        raise Misread(str(error), -0.7) from None
    if not rows.texts:
        raise Misread("it holds no numbers", -1)
    if shape.kind == "square":
        checks.require_size("it", int(np.sum(rows.widths == np.bincount(rows.widths).argmax())) - 2)
    if len(rows.texts) * rows.widths.max() > _MOST_CELLS:
        raise InputError(f"it has over {_MOST_CELLS:,} cells, which is the limit")
    columns = rows.cells(range(rows.widths.max()))
    values, is_value = zip(*(_values(texts, codes) for texts, codes in columns), strict=True)
    numbers = np.column_stack(values), np.column_stack(is_value)
    return Grid(*numbers, columns, rows.lines, rows.widths, separator, file_lines)


def _values(texts: list[str], codes: Any) -> tuple[Floats, Any]:
    """Return a column's numbers, and a mask of the cells that are numbers or stand for failed ones, like #DIV/0!."""
    if (plain := cells.plain_numbers(texts)) is not None:
        return plain[codes], np.ones(len(codes), np.bool_)
    tidied = list(map(cells.tidy, texts))
    values = np.array([cells.ungrouped_number(text) for text in tidied])
    is_value = ~np.isnan(values) | np.array([bool(_FAILED_CELL.fullmatch(text)) for text in tidied])
    return values[codes], is_value[codes]
