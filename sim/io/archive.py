"""Reads and writes `.npz` archives, and checks the version of a file format. Nothing is pickled.

A "described" archive holds a JSON description beside its arrays.
"""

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
"""The name of the array in which a described archive keeps its JSON description, as bytes."""

_DAMAGE = (
    *(OSError, EOFError, NotImplementedError, MemoryError, zipfile.BadZipFile, zlib.error),
    *(ValueError, LookupError, TypeError, AttributeError),
)
"""The exceptions from reading a truncated or pickled file, or from using one whose contents are not as expected."""


def require_version(found: object, newest: int, path: Path | None = None) -> int:
    """Return a file's format version, or refuse it if it is newer than this release reads.

    The message names the `path`, or the key `format_version` if no path is given.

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
    """Open an archive, and yield its arrays, which are read on demand. The block runs under `refusing_damage`."""
    files.require_file(path)
    with refusing_damage(path, expected), path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
        if most_bytes is not None and (size := unpacked_bytes(arrays)) > most_bytes:
            raise InputError(f"{path} unpacks to {size:,} bytes, but the limit is {most_bytes:,}")
        yield arrays


@contextmanager
def described(
    path: Path, expected: str, newest: int, most_bytes: int | None = None
) -> Iterator[tuple[dict[str, Any], NpzFile]]:
    """Open a file that `pack_described` made, in a format up to `newest`, and yield its description and its arrays."""
    with opened(path, expected, most_bytes) as arrays:
        description = json.loads(arrays[DESCRIPTION].tobytes())
        require_version(description["format_version"], newest, path)
        with naming(f"{path} is damaged, or is not {expected}"):
            yield description, arrays


def is_described(arrays: NpzFile) -> bool:
    return DESCRIPTION in arrays and arrays[DESCRIPTION].tobytes().startswith(b'{"format_version"')


def pack(arrays: Mapping[str, Any], *, compress: bool) -> bytes:
    """Return the bytes of a `.npz` file that holds the arrays.

    It compresses at a lower level than `numpy.savez_compressed`, which takes many seconds for millions of synapses.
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
