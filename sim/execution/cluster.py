"""The executor on the user's Dask cluster."""

import asyncio
import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import distributed

from ..errors import InputError, SchedulerLost
from . import software
from .threads import Executor, T

PATIENCE_S = 10.0
_CLIENT = {
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.diagnostics.computations.nframes": 0,
}


class _Cluster(Executor):
    """An executor that runs tasks on a Dask cluster.

    Pass no dictionary or tuple as a task's argument. Dask would search through the one, and take the other for a task.
    """

    def __init__(self, client: Any) -> None:
        self._client, self._pool = client, client.get_executor(pure=False)

    def n_threads(self) -> int:
        with _noticing_loss():
            return sum(self._client.nthreads().values())

    def share(self, value: T) -> T:
        """Put `value` on the cluster, and return the handle that tasks take in its place.

        The value is made the result of a task, and is not scattered, so it survives the loss of its worker.
        """
        with _noticing_loss():
            return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        with _noticing_loss():
            return super().submit(task, *arguments)

    def result(self, future: Future[T]) -> T:
        with _noticing_loss():
            return future.result()

    def on_every_machine(self, task: Callable[..., object], *arguments: Any) -> None:
        with suppress(Exception):  # the scheduler may be gone, and idle processes end by themselves
            if self._client.status == "running":
                self._client.run(task, *arguments, on_error="ignore", callback_timeout=PATIENCE_S)


@contextmanager
def _noticing_loss() -> Iterator[None]:
    """Turn the errors that mean a lost connection to the scheduler into `SchedulerLost`."""
    try:
        yield
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        cause = str(error) or "it dropped the tasks"
        raise SchedulerLost(f"the scheduler was lost ({cause}); run the same command to resume") from None


@contextmanager
def connected(scheduler: str) -> Iterator[Executor]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CLIENT))
        logger = logging.getLogger("distributed")  # silenced, since what matters in its log is raised or recorded
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        client = _remote(scheduler)
        stack.callback(_leave, client)
        _require_same_software(client)
        yield _Cluster(client)


async def _greet(address: str) -> None:
    """Check that Dask answers at `address`. A client would wait for ever at a port that accepts it and stays silent."""
    security = distributed.Security().get_connection_args("client")
    comm = await asyncio.wait_for(distributed.comm.connect(address, PATIENCE_S, **security), 1.1 * PATIENCE_S)
    comm.abort()


def _remote(address: str) -> Any:
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("it is empty")
        distributed.comm.get_address_host_port(address, strict=False)
        with ThreadPoolExecutor(1) as pool:  # a notebook's own thread has a running loop
            pool.submit(asyncio.run, _greet(address.strip())).result()
        return distributed.Client(address.strip(), timeout=PATIENCE_S, set_as_default=False)
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"scheduler {address!r} is no address such as tcp://host:8786: {error}") from None
    except Exception as error:  # what answers may be anything but Dask
        cause = str(error.__cause__ or error).rpartition(">: ")[2]  # without the name of Dask's object
        raise InputError(
            f"the scheduler at {address} does not answer ({cause or f'silent for {PATIENCE_S:g} s'}); "
            "start it with `dask scheduler`, or leave out --scheduler to work on this machine"
        ) from None


def _require_same_software(client: Any) -> None:
    try:
        found = client.run(software.source_of_worker, on_error="return")
    except Exception as error:
        found = {"of this scheduler": error}
    for worker, one in found.items():
        if isinstance(one, Exception):
            raise InputError(f"the worker {worker} cannot run spikemoments ({one!r}); install it on every machine")
        if one != software.source_digest():
            raise InputError(f"the worker {worker} {software.OTHER_SOFTWARE}")


def _leave(client: Any) -> None:
    with suppress(Exception):  # the scheduler may be gone
        client.close(PATIENCE_S)
