"""A Dask client: of a local cluster that only this machine can reach, or of the user's scheduler."""

import asyncio
import logging
import secrets
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import distributed

from ...sim.errors import InputError
from . import store, tasks

PATIENCE_S = 10.0
_LOOPBACK = "127.0.0.1"
_CLIENT = {
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.diagnostics.computations.nframes": 0,
}
_LOCAL = {
    "distributed.scheduler.worker-ttl": None,  # a laptop may sleep
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",  # these two would take 4% of a core, to watch an idle loop
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.low-level-log-length": 100,
}


class _WithoutHttp:
    """Dask serves HTTP even when it has no dashboard."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


_Scheduler = type("Scheduler", (_WithoutHttp, distributed.Scheduler), {})
_Worker = type("Worker", (_WithoutHttp, distributed.Worker), {})


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[tuple[Any, str]]:
    """A client, and the name of this run. On leaving, the processes that the run started are ended."""
    run = secrets.token_hex(8)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CLIENT))
        logger = logging.getLogger("distributed")  # what matters of its log is raised or recorded
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        if scheduler is None:
            client = distributed.Client(_local(stack, workers), set_as_default=False)
            stack.callback(client.close)
            stack.callback(tasks.end_run, run)
        else:
            client = _remote(scheduler)
            stack.callback(_leave, client, run)
            _require_same_software(client)
        yield client, run


def _local(stack: ExitStack, workers: int) -> Any:
    """Dask's own part is light, and runs in this process. Each of its threads drives a process (`tasks`)."""
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True))
    stack.enter_context(dask.config.set({**_LOCAL, "temporary-directory": scratch}))
    place = {"host": _LOOPBACK, "protocol": "tcp://", "dashboard": False}
    cluster = distributed.SpecCluster(
        scheduler={"cls": _Scheduler, "options": {**place, "port": 0}},
        workers={0: {"cls": _Worker, "options": {**place, "nthreads": workers, "memory_limit": 0}}},
        silence_logs=logging.CRITICAL + 1,
    )
    return stack.enter_context(cluster)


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
