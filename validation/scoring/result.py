"""What `score` returns. The fields of these classes are part of the format of `arrays.npz`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.result import Result


@dataclass(frozen=True, kw_only=True)
class Measure:
    value: float | None = None
    ci: tuple[float, float] | None = None
    """The 95% bootstrap interval."""
    reason: str | None = None
    """Why there is no value; or, beside a value, why its bootstrap gave no interval."""


@dataclass(frozen=True, kw_only=True)
class GroupScores:
    """The measures of one set of trials. `group["auroc2"]` is a `Measure`."""

    name: str
    n_trials: int
    n_ratings: int | None
    """The number of levels of confidence that meta-d' was fitted with."""
    measures: dict[str, Measure]

    def __getitem__(self, key: str) -> Measure:
        return self.measures[key]

    def _flat(self) -> dict[str, Any]:
        members: dict[str, Any] = {"n_trials": self.n_trials, "n_ratings": self.n_ratings}
        reasons = {}
        for key, measure in self.measures.items():
            members |= {key: measure.value, f"{key}_ci": measure.ci}
            if measure.reason is not None:
                reasons[key if measure.value is None else f"{key}_ci"] = measure.reason
        return members | {"reasons": reasons}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scores(Result):
    """A table's measures. `scores["auroc2"]` is the `Measure` of all trials pooled."""

    task: str
    """`choice` or `continuous`."""
    confidence_scale: str
    """How confidence was read: `probability`, `rating`, `uncertainty`, `sd` or `none`."""
    columns: dict[str, str]
    """The heading of the column that was used for each role, `by` included."""
    period: float | None
    """The period after which an angular report repeats, in its own unit."""
    overall: GroupScores
    """The measures of all trials pooled."""
    groups: tuple[GroupScores, ...]
    """The measures of each group of `by`."""
    curves: dict[str, Floats]
    """The points of the figures, for all trials pooled: one row a point, with x and y first."""
    n_dropped: int
    """The number of trials that were left out for a missing value, or for a stimulus at the boundary."""
    seed: int
    """The seed of the bootstrap."""
    resamples: int
    """The number of bootstrap resamples."""
    warnings: tuple[str, ...]
    """What was skipped or assumed, and where meta-d' is unstable. An undefined measure has its own `reason`."""

    def __getitem__(self, key: str) -> Measure:
        return self.overall[key]

    def group_mean(self, key: str) -> tuple[float | None, float | None]:
        """A measure's mean over the groups in which it is defined, and the standard error of that mean."""
        values = np.array([value for group in self.groups if (value := group[key].value) is not None])
        return (
            float(values.mean()) if len(values) else None,
            float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None,
        )

    def json_members(self) -> dict[str, Any]:
        names = ("task", "confidence_scale", "columns", "period", "n_dropped", "seed", "resamples", "warnings")
        members = self.overall._flat() | {name: getattr(self, name) for name in names}
        if self.groups:
            means = {key: self.group_mean(key) for key in self.overall.measures}
            members["groups"] = [{"name": group.name, **group._flat()} for group in self.groups]
            members["group_mean"] = {key: mean for key, (mean, _) in means.items()}
            members["group_mean_se"] = {key: se for key, (_, se) in means.items()}
        return members | {"curves": self.curves}
