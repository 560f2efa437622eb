"""The JSON file that NetPyNE saves, with spike times in ms and ids that run through the network from 0."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.errors import InputError
from ....sim.io import archive, files
from ..columns import ms_per_unit
from ..labels import Labels
from ..recording import Hints
from ..table import Rows
from . import arrays

_ALL_CELLS = (-1, "all", "allCells")


def rows_in_netpyne(path: Path, hints: Hints, labels: Labels) -> Rows:
    if hints.columns is not None:
        raise InputError(f"--columns is for tables, but {path} names its own arrays")
    text = files.read_text(path)
    with archive.refusing_damage(path, "NetPyNE's JSON"), archive.naming(path):
        try:
            document = json.loads(text)
        except RecursionError:
            raise InputError("its JSON is nested too deeply") from None
        return _rows(document, hints, labels)


def _rows(document: Any, hints: Hints, labels: Labels) -> Rows:
    data = document.get("simData", document) if isinstance(document, dict) else {}
    if "spkt" not in data or "spkid" not in data:
        raise InputError("it is JSON without NetPyNE's simData.spkt and spkid; save it as CSV, with one row a spike")
    neuron = arrays.ids("spkid", np.asarray(data["spkid"]))
    time_ms = arrays.times_ms("spkt", np.asarray(data["spkt"]), ms_per_unit("ms", None, hints))
    arrays.require_paired("simData", neuron, time_ms)
    settings = document.get("simConfig") or {}
    duration_ms = checks.positive("simConfig.duration", settings["duration"]) if "duration" in settings else None
    cells = _recorded_cells(document.get("net") or {}, settings.get("recordCellsSpikes", -1))
    listed = arrays.ids("the cells' gid", np.array(list(cells), np.float64))
    if not cells or not np.isin(neuron, listed).all():
        return Rows(neuron, time_ms, first_id=0, duration_ms=duration_ms)
    order = np.argsort(listed)
    codes = labels.codes("population", np.array(list(cells.values()), str)[order])
    populations = {"population": codes[np.searchsorted(listed[order], neuron)]}
    return Rows(neuron, time_ms, populations, 0, recorded=listed[order], recorded_in=codes, duration_ms=duration_ms)


def _recorded_cells(net: Any, chosen: Any) -> dict[int, str]:
    """The population of each cell whose spikes were recorded. It is empty if the file does not say which those are."""
    cells = {gid: name for name, one in (net.get("pops") or {}).items() for gid in one.get("cellGids", ())}
    cells |= {one["gid"]: one.get("tags", {}).get("pop", "all") for one in net.get("cells") or ()}
    entries = chosen if isinstance(chosen, list) else [chosen]
    if any(entry in _ALL_CELLS for entry in entries):
        return cells
    if not all(isinstance(entry, int) or entry in cells.values() for entry in entries):
        return {}
    wanted = set(entries)
    return {gid: name for gid, name in cells.items() if gid in wanted or name in wanted}
