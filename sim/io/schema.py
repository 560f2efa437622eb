"""Checks the keys of a TOML table against those that it may have."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from typing import Any

from .. import checks
from ..errors import InputError

_UNSUPPORTED = {
    r"plastic|stdp|learning|hebb|tau_(plus|minus|pre|post)|long_term": "long-term plasticity",
    r"gap_junction|electrical": "a gap junction",
    r"compartment|dendri|morpholog": "a neuron with compartments",
    r"release_prob|p_release|failure": "stochastic release",
    r"distance|position|spatial|topolog": "wiring by distance (give a matrix of weights)",
}
"""Features of other simulators that a model lacks, by a pattern for the keys that a user might try."""
_OUR_WORDS = {
    r"^e_(rev|ex|in)|conductance": "reversal_mv under [receptors.NAME]",
    r"adapt": "a_ns, b_pa and tau_w_ms",
    r"(^|_)st[pdf](_|$)|tsodyks|facilitat|depress|tau_(rec|fac)": (
        "short_term = { u = 0.5, tau_rec_ms = 800, tau_facil_ms = 0 } under [[projections]]"
    ),
    r"^mg(_|$)|magnesium": "magnesium_mm under [receptors.NAME]",
    r"^spike_times": "spikes under [sources.NAME]",
}
"""Our keys for features that a model does have, by a pattern for the keys that a user might try."""


def lower_keys(table: Any, name: str) -> dict[str, Any]:
    """Return the table with its keys in lower case. `name` is the table's own key, or empty for a whole document."""
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must be a table of keys, but is {table!r:.60}")
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise InputError(f"{_joined(name, key.lower())} is given twice")
        lowered[key.lower()] = value
    return lowered


def require_supported(name: str, key: str) -> None:
    for words, feature in _UNSUPPORTED.items():
        if re.search(words, key):
            raise InputError(f"{_joined(name, key)}: {feature} is unsupported in this release")
    for words, keys in _OUR_WORDS.items():
        if re.search(words, key):
            raise InputError(f"unknown key {_joined(name, key)}; did you mean {keys}?")


def settings(table: Any, name: str, known: Iterable[str], required: Iterable[str] = ()) -> dict[str, Any]:
    """Return the table with its keys in lower case. Refuse an unknown key, or the lack of a required one."""
    lowered, known = lower_keys(table, name), list(known)
    for key in (key for key in lowered if key not in known):
        require_supported(name, key)
        checks.require_known("key", key, known, prefix=_joined(name, ""))
    for key in required:
        if key not in lowered:
            raise InputError(f"{_joined(name, key)} is missing")
    return lowered


def keys_of(kind: Any) -> list[str]:
    return [item.name for item in fields(kind) if item.init]


def settings_for(kind: Any, table: Any, name: str, further: Iterable[str] = ()) -> dict[str, Any]:
    """Apply `settings` with the fields of the dataclass `kind` and any `further` keys as the known keys.

    Fields without a default are required.
    """
    required = [item.name for item in fields(kind) if item.default is item.default_factory is MISSING]
    return settings(table, name, [*keys_of(kind), *further], required)


def listed(tables: Any, name: str) -> list[tuple[str, Any]]:
    """The tables of a list, each with its key."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{name} must be a list of tables, each under [[{name}]]")
    return [(f"{name}[{k}]", table) for k, table in enumerate(tables)]


def _joined(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
