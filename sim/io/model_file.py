"""Model <-> a TOML file with its arrays. docs/model-file.md describes the format."""

import hashlib
import inspect
import io
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from scipy import sparse

from .. import checks
from ..errors import InputError
from ..model import LIF, Cue, Input, Model, Poisson, Protocol, Readout, Synapses
from ..model.generators import gaussian_weights, sparse_ei_weights
from . import files
from .array_file import read_array
from .number_table import Shape

FORMAT_VERSION = 2
"""The newest. It adds Poisson drive, `measure.neurons` and sparse networks of over 4,000 neurons."""

_PARTS: dict[str, Any] = {"synapses": Synapses, "neuron": LIF, "input": Input, "readout": Readout, "protocol": Protocol}
_KEYS = {name: [item.name for item in fields(part)] for name, part in _PARTS.items()}
_KEYS["measure"] = ["window_ms", "neurons"]
_REQUIRED = ("synapses.weights", "input.mean", "input.std")
_NOT_FILES = ("synapses.tau_ms", "synapses.delay_ms", "readout.kind", "protocol.settle_ms", "protocol.read_ms")
_LISTS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "protocol.cues": (Cue, ("mean",)),
    "input.poisson": (Poisson, ("rate_hz", "weight_mv")),
}
"""The lists of tables, with the class of each table and its keys that may name a file."""
_GENERATORS: dict[str, Callable[..., Any]] = {"gaussian": gaussian_weights, "sparse_ei": sparse_ei_weights}
_LARGEST_INLINE = 64


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file. The paths in it are relative to its folder."""
    path = Path(path)
    try:
        document = tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    try:
        return model_from(document, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def model_from(document: Mapping[str, Any], folder: Path | None) -> Model:
    """The model that a parsed TOML document describes. Without a folder it may name no files."""
    sections = _checked_sections(document)
    sources: dict[str, Path] = {}

    def resolve(key: str, value: Any, n_neurons: int) -> Any:
        if key == "synapses.weights" and isinstance(value, dict):
            return _generate(value)
        if key in _LISTS:
            return _listed(key, value, lambda name, entry: resolve(name, entry, n_neurons))
        if not isinstance(value, str) or key in _NOT_FILES or folder is None:
            return value
        if re.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", value):
            raise InputError(f'{key} is the text "{value}"; write a number without quotes, with a decimal point')
        sources[key] = path = folder / os.path.expanduser(value.replace("\\", "/"))
        kind = {"synapses.weights": "square", "input.correlation": "square", "readout.weights": "rows"}
        try:
            return read_array(path, Shape("conditions" if "cues" in key else kind.get(key, "vector"), n_neurons))
        except InputError as error:
            del sources[key]
            raise InputError(f"{key}: {error}") from None

    try:
        parts: dict[str, Any] = {}
        for name in (name for name in _PARTS if name in sections):
            n_neurons = parts["synapses"].weights.shape[0] if parts else 0
            parts[name] = _PARTS[name](
                **{key: resolve(f"{name}.{key}", value, n_neurons) for key, value in sections[name].items()}
            )
        measure = sections.get("measure", {})
        neurons = _neurons(measure.pop("neurons", None), parts["synapses"].weights.shape[0])
        return Model(**parts, **measure, measured_neurons=neurons)
    except InputError as error:
        named = [f"{key} comes from {path}" for key, path in sources.items() if key in str(error)]
        raise InputError(f"{error} ({'; '.join(named)})" if named else str(error)) from None


def _lower_keys(table: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise InputError(f"{prefix}{key.lower()} is given twice")
        lowered[key.lower()] = value
    return lowered


def _checked_sections(document: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections = _lower_keys(document, "")
    version = checks.whole_number("format_version", sections.pop("format_version", 1), 1)
    if version > FORMAT_VERSION:
        raise InputError(f"format_version is {version}, but this release reads up to {FORMAT_VERSION}; upgrade it")
    every_key = [f"{name}.{key}" for name, keys in _KEYS.items() for key in keys]
    for name, section in sections.items():
        if not isinstance(section, dict):
            homes = [f"[{home}]" for home, keys in _KEYS.items() if name in keys]
            raise InputError(f"{name} must {'stand under ' + ' or '.join(homes) if homes else 'be a [section]'}")
        checks.require_known("section", name, _KEYS)
        sections[name] = _lower_keys(section, f"{name}.")
        for key in sections[name]:
            elsewhere = [full for full in every_key if full.endswith(f".{key}") and key not in _KEYS[name]]
            if elsewhere:
                raise InputError(f"unknown key {name}.{key}; did you mean {elsewhere[0]}?")
            checks.require_known("key", f"{name}.{key}", [f"{name}.{one}" for one in _KEYS[name]])
    if sections.get("input", {}).get("poisson"):  # a drive of its own, which needs no white noise
        sections["input"] = {"mean": 0.0, "std": 0.0} | sections["input"]
    for key in (*_REQUIRED, *(one for one in ("readout.weights", "protocol.read_ms") if one.split(".")[0] in sections)):
        name, _, field = key.partition(".")
        if field not in sections.get(name, {}):
            raise InputError(f"{key} is missing")
    return sections


def _listed(key: str, tables: Any, resolve: Callable[[str, Any], Any]) -> list[Any]:
    if key == "input.poisson" and isinstance(tables, dict):
        tables = [tables]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{key} must be a list of tables, each under [[{key}]]")
    part, arrays = _LISTS[key]
    names, parts = [item.name for item in fields(part)], []
    for k, table in enumerate(tables):
        prefix = f"{key}[{k}]."
        settings = _settings(table, prefix, names, names)
        parts.append(_call(part, prefix, settings | {name: resolve(prefix + name, settings[name]) for name in arrays}))
    return parts


def _neurons(value: Any, n_neurons: int) -> Any:
    """A list as it is, or the range that a table describes."""
    if not isinstance(value, dict):
        return value
    prefix, ends = "measure.neurons.", {"start": 0, "stop": n_neurons, "step": 1}
    ends |= _settings(value, prefix, ends, ())
    start = checks.whole_number(f"{prefix}start", ends["start"], 0)
    stop = checks.whole_number(f"{prefix}stop", ends["stop"], start + 1)
    checks.require(f"{prefix}stop", stop, stop <= n_neurons, f"at most the number of neurons ({n_neurons})")
    return np.arange(start, stop, checks.whole_number(f"{prefix}step", ends["step"], 1))


def _settings(table: Mapping[str, Any], prefix: str, known: Iterable[str], required: Iterable[str]) -> dict[str, Any]:
    settings = _lower_keys(table, prefix)
    for key in settings:
        checks.require_known("key", prefix + key, (prefix + one for one in known))
    for key in required:
        if key not in settings:
            raise InputError(f"{prefix}{key} is missing")
    return settings


def _call(function: Callable[..., Any], prefix: str, settings: Mapping[str, Any]) -> Any:
    try:
        return function(**settings)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _generate(table: Mapping[str, Any]) -> Any:
    prefix = "synapses.weights."
    settings = _lower_keys(table, prefix)
    if "generator" not in settings:
        raise InputError(f"{prefix}generator is missing; choose from {', '.join(_GENERATORS)}")
    name = str(settings.pop("generator")).lower()
    checks.require_known(f"{prefix}generator", name, _GENERATORS)
    parameters = inspect.signature(_GENERATORS[name]).parameters
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    return _call(_GENERATORS[name], prefix, _settings(settings, prefix, parameters, required))


def format_of(model: Model) -> int:
    """The oldest format that can hold the model, so that older releases open what they can."""
    return 2 if model.input.poisson or model.has_subset else 1


def document_of(model: Model, store: Callable[[str, Any], Any]) -> dict[str, Any]:
    """The model as a document. `store(key, array)` says what stands in it for each array."""

    def entry(key: str, value: Any) -> Any:
        if is_dataclass(value):
            return {item.name: entry(f"{key}.{item.name}", getattr(value, item.name)) for item in fields(value)}
        if isinstance(value, tuple):
            return [entry(f"{key}.{k}", one) for k, one in enumerate(value)]
        if key == "protocol.read_ms":
            return value.tolist()
        return value if isinstance(value, float | str) else store(key, value)

    parts = {name: entry(name, part) for name in _PARTS if (part := getattr(model, name)) is not None}
    if not model.input.poisson:
        del parts["input"]["poisson"]
    measure: dict[str, Any] = {"window_ms": model.window_ms}
    if model.measured_neurons is not None:
        measure["neurons"] = model.measured_neurons.tolist()
    return {"format_version": format_of(model), **parts, "measure": measure}


def model_files(model: Model, name: str) -> dict[str, bytes]:
    """The contents of the model file `name` and of its array files, with the model file last.

    An array file's name holds a hash of its content, so that it never replaces another model's.
    """
    contents: dict[str, bytes] = {}

    def store(key: str, array: Any) -> Any:
        buffer = io.BytesIO()
        if sparse.issparse(array):
            sparse.save_npz(buffer, array)
        elif array.size <= _LARGEST_INLINE:
            return array.tolist()
        else:
            np.save(buffer, array)
        pieces = [array]
        if sparse.issparse(array):
            pieces = [array.toarray()] if format_of(model) == 1 else [array.indptr, array.indices, array.data]
        digest = hashlib.sha256(b"".join(piece.tobytes() for piece in pieces)).hexdigest()
        file_name = f"{key.replace('.', '-')}-{digest[:8]}.{'npz' if sparse.issparse(array) else 'npy'}"
        contents[file_name] = buffer.getvalue()
        return file_name

    text = tomli_w.dumps(document_of(model, store))
    return contents | {name: text.encode()}


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file that `load_model` reads back exactly. Large arrays go in files beside it."""
    path = Path(path)
    for name, data in model_files(model, path.name).items():
        files.write_atomically(path.with_name(name), data)
