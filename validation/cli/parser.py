"""The command line's options. Nothing but the standard library is imported here."""

import argparse
from dataclasses import fields
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ..compare.tolerances import Tolerances
from ..studies.catalogue import STUDIES, TRAININGS
from .decode import TOLERANCES, add_decode_options, add_stopping_options
from .fitting import add_fit_options, add_sensitivity_options
from .importing import add_import_options
from .measure import add_measure_options, add_pair, add_spikes_options
from .score import add_score_options
from .stimuli import add_files, add_stimuli_options, listed
from .sweep import add_sweep_options

DEFAULT_FOLDER = Path("spikemoments-results")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spikemoments",
        description="Does the moment theory of your spiking network hold? Predict, simulate in Brian2, and compare.",
        epilog="Exit codes: 0 done or pass, 1 fail, 2 bad input, 3 inconclusive, 70 crash, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"spikemoments {_version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        one.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
        one.add_argument("--quiet", action="store_true", help="show no progress")
        return one

    validate = command("validate", "check a theory against spikes, and write a report")
    validate.add_argument("models", nargs="*", type=Path, metavar="MODEL", help="model files; none: the built-in suite")
    _add_out(validate, DEFAULT_FOLDER)
    _add_theory(validate)
    _add_overrides(validate)
    _add_simulation(validate, "until the verdict is decided")
    add_stimuli_options(validate, simulates=True)
    add_spikes_options(validate)
    _add_tolerances(validate)

    predict = command("predict", "predict spike statistics and confidence by theory alone")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a model file")
    _add_out(predict, None)
    theory = _add_theory(predict)
    theory.add_argument("--seed", type=int, default=0, help="of the replay theory (default: 0)")
    _add_overrides(predict)
    theory.add_argument("--exact", action="store_true", help="solve `response` by the slow reference method")
    add_stimuli_options(predict, simulates=False)

    simulate = command("simulate", "measure spike statistics by simulation alone")
    simulate.add_argument("model", type=Path, metavar="MODEL", help="a model file")
    _add_out(simulate, None)
    _add_simulation(simulate, "until the rates' median standard error is under 1%%")
    _add_overrides(simulate)
    add_stimuli_options(simulate, simulates=True)

    decode = command("decode", "forecast the confidence of single trials, and check it on spikes")
    stop_early = command("stop-early", "choose the lead at which a classifier's trial may stop, and check it on spikes")
    for one, add_options in ((decode, add_decode_options), (stop_early, add_stopping_options)):
        one.add_argument("model", type=Path, metavar="MODEL", help="a model file")
        _add_out(one, DEFAULT_FOLDER)
        add_options(one)
        _add_cluster(one)
    _add_tolerances(decode, TOLERANCES)

    measure = command("measure", "measure the statistics of a spike file from any simulator")
    _add_out(measure, None)
    add_measure_options(measure)

    score = command("score", "measure the metacognition in any observer's table of trials")
    _add_out(score, None)
    add_score_options(score)

    study = command("study", "run a named experiment, and write a report")
    _add_name(study, STUDIES)
    _add_out(study, DEFAULT_FOLDER)
    study.add_argument("--full", action="store_true", help="more networks and trials")
    study.add_argument("--seed", type=int, default=0, help="default: 0")
    _add_cluster(study)
    _add_tasks(study).add_argument(
        "--network", type=Path, metavar="DIR", help="a folder that train wrote (default: the shipped network)"
    )

    train = command("train", "train a network, and write it as model.toml")
    _add_name(train, TRAININGS)
    _add_out(train, DEFAULT_FOLDER)
    train.add_argument("--seed", type=int, default=0, help="default: 0")
    train.add_argument("--n-neurons", type=int, metavar="N", help="default: 200 for a ring, 128 for the tasks")
    train.add_argument(
        "--recipe",
        type=str.lower,
        help="for a ring: holding (default) or published; for the tasks: spiking (default) or published",
    )
    train.add_argument(
        "--coupling", type=str.lower, help="for the tasks: how the covariance sets the noise: none, variance or full"
    )
    train.add_argument("--updates", type=int, metavar="N", help="default: 20000 for the tasks, 1200 for a classifier")
    _add_tasks(train)
    add_files(classifier := train.add_argument_group("classifier"))
    classifier.add_argument("--hidden", type=listed(int), metavar="A,B", help="the layers' sizes (default: 128,128)")
    classifier.add_argument("--tau-ms", type=float, metavar="X", help="of the synaptic currents (default: 2)")
    classifier.add_argument("--std", type=float, metavar="X", help="the background noise in mV/sqrt(ms) (default: 2)")
    classifier.add_argument("--penalty", type=float, metavar="X", help="on the squared weights (default: 0.02)")

    add_import_options(command("import", "make a model file of a Brian2 or NEST script, or of a trained classifier"))

    sweep = command("sweep", "run a parameter study, or resume it")
    _add_out(sweep, DEFAULT_FOLDER)
    add_sweep_options(sweep)
    _add_cluster(sweep)

    sensitivity = command("sensitivity", "find how each statistic changes with chosen parameters")
    _add_out(sensitivity, None)
    add_sensitivity_options(sensitivity)

    fit = command("fit", "find the parameters that give target statistics")
    _add_out(fit, DEFAULT_FOLDER)
    add_fit_options(fit)
    _add_workers(fit)

    export = command("export", "write a model as a plain Brian2 script, network.py, that runs alone")
    export.add_argument("model", type=Path, metavar="MODEL", help="a model file")
    export.add_argument("--out", type=Path, required=True, metavar="DIR", help="write the script there")

    report = command("report", "draw the figures and the report again from saved results")
    report.add_argument("folder", type=Path, metavar="DIR", help="a folder that --out wrote")
    report.add_argument("--out", type=Path, metavar="DIR", help="write there, and not in the same folder")
    return parser


def _version() -> str:
    try:
        return version("spikemoments")
    except PackageNotFoundError:
        return "(not installed)"


def _add_out(parser: argparse.ArgumentParser, default: Path | None) -> None:
    text = f"write the report, figures, JSON and arrays there (default: {default or 'write nothing'})"
    parser.add_argument("--out", type=Path, default=default, metavar="DIR", help=text)


def _add_theory(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("theory")
    text = "response, classic, variance, mean-field or replay (default: response, unless replay suits the model)"
    group.add_argument("--theory", type=str.lower, metavar="NAME", help=text)
    text = "how `response` treats recurrent noise: spectrum (default), rate, variance or none"
    group.add_argument("--recurrent-noise", type=str.lower, metavar="RULE", help=text)
    return group


def _add_overrides(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("in place of the model file's")
    text = "of several states, take the one that is reached from firing at R"
    group.add_argument("--start-rate-hz", type=float, metavar="R", help=text)
    add_pair(group, "counted from 0")


def _add_simulation(parser: argparse.ArgumentParser, goal: str) -> None:
    group = parser.add_argument_group("simulation")
    group.add_argument("--seed", type=int, default=0, help="default: 0")
    length = group.add_mutually_exclusive_group()
    length.add_argument("--duration-s", type=float, metavar="S", help=f"simulate S seconds (default: {goal})")
    length.add_argument("--max-duration-s", type=float, metavar="S", help="the budget in simulated seconds")
    group.add_argument("--dt-ms", type=float, metavar="MS", help="the time step (default: chosen from the model)")
    _add_workers(group)


def _add_workers(parser: Any) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help="processes; the spikes are the same (default: all cores)"
    )


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    _add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use this running Dask scheduler, not local processes")


def _add_tasks(parser: argparse.ArgumentParser) -> Any:
    def names(text: str) -> list[str]:
        return text.replace(",", " ").split()

    group = parser.add_argument_group("cognitive-tasks")
    group.add_argument("--tasks", type=names, metavar="A,B", help="such as go,decide-1 (default: all)")
    return group


def _add_name(parser: argparse.ArgumentParser, known: dict[str, str]) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description = "\n".join([f"{parser.description}\n", *(f"  {key:<17}{text}" for key, text in known.items())])
    parser.add_argument("name", type=str.lower, choices=known, metavar="NAME", help="one of the above")


def _add_tolerances(parser: argparse.ArgumentParser, only: tuple[str, ...] = ()) -> None:
    group = parser.add_argument_group("tolerances")
    for item in (item for item in fields(Tolerances) if not only or item.name in only):
        text = f"{item.metadata['meaning']} ({item.default:g})".replace("%", "%%")
        group.add_argument(f"--tolerance-{item.name.replace('_', '-')}", type=float, metavar="X", help=text)
