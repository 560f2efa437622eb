"""What a sweep would cost, from timing a few of its points on this machine."""

import random
import threading
import time
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ..blocks import Block, Note, Page, Table
from .engine import Job
from .store import Store
from .sweep_file import Plan
from .tasks import PointProcess

PILOT_S = 60.0
_ENOUGH_S = 10.0
_MOST_PILOTS = 5
_OVERHEAD_S = 0.005
"""Of a point's way through Dask. It is spent in one process, however many workers there are."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Each time is (least, most), and NaN where it is not known."""

    n_points: int
    n_to_run: int
    workers: int
    n_timed: int
    cpu_s: tuple[float, float]
    wall_s: tuple[float, float]
    warnings: tuple[str, ...]

    def page(self) -> Page:
        rows = [
            ("points", f"{self.n_points:,}"),
            ("still to run", f"{self.n_to_run:,}"),
            (f"computing time, from {self.n_timed} timed", _span(*self.cpu_s)),
            (f"on {self.workers} worker{'s' * (self.workers > 1)}", _span(*self.wall_s)),
        ]
        summary: list[Block] = [Table(("dry run", "estimate"), rows), *map(Note, self.warnings)]
        return Page("The cost of a sweep", "", summary, list)


def _span(least: float, most: float) -> str:
    def text(seconds: float) -> str:
        size, unit = (1, "s") if seconds < 100 else (60, "min") if seconds < 6000 else (3600, "h")
        return f"{float(f'{seconds / size:.2g}'):,g} {unit}"

    if np.isnan(most):
        return "unknown" if np.isnan(least) else f"more than {text(least)}"
    return f"about {text(least)}" + f" to {text(most)}" * (text(least) != text(most))


def estimate(plan: Plan, store: Store, workers: int, notes: list[str]) -> Cost:
    keys = plan.job.keys()
    stored = store.finished(set(keys))
    missing = list({key: k for k, key in enumerate(keys) if key not in stored}.values())
    times, notes = [], list(notes)
    if missing and stored and not plan.sources:
        times = [(one.seconds, one.seconds) for one in stored.values()]
    elif missing:
        chosen = random.Random(0).sample(missing, min(len(missing), _MOST_PILOTS))
        times = _pilots(plan.job, chosen, bool(plan.sources), notes)
    each = np.mean(times, axis=0) if times else np.full(2, np.nan if missing else 0.0)
    cpu_s = len(missing) * (each + _OVERHEAD_S)
    wall_s = np.maximum(cpu_s / max(min(workers, len(missing)), 1), len(missing) * _OVERHEAD_S)
    if missing and "simulation" in plan.sources:
        notes.append("Each new network size, time step or delay also compiles once, for several seconds.")
    return Cost(
        n_points=len(keys),
        n_to_run=len(missing),
        workers=workers,
        n_timed=len(times),
        cpu_s=tuple(cpu_s.tolist()),
        wall_s=tuple(wall_s.tolist()),
        warnings=tuple(notes),
    )


def _pilots(job: Job, chosen: list[int], of_model: bool, notes: list[str]) -> list[tuple[float, float]]:
    """A study's point can only be run whole. Timing stops after PILOT_S, whatever it has found."""
    function, start = job.function.replace(":point", ":cost" if of_model else ":point"), time.monotonic()
    times: list[tuple[float, float]] = []
    with closing(PointProcess()) as process:
        (alarm := threading.Timer(PILOT_S, process.stop)).start()
        try:
            for k in chosen:
                begun = time.monotonic()
                answer = process.ask(function, job.arguments[k], job.files)
                if time.monotonic() - start >= PILOT_S:
                    return times or [((time.monotonic() - begun) / (2 if of_model else 1), np.nan)]
                if answer["error"] is not None:
                    notes.append(f"The point {job.labels[k]} will fail: {answer['error']}")
                else:
                    times.append(tuple(answer["values"].values()) if of_model else (answer["seconds"],) * 2)
                if len(times) > 1 and time.monotonic() - start > _ENOUGH_S:
                    break
        finally:
            alarm.cancel()
    return times
