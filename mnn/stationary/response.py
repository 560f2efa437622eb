"""The `response` theory: a working point, then linear response at every frequency."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..numerics.matrices import has_entries
from . import recurrent_noise, stability
from .fixed_point import Feedback, FixedPoint, relax
from .methods import Exact, Fast, Method, Sparse
from .network import Correction, Network
from .solution import Request, SecondMoments, Solution, independent

RULES = ("spectrum", "rate", "variance", "none")
"""How the recurrent input's fluctuations enter a neuron's working point."""

_LOG = logging.getLogger(__name__)

_SETTLED = 1e-3
"""The corrections are final when a pass changes no rate by more than this share of the largest."""
_MOST_PASSES = 16
_NOTABLE = 0.05
"""A neuron with less than this share of the mean rate hardly counts in any check."""
_ROUGH = 1e-5
"""The residual of the passes, where every digit costs several products."""
_SMALLEST_FAST = 100
"""With fewer neurons the exact method takes a tenth of a second."""


def solve(circuit: Circuit, request: Request, start_rate: Floats) -> Solution:
    connectivity = Connectivity(circuit, felt=request.rule == "spectrum")
    if connectivity.is_sparse:
        return _Response(Sparse(circuit, connectivity, request.exact), request).solve(start_rate)
    if not request.exact and circuit.n_neurons >= _SMALLEST_FAST:
        if (solution := _Response(Fast(circuit, connectivity), request).solve(start_rate)).converged:
            return solution
        _LOG.info("starting again with the exact method")
    return _Response(Exact(circuit, connectivity), request).solve(start_rate)


class _Pass(NamedTuple):
    feedback: Feedback
    point: FixedPoint
    network: Network | None


class _Response:
    def __init__(self, method: Method, request: Request) -> None:
        self._method, self._request = method, request
        self._circuit, self._connectivity = method.circuit, method.connectivity

    def solve(self, start_rate: Floats) -> Solution:
        return self._corrected(start_rate) if self._request.rule == "spectrum" else self._uncorrected(start_rate)

    def _uncorrected(self, start_rate: Floats) -> Solution:
        feedback = Feedback.of(self._circuit, self._connectivity, by_variance=self._request.rule == "variance")
        feedback = replace(feedback, is_direct=self._method.is_direct)
        if self._request.rule == "none":
            feedback = replace(feedback, parts=((feedback.weights, 0 * start_rate),))
        point = relax(feedback, feedback.state_at(start_rate))
        only = _Pass(feedback, point, self._method.linearise(point, None))
        return self._solution(only, self._is_stable(only))

    def _first_guess(self) -> tuple[Feedback, Floats]:
        """The feedback under white noise that gives a free membrane the variance it gets from Poisson spikes.

        Its `noise` is only what is white already. The stand-in for the filtered drive and the sources is beside it.
        """
        circuit, connectivity, events = self._circuit, self._connectivity, drive.events_of(self._circuit)
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        parts, stand_in = [], drive.membrane_noise(events, tau_m)
        for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True):
            share = synapse.filter.membrane_share(tau_m)
            parts.append((connectivity.between_neurons(weights), share))
            stand_in += share * connectivity.from_sources(weights, 2)
        feedback = Feedback(
            neuron=circuit.neuron,
            mean=drive.external_mean(circuit, connectivity),
            weights=connectivity.recurrent,
            noise=drive.white_noise(circuit.std, events),
            parts=tuple(parts),
            is_direct=self._method.is_direct,
        )
        return feedback, stand_in

    def _corrected(self, start_rate: Floats) -> Solution:
        (plain, stand_in), method = self._first_guess(), self._method

        def apply(correction: Correction, earlier: FixedPoint | None) -> _Pass:
            feedback = replace(
                plain,
                mean=plain.mean + correction.mean_shift,
                noise=plain.noise + correction.noise_scale * stand_in,
                parts=tuple((weights, correction.noise_scale * share) for weights, share in plain.parts),
            )
            if earlier is None:
                point = relax(feedback, start_rate)
            else:
                point = relax(feedback if method.is_direct else replace(feedback, tolerance=_ROUGH), earlier.state, 100)
            return _Pass(feedback, point, method.linearise(point, correction))

        correction = proposed = recurrent_noise.first_guess(self._connectivity, len(start_rate))
        first = last = apply(correction, None)
        stable = self._is_stable(first)
        # Fluctuations around an unstable state have no spectrum to correct for.
        if not stable or first.network is None or not self._has_coloured_input():
            return self._solution(first, stable)
        n_passes, passes_left, change = 0, _MOST_PASSES, np.inf
        while last.network is not None and (passes_left or change < _SETTLED):
            if change < _SETTLED:
                if not method.refines(last.network):
                    break
                passes_left = _MOST_PASSES
            _LOG.info("correcting for the input's colour, pass %d", n_passes + 1)
            proposed = recurrent_noise.improved(last.network, method.cavity(last.network), correction)
            share = 1.0 if passes_left > _MOST_PASSES - 4 else 0.5
            correction, previous = correction.towards(proposed, share), last.point
            last, n_passes, passes_left = apply(correction, previous), n_passes + 1, passes_left - 1
            change = float(abs(last.point.state - previous.state).max() / previous.state.max()) / share
        if last.point.converged and not method.is_direct:
            last = last._replace(point=relax(last.feedback, last.point.state, 1e6))
        solution, rate = self._solution(last, self._is_stable(last)), last.point.slopes.rate
        moved = np.sqrt(np.mean((rate - first.point.slopes.rate) ** 2)) / max(rate.mean(), 1e-300)
        solution = solution._replace(uncorrected=first.feedback, correction=float(moved))
        if n_limited := np.count_nonzero((proposed.limited > 0) & (rate > _NOTABLE * first.point.slopes.rate.mean())):
            kind = "input" if self._circuit.drives or self._circuit.sources else "recurrent input"
            doubt = f"{n_limited} neuron(s) get {kind} too far from white noise to correct for in full."
            solution = solution._replace(doubts=(*solution.doubts, doubt))
        return solution if change < _SETTLED else solution._replace(converged=False, residual=change)

    def _has_coloured_input(self) -> bool:
        return bool(self._circuit.drives) or any(map(has_entries, self._connectivity.weights))

    def _is_stable(self, last: _Pass) -> bool:
        if last.network is None:
            return last.point.converged
        relaxes = stability.relaxes(last.feedback.jacobian(last.point.slopes))
        return relaxes and self._method.has_no_growing_mode(last.network)

    def _solution(self, last: _Pass, stable: bool) -> Solution:
        (feedback, point, network), circuit, only = last, self._circuit, self._request.only
        variance = point.slopes.variance * circuit.window_ms
        doubts: tuple[str, ...] = ()
        _LOG.info("integrating the covariances")
        if only == "rates":
            moments = SecondMoments()
        elif network is None:
            moments = independent(circuit, variance, self._connectivity.is_sparse)
        elif only == "readout" and circuit.readout is not None:
            moments, doubts = self._method.readout_moments(network, circuit.readout.weights, variance, stable)
        else:
            moments, doubts = self._method.moments(network, variance, stable)
        if network is not None and not network.grid.resolved:
            doubts += ("The spectra have more fine structure than the frequency grid resolves.",)
        solution = Solution(
            self._connectivity, feedback, point, moments, point.converged, point.residual, stable, doubts
        )
        return solution._replace(numerical_error=self._method.error)
