"""Reading text as people save it, and writing files that are never seen half-written."""

import codecs
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from ..errors import InputError

MAX_TEXT_BYTES = 500_000_000

_PIECE = 2_000_000
_LONGEST_LINE = 1_000_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def require_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16 or Windows-1252, with plain newlines and no byte-order mark."""
    try:
        _require_size(path, MAX_TEXT_BYTES)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return _plain(path, text)


def text_pieces(path: Path, most_bytes: int) -> Iterator[str]:
    """The text of a file that is too large to hold, in pieces of whole lines. Its start decides the encoding."""
    try:
        _require_size(path, most_bytes)
        with path.open("rb") as start:
            data = start.read(_PIECE)
        try:
            codecs.getincrementaldecoder(encoding := _encoding(data))().decode(data)
        except UnicodeDecodeError:
            encoding = "cp1252"
        with path.open(encoding=encoding, errors="replace") as file:
            while text := _plain(path, file.read(_PIECE)):
                if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                    raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} characters, which is the limit")
                yield text + _plain(path, rest)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _require_size(path: Path, most_bytes: int) -> None:
    require_file(path)
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{path} has {size:,} bytes, but the limit for a text file is {most_bytes:,}")


def _encoding(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return encoding


def _plain(path: Path, text: str) -> str:
    if "\0" in text:
        raise InputError(f"{path} is not a text file; from a spreadsheet, save it as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a")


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
