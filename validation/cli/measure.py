"""`measure`, and `validate --spikes`. Nothing but the standard library is imported until they run."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .stimuli import listed

if TYPE_CHECKING:
    from ..compare.validation import Validation
    from ..recordings.measure import SpikeStatistics


_READING = ("duration_ms", "start_ms", "neurons", "time_unit", "step_ms", "columns", "as_trials")
_SIMULATION = ("seed", "duration_s", "max_duration_s", "dt_ms", "workers", "scheduler")
_FILES = "CSV, .npz, SONATA, NWB, NetPyNE's JSON, pynapple's file, Kilosort's folder, or NEST's folder or files"
_MOST_IDS = 1_000_000


def add_measure_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spikes", nargs="+", type=Path, metavar="SPIKES", help=_FILES)
    parser.add_argument("--window-ms", type=float, required=True, metavar="W", help="the counting window")
    add_pair(parser, "by their ids")
    _add_reading(parser.add_argument_group("recording"))


def add_pair(group: Any, counting: str) -> None:
    text = f"give the spectra and cross-correlogram of these two neurons, {counting}"
    group.add_argument("--pair", type=listed(int), metavar="I,J", help=text)


def add_spikes_options(parser: argparse.ArgumentParser, which: str = "") -> None:
    group = parser.add_argument_group("recorded spikes, in place of a simulation")
    group.add_argument("--spikes", nargs="+", type=Path, metavar="FILE", help=f"{which}: {_FILES}" if which else _FILES)
    group.add_argument("--first-id", type=int, metavar="ID", help="the files' id of the model's first neuron (NEST: 1)")
    _add_reading(group)


def _add_reading(group: Any) -> None:
    group.add_argument(
        "--duration-ms", type=float, metavar="D", help="each trial runs from 0 to D (default: to the last spike)"
    )
    group.add_argument("--start-ms", type=float, metavar="S", help="count from S on, after a transient (default: 0)")
    group.add_argument("--neurons", type=_ids, metavar="IDS", help="take these, silent or not, such as 1-50,60")
    group.add_argument("--time-unit", type=str.lower, choices=("ms", "s", "us"), help="where no header says")
    group.add_argument("--step-ms", type=float, metavar="MS", help="the times count steps of this length")
    group.add_argument("--columns", metavar="NAMES", help="in place of a header, such as trial,neuron,time_ms")
    group.add_argument(
        "--as-trials", action="store_true", default=None, help="each file is a trial, not a thread of one run"
    )


def _ids(text: str) -> list[int]:
    runs = [re.fullmatch(r"\s*(\d+)(?:\s*(?:-|\.\.)\s*(\d+))?\s*", part) for part in text.split(",")]
    ends = [(int(run[1]), int(run[2] or run[1])) for run in runs if run]
    if len(ends) < len(runs) or any(high < low for low, high in ends):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of ids and rising ranges, such as 1-50,60")
    if sum(high - low + 1 for low, high in ends) > _MOST_IDS:
        raise argparse.ArgumentTypeError(f"the limit is {_MOST_IDS:,} neurons")
    return [one for low, high in ends for one in range(low, high + 1)]


def _given(options: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def run_measure(options: argparse.Namespace) -> "SpikeStatistics | None":
    from ..recordings.measure import measure

    return measure(
        options.spikes, options.window_ms, progress=not options.quiet, **_given(options, (*_READING, "pair"))
    )


def reading_of(options: argparse.Namespace) -> dict[str, Any]:
    """Return the given options that say how to read the files of `--spikes`.

    These options are refused without `--spikes`, and the options of a simulation are refused with it.
    """
    from ...sim.errors import InputError

    reading = _given(options, (*_READING, "first_id"))
    if options.spikes is None and reading:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} describes recorded spikes, so it needs --spikes")
    for name in () if options.spikes is None else _SIMULATION:
        if (value := getattr(options, name, None)) is not None and (name, value) != ("seed", 0):  # the default
            advice = "; the length of a recording is --duration-ms" if "duration" in name else ""
            raise InputError(f"--{name.replace('_', '-')} is for a simulation, and --spikes runs none{advice}")
    return reading


def validate_spikes(
    options: argparse.Namespace, models: dict[str, Any], settings: dict[str, Any]
) -> "Validation | None":
    """Validate on the files of `--spikes`, or return None if there are none."""
    from ...sim.errors import InputError

    reading = reading_of(options)
    if options.spikes is None:
        return None
    if len(models) != 1:
        raise InputError(f"--spikes needs one MODEL, named before it, but there are {len(models)}")
    from ..recordings.validator import validate_recorded

    shared = {name: value for name, value in settings.items() if name not in _SIMULATION}
    return validate_recorded(models.popitem()[1], options.spikes, **shared, **reading)
