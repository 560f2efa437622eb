"""Finished points on disk, each under a key that is a digest of all that its numbers depend on.

Format 1: each run adds one file of JSON lines to `points/`, so two runs in one folder never write to the same file. Its
first line has `format_version` and `origin`. Each other line has `key`, `point`, `values`, `error`, `versions` and
`seconds`.
"""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...sim.errors import InputError
from ...sim.execution.software import source_digest
from ...sim.io.archive import require_version
from ..versions import current_versions

FORMAT_VERSION = 1
_SYNC_S = 1.0


class Outcome(NamedTuple):
    values: dict[str, Any]
    """Numbers by name; a model's point also has verdicts, and a data set's has lists. Empty if the point failed."""
    error: str | None = None
    versions: dict[str, str] | None = None
    """The versions of the software in the process that computed it."""


class Finished(NamedTuple):
    outcome: Outcome
    seconds: float


def _to_json(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(value, sort_keys=sort_keys, default=lambda one: getattr(one, "tolist", one.__repr__)())


def digest(value: Any) -> str:
    data = value if isinstance(value, bytes) else _to_json(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def software_digest() -> str:
    return digest([source_digest(), current_versions()])


class Store:
    """The finished points in a sweep's folder. Without a folder, the store keeps nothing.

    `origin` has a digest of each thing that the sweep was made from, such as the sweep file and the model file.
    """

    def __init__(self, folder: Path | None, origin: dict[str, str] | None = None) -> None:
        self._folder = None if folder is None else folder / "points"
        self._origin = origin or {}
        self._file: IO[str] | None = None
        self._synced = 0.0

    def _runs(self) -> Iterator[Iterator[dict[str, Any]]]:
        """The lines of each run, oldest run first."""
        return map(_lines, sorted(self._folder.glob("run-*.jsonl")) if self._folder else ())

    def finished(self, keys: Collection[str]) -> dict[str, Finished]:
        """Return the stored points among `keys`. Failures are left out, since the machine may have caused them."""
        return {
            line["key"]: Finished(Outcome(line["values"], None, line.get("versions")), line["seconds"])
            for run in self._runs()
            for line in run
            if line.get("key") in keys and line.get("error", "") is None and line.keys() >= {"values", "seconds"}
        }

    def changes(self) -> list[str]:
        """Return the names of the things in `origin` that have changed since the last sweep in this folder."""
        origins = [origin for run in self._runs() if (origin := next(run, {}).get("origin"))]
        return [name for name, one in self._origin.items() if origins and origins[-1].get(name, one) != one]

    def remember_origin(self) -> None:
        """Record the origin of a changed sweep that had no point to run."""
        if self.changes():
            self.open()
            self.close()

    def open(self) -> None:
        if self._folder is not None:
            path = self._folder / f"run-{time.time_ns()}-{secrets.token_hex(3)}.jsonl"
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._file = path.open("x", encoding="ascii")
            except OSError as error:
                raise InputError(f"cannot write in {self._folder}: {error.strerror}") from None
            self._write({"format_version": FORMAT_VERSION, "origin": self._origin})

    def add(self, key: str, point: dict[str, Any], finished: Finished) -> None:
        self._write({"key": key, "point": point, **finished.outcome._asdict(), "seconds": finished.seconds})

    def _write(self, line: dict[str, Any]) -> None:
        if self._file is None:
            return
        try:
            self._file.write(_to_json(line) + "\n")
            self._file.flush()
            if time.monotonic() - self._synced > _SYNC_S:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise InputError(f"cannot write {self._file.name}: {error.strerror}; the points before are kept") from None

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # reported by the write that failed
                self._file.close()
            self._file = None


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the lines of one run's file. A line that a crash cut short is left out, so its point is run again."""
    try:
        with path.open("rb") as file:
            for text in file:
                try:
                    line = json.loads(text)
                    found = int(line.get("format_version", 1))
                except (ValueError, TypeError, AttributeError):
                    continue
                require_version(found, FORMAT_VERSION, path)
                yield line
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
