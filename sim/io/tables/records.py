"""Splits a table's text into rows, each with its line in the file, and into cells, which pandas parses."""

import io
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checks import Indices
from ...errors import InputError

_LINE_BREAK = "\ue000"
"""The placeholder for a line break inside quotes, which keeps each row on one line."""
_EMPTY = "\ue001"
"""The placeholder for an empty cell in quotes, which would not be counted if spaces separate the cells."""


class Records(NamedTuple):
    """The rows of a table that are not empty, each with its text, its line in the file and its width.

    A row's width counts its cells up to the last that is not empty.
    """

    texts: list[str]
    lines: Indices
    widths: Indices
    separator: str

    def select(self, kept: NDArray[np.bool_]) -> "Records":
        return Records(list(compress(self.texts, kept)), self.lines[kept], self.widths[kept], self.separator)

    def cells(self, positions: Sequence[int]) -> list[tuple[list[str], Any]]:
        """Return each column at `positions` as its distinct texts, and each row's index among those texts."""
        import pandas as pd  # slow to import, and most models have no table

        width, between = max(positions) + 1, self.separator
        first_row = between.join(["x"] * width)  # which tells pandas how many columns to expect
        text = "\n".join([first_row, *self.texts])
        options = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
        frame = _parsed(text, between, width, positions, **options)
        columns = (pd.factorize(frame[k].to_numpy()[1:]) for k in positions)
        return [([one.replace(_LINE_BREAK, "\n") for one in distinct], codes) for codes, distinct in columns]


def _parsed(text: str, separator: str, width: int, positions: Sequence[int], **options: Any) -> Any:
    import pandas as pd

    return pd.read_csv(
        io.StringIO(text),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        usecols=sorted(set(positions)),
        index_col=False,
        skipinitialspace=True,
        low_memory=False,
        **options,
    )


def records_of(text: str, separator: str, first_line: int = 1) -> Records:
    """Split text, which begins at `first_line` of its file, into rows.

    The separator " " stands for any run of spaces and tabs.
    """
    if separator == " ":
        text = text.replace("\t", " ")
    bare = text
    if '"' in text:
        text, bare = _with_plain_quotes(text, separator, first_line)
    texts = text.split("\n")
    rows = texts if bare is text else bare.split("\n")
    if separator == " ":
        texts = [one.strip(" ") for one in texts]
        widths = [len(list(filter(None, one.rstrip(" " + _EMPTY).split(" ")))) for one in rows]
    else:
        trimmed = (one.rstrip(separator + " \t" + _EMPTY) for one in rows)
        widths = [one.count(separator) + 1 if one else 0 for one in trimmed]
    lines = first_line + np.arange(len(texts))
    if _LINE_BREAK in text:
        lines[1:] += np.cumsum([one.count(_LINE_BREAK) for one in texts[:-1]], dtype=np.int64)
    return Records(texts, lines, np.array(widths, np.int64), separator).select(np.array(widths) > 0)


def _with_plain_quotes(text: str, separator: str, first_line: int) -> tuple[str, str]:
    """Return the text with each quoted cell on one line and unpadded, and a copy with a placeholder for each such cell.

    The copy serves to count the cells. A quotation mark that is not closed is refused here, since pandas would take it
    to open a cell that swallows the next rows.
    """
    between, padding = re.escape(separator), "" if separator == " " else " *+"
    quoted = re.compile(rf'(?<![^{between}\n]){padding}"((?:[^"]++|"")*+)("{padding}(?![^{between}\n]))?')
    plain, bare, end = [], [], 0
    for match in quoted.finditer(text):
        if match[2] is None:
            line = first_line + text.count("\n", 0, match.start())
            raise InputError(f'row {line} has a quotation mark that is not closed; inside quotes, write " as ""')
        before, end = text[end : match.start()], match.end()
        plain += [before, '"', match[1].replace("\n", _LINE_BREAK), '"']
        bare += [before, "x" if match[1].strip() else _EMPTY]
    return "".join([*plain, text[end:]]), "".join([*bare, text[end:]])


@cache
def _exact_floats() -> dict[str, str]:
    """Return the options with which pandas reads floats exactly.

    Before pandas 3.1 the last digit is right only on request, and from then on the request is deprecated.
    """
    major, minor, *_ = version("pandas").split(".")
    return {} if (int(major), int(minor)) >= (3, 1) else {"float_precision": "round_trip"}


def plain_numbers(text: str, separator: str, width: int, positions: Sequence[int]) -> list[Any] | None:
    """Return the columns at `positions` as arrays. This is the fast path for a table without irregularities.

    Return None unless every row has `width` cells, and those columns hold only numbers.
    """
    decimal = "," if separator == ";" and "." not in text else "."
    text = text.replace(separator + "\n", "\n")  # NEST 2 ends each row with a tab
    try:
        frame = _parsed(text, separator, width, positions, decimal=decimal, **_exact_floats())
    except ValueError:
        return None
    n_cells = len(text.split()) if separator == " " else text.count(separator) + len(frame)
    if n_cells != len(frame) * width:
        return None
    columns = [frame[k].to_numpy() for k in positions]
    return columns if all(one.dtype.kind in "if" and not np.isnan(one).any() for one in columns) else None
