"""Batches of points on the user's Dask cluster."""

import asyncio
import logging
import pickle
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

import dask
import distributed
from distributed.client import CancelledError, ClosedClientError

from ...sim.errors import InputError, SimulationError
from . import store, tasks
from .pool import Workers

PATIENCE_S = 10.0
_CLIENT = {
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.diagnostics.computations.nframes": 0,
}


class _Cluster:
    """Arguments and answers go as bytes: Dask would search a dictionary, and take a tuple for a task."""

    def __init__(self, client: Any, run: str, function: str, files: dict[str, bytes]) -> None:
        self._client, self._run, self._serials = client, run, count()
        with _noticing_loss():
            # As a task's result, and not scattered, the files outlive the worker that holds them.
            sent = client.submit(pickle.loads, pickle.dumps(files), key=f"files-{run}") if files else {}
        self._common = tasks.common_arguments(function, sent, run)

    def n_threads(self) -> int:
        with _noticing_loss():
            return sum(self._client.nthreads().values())

    def send(self, batches: list[bytes]) -> list[Any]:
        names = [f"points-{self._run}{next(self._serials):016x}" for _ in batches]
        with _noticing_loss():
            return self._client.map(tasks.run_batch, batches, key=names, **self._common)

    def collect(self, futures: list[Any]) -> list[tuple[Any, bytes | BaseException]]:
        time.sleep(tasks.POLL_S)
        with _noticing_loss():
            good = [future for future in futures if future.status == "finished"]
            if not good and any(future.cancelled() for future in futures):
                raise CancelledError("it dropped the points")
            failed = [(future, future.exception()) for future in futures if future.status == "error"]
            return [*zip(good, self._client.gather(good) if good else (), strict=True), *failed]


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError, ClosedClientError) as error:
        raise SimulationError(f"the scheduler was lost ({error}); run the same command to resume") from None


@contextmanager
def cluster_workers(scheduler: str, function: str, files: dict[str, bytes]) -> Iterator[Workers]:
    """On leaving, the processes that the run started on the workers are ended."""
    run = secrets.token_hex(8)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CLIENT))
        logger = logging.getLogger("distributed")  # what matters of its log is raised or recorded
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        client = _remote(scheduler)
        stack.callback(_leave, client, run)
        _require_same_software(client)
        yield _Cluster(client, run, function, files)


async def _greet(address: str) -> None:
    """A client would wait for ever at a port that accepts it and then says nothing."""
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
        found = client.run(tasks.source_of_worker, on_error="return")
    except Exception as error:
        found = {"of this scheduler": error}
    for worker, one in found.items():
        if isinstance(one, Exception):
            raise InputError(f"the worker {worker} cannot run spikemoments ({one!r}); install it on every machine")
        if one != store.source_digest():
            raise InputError(f"the worker {worker} {tasks.OTHER_SOFTWARE}")


def _leave(client: Any, run: str) -> None:
    with suppress(Exception):  # the scheduler may be gone, and idle processes end by themselves
        if client.status == "running":
            client.run(tasks.end_run, run, on_error="ignore", callback_timeout=PATIENCE_S)
    with suppress(Exception):
        client.close(PATIENCE_S)
