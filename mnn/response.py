"""The `response` theory: a working point, then linear response at every frequency."""

from dataclasses import replace

import numpy as np

from ..sim.checks import Floats
from ..sim.model import Model
from . import recurrent_noise, stability
from .fixed_point import Feedback, FixedPoint, Solution, felt_weights, relax
from .linear_response import LinearNetwork
from .recurrent_noise import Correction
from .spectra import WorkingPoint

RULES = ("spectrum", "rate", "variance", "none")
"""How the recurrent input's fluctuations enter a neuron's working point."""

_SETTLED = 1e-3
"""The corrections are final when a pass changes no rate by more than this share of the largest."""
_MOST_PASSES = 16


def solve(model: Model, rule: str, start_rate: Floats) -> Solution:
    if rule == "spectrum":
        return _solve_corrected(model, start_rate)
    feedback = Feedback.of(model, noise_share=float(rule != "none"), by_variance=rule == "variance")
    point = relax(feedback, feedback.state_at(start_rate))
    network = _linearise(model, feedback, point)
    return _solution(model, feedback, point, network, _is_stable(feedback, point, network))


def _solve_corrected(model: Model, start_rate: Floats) -> Solution:
    weights = felt_weights(model)
    plain = replace(Feedback.of(model), weights=weights, noise_weights=weights**2)

    def apply(correction: Correction, rate: Floats, step: float) -> tuple[Feedback, FixedPoint, LinearNetwork | None]:
        noise_weights = correction.noise_share[:, None] * plain.noise_weights
        feedback = replace(plain, mean=plain.mean + correction.mean_shift, noise_weights=noise_weights)
        point = relax(feedback, rate, step)
        if network := _linearise(model, feedback, point):
            network.jump_share = correction.jump_share[network.point.index]
            network.extra_variance = correction.extra_variance[network.point.index]
        return feedback, point, network

    correction = recurrent_noise.first_guess(model.each(model.neuron.tau_m_ms), model.synapses.tau_ms)
    feedback, point, network = apply(correction, start_rate, 0.3)
    stable = _is_stable(feedback, point, network)
    # Fluctuations around an unstable state have no spectrum to correct for.
    if not stable or network is None or not network.weights.any():
        return _solution(model, feedback, point, network, stable)
    for n_passes in range(_MOST_PASSES):
        proposed = recurrent_noise.improved(network, correction)
        share = 1.0 if n_passes < 4 else 0.5
        correction = Correction(*(share * np.array(proposed) + (1 - share) * np.array(correction)))
        previous = point
        feedback, point, network = apply(correction, previous.state, 100.0)
        change = float(abs(point.state - previous.state).max() / previous.state.max()) / share
        if network is None or change < _SETTLED:
            break
    solution = _solution(model, feedback, point, network, _is_stable(feedback, point, network))
    if n_limited := np.count_nonzero(proposed.limited):
        warning = f"{n_limited} neuron(s) get recurrent input too far from white noise to correct for in full."
        solution = solution._replace(warnings=(*solution.warnings, warning))
    return solution if change < _SETTLED else solution._replace(converged=False, residual=change)


def _linearise(model: Model, feedback: Feedback, point: FixedPoint) -> LinearNetwork | None:
    """None where there is no working point, or no neuron fires at it."""
    if not point.converged or not len((working := WorkingPoint(point.mean, point.noise, model.neuron)).index):
        return None
    radius = stability.rough_radius(point.slopes.gain[:, None] * feedback.weights)
    return LinearNetwork(model, feedback, working, radius)


def _is_stable(feedback: Feedback, point: FixedPoint, network: LinearNetwork | None) -> bool:
    if network is None:
        return point.converged
    return stability.relaxes(feedback.jacobian(point.slopes)) and stability.has_no_growing_mode(network)


def _solution(
    model: Model, feedback: Feedback, point: FixedPoint, network: LinearNetwork | None, stable: bool
) -> Solution:
    covariance = np.diag(point.slopes.variance * model.window_ms)
    warnings: tuple[str, ...] = ()
    if network is not None:
        covariance[np.ix_(network.point.index, network.point.index)] = network.count_covariance(model.window_ms)
        if not network.grid.resolved:
            warnings = ("The spectra have more fine structure than the frequency grid resolves.",)
    return Solution(feedback, point, covariance, point.converged, point.residual, stable, warnings)
