"""The passes of the `spectrum` rule: a working point and a correction for its input's colour, until both settle."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..inputs import drive
from ..numerics.matrices import has_entries
from ..results.doubts import Doubt
from ..single_neurons.fixed_point import Feedback, FixedPoint, relax
from ..single_neurons.solution import SecondMoments, Solution
from . import recurrent_noise
from .methods import Method
from .network import Correction, Network

_LOG = logging.getLogger(__name__)

SETTLED = 1e-3
"""The corrections are final when a pass changes no rate by more than this share of the largest."""
_MOST_PASSES, _UNDAMPED_PASSES = 16, 4
_NOTABLE = 0.05
"""A neuron with less than this share of the mean rate hardly counts in any check."""
_ROUGH = 1e-5
"""The residual to which a pass solves for the rates if it uses no dense Jacobian. Each digit costs several products."""


class Pass(NamedTuple):
    correction: Correction
    point: FixedPoint
    limited: Floats
    """The `limited` of the correction that was proposed last."""
    change: float = 0.0
    """The largest change of a rate since the pass before, over the largest rate."""

    def of(self, neurons: Any) -> "Pass":
        correction = Correction(*(values[..., neurons] for values in self.correction))
        return Pass(correction, self.point.of(neurons), self.limited[neurons], self.change)


class Passes:
    """Alternates between solving for the rates and correcting for the input's colour.

    The first pass takes the white noise that gives a free membrane the variance that Poisson spikes would give it.
    """

    def __init__(self, method: Method) -> None:
        self.method = method
        circuit, connectivity, events = method.circuit, method.connectivity, drive.events_of(method.circuit)
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        parts, self._equivalent = [], drive.membrane_noise(events, tau_m)
        for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True):
            share = synapse.filter.membrane_share(tau_m)
            parts.append((connectivity.between_neurons(weights), share))
            self._equivalent += share * connectivity.from_sources(weights, 2)
        self._plain = Feedback(
            neuron=circuit.neuron,
            mean=drive.external_mean(circuit, connectivity),
            weights=connectivity.recurrent,
            noise=drive.white_noise(circuit.std, events),
            parts=tuple(parts),
            is_direct=method.is_direct,
            n_layers=len(connectivity.layers or ()),
        )
        """The feedback without corrections. Its `noise` is the white part, without filtered drive and sources."""

    def feedback(self, correction: Correction) -> Feedback:
        return replace(
            self._plain,
            mean=self._plain.mean + correction.mean_shift,
            noise=self._plain.noise + correction.noise_scale * self._equivalent,
            parts=tuple((weights, correction.noise_scale * share) for weights, share in self._plain.parts),
        )

    def first(self, start_rate: Floats) -> Pass:
        correction = recurrent_noise.first_guess(self.method.connectivity, len(start_rate))
        return Pass(correction, relax(self.feedback(correction), start_rate), correction.limited)

    def linearised(self, one: Pass) -> Network | None:
        return self.method.linearise(one.point, one.correction)

    def is_stable(self, one: Pass, network: Network | None) -> bool:
        if self._plain.n_layers:
            return one.point.converged
        return self.method.is_stable(self.feedback(one.correction), one.point, network)

    def settle(self, last: Pass, network: Network | None) -> tuple[Pass, Network | None]:
        """Go on from the first pass until the corrections settle, and return the last pass and its network."""
        method, n_passes, damped_from = self.method, 0, _UNDAMPED_PASSES
        if not (method.circuit.drives or any(map(has_entries, method.connectivity.weights))):
            return last, network
        while network is not None and n_passes < damped_from + _MOST_PASSES - _UNDAMPED_PASSES:
            _LOG.info("correcting for the input's colour, pass %d", n_passes + 1)
            last = self._next(last, network, 1.0 if n_passes < damped_from else 0.5)
            network, n_passes = self.linearised(last), n_passes + 1
            if network is not None and last.change < SETTLED:
                if not method.refines(network):
                    break
                last, damped_from = last._replace(change=SETTLED), n_passes + _UNDAMPED_PASSES
                network = self.linearised(last)  # perhaps on another grid
        if n_passes and last.point.converged and not method.is_direct:
            feedback = self.feedback(last.correction)
            # Each copy is judged by its own rates, which may be far below the highest.
            aim = replace(feedback, tolerance=feedback.tolerance / (1 if method.connectivity.n_copies == 1 else 1000))
            last = last._replace(point=relax(aim, last.point.state, 1e6)._replace(tolerance=feedback.tolerance))
        return last, network

    def _next(self, last: Pass, network: Network, share: float) -> Pass:
        proposed = recurrent_noise.improved(network, self.method.cavity(network), last.correction)
        feedback = self.feedback(correction := last.correction.towards(proposed, share))
        point = relax(feedback if feedback.is_direct else replace(feedback, tolerance=_ROUGH), last.point.state, 100.0)
        before, after = (one.state.reshape(self.method.connectivity.n_copies, -1) for one in (last.point, point))
        change = np.max(abs(after - before).max(axis=1) / (before.max(axis=1) + 1e-300)) / share
        return Pass(correction, point, proposed.limited, float(change))

    def solution(self, first: Pass, last: Pass, stable: bool) -> Solution:
        """The solution after these passes, without its second moments."""
        circuit, point, doubts = self.method.circuit, last.point, []
        rate, first_rate = point.slopes.rate, first.point.slopes.rate
        if n_limited := np.count_nonzero((last.limited > 0) & (rate > _NOTABLE * first_rate.mean())):
            kind = "input" if circuit.drives or circuit.sources else "recurrent input"
            text = f"{n_limited} neuron(s) get {kind} too far from white noise to correct for in full."
            doubts.append(Doubt("limited_correction", text))
        return Solution(
            connectivity=self.method.connectivity,
            feedback=self.feedback(last.correction),
            point=point,
            moments=SecondMoments(),
            converged=point.converged and last.change < SETTLED,
            residual=point.residual if last.change < SETTLED else last.change,
            stable=stable,
            doubts=tuple(doubts),
            uncorrected=None if last is first else self.feedback(first.correction),
            equivalents=last.correction,
            correction=float(np.sqrt(np.mean((rate - first_rate) ** 2)) / max(rate.mean(), 1e-300)),
        )
