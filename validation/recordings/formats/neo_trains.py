"""Neo's spike trains, segments and blocks, and the annotations with which PyNN tells whose spikes they are."""

import re
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....sim import checks
from ....sim.errors import InputError
from ..recording import RecordedTrial, in_ms
from .parts import Part, is_a, shared_time


def are_trains(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or is_a(value, "neo", "SpikeTrainList")
    return is_list and len(value) > 0 and all(is_a(one, "neo", "SpikeTrain") for one in value)


def is_population(value: Any) -> bool:
    """Whether `value` is a Neo block, segment or list of trains, and so can hold a population's spikes."""
    return is_a(value, "neo", "Block") or is_a(value, "neo", "Segment") or are_trains(value)


def trials_of(source: Any, notes: list[str]) -> list[list[Part]]:
    """Return the parts of each trial. A block has one trial for each segment, and anything else is one trial."""
    if is_a(source, "neo", "Block"):
        if not len(source.segments):
            raise InputError("the Neo Block has no segment")
        return [_parts(segment.spiketrains, notes) for segment in source.segments]
    if is_a(source, "neo", "Segment"):
        return [_parts(source.spiketrains, notes)]
    return [_parts(source if are_trains(source) else [source], notes)]


def _parts(trains: Any, notes: list[str]) -> list[Part]:
    if not len(trains):
        raise InputError("a Neo Segment has no spike trains")
    by_population: dict[str | None, list[Any]] = {}
    for train in trains:
        name = train.annotations.get("source_population")
        by_population.setdefault(None if name is None else str(name), []).append(train)
    return [_part(own, name, notes) for name, own in by_population.items()]


def _part(trains: list[Any], population: str | None, notes: list[str]) -> Part:
    starts_ms, ends_ms = [_edge_ms(train.t_start) for train in trains], [_edge_ms(train.t_stop) for train in trains]
    time_ms = np.concatenate([in_ms(train.magnitude, float(train.units.rescale("ms"))) for train in trains])
    checks.require_finite("the trains' times", time_ms)
    indices = _indices(trains)
    neuron = np.repeat(indices, [len(train) for train in trains])
    spikes = RecordedTrial(neuron, time_ms, *shared_time(starts_ms, ends_ms, notes))
    if population is None:
        return Part(spikes, np.sort(indices))
    cell = trains[0].annotations.get("channel_id")
    return Part(
        spikes,
        np.sort(indices),
        population,
        is_named=not re.fullmatch(r"population\d+", population),
        size=_size(trains[0], population, int(indices.max())),
        first_cell=int(cell) - int(indices[0]) if isinstance(cell, Integral) else None,
    )


def _edge_ms(edge: Any) -> float:
    """Convert a train's start or stop to ms. It may be float32, so it is read from its shortest decimal form."""
    return float(str(edge.magnitude[()])) * float(edge.units.rescale("ms"))


def _indices(trains: list[Any]) -> NDArray[np.int32]:
    """Return each train's neuron: the index in the population that PyNN notes on it, or else its place in the list."""
    if all("source_index" in train.annotations for train in trains):
        indices = [checks.whole_number("source_index", train.annotations["source_index"], 0) for train in trains]
        if len(set(indices)) == len(indices):
            return np.array(indices, np.int32)
    return np.arange(len(trains), dtype=np.int32)


def _size(train: Any, population: str, highest_index: int) -> int | None:
    """Return the population's size, which PyNN notes on a block that holds one population, or None if it is unknown."""
    block = getattr(train.segment, "block", None)
    notes = {} if block is None else block.annotations
    size = notes.get("size")
    is_stated = notes.get("label") == population and isinstance(size, Integral)
    return int(notes["size"]) if is_stated and notes["size"] > highest_index else None
