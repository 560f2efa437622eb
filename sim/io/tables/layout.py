"""A table with a header, such as one of trials or spikes. Header and separator are found from known names."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .. import files
from .cells import is_summary
from .records import Records, records_of
from .table import MOST_ROWS, Column, Table, plain_name

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_LINES_ABOVE = 200
_MOST_SCANNED = 20_000
"""The number of characters of each line that are searched for known names."""
_RULE = re.compile(r"[-=:+ ,;|\t]*")
_COMMENT = re.compile(r"\s*\"?(#(?!N/A)|//)")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    line: int
    """The header's line, from 1."""
    row_names: bool = False
    """Whether a first column without a heading numbers the rows, as R's write.table does."""


def table_in_file(path: Path, known: Collection[str]) -> Table:
    """Return the table in a text file, whose header is found by the `known` column names.

    Messages name a row by its line in the file.
    """
    text = files.read_text(path)
    if (n_lines := text.count("\n")) > MOST_ROWS:
        raise InputError(f"{path} has {n_lines:,} lines, but the limit is {MOST_ROWS:,}")
    if text.lstrip()[:2] in ('{"', "[{", "[\n", "{\n"):
        raise InputError(f"{path} looks like JSON; save it as CSV, or pass pandas.read_json(...) to score()")
    if (layout := find_layout(text, known)) is None:
        raise InputError(f"{path} is empty")
    return Table(layout.header, partial(read_columns, text, layout), layout.separator == ";")


def find_layout(text: str, known: Collection[str]) -> Layout | None:
    """Return the separator and the header that best match the `known` column names, or None if the text is empty."""
    layout = _find_header(text, {plain_name(name) for name in known})
    return layout and layout._replace(row_names=_has_row_names(text, layout))


def first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Return the line number and the cells of each of the text's first lines, except blank lines and comments."""
    lines = enumerate(islice(_lines(text), _MOST_LINES_ABOVE), 1)
    rows = ((k, _cells(line[:_MOST_SCANNED], separator)) for k, line in lines if not _COMMENT.match(line))
    return [(k, cells) for k, cells in rows if cells]


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _cells(line: str, separator: str) -> list[str]:
    """Split one line into cells, without any empty ones at its end. This serves the search for the header."""
    spaced = line.replace("\t", " ").strip() if separator == " " else line
    try:
        cells = next(csv.reader([spaced], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return _trimmed(cells)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [" ".join(cell.lstrip("\ufeff").split()) for cell in cells]  # joined files each bring a byte-order mark
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(text: str, known: set[str]) -> Layout | None:
    """Return the layout whose header line and separator give the most known names.

    A title may hold those names too, so a line is preferred if the rows below it have as many cells.
    """
    head = list(islice(_lines(text), _MOST_LINES_ABOVE))
    candidates = []
    for separator in _SEPARATORS:
        rows = [(k + 1, cells) for k, line in enumerate(head) if (cells := _cells(line[:_MOST_SCANNED], separator))]
        for k, (line, cells) in enumerate(rows):
            matches = len(known.intersection(map(plain_name, cells)))
            has_rows = any(0 <= len(row) - len(cells) <= 1 for _, row in rows[k + 1 : k + 4]) and len(cells) > 1
            is_plain = separator != " " and len(cells) > 1 and not _COMMENT.match(cells[0])
            rank = (min(matches, 2), is_plain, has_rows, matches, -line, len(cells))
            candidates.append((rank, separator, line))
    if not candidates:
        return None
    _, separator, line = max(candidates, key=lambda one: one[0])
    header = _cells(head[line - 1], separator)
    return Layout(separator, header, line) if header else None


def _rows_under(text: str, layout: Layout, above: int) -> Records:
    """The rows of the table, without comments, a rule under the header, or repeats of the header."""
    n_skipped = max(layout.line - above, 0)
    below = "".join(text.split("\n", n_skipped)[n_skipped:])
    rows = records_of(below, layout.separator, above + n_skipped + 1)
    kept = np.ones(len(rows.texts), np.bool_)
    for k in np.flatnonzero(rows.widths < len(layout.header)):
        kept[k] = not _COMMENT.match(rows.texts[k])
    if layout.separator == " " and "# " in below:  # there a comment has as many cells as words
        kept &= [not row.startswith("# ") for row in rows.texts]
    if rows.texts and rows.lines[0] == layout.line + 1 and _RULE.fullmatch(rows.texts[0]):
        kept[0] = False
    if (telling := max(layout.header, key=len)) in below:
        kept &= [telling not in row or _cells(row, layout.separator) != layout.header for row in rows.texts]
    return rows.select(kept)


def _has_row_names(text: str, layout: Layout) -> bool:
    rows = [row for line, row in first_rows(text, layout.separator) if line > layout.line][:5]
    return len(rows) > 2 and all(
        len(cells) == len(layout.header) + 1 and cells[0] == str(k + 1) for k, cells in enumerate(rows)
    )


def read_columns(text: str, layout: Layout, positions: Sequence[int], above: int = 0) -> tuple[list[Column], list[str]]:
    """The columns at `positions`, and warnings. `text` may be a piece of the file, with `above` lines before it."""
    rows, skip = _rows_under(text, layout, above), int(layout.row_names)
    if (wide := rows.widths > len(layout.header) + skip).any():
        raise InputError(
            f"row {rows.lines[wide][0]} has {rows.widths[wide][0]} cells, but the header in row {layout.line} has "
            f"{len(layout.header) + skip}; a cell that holds the separator, such as a decimal comma, needs quotes"
        )
    (openings, opening), *found = rows.cells([0, *(k + skip for k in positions)])
    # A spreadsheet's totals close the table, once each. Repeated, such a word is the name of a condition.
    closing = list(takewhile(lambda code: is_summary(openings[code]), opening[::-1]))
    n_rows = len(opening) - (len(closing) if len(set(closing)) == len(closing) else 0)
    kept = np.arange(len(opening)) < n_rows
    columns = [
        Column(layout.header[k], texts, codes, rows.lines).select(kept)
        for k, (texts, codes) in zip(positions, found, strict=True)
    ]
    return columns, [f"Row {line} was left out, as a summary of the rows above it." for line in rows.lines[n_rows:]]
