"""The columns of a table of spikes that name things: trials, conditions, populations, and those that are not used."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...sim.errors import InputError
from .recording import Ids

TRIAL_ROLES = ("block", "trial", "condition")
"""The columns that together identify a trial. Trials are sorted by block, then by trial, then by condition."""
NAMING_ROLES = (*TRIAL_ROLES, "population")
_MOST_LEVELS = 1000
_ROWS_A_LEVEL = 3
"""An unused column with more levels, or fewer rows a level, is taken for a measurement of each spike, not a label."""


class TrialOrder(NamedTuple):
    place: Ids
    """The index of each row's trial, among the sorted trials."""
    numbers: list[Any] | None
    """The trials' numbers, if the numbers alone identify the trials."""
    conditions: list[Any] | None
    """The condition of each trial, if a column gives it."""


class Labels(defaultdict[str, dict[Any, int]]):
    """Gives a code to each name or number in a column of labels, in the order of first appearance."""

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

    def combined(self, codes: Mapping[str, Ids], roles: tuple[str, ...]) -> Ids:
        """Return a number for each row that identifies its combination of `codes`, in the `roles` that are present."""
        combined: Any = 0
        for role in (role for role in roles if role in codes):
            combined = combined * len(self[role]) + codes[role].astype(np.int64)
        return combined

    def trial_order(self, codes: dict[str, Ids]) -> TrialOrder:
        """Put the trials in order: numbered trials by their numbers, and named ones by their first rows.

        Where the numbers begin anew in each block, one block follows another. Where they begin anew in each condition,
        the conditions take turns.
        """
        names = list(self["trial"])
        is_numbered = not any(isinstance(name, str) for name in names)
        rank = np.argsort(np.argsort(names)) if is_numbered else np.arange(len(names))
        trial: Ids = rank.astype(np.int32)[codes.pop("trial")]
        if not codes:
            return TrialOrder(trial, names if is_numbered else None, None)
        every = self.combined(codes | {"trial": trial}, TRIAL_ROLES)
        place: Ids
        distinct, first_rows, place = np.unique(every, return_index=True, return_inverse=True)
        if len(distinct) == len(names):  # the numbers alone tell the trials apart
            place, first_rows = trial, first_rows[np.argsort(trial[first_rows])]
        conditions = list(self["condition"])
        return TrialOrder(
            place,
            names if is_numbered and len(distinct) == len(names) else None,
            [conditions[code] for code in codes["condition"][first_rows]] if "condition" in codes else None,
        )


def require_no_split(columns: Mapping[str, Any], unused: Mapping[str, Ids]) -> None:
    """Refuse an unused column that has several values for one neuron in one trial.

    Such a column may tell two trials or two neurons apart, whose spikes would otherwise be merged.
    """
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
            role = next((one for one in ("trial", "condition") if one not in columns), "block")
            raise InputError(
                f"the column {name!r:.30} has {n_levels} values, and several for neuron "
                f"{columns['neuron'][splits][0]:.0f}. Name all columns in order with --columns, and call it {role} if "
                "it tells trials apart, population if it tells neurons apart, or x to ignore it"
            )
