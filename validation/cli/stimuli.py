"""`--stimuli` of `predict`, `simulate` and `validate`. Nothing but the standard library is imported until they run."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

_NEED_STIMULI = ("labels", "read_ms", "trials")
_FOREIGN = {
    "duration_s": "the length of a data set's run is set by --trials",
    "max_duration_s": "the length of a data set's run is set by --trials",
    "pair": "a data set has no spectra",
    "spikes": "a data set's trials are simulated",
}
_NOT_FROM_REST = {
    "recurrent_noise": "a trial from rest always treats recurrent noise in the same way",
    "start_rate_hz": "a trial starts at rest",
}


def listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """Return an argparse type that reads a list of numbers, separated by commas or spaces."""

    def numbers(text: str) -> list[Any]:
        try:
            return [kind(one) for one in text.replace(",", " ").split()]
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, such as 10,20,100") from None

    return numbers


def add_files(group: Any, required: bool = False) -> None:
    style = {"type": Path, "metavar": "FILE", "required": required}
    group.add_argument("--stimuli", help="a row of source rates in Hz for each stimulus", **style)
    group.add_argument("--labels", help="the readout row that each should choose, from 0", **style)


def add_stimuli_options(parser: argparse.ArgumentParser, simulates: bool) -> None:
    add_files(group := parser.add_argument_group("a data set"))
    text = "count from rest up to these times" + " (default: the window, and a half, a fifth and a tenth)" * simulates
    group.add_argument("--read-ms", type=listed(float), metavar="A,B", help=text)
    if simulates:
        group.add_argument("--trials", type=int, metavar="N", help="of each stimulus (default: 32, or 3,200 in all)")
    else:
        group.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use this running Dask scheduler, not local processes")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def stimuli_arguments(options: argparse.Namespace) -> dict[str, Any] | None:
    """Return the keyword arguments for `predict_stimuli` and its like, or None if `--stimuli` is not given.

    Options that need `--stimuli` are refused without it, and those that do not apply to a data set are refused with it.
    """
    from ...sim.errors import InputError

    given = {name: value for name, value in vars(options).items() if value is not None}
    if options.stimuli is None:
        for name in (*_NEED_STIMULI, *["workers", "scheduler"] * (options.command == "predict")):
            if name in given:
                raise InputError(f"{_flag(name)} describes a data set, so it needs --stimuli")
        return None
    foreign = _FOREIGN | ({} if options.command == "predict" else _NOT_FROM_REST)
    for name in foreign.keys() & given.keys():
        raise InputError(f"{_flag(name)} does not go with --stimuli: {foreign[name]}")
    if options.command == "predict":
        del given["seed"]  # only the replay theory uses a seed, and it takes no stimuli
    names = (
        "stimuli",
        *_NEED_STIMULI,
        "workers",
        "scheduler",
        "seed",
        "dt_ms",
        "theory",
        "recurrent_noise",
        "exact",
    )
    return {name: given[name] for name in names if name in given} | {
        "folder": options.out,
        "progress": not options.quiet,
    }
