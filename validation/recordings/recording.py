"""Spikes that were made elsewhere, in one form, whatever they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.spikes import rounded_up

Ids = NDArray[np.integer[Any]]

MS_PER_UNIT = {"ms": 1.0, "s": 1000.0, "us": 0.001}
TELLING_SILENCE = 20
"""A silence in which more than this many spikes were expected is taken for a time when nothing was recorded."""


class Observation(NamedTuple):
    """The times at which some neurons were observed. At other times they may have fired without being recorded."""

    intervals_ms: Floats
    """One row for each interval, with its start and its end. An end may be infinite."""
    neurons: Ids | None = None
    """The ids of the neurons that this applies to, or None for all."""


class RecordedTrial(NamedTuple):
    neuron: Ids
    """The neuron of each spike, as the source numbers them."""
    time_ms: Floats
    duration_ms: float | None = None
    """The time from `zero_ms` to the end, if the source says."""
    zero_ms: float = 0.0
    """The value of `time_ms` at the trial's time 0."""
    observed: tuple[Observation, ...] = ()
    """When the neurons were observed. If several entries apply to a neuron, only the time that they share counts."""
    condition: str | float | None = None
    """The name or number that the source gives to the trial's condition."""


class RecordedPopulation(NamedTuple):
    """Neurons that the source puts under one name."""

    name: str
    ids: Ids
    shift: int = 0
    """What was added to the source's own ids, to keep them apart from those of other populations."""
    size: int | None = None
    """Its number of neurons, recorded or not, if the source says."""
    is_named: bool = True
    """False if a simulator made up the name, such as neurongroup_1."""


class Recording(NamedTuple):
    trials: list[RecordedTrial]
    ids: Ids
    """The neurons that the source names, in rising order."""
    names_silent: bool
    """Whether `ids` has every recorded neuron. A table has no row for one that never fired."""
    first_id: int | None
    """The id that such a source gives to a network's first neuron, if that is known."""
    notes: tuple[str, ...] = ()
    skips_trials: bool = False
    """Whether the trials' numbers have gaps."""
    populations: tuple[RecordedPopulation, ...] = ()
    counts_anew: bool = False
    """Whether the source's own ids are known to begin anew in each population."""
    recorders: tuple[Ids, ...] = ()
    """The ids from each of NEST's recorders. The neurons between those of two recorders were not recorded."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the user says about a table of spikes, where the table does not."""

    time_unit: str | None = None
    step_ms: float | None = None
    columns: Sequence[str] | None = None
    as_trials: bool = False

    def __post_init__(self) -> None:
        if self.time_unit is not None:
            checks.require_known("time unit", self.time_unit, MS_PER_UNIT)
        if self.step_ms is not None:
            object.__setattr__(self, "step_ms", checks.positive("step_ms", self.step_ms))
            if self.time_unit is not None:
                raise InputError("give --time-unit or --step-ms, not both")
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", [name.strip() for name in self.columns.split(",")])

    def require_none(self, source: str) -> None:
        """Refuse these hints for a `source` that states its own columns and units."""
        for name in ("time_unit", "step_ms", "columns"):
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} is for tables, but {source} carry their own units")


def in_ms(times: Any, ms_per_unit: float) -> Floats:
    """Convert times to ms.

    Times of low precision, such as float32, are rounded up first, so that one on a window's edge does not fall before
    it.
    """
    times = np.asarray(times)
    if times.dtype.kind == "f" and times.dtype.itemsize < 8:
        times = rounded_up(times)
    return np.asarray(times, np.float64) if ms_per_unit == 1 else times * ms_per_unit
