"""NEST's connections as arrays. They are read in pieces, since NEST makes a dictionary for each."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import checks
from ...checks import Flags, Floats, Integers
from ...errors import InputError
from ...model import TsodyksMarkram
from ..draft import HOW_TO_FREEZE, unsupported

_AT_ONCE = 50_000
_MOST_PLASTICITIES = 8
_OF_STATIC = {
    *("delay", "element_type", "has_delay", "num_connections", "receptor_type", "requires_symmetric", "sizeof"),
    *("synapse_label", "synapse_model", "synapse_modelid", "weight", "weight_recorder", "min_delay", "max_delay"),
}
_OF_SHORT_TERM = ("U", "tau_rec", "tau_fac")
_LEARNING_RATES = {"lambda", "eta", "Aplus", "Aminus", "Aplus_triplet", "Aminus_triplet", "A_plus", "A_minus"}
"""NEST's names for learning rates. A plastic synapse is frozen by setting each that it has to 0."""
_OTHER_KINDS = {
    "tau_psc": "short-term plasticity with three variables (tsodyks2_synapse has two)",
    "p_transmit": "stochastic release",
    "n": "stochastic release",
    "Wmax": "long-term plasticity of this kind, even with frozen weights,",
}


class Connections(NamedTuple):
    """The connections that have one synapse model. The nodes are given by NEST's ids."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    weight: Floats
    delay_ms: Floats
    port: NDArray[np.int32]

    def where(self, chosen: Flags) -> "Connections":
        return self if chosen.all() else Connections(*(column[chosen] for column in self))


def models_in_use(nest: ModuleType) -> dict[str, dict[str, Any]]:
    """Return the defaults of each synapse model that has connections.

    The defaults are all that tells the kind of a model that `CopyModel` made.
    """
    every = {name: nest.GetDefaults(name) for name in nest.synapse_models}
    used = {name: defaults for name, defaults in every.items() if defaults["num_connections"]}
    if (total := sum(one["num_connections"] for one in used.values())) > checks.MAX_SYNAPSES:
        raise InputError(f"the kernel has {total:,} connections, but the limit is {checks.MAX_SYNAPSES:,}")
    return used


def require_known(model: str, defaults: dict[str, Any], freeze_weights: bool) -> None:
    further = defaults.keys() - _OF_STATIC
    if not defaults["has_delay"]:
        raise unsupported("a gap junction, or another connection without a delay,", model)
    if further & _LEARNING_RATES and not freeze_weights:
        raise unsupported("long-term plasticity", model, advice=HOW_TO_FREEZE)
    if further and further != {*_OF_SHORT_TERM, "u", "x"} and not further & _LEARNING_RATES:
        raise unsupported(next((what for key, what in _OTHER_KINDS.items() if key in further), "this synapse"), model)


def is_plastic(defaults: dict[str, Any]) -> bool:
    return bool(defaults.keys() & _LEARNING_RATES)


def _pieces(nest: ModuleType, model: str, senders: Integers, n_connections: int) -> Iterator[Any]:
    """Yield the connections of a synapse model in pieces, each from some of the senders.

    The number of senders is adapted after each piece, to give about `_AT_ONCE` connections.
    """
    first, size = 0, max(min(_AT_ONCE * len(senders) // n_connections, 100), 1)
    while first < len(senders):
        piece = nest.GetConnections(
            source=nest.NodeCollection(senders[first : first + size].tolist()), synapse_model=model
        )
        first, size = first + size, int(np.clip(size * _AT_ONCE // max(len(piece), 1), 1, 1000))
        if len(piece):
            yield piece


def read_connections(
    nest: ModuleType, model: str, defaults: dict[str, Any], senders: Integers
) -> Iterator[tuple[Connections, TsodyksMarkram | None]]:
    further = _OF_SHORT_TERM if "tau_rec" in defaults else ()
    keys = {"source": np.int32, "target": np.int32, "weight": np.float64, "delay": np.float64, "receptor": np.int32}
    keys |= dict.fromkeys(further, np.float64)
    columns: dict[str, list[Any]] = {key: [] for key in keys}
    for piece in _pieces(nest, model, senders, defaults["num_connections"]):
        known = piece[0].get()  # a model whose connections share a value has it only among its defaults
        found = piece.get([key for key in keys if key in known])
        for key, kind in keys.items():
            columns[key].append(np.broadcast_to(np.array(found.get(key, defaults.get(key, 0)), kind), len(piece)))
    if not columns["source"]:
        return
    whole = Connections(*(np.concatenate(columns.pop(key)) for key in list(keys)[:5]))
    if not further:
        yield whole, None
        return
    kinds, kind_of = np.unique([np.concatenate(columns[key]) for key in further], axis=1, return_inverse=True)
    if kinds.shape[1] > _MOST_PLASTICITIES:
        raise unsupported("short-term plasticity whose parameters differ from synapse to synapse", model)
    for k, (u, tau_rec_ms, tau_facil_ms) in enumerate(kinds.T):
        yield whole.where(kind_of == k), TsodyksMarkram(u=u, tau_rec_ms=tau_rec_ms, tau_facil_ms=tau_facil_ms)


def freeze(nest: ModuleType, model: str, defaults: dict[str, Any], senders: Integers) -> None:
    stopped = dict.fromkeys(defaults.keys() & _LEARNING_RATES, 0.0)
    nest.SetDefaults(model, stopped)
    for piece in _pieces(nest, model, senders, defaults["num_connections"]):
        if not stopped.keys() <= piece[0].get().keys():
            return
        piece.set(stopped)
