"""Where trials and sweep points run: in threads on this machine, or on a Dask cluster."""

import os
from contextlib import AbstractContextManager

from .threads import Executor


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def executor_for(workers: int, scheduler: str | None) -> AbstractContextManager[Executor]:
    """Return an executor with that many threads here, or with the workers of the `scheduler`. Use it in `with`."""
    if scheduler is None:
        return Executor(workers)
    from .cluster import connected  # Dask is slow to import

    return connected(scheduler)


__all__ = ["Executor", "available_cores", "executor_for"]
