"""Model <-> a TOML file with its arrays. docs/model-file.md describes the format."""

import hashlib
import inspect
import io
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from scipy import sparse

from . import checks, files
from .array_file import read_array
from .errors import InputError
from .generators import gaussian_weights, sparse_ei_weights
from .model import LIF, Input, Model, Readout, Synapses
from .number_table import Shape

FORMAT_VERSION = 1

_PARTS: dict[str, Any] = {"synapses": Synapses, "neuron": LIF, "input": Input, "readout": Readout}
_KEYS = {name: [item.name for item in fields(part)] for name, part in _PARTS.items()} | {"measure": ["window_ms"]}
_REQUIRED = ("synapses.weights", "input.mean", "input.std")
_SCALARS = ("synapses.tau_ms", "synapses.delay_ms", "measure.window_ms")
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
        if not isinstance(value, str) or key in _SCALARS or folder is None:
            return value
        if re.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", value):
            raise InputError(f'{key} is the text "{value}"; write a number without quotes, with a decimal point')
        sources[key] = path = folder / os.path.expanduser(value.replace("\\", "/"))
        kind = {"synapses.weights": "square", "input.correlation": "square", "readout.weights": "rows"}
        try:
            return read_array(path, Shape(kind.get(key, "vector"), n_neurons))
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
        return Model(**parts, **sections.get("measure", {}))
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
    for key in (*_REQUIRED, *(["readout.weights"] if "readout" in sections else [])):
        name, _, field = key.partition(".")
        if field not in sections.get(name, {}):
            raise InputError(f"{key} is missing")
    return sections


def _generate(table: Mapping[str, Any]) -> Any:
    prefix = "synapses.weights."
    settings = _lower_keys(table, prefix)
    if "generator" not in settings:
        raise InputError(f"{prefix}generator is missing; choose from {', '.join(_GENERATORS)}")
    name = str(settings.pop("generator")).lower()
    checks.require_known(f"{prefix}generator", name, _GENERATORS)
    parameters = inspect.signature(_GENERATORS[name]).parameters
    for key in settings:
        checks.require_known("key", prefix + key, (prefix + known for known in parameters))
    for key, parameter in parameters.items():
        if key not in settings and parameter.default is parameter.empty:
            raise InputError(f"{prefix}{key} is missing")
    try:
        return _GENERATORS[name](**settings)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def document_of(model: Model, store: Callable[[str, Any], Any]) -> dict[str, Any]:
    """The model as a document. `store(key, array)` says what stands in it for each array."""
    document: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name in ("neuron", "synapses", "input", "readout"):
        if (part := getattr(model, name)) is not None:
            values = {key: getattr(part, key) for key in _KEYS[name]}
            document[name] = {
                key: value if isinstance(value, float) else store(f"{name}.{key}", value)
                for key, value in values.items()
            }
    return document | {"measure": {"window_ms": model.window_ms}}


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
        digest = hashlib.sha256((array.toarray() if sparse.issparse(array) else array).tobytes()).hexdigest()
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
