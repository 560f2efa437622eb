"""The call that runs a study by name."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...mnn.tasks.design import Task
from ...sim import checks
from ...sim.errors import InputError
from ..progress import Progress
from ..storage.study import Study
from .catalogue import STUDIES
from .registry import ON_THE_SWEEP_ENGINE, RUNS
from .settings import Settings


def run_study(
    name: str,
    *,
    seed: int = 0,
    full: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    network: str | os.PathLike[str] | None = None,
    tasks: Iterable[str | Task] | None = None,
    progress: bool = False,
) -> Study:
    """Run a named study. `full` takes more networks and trials.

    A study on the sweep engine runs on the Dask `scheduler` if one is given, and resumes from `folder`.
    `cognitive-tasks` takes a training's folder as `network`, and some of its `tasks`.
    """
    checks.require_known("study", name, STUDIES)
    for option, value, takers in (
        ("scheduler", scheduler, ON_THE_SWEEP_ENGINE),
        ("network", network, ["cognitive-tasks"]),
        ("tasks", tasks, ["cognitive-tasks"]),
    ):
        if value is not None and name not in takers:
            raise InputError(f"{option} is an option of study {', '.join(takers)}, not of {name}")
    if workers is not None:
        checks.whole_number("workers", workers, 1)
    settings = Settings(
        seed=checks.whole_number("seed", seed, 0),
        full=full,
        workers=workers,
        progress=Progress(progress),
        scheduler=scheduler,
        folder=None if folder is None else Path(folder),
        network=network,
        tasks=tasks,
    )
    return RUNS[name](settings)
