"""A model as a Brian2 script that runs without spikemoments."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.files import write_atomically
from ..model import Model, require_model
from . import frame
from .source_code import source_code


def export_brian2(model: Model, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the model as the script `network.py` in `folder`, with large arrays in a `.npz` file beside it.

    An earlier export is replaced, unless it was edited. The arrays' file is named after its content, so that every copy
    of a script keeps its own.

    Args:
        model: The network.
        folder: The folder to write in, which is made if need be.

    Returns:
        The paths that were written, with the script first.
    """
    require_model(model)
    script = Path(folder) / "network.py"
    _require_replaceable(script)
    code = source_code(model.circuit)
    written, parts = [script], [frame.OPENING, frame.IMPORTS, frame.RUN_IMPORTS]
    if code.arrays:
        buffer = io.BytesIO()
        arrays: dict[str, Any] = code.arrays
        np.savez(buffer, **arrays)
        written.append(script.with_name(f"network-{_checksum(buffer.getvalue())}.npz"))
        write_atomically(written[-1], buffer.getvalue())
        parts.append(frame.LOAD_ARRAYS.format(file=written[-1].name))
    text = "".join([*parts, code.definitions, frame.MAIN]).encode()
    write_atomically(script, _first_line(text) + text)
    return written


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _first_line(rest: bytes) -> bytes:
    return (
        f"# Written by spikemoments, which never replaces it once it is edited. Checksum {_checksum(rest)}\n".encode()
    )


def _require_replaceable(script: Path) -> None:
    try:
        found = script.read_bytes().replace(b"\r\n", b"\n")
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot write {script}: {error.strerror}") from None
    rest = found.partition(b"\n")[2]
    if found != _first_line(rest) + rest:
        raise InputError(f"{script} was edited, or was not written by spikemoments; move it, or choose another folder")
