"""pynapple's `TsGroup` and `Ts`, as objects or as the .npz files that they save. Their times are in seconds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....sim.errors import InputError
from ..columns import ms_per_unit
from ..observed import checked_intervals
from ..recording import Hints, Observation
from ..table import Rows
from . import arrays


def is_saved_by_pynapple(saved: Mapping[str, Any]) -> bool:
    """Whether pynapple saved these arrays, judged by their names. Its pickled metadata are never opened."""
    return all(name in saved for name in ("t", "start", "end")) and ("type" in saved or "index" in saved)


def rows_in_saved(saved: Mapping[str, Any], hints: Hints) -> Rows:
    if hints.columns is not None:
        raise InputError("--columns is for tables, but pynapple names its own arrays")
    kind = str(np.ravel(saved["type"])[0]) if "type" in saved else "TsGroup"
    if kind not in ("TsGroup", "Ts"):
        raise InputError(f"it is pynapple's {kind:.30}, and not spikes; save a TsGroup, as Tsd.to_tsgroup() gives")
    scale = ms_per_unit("s", None, hints)
    time_ms, starts_ms, ends_ms = (arrays.times_ms(name, saved[name], scale) for name in ("t", "start", "end"))
    neuron = arrays.ids("index", saved["index"]) if kind == "TsGroup" else np.zeros(len(time_ms), np.int32)
    arrays.require_paired("it", neuron, time_ms)
    recorded = np.union1d(arrays.ids("keys", saved["keys"]), neuron) if "keys" in saved else np.unique(neuron)
    observed = Observation(checked_intervals("its time support", starts_ms, ends_ms))
    return Rows(neuron, time_ms, recorded=recorded, observed=(observed,))


def rows_in_group(group: Any, hints: Hints) -> Rows:
    """The spikes of a `TsGroup` in memory."""
    times = [np.asarray(group[key].t) for key in group.index]
    saved = {
        "t": np.concatenate([np.empty(0), *times]),
        "index": np.repeat(group.index, [len(one) for one in times]),
        "keys": np.asarray(group.index),
        "start": np.asarray(group.time_support.start),
        "end": np.asarray(group.time_support.end),
    }
    return rows_in_saved(saved, hints)
