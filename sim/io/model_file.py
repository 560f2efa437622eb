"""Loads and saves a model as a TOML file with its arrays. docs/model-file.md describes the format."""

import hashlib
import io
import os
import re
import textwrap
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from scipy import sparse

from .. import checks
from ..errors import InputError
from ..model import Model, require_model
from ..model.part import Part
from . import files
from .model_reader import FORMAT_VERSION, NAMED_SECTIONS, model_from

__all__ = ["document_of", "load_model", "model_files", "model_from", "read_toml", "save_model"]

_SECTIONS = (
    "seed",
    "start_rate_hz",
    "synapses",
    "neuron",
    "input",
    *NAMED_SECTIONS,
    "projections",
    "readout",
    "protocol",
)
_LARGEST_INLINE = 64
_COMMENT_WIDTH = 100


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file. The paths in it are relative to its folder.

    Args:
        path: The path of a TOML file.

    Returns:
        The model. A warning names whatever was skipped in its array files.
    """
    path = Path(path)
    document = read_toml(path)
    with checks.prefixed(f"{path}: "):
        return model_from(document, path.parent)


def document_of(model: Model, store: Callable[[str, Any], Any], rules: bool = False) -> dict[str, Any]:
    """Return the model as a document, the nested dictionaries and lists of a model file.

    Each array is replaced by what `store(key, array)` returns. With `rules`, generated `synapses.weights` are given by
    their generator, and not as an array.
    """

    def entry(key: str, value: Any) -> Any:
        if isinstance(value, Part | Mapping):
            values = value._values() if isinstance(value, Part) else value
            return {name: entry(f"{key}.{name}", one) for name, one in values.items() if one is not None}
        if isinstance(value, tuple):
            return [entry(f"{key}.{k}", one) for k, one in enumerate(value)]
        if key == "protocol.read_ms":
            return value.tolist()
        if key == "synapses.weights" and rules and (generator := model.required_synapses().generator):
            return dict(generator)
        return value if isinstance(value, float | int | str) else store(key, value)

    parts = {name: entry(name, part) for name in _SECTIONS if (part := getattr(model, name))}
    if not model.input.poisson:
        del parts["input"]["poisson"]
    if not model.input.noise_tau_ms:
        del parts["input"]["noise_tau_ms"]
    measure: dict[str, Any] = {"window_ms": model.window_ms}
    if model.measured_neurons is not None:
        measure["neurons"] = model.measured_neurons.tolist()
    if model.measured_pair is not None:
        measure["pair"] = list(model.measured_pair)
    return {"format_version": FORMAT_VERSION, **parts, "measure": measure}


def model_files(model: Model, name: str, comments: Sequence[str] = ()) -> dict[str, bytes]:
    """The contents of the model file `name` and of its array files, with the model file last.

    An array file's name holds a hash of its content, so that it never replaces another model's. The `comments` are
    paragraphs that open the model file.
    """
    contents: dict[str, bytes] = {}

    def store(key: str, array: Any) -> Any:
        buffer = io.BytesIO()
        if sparse.issparse(array):
            sparse.save_npz(buffer, array)
            pieces, suffix = [np.array(array.shape), array.indptr, array.indices, array.data], "npz"
        elif array.size <= _LARGEST_INLINE:
            return array.tolist()
        else:
            np.save(buffer, array)
            pieces, suffix = [np.array(array.shape), array], "npy"
        digest = hashlib.sha256(b"".join(piece.tobytes() for piece in pieces)).hexdigest()
        file_name = f"{re.sub('[^0-9A-Za-z_]+', '-', key)}-{digest[:8]}.{suffix}"
        contents[file_name] = buffer.getvalue()
        return file_name

    lines = [f"# {line}\n" for comment in comments for line in textwrap.wrap(comment, _COMMENT_WIDTH)]
    text = "".join(lines) + tomli_w.dumps(_without_blanks(document_of(model, store, rules=True)))
    return contents | {name: text.encode()}


def _without_blanks(document: dict[str, Any]) -> dict[str, Any]:
    """The document without the spreads and rise times that are 0, and without empty overrides."""
    tables = [*document.get("populations", {}).values(), *document.get("receptors", {}).values()]
    for table in (*tables, *document.get("projections", ())):
        for key in table.keys() & {"neuron", "input", "rise_ms", "weight_sd", "delay_sd_ms"}:
            if not table[key]:
                del table[key]
    return document


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file that `load_model` reads back exactly. Large arrays go in files beside it.

    Args:
        model: The network.
        path: The path of the TOML file.
    """
    require_model(model)
    path = Path(path)
    for name, data in model_files(model, path.name).items():
        files.write_atomically(path.with_name(name), data)
