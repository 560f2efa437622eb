"""The published moment neural network (`classic`), and its ablation without correlations (`variance`).

The input has mean `mean + W rate` and covariance `W C W' + external covariance`. The diagonal of the new
C is the activation's variance; off it, C is `gain_i gain_j` times the input's covariance. The window is
taken as endless, so the counts' covariance is C times its length. W is the sum over all pathways, and no
receptor filters anything. Sources and Poisson drive are part of the external covariance.
"""

from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity, solves_sparse
from ..inputs.drive import external_covariance
from ..single_neurons import stability
from ..single_neurons.fixed_point import Feedback, relax
from ..single_neurons.solution import SecondMoments, Solution, independent

_TOLERANCE = 1e-9
_MOST_PASSES = 500


def solve_variance(circuit: Circuit, start_rate: Floats) -> Solution:
    connectivity = Connectivity(circuit)
    feedback = Feedback.of(circuit, connectivity, by_variance=True)
    point = relax(feedback, feedback.state_at(start_rate))
    stable = point.converged and (bool(feedback.n_layers) or stability.relaxes(feedback.jacobian(point.slopes)))
    moments = independent(circuit, point.slopes.variance * circuit.window_ms, connectivity.is_sparse)
    return Solution(connectivity, feedback, point, moments, point.converged, point.residual, stable)


def solve_classic(circuit: Circuit, start_rate: Floats) -> Solution:
    """Find the fixed point of `classic`, starting from that of `variance`.

    The iteration alternates between the off-diagonal part of C and the rates and variances that go with it.
    """
    if solves_sparse(circuit):
        raise InputError(
            "the classic theory needs the covariances of all pairs, which are not made in a sparse network of "
            f"{circuit.n_neurons:,} neurons with a subset (measure.neurons); use the response or the variance theory"
        )
    uncorrelated = solve_variance(circuit, start_rate)
    connectivity, plain, point = uncorrelated.connectivity, uncorrelated.feedback, uncorrelated.point
    feedback, weights, external = plain, plain.weights, external_covariance(circuit, connectivity)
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
    # Beyond a spectral radius of 1, the correlations grow until their own noise flattens the gain. That fixed point is
    # spurious, so the radius is judged with the gains of the uncorrelated solution.
    coupling = uncorrelated.point.slopes.gain[:, None] * weights
    stable = converged
    if converged and not feedback.n_layers:
        stable = stability.is_contracting(coupling) and stability.relaxes(feedback.jacobian(point.slopes))
    covariance = ((between + between.T) / 2 + np.diag(point.slopes.variance)) * circuit.window_ms
    residual = max(point.residual, change) if np.isfinite(change) else point.residual
    moments = SecondMoments.of_all(circuit, covariance)
    return Solution(connectivity, feedback, point, moments, converged, residual, stable, uncorrected=plain)
