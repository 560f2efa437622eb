"""A study's tables as CSV, and the network that a training made. Neither replaces a file of the user's."""

import csv
import io
from itertools import count
from pathlib import Path
from typing import Any

from ...sim import InputError, Model, load_model, save_model
from ...sim.io.files import write_atomically


def save_trained(model: Model, path: Path) -> None:
    """A model file may have been edited by hand, so another one is never replaced."""
    if not path.exists():
        save_model(model, path)
    elif load_model(path) != model:
        raise InputError(f"{path} holds another model; move it, or choose another folder")


def write_table(folder: Path, name: str, columns: dict[str, Any]) -> None:
    """A file of that name with other columns is the user's own, so the table takes the next free name."""
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*(column.tolist() for column in columns.values()), strict=True)])
    data = text.getvalue().encode()
    header = data[: data.index(b"\n")]
    paths = (folder / f"{name}{f'-{k}' if k else ''}.csv" for k in count())
    write_atomically(next(one for one in paths if not one.exists() or one.read_bytes().startswith(header)), data)
