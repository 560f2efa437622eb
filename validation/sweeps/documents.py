"""A model file as a document whose fields can be set, and which travels with the array files that it names."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import files
from ...sim.io.model_file import read_toml
from ...sim.io.model_reader import NAME_KEYS, NAMED_SECTIONS
from .design import WIRING_SEED
from .store import digest

_MOST_BYTES = 1_000_000_000


def read_document(path: Path) -> dict[str, Any]:
    """A model file or a sweep file, with its keys in lower case. The names of populations and the like keep theirs."""

    def lowered(value: Any, of_names: bool = False) -> Any:
        if isinstance(value, list):
            return list(map(lowered, value))
        if not isinstance(value, dict):
            return value
        table = {
            key if of_names else _lower_key(key): lowered(one, not of_names and key.lower() in NAMED_SECTIONS)
            for key, one in value.items()
        }
        if len(table) < len(value):
            raise InputError(f"{path}: one of {', '.join(value)} is given twice, in upper and lower case")
        return table

    return lowered(read_toml(path))


def _lower_key(key: str) -> str:
    """Only the model can tell where a name ends in a dotted key, so all that follows its section stays as it is."""
    section, dot, rest = key.partition(".")
    return section.lower() + dot + rest if section.lower() in NAMED_SECTIONS else key.lower()


def path_in(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name.replace("\\", "/"))


def with_fields(document: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """A copy in which each dotted key has its value. A number in a key counts along a list, from 0."""

    def put(part: Any, names: list[str], depth: int, value: Any) -> Any:
        if depth == len(names):
            return value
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

    for key in sorted(fields):  # a whole before its parts
        document = put(document, _steps_to(key, document), 0, fields[key])
    return document


def _steps_to(key: str, document: dict[str, Any]) -> list[str]:
    """The parts of a dotted key. The name of a population, a source or a receptor may have dots of its own."""
    if key == WIRING_SEED:
        return ["seed"]
    section, _, rest = key.partition(".")
    if section not in NAMED_SECTIONS or not rest or not isinstance(named := document.get(section, {}), dict):
        return key.split(".")
    fitting = [name for name in named if f"{rest}.".startswith(f"{name}.")]
    name = max(fitting, key=len, default=rest.partition(".")[0])
    checks.require_defined(key, name, section.removesuffix("s"), named)
    return [section, name, *rest.removeprefix(name).lower().split(".")[1:]]


def map_file_names(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A copy with each text changed that may name a file. `key` is the one under which `value` stands."""
    if isinstance(value, dict):
        return {name: map_file_names(one, change, name) for name, one in value.items()}
    if isinstance(value, list):
        return [map_file_names(one, change, key) for one in value]
    last_word = key.rstrip(".0123456789").rpartition(".")[2].lower()
    return change(value) if isinstance(value, str) and last_word not in NAME_KEYS else value


class ArrayFiles:
    """The files that a model names. A worker may not see the user's disk, so it is sent their bytes."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        """By names that change with the content."""
        self.digests: dict[str, str] = {}
        """By the user's names."""
        self._names: dict[Path, str] = {}

    def pack(self, folder: Path, text: str) -> str:
        """The name under which the file `text` travels. A word or a number is no file, and stays as it is."""
        if re.fullmatch(r"\w*|[-+\d.,e\s]+", text) and not os.path.isfile(folder / text):
            return text
        if (path := path_in(folder, text)) not in self._names:
            files.require_file(path)
            try:
                if path.stat().st_size + sum(map(len, self.files.values())) > _MOST_BYTES:
                    raise InputError(f"with {path}, the sweep's array files pass the limit of {_MOST_BYTES:,} bytes")
                data = path.read_bytes()
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from None
            self.digests[text] = digest(data)
            self._names[path] = name = f"{self.digests[text][:16]}-{path.name[-100:]}"
            self.files[name] = data
        return self._names[path]


def without_digests(message: str) -> str:
    """A message about packed files, with their own names."""
    return re.sub(r"\b[0-9a-f]{16}-", "", message)
