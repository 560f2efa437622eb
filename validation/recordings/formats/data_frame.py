"""A table in memory: a DataFrame, the arrays of a .npz file, or the `events` of NEST's spike recorder."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import Floats
from ....sim.errors import InputError
from ....sim.io.spike_file import require_few_enough
from ....sim.units import MS, without_unit
from ..columns import ms_per_unit, required_roles
from ..labels import NAMING_ROLES, Labels, require_no_split
from ..recording import Hints
from ..table import ID_RULE, Rows, are_ids, times_in_ms, unused_note

_TELLING_ROWS = 2000


def rows_in_memory(table: Any, hints: Hints, labels: Labels) -> Rows:
    if (index := getattr(table, "index", None)) is not None and hints.columns is None:
        levels = [name for name in getattr(index, "names", ()) if name is not None and name not in table.columns]
        table = table.reset_index(levels) if levels else table
    names = list(table)
    header = [str(name) for name in hints.columns or names]
    if len(header) != len(names):
        raise InputError(f"--columns has {len(header)} names, but there are {len(names)} columns")
    roles = required_roles(header, "rename them")
    columns = {role: np.asarray(table[names[k]]) for role, k in roles.positions.items() if role != "time"}
    times = table[names[roles.positions["time"]]]
    plain = without_unit(header[roles.positions["time"]], times, MS)
    columns["time"], has_unit = np.asarray(plain), plain is not times
    if columns["time"].dtype.kind == "M":
        raise InputError("its times are dates; subtract the start of each trial from them")
    if columns["time"].dtype.kind == "m":
        columns["time"], has_unit = columns["time"] / np.timedelta64(1, "ms"), True
    if has_unit:
        roles, hints = roles._replace(unit="ms"), replace(hints, time_unit=None)
    is_in_ms = roles.is_sonata or (roles.is_of_nest_events and columns["time"].dtype.kind == "f")
    scale = ms_per_unit(roles.unit, "ms" if is_in_ms else None, hints)
    for role, values in columns.items():
        name = header[roles.positions[role]]
        if values.ndim != 1 or len(values) != len(columns["neuron"]):
            raise InputError(f"{name} has shape {values.shape}, but each column must have one value a spike")
        if values.dtype.kind not in "iuf":
            try:
                columns[role] = values.astype(str if role in NAMING_ROLES else np.float64)
            except (TypeError, ValueError):
                raise InputError(f"{name} must hold numbers") from None
        elif role != "time":
            checks.require(name, values, np.isfinite(values), "a finite number")
    require_few_enough(len(columns["neuron"]))
    checks.require(header[roles.positions["neuron"]], columns["neuron"], are_ids(columns["neuron"]), ID_RULE)
    time_ms = times_in_ms(columns, scale, roles, hints)
    checks.require(header[roles.positions["time"]], time_ms, ~(abs(time_ms) > checks.MAX_MAGNITUDE), "a finite time")
    named = {role: labels.codes(role, columns[role]) for role in NAMING_ROLES if role in columns}
    unused = {name: np.asarray(table[names[k]]) for k, name in roles.unused.items()}
    unused = {name: Labels().codes(name, one.astype(str)) for name, one in unused.items() if _has_levels(one, time_ms)}
    require_no_split({"neuron": columns["neuron"], **named}, unused)
    first_id = 1 if header[roles.positions["neuron"]].startswith("sender") else 0 if roles.is_sonata else None
    neuron = columns["neuron"].astype(np.int32)
    return Rows(neuron, time_ms, named, first_id, unused_note(roles), counts_by_population=roles.is_sonata)


def _has_levels(values: Any, time_ms: Floats) -> bool:
    """Whether `values` has one value a spike, and its first rows have few enough distinct ones to be labels."""
    return values.shape == time_ms.shape and len(np.unique(values[:_TELLING_ROWS].astype(str))) < _TELLING_ROWS / 2
