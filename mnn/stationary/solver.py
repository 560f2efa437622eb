"""The prediction for a model without a protocol: a fixed point, with its status."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import Model
from ..numerics.matrices import has_entries, scaled_rows
from ..numerics.threads import blas_threads_for
from ..results import assumptions
from ..results.prediction import Prediction, gaussian_readout, readout_fields
from . import classic, response, stability
from .fixed_point import Solution, relax


def predict_stationary(model: Model, theory: str, recurrent_noise: str | None, start_rate_hz: float) -> Prediction:
    with blas_threads_for(0) if model.stays_sparse else nullcontext():  # its dense matrices are all thin
        return _predict(model, theory, recurrent_noise, start_rate_hz)


def _predict(model: Model, theory: str, recurrent_noise: str | None, start_rate_hz: float) -> Prediction:
    start = model.each(checks.non_negative("start_rate_hz", start_rate_hz) / 1000)
    if theory == "response":
        recurrent_noise = recurrent_noise or response.RULES[0]
        checks.require_known("recurrent_noise", recurrent_noise, response.RULES)
        solution = response.solve(model, recurrent_noise, start)
    else:
        solution = (classic.solve_classic if theory == "classic" else classic.solve_variance)(model, start)
    rate_hz = 1000 * solution.point.slopes.rate
    radius = stability.spectral_radius(scaled_rows(solution.point.slopes.gain, solution.feedback.weights))
    return Prediction(
        model=model,
        theory=theory,
        recurrent_noise=recurrent_noise,
        converged=solution.converged,
        residual=solution.residual,
        stable=solution.stable,
        spectral_radius=radius,
        warnings=(
            *_status_notes(model, theory, solution, start_rate_hz),
            *solution.warnings,
            *assumptions.strained_at_fixed_point(model, theory, solution, radius),
            *assumptions.strained(model, theory, solution.feedback.weights, rate_hz / 1000),
        ),
        rate_hz=rate_hz,
        **_second_moments(model, solution, rate_hz),
    )


def _second_moments(model: Model, solution: Solution, rate_hz: Floats) -> dict[str, Any]:
    covariance, n = solution.count_covariance, len(model.covariance_neurons)
    if solution.variance is None:
        return {"count_covariance": covariance, **readout_fields(model, rate_hz, covariance)}
    readout = gaussian_readout(model, rate_hz, covariance[n:, n:])
    return {"count_covariance": covariance[:n, :n], "all_variances": solution.variance, **readout}


def _status_notes(model: Model, theory: str, solution: Solution, start_rate_hz: float) -> list[str]:
    if not solution.converged:
        return [
            f"The {theory} theory did not converge (residual {solution.residual:.1e}): its numbers are no solution."
        ]
    notes = [] if solution.stable else ["The fixed point is unstable: the network will leave it, or oscillate."]
    feedback, found = solution.feedback, solution.point.slopes.rate
    if not has_entries(feedback.weights):
        return notes
    highest = 1 / np.maximum(model.each(model.neuron.t_ref_ms), 1.0)
    for start in (highest, 0 * highest) if start_rate_hz else (highest,):
        other = relax(feedback, feedback.state_at(start))
        differs = abs(other.slopes.rate - found).max() > 1e-3 * found.max() + 1e-9
        if other.converged and differs and stability.relaxes(feedback.jacobian(other.slopes)):
            notes.append(
                f"There is another stable fixed point, with a mean rate near {1000 * other.slopes.rate.mean():.4g} Hz. "
                f"This one, at {1000 * found.mean():.4g} Hz, is reached from a start at {start_rate_hz:g} Hz."
            )
    return notes
