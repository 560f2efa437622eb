"""The body of a Python function as it is written, with the arrays that are too large to stand in it."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .frame import NAMES_IN_BUILD
from .names import Names, python_variable

_MOST_INLINE = 40
_WIDTH = 112
_INDENT = "    "


def number(value: float) -> str:
    return f"{value:.12g}"


def _wrapped(opening: str, items: Sequence[str], closing: str, *, fill: bool = False) -> str:
    """Write the items on one line if they fit. Otherwise each has a line, or with `fill` as many share one as fit."""
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _WIDTH - 24 and "\n" not in line:
        return line
    body = textwrap.fill(", ".join(items), _WIDTH - 12) if fill else ",\n".join(items)
    return f"{opening}\n{textwrap.indent(body, _INDENT)},\n{closing}"


def dictionary(entries: Mapping[str, str]) -> str:
    """Return the code of a dictionary. The keys are text, which is quoted here, and the values are already code."""
    return _wrapped("{", [f"{quoted(key)}: {value}" for key, value in entries.items()], "}")


def quoted(text: str) -> str:
    """Return a name or a line of Brian2's code as a string literal. Neither may hold a quote or a backslash."""
    return f'"{text}"'


def block(lines: Sequence[str]) -> str:
    """Return one or more lines of Brian2's code as a string literal."""
    return quoted(lines[0]) if len(lines) == 1 else "\n".join(['"""', *lines, '"""'])


class Listing:
    """The lines of the script's `build_network` as they are written, with its Brian2 objects and large arrays."""

    def __init__(self) -> None:
        self.names = Names()
        self.arrays: dict[str, NDArray[np.number]] = {}
        self._objects: list[str] = []
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(line)

    def section(self, comment: str) -> None:
        self._lines += ["", f"# {comment}"]

    def call(self, function: str, *arguments: str) -> None:
        self.add(_wrapped(f"{function}(", arguments, ")"))

    def create(self, name: str, kind: str, *arguments: str) -> str:
        """Make a Brian2 object of the network, and return its variable."""
        self._objects.append(variable := python_variable(name, NAMES_IN_BUILD))
        self.call(f"{variable} = {kind}", *arguments, f"name={quoted(name)}")
        return variable

    def array(self, key: str, values: ArrayLike) -> str:
        """The code for an array, which is inline if it is small, and is otherwise kept under the name `key`."""
        array = np.asarray(values)
        if array.size > _MOST_INLINE:
            self.arrays[key] = array
            return f"arrays[{quoted(key)}]"
        code = _wrapped("np.array([", [number(value) for value in array.flat], "])", fill=True)
        return f"{code}.reshape{array.shape}" if array.ndim > 1 else code

    def quantity(self, key: str, values: ArrayLike, unit: str = "") -> str:
        """The code for values in a unit: one number if they are all the same."""
        array = np.asarray(values)
        code = self.array(key, array) if np.ptp(array) else number(array.flat[0])
        return f"{code} * {unit}" if unit else code

    def body(self) -> str:
        ending = _wrapped("return Network(", self._objects, ")", fill=True)
        return textwrap.indent("\n".join([*self._lines, "", ending]).lstrip("\n"), _INDENT) + "\n"
