"""The settings with which a study is run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...mnn.tasks.design import Task
from ..progress import Progress


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int
    full: bool
    workers: int | None
    progress: Progress
    scheduler: str | None = None
    folder: Path | None = None
    """Where a study on the sweep engine keeps its finished points, so that it can resume."""
    network: str | os.PathLike[str] | None = None
    tasks: Iterable[str | Task] | None = None
