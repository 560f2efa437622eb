"""Reading text as people save it, and writing files that are never seen half-written."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TextIO

import chardet

from ..errors import InputError

MAX_TEXT_BYTES = 500_000_000

_PIECE = 2_000_000
_LONGEST_LINE = 1_000_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = "is not a text file; from a spreadsheet, save it as CSV"


def require_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16 or Windows-1252, with plain newlines and no byte-order mark."""
    with _opened(path, MAX_TEXT_BYTES, MAX_TEXT_BYTES) as file:
        return _plain(path, file.read())


def text_pieces(path: Path, most_bytes: int) -> Iterator[str]:
    """The text of a file that is too large to hold, in pieces of whole lines."""
    with _opened(path, most_bytes, _PIECE) as file:
        while text := _plain(path, file.read(_PIECE)):
            if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} characters, which is the limit")
            yield text + _plain(path, rest)


@contextmanager
def _opened(path: Path, most_bytes: int, telling_bytes: int) -> Iterator[TextIO]:
    """The first `telling_bytes` decide the encoding."""
    try:
        _require_size(path, most_bytes)
        with path.open("rb") as start:
            data = start.read(min(telling_bytes, path.stat().st_size)).rstrip(b"\x1a")
        if not (encoding := chardet.detect(data, max_bytes=telling_bytes, include_encodings=_ENCODINGS)["encoding"]):
            raise InputError(f"{path} {_NOT_TEXT}")
        del data
        with path.open(encoding=encoding, errors="replace") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _require_size(path: Path, most_bytes: int) -> None:
    require_file(path)
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{path} has {size:,} bytes, but the limit for a text file is {most_bytes:,}")


def _plain(path: Path, text: str) -> str:
    if "\0" in text:
        raise InputError(f"{path} {_NOT_TEXT}")
    return text.replace("\ufeff", "").rstrip("\x1a")


class Changes:
    """Files that are written in full under other names, and steps that then put them all in place."""

    def __init__(self) -> None:
        self.partial_files: list[Path] = []
        self.steps: list[tuple[Path, Callable[[], object]]] = []


_changes: ContextVar[Changes | None] = ContextVar("changes", default=None)


@contextmanager
def all_or_nothing() -> Iterator[Changes]:
    """No file that is written inside replaces another until all are whole, so a full disk leaves the old ones."""
    if (outer := _changes.get()) is not None:
        yield outer
        return
    token = _changes.set(changes := Changes())
    try:
        yield changes
        for path, step in changes.steps:
            with _writing(path):
                step()
    finally:
        _changes.reset(token)
        for partial_file in changes.partial_files:
            with suppress(OSError):
                partial_file.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, data: bytes) -> None:
    partial_file = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    with all_or_nothing() as changes, _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        changes.partial_files.append(partial_file)
        with partial_file.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        changes.steps.append((path, partial(partial_file.replace, path)))


def change_with_the_rest(path: Path, step: Callable[[], object]) -> None:
    """Remove or rename `path` only when the files that are written with it are put in place."""
    with all_or_nothing() as changes:
        changes.steps.append((path, step))
