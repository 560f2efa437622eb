"""Which of a theory's assumptions a model strains. docs/theories.md gives the reason for each limit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..neurons.spectra import LOWEST_CV
from ..numerics import matrices
from ..stationary.fixed_point import Solution

_FIRING = 1e-5
_LARGEST_EVENT = 0.05


def _largest_correlation(model: Model) -> float:
    if isinstance(model.input.correlation, float):
        return abs(model.input.correlation) * (model.n_neurons > 1)
    return float(abs(model.input_correlation() - np.eye(model.n_neurons)).max())


def strained_by_events(model: Model) -> Iterator[str]:
    rates, weights = model.poisson_sources()
    size = np.max(abs(weights) * (rates > 0) / (model.neuron.v_threshold_mv - model.neuron.v_reset_mv), initial=0.0)
    if size > _LARGEST_EVENT + 1e-9:
        yield (
            f"One Poisson event moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; "
            f"the theories take such drive as nearly Gaussian, and up to {_LARGEST_EVENT:.0%} is small."
        )


def strained(model: Model, theory: str, weights: Any, rate: Floats) -> Iterator[str]:
    neuron, coupled = model.neuron, matrices.has_entries(weights)
    yield from strained_by_events(model)
    # A slow synapse spreads its charge, so that the voltage moves less.
    reach = neuron.tau_m_ms / (neuron.tau_m_ms + model.synapses.tau_ms)
    largest = matrices.largest_in_rows(weights, rate > _FIRING) * reach
    if (size := float(np.max(largest / (neuron.v_threshold_mv - neuron.v_reset_mv)))) > 0.15 + 1e-9:
        yield f"One spike moves a voltage by {100 * size:.3g}% of the gap from reset to threshold; up to 15% is small."
    if (correlation := _largest_correlation(model)) > 0.3:
        yield f"The input noise has correlations up to {correlation:.2f}; their transfer is linear up to about 0.3."
    if theory != "response" and coupled:
        yield f"The {theory} theory leaves out the covariance that a direct synapse causes."
    if model.protocol is not None and theory == "response" and coupled and model.synapses.tau_ms < 2:
        yield "In time, the theory takes the recurrent input as slow, but these synapses are faster than 2 ms."
    if model.readout is not None:
        spikes = rate[np.ptp(model.readout.weights, axis=0) > 0].sum() * model.window_ms
        if spikes < 20:
            yield f"The readout rests on about {spikes:.0f} spike(s) a window, too few for a Gaussian."


def strained_at_fixed_point(model: Model, theory: str, solution: Solution, radius: float) -> Iterator[str]:
    point, weights = solution.point, solution.feedback.weights
    rate, variance = point.slopes.rate, point.slopes.variance
    firing = rate > _FIRING
    if radius > 0.5:
        yield f"The coupling is strong: K has spectral radius {radius:.2f}, and above 0.5 errors can grow quickly."
    if theory != "response":
        # A renewal count has about (1 - CV^4) / 6 more variance than its long-window value.
        excess = (1 - np.minimum(variance[firing] / rate[firing], 1) ** 2) / 6
        if np.any(excess > 0.1 * variance[firing] * model.window_ms):
            yield f"The {theory} theory takes the window as endless, but {model.window_ms:g} ms is short here."
        return
    if n := np.count_nonzero(firing & (point.noise > 2 * solution.feedback.noise)):
        yield f"{n} neuron(s) get more noise from the network than from outside, which only first-order terms treat."
    linked = matrices.linked(weights) | (_largest_correlation(model) > 0)
    if n := np.count_nonzero(linked & firing & (variance < LOWEST_CV**2 * rate)):
        yield (
            f"{n} connected neuron(s) fire very regularly (CV below {LOWEST_CV}). "
            "They may lock to each other, and their covariances are approximate."
        )
