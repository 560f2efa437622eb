"""The `response` theory under a protocol: along the mean path, or by sampled paths where the trials part ways.

Trials part ways when they commit to different outcomes, as in a race between pools. Their counts are then far from
Gaussian.
"""

import logging

import numpy as np

from ....sim.checks import Floats
from ....sim.errors import InputError
from ....sim.model import Circuit
from ...numerics.threads import map_in_order
from ...single_neurons.fixed_point import Feedback
from ...single_neurons.in_time import Course, Courses
from ...single_neurons.solution import population_sums
from ...single_neurons.states import has_one_state
from .langevin import Langevin
from .sampled_paths import BATCH, Sampled, SampledPaths, is_gaussian

_LOG = logging.getLogger(__name__)
_SLOWEST_FAST_SYNAPSE_MS = 2.0
"""The drift of an angle is sampled only if the synapses are at least this slow.

Faster synapses pass noise that a neuron does not follow as if it were a slow change of its mean input.
"""
_MOST_PILOTS = 8
_MOST_RACING_BATCHES = 16
"""The most batches of paths that serve only for reaction times. They leave a probability an SD of at most 0.006."""
_MOST_RACING_MS = 30_000
"""The limit, with a bound, on the number of the readout's rows times the length of a trial.

It bounds the memory, since a batch keeps every step of every row until it has found its reaction times.
"""
_STRONG = 20
"""Sampled correlations are used if their mean square exceeds this many times their sampling variance."""


def _strong_covariance(counts: Floats, n_independent: int) -> Floats | None:
    """Return the sample covariance of `counts[neuron, path]`, or None if the correlations are weak.

    Weak correlations would drown in the sampling noise, and the linearised covariance is right for them.
    """
    sampled = np.atleast_2d(np.cov(counts))
    scale = np.sqrt(np.outer(sampled.diagonal(), sampled.diagonal())) + 1e-12
    strength = n_independent * np.mean((sampled * (1 - np.eye(len(sampled))) / scale) ** 2)
    return sampled if strength > _STRONG else None


def _readouts(circuit: Circuit, counts: Floats) -> Floats | None:
    readout = circuit.readout
    return None if readout is None else readout.weights @ counts + readout.offset[:, None]


def _follow_langevin(langevin: Langevin, condition: int, n_paths: int) -> Course:
    _LOG.info("following condition %d of %d", condition + 1, langevin.timeline.protocol.n_conditions)
    every = np.eye(langevin.circuit.n_neurons)
    paths, covariances = langevin.run(condition, every, n_paths), []
    for read, counts in enumerate(paths.outputs):
        sampled = _strong_covariance(counts, n_paths) if n_paths else None
        covariances.append(langevin.covariance(paths, read, every) if sampled is None else sampled)
    finite = paths.in_table and bool(np.max(np.abs(covariances)) < 1e20)
    readouts = _readouts(langevin.circuit, paths.outputs) if n_paths else None
    return Course(paths.spikes, np.array(covariances), finite, readouts)


def _outputs(circuit: Circuit) -> Floats:
    """Return the weights `[sum, neuron]` of the sums of counts that are tested for being Gaussian.

    They are the populations' sums and the readout's rows. A choice's rows are centred, as only their differences
    matter.
    """
    if (readout := circuit.readout) is None:
        return population_sums(circuit)
    rows = readout.weights - (readout.weights.mean(axis=0) if readout.kind == "choice" else 0.0)
    return np.vstack([population_sums(circuit), rows])


def _gaussian_reads(circuit: Circuit, sampled: Sampled, linear: Course) -> list[bool]:
    reads = zip(sampled.counts[..., :BATCH], linear.covariance, strict=True)
    return [linear.finite and is_gaussian(counts, covariance, _outputs(circuit)) for counts, covariance in reads]


