"""The pieces that a report is made of. The terminal shows the tables and notes among them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Heading(NamedTuple):
    text: str
    verdict: str = ""


class Text(NamedTuple):
    text: str


class Note(NamedTuple):
    """Something that limits the result."""

    text: str


class Cell(NamedTuple):
    """A table entry that is coloured by its verdict."""

    text: str
    verdict: str


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


class Plot(NamedTuple):
    name: str
    caption: str
    draw: Callable[[], Any]


class Details(NamedTuple):
    """Folded text, with an archive to download."""

    summary: str
    text: str
    archive: bytes | None = None


Block = Heading | Text | Note | Table | Plot | Details


class Page(NamedTuple):
    title: str
    verdict: str
    summary: list[Block]
    """What the terminal shows, and the report opens with."""
    body: Callable[[], list[Block]]


def number(value: Any, form: str) -> str:
    """`value` in a format such as ".1%", or a dash where it is undefined."""
    return format(value, form) if value is not None and abs(value) < 1e12 else "-"


def with_interval(value: Any, interval: Any, form: str) -> str:
    return f"{number(value, form)} [{number(interval[0], form)}, {number(interval[1], form)}]"
