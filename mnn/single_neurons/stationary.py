"""The statistics of a circuit without a protocol: those at a fixed point, with its status."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..numerics.matrices import scaled_rows
from ..results.activity import mean_cv, renewal_cvs
from ..results.doubts import Doubt
from ..results.readout import gaussian_readout, without_confidence
from . import stability, states
from .doubts import Findings
from .solution import SecondMoments, Solution

_LOG = logging.getLogger(__name__)
_NO_PAIR = "A pair's spectra and cross-correlogram need the response theory, and a stable state in which neurons fire."
_MOST_SOLVED = 3
"""The most states beside a saddle that are solved in full. One may not do, since a state can still oscillate."""
_MOST_LISTED = 8


def at_fixed_point(
    circuit: Circuit,
    solve: Callable[[Floats], Solution],
    violated_at: Callable[[Solution], Iterable[Doubt]],
    start_rate_hz: float,
    only: str | None,
    given: Solution | None,
) -> tuple[dict[str, Any], Findings]:
    """Return the fields of a stationary `Prediction`, and the findings that its doubts need.

    `solve` takes the rates per ms to start from. A `given` solution is used in its place, unless the network has other
    stable states. If the solution is a saddle, a stable state beside it is taken where one is found.
    """
    _LOG.info("finding the rates")
    solution = given or solve(circuit.each(start_rate_hz / 1000))
    others = states.other_stable_states(circuit, solution, from_silence=not start_rate_hz)
    if others and given:  # the steps that a batch shares may have led to another state
        return at_fixed_point(circuit, solve, violated_at, start_rate_hz, only, None)
    reached, remarks = f"reached from a start at {start_rate_hz:g} Hz", list[str]()
    if others and solution.point.converged and not solution.stable and states.is_saddle(solution):
        for k, rate in enumerate(others[:_MOST_SOLVED]):
            if (beside := solve(rate)).stable and beside.converged:
                solution, reached, others = beside, f"found beside the saddle that is {reached}", others[k + 1 :]
                if not others:
                    remarks.append(Doubt("beside_saddle", f"These numbers hold in the stable state that is {reached}."))
                break
    rate_hz, radius = 1000 * solution.point.slopes.rate, _spectral_radius(solution)
    fields = {
        "converged": solution.converged,
        "residual": solution.residual,
        "stable": solution.stable,
        "spectral_radius": radius,
        "rate_hz": rate_hz,
        "numerical_error": solution.numerical_error,
        **_second_moments(circuit, solution.moments, rate_hz, only),
    }
    if not only:
        cvs, chances = renewal_cvs(solution.point.slopes.rate, solution.point.slopes.variance)
        fields["population_cv"] = np.array([mean_cv(cvs[one], chances[one]) for one in circuit.populations.values()])
        if circuit.pair is not None and solution.moments.pair is None:
            remarks.append(_NO_PAIR)
    if others and solution.converged:
        states_hz = np.array([rate_hz, *(1000 * rate for rate in others)])
        fields = without_confidence(fields) | {"stable_states_hz": states_hz if solution.stable else states_hz[1:]}
        remarks.append(_several_states(circuit, states_hz, reached))
    if radius > 0.5:
        remarks.append(
            f"The coupling is strong: gain times weight has the spectral radius {radius:.2f}. Above 0.5 errors can "
            "grow quickly, so it is worth checking with `validate`."
        )
    findings = Findings(
        solution.connectivity, (*remarks, *solution.doubts, *violated_at(solution)), solution.correction
    )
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


def _several_states(circuit: Circuit, states_hz: Floats, start: str) -> Doubt:
    """Return the doubt that there are other stable states. `start` says in words how the first was reached."""
    first, *others = (f"{rate:.4g}" for rate in states_hz.mean(axis=1)[:_MOST_LISTED])
    if len(others) == 1:
        text = f"There is another stable fixed point, with a mean rate near {others[0]} Hz."
    else:
        text = f"There are {len(states_hz) - 1} other stable fixed points, with mean rates near {', '.join(others)} Hz."
    text += f" These numbers describe only the state at {first} Hz, which is {start}."
    if circuit.readout is not None:
        text += " So there is no stationary confidence."
    return Doubt("several_states", f"{text} To predict which state a trial reaches, give the model a protocol.")
