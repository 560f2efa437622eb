"""Where batches of points run: the interface, and the pool of processes on this machine."""

import secrets
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, Protocol

from . import tasks


class Workers(Protocol):
    """Runs `tasks.run_batch` on packed batches of one job."""

    def n_threads(self) -> int:
        """How many batches can run at once."""

    def send(self, batches: list[bytes]) -> list[Any]:
        """Start the batches, and return a future for each."""

    def collect(self, futures: list[Any]) -> list[tuple[Any, bytes | BaseException]]:
        """Wait a moment, and return the futures that are done, each with its packed answers or its error."""


class _Pool:
    """Each thread drives one process through pipes, so no port is opened that another user could reach."""

    def __init__(self, threads: ThreadPoolExecutor, size: int, common: dict[str, Any]) -> None:
        self._threads, self._size, self._common = threads, size, common

    def n_threads(self) -> int:
        return self._size

    def send(self, batches: list[bytes]) -> list[Future[bytes]]:
        return [self._threads.submit(tasks.run_batch, batch, **self._common) for batch in batches]

    def collect(self, futures: list[Future[bytes]]) -> list[tuple[Any, bytes | BaseException]]:
        done, _ = wait(futures, tasks.POLL_S, FIRST_COMPLETED)
        return [(future, future.exception() or future.result()) for future in futures if future in done]


@contextmanager
def local_workers(size: int, function: str, files: dict[str, bytes]) -> Iterator[Workers]:
    """On leaving, the batches that wait are dropped and the processes are ended."""
    run, threads = secrets.token_hex(8), ThreadPoolExecutor(size)
    try:
        yield _Pool(threads, size, tasks.common_arguments(function, files, run))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        tasks.end_run(run)
        threads.shutdown()
