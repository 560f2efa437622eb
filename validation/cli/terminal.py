"""A result on standard output: its summary, or one JSON object."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from ..pages import page_of
from ..report.blocks import Cell, Note, Table, Text
from ..storage.json_form import to_json
from ..versions import current_versions

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show(result: object, as_json: bool, versions: dict[str, str] | None = None) -> None:
    """`versions` are those of the software that made the result, if that is not the one that is running."""
    page = page_of(result)
    if as_json:
        print(to_json(result, current_versions() if versions is None else versions), flush=True)
        for note in (block for block in page.summary if isinstance(block, Note)):
            print(f"Note: {note.text}", file=sys.stderr)
        return
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)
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
    text = "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
    print(text.encode(console.encoding, "replace").decode(console.encoding), end="", flush=True)


def _styled(cell: str | Cell) -> RichText:
    return RichText(cell) if isinstance(cell, str) else RichText(cell.text, _COLOURS.get(cell.verdict, ""))
