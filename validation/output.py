"""A result's folder: `arrays.npz`, which holds all of it, and the JSON, figures and report drawn from that."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..mnn import PartialPrediction
from ..sim.errors import InputError
from ..sim.io.files import all_or_nothing, write_atomically
from ..sim.io.model_file import load_model, save_model
from .fitting.results import Fit
from .pages import page_of
from .report.html_report import write_page
from .report.study_files import save_trained, write_table
from .report.sweep_files import write_sweep
from .storage.json_form import to_json
from .storage.ownership import require_no_foreign_files
from .storage.result_file import Saved, load_result, save
from .storage.study import Study
from .sweeps.result import Sweep
from .versions import current_versions

_MOST_JSON_VALUES = 2000
"""An array with more values than this is left out of the JSON, and is in `arrays.npz` alone."""


def save_result(result: object, folder: str | os.PathLike[str]) -> Path:
    """Write a result's arrays, JSON, figures and HTML report in `folder`, and return the report's path.

    The files of an earlier result are replaced all together, or not at all. The folder is refused if it has files of
    the same names that are not from an earlier result.

    Args:
        result: The result of any function of this package.
        folder: The folder to write in. It is made if need be.

    Returns:
        The path of `report.html`.
    """
    saved = Saved(result, current_versions())
    if isinstance(result, PartialPrediction):
        raise InputError("a partial prediction cannot be saved or reported: call predict without `only`")
    page_of(result)  # refuses what is no result, before anything is replaced
    require_no_foreign_files(folder := Path(folder))
    with all_or_nothing():
        if isinstance(result, Study) and result.model is not None:
            save_trained(result.model, folder / "model.toml")
        if isinstance(result, Fit):
            require_no_foreign_model(folder)
            save_model(result.model, folder / "model.toml")
        save(saved, folder)
        return write_report(saved, folder)


def require_no_foreign_model(folder: Path) -> None:
    """Refuse to overwrite `model.toml`, unless an earlier fit wrote it and its model has not been edited since."""
    if os.path.lexists(path := folder / "model.toml"):
        with suppress(InputError):
            if isinstance(earlier := load_result(folder), Fit) and earlier.model == load_model(path):
                return
        raise InputError(f"{path} holds another model; move it, or choose another folder")


@all_or_nothing()
def write_report(saved: Saved, folder: Path) -> Path:
    result, versions = saved
    write_atomically(folder / "result.json", to_json(result, versions, _MOST_JSON_VALUES).encode())
    if isinstance(result, Study) and result.tables:
        earlier = _earlier_tables(folder)
        for name, columns in result.tables.items():
            write_table(folder, name, columns, earlier.get(name))
    if isinstance(result, Sweep):
        write_sweep(result, versions, folder)
    return write_page(page_of(result), versions, folder)


def _earlier_tables(folder: Path) -> dict[str, dict[str, Any]]:
    """The tables of the result that is about to be replaced."""
    try:
        earlier = load_result(folder)
    except InputError:
        return {}
    return earlier.tables if isinstance(earlier, Study) else {}
