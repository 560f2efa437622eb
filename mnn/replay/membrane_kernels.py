"""The loop that integrates uncoupled neurons side by side, in single precision."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats, Indices, Singles
from ...sim.model.receptors import BLOCK_PER_MV
from ..numerics.vector_math import exp, inlined, kernel
from .kernel_parts import random_below, transpose_four

LANES = 32
"""The number of neurons in a block, which are integrated together in vector instructions."""
TILE = 100
"""The input is transposed to `[time, lane]` in tiles of this many bins. A period has a whole number of tiles."""
_PHASES = 254
"""The number of levels of a spike's time within its slot, which is stored in one byte."""

# The rows of `cells`, and after them the rest of the neurons' state. Their offsets are constants, so that the compiler
# knows that they do not overlap, and vectorises. Voltages are measured from the unit's mean resting potential.
PARAMETERS = (
    "leak",
    "drive",
    "threshold",
    "reset",
    "t_ref",
    "std",
    "delta_t",
    "v_t",
    "a",
    "b",
    "share",
    "v",
    "upswing",
    "held",
)
_LEAK, _DRIVE, _THRESHOLD, _RESET, _T_REF, _STD, _DELTA_T, _V_T, _A, _B, _SHARE, _V = range(0, 12 * LANES, LANES)
_UPSWING, _HELD, _HOLD, _W, _STEEPNESS, _TOTAL_DRIVE, _TOTAL_LEAK = range(12 * LANES, 19 * LANES, LANES)
_JUMP, _NOISE, _BRIDGE, _START, _FREE, _CHANNELS = range(19 * LANES, 25 * LANES, LANES)
_ARRIVING, _RISING, _PENDING, _CHANNEL = range(0, 4 * LANES, LANES)
_ZERO, _HALF, _ONE, _TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-25)


@inlined
def _receive(work: Singles, channel: int, stages: Singles, per_ms: np.float32) -> None:
    """Step a channel's filter, and add its output to the total drive and leak.

    A tiny charge keeps the filter's two stages from becoming subnormal.
    """
    passed, handed_on, released = stages[channel, 0], stages[channel, 1], stages[channel, 2]
    force, conducts, first = stages[channel, 3], stages[channel, 4], np.uint64(_CHANNELS + _CHANNEL * channel)
    if stages[channel, 5]:
        for lane in range(LANES):
            at = first + np.uint64(lane)
            rising, pending = work[at + np.uint64(_RISING)] + work[at], work[at + np.uint64(_PENDING)]
            work[at + np.uint64(_RISING)] = rising * (_ONE - passed - handed_on) + _TINY
            work[at + np.uint64(_PENDING)] = pending * (_ONE - released) + rising * handed_on
            block = stages[channel, 5] * exp(min(max(-BLOCK_PER_MV * work[_V + lane], -30.0), 30.0))
            conductance = (rising * passed + pending * released) * per_ms / np.float32(1 + block)
            work[_TOTAL_DRIVE + lane] += conductance * force
            work[_TOTAL_LEAK + lane] += conductance
        return
    if passed == released:  # without a rise time, one stage does
        for lane in range(LANES):
            at = first + np.uint64(lane)
            pending = work[at + np.uint64(_PENDING)] + work[at]
            work[at + np.uint64(_PENDING)] = pending * (_ONE - released) + _TINY
            work[_TOTAL_DRIVE + lane] += pending * (released * per_ms * force)
            work[_TOTAL_LEAK + lane] += pending * (released * per_ms * conducts)
        return
    for lane in range(LANES):
        at = first + np.uint64(lane)
        arriving, pending = work[at], work[at + np.uint64(_PENDING)]
        rising = work[at + np.uint64(_RISING)] + arriving
        work[at + np.uint64(_RISING)] = rising * (_ONE - passed - handed_on) + _TINY
        work[at + np.uint64(_PENDING)] = pending * (_ONE - released) + rising * handed_on
        current = (rising * passed + pending * released) * per_ms
        work[_TOTAL_DRIVE + lane] += current * force
        work[_TOTAL_LEAK + lane] += current * conducts


@inlined
def _add_upswing(work: Singles, step_ms: np.float32) -> None:
    """Add the exponential neuron's spike current to the total drive, evaluated at the middle of the step."""
    for lane in range(LANES):
        v, v_t, steepness = work[_V + lane], work[_V_T + lane], work[_STEEPNESS + lane]
        size = work[_UPSWING + lane]
        upswing = size * exp(min(max((v - v_t) * steepness, -30.0), 30.0))
        slope = work[_TOTAL_DRIVE + lane] + upswing - v * work[_TOTAL_LEAK + lane]
        halfway = min(v + 0.5 * step_ms * slope, work[_THRESHOLD + lane])
        work[_TOTAL_DRIVE + lane] += size * exp(min(max((halfway - v_t) * steepness, -30.0), 30.0))