def _follow_sampled(circuit: Circuit, sampled: Sampled, linear: Course, in_table: bool) -> Course:
    covariances = []
    for read, gaussian in enumerate(_gaussian_reads(circuit, sampled, linear)):
        counts = sampled.counts[read]
        if gaussian and _strong_covariance(counts, counts.shape[1] // 2) is None:
            covariances.append(linear.covariance[read])
        else:
            covariance = np.atleast_2d(np.cov(counts))
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal() + sampled.missing_variance[read], 0))
            covariances.append(covariance)
    finite = in_table and bool(np.isfinite(covariances).all())
    return Course(sampled.spikes, np.array(covariances), finite, _readouts(circuit, sampled.counts))


def follow(circuit: Circuit) -> Courses:
    """Follow each condition of the circuit's protocol, and return its rates and count covariances.

    By default the theory is linearised along the mean path. Paths are sampled for an angle that can drift, for reaction
    times, and where a first batch of paths shows that the trials part ways.
    """
    _require_short_race(circuit)
    langevin = Langevin(circuit)
    timeline, n_conditions = langevin.timeline, langevin.timeline.protocol.n_conditions
    is_slow = timeline.connectivity.typical(lambda one: one.filter.duration_ms) >= _SLOWEST_FAST_SYNAPSE_MS
    drifts = circuit.readout is not None and circuit.readout.kind == "angle" and is_slow
    n_paths = int(np.clip(16_384 // n_conditions, 256, 4096)) if drifts else 0
    linear = list(map_in_order(lambda k: _follow_langevin(langevin, k, n_paths), n_conditions, circuit.n_neurons))
    if drifts or not langevin.bounded:
        return Courses(timeline, linear, n_paths)
    may_commit = not has_one_state(Feedback.of(circuit, timeline.connectivity))
    if not may_commit and circuit.bound is None:
        return Courses(timeline, linear)
    rates = np.array([one.spikes.max(axis=0) for one in linear]) / timeline.step_ms
    paths = SampledPaths(circuit, np.maximum(rates, 0))
    if may_commit and _parts_ways(circuit, paths, linear):
        return _committed(circuit, paths, linear)
    if circuit.bound is None:
        return Courses(timeline, linear)
    n_batches = min(paths.affordable_batches, _MOST_RACING_BATCHES)
    times_ms = np.stack([paths.sample(k, n_batches).reaction_times_ms for k in range(n_conditions)], axis=1)
    return Courses(timeline, linear, reaction_times_ms=times_ms if paths.in_table else None)


def _require_short_race(circuit: Circuit) -> None:
    if circuit.bound is None or circuit.protocol is None:
        return
    if (size := len(circuit.bound.bias_per_ms) * (circuit.protocol.settle_ms + circuit.bound.end_ms)) > _MOST_RACING_MS:
        raise InputError(
            f"the readout's rows times the length of a trial is {size:,g} ms, but with a bound the limit is "
            f"{_MOST_RACING_MS:,}; end protocol.read_ms earlier"
        )


def _parts_ways(circuit: Circuit, paths: SampledPaths, linear: list[Course]) -> bool:
    """Whether the trials part ways, which shows as a batch of paths whose counts are far from Gaussian.

    The test is made in the condition with the largest summed variance, and in some evenly spaced ones.
    """
    widest = int(np.argmax([np.nan_to_num(one.covariance).trace(axis1=1, axis2=2).max() for one in linear]))
    pilots = dict.fromkeys([widest, *np.linspace(0, len(linear) - 1, _MOST_PILOTS).round().astype(int).tolist()])
    return not all(all(_gaussian_reads(circuit, paths.sample(k, 1), linear[k])) for k in pilots)


def _committed(circuit: Circuit, paths: SampledPaths, linear: list[Course]) -> Courses:
    """Return the statistics of sampled paths in every condition, for a network whose trials part ways."""
    courses, times_ms = [], []
    for condition, course in enumerate(linear):
        sampled = paths.sample(condition, paths.affordable_batches)
        courses.append(_follow_sampled(circuit, sampled, course, paths.in_table))
        times_ms.append(sampled.reaction_times_ms)
    return Courses(paths.timeline, courses, paths.affordable_batches * BATCH, True, np.stack(times_ms, axis=1))
