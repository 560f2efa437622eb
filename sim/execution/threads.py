"""The executor on this machine."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Executor:
    """Runs tasks in threads. Each task drives a process through pipes, so no port is opened."""

    def __init__(self, n_threads: int) -> None:
        self._pool, self._n_threads = ThreadPoolExecutor(n_threads), n_threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def n_threads(self) -> int:
        """How many tasks can run at once."""
        return self._n_threads

    def share(self, value: T) -> T:
        """Return what to pass to tasks in place of a large `value` that they all need. In threads it is the value."""
        return value

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._pool.submit(task, *arguments)

    def result(self, future: Future[T]) -> T:
        return future.result()

    def on_every_machine(self, task: Callable[..., object], *arguments: Any) -> None:
        """Run a task that tidies up, once wherever tasks may have run."""
        task(*arguments)
