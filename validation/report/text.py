"""A page's summary as text for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from .blocks import Cell, Note, Page, Table, Text

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_WIDTH = 120


def summary_text(page: Page, for_terminal: bool) -> str:
    """Return a page's summary and verdict as text: in colour and at the terminal's width, or plain in 120 columns."""
    plain = {} if for_terminal else {"width": _WIDTH, "color_system": None}
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False, **plain)  # type: ignore[arg-type]
    with console.capture() as captured:
        for block in page.summary:
            if isinstance(block, Table):
                table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
                for name in block.header:
                    table.add_column(RichText(name), overflow="fold")
                for row in block.rows:
                    table.add_row(*map(_styled, row))
                console.print(table)
            elif isinstance(block, Text | Note):
                console.print(f"Note: {block.text}" if isinstance(block, Note) else block.text, soft_wrap=True)
        if page.verdict:
            console.print(RichText(f"Verdict: {page.verdict}", f"bold {_COLOURS[page.verdict]}"))
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def _styled(cell: str | Cell) -> RichText:
    return RichText(cell) if isinstance(cell, str) else RichText(cell.text, _COLOURS.get(cell.verdict, ""))
