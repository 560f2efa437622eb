"""`study benchmarks`: each population theory beside Brian2 on the field's benchmark networks, over several wirings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....mnn import MeanField, Replay
from ....mnn.prediction import predict_quietly
from ....mnn.registry import options_of
from ....sim.errors import SimulationError
from ....sim.statistics import POPULATION_CURVES, POPULATION_STATISTICS, SUFFIXES
from ...compare.measurement import simulate
from ...statistics.estimators import mean_of
from ...storage.study import Study
from ..points import outcomes_of
from ..settings import Settings
from .networks import NEST_RATES_HZ, NETWORKS

SIMULATION = "Brian2"
_KEYS = (*(one.name for one in (*POPULATION_STATISTICS, *POPULATION_CURVES)), "mean_correlation")


class Size(NamedTuple):
    n_wirings: Mapping[str, int]
    """The number of random wirings to simulate for each network. With 0, the network is only predicted."""
    n_seeds: int
    """The number of seeds of `replay`."""
    duration_s: float = 10.0


def run(settings: Settings, size: Size | None = None) -> Study:
    wirings = (32, 32, 8, 3, 3, 0) if settings.full else (8, 8, 2, 2, 2, 0)
    size = size or Size(dict(zip(NETWORKS, wirings, strict=True)), 3 if settings.full else 1)
    points: list[dict[str, Any]] = []
    for name, n_wirings in size.n_wirings.items():
        theories = [theory for theory in (MeanField(), Replay()) if not theory.obstacle(NETWORKS[name](0))]
        n_runs = {theory.name: size.n_seeds if "seed" in options_of(theory) else 1 for theory in theories}
        for source, count in (n_runs | {SIMULATION: n_wirings}).items():
            length = {"duration_s": size.duration_s} if source == SIMULATION else {}
            points += [{"network": name, "source": source, "seed": settings.seed + k, **length} for k in range(count)]
    runs: dict[str, dict[str, list[dict[str, Any]]]] = {name: {} for name in size.n_wirings}
    for one, outcome in zip(points, outcomes_of("benchmarks", point, points, settings), strict=True):
        if outcome.error is not None:
            raise SimulationError(f"{one['network']} by {one['source']}, seed {one['seed']}: {outcome.error}")
        runs[one["network"]].setdefault(one["source"], []).append(outcome.values)
    findings = {
        name: {source: _over_runs(list(NETWORKS[name](0).populations), found) for source, found in by_source.items()}
        for name, by_source in runs.items()
    }
    for source, found in runs.get("microcircuit", {}).items():
        errors = [np.mean(abs(np.array(one["rate_hz"]) / NEST_RATES_HZ - 1)) for one in found]
        findings["microcircuit"][source]["error_against_nest"] = float(np.mean(errors))
    described = {"seed": settings.seed, "full": settings.full, **size._asdict(), "n_wirings": dict(size.n_wirings)}
    return Study(name="benchmarks", settings=described, findings=findings)


def _over_runs(names: Sequence[str], runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Average each population's statistics over the runs, which differ in their wiring or in the theory's seed.

    The standard errors and the intervals are those of this mean.
    """
    means = {key: mean_of(np.array([one[key] for one in runs], float)) for key in _KEYS}
    populations = {
        name: {key + suffix: part[k] for key in _KEYS for suffix, part in zip(SUFFIXES, means[key], strict=True)}
        for k, name in enumerate(names)
    }
    doubts = next((one["doubts"] for one in runs if one["doubts"]), "")
    return {"n_runs": len(runs), "doubts": doubts, "populations": populations}


def point(*, network: str, source: str, seed: int, duration_s: float = 10.0) -> dict[str, Any]:
    """Return the statistics of one network, each with a row for each population, and the prediction's doubts.

    `source` is the name of a theory, or `SIMULATION`.
    """
    model = NETWORKS[network](seed)
    if source == SIMULATION:
        populations, doubts = simulate(model, seed=seed, duration_s=duration_s, workers=1).populations, ""
    else:
        prediction = predict_quietly(model, source, seed=seed)
        populations, doubts = prediction.populations, " ".join(prediction.doubts)
    values = {key: np.array([one[key] for one in populations.values()]).tolist() for key in _KEYS}
    return values | {"doubts": doubts}
