"""A table's columns as text, whatever they came from, and the names under which they are found."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError

MOST_ROWS = 5_000_000


class Column(NamedTuple):
    """A column of text, in which row k holds `texts[codes[k]]`. Each distinct text then needs parsing only once."""

    name: str
    texts: list[str]
    codes: NDArray[np.integer[Any]]
    rows: NDArray[np.integer[Any]]
    """The numbers by which messages name the rows."""

    def select(self, kept: NDArray[np.bool_]) -> "Column":
        """Return the column with only the `kept` rows, and only the texts that those hold."""
        if kept.all():
            return self
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return Column(self.name, [self.texts[k] for k in used], codes, self.rows[kept])

    def complaint(self, bad: NDArray[np.bool_], problem: str) -> InputError:
        """An error about the first of the rows that `bad` marks."""
        k = np.argmax(bad)
        return InputError(f"column {self.name}, row {self.rows[k]} is {self.texts[self.codes[k]]!r:.40}, {problem}")


class Table(NamedTuple):
    header: list[str]
    read: Callable[[Sequence[int]], tuple[list[Column], list[str]]]
    """Reads the columns at the given positions, and returns them with any warnings. Other columns are not kept."""
    decimal_comma_likely: bool = False


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces, punctuation and a unit in brackets."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]\W*$|[\W_]", "", folded)


def find_column(header: Sequence[str], name: str) -> int | None:
    """The position of the column called `name`; an exact match wins over a loose one."""
    found = [k for k, one in enumerate(header) if one == name]
    found = found or [k for k, one in enumerate(header) if plain_name(one) == plain_name(name) != ""]
    if len(found) > 1:
        both = " and ".join(f"{k + 1} ({header[k]})" for k in found[:2])
        raise InputError(f"columns {both} could both be {name}; rename one")
    return found[0] if found else None