@inlined
def _draw_noise(work: Singles, normals: Singles, offset: np.uint64) -> None:
    """Draw the noise of a step, and a random limit that decides whether the threshold is crossed within the step.

    A Brownian bridge whose ends are a and b below the threshold crosses it with the chance exp(-2 a b / variance). So a
    neuron fires if the product a b is below the limit.
    """
    for lane in range(LANES):
        std, at = work[_STD + lane], offset + np.uint64(lane)
        first, second = normals[at + np.uint64(LANES)], normals[at + np.uint64(2 * LANES)]
        work[_NOISE + lane] = std * normals[at]
        work[_BRIDGE + lane] = (_HALF * std) ** 2 * (first * first + second * second)


@inlined
def _has_fired(work: Singles, lane: int) -> bool:
    before, after = work[_THRESHOLD + lane] - work[_START + lane], work[_THRESHOLD + lane] - work[_V + lane]
    return ((before <= _ZERO) | (before * after <= work[_BRIDGE + lane])) & (work[_FREE + lane] > _ZERO)


@inlined
def _advance(work: Singles, step_ms: np.float32) -> bool:
    """Advance the voltages by one trapezoid step, and return whether any neuron has reached its threshold.

    `hold` is the refractory time that is left, and `held` is the same but 0 for a voltage that keeps moving while
    refractory. `free` is the part of the step in which a neuron may fire.
    """
    any_fires = np.int32(0)
    for lane in range(LANES):
        hold = work[_HOLD + lane]
        held = hold * work[_HELD + lane]
        start = work[_V + lane] + (work[_JUMP + lane] if held <= _ZERO else _ZERO)
        free = step_ms - hold if hold < step_ms else _ZERO
        moving = step_ms - held if held < step_ms else _ZERO
        leak = _HALF * moving * work[_TOTAL_LEAK + lane]
        noise = work[_NOISE + lane] if moving > _HALF * step_ms else _TINY
        v = (start * (_ONE - leak) + work[_TOTAL_DRIVE + lane] * moving + noise) / (_ONE + leak)
        work[_START + lane], work[_FREE + lane], work[_V + lane] = start, free, v
        work[_HOLD + lane] = hold - step_ms if hold > step_ms else _ZERO
        any_fires |= np.int32(_has_fired(work, lane))
    return any_fires != 0


@inlined
def _reset(work: Singles, end: np.float32, phases_a_ms: np.float32, fired: NDArray[np.uint8], slot: int) -> None:
    """Reset the neurons that fired, and record the phase of each spike within its slot.

    The refractory time starts at the interpolated crossing, inside the step that ends at the phase `end`.
    """
    for lane in range(LANES):
        if _has_fired(work, lane):
            before, after = (
                work[_THRESHOLD + lane] - work[_START + lane],
                abs(work[_THRESHOLD + lane] - work[_V + lane]),
            )
            since = work[_FREE + lane] * (_ONE if before <= _ZERO else after / (before + after))
            work[_V + lane], work[_HOLD + lane] = work[_RESET + lane], work[_T_REF + lane] - since
            if not work[_HELD + lane]:  # its voltage moves on for the rest of this step
                slope = work[_TOTAL_DRIVE + lane] - work[_TOTAL_LEAK + lane] * work[_RESET + lane]
                work[_V + lane] += since * slope
            work[_W + lane] += work[_B + lane]
            fired[np.uint64(slot), lane] = np.int32(max(end - since * phases_a_ms, _ONE))


@inlined
def _fill_tile(tile: Singles, rows: Singles, turn: int) -> None:
    """Copy tile number `turn` of `rows[channel, lane, time]` into `tile[channel, time, lane]`."""
    n_times, length = tile.shape[1], rows.shape[2]
    for channel in range(len(rows)):
        for lane in range(0, LANES, 4):
            at, start = channel * n_times * LANES + lane, (channel * LANES + lane) * length + turn * n_times
            for time in range(0, n_times, 4):
                transpose_four(tile, at + time * LANES, LANES, rows, start + time, length)


