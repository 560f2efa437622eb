"""The pieces that a report is made of. The terminal shows only the tables, texts and notes of a page's summary."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Heading(NamedTuple):
    text: str
    verdict: str = ""


class Text(NamedTuple):
    text: str


class Note(NamedTuple):
    """A caveat on the result, such as a warning."""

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
    """Text that the report shows collapsed, with an optional archive to download."""

    summary: str
    text: str
    archive: bytes | None = None


Block = Heading | Text | Note | Table | Plot | Details


class Page(NamedTuple):
    title: str
    verdict: str
    summary: list[Block]
    """The blocks that the terminal shows, and with which the report opens."""
    body: Callable[[], list[Block]]


def number(value: Any, form: str) -> str:
    """Format `value` by a specification such as ".1%".

    A value that is undefined, or 1e12 or more in size, is shown as a dash. One below 1e-12 in size is taken for a
    rounding error, and shown as 0. A 0 never has a minus sign.

    >>> number(1.8e-15, ".3g"), number(-0.001, ".2f"), number(-0.01, ".2f")
    ('0', '0.00', '-0.01')
    """
    if value is None or not abs(value) < 1e12:
        return "-"
    is_zero = abs(value) < 1e-12 or set(format(value, form)).isdisjoint("123456789")
    return format(abs(0 * value) if is_zero else value, form)


def with_interval(value: Any, interval: Any, form: str) -> str:
    """Format a value as "value [low, high]". An interval whose ends are both undefined is left out."""
    low, high = (number(end, form) for end in interval)
    return number(value, form) if low == high == "-" else f"{number(value, form)} [{low}, {high}]"


def shown(found: dict[str, Any], form: str = ".2f") -> str:
    """Format a finding, which has the keys `value` and `ci`, as "value [low, high]", or as a dash if it is NaN."""
    return "-" if math.isnan(found["value"]) else with_interval(found["value"], found["ci"], form)


def percent(share: float, round_up: bool = False) -> str:
    """Format a fraction as a percentage with at least two significant digits, however small it is.

    >>> percent(0.000123), percent(0.0301, round_up=True), percent(2.5)
    ('0.012%', '3.1%', '250%')
    """
    if not 0 < abs(share) < 1e6:
        return "0%" if share == 0 else "-"
    decimals = max(1 - math.floor(math.log10(abs(100 * share))), 0)
    value = math.ceil(100 * share * 10**decimals - 1e-9) / 10**decimals if round_up else 100 * share
    return f"{value:,.{decimals}f}%"
