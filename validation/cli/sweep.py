"""The `sweep` command. Nothing but the standard library is imported until it runs."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .imports import lasting_imports

if TYPE_CHECKING:
    from ..sweeps.result import Cost, Sweep


def add_sweep_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a sweep file")
    parser.add_argument("--dry-run", action="store_true", help="check the file and estimate the cost; write nothing")


def run_sweep(options: argparse.Namespace) -> "Cost | Sweep":
    with lasting_imports():
        from ..studies.registry import POINTS
        from ..studies.sweeping import sweep
        from ..sweeps.sweeper import dry_run

    settings = {"folder": options.out, "workers": options.workers, "progress": not options.quiet}
    if not options.dry_run:
        return sweep(options.file, scheduler=options.scheduler, **settings)
    options.out = None
    return dry_run(options.file, POINTS, **settings)
