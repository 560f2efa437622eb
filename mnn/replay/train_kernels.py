"""The loops over spike trains. Train k has the spikes `slots[first[k] : first[k + 1]]`, and is periodic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats, Indices, Singles
from ..numerics.vector_math import kernel
from .kernel_parts import add_four, random_below

N_MARKS = 4
"""A spike's marks are 1, its train's rate, and two sums over the train's earlier spikes (see marked_loop.py)."""


@kernel
def mark_spikes(slots: NDArray[np.int32], first: Indices, n_slots: int, memory: float, marks: Singles) -> None:
    """Fill `marks[spike, mark]`.

    The two sums decay with time constants of `memory` slots and of four times as many. The rate is given in spikes per
    `memory` slots.
    """
    for train in range(len(first) - 1):
        start, stop = first[train], first[train + 1]
        short = long = 0.0
        for spike in range(start, stop):  # the spikes of the period before
            if n_slots - slots[spike] < 30 * memory:
                fading = np.exp((slots[spike] - n_slots) / (4 * memory))
                short, long = short + fading**4, long + fading
        now = 0
        for spike in range(start, stop):
            fading, now = np.exp((now - slots[spike]) / (4 * memory)), slots[spike]
            short, long = short * fading**4, long * fading
            marks[spike, 0], marks[spike, 1] = 1, (stop - start) * memory / n_slots
            marks[spike, 2], marks[spike, 3] = short, long / 4
            short, long = short + 1, long + 1


@kernel
def release_through_gates(times_ms: Floats, first: Indices, period_ms: float, gate: Any, amounts: Singles) -> None:
    """Set what each spike releases. A first round through the period brings the gate to its periodic state."""
    kept, gained, released, withheld, _, decay_ms = gate
    for train in range(len(first) - 1):
        state, now = 0.0, 0.0
        for _ in range(2):
            for spike in range(first[train], first[train + 1]):
                state, now = state * np.exp((now - times_ms[spike]) / decay_ms), times_ms[spike]
                amounts[spike], state = released - withheld * state, kept * state + gained
            now -= period_ms


@kernel
def release_with_plasticity(times_ms: Floats, first: Indices, period_ms: float, plastic: Any, amounts: Singles) -> None:
    """Set what each spike releases through a Tsodyks-Markram synapse, in two rounds as `release_through_gates` does."""
    share, recovery_ms, facilitation_ms = plastic
    for train in range(len(first) - 1):
        used, resources, now = 0.0, 1.0, 0.0
        for _ in range(2):
            for spike in range(first[train], first[train + 1]):
                since, now = times_ms[spike] - now + 1e-9, times_ms[spike]
                resources = 1 + (resources * (1 - used) - 1) * np.exp(-since / max(recovery_ms, 1e-300))
                used = share + used * (1 - share) * np.exp(-since / max(facilitation_ms, 1e-300))
                amounts[spike] = used * resources
            now -= period_ms


@kernel
def add_trains(rows: Singles, arrivals: Any, slots: NDArray[np.int32], first: Indices, marks: Singles) -> None:
    """Add each of the trains to the row of its lane, with its shift and its weight. No shift exceeds the period.

    A spike counts with its first mark, unless there are no marks.
    """
    (lanes, trains, shifts, weights), length = arrivals, np.uint64(rows.shape[1])
    for k in range(len(trains)):
        row, shift, weight = rows[lanes[k]], np.uint64(shifts[k]), np.float32(weights[k])
        for spike in range(np.uint64(first[trains[k]]), np.uint64(first[trains[k] + 1])):
            slot = np.uint64(slots[spike]) + shift
            # The difference wraps around if it is negative.
            row[min(slot, slot - length)] += weight * marks[spike, 0] if len(marks) else weight


@kernel
def add_marks(
    signals: Singles, signal: int, n_slots: int, arrivals: Any, slots: NDArray[np.int32], first: Indices, marks: Singles
) -> None:
    """Add the trains as `add_trains` does, but sum all their marks in `signals[lane, signal, bin, mark]`.

    The arrivals must be sorted by lane.
    """
    (lanes, trains, shifts, weights), length = arrivals, np.uint64(n_slots)
    bins_a_slot = np.uint64(-(-(signals.shape[2] << 40) // n_slots))  # in units of 2^-40, which spares a division
    sums = np.zeros(signals.shape[2] * N_MARKS, np.float32)  # they stay in the processor's first cache
    for k in range(len(trains)):
        shift, weight = np.uint64(shifts[k]), np.float32(weights[k])
        for spike in range(np.uint64(first[trains[k]]), np.uint64(first[trains[k] + 1])):
            slot = np.uint64(slots[spike]) + shift
            in_bin = min(slot, slot - length) * bins_a_slot >> np.uint64(40)
            add_four(sums, np.int64(in_bin) * N_MARKS, marks, np.int64(spike) * N_MARKS, weight)
        if k + 1 == len(trains) or lanes[k + 1] != lanes[k]:
            own = signals[lanes[k], signal].reshape(-1)
            for at in range(len(sums)):
                own[at], sums[at] = own[at] + sums[at], 0


@kernel
def add_in_bins(signals: Singles, signal: int, rows: Singles) -> None:
    """Add `rows[lane]`, summed over each bin, to the first mark of `signals[lane, signal, bin]`."""
    slots_a_bin = rows.shape[1] // signals.shape[2]
    for lane in range(len(rows)):
        row, own = rows[lane], signals[lane, signal]
        for slot in range(slots_a_bin):
            for k in range(len(own)):
                own[k, 0] += row[np.uint64(k * slots_a_bin + slot)]


@kernel
def add_events(rows: Singles, counts: Indices, weights: Floats, seed: int) -> None:
    """Add `counts[lane]` events of size `weights[lane]` to each lane's row, in random slots."""
    state = np.uint64(seed)
    for lane in range(len(rows)):
        row, weight = rows[lane], np.float32(weights[lane])
        for _ in range(counts[lane]):
            state, place = random_below(state, len(row))
            row[place] += weight


@kernel
def band_products(waves: Singles, scales: Singles, edges: Indices, out: Singles) -> None:
    """Set `out[band]` to the products of all pairs of signals and parts in `waves[lane, signal, frequency, part]`.

    The parts are the real and imaginary parts of each mark's transform. Each lane is first multiplied by its scale. The
    products are summed over the lanes, and over the frequencies between two `edges`.
    """
    n_lanes, n_signals, n_frequencies, n_parts = waves.shape
    width = n_signals * n_parts
    room = np.empty(n_lanes * np.diff(edges).max() * width, np.float32)
    for band in range(len(edges) - 1):
        length = edges[band + 1] - edges[band]
        stacked = room[: n_lanes * length * width]
        stacked[:] = 0
        for lane in range(n_lanes):
            for signal in range(n_signals):
                start = ((lane * n_signals + signal) * n_frequencies + edges[band]) * n_parts
                for k in range(length):
                    at = (lane * length + k) * width + signal * n_parts
                    if n_parts == 2 * N_MARKS:
                        add_four(room, at, waves, start + k * n_parts, scales[lane])
                        add_four(room, at + 4, waves, start + k * n_parts + 4, scales[lane])
                    else:
                        for part in range(2):
                            room[np.uint64(at + part)] = waves[lane, signal, edges[band] + k, part] * scales[lane]
        np.dot(stacked.reshape(-1, width).T, stacked.reshape(-1, width), out[band])
