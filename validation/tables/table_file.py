"""A text file of trials -> a table. The header and the separator are found from the names of known columns."""

import csv
import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...sim.errors import InputError
from ...sim.io import files
from .table import MOST_ROWS, Column, Table, plain_name

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_LINES_ABOVE = 200
_MOST_SCANNED = 20_000
"""The characters of a line that are searched for known names."""
_SUMMARY = re.compile(r"\s*((grand |sub)?totals?|sum|mean|average|median):?\s*", re.IGNORECASE)
_RULE = re.compile(r"[-=:+ ]*")
_COMMENT = re.compile(r"\s*(#(?!N/A)|//)")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    line: int
    """The header's line, from 1."""
    row_names: bool = False
    """R's write.table numbers the rows in a column that has no heading."""


def table_in_file(path: Path, known: Collection[str]) -> Table:
    """`known` are the names that the header may hold. Rows are named by their line in the file."""
    text = files.read_text(path)
    if (n_lines := text.count("\n")) > MOST_ROWS:
        raise InputError(f"{path} has {n_lines:,} lines, but the limit is {MOST_ROWS:,}")
    if text.lstrip()[:2] in ('{"', "[{", "[\n", "{\n"):
        raise InputError(f"{path} looks like JSON; save it as CSV, or pass pandas.read_json(...) to score()")
    if (layout := find_layout(text, known)) is None:
        raise InputError(f"{path} is empty")
    return Table(layout.header, partial(read_columns, text, layout), layout.separator == ";")


def find_layout(text: str, known: Collection[str]) -> Layout | None:
    """None if there is no text."""
    with _long_cells_allowed():
        layout = _find_header(text, {plain_name(name) for name in known})
        return layout and layout._replace(row_names=_has_row_names(text, layout))


def first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """The lines among which a table may start, by number, in cells. Blank ones and comments are left out."""
    lines = enumerate(islice(_lines(text), _MOST_LINES_ABOVE), 1)
    rows = ((k, _cells(line[:_MOST_SCANNED], separator)) for k, line in lines if not _COMMENT.match(line))
    return [(k, cells) for k, cells in rows if cells]


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _spaced(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([_spaced(line, separator)], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return _trimmed(cells)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [" ".join(cell.split()) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(text: str, known: set[str]) -> Layout | None:
    """The line and separator that give the most known names. A title may hold them too, but has no rows to match."""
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


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """A language model's prompt may exceed the csv module's limit, which is global."""
    before = csv.field_size_limit(files.MAX_TEXT_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(text: str, layout: Layout, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header with their first lines, but for blank ones, comments and the header again."""
    start = max(layout.line, above)
    lines: Iterator[str] = islice(_lines(text), start - above, None)
    if layout.separator == " ":
        lines = (_spaced(line, " ") for line in lines)
    elif '"' in text:  # the strict reader takes no spaces after a closing quote
        padding = re.compile(rf'" +(?={re.escape(layout.separator)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    end, first, width = start, layout.header[0], len(layout.header)
    try:
        for cells in reader:
            line, end = end + 1, start + reader.line_num
            if not any(cells) or (len(cells) < width and _COMMENT.match(cells[0])):
                continue
            if line == layout.line + 1 and all(_RULE.fullmatch(cell) for cell in cells):
                continue
            if cells[0].strip() != first or _trimmed(cells) != layout.header:
                yield line, cells
    except csv.Error:
        raise InputError(
            f'row {end + 1} has a quotation mark that is not closed; inside quotes, write " as ""'
        ) from None


def _has_row_names(text: str, layout: Layout) -> bool:
    try:
        rows = [_trimmed(cells) for _, cells in islice(_records(text, layout), 5)]
    except InputError:  # reported when the rows are read
        return False
    return len(rows) > 2 and all(
        len(cells) == len(layout.header) + 1 and cells[0] == str(k + 1) for k, cells in enumerate(rows)
    )


def read_columns(text: str, layout: Layout, positions: Sequence[int], above: int = 0) -> tuple[list[Column], list[str]]:
    """The columns at `positions`, and warnings. `text` may be a piece of the file, with `above` lines before it."""
    lines, summaries = array("i"), []
    with _long_cells_allowed():
        skip = int(layout.row_names)
        width = len(layout.header) + skip
        parts: list[tuple[int, dict[str, int], array[int]]] = [(k + skip, {}, array("i")) for k in positions]
        for line, cells in _records(text, layout, above):
            if len(cells) > width and len(_trimmed(cells)) > width:
                raise InputError(
                    f"row {line} has {len(_trimmed(cells))} cells, but the header in row {layout.line} has {width}; "
                    "a cell that holds the separator, such as a decimal comma, needs quotes"
                )
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            if _SUMMARY.fullmatch(cells[0]):
                summaries.append(cells[0])
            elif summaries:
                summaries.clear()
            lines.append(line)
            for position, seen, codes in parts:
                codes.append(seen.setdefault(cells[position], len(seen)))
    # A spreadsheet's totals close the table, once each. Repeated, such a word is the name of a condition.
    n_trials = len(lines) - (len(summaries) if len(set(summaries)) == len(summaries) else 0)
    rows, kept = np.asarray(lines), np.arange(len(lines)) < n_trials
    columns = [
        Column(layout.header[position - skip], list(seen), np.asarray(codes), rows).select(kept)
        for position, seen, codes in parts
    ]
    return columns, [f"Row {line} was left out, as a summary of the rows above it." for line in lines[n_trials:]]
