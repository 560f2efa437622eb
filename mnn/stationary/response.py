"""The `response` theory: a working point, then linear response at every frequency."""

import logging
from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..neurons.spectra import WorkingPoint
from ..numerics.matrices import has_entries, scaled_rows, squared, summed
from . import recurrent_noise, stability
from .dense_response import DenseNetwork
from .fixed_point import Feedback, FixedPoint, relax
from .recurrent_noise import Correction
from .solution import SecondMoments, Solution, independent
from .sparse_response import SparseNetwork

RULES = ("spectrum", "rate", "variance", "none")
"""How the recurrent input's fluctuations enter a neuron's working point."""

_LOG = logging.getLogger(__name__)
_Network = DenseNetwork | SparseNetwork

_SETTLED = 1e-3
"""The corrections are final when a pass changes no rate by more than this share of the largest."""
_MOST_PASSES = 16
_NOTABLE = 0.05
"""A neuron with less than this share of the mean rate hardly counts in any check."""
_ROUGH = 1e-5
"""The residual of a sparse network's passes, in which every digit costs several products."""


def solve(circuit: Circuit, rule: str, start_rate: Floats) -> Solution:
    if rule == "spectrum":
        return _Response(circuit, Connectivity(circuit, felt=True)).corrected(start_rate)
    return _Response(circuit, Connectivity(circuit)).uncorrected(rule, start_rate)


class _Response:
    def __init__(self, circuit: Circuit, connectivity: Connectivity) -> None:
        self._circuit, self._connectivity = circuit, connectivity

    def uncorrected(self, rule: str, start_rate: Floats) -> Solution:
        feedback = Feedback.of(self._circuit, self._connectivity, by_variance=rule == "variance")
        if rule == "none":
            feedback = replace(feedback, noise_weights=scaled_rows(0 * start_rate, feedback.noise_weights))
        point = relax(feedback, feedback.state_at(start_rate))
        network = self._linearise(feedback, point, None)
        return self._solution(feedback, point, network, _is_stable(feedback, point, network))

    def _first_guess(self) -> tuple[Feedback, Floats]:
        """The feedback under white noise that gives a free membrane the variance it gets from Poisson spikes.

        Its `noise` is only what is white already. The stand-in for the filtered drive and the sources is beside it.
        """
        circuit, connectivity, events = self._circuit, self._connectivity, drive.events_of(self._circuit)
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        noise_weights, stand_in = [], drive.membrane_noise(events, tau_m)
        for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True):
            share = synapse.filter.membrane_share(tau_m)
            noise_weights.append(scaled_rows(share, squared(connectivity.between_neurons(weights))))
            stand_in += share * connectivity.from_sources(weights, 2)
        feedback = Feedback(
            neuron=circuit.neuron,
            mean=drive.external_mean(circuit, connectivity),
            weights=connectivity.recurrent,
            noise=drive.white_noise(circuit.std, events),
            noise_weights=summed(noise_weights),
        )
        return feedback, stand_in

    def corrected(self, start_rate: Floats) -> Solution:
        (plain, stand_in), is_sparse = self._first_guess(), self._connectivity.is_sparse

        def apply(
            correction: Correction, rate: Floats, step: float, earlier: _Network | None
        ) -> tuple[Feedback, FixedPoint, _Network | None]:
            feedback = replace(
                plain,
                mean=plain.mean + correction.mean_shift,
                noise=plain.noise + correction.noise_scale * stand_in,
                noise_weights=scaled_rows(correction.noise_scale, plain.noise_weights),
            )
            point = relax(replace(feedback, tolerance=_ROUGH) if earlier and is_sparse else feedback, rate, step)
            if network := self._linearise(feedback, point, earlier):
                network.jump_share = correction.jump_share[:, network.point.index]
                network.extra_variance = correction.extra_variance[network.point.index]
            return feedback, point, network

        correction = recurrent_noise.first_guess(self._connectivity, len(start_rate))
        feedback, point, network = apply(correction, start_rate, 0.3, None)
        stable = _is_stable(feedback, point, network)
        # Fluctuations around an unstable state have no spectrum to correct for.
        if not stable or network is None or not (any(map(has_entries, network.weights)) or self._circuit.drives):
            return self._solution(feedback, point, network, stable)
        uncorrected, first_rate = feedback, point.slopes.rate
        for n_passes in range(_MOST_PASSES):
            _LOG.info("correcting for the input's colour, pass %d", n_passes + 1)
            proposed = recurrent_noise.improved(network, correction)
            share = 1.0 if n_passes < 4 else 0.5
            correction, previous = correction.towards(proposed, share), point
            feedback, point, network = apply(correction, previous.state, 100.0, network)
            change = float(abs(point.state - previous.state).max() / previous.state.max()) / share
            if network is None or change < _SETTLED:
                break
        if point.converged and is_sparse:
            point = relax(feedback, point.state, 1e6)
        solution = self._solution(feedback, point, network, _is_stable(feedback, point, network))
        moved = np.sqrt(np.mean((point.slopes.rate - first_rate) ** 2)) / max(point.slopes.rate.mean(), 1e-300)
        solution = solution._replace(uncorrected=uncorrected, correction=float(moved))
        if n_limited := np.count_nonzero((proposed.limited > 0) & (point.slopes.rate > _NOTABLE * first_rate.mean())):
            kind = "input" if self._circuit.drives or self._circuit.sources else "recurrent input"
            doubt = f"{n_limited} neuron(s) get {kind} too far from white noise to correct for in full."
            solution = solution._replace(doubts=(*solution.doubts, doubt))
        return solution if change < _SETTLED else solution._replace(converged=False, residual=change)

    def _linearise(self, feedback: Feedback, point: FixedPoint, earlier: _Network | None) -> _Network | None:
        """None where there is no working point, or no neuron fires at it."""
        if not point.converged or not len((working := WorkingPoint(point.mean, point.noise, feedback.neuron)).index):
            return None
        if self._connectivity.is_sparse:
            return SparseNetwork(self._circuit, self._connectivity, point, working, earlier)
        radius = stability.rough_radius(point.slopes.gain[:, None] * feedback.weights)
        return DenseNetwork(self._circuit, self._connectivity, working, radius)

    def _solution(self, feedback: Feedback, point: FixedPoint, network: _Network | None, stable: bool) -> Solution:
        circuit, window_ms, is_sparse = self._circuit, self._circuit.window_ms, self._connectivity.is_sparse
        _LOG.info("integrating the covariances")
        moments: SecondMoments = independent(circuit, point.slopes.variance * window_ms, is_sparse)
        doubts: tuple[str, ...] = ()
        if isinstance(network, DenseNetwork):
            moments.covariance[np.ix_(network.point.index, network.point.index)] = network.count_covariance(window_ms)
        elif network is not None and stable:
            moments, doubts = network.moments(window_ms)
        elif network is not None:
            moments = independent(circuit, network.own_variance(window_ms), is_sparse)
            doubts = ("An unstable state has no covariances: those given are of independent neurons.",)
        if network is not None and not network.grid.resolved:
            doubts += ("The spectra have more fine structure than the frequency grid resolves.",)
        return Solution(self._connectivity, feedback, point, moments, point.converged, point.residual, stable, doubts)


def _is_stable(feedback: Feedback, point: FixedPoint, network: _Network | None) -> bool:
    if network is None:
        return point.converged
    return stability.relaxes(feedback.jacobian(point.slopes)) and stability.has_no_growing_mode(network)
