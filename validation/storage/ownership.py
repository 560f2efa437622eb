"""Whether the files in a folder, under the names that a result takes, were written by us or are the user's own."""

import json
import os
import re
from pathlib import Path

from ...sim.errors import InputError
from ...sim.io import archive

_TELLING_BYTES = 1000
_JSON_ENDING = re.compile(rb'"versions": \{"spikemoments": [^{}]*\}\}\s*$')


def _is_our_archive(path: Path) -> bool:
    with archive.opened(path, "a result") as arrays:
        return archive.is_described(arrays) and "result" in json.loads(arrays[archive.DESCRIPTION].tobytes())


def _is_our_json(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TELLING_BYTES, 0))
        return bool(_JSON_ENDING.search(file.read()))


def _is_our_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>spikemoments: " in file.read(_TELLING_BYTES)


_IS_OURS = {"arrays.npz": _is_our_archive, "result.json": _is_our_json, "report.html": _is_our_report}


def require_no_foreign_files(folder: Path) -> None:
    """Refuse a folder in which a result would replace a file that no release of spikemoments wrote."""
    for name, is_ours in _IS_OURS.items():
        if os.path.lexists(path := folder / name):
            try:
                replaceable = is_ours(path)
            except (InputError, OSError):
                replaceable = False
            if not replaceable:
                raise InputError(
                    f"{path} was not written by spikemoments, or is damaged, and the result would replace it; "
                    "move it, or choose another folder"
                )
