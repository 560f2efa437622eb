"""`measure`, and `validate --spikes`. Nothing but the standard library is imported until they run."""

import argparse
from pathlib import Path
from typing import Any


def add_measure_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spikes", type=Path, metavar="SPIKES", help="a spike file")


def add_spikes_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spikes", type=Path, metavar="FILE", help="check these spikes, and simulate nothing")


def run_measure(options: Any) -> Any:
    raise NotImplementedError


def validate_spikes(options: Any, models: dict[str, Any], settings: dict[str, Any]) -> Any:
    """None without `--spikes`."""
    return None
