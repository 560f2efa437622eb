"""Weights as a table with one row a synapse: a connectome, or a list that NEST, PyNN or SONATA's tools saved."""

import re
from typing import Any

from scipy import sparse

from ...errors import InputError
from ...orientation import SOURCE, TARGET, end_named
from ...units import MV, unit_in_heading
from . import cells, edge_ids
from .edge_columns import COUNTS, further_columns
from .layout import Layout, find_layout, first_rows, read_columns
from .reading import ListOptions, Reading, Shape
from .table import plain_name

_LETTERS = {SOURCE: "i", TARGET: "j"}
"""The letters by which Brian2 and PyNN call the two ends of a synapse."""
_WEIGHTS = ("weight", "weights", "w", "synweight", "synapticweight", "psp", "psc", "strength", "efficacy", "amplitude")
_KNOWN = (
    *("pre", "source", "from", "src", "presynaptic", "pre_id", "source_id", "source_node_id", "pre_neuron", "i"),
    *("post", "target", "to", "dst", "tgt", "postsynaptic", "post_id", "target_id", "target_node_id", "post_neuron"),
    *("j", "pre_root_id", "post_root_id", "bodyid_pre", "bodyid_post", "weight_mv", "psp_mv", "weight_pa", "weight_ns"),
    *_WEIGHTS,
)
"""The column names by which the header is found: it is the line with the most of them."""
_HEAD = 20_000
"""The number of characters at the start of a file in which the header is looked for."""
_PYNN_HEADER = re.compile(r"(?m)^# *columns *= *[\[(](.*)[\])] *$")


def edge_list(text: str, shape: Shape, options: ListOptions) -> Reading | None:
    """Read a list of synapses as a sparse `[target, source]` matrix, or return None if the text is no such list.

    A list is known by a header that names a source and a target.
    """
    pynn = _PYNN_HEADER.search(text[:_HEAD])
    if (layout := _pynns_layout(text, pynn) if pynn else _layout(text)) is None:
        return None
    if (positions := _positions(layout, text)) is None:
        return None
    ignored = set(map(plain_name, options.ignore_columns))
    others = [k for k, name in enumerate(layout.header) if k not in positions and plain_name(name) not in ignored]
    (source, target, weights, *further), notes = read_columns(text, layout, [*positions, *others])
    if not len(weights.codes):
        raise InputError("it lists no synapse; give a pair of neurons the weight 0")
    found = further_columns(cells.numbers(weights, layout.separator == ";"), further, layout.separator == ";")
    if pynn and options.first_id is None:
        options = options._replace(first_id=(0, 0))
    is_from_nest = {"source", "target", "weight", "delay"} <= set(map(plain_name, layout.header))
    ends = edge_ids.ends_of(source, target, shape, options.first_id, is_from_nest)
    matrix = sparse.csr_array((found.weights, (ends.target, ends.source)), ends.shape)
    notes += [f"The column {name} was skipped." for name in found.skipped]
    if matrix.nnz < len(found.weights):
        notes.append("Some pairs are listed twice or more, and their weights were added.")
    return Reading(
        matrix,
        notes,
        ends.target_names,
        ends.source_names,
        headings=[weights.name, *found.units],
        titles=text[:_HEAD].split("\n")[: layout.line - 1],
        delay_ms=found.delay_ms,
        is_from_pynn=bool(pynn),
    )


def _layout(text: str) -> Layout | None:
    if (layout := find_layout(text[:_HEAD], _KNOWN)) is None:
        return None
    header = layout.header
    if layout.separator == " ":  # a unit in brackets stays with its word, and NEST prints "synapse model"
        header = re.split(r" (?![(\[]|model\b)", " ".join(header).lstrip("#% "))
    return _with_separator_of_rows(layout._replace(header=[name.lstrip("#% ") for name in header]), text)


def _pynns_layout(text: str, header: re.Match[str]) -> Layout:
    """Return the layout of a file from PyNN, whose header is a Python list in a comment that others may follow."""
    names = [name.strip(" '\"") for name in header[1].split(",")]
    if len(names) > 4 and all(len(name) == 1 for name in names):  # it spells out the attribute's name
        raise InputError("it is PyNN's matrix, whose rows are the sources; save the projection with format='list'")
    comments = re.match(r"(?:[ \t]*(?:#.*)?\n)*", text[:_HEAD])
    line = max(text.count("\n", 0, header.end()) + 1, comments[0].count("\n") if comments else 0)
    return _with_separator_of_rows(Layout(" ", names, line), text)


def _with_separator_of_rows(layout: Layout, text: str) -> Layout:
    """Return the layout with the separator that the rows use, since a header in a comment may have another."""
    for separator in (layout.separator, ",", ";", " "):
        below = [row for line, row in first_rows(text[:_HEAD], separator) if line > layout.line]
        if not below or len(below[0]) >= min(len(layout.header), 3):
            return layout._replace(separator=separator)
    return layout


def _is_weight(heading: str) -> bool:
    word = plain_name(heading)
    unit = unit_in_heading(heading, MV)
    return word in _WEIGHTS or (
        unit is not None and word.removesuffix(unit.symbol.lower()).removesuffix("in") in _WEIGHTS
    )


def _positions(layout: Layout, text: str) -> list[int] | None:
    """Return the positions of the source, target and weight columns, or None if the table is no list of synapses."""
    header, ends = layout.header, []
    for end, letter in _LETTERS.items():
        found = [k for k, name in enumerate(header) if end_named(name) == end]
        ends.append(found or [k for k, name in enumerate(header) if plain_name(name) == letter])
    weights = [k for k, name in enumerate(header) if _is_weight(name)]
    if not all(ends) or (not weights and _is_matrix(layout, text)):
        return None
    if not weights:
        raise InputError(
            f"it lists synapses, but none of its columns {', '.join(header[:8])} is their weight; add a column weight, "
            "or give that name to the one that is"
        )
    return [found[0] for found in (*ends, weights)]


def _is_matrix(layout: Layout, text: str) -> bool:
    """Whether the table is a matrix whose neurons happen to have names such as pre and post, or i, j and k."""
    words: set[Any] = set(map(plain_name, layout.header))
    if words & set(COUNTS):
        return False
    labels = {plain_name(row[0]) for line, row in first_rows(text[:_HEAD], layout.separator) if line > layout.line}
    return len(words) < 3 or "i" in words or labels <= words
