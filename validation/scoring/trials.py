"""A table -> the trials to score: what happened on each, and how sure the observer was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats
from ...sim.errors import InputError
from ..tables import cells
from ..tables.table import Column, Table, plain_name
from .continuous import wrap
from .roles import SURENESS, assign_roles
from .scales import Declared, Scale, rating_levels, read_scale, suspected_codes

MOST_GROUPS = 2000
_MOST_ALTERNATIVES = 20
"""With more fractional values than this, responses are taken for measurements."""

Indices = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class ScoredTrials:
    task: str
    outcome: Floats
    """1 or 0 for a choice that was correct or wrong, and |error| for a continuous report."""
    confidence: Floats
    """An uncertainty or an SD is negated."""
    scale: Scale
    labels: Indices | None
    """`[trial, 2]`: stimulus and response, numbered together; -1 where a cell is empty, -2 for no known response."""

    def subset(self, rows: Indices) -> "ScoredTrials":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, outcome=self.outcome[rows], confidence=self.confidence[rows], labels=labels)


@dataclass(frozen=True, kw_only=True)
class Reading:
    trials: ScoredTrials
    groups: dict[str, Indices]
    columns: dict[str, str]
    n_dropped: int
    warnings: list[str]


def read_trials(
    table: Table,
    names: Mapping[str, str],
    *,
    task: str | None,
    period: float | None,
    declared: Declared,
    missing: Sequence[str],
) -> Reading:
    warnings: list[str] = []
    task, positions = assign_roles(table.header, names, task, period is not None, warnings)
    sureness = next(role for role in SURENESS if role in positions)
    if declared is not None and sureness != "confidence":
        raise InputError(f"--confidence-scale does not apply to {table.header[positions[sureness]]}, an uncertainty")
    read, notes = table.read(list(positions.values()))
    warnings += notes
    if not len(read[0].codes):
        raise InputError("there are no trials under the header")
    columns = _complete_rows(dict(zip(positions, read, strict=True)), task, sureness, missing, warnings)

    confidence, scale = _confidence(columns[sureness], sureness, declared, table.decimal_comma_likely, warnings)
    if task == "choice":
        outcome, labels = _choices(columns, warnings)
    else:
        outcome, labels = np.abs(_errors(columns, period, table.decimal_comma_likely)), None
    if "by" not in columns and (people := [name for name in table.header if plain_name(name) == "subjidx"]):
        warnings.append(f"All subjects are pooled. To score each one, give --by {people[0]}.")
    return Reading(
        trials=ScoredTrials(task=task, outcome=outcome, confidence=confidence, scale=scale, labels=labels),
        groups=_groups(columns["by"], warnings) if "by" in columns else {},
        columns={role: column.name for role, column in columns.items()},
        n_dropped=len(read[0].codes) - len(outcome),
        warnings=warnings,
    )


def _how_many(column: Column, marked: NDArray[np.bool_]) -> str:
    return f"{marked.sum():,} of {len(marked):,} rows (first in row {column.rows[marked][0]})"


def _complete_rows(
    columns: dict[str, Column], task: str, sureness: str, missing: Sequence[str], warnings: list[str]
) -> dict[str, Column]:
    """Without the rows that lack a needed value. A numeric code counts in confidence alone: -10 may be an error."""
    codes = {code: cells.as_number(code) for code in map(cells.tidy, missing)}
    words = {code for code, value in codes.items() if np.isnan(value)}
    kept = np.ones(len(columns[sureness].codes), np.bool_)
    for role, column in columns.items():
        is_label = task == "choice" and role in ("stimulus", "response")
        if is_label and "correct" in columns:
            continue
        blanks = {""} if role == "by" else cells.NO_LABEL if is_label else cells.NO_NUMBER
        absent = cells.is_among(column, words | blanks)
        if role == sureness and codes:
            values = [cells.as_number(cells.tidy(text).removesuffix("%")) for text in column.texts]
            absent |= np.isin(values, list(codes.values()))[column.codes]
        if absent.all():
            advice = "; if this is a table of choices, give --task choice" if role == "error" else ""
            raise InputError(f"column {column.name} has no value in any row{advice}")
        if absent.any():
            warnings.append(f"{column.name} is missing in {_how_many(column, absent)}, which are left out.")
        kept &= ~absent
    if not kept.any():
        raise InputError(f"no row has all of {', '.join(column.name for column in columns.values())}")
    return {role: column.select(kept) for role, column in columns.items()}


def _confidence(
    column: Column, role: str, declared: Declared, decimal_comma_likely: bool, warnings: list[str]
) -> tuple[Floats, Scale]:
    values = cells.numbers(column, decimal_comma_likely, "; if it marks a missing value, give it to --missing")
    in_percent = cells.has_percent_signs(column)
    if role == "sd" and (values < 0).any():
        raise column.complaint(values < 0, "but an SD must be 0 or more")
    if declared in (None, "rating"):
        warnings += [
            f"{column.name} is {code:g} in {n:,} of {len(values):,} trials, off the scale of the rest. "
            f"If that marks a missing value, give --missing={code:g} to leave them out."
            for code, n in suspected_codes(values)
        ]
    if role != "confidence":
        return -values, Scale(role, rating_levels(np.unique(-values)))
    percent_heading = declared is None and "%" in column.name and bool(values.max() > 1)
    values, scale, notes = read_scale(column, values, declared, in_percent or percent_heading)
    warnings += notes
    return values, scale


def _errors(columns: dict[str, Column], period: float | None, decimal_comma_likely: bool) -> Floats:
    def read(role: str, advice: str = "") -> Floats:
        cells.has_percent_signs(columns[role])
        return cells.numbers(columns[role], decimal_comma_likely, advice)

    if "error" in columns:
        error = read("error", "; if this is a table of choices, give --task choice")
    else:
        error = read("response") - read("stimulus")
    return error if period is None else wrap(error, period)


def _choices(columns: dict[str, Column], warnings: list[str]) -> tuple[Floats, Indices | None]:
    correct = cells.outcomes(columns["correct"]) if "correct" in columns else None
    if correct is not None and "stimulus" not in columns:
        return correct, None
    known: dict[str | float, int] = {}
    stimulus = cells.labels(columns["stimulus"], known)
    n_stimuli = len(known)
    response = cells.labels(columns["response"], known) if "response" in columns else np.full(len(stimulus), -2)
    said = np.unique(response[response >= 0])
    # Two labels each, but not the same two: nothing says which response goes with which stimulus.
    recoded = not (said < n_stimuli).any() or (n_stimuli == len(said) == 2 and len(known) > 2)
    if correct is None:
        _require_comparable(columns["stimulus"], columns["response"], known, recoded)
        if (strange := response >= n_stimuli).any():
            warnings.append(
                f"{columns['response'].name} is none of the stimuli in {_how_many(columns['response'], strange)}, "
                "which count as wrong."
            )
        if len(said) == 2 and (unsaid := ~np.isin(stimulus, said)).any():
            warnings.append(
                f"{columns['stimulus'].name} is neither of the responses in {_how_many(columns['stimulus'], unsaid)}, "
                "which count as wrong."
            )
        return 1.0 * (stimulus == response), np.stack([stimulus, response], axis=1)
    if recoded and len(said) <= 2:
        response = np.where(response == -1, -1, -2)
    labels = np.stack([stimulus, response], axis=1)
    if (blank := (labels == -1).any(axis=1)).any() and not blank.all():
        warnings.append(
            f"d' and meta-d' leave out {_how_many(columns['stimulus'], blank)} with no stimulus or response."
        )
    if not recoded and (odd := ~blank & ((stimulus == response) != correct)).any():
        warnings.append(
            f"{columns['correct'].name} disagrees with stimulus and response in {_how_many(columns['correct'], odd)}. "
            "d' and meta-d' use those two, and the other measures use it."
        )
    return correct, labels


def _require_comparable(stimulus: Column, response: Column, known: dict[str | float, int], recoded: bool) -> None:
    if sum(isinstance(label, float) and label % 1 != 0 for label in known) > _MOST_ALTERNATIVES:
        raise InputError(
            f"columns {stimulus.name} and {response.name} look like measurements, not choices; "
            "give --task continuous, with --period if they are angles"
        )
    if recoded:
        shown, said = (", ".join(f"{text!r:.20}" for text in one.texts[:4]) for one in (stimulus, response))
        raise InputError(
            f"column {stimulus.name} holds {shown}, but {response.name} holds {said}; "
            "use the same labels in both, or add a column `correct`"
        )


def _groups(column: Column, warnings: list[str]) -> dict[str, Indices]:
    """The rows of each group, in the order of first appearance. Names stay text, so 007 is not 7."""
    known: dict[str, int] = {}
    group = np.array([known.setdefault(text.strip(), len(known)) for text in column.texts])[column.codes]
    if len(known) > MOST_GROUPS:
        raise InputError(f"column {column.name} has {len(known):,} groups, but the limit is {MOST_GROUPS:,}")
    alike: dict[str, str] = {}
    twins = [(first, name) for name in known if (first := alike.setdefault(cells.tidy(name), name)) != name]
    if twins:
        warnings.append(f"{column.name} holds both {twins[0][0]!r} and {twins[0][1]!r}, which are scored apart.")
    members = np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
    return dict(sorted(zip(known, members, strict=True), key=lambda item: item[1][0]))
