"""The `response` theory: a working point, then linear response at every frequency."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...sim.axes import FOURIER_HZ
from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..results.activity import pair_statistics
from ..results.doubts import Doubt
from ..single_neurons.fixed_point import Feedback, relax
from ..single_neurons.operating import OperatingPoints
from ..single_neurons.solution import Reduced, SecondMoments, Solution, independent
from .doubts import has_too_much_own_noise
from .layered import Layered
from .methods import Exact, Fast, Method, Sparse
from .network import Network
from .neuron_classes import ByClasses, NeuronClasses
from .passes import Pass, Passes

_LOG = logging.getLogger(__name__)
_SMALLEST_FAST = 100
"""With fewer neurons the exact method takes a tenth of a second."""
_SLOW_EXACT = 500
"""From this many neurons on, the exact method can take a minute if the corrections are slow to settle."""
_LARGE_CORRECTION = 0.5
"""A correction of the rates by this share of their mean counts as large, and such a prediction is never trusted."""


class Request(NamedTuple):
    """The theory's options, and which outputs are wanted (`Outputs.only`)."""

    rule: str
    exact: bool
    only: str | None


def solve(circuit: Circuit, request: Request, start_rate: Floats) -> Solution:
    """Solve by the quickest method that holds for the circuit, unless the exact one is asked for."""
    connectivity = Connectivity(circuit, felt=request.rule == "spectrum")
    if connectivity.is_sparse:
        method = Sparse(circuit, connectivity, request.exact)
        may_have_classes = request.rule == "spectrum" and not request.exact
        return (may_have_classes and _by_classes(method, request, start_rate)) or _by(method, request, start_rate)
    has_layers = request.rule == "spectrum" and connectivity.layers is not None
    is_fast = not request.exact and circuit.n_neurons >= _SMALLEST_FAST
    kind = Fast if is_fast else Exact
    if not (has_layers and is_deep(circuit, connectivity)):
        solution = _by(kind(circuit, connectivity), request, start_rate)
        if is_fast and (may_have_strayed(solution) or not solution.converged) and _is_beyond_help(circuit, solution):
            return solution
        if is_fast and solution.converged and may_have_strayed(solution):
            solution = _by(Exact(circuit, connectivity), request, start_rate)
        if solution.converged:
            return solution
        if not has_layers:
            return _by(Exact(circuit, connectivity), request, start_rate) if is_fast else solution
    return _by_layers(kind(circuit, connectivity), request.only)


def _is_beyond_help(circuit: Circuit, solution: Solution) -> bool:
    """Whether the exact method would take minutes, and the network's own noise would leave its result doubted."""
    if circuit.n_neurons < _SLOW_EXACT or solution.feedback.n_layers:
        return False
    return has_too_much_own_noise(OperatingPoints(circuit, solution.connectivity, solution.point.slopes.rate))


def may_have_strayed(solution: Solution) -> bool:
    """Whether the correction is so large that the fast method may have gone wrong.

    Near an instability, one of its passes can throw the rates into saturation, where no check would notice.
    """
    return solution.correction > _LARGE_CORRECTION


def is_deep(circuit: Circuit, connectivity: Connectivity) -> bool:
    """Whether sources feed several layers, as in a classifier. Passes over all at once are slow to settle there."""
    return bool(circuit.sources) and len(connectivity.layers or ()) > 1


def _by_layers(method: Method, only: str | None) -> Solution:
    layered = Layered(method)
    first, last = layered.corrected()
    return completed(layered.passes.solution(first, last, True), method, layered.passes.linearised(last), only)


def _by(method: Method, request: Request, start_rate: Floats) -> Solution:
    if request.rule == "spectrum":
        passes = Passes(method)
        first, last, network, stable = _corrected(passes, start_rate)
        solution = passes.solution(first, last, stable)
    else:
        solution, network = _uncorrected(method, request, start_rate)
    return completed(solution, method, network, request.only)


