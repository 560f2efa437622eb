"""The compiled loop that steps the sampled paths.

reduction.py defines the symbols p0, m0, T, c and k. A population's averages are held in blocks of single-precision
numbers, and its other variables in double precision.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats, Singles
from ..numerics.vector_math import exp, inlined, kernel, log, random_bits
from .blocks import add_product, combine
from .carried import AGE, COUNT, ECHO, GATE, MOST_VARIABLES, PLASTIC, STATIC
from .layout import BEYOND, BLOCK, DRIVE_SCALE, HIGHEST, LASTING, LOWEST, SUM, Records, Schedule, Scratch

_LEAST_CHANCE = 1e-7
_LASTING_MS = 20.0
_MANY = 25.0
"""A count with a larger mean is drawn from a skewed normal distribution."""
_TINY = 1e-25
"""A small addend that keeps the numbers of a silent population from becoming subnormal, which would be slow."""


@inlined
def _normal(bits: np.uint64) -> float:
    radius = math.sqrt(-2 * log(((bits >> np.uint64(32)) + 0.5) * 2.0**-32))
    return radius * math.cos(2 * math.pi * (bits & np.uint64(0xFFFFFFFF)) * 2.0**-32)


@inlined
def _count(bits: np.uint64, mean: float, chance: float) -> float:
    """Draw a binomial count with this mean and success probability `chance`, or a Poisson count if `chance` is 0."""
    if mean > _MANY:
        normal = _normal(bits)
        return mean + math.sqrt(mean * (1 - chance)) * normal + (1 - 2 * chance) * (normal * normal - 1) / 6
    # The series is that of -log(1 - chance) / chance.
    series = 1 + chance * (1 / 2 + chance * (1 / 3 + chance / 4)) if chance < 0.03 else -log(1 - chance) / chance
    odds, start, probability = chance / (1 - chance), mean / (1 - chance), exp(-mean * series)
    share, count = (bits >> np.uint64(11)) * 2.0**-53 - probability, 0.0
    while share > 0 and probability > 1e-14:
        probability *= (start - count * odds) / (count + 1)
        share, count = share - probability, count + 1
    return count


@inlined
def _ordered(first: tuple[float, int], second: tuple[float, int]) -> tuple[tuple[float, int], tuple[float, int]]:
    return (first, second) if first[0] >= second[0] else (second, first)


@inlined
def _cell(own: Any, table: int, axis: int, place: float) -> tuple[int, tuple[float, int]]:
    """Locate a point on one axis of a table.

    Return the offset of the node below it, and a pair of the share of the way to the next node and the axis's stride.
    """
    scaled = place * own.per_unit[table, axis]
    below = int(min(max(scaled, 0.0), own.last_cell[table, axis]))
    return below * own.strides[table, axis], (scaled - below, own.strides[table, axis])


@inlined
def _simplex(own: Any, table: int, places: tuple[float, float, float, float]) -> tuple[Any, Any]:
    """Return the five nodes of the simplex around a point in a table, and their interpolation weights.

    Multilinear interpolation would read all sixteen corners of the cell.
    """
    (start_a, a), (start_b, b) = _cell(own, table, 0, places[0]), _cell(own, table, 1, places[1])
    (start_c, c), (start_d, d) = _cell(own, table, 2, places[2]), _cell(own, table, 3, places[3])
    (a, b), (c, d) = _ordered(a, b), _ordered(c, d)
    (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
    b, c = _ordered(b, c)
    first = own.start[table] + start_a + start_b + start_c + start_d
    nodes = first, first + a[1], first + a[1] + b[1], first + a[1] + b[1] + c[1], first + a[1] + b[1] + c[1] + d[1]
    return nodes, (1 - a[0], a[0] - b[0], b[0] - c[0], c[0] - d[0], d[0])


@inlined
def _within(own: Any, axis: int, value: float, seen: Any, sender: int, chance: float) -> float:
    """Record an input in `seen`, and return it clipped to the range of the table."""
    seen[sender, axis, LOWEST] = min(seen[sender, axis, LOWEST], value)
    seen[sender, axis, HIGHEST] = max(seen[sender, axis, HIGHEST], value)
    seen[sender, axis, SUM] += value
    inside = min(max(value, own.low[axis]), own.high[axis])
    seen[sender, axis, BEYOND] += chance if abs(inside - value) > 1e-6 * abs(value) + 1e-12 else 0.0
    return inside


@inlined
def _place(network: Records, sender: int, scratch: Scratch, seen: Floats, step: int) -> None:
    """Turn a population's inputs, in place, into the values whose logarithms are their coordinates in its table."""
    own, inputs, chance = network.senders[sender], scratch.inputs, scratch.chances[sender]
    conductance = _within(own, 1, inputs[sender, 1], seen, sender, chance)
    fast = _within(own, 2, inputs[sender, 2], seen, sender, chance)
    slow = _within(own, 3, inputs[sender, 3], seen, sender, chance)
    drive = inputs[sender, 0] / math.sqrt(0.5 * conductance * (fast + slow / (1 + conductance * own.tau_ms)))
    scratch.drives[sender] += (drive - scratch.drives[sender]) * (network.step_ms / _LASTING_MS if step else 1.0)
    seen[sender, 0, LASTING] = min(seen[sender, 0, LASTING], scratch.drives[sender])
    drive = _within(own, 0, drive, seen, sender, chance) * (1 / DRIVE_SCALE)
    inputs[sender, 0], inputs[sender, 1] = drive + math.sqrt(drive * drive + 1), conductance
    inputs[sender, 2], inputs[sender, 3] = fast + own.noise_offset, slow + own.noise_offset


