"""A sweep file -> its points, and the job that computes them. docs/sweeps.md describes the format."""

import inspect
import os
import pkgutil
import random
import tempfile
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import files
from ...sim.io.model_file import model_from
from ..studies.catalogue import ON_THE_ENGINE
from ..verdicts import Tolerances
from .design import Design, design_from
from .documents import Luggage, map_texts, path_in, read_toml, with_fields, without_digests
from .engine import Job, study_function
from .store import digest, software_digest

FORMAT_VERSION = 1

_KEYS = ("format_version", "model", "study", "seeds", "grid", "sample", "samples", "sample_seed")
_MODEL_KEYS = ("run", "theory", "recurrent_noise", "simulation", "tolerances")
_RUNS = ("theory", "simulation", "both")
_SIMULATION_KEYS = ("duration_s", "max_duration_s", "dt_ms")
_DEFAULT_DURATION_S = 100.0
_MOST_TRIED = 100


class Plan(NamedTuple):
    design: Design
    job: Job
    settings: dict[str, Any]
    sources: tuple[str, ...]
    """The theories, and "simulation". A study has none."""
    origin: dict[str, str]
    text: str


def read_sweep(path: Path) -> Plan:
    """Everything that would spoil all the points is refused here. What spoils only some is left to them."""
    document = read_toml(path)
    try:
        if "synapses" in document:
            raise InputError(f'this is a model file; a sweep file names one, as in model = "{path.name}"')
        if (found := checks.whole_number("format_version", document.get("format_version", 1), 1)) > FORMAT_VERSION:
            raise InputError(f"format_version is {found}, but this release reads up to {FORMAT_VERSION}; upgrade it")
        for key in document:
            checks.require_known("key", key, _KEYS + _MODEL_KEYS)
        if ("model" in document) == ("study" in document):
            raise InputError('give either model = "FILE" or study = "NAME", at the top of the file')
        design = design_from(document)
        plan = _study_plan(document, design) if "study" in document else _model_plan(document, design, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    origin = {"the sweep file": digest(document), **plan.origin, "the software": software_digest()}
    return plan._replace(origin=origin, text=files.read_text(path))


def _word(key: str, value: Any, known: tuple[str, ...]) -> str:
    checks.require_known(key, word := str(value).strip().lower(), known)
    return word


def _table(document: dict[str, Any], name: str, known: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table := document.get(name, {}), dict):
        raise InputError(f"{name} must be a [section]" + '; to simulate, write run = "both"' * (name == "simulation"))
    for key in table:
        checks.require_known("key", f"{name}.{key}", (f"{name}.{one}" for one in known))
    return table


def _study_plan(document: dict[str, Any], design: Design) -> Plan:
    name = _word("study", document["study"], ON_THE_ENGINE)
    for key in document.keys() & _MODEL_KEYS:
        raise InputError(f"{key} applies to a model; a study's fields all stand under [grid] or [sample]")
    parameters = inspect.signature(pkgutil.resolve_name(study_function(name))).parameters
    for key, values in design.fields.items():
        checks.require_known(f"field of the study {name}:", key, (one for one in parameters if one != "seed"))
        default = parameters[key].default
        for value in values:
            if default is not None and isinstance(value, str) != isinstance(default, str):
                raise InputError(f"{key} has the value {value!r}, but takes values such as {default!r}")
    points = design.points()
    return Plan(design, Job(study_function(name), points, points, {}), {"study": name}, (), {}, "")


def _model_settings(document: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `model_point.point` that all points share."""
    from ...mnn.prediction import THEORIES
    from ...mnn.stationary.response import RULES

    run = _word("run", document.get("run", "theory"), _RUNS)
    unused = {"theory": ("simulation", "tolerances"), "simulation": ("theory", "recurrent_noise", "tolerances")}
    for key in (key for key in unused.get(run, ()) if key in document):
        raise InputError(f'{key} has no use with run = "{run}"; remove it, or write run = "both"')
    named = document.get("theory", THEORIES[0])
    theories = list(
        dict.fromkeys(_word("theory", one, THEORIES) for one in (named if isinstance(named, list) else [named]))
    )
    if not theories:
        raise InputError(f"theory is empty; choose from {', '.join(THEORIES)}")
    settings: dict[str, Any] = {"theories": [] if run == "simulation" else theories}
    if "recurrent_noise" in document:
        settings["recurrent_noise"] = _word("recurrent_noise", document["recurrent_noise"], tuple(RULES))
        if "response" not in theories:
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


def _model_plan(document: dict[str, Any], design: Design, folder: Path) -> Plan:
    if not isinstance(document["model"], str):
        raise InputError('model must name a model file, as in model = "net.toml"')
    settings, luggage = _model_settings(document), Luggage()
    for key in design.fields.keys() & {*_KEYS, *_MODEL_KEYS}:
        raise InputError(f"{key} is no field of the model; write it at the top of the file, above every [section]")
    model_path = path_in(folder, document["model"])
    written = read_toml(model_path)
    base = map_texts(written, partial(luggage.pack, model_path.parent))

    def arguments(point: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in point.items() if key != "seed"}
        model = with_fields(base, map_texts(given, partial(luggage.pack, folder)))
        synapses = model.get("synapses")
        if isinstance(synapses, dict) and isinstance(table := synapses.get("weights"), dict) and "seed" not in table:
            model = with_fields(model, {"synapses.weights.seed": point["seed"]})
        return {"document": model, **settings, **({"seed": point["seed"]} if "simulation" in settings else {})}

    points = design.points()
    job = Job(f"{__package__}.model_point:point", list(map(arguments, points)), points, luggage.files)
    _require_a_good_point(job)
    return Plan(
        design,
        job,
        {"model": document["model"], **settings},
        (*settings["theories"], *["simulation"] * ("simulation" in settings)),
        {"the model file": digest(written), **luggage.digests},
        "",
    )


def _require_a_good_point(job: Job) -> None:
    """The model's own reader says which fields exist."""
    from ..sampling import Sampler

    tried = [0, *random.Random(0).sample(range(1, n := len(job.arguments)), min(n, _MOST_TRIED) - 1)]
    causes = []
    with tempfile.TemporaryDirectory(prefix="spikemoments-") as folder:
        for name, data in job.files.items():
            Path(folder, name).write_bytes(data)
        for one in (job.arguments[k] for k in tried):
            try:
                model = model_from(one["document"], Path(folder))
                if "simulation" in one:
                    Sampler(model, seed=0, **one["simulation"])
                return
            except InputError as error:
                causes.append(without_digests(str(error).replace(folder + os.sep, "")))
            if causes[-1].startswith("unknown ") and len(set(causes)) < len(causes):
                break
    raise InputError(f"no point that was tried can run; at the first, {causes[0]}")
