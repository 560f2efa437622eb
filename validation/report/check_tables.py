"""A validation's checks in words and in tables. Every error is shown in %, and smaller is better."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..compare.rules import rules_for
from ..compare.validation import Validation
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS, Check
from ..statistics.bounds import Bounds
from .blocks import Cell, Table, percent
from .validation_figures import label_of


def _as_error(check: Check) -> tuple[Bounds, float]:
    """Return a check's error, with its interval, and its tolerance.

    A check of the share explained is turned into the share left unexplained, so that smaller is better there too.
    """
    low, high = check.interval
    if check.measure == "explained":
        return Bounds(1 - check.value, 1 - high, 1 - low), 1 - check.tolerance
    return Bounds(check.value, low, high), check.tolerance


def error_cell(check: Check | None) -> str | Cell:
    """Return the table cell of a check's error. One that sampling noise could explain is shown as its upper bound."""
    if check is None:
        return ""
    (value, low, high), _ = _as_error(check)
    if low > 0:
        return Cell(percent(value), check.verdict)
    return Cell(f"< {percent(high, round_up=True)}" if np.isfinite(high) else "unknown", check.verdict)


def interval_text(check: Check) -> str:
    (_, low, high), tolerance = _as_error(check)
    if low <= 0:
        return "within the noise" if high <= tolerance else "too few spikes to tell"
    return f"{percent(low)} to {percent(high, round_up=True)}" if np.isfinite(high) else f"over {percent(low)}"


def checks_table(case: Validation) -> Table:
    beside = {}
    if case.baseline and case.baseline_checks and case.baseline.theory != case.predicted.theory:
        beside[f"error of {label_of(case.baseline)}"] = case.baseline_checks
    if case.control_checks:
        beside["of the control"] = case.control_checks
    labels = {name: rules_for(case.predicted)[name].criteria[one.measure].label for name, one in case.checks.items()}
    return table_of_checks(label_of(case.predicted), case.checks, labels, beside)


def table_of_checks(
    theory: str, checks: Mapping[str, Check], labels: Mapping[str, str], beside: Mapping[str, Mapping[str, Check]]
) -> Table:
    """Return a table with a row for each check: its error, interval, tolerance and verdict.

    `beside` adds a column for each other prediction, such as a baseline. It maps the column's heading to that
    prediction's checks.
    """
    rows = [
        [
            labels[name],
            error_cell(check),
            interval_text(check),
            f"{100 * _as_error(check)[1]:.3g}%",
            Cell(check.verdict, check.verdict),
            *(_error_beside(check, others.get(name)) for others in beside.values()),
        ]
        for name, check in checks.items()
    ]
    return Table(("check", f"error of {theory}", "interval", "tolerance", "verdict", *beside), rows)


def _error_beside(check: Check, other: Check | None) -> str | Cell:
    """Return the cell for another prediction's check `other`, which stands in the row of `check`.

    The correlations of two predictions may have been judged by different measures. The errors cannot be compared then,
    so the cell gives only the verdict.
    """
    if other is not None and other.measure != check.measure:
        return Cell(other.verdict, other.verdict)
    return error_cell(other)


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def subjects(case: Validation, verdict: str) -> list[str]:
    """Return the names, as a sentence would give them, of the statistics whose checks have this verdict."""
    rules = rules_for(case.predicted)
    return [rules[name].subject for name, check in case.checks.items() if check.verdict == verdict]


def verdict_sentence(case: Validation) -> str:
    theory, run = f"{case.predicted.theory} theory", case.measured.run
    spikes = f"{run.duration_s:,g} s of {'recorded' if run.backend == 'recorded' else 'simulated'} spikes"
    if not case.complete:
        return f"Incomplete: the run was interrupted after {spikes}, which do not yet decide on the {theory}."
    if case.predicted.status != "ok":
        found = "only an unstable state" if case.predicted.status == "unstable" else "no solution"
        return f"The {theory} found {found}, so it cannot pass, whatever the spikes say."
    if case.verdict == PASS:
        return f"The {theory} holds: it agrees with {spikes} in all {len(case.checks)} checks."
    if case.verdict == FAIL:
        return f"The {theory} does not hold: against {spikes}, it misses the {listed(subjects(case, FAIL))}."
    if undecided := subjects(case, INCONCLUSIVE):
        return f"It is open whether the {theory} holds: {spikes} do not decide on the {listed(undecided)}."
    return f"It is open whether the {theory} holds: it passes every check, but so does a wrong prediction."
