"""Reads a text file with one row a spike: CSV and similar tables, and NEST's `.gdf` and `.dat`.

The file is read in pieces. A piece that holds only numbers is parsed directly. Any other is read cell by cell, which
accepts cells as people write them and names the row of a bad one.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import MAX_MAGNITUDE, Floats, Indices
from ....sim.errors import InputError
from ....sim.io import files
from ....sim.io.spike_file import MOST_NEURONS, require_few_enough
from ....sim.io.tables import cells
from ....sim.io.tables.layout import Layout, find_layout, first_rows, read_columns
from ....sim.io.tables.records import plain_numbers
from ....sim.io.tables.table import Column, plain_name
from ..columns import KNOWN, find_roles, ms_per_unit, required_roles
from ..labels import NAMING_ROLES, Labels, require_no_split
from ..recording import Hints, Ids
from ..table import ID_RULE, Rows, are_ids, joined, times_in_ms, unused_note

MOST_BYTES = 5_000_000_000

_NEST_SUFFIXES = (".gdf", ".dat")
_PYNN_HEADER = 2000
_PYNN_LABEL = re.compile(r"(?m)^# *label *= *(?!population\d+$)(\S.*)")
_GIVE_COLUMNS = "name them in order, such as --columns neuron,time_ms"


class NoSpikeFile(InputError):
    """The file is from one of NEST's other recorders, and holds no spikes."""


