"""Runs the commands. Each reads its input, calls one Python function, and then writes and shows the result."""

import argparse
import json
import os
import shlex
import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spikemoments import validation

from ...sim import InputError, Model, export_brian2, load_model
from ...sim.errors import PredictionWarning
from ...sim.io.files import all_or_nothing
from ..progress import Progress
from ..storage.ownership import require_no_foreign_files
from .decode import run_decode, run_stop_early
from .fitting import run_fit, run_sensitivity
from .importing import run_import
from .imports import lasting_imports
from .measure import run_measure, validate_spikes
from .score import run_score
from .stimuli import stimuli_arguments
from .sweep import run_sweep

if TYPE_CHECKING:
    from ..storage.study import Study


_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
_TRAINING_OPTIONS = {
    "ring": {"n_neurons", "recipe"},
    "cognitive-tasks": {"n_neurons", "updates", "tasks", "recipe", "coupling"},
    "classifier": {"stimuli", "labels", "hidden", "updates", "tau_ms", "std", "penalty"},
}


def run(options: Any) -> int:
    if options.out is not None:
        _require_writable(options.out)
    if options.command in _WITHOUT_RESULT:
        return _WITHOUT_RESULT[options.command](options)
    if options.out is not None:
        require_no_foreign_files(options.out)
    try:
        result = _COMMANDS[options.command](options)
    except KeyboardInterrupt as interrupt:
        if options.command == "validate" and hasattr(interrupt, "result"):
            _deliver(interrupt.result, options)
            print("The same command resumes the run.", file=sys.stderr)
        raise
    _deliver(result, options)
    if options.command == "fit":
        return int(not result.reached or result.confirmed is False)
    if options.command != "validate":
        return 0
    return _EXIT_CODES[result.verdict if options.stimuli is None else result.findings["verdict"]]


def _deliver(result: Any, options: argparse.Namespace) -> None:
    from .terminal import show

    try:
        if options.out is not None:
            with Progress(not options.quiet).stage("writing the report"):
                validation.save_result(result, options.out)
    finally:  # a full disk must not cost the user the result
        show(result, options.json)
    _name_report(options)


def _name_report(options: argparse.Namespace) -> None:
    if options.out is not None:
        print(f"Report: {options.out / 'report.html'}", file=sys.stderr if options.json else sys.stdout)


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out {folder}: {nearest} is not a folder that can be written in")


def _simulation_settings(options: argparse.Namespace) -> dict[str, Any]:
    names = ("seed", "duration_s", "max_duration_s", "dt_ms", "workers", "scheduler")
    return {name: getattr(options, name) for name in names} | {"progress": not options.quiet}


def _model(path: Path, options: argparse.Namespace) -> Model:
    given = {"start_rate_hz": options.start_rate_hz, "measured_pair": options.pair}
    model, given = load_model(path), {name: value for name, value in given.items() if value is not None}
    return replace(model, **given) if given else model


def _predict(options: argparse.Namespace) -> Any:
    model = _model(options.model, options)
    if (arguments := stimuli_arguments(options)) is not None:
        return validation.predict_stimuli(model, **arguments)
    with lasting_imports():
        from spikemoments import moment_activation, predict

        moment_activation(1.0, 1.0)  # Numba imports much of itself as it loads the first kernel

    settings = {name: getattr(options, name) for name in ("recurrent_noise", "exact", "seed")}
    # The warning of an unstable state is silenced, since the printed summary reports it.
    with Progress(not options.quiet).predicting(), warnings.catch_warnings(action="ignore", category=PredictionWarning):
        return predict(model, options.theory, **settings)


def _simulate(options: argparse.Namespace) -> Any:
    model = _model(options.model, options)
    if (arguments := stimuli_arguments(options)) is not None:
        return validation.simulate_stimuli(model, **arguments)
    return validation.simulate(model, **_simulation_settings(options))


