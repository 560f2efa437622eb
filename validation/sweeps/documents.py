"""A model file as a document whose fields can be set, and which travels with the array files that it names."""

import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from ...sim.io import files
from .store import digest

_MOST_BYTES = 1_000_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """With all keys in lower case."""

    def lowered(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(lowered, value))
        if not isinstance(value, dict):
            return value
        if len(table := {key.lower(): lowered(one) for key, one in value.items()}) < len(value):
            raise InputError(f"{path}: one of {', '.join(value)} is given twice, in upper and lower case")
        return table

    try:
        return lowered(tomllib.loads(files.read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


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
        document = put(document, key.split("."), 0, fields[key])
    return document


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(one, change) for key, one in value.items()}
    if isinstance(value, list):
        return [map_texts(one, change) for one in value]
    return change(value) if isinstance(value, str) else value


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
