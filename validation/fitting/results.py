"""What `sensitivity` and `fit` return."""

from dataclasses import dataclass
from typing import Any

from ...sim.model import Model
from ...sim.result import Result

ByKey = dict[str, dict[str, float]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Result):
    """How each measure changes with each key. Measures and keys are named as in a sweep."""

    theory: str
    """The name of the theory that was used."""
    values: dict[str, float]
    """The value of each key in the model."""
    steps: dict[str, float]
    """How far each key was moved to either side."""
    measures: dict[str, float]
    """The value of each measure in the model."""
    derivatives: ByKey
    """`[measure][key]`, in the measure's unit over the key's."""
    elasticities: ByKey
    """`[measure][key]`: the percent by which the measure changes when the key's value is raised by 1% of itself."""
    doubted: tuple[str, ...]
    """The measures that the theory does not trust, in the model or at one of the steps."""
    warnings: tuple[str, ...]
    """All that limits the result."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Result):
    """The parameters with which a theory comes nearest to the targets."""

    model: Model
    """The model with those parameters."""
    values: dict[str, float]
    """The fitted value of each key."""
    bounds: dict[str, tuple[float, float]]
    """The lowest and the highest value that each key could take."""
    targets: dict[str, float]
    """The wanted value of each measure."""
    predicted: dict[str, float]
    """What `theory` gives for those measures in the fitted model."""
    theory: str
    """The name of the theory with which the fit finished."""
    reached: bool
    """Whether every target is met, within the tolerance or the theory's sampling error."""
    trusted: bool
    """Whether the theory is trusted for every target's measure in the fitted model."""
    undetermined: tuple[str, ...]
    """The keys that other values would serve as well."""
    history: tuple[dict[str, Any], ...]
    """The best point of each stage, and each run of the finishing theory: its `theory`, `values` and `predicted`."""
    n_predictions: dict[str, int]
    """How often each theory was run."""
    measured: dict[str, float] | None = None
    """If the fit was checked: what the spikes of the fitted model gave."""
    measured_se: dict[str, float] | None = None
    """The standard errors of those, or NaN where they are not known."""
    confirmed: bool | None = None
    """Whether those spikes are within `validate`'s tolerances of the targets, allowing for their sampling error."""
    warnings: tuple[str, ...] = ()
    """All that limits the result."""

    def json_members(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}
