"""The published moment neural network (`classic`), and its ablation without correlations (`variance`).

The input has mean `mean + W rate` and covariance `W C W' + external covariance`. The diagonal of the new
C is the activation's variance; off it, C is `gain_i gain_j` times the input's covariance. The window is
taken as endless, so the counts' covariance is C times its length.
"""

from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Model
from . import stability
from .fixed_point import Feedback, Solution, independent, relax

_TOLERANCE = 1e-9
_MOST_PASSES = 500


def solve_variance(model: Model, start_rate: Floats) -> Solution:
    feedback = Feedback.of(model, by_variance=True)
    point = relax(feedback, feedback.state_at(start_rate))
    stable = point.converged and stability.relaxes(feedback.jacobian(point.slopes))
    moments = independent(model, point.slopes.variance * model.window_ms)
    return Solution(feedback, point, converged=point.converged, residual=point.residual, stable=stable, **moments)


def solve_classic(model: Model, start_rate: Floats) -> Solution:
    """Alternate between the off-diagonal part of C and the rates and variances that go with it."""
    if model.stays_sparse:
        raise InputError(
            "the classic theory needs the covariances of all pairs, which are not made in a sparse network of "
            f"{model.n_neurons:,} neurons with a subset (measure.neurons); use the response or the variance theory"
        )
    uncorrelated = solve_variance(model, start_rate)
    plain, point = uncorrelated.feedback, uncorrelated.point
    feedback, weights, std = plain, plain.weights, model.each(model.input.std)
    external = model.input_correlation() * np.outer(std, std)
    between, change = np.zeros_like(weights), np.inf
    for _ in range(_MOST_PASSES if point.converged else 0):
        gain, variance = point.slopes.gain, point.slopes.variance
        received = weights @ (between + np.diag(variance)) @ weights.T + external
        updated = np.outer(gain, gain) * received
        np.fill_diagonal(updated, 0.0)
        scale = max(variance.max(), 1e-300)
        change = float(abs(updated - between).max() / scale)
        if change < _TOLERANCE or abs(updated).max() > 1e3 * scale:
            break
        between = updated
        feedback = replace(plain, noise=plain.noise + np.einsum("ij,ij->i", weights @ between, weights))
        point = relax(feedback, point.state, first_step=1e3)
        if not point.converged:
            break
    converged = point.converged and change < _TOLERANCE
    # Past radius 1 the correlations grow until their own noise flattens the gain, which is no working point.
    coupling = uncorrelated.point.slopes.gain[:, None] * weights
    stable = converged and stability.is_contracting(coupling) and stability.relaxes(feedback.jacobian(point.slopes))
    covariance = ((between + between.T) / 2 + np.diag(point.slopes.variance)) * model.window_ms
    residual = max(point.residual, change) if np.isfinite(change) else point.residual
    return Solution(feedback, point, covariance, converged, residual, stable)
