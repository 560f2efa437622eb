"""The steps that the theories of single neurons share. Each theory adds its own equations and its own doubts."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Circuit, Feature, Model
from ...sim.model.plausibility import notes_on_units
from ..inputs.connectivity import solves_sparse
from ..inputs.private_trains import as_drives, private_trains
from ..numerics.threads import blas_threads_for
from ..results.doubts import Doubt
from ..results.prediction import SILENT_HZ, PartialPrediction, Prediction
from ..theory import Outputs, Theory
from . import doubts
from .assumptions import violated_assumptions
from .doubts import Findings
from .operating import OperatingPoints
from .solution import Solution
from .stationary import at_fixed_point

if TYPE_CHECKING:
    from .in_time import Courses

_MOST_COLOUR = 0.05
"""The share of coloured noise up to which the CV for white noise is given.

Below it, that CV was within about 3% on the corpus of test models (docs/trust.md).
"""


@dataclass(frozen=True, kw_only=True)
class NeuronTheory(Theory):
    """A theory that gives the moments of every leaky neuron in the wiring that the model draws."""

    features: ClassVar[frozenset[Feature]] = frozenset({Feature.PROTOCOL, Feature.SHARED_NOISE})

    exact: bool = False
    """Whether to take the slow reference method, where the theory has a faster one."""

    @abstractmethod
    def fixed_point(self, circuit: Circuit, only: str | None, start_rate: Floats) -> Solution:
        """Solve for the stationary state that is reached from `start_rate`, in spikes per ms."""

    def fixed_points(self, circuits: Sequence[Circuit], only: str | None, start: Floats) -> Iterator[Solution | None]:
        """Solve several stimuli at once. Yield None for each circuit that is better solved on its own."""
        return (None for _ in circuits)

    @abstractmethod
    def follow(self, circuit: Circuit) -> "Courses":
        """Follow each condition of a protocol in time."""

    @abstractmethod
    def violated_at(self, circuit: Circuit, solution: Solution) -> Iterator[Doubt]:
        """Yield a doubt for each of the theory's own assumptions that a fixed point violates."""

    @abstractmethod
    def error_estimates(self, prediction: Prediction, points: OperatingPoints, findings: Findings) -> Iterator[Doubt]:
        """Yield the theory's doubts about a stable solution in which neurons fire."""

    def rule_for(self, model: Model) -> str | None:
        """Return the rule for the network's own noise, which becomes the prediction's `recurrent_noise`, or None."""
        return None

    @property
    def corrects_colour(self) -> bool:
        """Whether the theory allows for input that is filtered, or comes in jumps."""
        return False

    def under_coloured_input(
        self, prediction: Prediction, colour: Floats, remarks: list[str]
    ) -> tuple[Prediction, list[str]]:
        """Return the prediction and the remarks, amended for the populations whose `colour` is above 0.

        The CV for white noise does not hold in these populations, so by default their CV becomes NaN.
        """
        return replace(prediction, population_cv=np.where(colour, np.nan, prediction.population_cv)), remarks

    def obstacle(self, model: Model) -> str | None:
        if set(model.features) - self.features == {Feature.TOO_LARGE_TO_DRAW}:
            limits = f"the limits for a sparse network are {checks.MAX_SPARSE_NEURONS:,} and {checks.MAX_SYNAPSES:,}"
            return f"it has {model.n_neurons:,} neurons and {model.n_synapses:,} synapses, and {limits}"
        if cause := super().obstacle(model):
            return cause
        if model.protocol and model.n_covariances > checks.MAX_NEURONS**2:
            return (
                f"protocol.cues and protocol.read_ms ask for {model.n_covariances:,} covariances "
                f"(conditions x reads x neurons^2), and the limit is {checks.MAX_NEURONS**2:,}"
            )
        return None

    def baseline(self, model: Model) -> str:
        """Name the theory to compare with: `classic`, or `variance` for a large sparse network.

        `classic` needs the covariances of all pairs, which are not calculated for such a network.
        """
        return "variance" if solves_sparse(model.circuit) else "classic"

    def solve(self, model: Model, outputs: Outputs) -> Prediction:
        (prediction,) = self.solve_each([model], outputs)
        return prediction

    def solve_each(self, models: Sequence[Model], outputs: Outputs) -> Iterator[Prediction]:
        with blas_threads_for(models[0].n_neurons):
            solved, equivalent = self._stationary if models[0].protocol is None else self._in_time, models
            if (is_private := private_trains(models[0].circuit)).any():
                equivalent = [model._with_circuit(as_drives(model.circuit, is_private)) for model in models]
            pairs = zip(solved(equivalent, outputs.only), models, strict=True)
            return iter([self.assessed(*one, model) for one, model in pairs])

    def _stationary(self, models: Sequence[Model], only: str | None) -> Iterator[tuple[Prediction, Findings]]:
        circuits, start_hz = [model.circuit for model in models], self.start_hz(models[0])
        with blas_threads_for(0) if solves_sparse(circuits[0]) else nullcontext():  # its dense matrices are all thin
            together = self.fixed_points(circuits, only, circuits[0].each(start_hz / 1000))
            for model, solution in zip(models, together, strict=True):
                yield self.unassessed(model, only, solution)

    def unassessed(self, model: Model, only: str | None, given: Solution | None) -> tuple[Prediction, Findings]:
        """The stationary prediction without its doubts. It is solved here, unless its solution is `given`."""
        circuit = model.circuit
        solve, violated = partial(self.fixed_point, circuit, only), partial(self.violated_at, circuit)
        fields, findings = at_fixed_point(circuit, solve, violated, self.start_hz(model), only, given)
        kind = PartialPrediction if only else Prediction
        return kind(model=model, theory=self.name, recurrent_noise=self.rule_for(model), **fields), findings

    def _in_time(self, models: Sequence[Model], only: str | None) -> Iterator[tuple[Prediction, Findings]]:
        from .in_time import statistics_in_time  # a stationary prediction should not wait for this import

        if self.start_rate_hz or self.rule_for(models[0]):
            raise InputError(
                "recurrent_noise and start_rate_hz choose a fixed point, so they do not apply to a protocol"
            )
        for model in models:
            fields, findings = statistics_in_time(model.circuit, self.follow(model.circuit))
            yield Prediction(model=model, theory=self.name, **fields), findings

    def assessed(self, prediction: Prediction, findings: Findings, model: Model) -> Prediction:
        """Return the prediction with its doubts, and with the doubts and all other notes as its warnings.

        The prediction may have been solved for an equivalent of `model`, with private sources turned into drives. The
        result refers to `model` itself.
        """
        circuit, connectivity, rate = prediction.model.circuit, findings.connectivity, prediction.rate_hz / 1000
        remarks = [*notes_on_units(circuit), *doubts.of_status(prediction), *findings.remarks]
        remarks += violated_assumptions(prediction, connectivity, self.corrects_colour, findings.correction)
        colour = np.zeros(len(circuit.populations))
        if prediction.status == "ok" and prediction.rate_hz.max() < SILENT_HZ:
            remarks.append(doubts.of_silence(prediction))
        elif prediction.status == "ok":
            points = OperatingPoints(circuit, connectivity, rate, findings.cues)
            remarks += self.error_estimates(prediction, points, findings)
            if prediction.population_cv is not None:
                colour = np.where(points.colour > _MOST_COLOUR, points.colour, 0.0)
        if prediction.model is not model:
            prediction = replace(prediction, model=model)
        if colour.any():
            prediction, remarks = self.under_coloured_input(prediction, colour, remarks)
        return prediction.with_remarks(remarks)
