"""Turn what a user gave into numbers, or say which value breaks which rule."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .errors import InputError
from .units import without_unit

Floats = NDArray[Any]
"""An array of floats. The dtype is left open, since NumPy's versions differ in their declared return types."""
Singles = NDArray[np.float32]
Complexes = NDArray[np.complexfloating[Any, Any]]
Numbers = NDArray[np.inexact[Any]]
"""Real or complex values."""
Indices = NDArray[np.int64]
Integers = NDArray[np.integer[Any]]
"""An array of integers of any width, as other programs give them."""
Flags = NDArray[np.bool_]
PerNeuron = float | Floats

MAX_NEURONS = 4000
"""The largest number of neurons in a network with dense weights.

The theories then hold several N x N matrices, and their time grows as N^3.
"""

MAX_SPARSE_NEURONS = 100_000
MAX_SYNAPSES = 40_000_000
"""The largest number of synapses in a network with sparse weights. Each worker of a simulation holds them all."""
MAX_POPULATION_NEURONS = 100_000_000
"""The largest number of neurons in a model whose synapses are never drawn, which only population theories take."""

MAX_MAGNITUDE = 1e12
"""No voltage, time or input of a neuron is this large; the limit keeps all products finite."""


def describe(key: str, values: Any, bad: Any) -> str:
    """Name the first value that `bad` marks, as in "input.std[3] is -1"."""
    values, bad = np.asarray(values), np.asarray(bad)
    if values.ndim == 0:
        return f"{key} is {values:g}"
    index = np.unravel_index(np.argmax(bad), bad.shape)
    return f"{key}[{', '.join(map(str, index))}] is {np.broadcast_to(values, bad.shape)[index]:g}"


def require(key: str, values: Any, good: Any, rule: str) -> None:
    """Refuse `values` unless `good` holds everywhere; `rule` completes "but must be ..."."""
    if good is not True and not np.asarray(good).all():
        raise InputError(f"{describe(key, values, np.logical_not(good))}, but must be {rule}")


