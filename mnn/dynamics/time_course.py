"""The prediction for a circuit with a protocol: statistics for each condition and read."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..numerics.threads import map_in_order
from ..results import angles
from ..results.assumptions import SLOWEST_FAST_SYNAPSE_MS, violated_assumptions
from ..results.readout import angle_fields, readout_fields
from . import classic_course
from .langevin import Langevin

_MOST_COURSE_VALUES = 2_000_000


class _Course(NamedTuple):
    spikes: Floats
    covariance: Floats
    finite: bool
    sampled_angles: Floats | None = None


def _follow_response(langevin: Langevin, condition: int, n_paths: int) -> _Course:
    """Where sampled counts are correlated far beyond their sampling noise, as along an attractor, their
    covariance is used. Weak correlations would drown in that noise, and there the linearised one is right.
    """
    every, readout = np.eye(langevin.circuit.n_neurons), langevin.circuit.readout
    paths, covariances = langevin.run(condition, every, n_paths), []
    for read, counts in enumerate(paths.outputs):
        sampled = np.atleast_2d(np.cov(counts)) if n_paths else every
        scale = np.sqrt(np.outer(sampled.diagonal(), sampled.diagonal())) + 1e-12
        strong = n_paths * np.mean((sampled * (1 - every) / scale) ** 2) > 20
        covariances.append(sampled if strong else langevin.covariance(paths, read, every))
    finite = paths.in_table and bool(np.max(np.abs(covariances)) < 1e20)
    sampled_angles = None
    if n_paths and readout is not None:
        sampled_angles = angles.angle_of(readout.weights @ paths.outputs + readout.offset[:, None])
    return _Course(paths.spikes, np.array(covariances), finite, sampled_angles)


def predict_in_time(circuit: Circuit, theory: str) -> dict[str, Any]:
    """The fields of a Prediction."""
    if theory == "response":
        langevin = Langevin(circuit)
        timeline = langevin.timeline
        is_slow = timeline.connectivity.typical(lambda one: one.filter.duration_ms) >= SLOWEST_FAST_SYNAPSE_MS
        sampled = circuit.readout is not None and circuit.readout.kind == "angle" and is_slow
        n_paths = int(np.clip(16_384 // timeline.protocol.n_conditions, 256, 4096)) if sampled else 0

        def follow(condition: int) -> _Course:
            return _follow_response(langevin, condition, n_paths)
    else:
        timeline = classic_course.timeline_of(circuit)

        def follow(condition: int) -> _Course:
            return _Course(*classic_course.follow(timeline, condition, theory == "classic"))

    n_conditions = timeline.protocol.n_conditions
    courses = list(map_in_order(follow, n_conditions, circuit.n_neurons))
    # The lag's store can take up more than a neuron emits just after a fall of its input.
    rate_hz = np.maximum([timeline.in_read @ one.spikes for one in courses], 0) * 1000 / circuit.window_ms
    covariance = np.nan_to_num(np.array([one.covariance for one in courses]), posinf=1e30, neginf=-1e30)
    fields: dict[str, Any] = readout_fields(circuit, rate_hz, covariance)
    if courses[0].sampled_angles is not None:
        fields |= angle_fields(angles.spread_of_samples(np.array([one.sampled_angles for one in courses])))
    stride = 1 + n_conditions * timeline.n_steps * circuit.n_neurons // _MOST_COURSE_VALUES
    shown = slice(timeline.first_coupled, None, stride)
    finite = all(one.finite for one in courses)
    status = (
        [] if finite else [f"In the {theory} theory the rates or their covariance run away: its numbers mean nothing."]
    )
    violated = violated_assumptions(circuit, timeline.connectivity, theory, None, rate_hz.mean((0, 1)) / 1000)
    return {
        "recurrent_noise": None,
        "converged": True,
        "residual": 0.0,
        "stable": finite,
        "spectral_radius": np.nan,
        "warnings": (*status, *violated),
        "rate_hz": rate_hz,
        "count_covariance": covariance,
        "course_ms": (timeline.edges_ms[:-1] + timeline.step_ms / 2)[shown],
        "course_rate_hz": np.maximum([one.spikes[shown] for one in courses], 0) * 1000 / timeline.step_ms,
        **fields,
    }
