"""Stimuli and their labels, from files or arrays, checked against a model."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ....sim.io import archive
from ....sim.io.array_file import read_array
from ....sim.io.tables.array_labels import Shape
from ....sim.model import Model, Source
from ....sim.model.stimuli import under_stimuli

MOST_STIMULI = 100_000
MOST_CLASSES = 64
_HIGHEST_PIXEL = 1.0


def _given(name: str, values: Any, shape: Shape) -> tuple[str, Floats]:
    """The array, and what to call it in a message."""
    if isinstance(values, str | os.PathLike):
        name, values = f"{name} in {values}", read_array(Path(values), shape)
    with archive.naming(name):
        return name, checks.real_array("it", values.toarray() if sparse.issparse(values) else values)


def stimuli_of(values: Any, width: int | None) -> Floats:
    """`[stimulus, train]` in Hz, with `width` trains if that is given."""
    name, rate_hz = _given("the stimuli", values, Shape("rows", width) if width else Shape("any"))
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


def labels_of(values: Any, n_stimuli: int, n_classes: int) -> Indices:
    name, labels = _given("the labels", values, Shape("vector", n_stimuli))
    if labels.shape not in ((n_stimuli,), (n_stimuli, 1)):
        raise InputError(f"{name} have shape {labels.shape}, but there must be one for each of {n_stimuli:,} stimuli")
    labels = labels.ravel()
    with archive.naming(name):
        rule = f"a whole number in the range 0 to {n_classes - 1}: the readout's rows count from 0"
        checks.require("label", labels, np.isin(labels, np.arange(n_classes)), rule)
    return labels.astype(np.intp)


def notes_on_unit(rate_hz: Floats) -> list[str]:
    if not 0 < rate_hz.max() <= _HIGHEST_PIXEL:
        return []
    return [
        f"No rate in the stimuli is above {_HIGHEST_PIXEL:g} Hz. If they are pixels, multiply them by the rate of a "
        "full one, which in moment-neural-network is 1,000 Hz."
    ]


def models_under(model: Model, rate_hz: Any) -> list[Model]:
    """The columns are the trains of the sources, in the model's order."""
    edges = np.cumsum([source.size for source in model.sources.values()])[:-1]
    parts = np.hsplit(np.asarray(rate_hz, np.float64), edges)
    return under_stimuli(
        model, {f"sources.{name}.rate_hz": one for name, one in zip(model.sources, parts, strict=True)}
    )
