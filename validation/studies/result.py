"""What every study and training returns, and the call that runs one by name."""

import os
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from ...sim.model import Model
from ..blocks import Page
from ..progress import Progress
from .catalogue import ON_THE_ENGINE, STUDIES


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    name: str
    settings: dict[str, Any]
    findings: dict[str, Any]
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Columns by name, for each table. They are also written as CSV files."""
    drawn: dict[str, Any] = field(default_factory=dict)
    """What the figures need besides. Its keys are internal."""
    model: Model | None = None
    """The network that a training made."""

    def page(self) -> Page:
        return import_module(f".{self.name.replace('-', '_')}_page", __package__).page(self)

    def json_members(self) -> dict[str, Any]:
        return {"name": self.name, "settings": self.settings, **self.findings}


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
    tasks: Any = None


def run_study(
    name: str,
    *,
    seed: int = 0,
    full: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    network: str | os.PathLike[str] | None = None,
    tasks: Any = None,
    progress: bool = False,
) -> Study:
    """Run a named study. `full` takes more networks and trials.

    A study on the sweep engine runs on the Dask `scheduler` if one is given, and resumes from `folder`.
    `cognitive-tasks` takes a training's folder as `network`, and some of its `tasks`.
    """
    checks.require_known("study", name, STUDIES)
    for option, value, takers in (
        ("scheduler", scheduler, ON_THE_ENGINE),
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
    return import_module(f".{name.replace('-', '_')}", __package__).run(settings)
