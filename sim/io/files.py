"""Reading text as people save it, and writing files that are never seen half-written."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain, count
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
    with _opened(path, MAX_TEXT_BYTES) as file:
        return _checked(path, file.read())


def text_pieces(path: Path, most_bytes: int) -> Iterator[str]:
    """The text of a large file, in pieces of whole lines."""
    with _opened(path, most_bytes) as file:
        while text := _checked(path, file.read(_PIECE)):
            if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} characters, which is the limit")
            yield text + _checked(path, rest)


@contextmanager
def _opened(path: Path, most_bytes: int) -> Iterator[TextIO]:
    try:
        _require_size(path, most_bytes)
        # With any lower limit chardet copies the bytes, which doubles the memory that a large file needs.
        found = chardet.detect(path.read_bytes(), max_bytes=sys.maxsize, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise InputError(f"{path} {_NOT_TEXT}")
        with path.open(encoding=found["encoding"]) as file:
            yield file
    except UnicodeError:
        raise InputError(f"{path} is not whole text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _require_size(path: Path, most_bytes: int) -> None:
    require_file(path)
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{path} has {size:,} bytes, but the limit for a text file is {most_bytes:,}")


def _checked(path: Path, text: str) -> str:
    """Return the text, or refuse it if it holds a null character.

    A crash can leave null bytes in a file, and pandas would cut a cell short at them.
    """
    if "\0" in text:
        raise InputError(f"{path} {_NOT_TEXT}")
    return text


class Changes:
    """The pending writes of an `all_or_nothing` block: temporary files, and the steps that put them in place."""

    def __init__(self) -> None:
        self.partial_files: list[Path] = []
        self.steps: list[tuple[Path, Callable[[], object]]] = []


_changes: ContextVar[Changes | None] = ContextVar("changes", default=None)


@contextmanager
def all_or_nothing() -> Iterator[Changes]:
    """Put the files that are written in this block in place only when all of them are complete.

    A full disk then leaves the old files as they were. A nested block joins the outer one.
    """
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


def free_path(wanted: Path, is_ours: Callable[[bytes], bool]) -> Path:
    """Return the first of `wanted`, NAME-1, NAME-2 and so on that is unused, or holds a file that `is_ours` accepts."""
    paths = chain([wanted], (wanted.with_stem(f"{wanted.stem}-{k}") for k in count(1)))
    with _writing(wanted):
        return next(one for one in paths if not os.path.lexists(one) or (one.is_file() and is_ours(one.read_bytes())))


def change_with_the_rest(path: Path, step: Callable[[], object]) -> None:
    """Run `step`, which removes or renames `path`, when the enclosing `all_or_nothing` puts its files in place."""
    with all_or_nothing() as changes:
        changes.steps.append((path, step))
