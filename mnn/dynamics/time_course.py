"""The prediction for a circuit with a protocol: statistics for each condition and read."""

import logging
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..numerics.threads import map_in_order
from ..results.readout import readout_fields, sampled_readout
from ..results.trust import Findings
from ..stationary.fixed_point import Feedback
from ..stationary.solution import population_sums
from ..stationary.states import has_one_state
from . import classic_course
from .commitment import BATCH, Commitment, Sampled, is_gaussian
from .langevin import Langevin
from .timeline import Timeline

_LOG = logging.getLogger(__name__)
_MOST_COURSE_VALUES = 2_000_000
_SLOWEST_FAST_SYNAPSE_MS = 2.0
"""Faster synapses pass noise that a neuron does not follow as if it were a slow change of its mean."""
_MOST_PILOTS = 8
_STRONG = 20
"""Sampled correlations are used where their mean square is this many times their sampling noise."""


class _Course(NamedTuple):
    """Of one condition."""

    spikes: Floats
    covariance: Floats
    finite: bool
    readouts: Floats | None = None
    """`[read, row, path]`, if paths were sampled."""


class _Courses(NamedTuple):
    timeline: Timeline
    conditions: list[_Course]
    n_paths: int = 0
    commits: bool = False


def _strong_covariance(counts: Floats, n_independent: int) -> Floats | None:
    """Weak correlations would drown in the sampling noise, and there the linearised covariance is right."""
    sampled = np.atleast_2d(np.cov(counts))
    scale = np.sqrt(np.outer(sampled.diagonal(), sampled.diagonal())) + 1e-12
    strength = n_independent * np.mean((sampled * (1 - np.eye(len(sampled))) / scale) ** 2)
    return sampled if strength > _STRONG else None


def _readouts(circuit: Circuit, counts: Floats) -> Floats | None:
    readout = circuit.readout
    return None if readout is None else readout.weights @ counts + readout.offset[:, None]


def _follow_langevin(langevin: Langevin, condition: int, n_paths: int) -> _Course:
    _LOG.info("following condition %d of %d", condition + 1, langevin.timeline.protocol.n_conditions)
    every = np.eye(langevin.circuit.n_neurons)
    paths, covariances = langevin.run(condition, every, n_paths), []
    for read, counts in enumerate(paths.outputs):
        sampled = _strong_covariance(counts, n_paths) if n_paths else None
        covariances.append(langevin.covariance(paths, read, every) if sampled is None else sampled)
    finite = paths.in_table and bool(np.max(np.abs(covariances)) < 1e20)
    readouts = _readouts(langevin.circuit, paths.outputs) if n_paths else None
    return _Course(paths.spikes, np.array(covariances), finite, readouts)


def _outputs(circuit: Circuit) -> Floats:
    """The sums along which the counts should be Gaussian. Only differences between choices matter."""
    if (readout := circuit.readout) is None:
        return population_sums(circuit)
    rows = readout.weights - (readout.weights.mean(axis=0) if readout.kind == "choice" else 0.0)
    return np.vstack([population_sums(circuit), rows])


def _gaussian_reads(circuit: Circuit, sampled: Sampled, linear: _Course) -> list[bool]:
    reads = zip(sampled.counts[..., :BATCH], linear.covariance, strict=True)
    return [linear.finite and is_gaussian(counts, covariance, _outputs(circuit)) for counts, covariance in reads]


def _follow_commitment(circuit: Circuit, commitment: Commitment, condition: int, linear: _Course) -> _Course:
    sampled, covariances = commitment.sample(condition, commitment.affordable_batches), []
    for read, gaussian in enumerate(_gaussian_reads(circuit, sampled, linear)):
        counts = sampled.counts[read]
        if gaussian and _strong_covariance(counts, counts.shape[1] // 2) is None:
            covariances.append(linear.covariance[read])
        else:
            covariance = np.atleast_2d(np.cov(counts))
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal() + sampled.missing_variance[read], 0))
            covariances.append(covariance)
    finite = commitment.in_table and bool(np.isfinite(covariances).all())
    return _Course(sampled.spikes, np.array(covariances), finite, _readouts(circuit, sampled.counts))