@kernel
def integrate(
    rows: Singles,
    shared: Singles,
    stages: Singles,
    cells: Singles,
    normals: Singles,
    step_ms: float,
    counts: Any,
    seed: int,
    fired: NDArray[np.uint8],
) -> None:
    """Integrate a block through one period of its input, `rows[channel, lane, slot]` plus `shared[channel, lane, bin]`.

    `counts` holds the number of steps in a slot, and the number of tiles in the warm-up. `cells` has a row for each of
    the PARAMETERS. `normals` is a stock of standard normal numbers.

    `stages` has a row for each channel. It holds the three shares of `Filter.over_step` (all 0 for jumps), the factors
    with which the channel's current enters the drive and the leak, and its magnesium block at rest.

    `fired[slot, lane]` is set to a spike's phase within the slot, counted from 1, or to 0 if there is no spike.
    """
    (steps_a_slot, n_warm), n_channels, n_tiles, state = counts, len(rows), shared.shape[2] // TILE, np.uint64(seed)
    work, slots_a_bin = np.zeros(_CHANNELS + _CHANNEL * n_channels, np.float32), rows.shape[2] // shared.shape[2]
    of_slots = np.empty((n_channels, TILE * slots_a_bin, LANES), np.float32)
    of_bins, step = np.empty((n_channels, TILE, LANES), np.float32), np.float32(step_ms)
    slot_share, bin_share = np.float32(1 / steps_a_slot), np.float32(1 / (steps_a_slot * slots_a_bin))
    for k in range(_HOLD):
        work[k] = cells[k // LANES, k % LANES]
    is_exponential, is_noisy, adapts = work[_DELTA_T:_V_T].any(), work[_STD:_DELTA_T].any(), work[_A:_SHARE].any()
    for lane in range(LANES):
        work[_STEEPNESS + lane], work[_NOISE + lane] = 1 / max(work[_DELTA_T + lane], 1e-9), _TINY
    phases_a_step = np.float32(_PHASES / steps_a_slot)
    for turn in range(-n_warm, n_tiles):
        _fill_tile(of_slots, rows, turn % n_tiles)
        _fill_tile(of_bins, shared, turn % n_tiles)
        first = turn % n_tiles * TILE * slots_a_bin
        fired[first : first + TILE * slots_a_bin] = 0
        for slot in range(TILE * slots_a_bin):
            in_bin = np.uint32(slot) // np.uint32(slots_a_bin)
            for lane in range(LANES):
                work[_JUMP + lane] = _ZERO
            for channel in range(n_channels):
                at = np.uint64(_JUMP if stages[channel, 2] == 0 else _CHANNELS + _CHANNEL * channel + _ARRIVING)
                kept = np.float32(stages[channel, 2] == 0)  # the jumps of all channels add up
                for lane in range(LANES):
                    arriving = of_slots[channel, slot, lane] * slot_share + of_bins[channel, in_bin, lane] * bin_share
                    work[at + np.uint64(lane)] = kept * work[at + np.uint64(lane)] + arriving
            for k in range(steps_a_slot):
                for lane in range(LANES):
                    work[_TOTAL_DRIVE + lane] = work[_DRIVE + lane] - work[_W + lane]
                    work[_TOTAL_LEAK + lane] = work[_LEAK + lane]
                for channel in range(n_channels):
                    if stages[channel, 2]:
                        _receive(work, channel, stages, _ONE / step)
                if is_noisy:
                    state, offset = random_below(state, len(normals) - 3 * LANES)
                    _draw_noise(work, normals, offset)
                if is_exponential:
                    _add_upswing(work, step)
                if adapts:
                    for lane in range(LANES):
                        target = work[_A + lane] * work[_V + lane] + _TINY
                        work[_W + lane] += (target - work[_W + lane]) * work[_SHARE + lane]
                if _advance(work, step):
                    _reset(work, _ONE + np.float32(k + 1) * phases_a_step, phases_a_step / step, fired, first + slot)


@kernel
def spikes_in(fired: NDArray[np.uint8], words: NDArray[np.uint64], first: Indices, times: Floats) -> None:
    """Fill `times` with the spike times in slots, sorted by lane, and `first[lane]` with the index of a lane's first.

    `words` views the bytes of `fired` eight at a time, so that bytes without spikes are skipped quickly.
    """
    places, n = np.empty(len(times), np.int64), 0
    for word in range(len(words)):
        if words[word]:
            for place in range(8 * word, 8 * word + 8):
                if fired[place]:
                    places[n], n = place, n + 1
                    first[place % LANES + 1] += 1
    following = np.zeros(LANES, np.int64)
    for lane in range(LANES):
        following[lane] = first[lane]
        first[lane + 1] += first[lane]
    for spike in places:
        times[following[spike % LANES]] = spike // LANES + min(fired[spike] - 0.5, _PHASES - 0.5) / _PHASES
        following[spike % LANES] += 1
