"""Reads from a table the trials to score: what happened on each, and how sure the observer was."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.tables import cells
from ...sim.io.tables.table import Column, Table, plain_name
from .counts import count_column, one_row_a_trial
from .joint_scale import folded
from .missing import complete_rows, drawn_values, how_many, values_of
from .reports import errors_of
from .roles import OF_FIGURES, SURENESS, assign_roles, is_grouping, required_column
from .scales import Declared, Scale, rating_levels, read_scale, suspected_codes

MOST_GROUPS = 2000
_MOST_ALTERNATIVES = 20
"""With more fractional values than this, responses are taken for measurements."""
_MOST_STRAYS = 0.05
_LOW_IS_SURE = re.compile(r"(?i)\b[01] *[=:] *(very |most |absolutely )?(sure|certain|confident|high)")

Indices = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class ScoredTrials:
    task: str
    outcome: Floats
    """1 or 0 for a choice that was correct or wrong, and |error| for a continuous report."""
    confidence: Floats
    """Higher means surer, so an uncertainty or an SD is negated."""
    scale: Scale
    labels: Indices | None
    """The codes `[trial, 2]` of stimulus and response, which are equal for equal labels.

    A code is -1 where the cell is empty, and -2 where the response is not known.
    """
    evidence: Floats | None = None
    time: Floats | None = None
    """The reaction times. Like `evidence`, they serve only the figures of all trials, and are NaN where missing."""

    def subset(self, rows: Indices) -> "ScoredTrials":
        labels = None if self.labels is None else self.labels[rows]
        outcome, confidence = self.outcome[rows], self.confidence[rows]
        return replace(self, outcome=outcome, confidence=confidence, labels=labels, evidence=None, time=None)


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
    boundary: float | None = None,
    fold: bool | None = None,
    ignored: Sequence[str] = (),
) -> Reading:
    warnings: list[str] = []
    is_declared_choice, task = task == "choice", task or (None if boundary is None else "choice")
    unread = {required_column(table.header, name, "ignore") for name in ignored}
    table = table._replace(header=["" if k in unread else name for k, name in enumerate(table.header)])
    task, positions = assign_roles(table.header, names, task, period is not None, warnings)
    sureness = next((role for role in SURENESS if role in positions), None)
    if sureness is None and (declared is not None or fold):
        raise InputError("there is no column of confidence to read on that scale; name it with --confidence")
    if declared is not None and sureness not in (None, "confidence"):
        raise InputError(f"--confidence-scale does not apply to {table.header[positions[sureness]]}, an uncertainty")
    read, notes = table.read(list(positions.values()))
    warnings += notes
    if not len(read[0].codes):
        raise InputError("there are no trials under the header")
    columns = dict(zip(positions, read, strict=True))
    scored = {role: column for role, column in columns.items() if role not in (*OF_FIGURES, "count")}
    others = [k for k in range(len(table.header)) if k not in map(positions.get, scored)]
    if (count := columns.pop("count", None) or count_column(table, scored, others)) is not None:
        columns = one_row_a_trial(columns, count)
        warnings.append(f"Each row stands for as many trials as its {count.name} says.")
    n_trials = len(next(iter(columns.values())).codes)
    columns = complete_rows(columns, task, missing, warnings)
    if boundary is not None:
        if "stimulus" in columns and positions.get("evidence", positions["stimulus"]) == positions["stimulus"]:
            positions.pop("evidence", None)
            columns["evidence"] = columns["stimulus"]  # it is then counted from the boundary
        columns = _on_either_side(columns, task, boundary, table.decimal_comma_likely, warnings)
    drawn = {
        role: drawn_values(role, columns[role], role in names, missing, table.decimal_comma_likely, warnings)
        for role in OF_FIGURES
        if role in columns
    }
    columns = {role: column for role, column in columns.items() if drawn.get(role, 0) is not None}
    if boundary is not None and "evidence" not in positions and (levels := drawn["evidence"]) is not None:
        drawn["evidence"] = levels - boundary
    grouping = [column for role, column in columns.items() if is_grouping(role)]

    if sureness is not None:
        confidence, scale = _confidence(columns[sureness], sureness, declared, table.decimal_comma_likely, warnings)
    if task == "choice":
        outcome, labels = _choices(columns, is_declared_choice, warnings)
    else:
        outcome, labels = np.abs(errors_of(columns, period, table.decimal_comma_likely)), None
    if sureness is None:
        confidence, scale = np.zeros(len(outcome)), Scale("none", np.zeros(1))
    else:
        responses = _responses(outcome, labels)
        confidence, scale = folded(columns[sureness].name, confidence, scale, declared, responses, fold)
    if not grouping and (people := [name for name in table.header if plain_name(name) == "subjidx"]):
        warnings.append(f"All subjects are pooled. To score each one, give --by {people[0]}.")
    return Reading(
        trials=ScoredTrials(
            task=task,
            outcome=outcome,
            confidence=confidence,
            scale=scale,
            labels=labels,
            evidence=drawn.get("evidence"),
            time=drawn.get("rt"),
        ),
        groups=_groups(grouping, warnings) if grouping else {},
        columns={role: column.name for role, column in columns.items()} | ({"count": count.name} if count else {}),
        n_dropped=n_trials - len(outcome),
        warnings=warnings,
    )


def _responses(correct: Floats, labels: Indices | None) -> Indices | None:
    """Return each trial's response code. With two stimuli, an unknown response is inferred from the outcome."""
    if labels is None:
        return None
    stimulus, response = labels.T
    if stimulus.max() == 1:
        return np.where((response == -2) & (stimulus >= 0), np.where(correct, stimulus, 1 - stimulus), response)
    return response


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
    if role == "confidence" and _LOW_IS_SURE.search(column.name):
        raise InputError(
            f"column {column.name} says that its lowest rating is the surest; "
            f"give --uncertainty={shlex.quote(column.name)}"
        )
    if role != "confidence":
        return -values, Scale(role, rating_levels(np.unique(-values)))
    percent_heading = declared is None and "%" in column.name and bool(values.max() > 1)
    values, scale, notes = read_scale(column, values, declared, in_percent or percent_heading)
    warnings += notes
    return values, scale