@inlined
def _locate(network: Records, sender: int, scratch: Scratch) -> None:
    """Interpolate a population's p0 into `scratch.chances`, and set the nodes and weights that interpolate its row."""
    own, logs = network.senders[sender], scratch.inputs
    places = (
        logs[sender, 0] - own.origin[0],
        logs[sender, 1] - own.origin[1],
        logs[sender, 2] - own.origin[2],
        logs[sender, 3] - own.origin[3],
    )
    (nodes, weights), (rows, shares), total = _simplex(own, 0, places), _simplex(own, 1, places), 0.0
    for k in range(5):
        total += weights[k] * network.tables[np.uint64(nodes[k])]
        scratch.nodes[sender, k], scratch.weights[sender, k] = rows[k], shares[k]
    scratch.chances[sender] = exp(total)


@inlined
def _load_row(network: Records, sender: int, scratch: Scratch, dither: float) -> None:
    """Interpolate a population's row of the table (see `Table.rows`) into the start of `work`.

    If `dither` is a random number from 0 to 1, the matrix is not interpolated but copied from one node, drawn by its
    weight. That is right on average over the steps, and reads a fifth of the memory. A negative `dither` turns it off.
    """
    width, at_nodes, shares = network.width, scratch.nodes[sender], scratch.weights[sender]
    nodes = at_nodes[0], at_nodes[1], at_nodes[2], at_nodes[3], at_nodes[4]
    weights, first = (shares[0], shares[1], shares[2], shares[3], shares[4]), 0
    if dither >= 0:
        chosen, summed, first = 0, 0.0, width * width
        for k in range(4):
            summed += shares[k]
            chosen += summed < dither
        for at in range(0, first, BLOCK):
            combine(scratch.work, at, network.tables, (at_nodes[np.uint64(chosen)],), (1.0,), at)
    for at in range(first, width * (width + 3) + BLOCK, BLOCK):
        combine(scratch.work, at, network.tables, nodes, weights, at)


@inlined
def _multiply(work: Singles, into: int, vector: int, width: int) -> float:
    """Write T times a vector to `into`, and return c times the vector. `into` and `vector` are offsets into `work`."""
    for row in range(0, width, BLOCK):
        for column in range(0, width, BLOCK):
            add_product(work, into + row, row * width + column * BLOCK, vector + column, column > 0)
    return float(work[np.uint64(into + width - 1)])


