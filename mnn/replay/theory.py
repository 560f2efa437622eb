"""The `replay` theory. docs/population-theories.md has its method, and the evidence for each limit."""

from dataclasses import dataclass
from typing import ClassVar

from ...sim import checks
from ...sim.model import Feature, Model
from ..populations.theory import PopulationTheory, Solved
from ..single_neurons.theory import NeuronTheory

_FEWEST_NEURONS_TO_OFFER = 500


@dataclass(frozen=True, kw_only=True)
class Replay(PopulationTheory):
    """Uncoupled neurons, whose input is made of their own spike trains until the two agree."""

    name: ClassVar[str] = "replay"
    features: ClassVar[frozenset[Feature]] = frozenset(
        {Feature.CONDUCTANCES, Feature.EXPONENTIAL_NEURONS, Feature.ADAPTATION, Feature.TOO_LARGE_TO_DRAW}
    )

    seed: int = 0
    """The seed of its sampling."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole_number("seed", self.seed, 0)

    def reason_to_prefer(self, model: Model) -> str | None:
        if beyond := [feature for feature in model.features if feature not in NeuronTheory.features]:
            return f"it has {' and '.join(beyond)}"
        return "it is large, and has no noise but its own" if model.self_driven else None

    def offer(self, model: Model) -> str | None:
        if model.n_neurons >= _FEWEST_NEURONS_TO_OFFER and not self.obstacle(model):
            return "Try the replay theory (--theory replay), which is made for networks that make their own noise."
        return None

    def baseline(self, model: Model) -> str:
        return "mean-field"

    def stationary_state(self, model: Model, start_rate: float, own_wiring: bool) -> Solved:
        from .estimates import replayed  # it loads kernels of its own

        return replayed(model, start_rate, self.seed, own_wiring)
