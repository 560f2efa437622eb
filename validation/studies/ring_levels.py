"""What `study noise`, `correlations` and `heterogeneity` share: rings retrained at each level of one property."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..bounds import largest_bounds
from ..verdicts import judge
from .intervals import over_seeds
from .outcomes import run_points
from .result import Settings, Study
from .ring_point import CONFIDENCES, MEASURES, READ_MS, STRENGTHS

PATHS = TRIALS = 64
"""For each cue."""
SMALLEST_CHANGE = 0.02
"""A change of an accuracy or an AUROC counts if its whole interval is beyond this, and is none if it is all within."""
TOLERANCE = 0.03
"""Between the theory and the spikes, in each of CONFIRMED."""
CONFIRMED = ("accuracy", "covariance_matched", "determinant_matched", "wander_matched")
SCORES = (
    "accuracy",
    "rms_error_rad",
    "covariance_r",
    "covariance_ceiling",
    *(f"{confidence}_{measure}" for confidence in CONFIDENCES for measure in MEASURES),
)
SIDES = ("theory", "spikes")


class Design(NamedTuple):
    name: str
    field: str
    """The keyword of the study's `point` that is varied."""
    levels: tuple[float, ...]
    """Every second one, with the first and the last, is also simulated."""
    n_seeds: int = 6
    full_seeds: int = 16
    paths: int = PATHS
    trials: int = TRIALS

    @property
    def simulated(self) -> list[int]:
        return sorted({*range(0, len(self.levels), 2), len(self.levels) - 1})

    def points(self, first_seed: int, full: bool) -> list[dict[str, Any]]:
        return [
            {"seed": seed, self.field: level, "paths": self.paths, "trials": self.trials * (k in self.simulated)}
            for seed in range(first_seed, first_seed + (self.full_seeds if full else self.n_seeds))
            for k, level in enumerate(self.levels)
        ]


def run_levels(design: Design, settings: Settings) -> Study:
    points = design.points(settings.seed, settings.full)
    names = [f"{side}_{score}" for side in SIDES for score in SCORES]
    table, failures = run_points(design.name, points, names, settings)
    by_level = {name: table[name].reshape(-1, len(design.levels)).T for name in names}
    return Study(
        name=design.name,
        settings={
            "seed": settings.seed,
            "full": settings.full,
            "field": design.field,
            "n_seeds": len(points) // len(design.levels),
            "paths": design.paths,
            "trials": design.trials,
            "strengths": STRENGTHS,
            "read_ms": READ_MS,
        },
        findings={
            "levels": design.levels,
            **{side: {score: _along(score, by_level[f"{side}_{score}"]) for score in SCORES} for side in SIDES},
            "confirmations": tuple(_confirmation(design.levels[k], by_level, k) for k in design.simulated),
            "failures": failures,
        },
        tables={"rings": table},
    )


def direction(interval: tuple[float, float]) -> str:
    low, high = interval
    if low > SMALLEST_CHANGE or high < -SMALLEST_CHANGE:
        return "rises" if low > 0 else "falls"
    return "no change" if low >= -SMALLEST_CHANGE and high <= SMALLEST_CHANGE else "undecided"


def _along(score: str, values: Floats) -> dict[str, Any]:
    """Of `values[level, seed]`. A seed has the same random weights at each level, so the change is paired."""
    change = over_seeds(values[-1] - values[0])
    if score == "accuracy" or score.endswith(tuple(MEASURES)):
        change["direction"] = direction(change["ci"])
    return {"means": tuple(map(over_seeds, values)), "change": change}


def _confirmation(level: float, by_level: dict[str, Floats], k: int) -> dict[str, Any]:
    def compare(pairs: list[tuple[str, str]]) -> dict[str, Any]:
        errors = [over_seeds(by_level[f"theory_{one}"][k] - by_level[f"spikes_{other}"][k]) for one, other in pairs]
        values, intervals = (np.array([error[part] for error in errors]) for part in ("value", "ci"))
        check = judge("largest_error", largest_bounds(values, intervals), TOLERANCE, np.nan)
        return {"value": check.value, "ci": check.interval, "verdict": check.verdict}

    return {
        "level": level,
        **compare([(score, score) for score in CONFIRMED]),
        "control": compare([("shuffled_matched", "wander_matched")]),
    }