@inlined
def _gate_jumps(numbers: Floats, given: Floats, jumps: Floats, noise: float) -> float:
    """Set the mean jumps of a gate's variables at a spike, and return the mean release.

    `given` holds their means among the neurons that fire. Those neurons are a finite sample, so `noise` is a random
    number of variance 1, divided by the square root of the number of spikes.
    """
    gate = min(max(given[0], 0.0), 1.0)
    variance = min(max(given[1] - gate * gate, 0.0), gate * (1 - gate))
    gate += noise * math.sqrt(variance)
    after = numbers[0] * gate + numbers[1]
    jumps[0], jumps[1] = after - gate, after * after - gate * gate + (numbers[0] ** 2 - 1) * variance
    return numbers[2] - numbers[3] * gate


@inlined
def _plastic_jumps(numbers: Floats, given: Floats, jumps: Floats, noise: float) -> float:
    """Do as `_gate_jumps` does, for a plastic synapse's u and x. Their cumulants above the second are taken as 0."""
    u, x, kept = min(max(given[0], 0.0), 1.0), min(max(given[2], 0.0), 1.0), 1 - numbers[0]
    of_u, of_x = min(max(given[1] - u * u, 0.0), u * (1 - u)), min(max(given[3] - x * x, 0.0), x * (1 - x))
    limit = math.sqrt(of_u * of_x)
    between = min(max(given[4] - u * x, -limit), limit)
    used, of_used, with_x = numbers[0] + kept * u, kept * kept * of_u, kept * between
    released = used * x + with_x
    of_left = (1 - used) ** 2 * of_x + x * x * of_used - 2 * (1 - used) * x * with_x
    jumps[0], jumps[1] = used - u, used * used + of_used - u * u - of_u
    jumps[3] = (x - released) ** 2 + of_left - x * x - of_x
    jumps[4] = released - (used * used + of_used) * x - 2 * used * with_x - u * x - between
    released += noise * math.sqrt(max(used * used * of_x + x * x * of_used + 2 * used * x * with_x, 0.0))
    jumps[2] = -released
    return released


@inlined
def _decay(one: Any, means: Floats, spare: Floats, work: Singles, first: int, stepped: int, width: int) -> None:
    """Apply one step's linear decay to a set of carried variables.

    Their covariances are read from the offset `stepped` in `work`, and written back to their own place at `first`.
    """
    for j in range(one.n):
        spare[j] = means[one.first + j]
    for j in range(one.n):
        total = one.decay[j, MOST_VARIABLES]
        for k in range(one.n):
            total += one.decay[j, k] * spare[k]
        means[one.first + j] = total
        for at in range(0, width, BLOCK):
            if one.is_mixing:
                row = one.decay[j]
                starts = stepped, stepped + width, stepped + 2 * width, stepped + 3 * width, stepped + 4 * width
                combine(work, first + j * width + at, work, starts, (row[0], row[1], row[2], row[3], row[4]), at)
            else:
                combine(work, first + j * width + at, work, (stepped + j * width,), (one.decay[j, j],), at)


@inlined
def _step_cues(
    network: Records, schedule: Schedule, scratch: Scratch, step: int, is_sampled: bool, state: np.uint64
) -> np.uint64:
    """Set the cues' outlets and the sources' rates for this step, and return the random generator's next state."""
    for k in range(network.n_populations, len(network.senders)):
        scratch.chances[k] = network.senders[k].rate
    for k in range(len(network.cues)):
        cue = network.cues[k]
        if schedule.cue_draws[step, k]:
            state, bits = random_bits(state)
            scratch.noises[k] = _normal(bits) if is_sampled else 0.0
        value = max(schedule.cue_values[step, k] + cue.noise_sd * scratch.noises[cue.leader], cue.least)
        scratch.outlets[len(network.carried) + k] = value = value * schedule.cue_shares[step, k]
        if cue.source >= 0:
            scratch.chances[cue.source] += value
    return state


