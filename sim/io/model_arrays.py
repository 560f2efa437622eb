"""Reads the arrays of a model file, whether inline or in files of their own, and puts them in the neurons' order."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .. import checks
from ..errors import InputError
from ..model.model import SHORT_FORM_POPULATION
from . import archive
from .array_file import read_array
from .neuron_names import NeuronNames
from .tables.reading import ListOptions, Reading, Shape

LIST_KEYS = ListOptions._fields
"""The keys that may stand beside the name of a file of weights, and say how to read that file."""


class ModelArrays:
    """Reads the array files that a model file names, relative to `folder`.

    If `folder` is None, no file is read. A string in place of an array is then passed on, for the model's classes to
    refuse.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder, self.names = folder, NeuronNames()
        self.paths: dict[str, Path] = {}
        """The paths of the arrays that were read, by key."""

    def size_of(self, groups: Sequence[str]) -> int:
        return sum(self.names.sizes[group] for group in groups)

    def of_neurons(self, key: str, value: Any, kind: str, groups: Sequence[str]) -> Any:
        """Return the value, read from its file if it names one, with a column for each neuron of `groups`.

        `kind` is that of a `Shape`, and `groups` are the names of populations or sources.
        """
        reading = self._read(key, value, Shape(kind, self.size_of(groups)))
        return self._arranged(key, value, reading, groups if kind == "square" else (), groups)

    def vector(self, key: str, value: Any, length: int) -> Any:
        reading = self._read(key, value, Shape("vector", length))
        return value if reading is None else reading.array

    def column(self, key: str, value: Any) -> Any:
        """Return the value, read as a list of any length if it names a file."""
        reading = self._read(key, value, Shape("any"))
        return (
            value if reading is None else np.squeeze(reading.array) if reading.array.size > 1 else reading.array.ravel()
        )

    def path_or_value(self, value: Any) -> Any:
        """Return the path that a string names, and any other value as it is."""
        if not isinstance(value, str):
            return value
        if self._folder is None:
            raise InputError(f"the model names the file {value}, but may name no files here")
        return self._folder / os.path.expanduser(value.replace("\\", "/"))

    def short_form_weights(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the settings of `[synapses]` with the weights read from their file.

        The number of neurons comes from the weights, or from `names` if the file lists synapses between named neurons.
        """
        key, group, options = "synapses.weights", SHORT_FORM_POPULATION, _list_options("synapses", values)
        names = checks.neuron_names("synapses.names", values.get("names"))
        if (reading := self._read(key, values["weights"], Shape("square"), options)) is None:
            return values
        is_named_list = sparse.issparse(reading.array) and reading.rows is not None
        self.names.add_group(
            group, len(names) if names and is_named_list else max(reading.array.shape, default=0), names
        )
        self._use_what_it_states("synapses", key, values, reading, jumps=not values.get("tau_ms"))
        weights = self._arranged(key, values["weights"], reading, [group], [group], of_weights=True)
        return values | {"weights": weights, "names": self.names.shown(group)}

    def projection_weights(self, name: str, values: dict[str, Any], unit: str, jumps: bool) -> dict[str, Any]:
        """Return the settings of a projection, with the matrix under the key `unit` read from its file."""
        key, options, sources = f"{name}.{unit}", _list_options(name, values), [values["source"]]
        targets = values["target"] if isinstance(values["target"], list) else [values["target"]]
        reading = self._read(key, values[unit], Shape("matrix", self.size_of(sources), self.size_of(targets)), options)
        if reading is not None:
            self._use_what_it_states(name, key, values, reading, jumps)
        return values | {unit: self._arranged(key, values[unit], reading, targets, sources, of_weights=True)}

    def _read(self, key: str, value: Any, shape: Shape, options: ListOptions | None = None) -> Reading | None:
        """Read the file that the value names, or return None if it names none."""
        if not isinstance(value, str) or self._folder is None:
            return None
        if re.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", value):
            raise InputError(f'{key} is the text "{value}"; write a number without quotes, with a decimal point')
        path = self.path_or_value(value)
        with checks.prefixed(f"{key}: "):
            reading = read_array(path, shape, key, options)
        self.paths[key] = path
        return reading

    def _arranged(
        self,
        key: str,
        value: Any,
        reading: Reading | None,
        rows: Sequence[str],
        columns: Sequence[str],
        of_weights: bool = False,
    ) -> Any:
        with archive.naming(key):
            if reading is not None:
                return self.names.arranged(reading, rows, columns, of_weights)
            if isinstance(value, list):
                self.names.require_known_order([*rows, *columns])
        return value

    def _use_what_it_states(self, name: str, key: str, values: dict[str, Any], reading: Reading, jumps: bool) -> None:
        """Put the delay that a list of synapses states into `values`, and refuse a file that contradicts the model.

        A file of PSP peaks may stand for `weight_mv` only if the synapses are jumps. Otherwise the peak is less than
        the whole voltage that a spike delivers.
        """
        is_psp = any(re.search(r"(?i)(\b|_)[ei]?psps?(\b|_)", heading) for heading in reading.headings)
        if is_psp and not jumps and key.endswith(("weights", "weight_mv")):
            raise InputError(
                f"{key} is all the voltage that a spike delivers, but its file holds the peaks of PSPs; "
                "give it as psp_mv under [[projections]]"
            )
        if reading.delay_ms is None:
            return
        for own, stated in (("delay_ms", reading.delay_ms), ("delay_sd_ms", 0.0)):
            if own in values and not np.isclose(checks.number(f"{name}.{own}", values[own]), stated, rtol=1e-6, atol=0):
                raise InputError(
                    f"{name}.{own} is {values[own]:g}, but the file of {key} gives every synapse a delay of "
                    f"{reading.delay_ms:g} ms; remove the key, or put that column in ignore_columns"
                )
        values.setdefault("delay_ms", reading.delay_ms)


def _list_options(name: str, values: dict[str, Any]) -> ListOptions:
    """Remove the `LIST_KEYS` from `values`, and return them as checked options."""
    first_id, ignored, unit = (values.pop(key, None) for key in LIST_KEYS)
    if first_id is not None:
        source, target = first_id if isinstance(first_id, list) and len(first_id) == 2 else (first_id, first_id)
        first_id = (
            checks.whole_number(f"{name}.first_id", source, 0),
            checks.whole_number(f"{name}.first_id", target, 0),
        )
    ignored = [ignored] if isinstance(ignored, str) else ignored or []
    if not isinstance(ignored, list) or not all(isinstance(one, str) for one in ignored):
        raise InputError(f'{name}.ignore_columns must be a list of headings, such as ["type"]')
    return ListOptions(first_id, ignored, None if unit is None else str(unit))
