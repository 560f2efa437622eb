"""Reads a sweep file as its points, and the job that computes them. docs/sweeps.md describes the format."""

import inspect
import os
import random
import tempfile
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from ...mnn.registry import THEORIES, options_of, theory_for
from ...mnn.response.theory import RULES
from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import files, schema
from ...sim.io.archive import require_version
from ...sim.io.dotted_keys import in_lower_case, with_fields
from ...sim.io.model_file import model_from, save_model
from ...sim.model import Model
from ..compare.sampling import Sampler
from ..compare.tolerances import Tolerances
from . import model_point
from .derived import Derived
from .design import Design, design_from
from .documents import ArrayFiles, map_file_names, path_in, read_document, without_digests
from .engine import Job, PointFunction
from .spot_checks import chosen_points
from .store import digest, software_digest

FORMAT_VERSION = 1

_KEYS = ("format_version", "model", "study", "seeds", "grid", "sample", "samples", "sample_seed")
_MODEL_KEYS = ("run", "theory", "recurrent_noise", "simulation", "tolerances", "derived", "check")
_RUNS = ("theory", "simulation", "both")
_SIMULATION_KEYS = ("duration_s", "max_duration_s", "dt_ms")
_DEFAULT_DURATION_S = 100.0
_MOST_TRIED = 100


class SweepPlan(NamedTuple):
    design: Design
    job: Job
    settings: dict[str, Any]
    sources: tuple[str, ...]
    """The sources of the measures: the theories' names, and "simulation" if one is run. A study has none."""
    origin: dict[str, str]
    text: str = ""
    name: str = "sweep"


SweepSource = str | os.PathLike[str] | Mapping[str, Any]


def read_sweep(source: SweepSource, studies: Mapping[str, PointFunction]) -> SweepPlan:
    """Read a sweep file, or a dictionary of the same form, and return its plan.

    Whatever would spoil all the points is refused here. What spoils only some makes those points fail when they run.
    `studies` has the point function of each study that the file may name.
    """
    if isinstance(source, Mapping):
        return _of_dictionary(source, studies)
    document = read_document(path := Path(source))
    with checks.prefixed(f"{path}: "):
        if document.keys() & {"synapses", "populations"}:
            raise InputError(f'this is a model file; a sweep file names one, as in model = "{path.name}"')
        return _plan(document, path.parent, path.parent, studies)._replace(name=path.stem, text=files.read_text(path))


def _of_dictionary(given: Mapping[str, Any], studies: Mapping[str, PointFunction]) -> SweepPlan:
    """Return the plan of a sweep that is given as a dictionary. Its paths are relative to the working directory.

    The dictionary is first written as TOML, so that it is read exactly as a sweep file is.
    """
    with tempfile.TemporaryDirectory(prefix="spikemoments-") as saved:
        if is_object := isinstance(model := given.get("model"), Model):
            save_model(model, Path(saved, "model.toml"))
        try:
            text = tomli_w.dumps(_as_toml({**given, "model": "model.toml"} if is_object else given))
        except TypeError as error:
            raise InputError(
                f"a sweep's dictionary must hold numbers, texts, lists and dictionaries: {error}"
            ) from None
        document = in_lower_case(tomllib.loads(text))
        return _plan(document, Path(), Path(saved) if is_object else Path(), studies)._replace(text=text)


def _as_toml(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_toml(one) for key, one in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_as_toml, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):  # a quantity with a unit is neither
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _plan(
    document: dict[str, Any], folder: Path, model_folder: Path, studies: Mapping[str, PointFunction]
) -> SweepPlan:
    require_version(document.get("format_version", 1), FORMAT_VERSION)
    for key in document:
        checks.require_known("key", key, _KEYS + _MODEL_KEYS)
    if ("model" in document) == ("study" in document):
        raise InputError('give either model = "FILE" or study = "NAME", at the top of the file')
    if "study" in document:
        plan = _study_plan(document, design_from(document), studies)
    else:
        plan = _model_plan(document, design_from(document), folder, model_folder)
    return plan._replace(origin={"the sweep file": digest(document), **plan.origin, "the software": software_digest()})


def _word(key: str, value: Any, known: tuple[str, ...]) -> str:
    checks.require_known(key, word := str(value).strip().lower(), known)
    return word


def _table(document: dict[str, Any], name: str, known: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table := document.get(name, {}), dict):
        advice = '; to simulate, write run = "both"' if name == "simulation" else ""
        raise InputError(f"{name} must be a [section]{advice}")
    return schema.settings(table, name, known)


def _study_plan(document: dict[str, Any], design: Design, studies: Mapping[str, PointFunction]) -> SweepPlan:
    name = _word("study", document["study"], tuple(studies))
    for key in document.keys() & _MODEL_KEYS:
        raise InputError(f"{key} applies to a model; a study's fields all stand under [grid] or [sample]")
    parameters = inspect.signature(studies[name]).parameters
    for key, values in design.fields.items():
        checks.require_known(f"field of the study {name}:", key, (one for one in parameters if one != "seed"))
        default = parameters[key].default
        for value in values:
            if default is not None and isinstance(value, str) != isinstance(default, str):
                raise InputError(f"{key} has the value {value!r}, but takes values such as {default!r}")
    points = design.points()
    return SweepPlan(design, Job(name, studies[name], points, points, {}), {"study": name}, (), {})


def _any_takes(theories: list[str], option: str) -> bool:
    return any(option in options_of(THEORIES[name]) for name in theories)


