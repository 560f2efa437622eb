"""Populations of neurons, each with the model's defaults or with parameters of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..errors import InputError
from .cells import LIF, AdEx, checked_field
from .inputs import Input
from .part import Named, Part


@dataclass(frozen=True, kw_only=True, eq=False)
class Population(Part):
    """A population of `size` neurons. The dictionaries `neuron` and `input` override the model's, key by key.

    A whole `LIF` or `Input` may stand in place of a dictionary, and overrides every key. A `correlation` here is that
    of the pairs within this population.

    >>> Population(size=80, neuron={"tau_m_ms": 10}).neuron
    {'tau_m_ms': 10.0}
    """

    size: int
    neuron: Mapping[str, Any] = field(default_factory=dict)
    input: Mapping[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] | None = field(default=None, compare=False)
    """A name for each neuron, which labels the results."""

    def __post_init__(self) -> None:
        self._set("size", checks.whole_number("size", self.size, 1))
        self._set("names", checks.neuron_names("names", self.names, self.size))
        neuron, given = _overrides("neuron", self.neuron, LIF), _overrides("input", self.input, Input)
        self._set("neuron", Named({key: checked_field(key, value) for key, value in neuron.items()}))
        checked = Input(**given)
        self._set("input", Named({key: getattr(checked, key) for key in given}))
        for name, values in (("neuron", self.neuron), ("input", self.input)):
            require_lengths(name, values, self.size, "size is")


def _overrides(name: str, given: Any, kind: type[LIF | Input]) -> dict[str, Any]:
    """The keys that are given, in the order of the class's fields."""
    values = given._values() if isinstance(given, kind) else given
    if not isinstance(values, Mapping):
        raise InputError(f"{name} must be a dictionary or a {kind.__name__} object, but is a {type(given).__name__}")
    known = [item.name for item in fields(kind)]
    for key in values:
        checks.require_known("key", f"{name}.{key}", (f"{name}.{one}" for one in known))
    return {key: values[key] for key in known if values.get(key) is not None}


def require_lengths(name: str, values: Mapping[str, Any], n_neurons: int, whose: str) -> None:
    """Refuse an array among `values`, or in a part listed there, that is not for `n_neurons`."""
    for key, value in values.items():
        if isinstance(value, tuple):
            for k, part in enumerate(value):
                require_lengths(f"{name}.{key}[{k}]", part._values(), n_neurons, whose)
        elif isinstance(value, np.ndarray) and value.shape[-1] != n_neurons:
            raise InputError(f"{name}.{key} has values for {value.shape[-1]} neurons, but {whose} {n_neurons}")


class Group(NamedTuple):
    """A population with the defaults filled in. Its arrays are for its own neurons. Correlations are in noise.py."""

    neurons: slice
    neuron: LIF
    adex: AdEx
    input: Input
    drive_key: str
    """The dotted key of the population's Poisson drives in the model file, for error messages."""

    @property
    def size(self) -> int:
        return self.neurons.stop - self.neurons.start


def groups_of(populations: Mapping[str, Population], neuron: LIF, background: Input) -> dict[str, Group]:
    groups, first = {}, 0
    for name, population in populations.items():
        neurons, prefix = slice(first, first + population.size), f"populations.{name}."
        drives = tuple(replace(drive, **_sliced(drive, neurons)) for drive in background.poisson)
        inherited: dict[str, Any] = _sliced(background, neurons) | {"poisson": drives, "correlation": 0.0}
        with checks.prefixed(prefix):
            is_own = len(populations) > 1 or population.neuron
            cells = LIF(**_sliced(neuron, neurons) | dict(population.neuron)) if is_own else neuron
            own = Input(**inherited | dict(population.input))
        with checks.prefixed(prefix if population.neuron else ""):
            adex = AdEx.of(cells)
        drive_key = f"{prefix}input.poisson" if "poisson" in population.input else "input.poisson"
        groups[name], first = Group(neurons, cells, adex, own, drive_key), neurons.stop
    return groups


def _sliced(part: Part, neurons: slice) -> dict[str, Any]:
    return {key: one[neurons] if isinstance(one, np.ndarray) else one for key, one in part._values().items()}