def rows_in_text(path: Path, hints: Hints, labels: Labels) -> Rows:
    pieces = files.text_pieces(path, MOST_BYTES)
    head = next(pieces, "")
    try:
        return _rows(path, head, pieces, hints, labels)
    except InputError as error:
        raise type(error)(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _rows(path: Path, head: str, pieces: Iterator[str], hints: Hints, labels: Labels) -> Rows:
    if head.lstrip()[:1] in ("{", "["):
        raise InputError("it looks like JSON or a printed list; save it as CSV, with one row a spike")
    if not first_rows(head, " "):  # a thread of NEST that recorded nothing
        return Rows(np.empty(0, np.int32), np.empty(0))
    notes: list[str] = []
    recorded, like_nest = _recorded_by_pynn(head), False
    if recorded is not None:
        hints = replace(hints, columns=hints.columns or ("time_ms", "neuron"))
    layout = None if hints.columns else _named_layout(head)
    if layout is None:
        layout, like_nest = _unnamed_layout(head, hints, path.suffix.lower() in _NEST_SUFFIXES, notes)
    if like_nest and path.suffix.lower() == ".dat" and hints.time_unit is None and hints.step_ms is None:
        notes.append("A .dat file without a header is taken for NEST's, with times in ms (--time-unit).")
    roles = required_roles(layout.header, _GIVE_COLUMNS)
    if head.startswith("# NEST version") and roles.unused and hints.columns is None:
        recorded_name = next(iter(roles.unused.values()))
        raise NoSpikeFile(
            f"it records {recorded_name:.30}, so it is not from a spike recorder; if it is, give --columns"
        )
    is_in_ms = like_nest or roles.is_sonata or (roles.is_of_nest_events and bool(re.search(r"\d\.\d", head)))
    scale = ms_per_unit(roles.unit, "ms" if is_in_ms else None, hints)
    parts: dict[str, list[Any]] = {role: [] for role in roles.positions}
    unused: dict[int, list[Ids]] = {k: [] for k in roles.unused}
    notes, above, n_rows, levels = notes + unused_note(roles), 0, 0, Labels()
    for piece in chain([head], pieces):
        below_header = piece if above else "".join(piece.split("\n", layout.line)[layout.line :])
        positions = roles.positions | {str(k): k for k in unused}
        if (columns := _plain_columns(below_header, layout, positions, labels)) is None:
            columns = _careful_columns(piece, above, layout, positions, labels, notes)
        for role in parts:
            parts[role].append(columns[role].astype(np.int32) if role == "neuron" else columns[role])
        for k in list(unused):
            unused[k].append(levels.codes(str(k), columns[str(k)]))
            if not levels.has_few_levels(str(k)):
                del unused[k]
        above, n_rows = above + piece.count("\n"), n_rows + len(columns["time"])
        require_few_enough(n_rows)
    columns = {role: joined(values) for role, values in parts.items()}
    require_no_split(columns, {roles.unused[k]: joined(codes) for k, codes in unused.items()})
    columns["time"] = _as_saved(columns["time"])
    from_nest = like_nest or plain_name(layout.header[roles.positions["neuron"]]).startswith("sender")
    first_id = 1 if from_nest else 0 if roles.is_sonata or recorded is not None else None
    named = {role: columns[role] for role in NAMING_ROLES if role in columns}
    time_ms = times_in_ms(columns, scale, roles, hints)
    if recorded is not None and not named and (label := _PYNN_LABEL.search(head[:_PYNN_HEADER])):
        code = labels.codes("population", np.array([label[1].strip()]))
        named, recorded_in = {"population": code.repeat(len(time_ms))}, code.repeat(len(recorded))
        return Rows(columns["neuron"], time_ms, named, first_id, notes, recorded, recorded_in, True)
    return Rows(columns["neuron"], time_ms, named, first_id, notes, recorded, counts_by_population=roles.is_sonata)


def _recorded_by_pynn(head: str) -> Ids | None:
    """Return the recorded neurons that a PyNN header lists, or None if the file has no such header.

    Each row of such a file has a time in ms, and then a neuron's index in its population.
    """
    header = dict(re.findall(r"(?m)^# *(\w+) *= *(\S+)", head[:_PYNN_HEADER]))
    if not header.keys() >= {"variable", "first_index"} or not header.keys() & {"last_index", "n", "size"}:
        return None
    if header["variable"] != "spikes":
        raise InputError(f"it is PyNN's record of {header['variable']:.30}, and not of spikes")
    first = cells.as_number(header["first_index"])
    checks.require("first_index", first, are_ids(np.array(first)), ID_RULE)
    last = cells.as_number(header.get("last_index", ""))
    has_range = "last_index" in header and "size" not in header  # beside a size, last_index is one past the last
    n = last - first + 1 if has_range else cells.as_number(header.get("size") or header["n"])
    checks.require("the header's number of neurons", n, 0 < n <= MOST_NEURONS, f"from 1 to {MOST_NEURONS:,}")
    return np.arange(int(first), int(first + n))


def _named_layout(head: str) -> Layout | None:
    """Return the layout if a header names a neuron and a time, or else None. The header may be a comment line."""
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
    """Find the layout of a file that has no known header, or whose columns the user has named.

    Also return whether the file is just as NEST 2 writes it, with times in ms.
    """
    if (layout := _first_numbers(head, 0)) is None:
        raise InputError("it has no header with neuron and time_ms or time_s, and no row with a neuron and a time")
    rows, width = first_rows(head, layout.separator), len(layout.header)
    if [cell for cell in layout.header if cell] == list(map(str, range(width - (not layout.header[0])))):
        layout = layout._replace(line=layout.line + ("." in head))  # pandas heads its columns with their numbers
    above = [(line, row) for line, row in rows if line <= layout.line]
    while (
        above and len(above[-1][1]) == width and sum(map(cells.is_number, above[-1][1])) == 1
    ):  # a row with a bad cell
        layout = layout._replace(line=above.pop()[0] - 1)
    if above:
        notes.append(f"The spikes are taken to start under row {above[-1][0]}.")
    if hints.columns is not None:
        if len(hints.columns) != width:
            raise InputError(f"--columns has {len(hints.columns)} names, but row {layout.line + 1} has {width} cells")
        return layout._replace(header=list(hints.columns)), False
    if above and len(above[-1][1]) == width and not any(map(cells.is_number, above[-1][1])):
        return layout._replace(header=above[-1][1]), False
    if width != 2:
        raise InputError(f"it has {width} columns and no header; {_GIVE_COLUMNS}, with x for one that is not needed")
    pairs = [row for line, row in rows if line > layout.line and len(row) == 2 and all(map(cells.is_number, row))]
    values = np.array([[cells.as_number(cells.tidy(cell)) for cell in row] for row in pairs]).reshape(-1, 2)
    first, second = are_ids(values).all(axis=0)
    if nest_suffix and first and values[:, 0].all():  # NEST counts from 1, and writes steps without decimals
        return layout._replace(header=["neuron", "time"]), any(re.search("[.,]", time) for _, time in pairs)
    if first == second:
        raise InputError(f"it has no header, and its numbers do not show which column is the neuron; {_GIVE_COLUMNS}")
    return layout._replace(header=["neuron", "time"] if first else ["time", "neuron"]), False


def _first_numbers(head: str, below: int) -> Layout | None:
    """Return the layout that the first row of numbers under line `below` implies, or None if there is no such row.

    That row stands in for the header. The layout's `line` is the one above it, so that the row is still read as data.
    """
    found = []
    for separator in ";\t|, ":
        for line, row in first_rows(head, separator):
            if line > below and sum(map(cells.is_number, row)) >= (max(len(row), 2) if separator == " " else 2):
                found.append(Layout(separator, row, line - 1))
                break
    return min(found, key=lambda one: one.line, default=None)


def _plain_columns(text: str, layout: Layout, positions: dict[str, int], labels: Labels) -> dict[str, Any] | None:
    """Parse a piece of the file quickly. Return None unless every row is whole and every needed cell a valid number."""
    if layout.row_names or not text or text.isspace():
        return None
    if (found := plain_numbers(text, layout.separator, len(layout.header), list(positions.values()))) is None:
        return None
    columns = {role: values.astype(np.float64) for role, values in zip(positions, found, strict=True)}
    if (np.abs(columns["time"]) > MAX_MAGNITUDE).any() or not are_ids(columns["neuron"]).all():
        return None
    return columns | {role: labels.codes(role, columns[role]) for role in NAMING_ROLES if role in columns}


def _careful_columns(
    text: str, above: int, layout: Layout, positions: dict[str, int], labels: Labels, notes: list[str]
) -> dict[str, Any]:
    found, warnings = read_columns(text, layout, list(positions.values()), above)
    notes += warnings
    columns = dict(zip(positions, found, strict=True))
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
    for role in (role for role in NAMING_ROLES if role in columns):
        values[role] = (_names if role == "population" else cells.labels)(columns[role], labels[role]).astype(np.int32)
        if (bad := values[role] < 0).any():
            raise columns[role].complaint(bad, f"but every spike needs a {role}")
    return values | {key: _levels(column) for key, column in columns.items() if key not in values}


def _levels(column: Column) -> Any:
    """Return an unused column's values: as numbers if it has nothing else, so that all pieces of the file agree."""
    numbers = cells.plain_numbers(column.texts)
    return (np.array([text.strip() for text in column.texts], str) if numbers is None else numbers)[column.codes]


def _names(column: Column, known: dict[Any, int]) -> Indices:
    """Number the names like `cells.labels`, but keep their letter case."""
    names = (cells.as_number(text) if cells.is_number(text) else text for text in map(str.strip, column.texts))
    return np.array([-1 if name == "" else known.setdefault(name, len(known)) for name in names], np.intp)[column.codes]


def _as_saved(times: Floats) -> Floats:
    """Return the times as float32 if they seem to have been written from it, so that `in_ms` allows for rounding."""
    single = times.astype(np.float32)
    return single if np.array_equal(single, times, equal_nan=True) and (single * 1024 % 1 > 0).any() else times
