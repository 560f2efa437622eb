"""The one way into and out of `.npz` files, and the one check of a format's version. Nothing is pickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from .. import checks
from ..errors import InputError
from . import files

DESCRIPTION = "description"
"""The array that holds, as JSON, all of a described archive that is no array."""

_DAMAGE = (
    *(OSError, EOFError, NotImplementedError, MemoryError, zipfile.BadZipFile, zlib.error),
    *(ValueError, LookupError, TypeError, AttributeError),
)
"""What reading a cut-off or pickled file raises, and what using one with other contents does."""


def require_version(found: object, newest: int, path: Path | None = None) -> int:
    """The version, unless it is newer than this release reads. Without a `path`, the message names the key.

    >>> require_version(3, 2)
    Traceback (most recent call last):
    spikemoments.sim.errors.InputError: format_version is 3, but this release reads up to 2; upgrade it
    """
    version = checks.whole_number("format_version" if path is None else f"the format of {path}", found, 1)
    if version > newest:
        fact = f"format_version is {version}" if path is None else f"{path} has format {version}"
        raise InputError(f"{fact}, but this release reads up to {newest}; upgrade it")
    return version


@contextmanager
def refusing_damage(path: Path, expected: str) -> Iterator[None]:
    """Turn a failure to read or use the file into an InputError. `expected` completes "is not ..."."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        message = f"{path} is damaged, or is not {expected}"
        if isinstance(error, ValueError) and any(words in str(error) for words in ("Object arrays", "Python objects")):
            message += ": it holds Python objects, which are never loaded"
        raise InputError(message) from None


@contextmanager
def naming(prefix: object) -> Iterator[None]:
    """Put `prefix`, such as a file's path, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None


def unpacked_bytes(arrays: NpzFile) -> int:
    assert arrays.zip is not None
    return sum(member.file_size for member in arrays.zip.infolist())


@contextmanager
def opened(path: Path, expected: str, most_bytes: int | None = None) -> Iterator[NpzFile]:
    """The file's arrays by name, each read when it is asked for. The block runs under `refusing_damage`."""
    files.require_file(path)
    with refusing_damage(path, expected), path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
        if most_bytes is not None and (size := unpacked_bytes(arrays)) > most_bytes:
            raise InputError(f"{path} unpacks to {size:,} bytes, but the limit is {most_bytes:,}")
        yield arrays


@contextmanager
def described(
    path: Path, expected: str, newest: int, most_bytes: int | None = None
) -> Iterator[tuple[dict[str, Any], NpzFile]]:
    """The description and the arrays of a file that `pack_described` made, in a format up to `newest`."""
    with opened(path, expected, most_bytes) as arrays:
        description = json.loads(arrays[DESCRIPTION].tobytes())
        require_version(description["format_version"], newest, path)
        with naming(f"{path} is damaged, or is not {expected}"):
            yield description, arrays


def is_described(arrays: NpzFile) -> bool:
    return DESCRIPTION in arrays and arrays[DESCRIPTION].tobytes().startswith(b'{"format_version"')


def pack(arrays: Mapping[str, Any], *, compress: bool) -> bytes:
    """Compress like `numpy.savez_compressed`, but at a level that does not take many seconds for millions of
    synapses.
    """
    buffer, method = io.BytesIO(), zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def pack_described(version: int, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
    text = json.dumps({"format_version": version, **description})
    return pack({DESCRIPTION: np.frombuffer(text.encode(), np.uint8), **arrays}, compress=True)
