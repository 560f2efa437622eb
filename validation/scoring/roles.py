"""Finds the role of each column in a table of trials, and so which task the table records."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from ...sim.errors import InputError
from ...sim.io.tables.table import find_column, plain_name

TASKS = ("choice", "continuous")
NAMES = {
    "correct": ("correct", "accuracy", "is_correct", "acc"),
    "stimulus": ("stimulus", "stimuli", "stim"),
    "response": ("response", "responses", "resp"),
    "error": ("error",),
    "sd": ("sd", "std", "sigma"),
    "uncertainty": ("uncertainty",),
    "confidence": ("confidence", "conf"),
    "count": (),
    "evidence": ("evidence", "signed_coherence", "coherence", "coh", "signed_contrast", "contrast"),
    "rt": ("rt", "reaction_time", "response_time", "rt_dec", "rt_decconf", "rt_ms", "rt_s", "reaction_time_ms"),
}
"""The headings to look for in each role, in order of preference. counts.py finds the column for `count`."""

SURENESS = ("confidence", "uncertainty", "sd")
"""The roles that say how sure the observer was. A table is scored on one of them."""
OF_FIGURES = ("evidence", "rt")
"""The roles that are used only in the figures of a choice task. A row that lacks them is still scored."""


def is_grouping(role: str) -> bool:
    """Whether the role is that of a column to group by: `by`, `by 2`, and so on."""
    return role.partition(" ")[0] == "by"


def assign_roles(
    header: Sequence[str], given: Mapping[str, str], task: str | None, has_period: bool, warnings: list[str]
) -> tuple[str, dict[str, int]]:
    """Return the task, and the column's position for each role in use. `given` has the headings that the user chose."""
    named = {role: required_column(header, name, role) for role, name in given.items()}

    def look_for(role: str) -> int | None:
        found = (find_column(header, name) for name in NAMES[role])
        return named[role] if role in named else next((k for k in found if k is not None and k not in taken), None)

    def present(*roles: str) -> dict[str, int]:
        return {role: k for role in roles if (k := look_for(role)) is not None}

    taken = {k for role, k in named.items() if not is_grouping(role)}
    if task is None:
        spread = not present("correct", "confidence") and present("sd")
        hinted = has_period or "error" in named or ("correct" not in named and (present("error") or spread))
        task = "continuous" if hinted else "choice"
    main, other = ("correct", "error") if task == "choice" else ("error", "correct")
    if other in named or (has_period and task == "choice"):
        raise InputError(f"--{other if other in named else 'period'} does not apply to a {task} task")

    pair = present("stimulus", "response")
    if task == "choice":
        roles = present(main) | (pair if "stimulus" in pair else {})
    else:
        roles = pair if len(pair) == 2 and main not in named and pair.keys() & named else present(main) or pair
    if main not in roles and len(pair) < 2:
        raise _missing(header, "correct (or accuracy), error, or both stimulus and response", main)

    chosen = [role for role in SURENESS if role in named]
    if len(chosen) > 1:
        raise InputError(f"--{chosen[0]} and --{chosen[1]} are both given, but a table is scored on one of them")
    found = present(*chosen or (SURENESS if task == "choice" else SURENESS[::-1]))
    for role in (role for role in OF_FIGURES if role in named and task != "choice"):
        raise InputError(f"--{role} does not apply to a {task} task")
    drawn = {
        role: k for role in OF_FIGURES if task == "choice" and (k := _drawn_column(header, role, named)) is not None
    }
    if not found and not drawn:
        raise _missing(header, "confidence (or uncertainty, or sd)", "confidence")
    if not found:
        warnings.append("There is no column of confidence, so only the choices are scored. Name one with --confidence.")
    if len(found) > 1:
        sureness, *others = found
        used, unused = header[found[sureness]], header[found[others[0]]]
        warnings.append(f"Column {used} is scored, and {unused} is not. For that one, give --{others[0]} {unused}.")
    further = {role: k for role, k in named.items() if is_grouping(role) or role == "count"}
    return task, roles | dict(list(found.items())[:1]) | further | drawn


def _drawn_column(header: Sequence[str], role: str, named: Mapping[str, int]) -> int | None:
    """Find the column for `evidence` or `rt`: the one that the user named, or else one with a usual heading.

    A column that the user gave another role is passed over, unless that role is the stimulus or a grouping.
    """
    if role in named:
        return named[role]
    taken = {k for other, k in named.items() if not is_grouping(other) and other != "stimulus"}
    words = [plain_name(one) if k not in taken else "" for k, one in enumerate(header)]
    return next((words.index(word) for word in map(plain_name, NAMES[role]) if word in words), None)


def _listed(header: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.40}" for name in header[:30]) + (", ..." if len(header) > 30 else "") or "none"


def _missing(header: Sequence[str], what: str, flag: str) -> InputError:
    return InputError(f"there is no column {what}; the columns are {_listed(header)}. Name one with --{flag}")


def required_column(header: Sequence[str], name: str, role: str) -> int:
    if (position := find_column(header, name)) is not None:
        return position
    by_plain_name = {plain_name(one): one for one in header}
    nearest = get_close_matches(plain_name(name), by_plain_name, n=1, cutoff=0.7)
    hint = f"did you mean {by_plain_name[nearest[0]]}?" if nearest else f"the columns are {_listed(header)}"
    raise InputError(f"there is no column {name!r} for --{role.partition(' ')[0]}; {hint}")
