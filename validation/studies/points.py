"""Run a study's points (its parameter combinations) on the sweep engine, and collect the results."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...sim.errors import SimulationError
from ..report.blocks import Note
from ..sweeps.engine import Job, PointFunction, run_job
from ..sweeps.store import Outcome, Store
from .settings import Settings


def outcomes_of(study: str, function: PointFunction, points: list[dict[str, Any]], settings: Settings) -> list[Outcome]:
    """Run `function(**one)` for each of `points`, and return the outcomes in the same order."""
    job = Job(study, function, points, [{"study": study, **one} for one in points], {})
    return run_job(job, Store(settings.folder), settings.workers, settings.scheduler, settings.progress)[0]


def run_points(
    study: str, function: PointFunction, points: list[dict[str, Any]], names: Iterable[str], settings: Settings
) -> tuple[dict[str, Any], tuple[dict[str, Any], ...]]:
    """Run the points, and return a table of the results together with the points that failed.

    The table has a column for each field of the points and for each of the values `names`. A missing value is NaN.
    """
    outcomes = outcomes_of(study, function, points, settings)
    failures = tuple(
        {"point": point, "error": one.error} for point, one in zip(points, outcomes, strict=True) if one.error
    )
    if len(failures) == len(points):
        raise SimulationError(f"every point of the study failed, the first with: {failures[0]['error']}")
    table = {field: np.array([point[field] for point in points]) for field in points[0]}
    return table | {name: np.array([one.values.get(name) for one in outcomes], float) for name in names}, failures


def failure_notes(failures: Iterable[dict[str, Any]]) -> list[Note]:
    return [
        Note(f"Left out, since it failed: {', '.join(f'{k} {v}' for k, v in one['point'].items())}. {one['error']}")
        for one in failures
    ]