def _on_either_side(
    columns: dict[str, Column], task: str, boundary: float, decimal_comma_likely: bool, warnings: list[str]
) -> dict[str, Column]:
    """Replace each graded stimulus by the response that is right for it.

    Below the boundary that is the lower of the two responses. Trials exactly at the boundary are left out.
    """
    if task != "choice" or "stimulus" not in columns:
        raise InputError("--boundary needs a choice task with a column of stimuli")
    level = cells.numbers(columns["stimulus"], decimal_comma_likely, " to compare with --boundary")
    if not level.min() < boundary < level.max():
        raise InputError(f"--boundary is {boundary:g}, but the stimuli run from {level.min():g} to {level.max():g}")
    if (tied := level == boundary).any():
        where = how_many(columns["stimulus"], tied)
        warnings.append(f"{columns['stimulus'].name} is at the boundary in {where}, which are left out.")
    columns, sides = {role: column.select(~tied) for role, column in columns.items()}, ["below", "above"]
    if "correct" in columns:
        columns.pop("response", None)  # it follows from the side and the outcome
    else:
        response = columns["response"]
        if len(said := np.unique(values_of(response))) != 2 or np.isnan(said).any():
            listed = ", ".join(f"{text!r:.20}" for text in response.texts[:5])
            raise InputError(
                f"column {response.name} holds {listed}, but with --boundary it must hold two numbers, of which the "
                "lower means below; leave others out with --missing, or add a column `correct`"
            )
        sides = list(map(repr, said.tolist()))
    return columns | {"stimulus": columns["stimulus"]._replace(texts=sides, codes=1 * (level[~tied] > boundary))}


def _choices(columns: dict[str, Column], is_declared: bool, warnings: list[str]) -> tuple[Floats, Indices | None]:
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
    if (strange := response >= n_stimuli).any() and not recoded and (correct is None or n_stimuli == 2):
        warnings.append(_on_stray_responses(columns["response"], strange, n_stimuli, correct is None))
    if correct is None:
        if len(said) == 2:
            _require_no_grades(columns["stimulus"], ~np.isin(stimulus, said))
        _require_comparable(columns["stimulus"], columns["response"], known, recoded, is_declared)
        if len(said) == 2 and (unsaid := ~np.isin(stimulus, said)).any():
            warnings.append(
                f"{columns['stimulus'].name} is neither of the responses in {how_many(columns['stimulus'], unsaid)}, "
                "which count as wrong."
            )
        return 1.0 * (stimulus == response), np.stack([stimulus, response], axis=1)
    if recoded and len(said) <= 2:
        response = np.where(response == -1, -1, -2)
    labels = np.stack([stimulus, response], axis=1)
    if (blank := (labels == -1).any(axis=1)).any() and not blank.all():
        warnings.append(
            f"d' and meta-d' leave out {how_many(columns['stimulus'], blank)} with no stimulus or response."
        )
    if not recoded and (odd := ~blank & ((stimulus == response) != correct)).any():
        warnings.append(
            f"{columns['correct'].name} disagrees with stimulus and response in {how_many(columns['correct'], odd)}. "
            f"d' and meta-d' use stimulus and response, and the other measures use {columns['correct'].name}."
        )
    return correct, labels