def _validate(options: argparse.Namespace) -> Any:
    models: dict[str, Model] = {}
    unique = len({path.stem for path in options.models}) == len(options.models)
    for path in options.models:
        models[path.stem if unique else str(path)] = _model(path, options)
    given = {
        key.removeprefix("tolerance_"): value for key, value in vars(options).items() if key.startswith("tolerance_")
    }
    settings: dict[str, Any] = _simulation_settings(options) | {
        "theory": options.theory,
        "recurrent_noise": options.recurrent_noise,
        "tolerances": validation.Tolerances(**{key: value for key, value in given.items() if value is not None}),
    }
    arguments = stimuli_arguments(options)
    if (checked := validate_spikes(options, models, settings)) is not None:
        return checked
    if arguments is not None:
        if len(models) != 1:
            raise InputError(f"--stimuli needs one MODEL, but there are {len(models)}")
        return validation.validate_stimuli(models.popitem()[1], tolerances=settings["tolerances"], **arguments)
    settings["folder"] = options.out
    if len(models) == 1:
        return validation.validate(models.popitem()[1], **settings)
    return validation.validate_all(models, **settings) if models else validation.validate_suite(**settings)


def _study(options: argparse.Namespace) -> Any:
    settings = {name: getattr(options, name) for name in ("seed", "full", "workers", "scheduler", "network", "tasks")}
    return validation.run_study(options.name, **settings, folder=options.out, progress=not options.quiet)


def _train(options: argparse.Namespace) -> "Study":
    names = {name for own in _TRAINING_OPTIONS.values() for name in own}
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if foreign := given.keys() - _TRAINING_OPTIONS[options.name]:
        raise InputError(f"--{min(foreign).replace('_', '-')} is not an option of train {options.name}")
    if options.name != "cognitive-tasks":  # that training can resume, and checks the folder itself
        _require_no_other_model(options, given)
    if options.name == "classifier":
        return validation.train_classifier(seed=options.seed, progress=not options.quiet, **given)
    if options.name == "cognitive-tasks":
        return validation.train_cognitive_tasks(options.out, seed=options.seed, progress=not options.quiet, **given)
    with Progress(not options.quiet).stage("training"):
        return validation.train_ring(seed=options.seed, **given)


def _require_no_other_model(options: argparse.Namespace, given: dict[str, Any]) -> None:
    """Refuse to train into a folder that already has a `model.toml`.

    A ring may be trained again with the same settings, since that gives the same model.
    """
    if not (path := options.out / "model.toml").exists():
        return
    wanted = {"n_neurons": 200, "recipe": "holding", "seed": options.seed} | given
    with suppress(InputError):
        earlier = validation.load_result(options.out)
        is_ring = options.name == getattr(earlier, "name", None) == "ring"
        if is_ring and wanted.items() <= earlier.settings.items() and earlier.model == load_model(path):
            return
    raise InputError(f"{path} holds another model; move it, or choose another folder")


def _export(options: argparse.Namespace) -> int:
    """Run `export`, and return the exit code. It writes a script and no result, so there is no report."""
    written = export_brian2(load_model(options.model), options.out)
    if options.json:
        print(json.dumps({"script": str(written[0]), "files": list(map(str, written))}))
    else:
        print(f"Wrote {' and '.join(map(str, written))}. It needs only Brian2: python {shlex.quote(str(written[0]))}")
    return 0


def _report(options: argparse.Namespace) -> int:
    from ..output import write_report
    from ..storage.result_file import load, save
    from .terminal import show

    saved = load(options.folder)
    options.out = options.out or options.folder
    require_no_foreign_files(options.out)
    with all_or_nothing():
        if options.out.resolve() != options.folder.resolve():
            save(saved, options.out)
        write_report(saved, options.out)
    show(saved.result, options.json, saved.versions)
    _name_report(options)
    return 0


_WITHOUT_RESULT = {"export": _export, "import": run_import, "report": _report}
_COMMANDS = {
    "predict": _predict,
    "simulate": _simulate,
    "validate": _validate,
    "study": _study,
    "train": _train,
    "decode": run_decode,
    "stop-early": run_stop_early,
    "measure": run_measure,
    "score": run_score,
    "sweep": run_sweep,
    "sensitivity": run_sensitivity,
    "fit": run_fit,
}
