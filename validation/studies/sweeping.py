"""The call that runs a sweep file, which may name a model or a study."""

import os

from ..sweeps.result import Sweep
from ..sweeps.sweep_file import SweepSource
from ..sweeps.sweeper import run_sweep
from .registry import POINTS


def sweep(
    path: SweepSource,
    *,
    folder: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Run a parameter study.

    Args:
        path: The path of a sweep file, or a dictionary with the same keys, in which `model` may be a `Model`.
        folder: Where each point is stored as it finishes, so that the same call can resume.
        workers: The number of local processes; by default all cores.
        scheduler: The address of a running Dask scheduler, to use in place of local processes.
        progress: Whether to show progress on standard error.

    Returns:
        The measures at every point.
    """
    return run_sweep(path, POINTS, folder=folder, workers=workers, scheduler=scheduler, progress=progress)
