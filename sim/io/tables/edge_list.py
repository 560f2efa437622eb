"""Weights as a table with one row a synapse."""

from typing import Any

import numpy as np
from scipy import sparse

from ... import checks
from ...errors import InputError
from . import cells
from .array_labels import Shape
from .layout import find_layout, read_columns
from .table import find_column, plain_name

_NAMES = {
    "source": ("pre", "source", "from", "src", "presynaptic", "pre_id", "source_id", "source_node_id", "i"),
    "target": ("post", "target", "to", "dst", "tgt", "postsynaptic", "post_id", "target_id", "target_node_id", "j"),
    "weight": ("weight", "weights", "w", "weight_mv", "psp_mv", "weight_pa", "weight_ns", "syn_weight"),
}
_HEAD = 20_000
"""The characters in which the header is looked for."""


def edge_list(text: str, shape: Shape) -> tuple[Any, list[str]] | None:
    """The sparse `[target, source]` matrix and what was skipped. None unless a header names such columns."""
    if (layout := find_layout(text[:_HEAD], [name for names in _NAMES.values() for name in names])) is None:
        return None
    header = [name.lstrip("# ") for name in layout.header if name != "#"]
    found = ([k for name in names if (k := find_column(header, name)) is not None] for names in _NAMES.values())
    if len(positions := [own[0] for own in found if own]) < len(_NAMES):
        return None
    unused = [name for k, name in enumerate(header) if k not in positions and name]
    for name in (name for name in unused if plain_name(name).startswith("delay")):
        raise InputError(f"it has a column {name}, but delays are set by delay_ms and delay_sd_ms; remove the column")
    columns, skipped = read_columns(text, layout._replace(header=header), positions)
    source, target, weight = (cells.numbers(column, layout.separator == ";") for column in columns)
    n_targets, n_sources = (shape.n_rows, shape.n) if shape.kind == "matrix" else (checks.MAX_SPARSE_NEURONS,) * 2
    for column, ids, size in ((columns[0], source, n_sources), (columns[1], target, n_targets)):
        if (bad := (ids < 0) | (ids >= size) | (ids % 1 != 0)).any():
            raise column.complaint(bad, f"but must be a whole number from 0 to {size - 1}")
    if not len(weight) or (source.all() and target.all()):
        raise InputError(
            "it lists no synapse of neuron 0, so its neurons could be counted from 0 or from 1; count them from 0, "
            "and give neuron 0 a row with weight 0 if it has no synapse"
        )
    if shape.kind == "square":
        n_targets = n_sources = int(max(source.max(), target.max())) + 1
    matrix = sparse.csr_array((weight, (target.astype(np.int64), source.astype(np.int64))), (n_targets, n_sources))
    skipped += [f"the column {name}" for name in unused]
    if matrix.nnz < len(weight):
        skipped.append("nothing, but the weights of a pair that is listed twice are added")
    return matrix, skipped
