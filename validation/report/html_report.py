"""Write a page as `report.html`, and its figures into the folder `figures` beside it."""

import base64
import re
from pathlib import Path

import jinja2

from ...sim.io.files import change_with_the_rest, free_path, write_atomically
from .blocks import Page, Plot
from .rendering import MARK, render


def filled(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.globals |= {
        "kind_of": lambda one: type(one).__name__,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    return environment.get_template(template).render(values)


def write_page(page: Page, versions: dict[str, str], folder: Path) -> Path:
    blocks = [*page.summary, *page.body()]
    figures = {block.name: block.draw() for block in blocks if isinstance(block, Plot)}
    images = dict(zip(figures, render(list(figures.values())), strict=True))
    _replace_figures(
        folder / "figures", {re.sub(r"[^\w.]+", "-", name)[-80:] + ".png": data for name, data in images.items()}
    )
    html = filled("report.html", page=page, blocks=blocks, images=images, versions=versions)
    write_atomically(folder / "report.html", html.encode(errors="replace"))
    return folder / "report.html"


def _replace_figures(folder: Path, images: dict[str, bytes]) -> None:
    """Write the images, and delete the figures of an earlier result, which could be mistaken for this one's.

    Our figures are recognised by a mark in the PNG file. Any other file is neither replaced nor deleted.
    """
    paths = [free_path(folder / name, _is_our_figure) for name in images]
    for path, data in zip(paths, images.values(), strict=True):
        write_atomically(path, data)
    for path in folder.glob("*.png"):
        if path not in paths and path.is_file() and _is_our_figure(path.read_bytes()):
            change_with_the_rest(path, path.unlink)


def _is_our_figure(data: bytes) -> bool:
    return MARK.encode() in data[:200]
