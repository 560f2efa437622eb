"""The columns of a table of spikes that name things: trials, conditions, populations, and those that are not used."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...sim.errors import InputError
from .recording import Ids

NAMING_ROLES = ("trial", "condition", "population")
_MOST_LEVELS = 1000
_ROWS_A_LEVEL = 3
"""A column with more levels than these allow is a measurement of each spike, and tells nothing apart."""


class Labels(defaultdict[str, dict[Any, int]]):
    """For each such column, a code for each of its names or numbers, in the order of first appearance."""

    def __init__(self) -> None:
        super().__init__(dict)

    def codes(self, column: str, values: Any) -> Ids:
        distinct, first, inverse = np.unique(values, return_index=True, return_inverse=True)
        codes, known = np.empty(len(distinct), np.int32), self[column]
        for k in np.argsort(first):
            codes[k] = known.setdefault(distinct[k].item(), len(known))
        return codes[inverse]

    def has_few_levels(self, column: str) -> bool:
        return len(self[column]) <= _MOST_LEVELS

    def with_conditions(self, trial: Ids, condition: Ids | None) -> tuple[Ids, list[Any] | None]:
        """Each row's trial by its place in their order; and the trials' numbers, if one number is one trial.

        Numbered trials go by their numbers, and named ones by their first rows. Where the numbers begin anew in each
        condition, the conditions take turns.
        """
        names, n_conditions = list(self["trial"]), max(len(self["condition"]), 1)
        is_numbered = not any(isinstance(name, str) for name in names)
        rank = np.argsort(np.argsort(names)) if is_numbered else np.arange(len(names))
        place: Ids = rank.astype(np.int32)[trial]
        if condition is not None:
            pairs, place = np.unique(place.astype(np.int64) * n_conditions + condition, return_inverse=True)
            is_numbered &= len(pairs) == len(names)
        return place, names if is_numbered else None


def require_no_split(columns: Mapping[str, Any], unused: Mapping[str, Ids]) -> None:
    """Refuses an unused column that has several values for one neuron in one trial, since it may part two of them."""
    owner: Any = None
    for name, codes in unused.items():
        if not 1 < (n_levels := len(np.unique(codes))) <= len(codes) / _ROWS_A_LEVEL:
            continue
        if owner is None:
            owner = columns["neuron"].astype(np.int64)
            for role in (role for role in NAMING_ROLES if role in columns):
                owner = np.unique(owner, return_inverse=True)[1] * (int(columns[role].max()) + 1) + columns[role]
            owner = np.unique(owner, return_inverse=True)[1]
        (level := np.empty(owner.max() + 1, codes.dtype))[owner] = codes
        if (splits := level[owner] != codes).any():
            role = "condition" if "trial" in columns else "trial"
            raise InputError(
                f"the column {name!r:.30} has {n_levels} values, and several for neuron "
                f"{columns['neuron'][splits][0]:.0f}. Name all columns in order with --columns, and call it {role} if "
                "it tells trials apart, population if it tells neurons apart, or x to ignore it"
            )
