"""The process that computes points, one after another, in a scratch folder that is its working directory.

It reads requests from standard input. When that closes, its parent is done or dead, so it ends at once.
"""

import os
import pickle
import pkgutil
import queue
import shutil
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

from ...sim.errors import InputError, SimulationError
from ..versions import current_versions
from . import own_theories
from .batches import BATCH_S

_VERSIONS = current_versions()
_IDLE_S = 120
"""The process ends after this idle time, since nothing else would end it on a cluster if the command is killed."""


def _end(folder: Path) -> NoReturn:
    import psutil  # type: ignore[import-untyped, unused-ignore]

    for child in psutil.Process().children(recursive=True):  # Brian2 and the compiler
        with suppress(psutil.Error):
            child.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _listen(source: IO[bytes], requests: queue.SimpleQueue[Any], folder: Path) -> None:
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(source))
    finally:
        _end(folder)


def _answer(function: str, arguments: dict[str, Any], files: dict[str, bytes]) -> dict[str, Any]:
    """Run one point, and return its values or its error, its time, its warnings, and whether to try it again."""
    values, error, passing, start = {}, None, False, time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        try:
            for name, data in files.items():
                Path(name).write_bytes(data)
            if own_theories.FILE_NAME in files:
                own_theories.register_packed(files[own_theories.FILE_NAME])
            call = pkgutil.resolve_name(function)
            start = time.perf_counter()
            found = call(**arguments).items()
            values = {str(name): one if isinstance(one, str | list) else float(one) for name, one in found}
        except Exception as cause:
            error = str(cause) if isinstance(cause, InputError) else f"{type(cause).__name__}: {cause}"
            passing = isinstance(cause, SimulationError)
    seconds, notices = time.perf_counter() - start, [str(one.message) for one in caught]
    return {"values": values, "error": error, "seconds": seconds, "notices": notices, "try_again": passing}


def _answers(function: str, points: list[dict[str, Any]], files: dict[str, bytes]) -> list[dict[str, Any]]:
    """Return the answers to a batch. One that takes far longer than planned is cut short, to store what is done."""
    answers: list[dict[str, Any]] = []
    deadline = time.monotonic() + 2 * BATCH_S
    for arguments in points:
        answers.append(_answer(function, arguments, {} if answers else files) | {"versions": _VERSIONS})
        if time.monotonic() > deadline:
            break
    return answers


def main() -> None:
    # The pipes get descriptors of their own, out of the reach of a point that prints.
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    folder = Path(sys.argv[1])
    os.chdir(folder)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(source, requests, folder), daemon=True).start()
    with suppress(queue.Empty, BrokenPipeError):
        while True:
            pickle.dump(_answers(*requests.get(timeout=_IDLE_S)), answers)
            answers.flush()
    _end(folder)


if __name__ == "__main__":
    main()