def _model_settings(document: dict[str, Any], default_theory: str) -> dict[str, Any]:
    """The keywords of `model_point.point` that all points share."""
    run = _word("run", document.get("run", "theory"), _RUNS)
    if "check" in document and run == "simulation":
        raise InputError('check chooses where a theory meets spikes, so it has no use with run = "simulation"')
    run = "both" if "check" in document else run
    unused = {"theory": ("simulation", "tolerances"), "simulation": ("theory", "recurrent_noise", "tolerances")}
    for key in (key for key in unused.get(run, ()) if key in document):
        raise InputError(f'{key} has no use with run = "{run}"; remove it, or write run = "both"')
    named = document.get("theory", default_theory)
    theories = list(
        dict.fromkeys(_word("theory", one, tuple(THEORIES)) for one in (named if isinstance(named, list) else [named]))
    )
    if not theories:
        raise InputError(f"theory is empty; choose from {', '.join(THEORIES)}")
    settings: dict[str, Any] = {"theories": [] if run == "simulation" else theories}
    if "recurrent_noise" in document:
        settings["recurrent_noise"] = _word("recurrent_noise", document["recurrent_noise"], tuple(RULES))
        if not _any_takes(theories, "recurrent_noise"):
            raise InputError("recurrent_noise is an option of the response theory, which is not run")
    if run != "theory":
        given = _table(document, "simulation", _SIMULATION_KEYS)
        simulation = {key: checks.positive(f"simulation.{key}", value) for key, value in given.items()}
        if "max_duration_s" in simulation and (run == "simulation" or "duration_s" in simulation):
            raise InputError(
                'simulation.max_duration_s is the budget for a verdict: it needs run = "both", and no duration_s'
            )
        settings["simulation"] = simulation if run == "both" else {"duration_s": _DEFAULT_DURATION_S} | simulation
    if run == "both":
        settings["tolerances"] = _table(document, "tolerances", tuple(item.name for item in fields(Tolerances)))
        Tolerances(**settings["tolerances"])
    return settings


def _model_plan(document: dict[str, Any], design: Design, folder: Path, model_folder: Path) -> SweepPlan:
    if not isinstance(document["model"], str):
        raise InputError('model must name a model file, as in model = "net.toml"')
    array_files, derived = ArrayFiles(), Derived(document.get("derived", {}), design)
    for key in design.fields.keys() & {*_KEYS, *_MODEL_KEYS}:
        raise InputError(f"{key} is no field of the model; write it at the top of the file, above every [section]")
    model_path = path_in(model_folder, document["model"])
    written = read_document(model_path)
    base = map_file_names(written, partial(array_files.pack, model_path.parent))
    settings = _model_settings(document, "" if "theory" in document else _suited_theory(written, model_path.parent))

    points = design.points()
    are_simulated = chosen_points(document["check"], points) if "check" in document else [True] * len(points)
    of_theory = {key: one for key, one in settings.items() if key not in ("simulation", "tolerances")}
    of_both: dict[str, Any] = settings | ({"only_if_doubted": True} if isinstance(document.get("check"), str) else {})

    def arguments(point: dict[str, Any], is_simulated: bool) -> dict[str, Any]:
        given = derived.fields_at({key: value for key, value in point.items() if key != "seed"})
        model = _seeded(with_fields(base, map_file_names(given, partial(array_files.pack, folder))), point["seed"])
        own = of_both if is_simulated else of_theory
        is_random = "simulation" in own or _any_takes(own["theories"], "seed")
        return {"document": model, **own, **({"seed": point["seed"]} if is_random else {})}

    job = Job("model", model_point.point, list(map(arguments, points, are_simulated)), points, array_files.files)
    _require_a_good_point(job)
    return SweepPlan(
        design,
        job,
        {"model": document["model"], **settings, **{key: document[key] for key in document.keys() & {"check"}}},
        (*settings["theories"], "simulation") if "simulation" in settings else tuple(settings["theories"]),
        {"the model file": digest(written), **array_files.digests},
    )


def _suited_theory(document: dict[str, Any], folder: Path) -> str:
    """Return the name of the theory that suits the model file.

    A model file that is incomplete without the sweep's fields gets the default theory.
    """
    with suppress(InputError):
        if "populations" in document:
            return theory_for(model_from(document, folder)).name
    return next(iter(THEORIES))


def _seeded(model: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return the model with the point's `seed` as that of its wiring, unless the wiring has a seed of its own."""
    if "seed" in model:
        return model
    if "projections" in model:
        return model | {"seed": seed}
    synapses = model.get("synapses")
    if isinstance(synapses, dict) and isinstance(table := synapses.get("weights"), dict) and "seed" not in table:
        return with_fields(model, {"synapses.weights.seed": seed})
    return model


def _require_a_good_point(job: Job) -> None:
    """Refuse a sweep if none of a sample of its points can run.

    This is also how a misspelt field is found, since only the model's own reader knows which fields exist.
    """
    tried = [0, *random.Random(0).sample(range(1, n := len(job.arguments)), min(n, _MOST_TRIED) - 1)]
    causes = []
    with tempfile.TemporaryDirectory(prefix="spikemoments-") as folder:
        for name, data in job.files.items():
            Path(folder, name).write_bytes(data)
        for one in (job.arguments[k] for k in tried):
            try:
                model = model_from(one["document"], Path(folder))
                for theory in one["theories"]:
                    theory_for(model, theory)
                if "simulation" in one:
                    Sampler(model, seed=0, **one["simulation"])
                return
            except InputError as error:
                causes.append(without_digests(str(error).replace(folder + os.sep, "")))
            if causes[-1].startswith("unknown ") and len(set(causes)) < len(causes):
                break
    raise InputError(f"no point that was tried can run; at the first, {causes[0]}")
