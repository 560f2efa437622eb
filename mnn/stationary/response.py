"""The `response` theory: a working point, then linear response at every frequency."""

from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..neurons.spectra import WorkingPoint
from ..numerics.matrices import has_entries, scaled_rows
from . import recurrent_noise, stability
from .fixed_point import Feedback, FixedPoint, Solution, felt_weights, independent, outputs_of, relax
from .linear_response import LinearNetwork
from .recurrent_noise import Correction
from .sparse_response import SparseNetwork

RULES = ("spectrum", "rate", "variance", "none")
"""How the recurrent input's fluctuations enter a neuron's working point."""

_Network = LinearNetwork | SparseNetwork

_SETTLED = 1e-3
"""The corrections are final when a pass changes no rate by more than this share of the largest."""
_MOST_PASSES = 16
_ROUGH = 1e-5
"""The residual of a sparse network's passes, in which every digit costs several products."""


def solve(model: Model, rule: str, start_rate: Floats) -> Solution:
    if rule == "spectrum":
        return _solve_corrected(model, start_rate)
    feedback = Feedback.of(model, noise_share=float(rule != "none"), by_variance=rule == "variance")
    point = relax(feedback, feedback.state_at(start_rate))
    network = _linearise(model, feedback, point, None)
    return _solution(model, feedback, point, network, _is_stable(feedback, point, network))


def _solve_corrected(model: Model, start_rate: Floats) -> Solution:
    plain = Feedback.of(model, weights=felt_weights(model))

    def apply(
        correction: Correction, rate: Floats, step: float, earlier: _Network | None
    ) -> tuple[Feedback, FixedPoint, _Network | None]:
        noise_weights = scaled_rows(correction.noise_share, plain.noise_weights)
        feedback = replace(plain, mean=plain.mean + correction.mean_shift, noise_weights=noise_weights)
        point = relax(replace(feedback, tolerance=_ROUGH) if earlier and model.stays_sparse else feedback, rate, step)
        if network := _linearise(model, feedback, point, earlier):
            network.jump_share = correction.jump_share[network.point.index]
            network.extra_variance = correction.extra_variance[network.point.index]
        return feedback, point, network

    correction = recurrent_noise.first_guess(model.each(model.neuron.tau_m_ms), model.synapses.tau_ms)
    feedback, point, network = apply(correction, start_rate, 0.3, None)
    stable = _is_stable(feedback, point, network)
    # Fluctuations around an unstable state have no spectrum to correct for.
    if not stable or network is None or not (has_entries(network.weights) or model.input.poisson):
        return _solution(model, feedback, point, network, stable)
    for n_passes in range(_MOST_PASSES):
        proposed = recurrent_noise.improved(network, correction)
        share = 1.0 if n_passes < 4 else 0.5
        correction = Correction(*(share * np.array(proposed) + (1 - share) * np.array(correction)))
        previous = point
        feedback, point, network = apply(correction, previous.state, 100.0, network)
        change = float(abs(point.state - previous.state).max() / previous.state.max()) / share
        if network is None or change < _SETTLED:
            break
    if point.converged and model.stays_sparse:
        point = relax(feedback, point.state, 1e6)
    solution = _solution(model, feedback, point, network, _is_stable(feedback, point, network))
    if n_limited := np.count_nonzero(proposed.limited):
        kind = "input" if model.input.poisson else "recurrent input"
        warning = f"{n_limited} neuron(s) get {kind} too far from white noise to correct for in full."
        solution = solution._replace(warnings=(*solution.warnings, warning))
    return solution if change < _SETTLED else solution._replace(converged=False, residual=change)


def _linearise(model: Model, feedback: Feedback, point: FixedPoint, earlier: _Network | None) -> _Network | None:
    """None where there is no working point, or no neuron fires at it."""
    if not point.converged or not len((working := WorkingPoint(point.mean, point.noise, model.neuron)).index):
        return None
    if model.stays_sparse:
        return SparseNetwork(model, feedback, point, working, earlier)
    radius = stability.rough_radius(point.slopes.gain[:, None] * feedback.weights)
    return LinearNetwork(model, feedback, working, radius)


def _is_stable(feedback: Feedback, point: FixedPoint, network: _Network | None) -> bool:
    if network is None:
        return point.converged
    return stability.relaxes(feedback.jacobian(point.slopes)) and stability.has_no_growing_mode(network)


def _solution(model: Model, feedback: Feedback, point: FixedPoint, network: _Network | None, stable: bool) -> Solution:
    moments = independent(model, point.slopes.variance * model.window_ms)
    warnings: tuple[str, ...] = ()
    if isinstance(network, LinearNetwork):
        firing = np.ix_(network.point.index, network.point.index)
        moments["count_covariance"][firing] = network.count_covariance(model.window_ms)
    elif network is not None and stable:
        moments["variance"], moments["count_covariance"], warnings = network.moments(model.window_ms, outputs_of(model))
    elif network is not None:
        moments = independent(model, network.own_variance(model.window_ms))
        warnings = ("An unstable state has no covariances: those given are of independent neurons.",)
    if network is not None and not network.grid.resolved:
        warnings += ("The spectra have more fine structure than the frequency grid resolves.",)
    return Solution(
        feedback, point, converged=point.converged, residual=point.residual, stable=stable, warnings=warnings, **moments
    )
