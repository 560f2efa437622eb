"""A result as text, as HTML, as a figure, and for pandas and xarray. `Result` calls these."""

from functools import partial
from typing import TYPE_CHECKING

from ..sim import checks
from ..sim.errors import InputError
from ..sim.result import Result
from .pages import page_of
from .report.blocks import Plot
from .report.text import summary_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_text(result: Result) -> str:
    return summary_text(page_of(result), for_terminal=False).strip("\n")


def as_html(result: Result) -> str:
    from .report.html_report import filled  # slow to import

    page = page_of(result)
    return filled("notebook.html", page=page, blocks=[block for block in page.summary if not isinstance(block, Plot)])


def as_figure(result: Result, name: str | None) -> "Figure":
    from .report.rendering import png  # slow to import

    page = page_of(result)
    if not (plots := {block.name: block for block in (*page.summary, *page.body()) if isinstance(block, Plot)}):
        raise InputError("this result has nothing to draw")
    checks.require_known("figure", name := name or next(iter(plots)), plots)
    figure = plots[name].draw()
    figure._repr_png_ = partial(png, figure)  # a notebook then shows it, whether or not pyplot was imported
    return figure
