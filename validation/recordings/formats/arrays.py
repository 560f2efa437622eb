"""The checks that every list of ids or times in a binary or JSON file must pass."""

from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import Floats
from ....sim.errors import InputError
from ....sim.io.spike_file import require_few_enough
from ..recording import Ids, in_ms
from ..table import ID_RULE, are_ids

NOISE = "noise"
"""The label with which spike sorters mark a cluster that is no neuron."""


def numbers(name: str, values: Any) -> Any:
    """Return `values` as a vector of numbers. An HDF5 data set is read only once its size is known to be allowed."""
    require_few_enough(values.size)
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a list of numbers")
    return values[()]


def ids(name: str, values: Any) -> Ids:
    checks.require(name, values := numbers(name, values), are_ids(values), ID_RULE)
    return values.astype(np.int32)


def times_ms(name: str, values: Any, ms_per_unit: float) -> Floats:
    time_ms = in_ms(numbers(name, values), ms_per_unit)
    checks.require(name, time_ms, np.abs(time_ms) <= checks.MAX_MAGNITUDE, "a finite time")
    return time_ms


def require_paired(name: str, neuron: Ids, time_ms: Floats) -> None:
    if len(neuron) != len(time_ms):
        raise InputError(f"{name} has {len(neuron):,} ids, but {len(time_ms):,} times")
