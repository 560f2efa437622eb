"""The call that runs a sweep file, which may name a model or a study."""

import os

from ..sweeps.result import Sweep
from ..sweeps.sweeper import run_sweep
from .registry import POINTS


def sweep(
    path: str | os.PathLike[str],
    *,
    folder: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Run a sweep file, on `workers` processes here or through a running Dask `scheduler`.

    With a `folder`, each point is stored there as it finishes, and the same call resumes.
    """
    return run_sweep(path, POINTS, folder=folder, workers=workers, scheduler=scheduler, progress=progress)
