"""What a population theory says of a model."""

from dataclasses import dataclass, fields
from typing import Any

from ...sim.axes import axes_by_name
from ...sim.checks import Floats
from .prediction import Assessed


@dataclass(frozen=True, kw_only=True, eq=False)
class PopulationPrediction(Assessed):
    """`populations` has the statistics of each by name, under the same keys as in a measurement.

    Under `replay` each also has its own sampling error, with `_se` after its key.
    """

    populations: dict[str, dict[str, Any]]
    stability_margin: float
    """The least distance from 1 of an eigenvalue of the loop between the populations, at any frequency."""
    oscillation_hz: float | None
    """Of the mode that grows, or in a stable state of one that is weakly damped."""
    seed: int | None = None
    """Of `replay`'s sampling."""
    rate_hz: Floats | None = None
    """Of each neuron, if the prediction is for the model's own wiring and not for the mean over all wirings."""

    def json_members(self) -> dict[str, Any]:
        members = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "model"}
        facts = {"n_neurons": self.model.n_neurons, "window_ms": self.model.window_ms}
        return facts | {"trusted": self.trusted, "status": self.status} | members | {"axes": axes_by_name()}
