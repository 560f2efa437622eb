"""The prediction for a circuit without a protocol: a fixed point, with its status."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import solves_sparse
from ..numerics.matrices import scaled_rows
from ..numerics.threads import blas_threads_for
from ..results.activity import mean_cv, renewal_cvs
from ..results.assumptions import Violation
from ..results.readout import gaussian_readout, without_confidence
from ..results.trust import Findings
from . import batch, classic, response, stability, states
from .assumptions import several_states, violated_at_fixed_point
from .solution import Request, SecondMoments, Solution

_LOG = logging.getLogger(__name__)
_NO_PAIR = "A pair's spectra and cross-correlogram need the response theory, and a stable state in which neurons fire."
_MOST_SOLVED = 3
"""Of the states beside a saddle. One whose rates relax may still oscillate."""


def predict_stationary(circuits: Sequence[Circuit], request: Request) -> Iterator[tuple[dict[str, Any], Findings]]:
    """For one network under each stimulus, the fields of a Prediction, or with `request.only` of a partial one."""
    start = circuits[0].each((request.start_rate_hz or 0.0) / 1000)
    if request.theory == "response":
        request = request._replace(rule=request.rule or response.RULES[0])
        checks.require_known("recurrent_noise", request.rule, response.RULES)
    _LOG.info("finding the rates")
    with blas_threads_for(0) if solves_sparse(circuits[0]) else nullcontext():  # its dense matrices are all thin
        for circuit, solution in zip(circuits, batch.solutions(circuits, request, start), strict=True):
            yield fields_of(circuit, request, start, solution)


def _solve(circuit: Circuit, request: Request, start: Floats) -> Solution:
    if request.theory == "response":
        return response.solve(circuit, request, start)
    return (
        classic.solve_classic(circuit, start) if request.theory == "classic" else classic.solve_variance(circuit, start)
    )


def fields_of(
    circuit: Circuit, request: Request, start: Floats, given: Solution | None
) -> tuple[dict[str, Any], Findings]:
    """Of one circuit, which is solved here unless its solution is given."""
    theory, start_rate_hz, solve = request.theory, request.start_rate_hz or 0.0, partial(_solve, circuit, request)
    solution = given or solve(start)
    others = states.other_stable_states(circuit, solution, from_silence=not start_rate_hz)
    if others and given:  # the steps that a batch shares may have led to another state
        return fields_of(circuit, request, start, None)
    reached, violations = f"reached from a start at {start_rate_hz:g} Hz", []
    if others and solution.point.converged and not solution.stable and states.is_saddle(solution):
        for k, rate in enumerate(others[:_MOST_SOLVED]):
            if (beside := solve(rate)).stable and beside.converged:
                solution, reached, others = beside, f"found beside the saddle that is {reached}", others[k + 1 :]
                violations = [] if others else [Violation(f"These numbers hold in the stable state that is {reached}.")]
                break
    rate_hz = 1000 * solution.point.slopes.rate
    radius = _spectral_radius(solution)
    fields = {
        "recurrent_noise": request.rule,
        "converged": solution.converged,
        "residual": solution.residual,
        "stable": solution.stable,
        "spectral_radius": radius,
        "rate_hz": rate_hz,
        "numerical_error": solution.numerical_error,
        **_second_moments(circuit, solution.moments, rate_hz, request.only),
    }
    if not request.only:
        cvs, chances = renewal_cvs(solution.point.slopes.rate, solution.point.slopes.variance)
        fields["population_cv"] = np.array([mean_cv(cvs[one], chances[one]) for one in circuit.populations.values()])
        if circuit.pair is not None and solution.moments.pair is None:
            violations.append(Violation(_NO_PAIR, is_doubt=False))
    if others and solution.converged:
        states_hz = np.array([rate_hz, *(1000 * rate for rate in others)])
        fields = without_confidence(fields) | {"stable_states_hz": states_hz if solution.stable else states_hz[1:]}
        violations.append(several_states(circuit, states_hz, reached))
    violations += [*map(Violation, solution.doubts), *violated_at_fixed_point(circuit, theory, solution, radius)]
    findings = Findings(solution.connectivity, tuple(violations), solution.correction)
    if (reduced := solution.reduced) is not None:
        findings = findings._replace(connectivity=reduced.connectivity, eigenvalues=reduced.eigenvalues)
    return fields, findings


def _spectral_radius(solution: Solution) -> float:
    gain, weights = solution.point.slopes.gain, solution.feedback.weights
    if solution.feedback.n_layers:
        return 0.0
    if solution.radius is not None:
        return solution.radius
    if solution.feedback.is_direct:
        return stability.spectral_radius(gain[:, None] * weights)
    if solution.connectivity.is_sparse:
        return stability.spectral_radius(scaled_rows(gain, weights))
    return float(stability.quick_radii(gain[None], weights)[0])


def _second_moments(circuit: Circuit, moments: SecondMoments, rate_hz: Floats, only: str | None) -> dict[str, Any]:
    fields = {} if only else moments._asdict()
    if moments.readout_covariance is None or only == "rates":
        return fields
    return fields | gaussian_readout(circuit, rate_hz, moments.readout_covariance)
