"""A result on standard output: its summary, or one JSON object."""

import sys

from ..pages import page_of
from ..report.blocks import Note, Page
from ..report.text import summary_text
from ..storage.json_form import to_json
from ..versions import current_versions


def show(result: object, as_json: bool, versions: dict[str, str] | None = None) -> None:
    """Print the result's summary, or its JSON with the notes on standard error.

    `versions` are those of the software that made the result. By default they are those of the running software.
    """
    page = page_of(result)
    if as_json:
        print(to_json(result, current_versions() if versions is None else versions), flush=True)
        for note in (block for block in page.summary if isinstance(block, Note)):
            print(f"Note: {note.text}", file=sys.stderr)
    else:
        show_page(page)


def show_page(page: Page) -> None:
    text, encoding = summary_text(page, sys.stdout.isatty()), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), end="", flush=True)