@inlined
def _send(network: Records, scratch: Scratch, step: int) -> None:
    for k in range(len(network.lines)):
        line = network.lines[k]
        scratch.rings[k, step & (scratch.rings.shape[1] - 1)] = scratch.outlets[line.outlet] * (step >= line.opens)


@inlined
def _gather_inputs(network: Records, scratch: Scratch, step: int) -> None:
    rings, outputs, inputs = scratch.rings, scratch.outputs, scratch.inputs
    for k in range(len(network.lines)):
        line = network.lines[k]
        total = line.feedback[0] * outputs[k, 0] + line.feedback[1] * outputs[k, 1] + _TINY
        for tap in range(line.first_tap, line.stop_tap):
            total += network.taps[tap] * rings[k, (step - line.first_lag - tap + line.first_tap) & (rings.shape[1] - 1)]
        outputs[k, 1], outputs[k, 0] = outputs[k, 0], total
    for k in range(network.n_populations):
        for axis in range(4):
            inputs[k, axis] = network.senders[k].inputs[axis]
    for k in range(len(network.couplings)):
        coupling = network.couplings[k]
        output, target = outputs[np.uint64(coupling.line), 0], np.uint64(coupling.target)
        for axis in range(4):
            inputs[target, axis] += coupling.gains[axis] * output


@inlined
def _start(network: Records, scratch: Scratch, step_ms: float) -> None:
    scratch.work[:] = 0
    scratch.chances[:] = 0
    scratch.outlets[:] = 0
    for k in range(len(network.lines)):
        scratch.rings[k, :], scratch.outputs[k, :] = network.lines[k].steady, network.lines[k].steady / step_ms
    for k in range(len(network.carried)):
        one = network.carried[k]
        for j in range(one.n):
            scratch.means[one.first + j] = one.start[j]


@inlined
def _step_carried(
    one: Any,
    own: Any,
    spikes: Any,
    places: Any,
    schedule: Schedule,
    step: int,
    scratch: Scratch,
    found: Any,
    noise: float,
) -> float:
    """Step one set of carried variables after the sender's spikes, and return the mean release per sending neuron."""
    (path, sender, share, likely), (width, stepped, first, average) = spikes, places
    work, means, given, jumps = scratch.work, scratch.means, scratch.given, scratch.jumps
    gain, after_spike, released, excess = width * (width + 1), width * (width + 2), 0.0, 0.0
    is_fresh = one.kind == ECHO and schedule.echo_steps[step] == 0
    if one.kind == COUNT:
        is_fresh = step == 0 or schedule.reads[step, one.slot] != schedule.reads[step - 1, one.slot]
    for at in range(0, width * is_fresh, BLOCK):
        combine(work, first + at, work, (gain,), (0.0,), at)
    for j in range(one.n):
        excess = _multiply(work, stepped + j * width, first + j * width, width) if width else 0.0
        given[MOST_VARIABLES + j] = excess / max(likely, _LEAST_CHANCE)
        given[j] = means[one.first + j] + given[MOST_VARIABLES + j]
    if one.kind == GATE:
        released = _gate_jumps(one.numbers, given, jumps, noise / math.sqrt(max(share * own.size, 1.0)))
    elif one.kind == PLASTIC:
        released = _plastic_jumps(one.numbers, given, jumps, noise / math.sqrt(max(share * own.size, 1.0)))
    elif one.kind == COUNT:
        jumps[0] = schedule.in_window[step, one.slot]
        counted = share * jumps[0]
        found.within[path, schedule.reads[step, one.slot], sender] += counted * (
            2 * given[MOST_VARIABLES] + 1 - counted
        )
    elif one.kind == AGE:
        jumps[0] = -max(given[0], 0.0)
        found.ages[step, sender] += means[one.first]
    else:  # the expected share of spikes gives an echo with far less noise than the drawn one
        jumps[0], share = is_fresh, likely
        if schedule.echo_steps[step] >= 0:
            found.echoes[schedule.echo_steps[step], sender] += likely * (1 - likely) if is_fresh else excess
    for j in range(one.n):
        means[one.first + j] += share * jumps[j]
        weights = 1.0, given[MOST_VARIABLES + j] * (share - likely), share * jumps[j] + _TINY, -share * jumps[j]
        for at in range(0, width, BLOCK):
            combine(
                work, stepped + j * width + at, work, (stepped + j * width, gain, after_spike, average), weights, at
            )
    _decay(one, means, jumps, work, first, stepped, width)
    return share * released


