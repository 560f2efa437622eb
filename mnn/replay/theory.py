"""The `replay` theory. docs/methods/populations.md has its method."""

from dataclasses import dataclass
from typing import ClassVar

from ...sim import checks
from ...sim.model import Feature, Model
from ..populations.theory import PopulationTheory, Solved
from ..single_neurons.theory import NeuronTheory

_FEWEST_NEURONS = 500
"""A smaller network is left to `response` if possible, which is far cheaper there and predicts pairs of neurons."""
_FEWEST_SENDERS = 100
"""If a smaller population or source sends synapses, the model's own wiring is solved.

The mean activity of so few is not Gaussian, and one wiring is far from the mean over all wirings.
"""
_PRECISION_FOR_SPIKES = 0.15
"""A prediction that a simulation will check aims at sampling errors of this share of the tolerances."""


@dataclass(frozen=True, kw_only=True)
class Replay(PopulationTheory):
    """Drives uncoupled neurons with their own earlier spike trains, until their input and their output agree."""

    name: ClassVar[str] = "replay"
    features: ClassVar[frozenset[Feature]] = frozenset(Feature) - {
        Feature.PROTOCOL,
        Feature.SHARED_NOISE,
        Feature.RATE_CUES,
        Feature.CUE_NOISE,
        Feature.GIVEN_SPIKES,
    }

    seed: int = 0
    """The seed of its sampling."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole_number("seed", self.seed, 0)

    def reason_to_prefer(self, model: Model) -> str | None:
        if beyond := [feature for feature in model.features if feature not in NeuronTheory.features]:
            return f"it has {' and '.join(beyond)}"
        if model.n_neurons < _FEWEST_NEURONS or model.asks_for_pairs or not self.features >= set(model.features):
            return None
        from ..mean_field.outlook import reason_against_first_order  # it is slow to import

        return reason_against_first_order(model)

    def offer(self, model: Model) -> str | None:
        if model.n_neurons >= _FEWEST_NEURONS and not self.obstacle(model):
            return "Try the replay theory (--theory replay), which is made for networks that make their own noise."
        return None

    def baseline(self, model: Model) -> str:
        return "mean-field"

    def stationary_state(self, model: Model, start_rate: float, own_wiring: bool) -> Solved:
        from ..populations.doubts import MOST_SAMPLING_ERROR
        from ..populations.loop import sizes_of
        from .estimates import in_drawn_wiring, replayed  # it loads kernels of its own

        sizes = sizes_of(model.ensemble)
        is_small = any(sizes[link.sender] < _FEWEST_SENDERS for link in model.ensemble.links)
        is_given = (is_small or model.has_given_wiring) and model.can_be_drawn
        precision = _PRECISION_FOR_SPIKES if own_wiring else MOST_SAMPLING_ERROR
        if own_wiring and model.can_be_drawn and not is_given and not model.ensemble.is_regular:
            return in_drawn_wiring(model, start_rate, self.seed, precision)
        return replayed(model, start_rate, self.seed, is_given, precision)