def _corrected(passes: Passes, start_rate: Floats) -> tuple[Pass, Pass, Network | None, bool]:
    """Return the first pass, the last pass, and the last one's linearised network and stability."""
    first = passes.first(start_rate)
    # Fluctuations around an unstable state have no spectrum to correct for.
    if not passes.is_stable(first, network := passes.linearised(first)):
        return first, first, network, False
    last, network = passes.settle(first, network)
    return first, last, network, last is first or passes.is_stable(last, network)


def _uncorrected(method: Method, request: Request, start_rate: Floats) -> tuple[Solution, Network | None]:
    feedback = Feedback.of(method.circuit, method.connectivity, by_variance=request.rule == "variance")
    feedback = replace(feedback, is_direct=method.is_direct)
    if request.rule == "none":
        feedback = replace(feedback, parts=((feedback.weights, 0 * start_rate),))
    point = relax(feedback, feedback.state_at(start_rate))
    stable = method.is_stable(feedback, point, network := method.linearise(point, None))
    return Solution(
        method.connectivity, feedback, point, SecondMoments(), point.converged, point.residual, stable
    ), network


def _by_classes(method: Sparse, request: Request, start_rate: Floats) -> Solution | None:
    """Solve from one neuron of each class of like neurons.

    Return None unless there are few classes, and they are wired at random.
    """
    if (classes := NeuronClasses.of(method.circuit, method.connectivity, start_rate)) is None:
        return None
    few = Passes(by_classes := ByClasses(classes))
    first, last, network, stable = _corrected(few, start_rate[classes.representatives])
    reduced = few.solution(first, last, stable)
    if network is None or not reduced.converged or (eigenvalues := by_classes.checked(network)) is None:
        return None
    method.radius = by_classes.radius
    passes, whole = Passes(method), last.of(classes.of_neurons)
    by_class = method.connectivity.by_class(method.circuit, classes.representatives, classes.of_neurons)
    solution = passes.solution(first.of(classes.of_neurons), whole, stable)._replace(
        reduced=Reduced(classes.circuit, reduced, classes.of_neurons, by_class, eigenvalues),
        radius=float(abs(eigenvalues).max()),
        numerical_error=by_classes.error,
    )
    return completed(solution, method, network if request.only == "rates" else passes.linearised(whole), request.only)


def completed(solution: Solution, method: Method, network: Network | None, only: str | None) -> Solution:
    """Add the second moments that are asked for to the solution.

    If only the rates are wanted, `network` serves only to say whether its grid was fine enough.
    """
    circuit, doubts = method.circuit, tuple[Doubt, ...]()
    variance = solution.point.slopes.variance * circuit.window_ms
    _LOG.info("integrating the covariances")
    if only == "rates":
        moments = SecondMoments()
    elif network is None:
        moments = independent(circuit, variance, method.connectivity.is_sparse)
    elif only == "readout" and circuit.readout is not None:
        moments, doubts = method.readout_moments(network, circuit.readout.weights, variance, solution.stable)
    else:
        moments, doubts = method.moments(network, variance, solution.stable)
    if network is not None and circuit.pair is not None and solution.stable and only is None:
        moments = moments._replace(pair=_of_pair(method, network, circuit.pair))
    if network is not None and not network.grid.resolved:
        doubts += (Doubt("coarse_grid", "The spectra have more fine structure than the frequency grid resolves."),)
    error = method.error or solution.numerical_error
    return solution._replace(moments=moments, doubts=(*doubts, *solution.doubts), numerical_error=error)


def _of_pair(method: Method, network: Network, pair: tuple[int, int]) -> dict[str, Any]:
    at_nodes = method.spectra_between(network, np.array(pair))
    spectra = np.tensordot(at_nodes, network.grid.at(2 * np.pi * FOURIER_HZ / 1000), (0, 1))
    return {"neurons": np.array(pair), **pair_statistics(spectra)}
