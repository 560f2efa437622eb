"""What a sweep would cost, from timing a few of its points on this machine."""

import random
import threading
import time
from contextlib import closing

import numpy as np

from . import model_point
from .engine import Job
from .own_theories import own_theories
from .result import Cost
from .store import Store
from .sweep_file import SweepPlan
from .tasks import PointProcess, ProcessDied, address_of, failure

PILOT_S = 60.0
_ENOUGH_S = 10.0
_MOST_PILOTS = 5
_OVERHEAD_S = 0.0001
"""The time to send a point in a batch and to store it. It is spent in one process, however many workers there are."""


def estimate(plan: SweepPlan, store: Store, workers: int, notes: list[str]) -> Cost:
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
        notes.append("Each new kind of synapse or input also compiles once, for several seconds.")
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
    """Time the `chosen` points, and return the least and the most seconds that each would take.

    Of a model's simulation only a short piece is run, but a study's point can only be run whole. Timing stops after
    PILOT_S, whatever it has found.
    """
    function, start = address_of(model_point.cost if of_model else job.function), time.monotonic()
    times: list[tuple[float, float]] = []
    with closing(PointProcess()) as process:
        (alarm := threading.Timer(PILOT_S, process.stop)).start()
        try:
            for k in chosen:
                begun = time.monotonic()
                try:
                    (answer,) = process.ask(function, [job.arguments[k]], job.files | own_theories().files)
                except ProcessDied as death:
                    answer = failure(str(death))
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
