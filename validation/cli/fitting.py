"""The commands `fit` and `sensitivity`. Nothing but the standard library is imported until they run."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..fitting.results import Fit, Sensitivity


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a fit file, with model, [vary] and [targets]")
    parser.add_argument(
        "--check", action="store_true", help="simulate the fitted model, and compare it with the targets"
    )
    parser.epilog = "It writes the fitted model as model.toml, and exits with 1 if a target is missed."


def add_sensitivity_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file")
    parser.add_argument("keys", nargs="+", metavar="KEY", help="a parameter, such as projections.1.weight_mv")
    parser.add_argument("--theory", type=str.lower, metavar="NAME", help="default: the one that predict chooses")
    parser.add_argument(
        "--step", type=float, metavar="X", help="a share of each value (default: 0.01, or 0.04 if sampled)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of a theory that samples (default: 0)")


def run_fit(options: argparse.Namespace) -> "Fit":
    from ..fitting.fit import fit
    from ..fitting.fit_file import read_fit
    from ..output import require_no_foreign_model

    require_no_foreign_model(options.out)
    given = read_fit(options.file)
    if options.check:
        given["check"] = True
    return fit(**given, workers=options.workers, progress=not options.quiet)


def run_sensitivity(options: argparse.Namespace) -> "Sensitivity":
    from ...sim import load_model
    from ..fitting.sensitivity import sensitivity

    how = {name: getattr(options, name) for name in ("theory", "step", "seed")}
    return sensitivity(load_model(options.model), options.keys, **how, progress=not options.quiet)
