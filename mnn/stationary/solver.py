"""The prediction for a circuit without a protocol: a fixed point, with its status."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import solves_sparse
from ..numerics.matrices import has_entries, scaled_rows
from ..numerics.threads import blas_threads_for
from ..results.assumptions import violated_assumptions
from ..results.readout import gaussian_readout, readout_fields
from . import classic, response, stability
from .assumptions import violated_at_fixed_point
from .fixed_point import relax
from .solution import SecondMoments, Solution


def predict_stationary(circuit: Circuit, theory: str, rule: str | None, start_rate_hz: float) -> dict[str, Any]:
    """The fields of a Prediction. `rule` is that for the recurrent noise."""
    with blas_threads_for(0) if solves_sparse(circuit) else nullcontext():  # its dense matrices are all thin
        return _predict(circuit, theory, rule, start_rate_hz)


def _predict(circuit: Circuit, theory: str, rule: str | None, start_rate_hz: float) -> dict[str, Any]:
    start = circuit.each(checks.non_negative("start_rate_hz", start_rate_hz) / 1000)
    if theory == "response":
        rule = rule or response.RULES[0]
        checks.require_known("recurrent_noise", rule, response.RULES)
        solution = response.solve(circuit, rule, start)
    else:
        solution = (classic.solve_classic if theory == "classic" else classic.solve_variance)(circuit, start)
    rate_hz = 1000 * solution.point.slopes.rate
    radius = stability.spectral_radius(scaled_rows(solution.point.slopes.gain, solution.feedback.weights))
    return {
        "recurrent_noise": rule,
        "converged": solution.converged,
        "residual": solution.residual,
        "stable": solution.stable,
        "spectral_radius": radius,
        "warnings": (
            *_status_notes(circuit, theory, solution, start_rate_hz),
            *solution.warnings,
            *violated_at_fixed_point(circuit, theory, solution, radius),
            *violated_assumptions(circuit, solution.connectivity, theory, rule, rate_hz / 1000),
        ),
        "rate_hz": rate_hz,
        **_second_moments(circuit, solution.moments, rate_hz),
    }


def _second_moments(circuit: Circuit, moments: SecondMoments, rate_hz: Floats) -> dict[str, Any]:
    covariance = moments.covariance
    if moments.variance is None or circuit.subset is None:
        return {"count_covariance": covariance, **readout_fields(circuit, rate_hz, covariance)}
    n = len(circuit.subset)
    return {
        "count_covariance": covariance[:n, :n],
        "all_variances": moments.variance,
        "population_variance": moments.population_variance,
        **gaussian_readout(circuit, rate_hz, covariance[n:, n:]),
    }


def _status_notes(circuit: Circuit, theory: str, solution: Solution, start_rate_hz: float) -> list[str]:
    if not solution.converged:
        return [
            f"The {theory} theory did not converge (residual {solution.residual:.1e}): its numbers are no solution."
        ]
    notes = [] if solution.stable else ["The fixed point is unstable: the network will leave it, or oscillate."]
    feedback, found = solution.feedback, solution.point.slopes.rate
    if not has_entries(feedback.weights):
        return notes
    highest = 1 / np.maximum(circuit.each(circuit.neuron.t_ref_ms), 1.0)
    for start in (highest, 0 * highest) if start_rate_hz else (highest,):
        other = relax(feedback, feedback.state_at(start))
        differs = abs(other.slopes.rate - found).max() > 1e-3 * found.max() + 1e-9
        if other.converged and differs and stability.relaxes(feedback.jacobian(other.slopes)):
            notes.append(
                f"There is another stable fixed point, with a mean rate near {1000 * other.slopes.rate.mean():.4g} Hz. "
                f"This one, at {1000 * found.mean():.4g} Hz, is reached from a start at {start_rate_hz:g} Hz."
            )
    return notes
