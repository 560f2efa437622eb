"""`study noise`, `correlations` and `heterogeneity`: rings retrained at each level of one property."""

from typing import Any, NamedTuple

import numpy as np

from ....sim.checks import Floats
from ...compare.verdicts import judge
from ...statistics.bounds import largest_bounds
from ...storage.study import Study
from ...sweeps.engine import PointFunction
from ..intervals import over_seeds
from ..points import run_points
from ..settings import Settings
from .level_point import CONFIDENCES, MEASURES, READ_MS, STRENGTHS, measure_ring

PATHS = TRIALS = 64
"""The numbers of the theory's paths and of spiking trials for each cue. With 0 trials nothing is simulated."""
SMALLEST_CHANGE = 0.02
"""The smallest change in an accuracy or an AUROC that counts.

A score rises or falls if the whole interval of its change is beyond this, and is unchanged if all of it is within.
"""
TOLERANCE = 0.03
"""The difference that is allowed between the theory and the spikes, in each of CONFIRMED."""
CONFIRMED = ("accuracy", "covariance_matched", "determinant_matched", "wander_matched")
SCORES = (
    "accuracy",
    "rms_error_rad",
    "covariance_r",
    "covariance_ceiling",
    "covariance_ties",
    *(f"{confidence}_{measure}" for confidence in CONFIDENCES for measure in MEASURES),
)
SIDES = ("theory", "spikes")
RIVALS = {"mean_alone": ("clock", "mean"), "own_readout": ("length", "wander")}


class RingDesign(NamedTuple):
    name: str
    point: PointFunction
    field: str
    """The keyword of `point` that is varied."""
    label: str
    """What a report calls that field."""
    levels: tuple[float, ...]
    """The values of the field. All are predicted. Every second one, from the first, and the last are also simulated."""
    n_seeds: int = 6
    full_seeds: int = 16
    paths: int = PATHS
    trials: int = TRIALS

    @property
    def simulated(self) -> list[int]:
        return sorted({*range(0, len(self.levels), 2), len(self.levels) - 1})

    def points(self, first_seed: int, full: bool) -> list[dict[str, Any]]:
        return [
            {"seed": seed, self.field: level, "paths": self.paths, "trials": self.trials if k in self.simulated else 0}
            for seed in range(first_seed, first_seed + (self.full_seeds if full else self.n_seeds))
            for k, level in enumerate(self.levels)
        ]


def noise_point(
    *, seed: int = 0, std: float = 3.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """Score a ring that is trained and tested with background noise of amplitude `std`, in mV/sqrt(ms)."""
    return measure_ring(seed=seed, std=std, n_neurons=n_neurons, paths=paths, trials=trials)


def correlations_point(
    *, seed: int = 0, correlation: float = 0.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """Score a ring whose background noise has the given `correlation` between every pair of neurons."""
    return measure_ring(seed=seed, correlation=correlation, n_neurons=n_neurons, paths=paths, trials=trials)


def heterogeneity_point(
    *, seed: int = 0, heterogeneity: float = 0.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """Score a ring whose thresholds and time constants differ from the default by up to the share `heterogeneity`."""
    return measure_ring(seed=seed, heterogeneity=heterogeneity, n_neurons=n_neurons, paths=paths, trials=trials)


DESIGNS = {
    design.name: design
    for design in (
        RingDesign("noise", noise_point, "std", "background std", (1.5, 2.0, 3.0, 4.5, 6.0)),
        RingDesign("correlations", correlations_point, "correlation", "input correlation", (0.0, 0.1, 0.2, 0.4, 0.6)),
        RingDesign("heterogeneity", heterogeneity_point, "heterogeneity", "heterogeneity", (0.0, 0.1, 0.2, 0.35, 0.5)),
    )
}


def run(design: RingDesign, settings: Settings) -> Study:
    points = design.points(settings.seed, settings.full)
    names = [f"{side}_{score}" for side in SIDES for score in SCORES]
    table, failures = run_points(design.name, design.point, points, names, settings)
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
            "rivals": tuple(_gains(design.levels[k], by_level, k) for k in design.simulated),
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
    """Return the mean of `values[level, seed]` at each level, and the change from the first level to the last.

    A seed has the same random weights at each level, so the change is paired.
    """
    change = over_seeds(values[-1] - values[0])
    if score == "accuracy" or score.endswith(tuple(MEASURES)):
        change["direction"] = direction(change["ci"])
    return {"means": tuple(map(over_seeds, values)), "change": change}


def _gains(level: float, by_level: dict[str, Floats], k: int) -> dict[str, Any]:
    """Return how far the covariance's matched AUROC on spikes exceeds that of the best rival of each kind.

    The differences are paired by ring.
    """
    scores = {name: by_level[f"spikes_{name}_matched"][k] for name in CONFIDENCES}
    found: dict[str, Any] = {"level": level, "predicted": over_seeds(scores["covariance"])}
    found["predicted"]["ties"] = over_seeds(by_level["spikes_covariance_ties"][k])["value"]
    for kind, names in RIVALS.items():
        best = max(names, key=lambda name: np.nan_to_num(over_seeds(scores[name])["value"]))
        found[kind] = over_seeds(scores[best]) | {
            "score": best,
            "gain": over_seeds(scores["covariance"] - scores[best]),
        }
    return found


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
