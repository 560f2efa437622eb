"""The `classic` and `variance` theories in time, by plain Euler steps.

Rates and covariance relax to the values of the stationary map (stationary.py) with one time constant.
"""

import logging

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit, LinearReadout
from ..inputs.connectivity import Connectivity
from ..inputs.drive import external_covariance, external_noise
from ..numerics.threads import map_in_order
from ..results.confidence import matrix_root
from ..results.first_passage import first_passage
from ..single_neurons.in_time import Course, Courses
from ..single_neurons.moment_step import MomentStep, diagonal_of
from ..single_neurons.timeline import Timeline

_LOG = logging.getLogger(__name__)
STEP = 0.1
"""The Euler step, in time constants."""
_N_BATCHES, _BATCH = 8, 512
"""The reaction times at a bound come from `_N_BATCHES` batches of `_BATCH` sampled paths."""
_MOST_DIFFUSING_STEPS = 1000


class ClassicStep:
    """One Euler step of `rate` and `covariance`, in place. Without correlations it fills only the diagonal."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity, correlated: bool) -> None:
        external = (external_covariance if correlated else external_noise)(circuit, connectivity)
        self._step, self._correlated = MomentStep(circuit.neuron, connectivity.recurrent, external, STEP), correlated

    def __call__(self, rate: Floats, covariance: Floats, drive: Floats) -> None:
        if self._correlated:
            self._step.with_covariance(rate, covariance, drive)
        else:
            self._step.with_variance(rate, diagonal_of(covariance), drive)


def timeline_of(circuit: Circuit) -> Timeline:
    """Return the protocol's timeline, in steps of `STEP` times the theory's one time constant.

    That time constant is the synapses' typical one. For voltage jumps, the mean tau_m stands in for it.
    """
    connectivity, tau_m = Connectivity(circuit), float(np.mean(circuit.neuron.tau_m_ms))
    return Timeline(circuit, connectivity, STEP * connectivity.typical(lambda one: one.filter.duration_ms or tau_m))


def follow(timeline: Timeline, condition: int, correlated: bool) -> tuple[Floats, Floats, bool]:
    """Follow one condition, starting from silence.

    Return the mean spikes `[step, neuron]`, the count covariances `[read, N, N]`, and whether all values stayed finite.
    """
    n, advance = timeline.circuit.n_neurons, ClassicStep(timeline.circuit, timeline.connectivity, correlated)
    rate, covariance = np.zeros(n), np.zeros((n, n))
    spikes, counts = np.zeros((timeline.n_steps, n)), np.zeros((len(timeline.in_read), n, n))
    for step, drive in enumerate(timeline.drives(condition)):
        advance(rate, covariance, drive)
        spikes[step] = rate * timeline.step_ms
        for read in np.flatnonzero(timeline.in_read[:, step]):
            counts[read] += timeline.in_read[read, step] * timeline.step_ms * covariance
        if max(rate.max(), abs(covariance).max()) > 1e20:
            return spikes, counts, False
    return spikes, counts, True


def follow_all(circuit: Circuit, correlated: bool) -> Courses:
    """Follow every condition of the circuit's protocol."""
    timeline = timeline_of(circuit)

    def course(condition: int) -> Course:
        _LOG.info("following condition %d of %d", condition + 1, timeline.protocol.n_conditions)
        return Course(*follow(timeline, condition, correlated))

    courses = list(map_in_order(course, timeline.protocol.n_conditions, circuit.n_neurons))
    if circuit.readout is None or circuit.bound is None or not all(one.finite for one in courses):
        return Courses(timeline, courses)
    times_ms = [_diffusing(timeline, circuit.readout, one, k) for k, one in enumerate(courses)]
    return Courses(timeline, courses, reaction_times_ms=np.stack(times_ms, axis=1))


def _diffusing(timeline: Timeline, readout: LinearReadout, course: Course, condition: int) -> Floats:
    """Sample reaction times `[path, row]` from a drift-diffusion model with the constant diffusion of the last read."""
    rng, n_steps = np.random.default_rng(condition), min(timeline.n_steps, _MOST_DIFFUSING_STEPS)
    edges_ms = np.linspace(timeline.edges_ms[0], timeline.edges_ms[-1], n_steps + 1)
    totals = [
        np.interp(edges_ms, timeline.edges_ms, np.append(0, row.cumsum())) for row in readout.weights @ course.spikes.T
    ]
    share = (edges_ms[1] - edges_ms[0]) / timeline.circuit.window_ms
    diffusion = share * readout.weights @ course.covariance[-1] @ readout.weights.T
    drift, root = np.diff(totals).T[..., None].astype(np.float32), matrix_root(diffusion)
    times_ms = []
    for _ in range(_N_BATCHES):
        steps = drift + root.astype(np.float32) @ rng.standard_normal((*drift.shape[:2], _BATCH), np.float32)
        variances = np.broadcast_to(diffusion.diagonal().astype(np.float32)[:, None], steps.shape)
        times_ms.append(first_passage(np.hstack([steps, variances]), edges_ms, readout, rng))
    return np.vstack(times_ms)
