"""The `classic` and `variance` theories in time, by plain Euler steps.

Rates and covariance relax to the values of the stationary map (stationary.py) with one time constant.
"""

import logging

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..inputs.drive import external_covariance, external_noise
from ..numerics.threads import map_in_order
from ..single_neurons.in_time import Course, Courses
from ..single_neurons.moment_step import MomentStep, diagonal_of
from ..single_neurons.timeline import Timeline

_LOG = logging.getLogger(__name__)
STEP = 0.1
"""The Euler step, in time constants."""


class ClassicStep:
    """Advances `rate` and `covariance` in place. Without correlations only the diagonal is ever filled."""

    def __init__(self, circuit: Circuit, connectivity: Connectivity, correlated: bool) -> None:
        external = (external_covariance if correlated else external_noise)(circuit, connectivity)
        self._step, self._correlated = MomentStep(circuit.neuron, connectivity.recurrent, external, STEP), correlated

    def __call__(self, rate: Floats, covariance: Floats, drive: Floats) -> None:
        if self._correlated:
            self._step.with_covariance(rate, covariance, drive)
        else:
            self._step.with_variance(rate, diagonal_of(covariance), drive)


def timeline_of(circuit: Circuit) -> Timeline:
    """The time constant is the synapses' typical one, where the membranes' mean stands in for voltage jumps."""
    connectivity, tau_m = Connectivity(circuit), float(np.mean(circuit.neuron.tau_m_ms))
    return Timeline(circuit, connectivity, STEP * connectivity.typical(lambda one: one.filter.duration_ms or tau_m))


def follow(timeline: Timeline, condition: int, correlated: bool) -> tuple[Floats, Floats, bool]:
    """From silence: spikes `[step, neuron]`, count covariances `[read, N, N]`; and whether all stayed finite."""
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

    return Courses(timeline, list(map_in_order(course, timeline.protocol.n_conditions, circuit.n_neurons)))
