"""The dotted keys, such as `projections.1.weight_mv`, by which sweeps and `with_values` set a model's fields."""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..errors import InputError
from ..model import Model
from .model_file import document_of
from .model_reader import NAMED_SECTIONS, model_from

WIRING_SEED = "model.seed"
"""The dotted key of the model's own `seed`. In a sweep, the plain key `seed` is the sweep's seed."""


def with_values(model: Model, values: Mapping[str, Any]) -> Model:
    if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
        raise InputError('with_values takes a dictionary of dotted keys, such as {"input.mean": 1.2}')
    document, given = document_of(model, lambda _, array: array, rules=True), in_lower_case(dict(values))
    if given.keys() & {"seed", WIRING_SEED} and isinstance(rule := document.get("synapses", {}).get("weights"), dict):
        del rule["seed"]  # the generator then takes the model's seed
    return model_from(with_fields(document, given), Path())


def value_at(model: Model, key: str) -> Any:
    """Return the value of a dotted key, or None. A population without a value of its own has the model's."""
    document = document_of(model, lambda _, array: array, rules=True)
    steps = _steps_to(_lower_key(key), document)
    for path in (steps, steps[2:]) if steps[0] == "populations" and len(steps) > 3 else (steps,):
        with suppress(LookupError, TypeError, ValueError):
            return reduce(lambda part, name: part[name if isinstance(part, dict) else int(name)], path, document)
    return None


def in_lower_case(value: Any, of_names: bool = False) -> Any:
    """Return a document with its keys in lower case, except for the names of populations, sources and receptors."""
    if isinstance(value, list):
        return list(map(in_lower_case, value))
    if not isinstance(value, dict):
        return value
    table = {
        key if of_names else _lower_key(key): in_lower_case(one, not of_names and key.lower() in NAMED_SECTIONS)
        for key, one in value.items()
    }
    if len(table) < len(value):
        raise InputError(f"one of {', '.join(value)} is given twice, in upper and lower case")
    return table


def _lower_key(key: str) -> str:
    """Return a dotted key in lower case, but leave as it is all that follows a section of named entries.

    A name keeps its case and may hold dots, so only the model can tell where it ends.
    """
    section, dot, rest = key.partition(".")
    return section.lower() + dot + rest if section.lower() in NAMED_SECTIONS else key.lower()


def with_fields(document: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the document with each dotted key set to its value. A number in a key indexes a list from 0."""

    def put(part: Any, names: list[str], depth: int, value: Any) -> Any:
        if depth == len(names):
            return value
        part = part.tolist() if isinstance(part, np.ndarray) else part
        name, above = names[depth], ".".join(names[:depth])
        if isinstance(part, dict):
            return part | {name: put(part.get(name, {}), names, depth + 1, value)}
        if isinstance(part, list) and name.isdecimal() and (k := int(name)) < len(part):
            return [*part[:k], put(part[k], names, depth + 1, value), *part[k + 1 :]]
        kind = f"a list of {len(part)}" if isinstance(part, list) else "a file" if isinstance(part, str) else "a number"
        raise InputError(
            f"{'.'.join(names)} cannot be set: in the model, {above} is {kind} and has no part {name}. "
            "Give a field a list of values, or a range such as { from = 0, to = 1, count = 5 }"
        )

    for key in sorted(fields):  # so that a table is set before the keys inside it
        document = put(document, _steps_to(key, document), 0, fields[key])
    return document


def _steps_to(key: str, document: dict[str, Any]) -> list[str]:
    """Split a dotted key into its parts. The name of a population, a source or a receptor may itself hold dots."""
    if key == WIRING_SEED:
        return ["seed"]
    section, _, rest = key.partition(".")
    if section not in NAMED_SECTIONS or not rest or not isinstance(named := document.get(section, {}), dict):
        return key.split(".")
    fitting = [name for name in named if f"{rest}.".startswith(f"{name}.")]
    name = max(fitting, key=len, default=rest.partition(".")[0])
    checks.require_defined(key, name, section.removesuffix("s"), named)
    return [section, name, *rest.removeprefix(name).lower().split(".")[1:]]
