"""A text file with one row a spike: CSV and its kin, and NEST's `.gdf` and `.dat`.

The file is read in pieces. NumPy parses a piece that holds nothing but numbers. Any other goes through the reader of
trial tables, which takes cells as people write them and names the row of a bad one.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...sim.checks import MAX_MAGNITUDE, Floats
from ...sim.errors import InputError
from ...sim.io import files
from ...sim.io.spike_file import require_few_enough
from ..tables import cells
from ..tables.table import plain_name
from ..tables.table_file import Layout, find_layout, first_rows, read_columns
from .columns import KNOWN, Roles, find_roles, ms_per_unit, required_roles
from .recording import Hints
from .table import ID_RULE, Labels, Rows, are_ids, joined, times_in_ms, trial_codes, unused_note

MOST_BYTES = 5_000_000_000

_NEST_SUFFIXES = (".gdf", ".dat")
_GIVE_COLUMNS = "name them in order, such as --columns neuron,time_ms"


def rows_in_text(path: Path, hints: Hints, labels: Labels) -> Rows:
    pieces = files.text_pieces(path, MOST_BYTES)
    head = next(pieces, "")
    try:
        return _rows(path, head, pieces, hints, labels)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _rows(path: Path, head: str, pieces: Iterator[str], hints: Hints, labels: Labels) -> Rows:
    if head.lstrip()[:1] in ("{", "["):
        raise InputError("it looks like JSON or a printed list; save it as CSV, with one row a spike")
    if not first_rows(head, " "):  # a thread of NEST that recorded nothing
        return Rows(np.empty(0, np.int32), np.empty(0), None, False, [])
    notes: list[str] = []
    layout, like_nest = None if hints.columns else _named_layout(head), False
    if layout is None:
        layout, like_nest = _unnamed_layout(head, hints, path.suffix.lower() in _NEST_SUFFIXES, notes)
    if like_nest and path.suffix.lower() == ".dat" and hints.time_unit is None and hints.step_ms is None:
        notes.append("A .dat file without a header is taken for NEST's, with times in ms (--time-unit).")
    roles = required_roles(layout.header, _GIVE_COLUMNS)
    if head.startswith("# NEST version") and roles.unused and hints.columns is None:
        raise InputError(
            f"it records {roles.unused[0]:.30}, so it is not from a spike recorder; if it is, give --columns"
        )
    scale = ms_per_unit(roles.unit, "ms" if like_nest else None, hints)
    parts: dict[str, list[Any]] = {role: [] for role in roles.positions}
    notes, above, n_rows = notes + unused_note(roles), 0, 0
    for piece in chain([head], pieces):
        below_header = piece if above else "".join(piece.split("\n", layout.line)[layout.line :])
        if (columns := _plain_columns(below_header, layout, roles, labels)) is None:
            columns = _careful_columns(piece, above, layout, roles, labels, notes)
        for role, values in columns.items():
            parts[role].append(values.astype(np.int32) if role == "neuron" else values)
        above, n_rows = above + piece.count("\n"), n_rows + len(columns["time"])
        require_few_enough(n_rows)
    columns = {role: joined(values) for role, values in parts.items()}
    columns["time"] = _as_saved(columns["time"])
    from_nest = like_nest or plain_name(layout.header[roles.positions["neuron"]]).startswith("sender")
    return Rows(columns["neuron"], times_in_ms(columns, scale, roles, hints), columns.get("trial"), from_nest, notes)


def _named_layout(head: str) -> Layout | None:
    """None unless a header names a neuron and a time. It may be a comment, as from numpy.savetxt."""
    if (layout := find_layout(head, KNOWN)) is None:
        return None
    is_comment, header = layout.header[0].startswith(("#", "%", "//")), layout.header
    if layout.separator == " ":  # a unit in brackets stays with its word
        header = re.split(r" (?![(\[])", " ".join(header).lstrip("#%/ "))
    numbers = _first_numbers(head, layout.line)
    if numbers and len(numbers.header) == len(header):  # the header may have been typed with another separator
        layout = layout._replace(separator=numbers.separator)
    elif is_comment and layout.separator == " ":  # a sentence
        return None
    return layout._replace(header=header) if find_roles(header) else None


def _unnamed_layout(head: str, hints: Hints, nest_suffix: bool, notes: list[str]) -> tuple[Layout, bool]:
    """And whether the file is just as NEST 2 writes it, with times in ms."""
    if (layout := _first_numbers(head, 0)) is None:
        raise InputError("it has no header with neuron and time_ms or time_s, and no row with a neuron and a time")
    rows, width = first_rows(head, layout.separator), len(layout.header)
    if [cell for cell in layout.header if cell] == list(map(str, range(width - (not layout.header[0])))):
        layout = layout._replace(line=layout.line + ("." in head))  # pandas heads its columns with their numbers
    above = [(line, row) for line, row in rows if line <= layout.line]
    while above and len(above[-1][1]) == width and sum(map(_is_number, above[-1][1])) == 1:  # a row with a bad cell
        layout = layout._replace(line=above.pop()[0] - 1)
    if above:
        notes.append(f"The spikes are taken to start under row {above[-1][0]}.")
    if hints.columns is not None:
        if len(hints.columns) != width:
            raise InputError(f"--columns has {len(hints.columns)} names, but row {layout.line + 1} has {width} cells")
        return layout._replace(header=list(hints.columns)), False
    if above and len(above[-1][1]) == width and not any(map(_is_number, above[-1][1])):
        return layout._replace(header=above[-1][1]), False
    if width != 2:
        raise InputError(f"it has {width} columns and no header; {_GIVE_COLUMNS}, with x for one that is not needed")
    pairs = [row for line, row in rows if line > layout.line and len(row) == 2 and all(map(_is_number, row))]
    values = np.array([[cells.as_number(cells.tidy(cell)) for cell in row] for row in pairs]).reshape(-1, 2)
    first, second = are_ids(values).all(axis=0)
    if nest_suffix and first and values[:, 0].all():  # NEST counts from 1, and writes steps without decimals
        return layout._replace(header=["neuron", "time"]), any(re.search("[.,]", time) for _, time in pairs)
    if first == second:
        raise InputError(f"it has no header, and its numbers do not show which column is the neuron; {_GIVE_COLUMNS}")
    return layout._replace(header=["neuron", "time"] if first else ["time", "neuron"]), False


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", cells.tidy(cell)))


def _first_numbers(head: str, below: int) -> Layout | None:
    """The first row of numbers under line `below`, in place of a header, as if on the line above its own."""
    found = []
    for separator in ";\t|, ":
        for line, row in first_rows(head, separator):
            if line > below and sum(map(_is_number, row)) >= (max(len(row), 2) if separator == " " else 2):
                found.append(Layout(separator, row, line - 1))
                break
    return min(found, key=lambda one: one.line, default=None)


def _plain_columns(text: str, layout: Layout, roles: Roles, labels: Labels) -> dict[str, Any] | None:
    """None unless every row is whole and every cell that matters is a valid, plain number."""
    separator, width = layout.separator, len(layout.header)
    if layout.row_names or not text or text.isspace():
        return None
    if separator == ";" and "." not in text:
        text = text.replace(",", ".")
    text = text.replace(separator + "\n", "\n")  # NEST 2 ends each row with a tab
    wanted = sorted(roles.positions.values())
    options: dict[str, Any] = {} if separator == " " else {"delimiter": separator, "usecols": [*wanted]}
    try:
        table = np.loadtxt(io.StringIO(text), comments=None, quotechar='"', ndmin=2, **options)
    except ValueError:
        return None
    if table.shape[1] != width if separator == " " else text.count(separator) != len(table) * (width - 1):
        return None
    columns: dict[str, Any] = {
        role: table[:, k if separator == " " else wanted.index(k)].copy() for role, k in roles.positions.items()
    }
    if not (np.abs(table) <= MAX_MAGNITUDE).all() or not are_ids(columns["neuron"]).all():
        return None
    return columns | ({"trial": trial_codes(columns["trial"], labels)} if "trial" in columns else {})


def _careful_columns(
    text: str, above: int, layout: Layout, roles: Roles, labels: Labels, notes: list[str]
) -> dict[str, Any]:
    found, warnings = read_columns(text, layout, list(roles.positions.values()), above)
    notes += warnings
    columns = dict(zip(roles.positions, found, strict=True))
    neuron = columns["neuron"]
    has_id = np.array([not np.isnan(cells.as_number(cells.tidy(one))) for one in neuron.texts], np.bool_)[neuron.codes]
    timed = ~cells.is_among(columns["time"], cells.NO_NUMBER)
    if not (kept := has_id | timed).all():
        notes.append(f"Row {neuron.rows[~kept][0]} has neither neuron nor time. Such rows are left out.")
    columns, timed = {role: one.select(kept) for role, one in columns.items()}, timed[kept]
    values: dict[str, Any] = {"neuron": cells.numbers(columns["neuron"])}
    if (bad := ~are_ids(values["neuron"])).any():
        raise columns["neuron"].complaint(bad, f"but must be {ID_RULE}")
    for role in {"time", "offset"}.intersection(columns):
        values[role] = np.full(len(timed), np.nan)
        values[role][timed] = cells.numbers(columns[role].select(timed), layout.separator == ";")
    if "trial" in columns:
        values["trial"] = cells.labels(columns["trial"], labels).astype(np.int32)
        if (bad := values["trial"] < 0).any():
            raise columns["trial"].complaint(bad, "but every spike needs a trial")
    return values


def _as_saved(times: Floats) -> Any:
    """Times that were float32, and were written with all their digits, get that type and its rounding back."""
    single = times.astype(np.float32)
    return single if np.array_equal(single, times, equal_nan=True) and (single * 1024 % 1 > 0).any() else times
