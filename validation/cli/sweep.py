"""The `sweep` command. Nothing but the standard library is imported until it runs."""

import argparse
from pathlib import Path
from typing import Any


def add_sweep_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a sweep file")


def run_sweep(options: Any) -> Any:
    raise NotImplementedError
