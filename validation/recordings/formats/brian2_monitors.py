"""Reads Brian2's spike monitors. Monitors of different neurons in one run make one trial."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....sim.errors import InputError
from ..recording import TELLING_SILENCE, RecordedTrial, in_ms
from .parts import Part, is_a


def is_monitor(value: object) -> bool:
    return is_a(value, "brian2", "SpikeMonitor")


def trials_of(monitors: Sequence[Any], notes: list[str]) -> list[list[Part]]:
    """Sort monitors into trials. Each joins the first trial of its run that does not yet have its neurons."""
    trials: list[tuple[Any, list[Part]]] = []
    if len({id(monitor) for monitor in monitors}) < len(monitors):
        raise InputError("the same SpikeMonitor is given twice")
    for monitor in monitors:
        # Brian2 marks each object with the network that ran it, and has no public name for that mark.
        part, run = _part(monitor), monitor._network
        fitting = (parts for other, parts in trials if other == run and not any(_overlap(part, one) for one in parts))
        if (parts := next(fitting, None)) is None:
            trials.append((run, parts := []))
        parts.append(part)
    found = [parts for _, parts in trials]
    if len(found) > 1:
        found = [_without_a_later_end(parts) for parts in found]
    for now_ms in sorted({part.spikes.duration_ms or 0 for parts in found for part in parts} - {0}):
        notes.append(
            f"A SpikeMonitor's clock stands at {now_ms:,g} ms, which is taken as the end of the recording unless "
            "duration_ms is given."
        )
    return found


def _overlap(part: Part, other: Part) -> bool:
    return part.population == other.population and bool(np.isin(part.neurons, other.neurons).any())


def _part(monitor: Any) -> Part:
    if not monitor.record:
        raise InputError("the SpikeMonitor has record=False, so it kept no spike times")
    try:
        neuron, time_ms, now_ms = np.array(monitor.i[:]), in_ms(monitor.t_[:], 1000), 1000 * float(monitor.clock.t_[:])
    except NotImplementedError:
        raise InputError("the SpikeMonitor's standalone simulation has not been run") from None
    # The clock is shared, so another run may have set it back.
    duration_ms = now_ms if now_ms > time_ms.max(initial=0) else None
    group = monitor.source
    name, start, size = group.name, 0, len(group)
    if is_a(group, "brian2", "Subgroup") and (whole := re.fullmatch(r"(.+)_subgroup(_\d+)?", name)):
        # A subgroup does not keep its whole group alive, but is named after it and keeps its size.
        name, start, size = whole[1], int(group.start), int(group.variables["_source_N"].get_value())
    is_named = not re.fullmatch(r"(neuron|poisson|spikegenerator)group(_\d+)?", name)
    spikes = RecordedTrial(neuron + start, time_ms, duration_ms)
    return Part(spikes, np.arange(start, start + len(group)), name, is_named, size, start)


def _without_a_later_end(parts: list[Part]) -> list[Part]:
    """Forget a trial's duration if its spikes stop long before that time.

    The duration comes from a shared clock. That stands at the end of the last run, which may have been longer.
    """
    time_ms = np.concatenate([part.spikes.time_ms for part in parts])
    last_ms, now_ms = time_ms.max(initial=0), parts[0].spikes.duration_ms or 0
    if len(time_ms) * (now_ms - last_ms) <= TELLING_SILENCE * last_ms:
        return parts
    return [part._replace(spikes=part.spikes._replace(duration_ms=None)) for part in parts]
