"""A result's folder: `arrays.npz`, which holds all of it, and the JSON, figures and report drawn from that."""

import os
from pathlib import Path

from ..sim.io.files import all_or_nothing, write_atomically
from .pages import page_of
from .report.html_report import write_page
from .report.study_files import save_trained, write_table
from .report.sweep_files import write_sweep
from .storage.json_form import to_json
from .storage.result_file import Saved, save
from .storage.study import Study
from .sweeps.result import Sweep
from .versions import current_versions

_MOST_JSON_VALUES = 500_000
"""Larger matrices are in `arrays.npz` alone."""


def save_result(result: object, folder: str | os.PathLike[str]) -> Path:
    """Write a result's arrays, JSON, figures and HTML report in `folder`, and return the report's path.

    They replace an earlier result's files all together, or not at all.

    Args:
        result: Of any function of this package.
        folder: It is made if need be.

    Returns:
        The path of `report.html`.
    """
    saved = Saved(result, current_versions())
    page_of(result)  # refuses what is no result, before anything is replaced
    with all_or_nothing():
        if isinstance(result, Study) and result.model is not None:
            save_trained(result.model, Path(folder) / "model.toml")
        save(saved, Path(folder))
        return write_report(saved, Path(folder))


@all_or_nothing()
def write_report(saved: Saved, folder: Path) -> Path:
    result, versions = saved
    write_atomically(folder / "result.json", to_json(result, versions, _MOST_JSON_VALUES).encode())
    if isinstance(result, Study):
        for name, columns in result.tables.items():
            write_table(folder, name, columns)
    if isinstance(result, Sweep):
        write_sweep(result, versions, folder)
    return write_page(page_of(result), versions, folder)
