"""The loops of the `replay` theory: periodic input trains, and uncoupled neurons that integrate them side by side."""

from functools import partial
from typing import Any

import numpy as np

from ..numerics.vector_math import exp, inlined, kernel

LANES = 64
"""So many neurons are integrated together."""
CHOICES = 1024
"""The length of a table to draw from, which is a power of two."""

# The rows of `cells`, and after them the rest of the neurons' state. Their places are constants, so that the compiler
# knows that they do not overlap, and vectorises.
PARAMETERS = ("leak", "drive", "threshold", "reset", "t_ref", "std", "delta_t", "v_t", "a", "b", "share", "rest", "v")
_LEAK, _DRIVE, _THRESHOLD, _RESET, _T_REF, _STD, _DELTA_T, _V_T, _A, _B, _SHARE, _REST, _V = range(0, 13 * LANES, LANES)
_HOLD, _W, _STEEPNESS, _TOTAL_DRIVE, _TOTAL_LEAK = range(13 * LANES, 18 * LANES, LANES)
_JUMP, _NOISE, _SPIKES, _CHANNELS = range(18 * LANES, 22 * LANES, LANES)
_ARRIVING, _RISING, _PENDING, _CHANNEL = range(0, 4 * LANES, LANES)


@inlined
def _random(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state, and 64 random bits, by the SplitMix generator of Steele, Lea and Flood (2014)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))


@inlined
def _below(bits: np.uint64, limit: int) -> np.uint64:
    """A whole number below the limit, made from the upper half of the bits."""
    return ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@kernel
def add_trains(
    rows: Any, counts: Any, gains: Any, weights: Any, slots: Any, first: Any, choices: Any, seed: int, totals: Any
) -> None:
    """Add to each of the periodic `rows` its count of trains, each shifted at random and with a random weight.

    Train k has the spikes `slots[first[k] : first[k + 1]]`. `totals` gets the sum of what was added to each row.
    """
    state, length, mask = np.uint64(seed), np.uint64(rows.shape[1]), np.uint64(CHOICES - 1)
    for lane in range(len(rows)):
        row, total = rows[lane], 0.0
        for _ in range(counts[lane]):
            state, bits = _random(state)
            train, shift = choices[bits & mask], _below(bits, length)
            weight = np.float32(gains[lane] * weights[(bits >> np.uint64(16)) & mask])
            spikes = slots[first[train] : first[train + 1]]
            total += float(weight) * len(spikes)
            for spike in spikes:
                slot = np.uint64(spike) + shift
                row[min(slot, slot - length)] += weight  # the difference wraps around if it is negative
        totals[lane] = total


@kernel
def add_events(rows: Any, counts: Any, weights: Any, seed: int) -> None:
    """Add to each row its weight, at its count of random places."""
    state = np.uint64(seed)
    for lane in range(len(rows)):
        row, weight = rows[lane], np.float32(weights[lane])
        for _ in range(counts[lane]):
            state, bits = _random(state)
            row[_below(bits, len(row))] += weight


@kernel
def add_shared(rows: Any, constants: Any, shared: Any, picks: Any, shifts: Any, binned: Any) -> None:
    """Add to each row its constant and a shifted row of `shared`, which has one value a bin. Then sum it in bins."""
    n_bins = binned.shape[1]
    a_bin, added = rows.shape[1] // n_bins, np.empty(n_bins, np.float32)
    for lane in range(len(rows)):
        row, total, drawn, shift = rows[lane], binned[lane], shared[picks[lane]], shifts[lane]
        for target, source in ((added[:shift], drawn[n_bins - shift :]), (added[shift:], drawn[: n_bins - shift])):
            for k in range(len(target)):
                target[k] = (source[k] + np.float32(constants[lane])) / np.float32(a_bin)
        total[:] = 0
        for slot in range(a_bin):
            own = row[slot:]
            for k in range(n_bins):
                own[np.uint64(k * a_bin)] += added[k]
                total[k] += own[np.uint64(k * a_bin)]


@partial(kernel, fastmath=True)
def band_products(first: Any, second: Any, edges: Any, out: Any) -> None:
    """`out[lane, band]` gets the mean of conj(first) second between each two `edges`."""
    for lane in range(len(first)):
        for band in range(len(edges) - 1):
            left, right = first[lane, edges[band] : edges[band + 1]], second[lane, edges[band] : edges[band + 1]]
            real, imaginary = np.float32(0), np.float32(0)
            for k in range(len(left)):
                real += left[k].real * right[k].real + left[k].imag * right[k].imag
                imaginary += left[k].real * right[k].imag - left[k].imag * right[k].real
            out[lane, band] = complex(real, imaginary) / len(left)


