"""Runs a batch of points. Each thread of the local pool or of a Dask worker hands it to a process of its own.

So a point that crashes takes nothing else down, and it has one BLAS and Numba thread wherever it runs.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...sim.cache import cache_folder
from ...sim.execution.software import OTHER_SOFTWARE, source_digest

_ONE_THREAD = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def address_of(function: Callable[..., Any]) -> str:
    """Return the function as "module:name", so that only the point's process imports it, and not the Dask worker."""
    return f"{function.__module__}:{function.__qualname__}"


def failure(cause: str) -> dict[str, Any]:
    return {"values": {}, "error": cause, "seconds": 0.0, "notices": [], "try_again": True}


class ProcessDied(Exception):
    """The process that computes points has ended unexpectedly. The message says how."""


class PointProcess:
    """A process that runs the module `worker`. It avoids multiprocessing, which would run the user's script again."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._sent: set[str] = set()
        first = 0 if os.path.isdir(os.path.join(sys.path[0], "spikemoments")) else 1  # not the user's own modules
        environment = dict.fromkeys(_ONE_THREAD, "1") | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path[first:])),
            "SPIKEMOMENTS_CACHE": str(cache_folder()),
            "TMPDIR": self._folder.name,
        }
        self._process: Any = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=self._folder.name,
            env=os.environ | environment,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, function: str, points: list[dict[str, Any]], files: dict[str, bytes]) -> list[dict[str, Any]]:
        """Call "module:function" there with each of `points`, and with `files` in its working directory.

        A batch that proves slow ends early, with the answers of its first points.
        """
        new = {name: data for name, data in files.items() if name not in self._sent}
        self._sent.update(new)
        request = pickle.dumps((function, points, new))
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ProcessDied(self._last_words()) from None

    def _last_words(self) -> str:
        status, detail = self._process.wait(), ""
        with suppress(ValueError):  # closed meanwhile
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
            detail = self._log.read().decode(errors="replace").strip()
        how = (
            f"was ended by signal {-status} ({signal.strsignal(-status)})"
            if status < 0
            else f"ended with status {status}"
        )
        if status == -9:
            how += ", perhaps for want of memory"
        return f"its worker process {how}. {detail}".strip()

    def stop(self) -> None:
        """Stop the process, from any thread. It ends its children and itself."""
        with suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(3)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()
        self._log.close()
        self._folder.cleanup()


_lock = threading.Lock()
_processes: dict[tuple[str, int], PointProcess] = {}
"""The processes, by run and thread."""
_ended: set[str] = set()


@dataclass(frozen=True)
class Run:
    """What all batches of a job share."""

    name: str
    function: str
    files: dict[str, bytes]
    source: str = field(default_factory=source_digest)


def run_batch(packed: bytes, run: Run) -> bytes:
    """Run the pickled points, and return the pickled answers of all of them, or of the first few if they are slow.

    There are no answers if the process died during a batch of several points. A process may be killed through no fault
    of its point, so a point gets a second try.
    """
    points = pickle.loads(packed)
    try:
        answers = _ask(points, run)
    except ProcessDied as death:
        answers = [failure(str(death))] if len(points) == 1 else []
    for k, answer in enumerate(answers):
        if answer["try_again"]:
            try:
                (answers[k],) = _ask([points[k]], run)
            except ProcessDied as death:
                answers[k] = failure(str(death))
    return pickle.dumps(answers)


def _ask(points: list[dict[str, Any]], run: Run) -> list[Any]:
    """Ask this thread's process, which is started if there is none."""
    if run.source != source_digest():
        return [failure(f"its worker {OTHER_SOFTWARE}")] * len(points)
    with _lock:
        if run.name in _ended:
            return [failure("the run has ended")] * len(points)
        place = (run.name, threading.get_ident())
        for dead in [other for other, process in _processes.items() if other[1] == place[1] and not process.alive]:
            _processes.pop(dead).close()
        if place not in _processes:
            _processes[place] = PointProcess()
        process = _processes[place]
    return process.ask(run.function, points, run.files)


def end_run(run: str) -> None:
    with _lock:
        _ended.add(run)
        ours = [_processes.pop(place) for place in list(_processes) if place[0] == run]
    for process in ours:
        process.stop()
    for process in ours:
        process.close()
