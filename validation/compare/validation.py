"""What a validation returns."""

from dataclasses import dataclass, field, fields
from typing import Any

from ...mnn import Prediction
from ...sim.model import Model
from ...sim.result import Result
from .measurement import Measurement
from .tolerances import Tolerances
from .verdicts import INCONCLUSIVE, PASS, Check, overall


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation(Result):
    """A prediction, the spikes, and the verdict on whether they agree."""

    verdict: str
    """`pass`, `fail` or `inconclusive`."""
    checks: dict[str, Check]
    """The checks that apply, by name: `rate`, `variance`, `correlation` and the others of docs/verdicts.md."""
    baseline_checks: dict[str, Check] | None
    """The same checks of `baseline`. They do not enter the verdict."""
    control_checks: dict[str, Check] | None = None
    """The same checks of the negative control, if there is one. Unless it fails, a pass becomes inconclusive."""
    warnings: tuple[str, ...]
    """What failed or stayed open and why, and the prediction's own warnings."""
    tolerances: Tolerances
    """The tolerances of the checks."""
    planned_looks: int
    """The number of interim analyses among which the risk was shared."""
    predicted: Prediction
    """The prediction that the verdict is about."""
    baseline: Prediction | None
    """The prediction of a simpler theory, for comparison, if there is one that can take the model."""
    measured: Measurement
    """The statistics of the spikes."""
    complete: bool = True
    """False if the run was interrupted."""

    @property
    def model(self) -> Model:
        return self.measured.model

    @property
    def classic(self) -> Prediction | None:
        """The `baseline` of a theory of single neurons: the published theory, or in a large network `variance`."""
        return self.baseline

    @property
    def classic_checks(self) -> dict[str, Check] | None:
        """The `baseline_checks` of a theory of single neurons."""
        return self.baseline_checks

    def json_members(self) -> dict[str, Any]:
        """Return the members of the JSON.

        The baseline's prediction is large, so it is written once: as `classic` for a theory of single neurons, and as
        `baseline` for a theory of populations.
        """
        members = {item.name: getattr(self, item.name) for item in fields(self)}
        if not isinstance(self, PopulationValidation):
            members |= {"classic": members.pop("baseline"), "classic_checks": self.classic_checks}
        return members | {"theory": self.predicted.theory, "seed": self.measured.run.seed}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PopulationValidation(Validation):
    """The validation of a population theory. Each check has every population's error as its `details`."""

    explained_rates: float | None
    """The share of the variance of single neurons' rates that the prediction explains. The verdict ignores it."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ValidationSet(Result):
    """Validations by name. The set passes if all do, and fails if any does."""

    cases: dict[str, Validation]
    """The validations by name, in the order in which they ran."""
    complete: bool = True
    """False if the run was interrupted. Then some cases may be missing, and the set cannot pass."""
    observers: dict[str, Any] = field(default_factory=dict)
    """In the built-in suite, the results of `decode` by name. Their verdicts count too."""

    @property
    def verdict(self) -> str:
        verdicts = [case.verdict for case in self.cases.values()]
        verdicts += [one.findings["verdict"] for one in self.observers.values()]
        return overall([*verdicts, PASS if self.complete else INCONCLUSIVE])

    def json_members(self) -> dict[str, Any]:
        cases = [{"name": name, **case.json_members()} for name, case in self.cases.items()]
        return {"verdict": self.verdict, "complete": self.complete, "cases": cases, "observers": self.observers}
