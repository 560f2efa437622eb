"""The `response` theory, which is the default. docs/methods/single-neurons.md has its equations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import Circuit, Model
from ..inputs.connectivity import Connectivity, solves_sparse
from ..numerics.threads import blas_threads_for
from ..results.doubts import Doubt, of_instability
from ..results.from_rest import FromRest, as_if_stationary
from ..results.prediction import Prediction
from ..single_neurons.doubts import STRONG_EXCITATION, Findings, of_linearising, of_white_noise
from ..single_neurons.operating import OperatingPoints
from ..single_neurons.solution import Solution
from ..single_neurons.theory import NeuronTheory
from ..single_neurons.validity import known_failures
from ..theory import Outputs
from . import batch, doubts, solver
from .in_time.doubts import doubts_in_time
from .layered import Layered
from .methods import Exact

if TYPE_CHECKING:
    from ..single_neurons.in_time import Courses

RULES = ("spectrum", "rate", "variance", "none")
"""The ways in which the recurrent input's fluctuations can enter a neuron's working point."""
_LOWEST_CV_FROM_REST = 0.3
"""From rest, the working points come from spectra with at least this CV. The counts keep their true regularity."""
_MOST_CHECKED_SYNAPSES = 200_000
"""A network with more synapses gets no short replay if it is doubted already, or if it is dense.

A dense network of that size is solved faster than it is replayed.
"""
_NO_ONSET = Doubt(
    "no_onset",
    "Only a dense feedforward network is followed from rest. This is taken as stationary: early reads may be far off.",
)


@dataclass(frozen=True, kw_only=True)
class Response(NeuronTheory):
    """Each neuron's rate, and the covariances of the counts by linear response at every frequency."""

    name: ClassVar[str] = "response"

    recurrent_noise: str | None = None
    """The rule for the recurrent input's fluctuations: `spectrum` (the default), `rate`, `variance` or `none`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.require_known("recurrent_noise", self._rule, RULES)

    @property
    def _rule(self) -> str:
        return self.recurrent_noise or RULES[0]

    @property
    def corrects_colour(self) -> bool:
        return self._rule == "spectrum"

    def rule_for(self, model: Model) -> str | None:
        return self._rule if model.protocol is None else self.recurrent_noise

    def fixed_point(self, circuit: Circuit, only: str | None, start_rate: Floats) -> Solution:
        return solver.solve(circuit, solver.Request(self._rule, self.exact, only), start_rate)

    def fixed_points(self, circuits: Sequence[Circuit], only: str | None, start: Floats) -> Iterator[Solution | None]:
        return batch.solutions(circuits, solver.Request(self._rule, self.exact, only), start)

    def follow(self, circuit: Circuit) -> "Courses":
        from .in_time.course import follow  # it loads kernels of its own

        return follow(circuit)

    def from_rest(self, model: Model, read_ms: Sequence[float]) -> FromRest:
        """Follow a feedforward network from rest. Any other network gets its stationary counts, with a doubt."""
        from .in_time.onset import counts_until  # it loads kernels of its own

        circuit, connectivity = model.circuit, Connectivity(model.circuit)
        if connectivity.layers is None:
            found = as_if_stationary([self.solve(replace(model, window_ms=ms), Outputs()) for ms in read_ms], read_ms)
            return found._replace(doubts=(*found.doubts, _NO_ONSET))
        with blas_threads_for(model.n_neurons):
            layered = Layered(Exact(circuit, connectivity), _LOWEST_CV_FROM_REST)
            solution = layered.passes.solution(*layered.corrected(), stable=True)
            reads = [counts_until(circuit, solution, time_ms) for time_ms in read_ms]
            return FromRest.of(reads, read_ms, self.assessed(*self.unassessed(model, "rates", solution), model))

    def solve_each(self, models: Sequence[Model], outputs: Outputs) -> Iterator[Prediction]:
        return map(_with_frequency, super().solve_each(models, outputs))

    def under_coloured_input(
        self, prediction: Prediction, colour: Floats, remarks: list[str]
    ) -> tuple[Prediction, list[str]]:
        model = prediction.model
        is_doubted = any(isinstance(one, Doubt) and not one.statistics for one in remarks)
        is_dear = model.n_synapses > _MOST_CHECKED_SYNAPSES and (is_doubted or not solves_sparse(model.circuit))
        if is_dear or not self.corrects_colour:
            return super().under_coloured_input(prediction, colour, remarks)
        from .spot_checks import spot_checked  # it loads kernels of its own

        checked, found = spot_checked(prediction, colour)
        return checked, [*remarks, *found]

    def violated_at(self, circuit: Circuit, solution: Solution) -> Iterator[Doubt]:
        return doubts.of_regular_neurons(circuit, solution)

    def error_estimates(self, prediction: Prediction, points: OperatingPoints, findings: Findings) -> Iterator[Doubt]:
        most_excitation = STRONG_EXCITATION
        if prediction.model.protocol is not None:
            yield from doubts_in_time(prediction, points, findings.commits)
        elif self.corrects_colour:
            yield from doubts.of_first_order(prediction, points, findings.correction)
            if findings.correction <= doubts.AMPLIFIED_CORRECTION:
                most_excitation = doubts.MOST_EXCITATION
        else:
            yield from of_white_noise(points, keeps_jumps=self._rule == "rate")
        if not prediction.n_paths:
            yield from of_linearising(prediction, points, findings, most_excitation)
        if points.weighted_noise_share > doubts.MUCH_WEIGHTED_NOISE:
            yield from known_failures(prediction, findings.connectivity)


def _with_frequency(prediction: Prediction) -> Prediction:
    """Add to an unstable prediction the frequency at which its populations oscillate, if they do."""
    if prediction.status != "unstable" or prediction.model.protocol is not None:
        return prediction
    from ..mean_field.outlook import outlook_of  # it is slow to import

    outlook = outlook_of(prediction.model, is_hurried=False)
    if outlook is None or outlook.stability.stable or (frequency := outlook.stability.oscillation_hz) is None:
        return prediction
    remarks = [
        of_instability(frequency) if getattr(one, "code", "") == "unstable" else one for one in prediction.warnings
    ]
    return replace(prediction, oscillation_hz=frequency).with_remarks(remarks)