@partial(kernel, _nrt=False)
def run_paths(
    network: Records, schedule: Schedule, is_sampled: bool, seeds: NDArray[np.uint64], scratch: Scratch, found: Any
) -> None:
    """Run one path for each seed, and add the results to `found`. layout.py describes the tuples.

    Unless `is_sampled`, nothing is drawn at random, as if the populations were infinite.
    """
    width, work, chances, n_populations = network.width, scratch.work, scratch.chances, network.n_populations
    m0, gain, surprise = width * width, width * (width + 1), width * (width + 3)
    deviation = surprise + BLOCK
    stepped = deviation + width
    averages = stepped + MOST_VARIABLES * width
    covariances = averages + n_populations * width
    for path in range(len(seeds)):
        state = seeds[path]
        _start(network, scratch, network.step_ms)
        for step in range(found.fired.shape[1]):
            state = _step_cues(network, schedule, scratch, step, is_sampled, state)
            for sender in range(len(network.senders) - 1, -1, -1):  # the sources come first
                own, average = network.senders[sender], averages + sender * width
                state, bits = random_bits(state)
                if sender == n_populations - 1:
                    _send(network, scratch, step)
                    _gather_inputs(network, scratch, step)
                    # Separate loops let the processor work on several populations at once.
                    for k in range(n_populations):
                        _place(network, k, scratch, found.seen, step)
                    for k in range(scratch.inputs.size):
                        scratch.logs[k] = log(scratch.logs[k])
                    for k in range(n_populations):
                        _locate(network, k, scratch)
                if sender < n_populations:
                    _load_row(network, sender, scratch, (bits & np.uint64(1023)) / 1024 if is_sampled else -1.0)
                    for at in range(0, width, BLOCK):
                        combine(work, deviation + at, work, (average, m0), (1.0, -1.0) if step else (0.0, 0.0), at)
                    chance = chances[sender] + _multiply(work, stepped, deviation, width)
                    share = likely = min(max(chance + schedule.opening[step, sender], 0.0), 0.9)
                    if is_sampled:
                        share += work[surprise] * (_count(bits, own.size * likely, likely) / own.size - likely)
                    for at in range(0, width, BLOCK):
                        combine(work, average + at, work, (stepped, m0, gain), (1.0, 1.0, share - chance), at)
                    chances[sender], found.fired[path, step, sender] = likely, share
                    found.expected[step, sender] += likely
                else:
                    share = likely = max(chances[sender], 0.0)
                    if own.given >= 0:
                        share = schedule.given_spikes[step, own.given]
                    elif is_sampled:
                        share = _count(bits, own.size * likely, 0.0) / own.size
                for k in range(own.first_carried, own.stop_carried):
                    one = network.carried[k]
                    if one.kind == STATIC or (step < network.wakes and one.kind in (GATE, PLASTIC)):
                        scratch.outlets[k] = share * one.resting
                    elif one.kind != COUNT or schedule.in_window[step, one.slot]:
                        state, bits = random_bits(state)
                        noise = ((bits >> np.uint64(11)) * 2.0**-53 - 0.5) * math.sqrt(12) * is_sampled
                        places = width * (sender < n_populations), stepped, covariances + one.first * width, average
                        spikes = path, sender, share, likely
                        scratch.outlets[k] = _step_carried(
                            one, own, spikes, places, schedule, step, scratch, found, noise
                        )
            _send(network, scratch, step)
