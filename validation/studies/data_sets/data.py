"""Stimuli and their labels, from files or arrays, checked against a model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ....sim.io import archive
from ....sim.io.array_file import read_array
from ....sim.io.tables.array_order import numbering
from ....sim.io.tables.cells import tidy
from ....sim.io.tables.reading import Reading, Shape
from ....sim.model import Model, Source
from ....sim.model.part import dense
from ....sim.model.stimuli import under_stimuli

MOST_STIMULI = 100_000
_HIGHEST_PIXEL = 1.0


def given_array(name: str, key: str, values: Any, shape: Shape) -> tuple[str, Reading]:
    """Read an array or a file's path, and return a name for it in messages and its numbers in the unit of `key`."""
    reading = Reading(values)
    if isinstance(values, str | os.PathLike):
        name, reading = f"{name} in {values}", read_array(Path(values), shape, key)
    with archive.naming(name):
        return name, reading._replace(array=checks.real_array(key, dense(reading.array)))


def stimuli_and_labels(stimuli: Any, labels: Any, width: int | None, n_classes: int) -> tuple[Floats, Indices | None]:
    """Read and check the stimuli and their labels.

    Return the rates `[stimulus, train]` in Hz, and the label of each stimulus, or None if no labels are given. If
    `width` is given, there must be that many trains.
    """
    name, reading = given_array("the stimuli", "rate_hz", stimuli, Shape("rows", width) if width else Shape("any"))
    rate_hz = checked_rates(name, reading.array, width)
    return rate_hz, None if labels is None else _labels(labels, len(rate_hz), reading.rows, n_classes)


def checked_rates(name: str, rate_hz: Floats, width: int | None) -> Floats:
    rate_hz = rate_hz[:, None] if rate_hz.ndim == 1 and width == 1 else np.atleast_2d(rate_hz)
    if rate_hz.ndim != 2 or not rate_hz.size or rate_hz.shape[1] != (width or rate_hz.shape[1]):
        wanted = f"{width} columns, one for each train of the model's sources" if width else "one column an input"
        raise InputError(f"{name} have shape {rate_hz.shape}, but need one row a stimulus and {wanted}")
    if len(rate_hz) > MOST_STIMULI:
        raise InputError(f"{name} have {len(rate_hz):,} rows, but the limit is {MOST_STIMULI:,}")
    with archive.naming(name):
        checks.require_finite("rate_hz", rate_hz)
        checks.require("rate_hz", rate_hz, rate_hz >= 0, "0 or more: a rate cannot be negative")
        Source(size=1, rate_hz=rate_hz.max())  # refuses a rate that is too high
    return rate_hz


def one_for_each(name: str, key: str, values: Any, n_stimuli: int, ids: Sequence[str] | None) -> tuple[str, Floats]:
    """Read one number for each stimulus. Return a name for them in messages, and the numbers in the stimuli's order."""
    name, reading = given_array(name, key, values, Shape("vector", n_stimuli))
    if (shape := reading.array.shape) not in ((n_stimuli,), (n_stimuli, 1)):
        raise InputError(f"{name} have shape {shape}, but there must be one for each of {n_stimuli:,} stimuli")
    with archive.naming(name):
        return name, reading.array.ravel()[_order_of_stimuli(reading, ids)]


def _labels(values: Any, n_stimuli: int, stimulus_ids: Sequence[str] | None, n_classes: int) -> Indices:
    name, labels = one_for_each("the labels", "label", values, n_stimuli, stimulus_ids)
    with archive.naming(name):
        rule = f"a whole number in the range 0 to {n_classes - 1}: the readout's rows count from 0"
        checks.require("label", labels, np.isin(labels, np.arange(n_classes)), rule)
    return labels.astype(np.intp)


def _order_of_stimuli(labels: Reading, stimulus_ids: Sequence[str] | None) -> list[int] | slice:
    """Return the index that puts the labels into the order of the stimuli.

    If both files have the same ids, these match each label to its stimulus. Otherwise the order is kept, and ids that
    show that it may be wrong are refused.
    """
    places = {tidy(one): k for k, one in enumerate(labels.columns or ())}
    ids = [tidy(one) for one in stimulus_ids or ()]
    if len(set(ids)) < len(ids) or len(places) < len(labels.columns or ()):  # words that repeat are not ids
        ids = []
    if ids and places.keys() == set(ids):
        return [places[one] for one in ids]
    only_counted = not ids or numbering(ids) == list(range(len(ids)))
    if labels.is_reordered and not (only_counted and labels.corner):
        raise InputError(
            "their index is shuffled, and the stimuli do not have the same one; save both with their index, or neither"
        )
    if not only_counted and places.keys() & set(ids) and not numbering(labels.columns):
        odd = next(one for one in ids if one not in places)
        raise InputError(f"the stimulus {odd!r:.40} has no entry in this file; give both files the same ids")
    return slice(None)


def notes_on_unit(rate_hz: Floats) -> list[str]:
    if not 0 < rate_hz.max() <= _HIGHEST_PIXEL:
        return []
    return [
        f"No rate in the stimuli is above {_HIGHEST_PIXEL:g} Hz. If they are pixels, multiply them by the rate of a "
        "full one, which in moment-neural-network is 1,000 Hz."
    ]


def by_source(model: Model, rate_hz: Floats) -> dict[str, Floats]:
    """Split `rate_hz[stimulus, train]` by source, in the model's order, into the dictionary that `predict` takes."""
    edges = np.cumsum([source.size for source in model.sources.values()])[:-1]
    parts = np.hsplit(np.asarray(rate_hz, np.float64), edges)
    return {f"sources.{name}.rate_hz": one for name, one in zip(model.sources, parts, strict=True)}


def models_under(model: Model, rate_hz: Floats) -> list[Model]:
    return under_stimuli(model, by_source(model, rate_hz))
