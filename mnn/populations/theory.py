"""The steps that the theories of whole populations share."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ...sim.checks import Floats
from ...sim.model import Model
from ...sim.model.plausibility import notes_on_units
from ..numerics.threads import blas_threads_for
from ..results.doubts import Doubt
from ..results.prediction import PopulationPrediction
from ..theory import Outputs, Theory

if TYPE_CHECKING:
    from .loop import Stability

MOST_UNITS = 32
_RUNAWAY_HZ = 1000.0
LEFT_OUT = "A population theory predicts no readout and no single pair: `response` does."


class Solved(NamedTuple):
    """A population theory's stationary state."""

    statistics: dict[str, Floats]
    """The statistics by name, each with the populations along its first axis."""
    stability: "Stability"
    converged: bool
    residual: float
    doubts: Iterable[Doubt]
    """The doubts that are specific to the theory. They are read only if it converged."""
    rate_hz: Floats | None = None
    """The rate of each neuron, if the theory solved one particular wiring."""
    seed: int | None = None


@dataclass(frozen=True, kw_only=True)
class PopulationTheory(Theory):
    """A theory that reads the rules of the wiring, and gives the statistics of each population."""

    of_populations: ClassVar[bool] = True

    @abstractmethod
    def stationary_state(self, model: Model, start_rate: float, own_wiring: bool) -> Solved:
        """Solve for the state that is reached from `start_rate`, in spikes per ms."""

    def obstacle(self, model: Model) -> str | None:
        if (cause := super().obstacle(model)) is None and len(units := model.ensemble.units) > MOST_UNITS:
            return f"it has {len(units)} populations, and the limit is {MOST_UNITS}"
        return cause

    def solve(self, model: Model, outputs: Outputs) -> PopulationPrediction:
        from .doubts import common_doubts  # a prediction of single neurons should not wait for this import

        with blas_threads_for(0):
            solved = self.stationary_state(model, self.start_hz(model) / 1000, outputs.own_wiring)
            remarks: list[str]
            if converged := bool(solved.converged and solved.statistics["rate_hz"].max() < _RUNAWAY_HZ):
                remarks = [
                    *common_doubts(model, solved.statistics, solved.stability),
                    *solved.doubts,
                ]
            else:
                text = f"The {self.name} theory did not converge, or its rates run away: its numbers are no solution."
                remarks = [Doubt("unconverged", text)]
        remarks += notes_on_units(model.ensemble)
        if model.readout is not None or model.measured_pair is not None:
            remarks.append(LEFT_OUT)
        return PopulationPrediction(
            model=model,
            theory=self.name,
            converged=converged,
            residual=solved.residual,
            stable=solved.stability.stable,
            stability_margin=solved.stability.margin,
            oscillation_hz=solved.stability.oscillation_hz,
            populations={
                name: {key: values[k] for key, values in solved.statistics.items()}
                for k, name in enumerate(model.ensemble.populations)
            },
            seed=solved.seed,
            rate_hz=solved.rate_hz,
        ).with_remarks(remarks)
