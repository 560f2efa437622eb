"""The names of neurons, by which the arrays of a model's files are put in one order."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..checks import Floats
from ..errors import InputError
from .tables.cells import is_number, tidy
from .tables.reading import Reading


def _natural_order(names: Iterable[str]) -> list[str]:
    """Sort the names alphabetically, but with numbers in numerical order, so that n2 comes before n10."""
    return sorted(names, key=lambda name: [(len(part), part) if k % 2 else part for k, part in _parts(name)])


def _parts(name: str) -> Iterable[tuple[int, str]]:
    return enumerate(re.split(r"(\d+)", tidy(name)))


def _are_names(labels: Sequence[str] | None) -> bool:
    """Whether the labels can be the names of neurons: all present, all different, and not all short numbers.

    Short numbers, such as indices and angles, have already been dealt with by the reader of tables.
    """
    if not labels or not all(labels) or len(set(map(tidy, labels))) < len(labels):
        return False
    return not all(is_number(label) and len(label) < 6 for label in labels)


class NeuronNames:
    """The sizes and the neurons' names of a model's groups, which are its populations and sources.

    A group takes its names from the model file, or else from the first array that has labels for it.
    """

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self._names: dict[str, list[str]] = {}
        self._shown: set[str] = set()
        """The groups whose names come from the model file or from weights, and so label the results."""
        self._sorted: set[str] = set()
        """The groups whose names were learnt from a list of synapses and then sorted into another order."""

    def add_group(self, group: str, size: int, names: Sequence[str] | None = None) -> None:
        self.sizes[group] = size
        if names is not None:
            self._names[group] = list(names)
            self._shown.add(group)

    def shown(self, group: str) -> list[str] | None:
        return self._names[group] if group in self._shown else None

    def arranged(
        self, reading: Reading, rows: Sequence[str], columns: Sequence[str], of_weights: bool
    ) -> Floats | sparse.sparray:
        """The array in the neurons' order. `rows` and `columns` are the groups along its last two axes, if any."""
        array = reading.array
        if sparse.issparse(array) and reading.rows is not None and reading.columns is not None:
            return self._placed(array.tocoo(), reading.rows, reading.columns, rows, columns)
        self._require_not_transposed(reading, rows, columns)
        row_labels, column_labels = reading.rows, reading.columns
        if rows and list(rows) == list(columns):  # the labels of one side serve both
            row_labels, column_labels = row_labels or column_labels, column_labels or row_labels
            if not _are_names(column_labels) or not self._overlap(row_labels, column_labels):
                row_labels = column_labels = column_labels if _are_names(column_labels) else row_labels
        for axis, groups, labels in ((-1, columns, column_labels), (-2, rows, row_labels)):
            if groups and len(getattr(array, "shape", ())) >= -axis:
                order = self._order(labels, groups, of_weights)
                array = array if order is None else array.take(order, axis)
        return array

    def require_known_order(self, groups: Sequence[str]) -> None:
        """Refuse unlabelled values for these groups' neurons, if a group's order comes only from sorting names."""
        if self._sorted.intersection(groups):
            raise InputError(
                "it has a value for each neuron but not their names, and a list of synapses gives them no order; "
                'label the values with the names, or list the neurons in order, as in names = ["AVAL", "AVAR"]'
            )

    @staticmethod
    def _overlap(first: Sequence[str] | None, second: Sequence[str] | None) -> bool:
        return bool(first and second and set(map(tidy, first)) & set(map(tidy, second)))

    def _expected(self, groups: Sequence[str]) -> list[str]:
        """Return the names of the groups' neurons in order, with an empty string for each that has no name yet."""
        return [name for group in groups for name in self._names.get(group) or [""] * self.sizes[group]]

    def _require_not_transposed(self, reading: Reading, rows: Sequence[str], columns: Sequence[str]) -> None:
        def has_names(labels: Sequence[str] | None, groups: Sequence[str]) -> bool:
            return _are_names(labels) and any(self._overlap(labels, self._names.get(group)) for group in groups)

        is_in_place = has_names(reading.rows, rows) or has_names(reading.columns, columns)
        if has_names(reading.rows, columns) and not is_in_place:
            raise InputError("its rows have the names of the neurons that must be its columns; transpose it")

    def _order(self, labels: Sequence[str] | None, groups: Sequence[str], of_weights: bool) -> list[int] | None:
        """Return the position of each neuron among the labels, or None if the array keeps the order that it has."""
        if labels is None or not _are_names(labels) or len(labels) != sum(self.sizes[group] for group in groups):
            self.require_known_order(groups)
            return None
        expected, places = self._expected(groups), {tidy(label): k for k, label in enumerate(labels)}
        if not self._overlap(labels, expected):
            self.require_known_order(groups)
        elif all(expected) and places.keys() == set(map(tidy, expected)):
            return [places[tidy(name)] for name in expected]
        else:
            named = {name: places.get(tidy(name)) == k for k, name in enumerate(expected) if name}
            absent = [name for name in named if tidy(name) not in places]
            for name in absent or [name for name, is_in_place in named.items() if not is_in_place]:
                where = "nowhere" if absent else "in another place"
                raise InputError(f"its labels are the neurons' names, but {name!r:.40} stands {where}; correct them")
        self._learn(list(labels), groups, of_weights)
        return None

    def _learn(self, names: list[str], groups: Sequence[str], of_weights: bool) -> None:
        for group in groups:
            own, names = names[: self.sizes[group]], names[self.sizes[group] :]
            if group not in self._names:
                self._names[group] = own
                self._shown.update([group] if of_weights else [])

    def _placed(
        self, matrix: Any, targets: Sequence[str], sources: Sequence[str], rows: Sequence[str], columns: Sequence[str]
    ) -> Any:
        """Return a list's synapses between named neurons as a `[target, source]` matrix over the whole groups."""
        is_recurrent = list(rows) == list(columns)
        self._learn_from_list([*sources, *targets] if is_recurrent else sources, columns)
        self._learn_from_list(targets, rows)
        ends = self._places(targets, rows)[matrix.row], self._places(sources, columns)[matrix.col]
        return sparse.csr_array((matrix.data, ends), (len(self._expected(rows)), len(self._expected(columns))))

    def _learn_from_list(self, listed: Sequence[str], groups: Sequence[str]) -> None:
        names = list(dict.fromkeys(listed))
        for group in (group for group in groups if group not in self._names):
            if len(groups) > 1 or len(names) != self.sizes[group]:
                raise InputError(
                    f"it names {len(names):,} neurons, which does not show which neurons make up {group}; "
                    f'list all {self.sizes[group]:,} under that population or source, as in names = ["AVAL", "AVAR"]'
                )
            self._learn(ordered := _natural_order(names), [group], of_weights=True)
            self._sorted.update([group] if ordered != names else [])

    def _places(self, names: Sequence[str], groups: Sequence[str]) -> Any:
        expected = self._expected(groups)
        if len(places := {tidy(name): k for k, name in enumerate(expected)}) < len(expected):
            raise InputError(f"{' and '.join(groups)} share names of neurons; make a projection for each")
        for name in (name for name in names if tidy(name) not in places):
            raise InputError(f"it has a neuron {name!r:.40}, which is not among the names of {' and '.join(groups)}")
        return np.array([places[tidy(name)] for name in names])
