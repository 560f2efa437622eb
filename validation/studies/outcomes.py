"""A study's points, run on the sweep engine, as one table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...sim.errors import SimulationError
from ..blocks import Note
from .result import Settings


def run_points(
    study: str, points: list[dict[str, Any]], names: Iterable[str], settings: Settings
) -> tuple[dict[str, Any], tuple[dict[str, Any], ...]]:
    """Columns of the points' fields and of the values `names`, NaN where missing; and the points that failed."""
    from ..sweeps.engine import run_study_points

    outcomes = run_study_points(study, points, settings)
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
