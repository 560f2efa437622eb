"""What `sensitivity` and `fit` return."""

from dataclasses import dataclass
from typing import Any

from ...sim.model import Model
from ...sim.result import Result

ByKey = dict[str, dict[str, float]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Result):
    """How each measure (a statistic) changes with each key (a parameter). Both are named as in a sweep."""

    theory: str
    """The name of the theory that was used."""
    values: dict[str, float]
    """The value of each key in the model."""
    steps: dict[str, float]
    """How far each key was moved to either side."""
    measures: dict[str, float]
    """The value of each measure in the model."""
    derivatives: ByKey
    """The derivatives, as `[measure][key]`, in the measure's unit divided by the key's."""
    elasticities: ByKey
    """The percent by which a measure changes when a key's value grows by 1% of itself, as `[measure][key]`."""
    doubted: tuple[str, ...]
    """The measures for which the theory is not trusted, in the model itself or at one of the steps."""
    warnings: tuple[str, ...]
    """The theory's warnings about the model, and notes on effects that are within its sampling error."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Result):
    """The parameters with which a theory comes nearest to the targets."""

    model: Model
    """The model with the fitted values."""
    values: dict[str, float]
    """The fitted value of each key."""
    bounds: dict[str, tuple[float, float]]
    """The lowest and the highest value that each key could take."""
    targets: dict[str, float]
    """The wanted value of each measure."""
    predicted: dict[str, float]
    """The value that `theory` predicts for each target's measure in the fitted model."""
    theory: str
    """The name of the theory with which the fit finished."""
    reached: bool
    """Whether every target is met, within the tolerance or twice the theory's sampling error."""
    trusted: bool
    """Whether the theory is trusted for every target's measure in the fitted model."""
    undetermined: tuple[str, ...]
    """The keys that the targets do not determine, since quite different values would meet them as well."""
    history: tuple[dict[str, Any], ...]
    """The best point of the first search, and then each run of a correcting theory.

    Each entry is a dictionary with the keys `theory`, `values` and `predicted`.
    """
    n_predictions: dict[str, int]
    """How often each theory was run."""
    measured: dict[str, float] | None = None
    """The value of each target's measure in a simulation of the fitted model, or None if the fit was not checked."""
    measured_se: dict[str, float] | None = None
    """The standard error of each value in `measured`, or NaN where it is not known."""
    confirmed: bool | None = None
    """Whether `measured` is within `validate`'s tolerances of the targets, allowing for its sampling error."""
    warnings: tuple[str, ...] = ()
    """Notes on missed targets, undetermined keys and an untrusted theory, followed by the theory's own warnings."""

    def json_members(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}