def _on_stray_responses(response: Column, strange: NDArray[np.bool_], n_stimuli: int, count_as_wrong: bool) -> str:
    text = f"{response.name} is none of the stimuli in {how_many(response, strange)}"
    text += ", which count as wrong." if count_as_wrong else "."
    if n_stimuli != 2:
        return text
    flags = " ".join(
        f"--missing={shlex.quote(one.strip())}" for one in response.select(strange).texts[:_MOST_ALTERNATIVES]
    )
    return f"{text} For d' and meta-d', leave them out with {flags}"


def _require_no_grades(stimulus: Column, unsaid: NDArray[np.bool_]) -> None:
    """Refuse a graded stimulus with two responses, since it needs a boundary.

    `unsaid` marks the trials whose stimulus is neither response. If those are rare, they are taken for stray values.
    """
    levels = np.unique(values_of(stimulus))
    if len(levels) > 2 and not np.isnan(levels).any() and unsaid.mean() > _MOST_STRAYS:
        raise InputError(
            f"column {stimulus.name} has {len(levels)} levels from {levels[0]:g} to {levels[-1]:g}, but there are two "
            f"responses; give the level that parts them, such as --boundary={(levels[0] + levels[-1]) / 2:g}, "
            "or add a column `correct`"
        )


def _require_comparable(
    stimulus: Column, response: Column, known: dict[str | float, int], recoded: bool, is_declared: bool
) -> None:
    if not is_declared and sum(isinstance(label, float) and label % 1 != 0 for label in known) > _MOST_ALTERNATIVES:
        raise InputError(
            f"columns {stimulus.name} and {response.name} look like measurements, not choices; "
            "give --task continuous, with --period if they are angles, or --task choice if only an exact match is right"
        )
    if recoded:
        shown, said = (", ".join(f"{text!r:.20}" for text in one.texts[:4]) for one in (stimulus, response))
        raise InputError(
            f"column {stimulus.name} holds {shown}, but {response.name} holds {said}; "
            "use the same labels in both, or add a column `correct`"
        )


def _groups(columns: Sequence[Column], warnings: list[str]) -> dict[str, Indices]:
    """Return the rows of each group by name, in the order of first appearance. Names stay text, so 007 is not 7."""
    names, codes = zip(*(_named_rows(column, warnings) for column in columns), strict=True)
    combinations, group = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    if len(combinations) > MOST_GROUPS:
        listed = " with ".join(column.name for column in columns)
        raise InputError(f"column {listed} has {len(combinations):,} groups, but the limit is {MOST_GROUPS:,}")
    labels = [" / ".join(own[k] for own, k in zip(names, row, strict=True)) for row in combinations]
    if len(set(labels)) < len(labels):
        raise InputError("two groups would have the same name, since a value under --by holds ' / '; rename it")
    members = np.split(np.argsort(group.ravel(), kind="stable"), np.bincount(group.ravel()).cumsum()[:-1])
    return dict(sorted(zip(labels, members, strict=True), key=lambda item: item[1][0]))


def _named_rows(column: Column, warnings: list[str]) -> tuple[list[str], Indices]:
    known: dict[str, int] = {}
    codes = np.array([known.setdefault(text.strip(), len(known)) for text in column.texts])[column.codes]
    alike: dict[str, str] = {}
    twins = [(first, name) for name in known if (first := alike.setdefault(cells.tidy(name), name)) != name]
    if twins:
        warnings.append(f"{column.name} holds both {twins[0][0]!r} and {twins[0][1]!r}, which are scored apart.")
    return list(known), codes
