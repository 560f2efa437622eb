"""Points -> outcomes, on a cluster. Each is stored as it comes, and none that is stored is run again."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from ...sim import checks
from ...sim.errors import SimulationError
from ...sim.processes import available_cores
from ..progress import Progress
from ..studies.result import Settings
from . import tasks
from .store import Finished, Outcome, Store, digest, software_digest, source_digest

__all__ = ["Job", "Outcome", "run_job", "run_study_points", "study_function"]

_FEWEST_QUEUED = 64
_LOOK_S = 5.0
_MOST_NOTICES = 3


class Job(NamedTuple):
    """`function`, as "module:name", is to be called with each of `arguments`, in a folder that holds `files`."""

    function: str
    arguments: Sequence[dict[str, Any]]
    labels: Sequence[dict[str, Any]]
    """What the store says of each point, for a reader."""
    files: dict[str, bytes]
    """By names that change with their content."""

    def keys(self) -> list[str]:
        return [digest([software_digest(), self.function, one]) for one in self.arguments]


def study_function(name: str) -> str:
    return f"{__package__.rpartition('.')[0]}.studies.{name.replace('-', '_')}:point"


def run_study_points(name: str, points: Sequence[dict[str, Any]], settings: Settings) -> list[Outcome]:
    """`point(**one)` of the study `name` for each of `points`, in their order."""
    job = Job(study_function(name), points, [{"study": name, **one} for one in points], {})
    return run_job(job, Store(settings.folder), settings.workers, settings.scheduler, settings.progress)[0]


def run_job(
    job: Job, store: Store, workers: int | None, scheduler: str | None, progress: Progress
) -> tuple[list[Outcome], int]:
    """The outcome of each point, and how many of them came from the store."""
    keys = job.keys()
    outcomes = {key: one.outcome for key, one in store.finished(set(keys)).items()}
    n_reused = sum(key in outcomes for key in keys)
    missing = {key: k for k, key in enumerate(keys) if key not in outcomes}
    if missing:
        from .cluster import connect

        workers = available_cores() if workers is None else checks.whole_number("workers", workers, 1)
        text = f"running {len(missing):,} points" + f" ({n_reused:,} more are stored)" * (n_reused > 0)
        notices: set[str] = set()
        with connect(scheduler, min(workers, len(missing))) as (client, run), closing(store):
            store.open()
            with progress.stage(text, len(missing)) as bar:
                for k, answer in _answers(client, run, job, list(missing.values()), progress):
                    outcomes[keys[k]] = outcome = Outcome(answer["values"], answer["error"])
                    store.add(keys[k], job.labels[k], Finished(outcome, answer["seconds"]))
                    bar.advance(bar.task_ids[0])
                    for notice in answer["notices"]:
                        if notice not in notices and len(notices) < _MOST_NOTICES:
                            notices.add(notice)
                            progress.notice(notice)
    return [outcomes[key] for key in keys], n_reused


def _answers(client: Any, run: str, job: Job, indices: list[int], progress: Progress) -> Iterator[tuple[int, Any]]:
    """As they come. Only a few points are with the scheduler at a time, so its memory does not grow with the job."""
    import distributed

    # As a task's result, and not scattered, the files outlive the worker that holds them.
    files = client.submit(dict, job.files, key=f"files-{run}") if job.files else {}
    common = {"function": job.function, "files": files, "run": run, "source": source_digest()}
    waiting, running, threads = iter(indices), dict[Any, int](), -1
    try:
        for turn in range(2**62):
            if turn % 100 == 0 or threads <= 0:
                before, threads = threads, sum(client.nthreads().values())
                if before and not threads:
                    progress.notice("The scheduler has no workers. Waiting for one: start it with `dask worker`.")
            room = max(_FEWEST_QUEUED, 4 * threads)
            if len(running) <= room // 2 and (more := list(islice(waiting, room - len(running)))):
                names = [f"point-{run}{k:024x}" for k in more]
                futures = client.map(tasks.run_point, [job.arguments[k] for k in more], key=names, **common)
                running.update(zip(futures, more, strict=True))
            if not running:
                return
            try:
                with client.as_current():
                    done = list(distributed.wait(list(running), _LOOK_S, "FIRST_COMPLETED").done)
            except TimeoutError:
                threads = -bool(threads)
                continue
            good = [future for future in done if future.status == "finished"]
            yield from zip(map(running.pop, good), client.gather(good), strict=True)
            for future in (future for future in done if future in running and future.status == "error"):
                yield running.pop(future), tasks.failure(f"{type(error := future.exception()).__name__}: {error}")
    except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
        raise SimulationError(f"the scheduler was lost ({error}); run the same command to resume") from None
