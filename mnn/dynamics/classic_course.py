"""The `classic` and `variance` theories in time, by plain Euler steps on the full covariance.

Rates and covariance relax to the values of the stationary map (classic.py) with one time constant.
"""

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..neurons.activation import moment_activation
from .timeline import Timeline

STEP = 0.1
"""In time constants."""


class EulerStep:
    """Advances `rate` and `covariance` in place. Without correlations only the diagonal is ever filled."""

    def __init__(self, model: Model, correlated: bool) -> None:
        self._neuron, self._weights, self._correlated = model.neuron, model.synapses.dense_weights(), correlated
        self._squares = self._weights**2
        std = model.each(model.input.std)
        self._external = model.input_correlation() * np.outer(std, std)

    def __call__(self, rate: Floats, covariance: Floats, drive: Floats) -> None:
        if self._correlated:
            received = self._weights @ covariance @ self._weights.T + self._external
            noise = received.diagonal()
        else:
            noise = self._squares @ covariance.diagonal() + self._external.diagonal()
        out = moment_activation(drive + self._weights @ rate, np.sqrt(np.maximum(noise, 0)), self._neuron)
        rate += STEP * (out.rate - rate)
        if self._correlated:
            target = received * np.outer(out.gain, out.gain)
            np.fill_diagonal(target, out.variance)
            # The 1e-100 keeps silent neurons from decaying into denormal numbers, which are many times slower.
            covariance += STEP * (target - covariance) + 1e-100
        else:
            np.fill_diagonal(covariance, (1 - STEP) * covariance.diagonal() + STEP * out.variance)


def timeline_of(model: Model) -> Timeline:
    """The time constant is the synapses'; with voltage jumps, the membranes' mean."""
    return Timeline(model, STEP * (model.synapses.tau_ms or float(np.mean(model.neuron.tau_m_ms))))


def follow(timeline: Timeline, condition: int, correlated: bool) -> tuple[Floats, Floats, bool]:
    """From silence: spikes `[step, neuron]`, count covariances `[read, N, N]`; and whether all stayed finite."""
    n, euler = timeline.model.n_neurons, EulerStep(timeline.model, correlated)
    rate, covariance = np.zeros(n), np.zeros((n, n))
    spikes, counts = np.zeros((timeline.n_steps, n)), np.zeros((len(timeline.in_read), n, n))
    for step, drive in enumerate(timeline.drives(condition)):
        euler(rate, covariance, drive)
        spikes[step] = rate * timeline.step_ms
        for read in np.flatnonzero(timeline.in_read[:, step]):
            counts[read] += timeline.in_read[read, step] * timeline.step_ms * covariance
        if max(rate.max(), abs(covariance).max()) > 1e20:
            return spikes, counts, False
    return spikes, counts, True
