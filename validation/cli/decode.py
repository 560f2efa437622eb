"""The commands `decode` and `stop-early`. Nothing but the standard library is imported until they run."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .measure import add_spikes_options, reading_of
from .stimuli import add_files, listed

if TYPE_CHECKING:
    from ..storage.study import Study


_DECODING = ("prior", "evidence", "theory", "spikes", "trials", "opt_out", "fisher", "fisher_step")
_STOPPING = ("loss", "read_ms", "theory", "trials")
_RUNNING = ("seed", "dt_ms", "workers", "scheduler")
TOLERANCES = ("choice", "calibration", "auroc")
"""The fields of `Tolerances` that `decode` uses."""


def add_decode_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the stimuli", "With a protocol they are its conditions, so leave out --stimuli.")
    text = "a row for each: the rates of the sources in Hz, or without sources each neuron's mean input in mV/ms"
    group.add_argument("--stimuli", type=Path, metavar="FILE", help=text)
    group.add_argument("--labels", type=Path, required=True, metavar="FILE", help="the right answer to each, a number")
    group.add_argument("--prior", type=Path, metavar="FILE", help="how often each comes (default: all alike)")
    group.add_argument("--evidence", type=Path, metavar="FILE", help="the strength of each, for the figures")
    group = parser.add_argument_group("what to find")
    text = "the accuracy to reach by declining unsure trials (default: half as many errors)"
    group.add_argument("--opt-out", type=float, metavar="X", help=text)
    text = "take Fisher information between these two stimuli, from 0 (default: two that are near)"
    group.add_argument("--fisher", type=listed(int), metavar="I,J", help=text)
    group.add_argument("--fisher-step", type=float, metavar="X", help="how far apart those two are (default: 1)")
    _add_trials(parser, "of a stimulus, on average (default: 16,000 in all, or fewer in a large model)")
    add_spikes_options(parser, "one for each stimulus, or with a protocol those of all trials")


def add_stopping_options(parser: argparse.ArgumentParser) -> None:
    add_files(group := parser.add_argument_group("a data set"), required=True)
    group.add_argument("--loss", type=float, metavar="X", help="the accuracy that may be lost (default: 0.004)")
    text = "the times at which a trial may stop (default: 20, up to the window)"
    group.add_argument("--read-ms", type=listed(float), metavar="A,B", help=text)
    _add_trials(parser, "of each held-out stimulus (default: 32, or 3,200 in all)")


def _add_trials(parser: argparse.ArgumentParser, how_many: str) -> None:
    group = parser.add_argument_group("theory and simulation")
    group.add_argument("--theory", type=str.lower, metavar="NAME", help="response (default), classic or variance")
    group.add_argument("--trials", type=int, metavar="N", help=how_many)
    group.add_argument("--seed", type=int, default=0, help="default: 0")
    group.add_argument("--dt-ms", type=float, metavar="MS", help="the time step (default: chosen from the model)")


def _given(options: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    given = {name: value for name in (*names, *_RUNNING) if (value := getattr(options, name)) is not None}
    return given | {"progress": not options.quiet}


def run_decode(options: argparse.Namespace) -> "Study":
    from spikemoments import Tolerances, decode, load_model

    limits = {name: value for name in TOLERANCES if (value := getattr(options, f"tolerance_{name}")) is not None}
    settings = _given(options, _DECODING) | reading_of(options)
    return decode(
        load_model(options.model), options.stimuli, options.labels, tolerances=Tolerances(**limits), **settings
    )


def run_stop_early(options: Any) -> Any:
    from spikemoments import load_model, stop_early

    settings = _given(options, _STOPPING)
    return stop_early(load_model(options.model), options.stimuli, options.labels, folder=options.out, **settings)
