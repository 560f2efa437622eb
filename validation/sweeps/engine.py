"""Runs points in a pool or on a cluster. Each outcome is stored as it comes, and no stored point is run again."""

import math
import pickle
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack
from typing import Any, NamedTuple

from ...sim import checks
from ...sim.errors import SchedulerLost
from ...sim.execution import Executor, available_cores, executor_for
from ..progress import Progress
from . import tasks
from .batches import Batches
from .own_theories import own_theories
from .store import Finished, Outcome, Store, digest, software_digest

PointFunction = Callable[..., Mapping[str, Any]]

_FEWEST_QUEUED = 32
_COUNT_S = 5.0
_MOST_NOTICES = 3


class Job(NamedTuple):
    """The work of a sweep: `function` is called with each of `arguments`, in a folder that holds `files`."""

    tag: str
    """What stands for the function in the keys of stored points: "model", or a study's name."""
    function: PointFunction
    """The function that computes one point. A worker imports it by its module and name."""
    arguments: Sequence[dict[str, Any]]
    labels: Sequence[dict[str, Any]]
    """A description of each point, which the store keeps for people to read."""
    files: dict[str, bytes]
    """The files' contents, by names that change with their content."""

    def keys(self) -> list[str]:
        """Return the key under which each point is stored: a digest of its arguments and of the software."""
        own = own_theories().digests
        return [digest([software_digest(), self.tag, one, *own]) for one in self.arguments]


def run_job(
    job: Job, store: Store, workers: int | None, scheduler: str | None, progress: Progress
) -> tuple[list[Outcome], int]:
    """Run the points that are not stored. Return every point's outcome, and how many came from the store."""
    keys = job.keys()
    outcomes = {key: one.outcome for key, one in store.finished(set(keys)).items()}
    n_reused = sum(key in outcomes for key in keys)
    missing = {key: k for k, key in enumerate(keys) if key not in outcomes}
    if missing:
        workers = available_cores() if workers is None else checks.whole_number("workers", workers, 1)
        text = f"running {len(missing):,} points"
        if n_reused:
            text += f" ({n_reused:,} more are stored)"
        notices: set[str] = set()
        run = tasks.Run(secrets.token_hex(8), tasks.address_of(job.function), job.files | own_theories().files)
        with executor_for(min(workers, len(missing)), scheduler) as executor, ExitStack() as stack:
            stack.callback(executor.on_every_machine, tasks.end_run, run.name)
            stack.callback(store.close)
            store.open()
            with progress.stage(text, len(missing)) as bar:
                for k, answer in _answers(executor, executor.share(run), job, list(missing.values()), progress):
                    outcomes[keys[k]] = outcome = Outcome(answer["values"], answer["error"], answer.get("versions"))
                    store.add(keys[k], job.labels[k], Finished(outcome, answer["seconds"]))
                    bar.advance(bar.task_ids[0])
                    for notice in answer["notices"]:
                        if notice not in notices and len(notices) < _MOST_NOTICES:
                            notices.add(notice)
                            progress.notice(notice)
    return [outcomes[key] for key in keys], n_reused


def _answers(
    executor: Executor, run: tasks.Run, job: Job, indices: list[int], progress: Progress
) -> Iterator[tuple[int, Any]]:
    """Yield each point's index and answer as it comes. Few batches are queued at once, so memory stays bounded."""
    waiting, running, threads, counted = Batches(indices), dict[Any, list[int]](), 1, -math.inf
    while True:
        if time.monotonic() - counted > _COUNT_S:
            before, threads, counted = threads, executor.n_threads(), time.monotonic()
            if before and not threads:
                progress.notice("The scheduler has no workers. Waiting for one: start it with `dask worker`.")
        room = max(_FEWEST_QUEUED, 4 * threads)
        if len(running) <= room // 2 and (more := waiting.take(room - len(running), threads)):
            for batch in more:
                running[executor.submit(tasks.run_batch, pickle.dumps([job.arguments[k] for k in batch]), run)] = batch
        if not running:
            return
        done, _ = wait(running, _COUNT_S, FIRST_COMPLETED)
        for future in [future for future in running if future in done]:
            batch = running.pop(future)
            try:
                answers = pickle.loads(executor.result(future))
            except SchedulerLost:
                raise
            except Exception as error:  # such as the loss of the Dask worker
                answers = [tasks.failure(f"{type(error).__name__}: {error}")] if len(batch) == 1 else []
            if answers:
                waiting.put_back(batch[len(answers) :])
            else:
                waiting.separate(batch)
            for k, answer in zip(batch, answers, strict=False):
                waiting.note_time(answer["seconds"])
                yield k, answer
