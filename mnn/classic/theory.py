"""The published moment neural network, and its form without correlations. Both are baselines for `response`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..results.doubts import COVARIANCES, VARIANCES, Doubt
from ..results.prediction import Prediction
from ..single_neurons.assumptions import FIRING
from ..single_neurons.doubts import Findings, of_linearising, of_white_noise
from ..single_neurons.operating import OperatingPoints
from ..single_neurons.solution import Solution
from ..single_neurons.theory import NeuronTheory
from ..single_neurons.validity import known_failures
from .stationary import solve_classic, solve_variance

if TYPE_CHECKING:
    from ..single_neurons.in_time import Courses

_MOST_OMITTED_CORRELATION, _MOST_OMITTED_FEEDBACK = 0.004, 0.08
_MOST_TYPICAL_EXCESS, _MOST_EXCESS = 0.08, 0.25
"""The shares of a count's variance that taking the window as endless may miss: in the median, and at worst."""


@dataclass(frozen=True, kw_only=True)
class Classic(NeuronTheory):
    """The published moment neural network, which passes covariances on through each neuron's gain."""

    name: ClassVar[str] = "classic"
    is_baseline: ClassVar[bool] = True
    is_correlated: ClassVar[bool] = True

    def fixed_point(self, circuit: Circuit, only: str | None, start_rate: Floats) -> Solution:
        return (solve_classic if self.is_correlated else solve_variance)(circuit, start_rate)

    def follow(self, circuit: Circuit) -> "Courses":
        from .in_time import follow_all  # it loads kernels of its own

        return follow_all(circuit, self.is_correlated)

    def violated_at(self, circuit: Circuit, solution: Solution) -> Iterator[Doubt]:
        """Yield a doubt if the window is too short to be taken as endless.

        A renewal count has about (1 - CV^4) / 6 more variance than the formula for a long window gives.
        """
        firing = solution.point.slopes.rate > FIRING
        rate, variance = solution.point.slopes.rate[firing], solution.point.slopes.variance[firing]
        excess = (1 - np.minimum(variance / rate, 1) ** 2) / 6
        share = excess / (excess + variance * circuit.window_ms + 1e-300)
        if share.size and (np.median(share) > _MOST_TYPICAL_EXCESS or share.max() > _MOST_EXCESS):
            text = f"The {self.name} theory takes the window as endless, but {circuit.window_ms:g} ms is short here."
            yield Doubt("short_window", text, statistics=VARIANCES + COVARIANCES)

    def error_estimates(self, prediction: Prediction, points: OperatingPoints, findings: Findings) -> Iterator[Doubt]:
        if prediction.model.protocol is None:
            yield from of_white_noise(points, keeps_jumps=False)
        else:
            text = (
                f"Under a protocol, the {self.name} theory lets all rates and covariances relax with one time "
                "constant, and no evidence supports that."
            )
            yield Doubt("one_time_constant", text)
        yield from self._of_omitted_covariance(points)
        yield from of_linearising(prediction, points, findings)
        yield from known_failures(prediction, findings.connectivity)

    def _of_omitted_covariance(self, points: OperatingPoints) -> Iterator[Doubt]:
        circuit, slopes = points.circuit, points.slopes
        passed = slopes.gain**2 * sum(points.poisson_noises) / (slopes.rate + 1e-300)
        correlation = np.sqrt(2 * points.typical(passed).max() / max(circuit.n_neurons - 1, 1))
        if correlation > _MOST_OMITTED_CORRELATION or abs(points.feedback).max() > _MOST_OMITTED_FEEDBACK:
            text = f"The {self.name} theory leaves out the covariance that a direct synapse causes."
            yield Doubt("omitted_synapses", text, correlation, _MOST_OMITTED_CORRELATION, COVARIANCES)
        if not self.is_correlated and (circuit.correlation.largest or circuit.sources):
            text = f"The {self.name} theory leaves out the covariance that shared input causes."
            yield Doubt("omitted_shared_input", text, statistics=COVARIANCES)


@dataclass(frozen=True, kw_only=True)
class Variance(Classic):
    """The published network with every correlation set to 0."""

    name: ClassVar[str] = "variance"
    is_correlated: ClassVar[bool] = False
