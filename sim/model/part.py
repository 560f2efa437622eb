"""What the parts of a description share: they are frozen, and are equal if their values are."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from .. import checks
from ..errors import InputError

T = TypeVar("T")


class Part:
    """Equality by value, for frozen dataclasses that hold arrays."""

    def _values(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}  # type: ignore[arg-type]

    def _compared(self) -> dict[str, Any]:
        """Return the fields that count for equality. Labels, such as the neurons' names, do not count."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init and item.compare}  # type: ignore[arg-type]

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(_same(value, getattr(other, name)) for name, value in self._compared().items())

    def __hash__(self) -> int:
        return hash(tuple(getattr(value, "shape", value) for value in self._compared().values()))


class Named(Mapping[str, T]):
    """A read-only dictionary whose order counts, since populations are numbered in it."""

    def __init__(self, items: Mapping[str, T]) -> None:
        self._items = dict(items)

    def __getitem__(self, name: str) -> T:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __or__(self, other: Mapping[str, T]) -> dict[str, T]:
        return {**self, **other}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        return list(self) == list(other) and all(_same(value, other[name]) for name, value in self.items())

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(self._items)


def part_from(kind: type[T], key: str, value: Any) -> T:
    """Return `value` as an object of the class `kind`. It may be one already, or be a dictionary of its fields."""
    if isinstance(value, kind):
        return value
    known = {item.name: item.default is MISSING for item in fields(kind)}  # type: ignore[arg-type]
    if not isinstance(value, Mapping):
        raise InputError(f"{key} must be a table with the keys {', '.join(known)}, but is {value!r:.60}")
    given = {str(name).lower(): one for name, one in value.items()}
    for name in given:
        checks.require_known("key", name, known, prefix=f"{key}.")
    for name in (name for name, is_required in known.items() if is_required and name not in given):
        raise InputError(f"{key}.{name} is missing")
    with checks.prefixed(f"{key}."):
        return kind(**given)


def _same(first: Any, second: Any) -> bool:
    if first is None or isinstance(first, Part | Named | str | tuple) or isinstance(second, Part | str):
        return (first is None) == (second is None) and first == second
    if sparse.issparse(first) and sparse.issparse(second):
        return first.shape == second.shape and (first is second or not (first != second).nnz)
    return np.shape(first) == np.shape(second) and np.array_equal(dense(first), dense(second))


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
