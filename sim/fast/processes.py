"""Child processes that fail loudly and do not outlive an interrupt."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from ..errors import SimulationError
from .plan import Structure


def worker_command(structure: Structure) -> list[str]:
    return [sys.executable, "-m", f"{__package__}.worker", json.dumps(asdict(structure))]


def kill_with_children(process: subprocess.Popen[bytes]) -> None:
    """Kill a process that was started in a session of its own, with all that it started, and wait for its end."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()


class Processes:
    """Runs commands from any thread, in a private folder, until `close` kills those still running."""

    def __init__(self) -> None:
        # In the user's folder Python would import their modules, and Brian2 would read their preferences.
        self._folder = tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True)
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._closed = False
        first = 0 if os.path.isdir(os.path.join(sys.path[0], "spikemoments")) else 1
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path[first:])
        self._environment = {**os.environ, "PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}

    def run(self, what: str, command: Sequence[str], data: bytes = b"") -> bytes:
        pipe = subprocess.PIPE
        with self._lock:
            if self._closed:
                raise SimulationError(f"{what} was cancelled")
            try:
                process = subprocess.Popen(
                    command,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    cwd=self._folder.name,
                    env=self._environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise SimulationError(f"{what} did not start: {error}") from None
            self._running.add(process)
        output, errors = process.communicate(data)
        with self._lock:
            self._running.discard(process)
        if process.returncode != 0:
            detail = errors.decode(errors="replace").strip()[-1500:]
            raise SimulationError(f"{what} ended with status {process.returncode}. {detail}".strip())
        return output

    def close(self) -> None:
        with self._lock:
            self._closed = True
            running = list(self._running)
        for process in running:
            kill_with_children(process)
        self._folder.cleanup()
