"""Runs a sweep file, or estimates its cost."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...sim import checks
from ...sim.execution import available_cores
from ..progress import Progress
from .cost import estimate
from .design import coordinate
from .engine import PointFunction, run_job
from .result import Cost, Sweep
from .store import Outcome, Store
from .sweep_file import SweepPlan, SweepSource, read_sweep


def run_sweep(
    path: SweepSource,
    studies: Mapping[str, PointFunction],
    *,
    folder: str | os.PathLike[str] | None,
    workers: int | None,
    scheduler: str | None,
    progress: bool,
) -> Sweep:
    """Run the points of a sweep that are not yet stored in `folder`, and return the measures of all its points.

    `studies` has the point function of each study that the sweep file may name.
    """
    workers, plan, store, notes = _prepare(path, studies, folder, workers)
    shown = Progress(progress)
    for note in notes if progress else ():
        shown.notice(note)
    outcomes, n_reused = run_job(plan.job, store, workers, scheduler, shown)
    store.remember_origin()
    if len(plan.design.seeds) > 1 and plan.job.arguments[0] == plan.job.arguments[1]:
        notes.append(
            "The seeds change nothing: there is no simulation, and the wiring is either fixed or has its own seed."
        )
    return _collect(plan, outcomes, n_reused, notes)


def dry_run(
    path: Path, studies: Mapping[str, PointFunction], *, folder: Path | None, workers: int | None, progress: bool
) -> Cost:
    workers, plan, store, notes = _prepare(path, studies, folder, workers)
    with Progress(progress).stage("timing a few points"):
        return estimate(plan, store, workers, notes)


def _prepare(
    path: SweepSource,
    studies: Mapping[str, PointFunction],
    folder: str | os.PathLike[str] | None,
    workers: int | None,
) -> tuple[int, SweepPlan, Store, list[str]]:
    workers = available_cores() if workers is None else checks.whole_number("workers", workers, 1)
    plan = read_sweep(path, studies)
    store, notes = Store(None if folder is None else Path(folder), plan.origin), []
    if changed := store.changes():
        notes.append(
            f"Changed since the last sweep in {folder}: {', '.join(changed)}. The points that this touches are run "
            "anew, and the earlier ones stay stored."
        )
    return workers, plan, store, notes


def _collect(plan: SweepPlan, outcomes: list[Outcome], n_reused: int, notes: list[str]) -> Sweep:
    axes = {key: coordinate(levels) for key, levels in plan.design.axes.items()}
    if plan.sources:
        axes["source"] = np.array(plan.sources)
    shape, per_point = tuple(map(len, axes.values())), len(plan.sources) or 1
    taken = {*axes, *plan.design.fields, "error"}
    numbers: dict[str, Any] = {}
    texts: dict[str, list[str]] = {}
    for k, outcome in enumerate(outcomes):
        for key, value in outcome.values.items():
            source, _, measure = key.partition("/") if plan.sources else ("", "", key.replace("/", "_"))
            if measure in taken:
                measure += "_found"
            columns: dict[str, Any] = texts if isinstance(value, str) else numbers
            if measure not in columns:
                size = len(outcomes) * per_point
                columns[measure] = [""] * size if columns is texts else np.full(size, np.nan)
            columns[measure][k * per_point + (plan.sources.index(source) if source else 0)] = value
    texts["error"] = [outcome.error or "" for outcome in outcomes for _ in range(per_point)]
    return Sweep(
        name=plan.name,
        settings=plan.settings | {"fixed": plan.design.fixed},
        text=plan.text,
        axes=axes,
        sampled={key: coordinate(column) for key, column in plan.design.sampled.items()},
        numbers={key: column.reshape(shape) for key, column in numbers.items()},
        texts={key: tuple(column) for key, column in texts.items()},
        n_reused=n_reused,
        warnings=tuple(notes),
        worker_versions=_versions_among(outcomes),
    )


def _versions_among(outcomes: list[Outcome]) -> dict[str, str] | None:
    known = [outcome.versions for outcome in outcomes if outcome.versions]
    return {name: " and ".join(sorted({one[name] for one in known})) for name in known[0]} if known else None