@inlined
def _receive(work: Any, at: int, stage: Any, step_ms: float) -> None:
    """One step of the channel whose rows begin at `at`."""
    passed, handed_on, released, force, conducts = stage[0], stage[1], stage[2], stage[3], stage[4]
    own = work[at : at + _CHANNEL]
    if released == 0:
        for lane in range(LANES):
            work[_JUMP + lane] += own[_ARRIVING + lane]
        return
    for lane in range(LANES):
        rising, pending = own[_RISING + lane] + own[_ARRIVING + lane], own[_PENDING + lane]
        own[_RISING + lane] = rising * (1 - passed - handed_on) + 1e-30  # which keeps it from becoming subnormal
        own[_PENDING + lane] = pending * (1 - released) + rising * handed_on
        current = (rising * passed + pending * released) * (1 / step_ms)
        work[_TOTAL_DRIVE + lane] += current * force
        work[_TOTAL_LEAK + lane] += current * conducts


@inlined
def _add_upswing(work: Any, step_ms: float) -> None:
    """The exponential term, at the middle of the step."""
    for lane in range(LANES):
        v, v_t, steepness = work[_V + lane], work[_V_T + lane], work[_STEEPNESS + lane]
        size = work[_LEAK + lane] * work[_DELTA_T + lane]
        upswing = size * exp(min(max((v - v_t) * steepness, -30.0), 30.0))
        slope = work[_TOTAL_DRIVE + lane] + upswing - v * work[_TOTAL_LEAK + lane]
        halfway = min(v + 0.5 * step_ms * slope, work[_THRESHOLD + lane])
        work[_TOTAL_DRIVE + lane] += size * exp(min(max((halfway - v_t) * steepness, -30.0), 30.0))


@inlined
def _advance(work: Any, step_ms: float) -> None:
    """A trapezoid step of the membrane. The refractory time runs from the crossing, inside the step."""
    for lane in range(LANES):
        hold, threshold = work[_HOLD + lane], work[_THRESHOLD + lane]
        start = work[_V + lane] + (work[_JUMP + lane] if hold <= 0 else 0.0)
        free = max(step_ms - hold, 0.0)
        leak = 0.5 * free * work[_TOTAL_LEAK + lane]
        noise = work[_NOISE + lane] * (free > 0)
        v = (start * (1 - leak) + work[_TOTAL_DRIVE + lane] * free + noise) / (1 + leak)
        fires = max(v, start) >= threshold
        since = free if start >= threshold else free * (v - threshold) / (v - start)
        w = work[_W + lane] + (work[_A + lane] * (start - work[_REST + lane]) - work[_W + lane]) * work[_SHARE + lane]
        work[_W + lane] = w + work[_B + lane] * fires
        work[_HOLD + lane] = work[_T_REF + lane] - since if fires else max(hold - step_ms, 0.0)
        work[_V + lane] = work[_RESET + lane] if fires else v
        work[_SPIKES + lane] += fires


@kernel
def integrate(
    inputs: Any,
    stages: Any,
    cells: Any,
    normals: Any,
    steps_a_slot: int,
    step_ms: float,
    n_warm: int,
    seed: int,
    fired: Any,
) -> None:
    """Run once through the periodic `inputs[channel, lane, slot]`, after `n_warm` slots, into `fired[slot, lane]`.

    Each row of `stages` has the three shares of `Filter.over_step`, all 0 for jumps, then the factor of the channel's
    current in the drive, and that in the leak. `normals` is a stock of white noise.
    """
    n_channels, n_slots, state = inputs.shape[0], inputs.shape[2], np.uint64(seed)
    work = np.zeros(_CHANNELS + n_channels * _CHANNEL)
    work[:_HOLD] = cells.ravel()
    is_exponential, is_noisy = work[_DELTA_T:_V_T].any(), work[_STD:_DELTA_T].any()
    work[_STEEPNESS:_TOTAL_DRIVE] = 1 / np.maximum(work[_DELTA_T:_V_T], 1e-9)
    for time in range(-n_warm, n_slots):
        slot = time % n_slots
        for channel in range(n_channels):
            for lane in range(LANES):
                work[_CHANNELS + channel * _CHANNEL + lane] = inputs[channel, lane, slot] * (1 / steps_a_slot)
        for _ in range(steps_a_slot):
            for lane in range(LANES):
                work[_TOTAL_DRIVE + lane] = work[_DRIVE + lane] - work[_W + lane]
                work[_TOTAL_LEAK + lane], work[_JUMP + lane] = work[_LEAK + lane], 0.0
            for channel in range(n_channels):
                _receive(work, _CHANNELS + channel * _CHANNEL, stages[channel], step_ms)
            if is_noisy:
                state, bits = _random(state)
                drawn = normals[_below(bits, len(normals) - LANES) :]
                for lane in range(LANES):
                    work[_NOISE + lane] = work[_STD + lane] * drawn[lane]
            if is_exponential:
                _add_upswing(work, step_ms)
            _advance(work, step_ms)
        for lane in range(LANES):
            fired[slot, lane], work[_SPIKES + lane] = work[_SPIKES + lane], 0.0
