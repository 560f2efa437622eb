"""A model file as a dictionary whose fields can be set, and the array files that are sent with it to the workers."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io import files
from ...sim.io.dotted_keys import in_lower_case
from ...sim.io.model_file import read_toml
from ...sim.io.model_reader import NAME_KEYS
from .store import digest

_MOST_BYTES = 1_000_000_000


def read_document(path: Path) -> dict[str, Any]:
    """Read a model file or a sweep file, with its keys in lower case. Names, as of populations, keep their case."""
    document = read_toml(path)
    with checks.prefixed(f"{path}: "):
        return in_lower_case(document)


def path_in(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name.replace("\\", "/"))


def map_file_names(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Return a copy of `value` with `change` applied to each string that may name a file. `key` is that of `value`."""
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
        """The files' contents, by names that change with the content."""
        self.digests: dict[str, str] = {}
        """The files' digests, by the user's names."""
        self._names: dict[Path, str] = {}

    def pack(self, folder: Path, text: str) -> str:
        """Add the file that `text` names, and return the name under which it is sent to the workers.

        A word or a number that names no file is returned as it is.
        """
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
    """Remove the digests from the names of packed files in a message, so that it shows the user's own names."""
    return re.sub(r"\b[0-9a-f]{16}-", "", message)