def _follow_response(circuit: Circuit) -> _Courses:
    """Along the mean path. Where the network's loops could part the trials, a pilot of sampled paths looks for that."""
    langevin = Langevin(circuit)
    timeline, n_conditions = langevin.timeline, langevin.timeline.protocol.n_conditions
    is_slow = timeline.connectivity.typical(lambda one: one.filter.duration_ms) >= _SLOWEST_FAST_SYNAPSE_MS
    drifts = circuit.readout is not None and circuit.readout.kind == "angle" and is_slow
    n_paths = int(np.clip(16_384 // n_conditions, 256, 4096)) if drifts else 0
    linear = list(map_in_order(lambda k: _follow_langevin(langevin, k, n_paths), n_conditions, circuit.n_neurons))
    rates = np.array([one.spikes.max(axis=0) for one in linear]) / timeline.step_ms
    if drifts or not langevin.bounded or has_one_state(Feedback.of(circuit, timeline.connectivity)):
        return _Courses(timeline, linear, n_paths)
    commitment = Commitment(circuit, np.maximum(rates, 0))
    widest = int(np.argmax([np.nan_to_num(one.covariance).trace(axis1=1, axis2=2).max() for one in linear]))
    pilots = dict.fromkeys([widest, *np.linspace(0, n_conditions - 1, _MOST_PILOTS).round().astype(int).tolist()])
    if all(all(_gaussian_reads(circuit, commitment.sample(k, 1), linear[k])) for k in pilots):
        return _Courses(timeline, linear)
    sampled = [_follow_commitment(circuit, commitment, k, one) for k, one in enumerate(linear)]
    return _Courses(commitment.timeline, sampled, commitment.affordable_batches * BATCH, commits=True)


def _follow_classic(circuit: Circuit, correlated: bool) -> _Courses:
    timeline = classic_course.timeline_of(circuit)

    def follow(condition: int) -> _Course:
        _LOG.info("following condition %d of %d", condition + 1, timeline.protocol.n_conditions)
        return _Course(*classic_course.follow(timeline, condition, correlated))

    return _Courses(timeline, list(map_in_order(follow, timeline.protocol.n_conditions, circuit.n_neurons)))


def predict_in_time(circuit: Circuit, theory: str) -> tuple[dict[str, Any], Findings]:
    """The fields of a Prediction."""
    found = _follow_response(circuit) if theory == "response" else _follow_classic(circuit, theory == "classic")
    timeline, courses, n_conditions = found.timeline, found.conditions, len(found.conditions)
    # The lag's store can take up more than a neuron emits just after a fall of its input.
    rate_hz = np.maximum([timeline.in_read @ one.spikes for one in courses], 0) * 1000 / circuit.window_ms
    covariance = np.nan_to_num(np.array([one.covariance for one in courses]), posinf=1e30, neginf=-1e30)
    fields: dict[str, Any] = readout_fields(circuit, rate_hz, covariance)
    if circuit.readout is not None and found.n_paths:
        fields |= sampled_readout(circuit.readout, np.array([one.readouts for one in courses]))
    stride = 1 + n_conditions * timeline.n_steps * circuit.n_neurons // _MOST_COURSE_VALUES
    shown = slice(timeline.first_coupled, None, stride)
    finite = all(one.finite for one in courses)
    fields |= {
        "recurrent_noise": None,
        "converged": True,
        "residual": 0.0,
        "stable": finite,
        "spectral_radius": np.nan,
        "n_paths": found.n_paths,
        "rate_hz": rate_hz,
        "count_covariance": covariance,
        "course_ms": (timeline.edges_ms[:-1] + timeline.step_ms / 2)[shown],
        "course_rate_hz": np.maximum([one.spikes[shown] for one in courses], 0) * 1000 / timeline.step_ms,
    }
    cues = [timeline.in_read @ timeline.drives(k) * timeline.step_ms / circuit.window_ms for k in range(n_conditions)]
    return fields, Findings(timeline.connectivity, cues=np.vstack(cues) - timeline.background, commits=found.commits)
