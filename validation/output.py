"""A result's folder: `arrays.npz`, which holds all of it, and the JSON, figures and report drawn from that."""

import base64
import csv
import io
import os
import re
from importlib import resources
from itertools import count
from pathlib import Path
from typing import Any

import jinja2

from ..sim import InputError, Model, load_model, save_model
from ..sim.io.files import write_atomically
from . import storage
from .blocks import Plot
from .json_form import to_json
from .pages import page_of
from .studies.result import Study
from .sweeps.export import write_sweep
from .sweeps.result import Sweep

_MOST_JSON_VALUES = 500_000
"""Larger matrices are in `arrays.npz` alone."""
_MARK = "drawn by spikemoments"


def save_result(result: Any, folder: str | os.PathLike[str]) -> Path:
    """Write a result's arrays, JSON, figures and HTML report in `folder`, and return the report's path."""
    saved = storage.Saved(result, storage.current_versions())
    page_of(result)  # refuses what is no result, before anything is replaced
    if isinstance(result, Study) and result.model is not None:
        _save_trained(result.model, Path(folder) / "model.toml")
    write_arrays(saved, Path(folder))
    return write_report(saved, Path(folder))


def _save_trained(model: Model, path: Path) -> None:
    """A model file may have been edited by hand, so another one is never replaced."""
    if not path.exists():
        save_model(model, path)
    elif load_model(path) != model:
        raise InputError(f"{path} holds another model; move it, or choose another folder")


def _write_table(folder: Path, name: str, columns: dict[str, Any]) -> None:
    """A file of that name with other columns is the user's own, so the table takes the next free name."""
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*(column.tolist() for column in columns.values()), strict=True)])
    data = text.getvalue().encode()
    header = data[: data.index(b"\n")]
    paths = (folder / f"{name}{f'-{k}' if k else ''}.csv" for k in count())
    write_atomically(next(one for one in paths if not one.exists() or one.read_bytes().startswith(header)), data)


def write_arrays(saved: storage.Saved, folder: Path) -> None:
    write_atomically(folder / storage.FILE_NAME, storage.pack(saved))


def write_report(saved: storage.Saved, folder: Path) -> Path:
    write_atomically(folder / "result.json", to_json(saved.result, saved.versions, _MOST_JSON_VALUES).encode())
    for name, columns in saved.result.tables.items() if isinstance(saved.result, Study) else ():
        _write_table(folder, name, columns)
    if isinstance(saved.result, Sweep):
        write_sweep(saved.result, saved.versions, folder)
    page = page_of(saved.result)
    blocks = [*page.summary, *page.body()]
    images = {block.name: _png(block) for block in blocks if isinstance(block, Plot)}
    _replace_figures(
        folder / "figures", {re.sub(r"[^\w.]+", "-", name)[-80:] + ".png": data for name, data in images.items()}
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    html = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8")).render(
        page=page,
        blocks=blocks,
        images=images,
        versions=saved.versions,
        kind_of=lambda block: type(block).__name__,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    write_atomically(folder / "report.html", html.encode(errors="replace"))
    return folder / "report.html"


def _png(plot: Plot) -> bytes:
    buffer = io.BytesIO()
    plot.draw().savefig(buffer, format="png", dpi=110, metadata={"Software": _MARK})
    return buffer.getvalue()


def _replace_figures(folder: Path, images: dict[str, bytes]) -> None:
    """An earlier result's figures would pass for this one's. They are known by their mark; others stay."""
    for name, data in images.items():
        write_atomically(folder / name, data)
    for path in folder.glob("*.png"):
        if path.name not in images and path.is_file() and _MARK.encode() in path.read_bytes()[:200]:
            path.unlink()
