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
    """Run a named study.

    Args:
        name: One of the names that `spikemoments study --help` lists.
        seed: The seed of the study's networks and of their noise.
        full: Whether to take more networks and trials.
        workers: The number of local processes; by default all cores.
        scheduler: The address of a running Dask scheduler, to use in place of local processes.
        folder: Where a study on the sweep engine stores its finished points, so that the same call can resume.
        network: For `cognitive-tasks`, the folder of a training. By default the shipped network is studied.
        tasks: The tasks of that network to study, if not all.
        progress: Whether to show progress on standard error.

    Returns:
        The study's findings and tables.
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
