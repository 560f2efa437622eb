"""Write a study's tables as CSV, and a trained network as a model file, without replacing a file of the user's."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...sim import InputError, Model, load_model
from ...sim.io.files import all_or_nothing, free_path, write_atomically
from ...sim.io.model_file import model_files


@all_or_nothing()
def save_trained(model: Model, path: Path, comments: Sequence[str] = ()) -> None:
    """Write a trained model to `path`, unless that file already holds it.

    A file that holds another model is refused and not replaced, since it may have been edited by hand.
    """
    if not path.exists():
        for name, data in model_files(model, path.name, comments).items():
            write_atomically(path.with_name(name), data)
    elif load_model(path) != model:
        raise InputError(f"{path} holds another model; move it, or choose another folder")


def write_table(folder: Path, name: str, columns: dict[str, Any], earlier: dict[str, Any] | None) -> None:
    """Write `columns` to `name`.csv in `folder`.

    An existing file is replaced only if it holds this very table, or the `earlier` result's table unedited. Otherwise
    the new file gets a number after its name.
    """
    data = _csv(columns)
    ours = {data, _csv(earlier or columns)}
    write_atomically(free_path(folder / f"{name}.csv", ours.__contains__), data)


def _csv(columns: dict[str, Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*(column.tolist() for column in columns.values()), strict=True)])
    return text.getvalue().encode()
