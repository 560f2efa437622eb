"""Packs the populations, their lines and their tables into the records that the kernel reads."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from . import layout
from .carried import COUNT, GATE, MOST_VARIABLES, PLASTIC, Carried
from .layout import BLOCK, Found, Records, Scratch
from .network import CONSTANT, CueTarget, Feed, Outlet, Population
from .schedules import Timetable
from .tables import Ranges, Table


def records_of(
    model: Model,
    populations: Sequence[Population],
    cues: Sequence[CueTarget],
    tables: Sequence[tuple[Ranges, Table, float]],
    width: int,
    timetable: Timetable,
    tallies: Sequence[Carried],
) -> Records:
    """Pack a network into the kernel's records.

    For each population, `tables` has the ranges, the table and the time constant of the slow noise. Every population
    carries the variables `tallies`.
    """
    gains = defaultdict[tuple[Feed, int], Any](float)
    for a, population in enumerate(populations):
        for feed, own in population.gains():
            gains[feed, a] += own
    feeds = list(dict.fromkeys(feed for feed, _ in gains if feed != CONSTANT))
    senders = np.zeros(len(populations) + len(model.sources), layout.SENDER)
    senders["size"], senders["given"] = model.ensemble.sender_sizes, -1
    senders["inputs"][: len(populations)] = [gains[CONSTANT, a] for a in range(len(populations))]
    for k, (own, source) in enumerate(zip(senders[len(populations) :], model.sources.values(), strict=True)):
        own["rate"], own["given"] = np.mean(source.poisson_rate) * timetable.step_ms, -1 if source.spikes is None else k
    outlets = [Outlet(a, one) for a in range(len(populations)) for one in tallies]
    outlets += dict.fromkeys(feed.outlet for feed in feeds if feed.outlet and feed.outlet.sender < len(senders))
    outlets.sort(key=lambda outlet: outlet.sender)
    edges = np.searchsorted([outlet.sender for outlet in outlets], np.arange(len(senders) + 1))
    senders["first_carried"], senders["stop_carried"] = edges[:-1], edges[1:]
    couplings = [(feeds.index(feed), a, own) for (feed, a), own in gains.items() if feed != CONSTANT]
    carried = _carried([outlet.release for outlet in outlets])
    return Records(
        senders,
        _cues(cues, senders["size"], len(populations)),
        carried,
        _lines(feeds, outlets, carried, senders, len(populations), timetable),
        np.array(couplings, layout.COUPLING),
        np.array([tap for feed in feeds if feed.line for tap in feed.line.taps], np.float64),
        _joined(tables, senders),
        len(populations),
        width,
        timetable.wakes,
        timetable.step_ms,
    )


def _cues(cues: Sequence[CueTarget], sizes: Floats, n_populations: int) -> Any:
    records = np.zeros(len(cues), layout.CUE)
    for k, (own, (signal, sender, _, is_switch)) in enumerate(zip(records, cues, strict=True)):
        is_shared = signal.cue.noise is None or signal.cue.noise.shared
        own["noise_sd"] = 0 if is_switch else signal.noise_sd / (1 if is_shared else math.sqrt(sizes[sender]))
        own["leader"] = next(j for j, other in enumerate(cues) if other.signal is signal) if is_shared else k
        own["least"], own["source"] = -np.inf if signal.drive is None else 0, sender if sender >= n_populations else -1
    return records


def _carried(kinds: Sequence[Carried]) -> Any:
    records = np.zeros(len(kinds), layout.CARRIED)
    records["n"] = [len(one.start) for one in kinds]
    records["first"] = np.cumsum(records["n"]) - records["n"]
    for k, (own, one) in enumerate(zip(records, kinds, strict=True)):
        own["kind"], own["resting"], own["is_mixing"] = one.kind, one.at_rest * (one.kind != GATE), one.kind == PLASTIC
        own["slot"] = sum(other.kind == COUNT for other in kinds[:k]) % 2
        own["numbers"][: len(one.numbers)], own["start"][: own["n"]] = one.numbers, one.start
        for row, (*shares, constant) in zip(own["decay"], one.decay, strict=False):
            row[: own["n"]], row[MOST_VARIABLES] = shares, constant
    return records


def _lines(
    feeds: Sequence[Feed], outlets: list[Outlet], carried: Any, senders: Any, n_populations: int, timetable: Timetable
) -> Any:
    records, n_taps = np.zeros(len(feeds), layout.LINE), 0
    for own, (outlet, line, delay_ms) in zip(records, feeds, strict=True):
        assert outlet is not None
        assert line is not None
        own["outlet"] = len(outlets) + outlet.sender - len(senders)
        if outlet.sender < len(senders):
            own["outlet"] = outlets.index(outlet)
            own["steady"] = senders[outlet.sender]["rate"] * carried[own["outlet"]]["resting"]
        if outlet.sender < n_populations:
            own["opens"] = timetable.wakes - round(delay_ms / timetable.step_ms)
        own["feedback"], own["first_lag"], own["first_tap"] = line.feedback, line.first_lag, n_taps
        own["stop_tap"] = n_taps = n_taps + len(line.taps)
    return records


def _joined(tables: Sequence[tuple[Ranges, Table, float]], senders: Any) -> Floats:
    """Return all tables as one flat array, and write the position and the axes of each into `senders`."""
    starts, parts = dict[int, int](), list[Floats]()
    for own, (ranges, table, tau_ms) in zip(senders, tables, strict=False):
        own["low"], own["high"], own["noise_offset"], own["tau_ms"] = *ranges.ends, ranges.noise_offset, tau_ms
        own["origin"], end = ranges.coordinates(ranges.ends)
        for k, values in enumerate((table.log_chance, table.rows)):
            if id(values) not in starts:
                starts[id(values)] = sum(map(len, parts))
                parts.append(np.pad(values.ravel(), (0, -values.size % BLOCK)))
            n_cells = np.array(values.shape[:4]) - 1
            own["start"][k], own["last_cell"][k] = starts[id(values)], np.maximum(n_cells - 1, 0)
            own["per_unit"][k] = n_cells / np.where(n_cells, end - own["origin"], 1)
            own["strides"][k] = np.cumprod([values.size // np.prod(values.shape[:4]), *values.shape[3:0:-1]])[::-1]
            own["strides"][k] *= n_cells > 0
    joined = _aligned(sum(map(len, parts)))
    return np.concatenate(parts, out=joined)


def _aligned(size: int) -> Floats:
    """Return single-precision zeros that are aligned to a line of the processor's cache."""
    room = np.zeros(size + BLOCK, np.float32)
    return room[-room.ctypes.data // 4 % BLOCK :][:size]


def scratch_for(records: Records) -> Scratch:
    width, n_variables, lines = records.width, int(records.carried["n"].sum()), records.lines
    n_states = 4 + MOST_VARIABLES + records.n_populations + n_variables
    longest = int(np.max(lines["first_lag"] + lines["stop_tap"] - lines["first_tap"], initial=1))
    return Scratch(
        work=_aligned(width * (width + n_states) + BLOCK),
        means=np.zeros(n_variables),
        outlets=np.zeros(len(records.carried) + len(records.cues)),
        noises=np.zeros(len(records.cues)),
        rings=np.zeros((len(lines), 1 << longest.bit_length())),
        outputs=np.zeros((len(lines), 2)),
        inputs=(inputs := np.zeros((records.n_populations, 4))),
        logs=inputs.reshape(-1),
        nodes=np.zeros((records.n_populations, 5), np.int64),
        weights=np.zeros((records.n_populations, 5)),
        chances=np.zeros(len(records.senders)),
        drives=np.zeros(records.n_populations),
        given=np.zeros(2 * MOST_VARIABLES),
        jumps=np.zeros(MOST_VARIABLES),
    )


def blank_findings(n_paths: int, n_steps: int, n_reads: int, n_populations: int) -> Found:
    seen = np.zeros((n_populations, 4, 5))
    seen[..., [layout.LOWEST, layout.LASTING]], seen[..., layout.HIGHEST] = np.inf, -np.inf
    fired, within = np.zeros((n_paths, n_steps, n_populations), np.float32), np.zeros((n_paths, n_reads, n_populations))
    expected, ages, echoes = np.zeros((3, n_steps, n_populations))
    return Found(fired, within, expected, ages, echoes, seen)
