"""Reads the arguments of `fit` from a fit file. docs/fitting.md describes the format."""

from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import schema
from ...sim.io.archive import require_version
from ...sim.io.model_file import load_model
from ..sweeps.design import flattened
from ..sweeps.documents import path_in, read_document

FORMAT_VERSION = 1
_REQUIRED = ("model", "vary", "targets")
_OPTIONAL = ("theory", "tolerance", "check", "seed")


def read_fit(path: Path) -> dict[str, Any]:
    document = read_document(path)
    with checks.prefixed(f"{path}: "):
        if document.keys() & {"synapses", "populations"}:
            raise InputError(f'this is a model file; a fit file names one, as in model = "{path.name}"')
        require_version(document.pop("format_version", 1), FORMAT_VERSION)
        given = schema.settings(document, "", (*_REQUIRED, *_OPTIONAL), _REQUIRED)
        for key in (key for key in ("model", "theory") if not isinstance(given.get(key, ""), str)):
            raise InputError(f"{key} must be a text in quotes, but is {given[key]!r:.60}")
        given["vary"] = {key: _bounds(key, one) for key, one in flattened(given["vary"], "vary", "")}
        given["targets"] = dict(flattened(given["targets"], "targets", ""))
    if "theory" in given:
        given["theory"] = given["theory"].lower()
    return given | {"model": load_model(path_in(path.parent, given["model"]))}


def _bounds(key: str, given: Any) -> Any:
    """Return a key's bounds, which the file gives as a list of two numbers, or as a table with `from` and `to`."""
    if not isinstance(given, dict):
        return given
    ends = schema.settings(given, key, ("from", "to"), ("from", "to"))
    return [ends["from"], ends["to"]]
