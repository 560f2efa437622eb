"""SONATA's spike file, which has the ids and times of each population in a group of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ....sim.errors import InputError
from ....sim.io.spike_file import require_few_enough
from ..columns import ms_per_unit, time_unit_named
from ..labels import Labels
from ..recording import Hints, Ids
from ..table import Rows
from . import arrays

if TYPE_CHECKING:
    from h5py import Group


def rows_in_sonata(spikes: "Group", hints: Hints, labels: Labels) -> Rows:
    """Read the group `spikes` of a SONATA file. Early files have no populations, and call the neurons `gids`."""
    groups = {"": spikes} if "timestamps" in spikes else dict(spikes)
    require_few_enough(sum(group["timestamps"].size for group in groups.values()))
    neurons: list[Ids] = [np.empty(0, np.int32)]
    times, populations = [np.empty(0)], [np.empty(0, np.int32)]
    for name, group in groups.items():
        ids, stamps = group["node_ids" if "node_ids" in group else "gids"], group["timestamps"]
        neurons.append(arrays.ids(ids.name, ids))
        times.append(arrays.times_ms(stamps.name, stamps, ms_per_unit(_unit(stamps), "ms", hints)))
        arrays.require_paired(group.name, neurons[-1], times[-1])
        if name:
            code = labels["population"].setdefault(name, len(labels["population"]))
            populations.append(np.full(len(times[-1]), code, np.int32))
    named: dict[str, Ids] = {"population": np.concatenate(populations)} if "" not in groups else {}
    return Rows(np.concatenate(neurons), np.concatenate(times), named, first_id=0, counts_by_population=True)


def _unit(timestamps: Any) -> str | None:
    if (stated := timestamps.attrs.get("units", timestamps.attrs.get("unit"))) is None:
        return None
    text = np.asarray(stated).item()
    text = text.decode() if isinstance(text, bytes) else str(text)
    if (unit := time_unit_named(text)) is None:
        raise InputError(f"the unit of {timestamps.name} is {text!r:.30}, but must be seconds, ms or microseconds")
    return unit
