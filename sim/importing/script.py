"""Imports from a user's script, which runs in a process of its own until the chosen call of its simulator."""

import ast
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import checks
from ..errors import InputError, SimulationError
from ..fast.processes import kill_with_children
from ..io import files
from .translation import Options, Translation

REQUEST, REACHED, ANSWER = "request", "reached", "answer"
"""The names of the files by which the two processes communicate, in a private folder."""
CALLS = {"brian2": ("run",), "nest": ("Simulate", "Run")}
_POLL_S = 0.05


class Request(NamedTuple):
    simulator: str
    script: Path
    arguments: Sequence[str]
    run: int
    """The call at which the script is stopped, counted from 1."""
    options: Options


def translate_script(request: Request, timeout_s: float) -> Translation:
    """Run the script in the working directory, and import its network. It has `timeout_s` to reach the chosen call."""
    checks.whole_number("--run", request.run, 1)
    timeout_s, further = checks.positive("--timeout-s", timeout_s), _note_on_other_runs(request)
    with tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True) as name:
        (folder := Path(name)).joinpath(REQUEST).write_bytes(pickle.dumps(request))
        with (folder / "log").open("w+", errors="replace") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.script_host", name],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"MPLBACKEND": "Agg", "PYNEST_QUIET": "1"},
                start_new_session=True,
            )
            try:
                _wait(process, folder, timeout_s, request)
            finally:
                kill_with_children(process)
            if not (folder / ANSWER).exists():
                log.seek(max(log.seek(0, os.SEEK_END) - 1500, 0))
                kind = SimulationError if (folder / REACHED).exists() else InputError
                raise kind(f"{request.script} ended with status {process.returncode}. {log.read().strip()}")
        answer = pickle.loads((folder / ANSWER).read_bytes())
    if isinstance(answer, str):
        raise InputError(f"{request.script}: {answer}")
    return answer._replace(notes=[*further, *answer.notes])


def _wait(process: subprocess.Popen[bytes], folder: Path, timeout_s: float, request: Request) -> None:
    deadline = time.monotonic() + timeout_s
    while process.poll() is None and not (folder / ANSWER).exists():
        if time.monotonic() > deadline and not (folder / REACHED).exists():
            raise InputError(
                f"{request.script} did not reach call {request.run} of {CALLS[request.simulator][0]} within "
                f"{timeout_s:g} s, and was stopped; if it needs longer, raise --timeout-s"
            )
        time.sleep(_POLL_S)


def _note_on_other_runs(request: Request) -> list[str]:
    """Return a note if the script may run a network more than once.

    The script is not run beyond the chosen call, where it would write its results, so this is read from its text.
    """
    files.require_file(request.script)
    try:
        tree = ast.parse(request.script.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {request.script}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{request.script} is not valid Python: {error}") from None
    names = CALLS[request.simulator]

    def lines_in(node: ast.AST) -> list[int]:
        calls = (one for one in ast.walk(node) if isinstance(one, ast.Call))
        return sorted(one.lineno for one in calls if ast.unparse(one.func).rpartition(".")[2] in names)

    repeats = any(lines_in(one) for one in ast.walk(tree) if isinstance(one, ast.For | ast.While | ast.FunctionDef))
    if len(lines := lines_in(tree)) < 2 and not repeats:
        return []
    return [
        f"This is the network at call {request.run} of {names[0]}. The script may make other calls (line "
        f"{', '.join(map(str, lines))}), and the first is often a warm-up; --run chooses among them."
    ]
