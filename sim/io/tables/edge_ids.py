"""The two ends of the synapses in a list: neurons that are numbered from some first id, or that have names."""

from typing import NamedTuple

import numpy as np

from ... import checks
from ...checks import Floats, Indices
from ...errors import InputError
from . import cells
from .reading import Shape
from .table import Column


class Ends(NamedTuple):
    """The column and the row of each synapse in a matrix of `shape`."""

    source: Indices
    target: Indices
    shape: tuple[int, int]
    source_names: list[str] | None = None
    """The neurons' names, if the list has names, in the order of their first appearance."""
    target_names: list[str] | None = None


def ends_of(source: Column, target: Column, shape: Shape, first_id: tuple[int, int] | None, is_from_nest: bool) -> Ends:
    if first_id is None and _are_names([*source.texts, *target.texts]):
        return _named(source, target, shape)
    ids = cells.numbers(source), cells.numbers(target)
    sizes = (shape.n, shape.n_rows) if shape.kind == "matrix" else (checks.MAX_SPARSE_NEURONS,) * 2
    firsts = first_id or (_first_id(*ids, shape, is_from_nest),) * 2
    for column, own, first, size in zip((source, target), ids, firsts, sizes, strict=True):
        if (bad := (own < first) | (own >= first + size) | (own % 1 != 0)).any():
            advice = f"; if its ids begin elsewhere, {_advice(*ids, shape)}" if shape.kind == "matrix" else ""
            raise column.complaint(bad, f"but must be a whole number from {first} to {first + size - 1}{advice}")
    sources, targets = ((own - first).astype(np.int64) for own, first in zip(ids, firsts, strict=True))
    if shape.kind == "square":
        sizes = (int(max(sources.max(), targets.max())) + 1,) * 2
    return Ends(sources, targets, (sizes[1], sizes[0]))


def _first_id(sources: Floats, targets: Floats, shape: Shape, is_from_nest: bool) -> int:
    lowest = min(sources.min(), targets.min())
    if lowest <= 0:
        return 0
    if shape.kind == "square" and is_from_nest and lowest == 1:
        return 1
    spans = [(own.min(), own.max()) for own in (sources, targets)]
    if shape.kind == "matrix" and spans == [(1, shape.n), (1, shape.n_rows)]:
        return 1
    raise InputError(
        "it lists no synapse of neuron 0, so its neurons could be counted from 0 or from 1; "
        + _advice(sources, targets, shape)
    )


def _advice(sources: Floats, targets: Floats, shape: Shape) -> str:
    if shape.kind == "square":
        return f"give the id of the first neuron, such as first_id = {min(sources.min(), targets.min()):.0f}"
    example = f"[{sources.min():.0f}, {targets.min():.0f}]"
    return f"give the ids of the first source and the first target, such as first_id = {example}"


def _are_names(texts: list[str]) -> bool:
    """Whether the ends of the synapses are given as names, and not as indices.

    A few words among numbers count as mistakes. A connectome's ids count as names, since they are far too large to be
    indices.
    """
    values = np.array([cells.as_number(cells.tidy(text)) for text in texts])
    if np.isnan(values).any():
        return bool(np.isnan(values).mean() > 0.5)
    return bool(values.min() > 1 and values.max() > checks.MAX_SPARSE_NEURONS)


def _named(source: Column, target: Column, shape: Shape) -> Ends:
    for column in (source, target):
        if (bad := cells.is_among(column, cells.NO_LABEL)).any():
            raise column.complaint(bad, "but must name a neuron")
        is_rounded = [cells.is_number(text) and not text.strip().isdecimal() for text in column.texts]
        if (bad := np.array(is_rounded)[column.codes]).any():
            raise column.complaint(bad, "which may be a rounded id; save the ids as text, with all their digits")
    names = [np.array([text.strip() for text in one.texts], object)[one.codes] for one in (source, target)]
    if shape.kind == "square":
        places, every = _places(np.column_stack(names).ravel())
        return Ends(places[0::2], places[1::2], (len(every), len(every)), every, every)
    (sources, source_names), (targets, target_names) = map(_places, names)
    return Ends(sources, targets, (len(target_names), len(source_names)), source_names, target_names)


def _places(names: Floats) -> tuple[Indices, list[str]]:
    import pandas as pd  # slow to import

    places, distinct = pd.factorize(names)
    checks.require_sparse_size("it", len(distinct), 0)
    spellings: dict[str, str] = {}
    for name in distinct:
        if (other := spellings.setdefault(cells.tidy(name), name)) != name:
            raise InputError(f"it has both {other!r:.40} and {name!r:.40}; spell one neuron one way, or rename one")
    return places, list(distinct)
