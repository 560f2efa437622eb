"""The `spikemoments` command. Heavy libraries are imported by the command that needs them."""

import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

from .imports import lasting_imports
from .parser import build_parser

BAD_INPUT, CRASH, INTERRUPTED, BROKEN_PIPE = 2, 70, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are stopped too
    try:
        return _run(options)
    except KeyboardInterrupt:
        print("spikemoments: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except Exception:  # Python's own exit code, 1, would read as the verdict "fail"
        traceback.print_exc()
        return CRASH
    finally:
        signal.signal(signal.SIGTERM, before)


def _run(options: object) -> int:
    with lasting_imports():
        from ...sim.errors import FileNote, InputError, SimulationError
        from . import commands

    def show(message: object, category: type, *place: Any) -> None:
        if category is FileNote:
            print(f"Note: {message}", file=sys.stderr)
        else:
            show_warning(message, category, *place)  # type: ignore[arg-type]

    try:
        with lasting_imports(beside_work=True), warnings.catch_warnings():
            show_warning, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
            return commands.run(options)
    except (InputError, SimulationError) as error:
        print(f"spikemoments: error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else CRASH