def real_array(key: str, value: Any) -> Floats:
    """Return `value` as an array of floats in the unit that `key` names. An array that is one already is not copied."""
    value = without_unit(key, value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{key} has rows of unequal length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{key} must hold real numbers, but is {value!r:.60}")
    return array.astype(np.float64, copy=False)


def require_finite(key: str, values: Any) -> None:
    if not (small := np.abs(values) <= MAX_MAGNITUDE).all():
        require(key, values, np.isfinite(values), "a finite number")
        require(key, values, small, f"at most {MAX_MAGNITUDE:g} in size")


def frozen_array(key: str, value: Any) -> Floats:
    """Return a read-only copy of `value` as floats. Refuse entries that are not finite or exceed MAX_MAGNITUDE."""
    array = np.array(real_array(key, value), order="C")
    require_finite(key, array)
    array.flags.writeable = False
    return array


def _is_plain_number(value: Any) -> bool:
    """Whether `value` is a valid Python number. This shortcut spares a model's dozens of numbers an array each."""
    return (isinstance(value, float) or type(value) is int) and abs(value) <= MAX_MAGNITUDE


def number(key: str, value: Any) -> float:
    if _is_plain_number(value):
        return float(value)
    array = frozen_array(key, value)
    if array.ndim:
        raise InputError(f"{key} must be one number, but has shape {array.shape}")
    return float(array)


def positive(key: str, value: Any) -> float:
    result = number(key, value)
    require(key, result, result > 0, "above 0")
    return result


def non_negative(key: str, value: Any) -> float:
    result = number(key, value)
    require(key, result, result >= 0, "0 or more")
    return result


def whole_number(key: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{key} is {value!r}, but must be a whole number, {minimum} or more")
    return int(value)


def count(key: str, value: Any) -> int:
    """Return a number of synapses as an int. A whole float such as 1e6 is accepted too."""
    return whole_number(key, int(value) if isinstance(value, float) and value.is_integer() else value, 0)


def share(key: str, value: Any) -> float:
    result = number(key, value)
    require(key, result, 0 <= result <= 1, "between 0 and 1")
    return result


def flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{key} is {value!r:.60}, but must be true or false")
    return bool(value)


def per_condition(key: str, value: Any) -> PerNeuron:
    """Return `value` as a number, as one value per neuron, or as an array with a row of either for each condition."""
    array = frozen_array(key, value)
    if array.ndim > 2 or array.size == 0:
        raise InputError(f"{key} has shape {array.shape}, but must be a number, a row, or one row a condition")
    return array if array.ndim else float(array)


def per_neuron(key: str, value: Any) -> PerNeuron:
    if _is_plain_number(value):
        return float(value)
    array = frozen_array(key, value)
    if array.ndim > 1 or array.size == 0:
        raise InputError(f"{key} has shape {array.shape}, but must be a number or one value a neuron")
    return array if array.ndim else float(array)


def require_size(key: str, n_neurons: int) -> None:
    if n_neurons > MAX_NEURONS:
        raise InputError(f"{key} describes {n_neurons:,} neurons, but the limit is {MAX_NEURONS:,}")


def require_sparse_size(key: str, n_neurons: int, n_synapses: int) -> None:
    for size, what, limit in ((n_neurons, "neurons", MAX_SPARSE_NEURONS), (n_synapses, "synapses", MAX_SYNAPSES)):
        if size > limit:
            raise InputError(f"{key} describes {size:,} {what}, but the limit for a sparse network is {limit:,}")


def frozen_sparse(key: str, value: Any) -> sparse.sparray:
    """A finite, read-only CSR copy of a sparse matrix, with sorted entries and no stored zeros."""
    require_sparse_size(key, value.shape[0], value.nnz)
    matrix = sparse.csr_array(value)
    parts = real_array(key, matrix.data).copy(), matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    matrix = sparse.csr_array(parts, shape=value.shape)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (good := np.abs(matrix.data) <= MAX_MAGNITUDE).all():
        first = np.argmin(good)
        row = np.searchsorted(matrix.indptr, first, side="right") - 1
        require_finite(f"{key}[{row}, {matrix.indices[first]}]", matrix.data[first])
    matrix.data.flags.writeable = False
    return matrix


def require_known(what: str, name: Any, known: Iterable[str], prefix: str = "") -> None:
    """Refuse a name that is not among `known`, and suggest the nearest. `prefix` says whose name it is."""
    names = list(known)
    if name not in names:
        word = str(name).lower()
        nearest = [one for one in names if one.startswith(f"{word}_")][:1]  # the unit is often left out
        nearest = nearest or difflib.get_close_matches(word, names, n=1, cutoff=0.65)
        hint = f"did you mean {prefix}{nearest[0]}?" if nearest else f"choose from {', '.join(names)}"
        raise InputError(f"unknown {what} {prefix}{name}; {hint}")


def require_name(key: str, name: Any) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w./+ -]{0,63}", name):
        raise InputError(f"{key} is {name!r:.80}, but must be a name of up to 64 letters, digits, spaces and _ . / + -")


def neuron_names(key: str, value: Any, size: int | None = None) -> tuple[str, ...] | None:
    """Return a distinct name for each of `size` neurons. Whole numbers, such as a connectome's ids, become strings."""
    if value is None:
        return None
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [None]
    if not all(isinstance(name, str | Integral) and str(name).strip() for name in names):
        raise InputError(f'{key} must be a list with a name for each neuron, such as ["AVAL", "AVAR"]')
    if size is not None and len(names) != size:
        raise InputError(f"{key} has {len(names):,} names, but there are {size:,} neurons")
    for name, n_times in Counter(str(name).strip().lower() for name in names).most_common(1):
        if n_times > 1:
            raise InputError(f"{key} has {name!r:.40} twice, but each neuron needs its own, whatever the letter case")
    return tuple(str(name).strip() for name in names)


def require_defined(key: str, name: str, what: str, defined: Iterable[str]) -> None:
    """Refuse a reference to a population, source or receptor that the model lacks."""
    names = list(defined)
    if name not in names:
        hint = f"it has {', '.join(names)}" if names else "it has none"
        if any(name.lower() == one.lower() for one in names):
            hint += ", and names keep their letter case"
        raise InputError(f"{key} is {name}, an unknown {what} in this model; {hint}")


@contextmanager
def prefixed(prefix: str) -> Iterator[None]:
    """Put `prefix` before an error's message, to say whose key it names."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
