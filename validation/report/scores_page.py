"""What the terminal and the report say about scores."""

from functools import partial

from ..scoring.catalogue import MEASURES
from ..scoring.result import GroupScores, Measure, Scores
from ..scoring.roles import is_grouping
from . import behaviour_figures
from . import scores_figures as figures
from .blocks import Block, Heading, Note, Page, Plot, Table, Text, number, with_interval

_MOST_NAMES = 8
_MINOR = ("ties", "log_loss", "coverage_68", "aurc")
"""The measures that are left out of the short table of groups, which must fit a terminal."""
_SCALES = {
    "probability": "a probability",
    "rating": "a rating",
    "uncertainty": "an uncertainty",
    "sd": "an SD",
    "none": "absent",
}
_HOW_TO_READ = {
    "choice": (
        "Type-2 AUROC is 0.5 when confidence says nothing about being correct, and 1 when it sorts the trials "
        "perfectly. A correct and a wrong trial with the same confidence are a tie, which counts half. The AUROC "
        "rises with accuracy. The M-ratio, meta-d' over d', allows for that, and is 1 when confidence "
        "uses all the evidence that the choice did. Lower is better for ECE, Brier score, log loss and risk."
    ),
    "continuous": (
        "A positive r means that errors are larger when the observer is less sure. Even an exact SD gives an r far "
        "below 1, because a wide distribution often yields a small error. The ceiling is the r that Gaussian errors "
        "with the stated SDs would give, and coverage says whether the SDs have the right size."
    ),
}


def page(scores: Scores) -> Page:
    keys = [key for key in scores.overall.measures if MEASURES[key].task in ("", scores.task)]
    defined = [key for key in keys if any(one[key].value is not None for one in (scores.overall, *scores.groups))]
    headline = [key for key in defined if key not in _MINOR]
    header = ("all groups pooled" if scores.groups else "measure", "value [95% interval]", "")
    rows = [(MEASURES[key].label, _shown(scores[key]), _remark(scores[key])) for key in keys]
    summary: list[Block] = [Table(header, rows), Text(_facts(scores))]
    if scores.groups:
        summary += [_group_table(scores, headline, intervals=False), *_undefined_in_groups(scores, defined)]
    summary += [Note(_printable(warning)) for warning in scores.warnings]

    def body() -> list[Block]:
        caption = f"{'All groups pooled. ' if scores.groups else ''}Bars are 95% intervals."
        blocks: list[Block] = []
        if "by_confidence" in scores.curves:
            blocks += [Text(_HOW_TO_READ[scores.task]), Plot("curves", caption, partial(figures.curves, scores))]
        if scores.curves.keys() & behaviour_figures.DRAWN:
            blocks.append(Plot("behaviour", caption, partial(figures.behaviour, scores)))
        if scores.groups:
            caption = "Each group with its 95% interval. The dashed line is the mean of the groups."
            plot = Plot("groups", caption, partial(figures.groups, scores, headline))
            blocks += [Heading("Groups, with intervals"), plot]
            blocks += [_group_table(scores, defined[k : k + 3], intervals=True) for k in range(0, len(defined), 3)]
        return blocks

    return Page("Scores", "", summary, body)


def _printable(text: str) -> str:
    """Return the user's text with its control characters escaped, so that a terminal does not obey them."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def _form(value: float | None) -> str:
    return ".3f" if not value or 1e-3 <= abs(value) < 1e5 else ".2e"


def _plain(value: float | None) -> str:
    return "-" if value is None else number(value, _form(value))


def _shown(measure: Measure) -> str:
    if measure.value is None or measure.ci is None:
        return _plain(measure.value)
    return with_interval(measure.value, measure.ci, _form(max(map(abs, measure.ci))))


def _remark(measure: Measure) -> str:
    if measure.reason is None:
        return ""
    return measure.reason if measure.value is None else f"no interval: {measure.reason}"


def _facts(scores: Scores) -> str:
    columns = ", ".join(f"{role} = {_printable(name)}" for role, name in scores.columns.items())
    period = f" with period {scores.period:g}" if scores.period else ""
    ratings = f" meta-d' has {scores.overall.n_ratings} ratings." if scores["meta_d"].value is not None else ""
    intervals = f"{scores.resamples:,} resamples of trials, seed {scores.seed}" if scores.resamples else "No intervals"
    return (
        f"{scores.overall.n_trials:,} trials of a {scores.task} task{period}. Columns: {columns}. "
        f"Confidence is read as {_SCALES[scores.confidence_scale]}.{ratings} {intervals}."
    )


def _group_table(scores: Scores, keys: list[str], intervals: bool) -> Table:
    def row(group: GroupScores) -> list[str]:
        values = (_shown(group[key]) if intervals else _plain(group[key].value) for key in keys)
        return [_printable(group.name), f"{group.n_trials:,}", *values]

    means, errors = zip(*(map(_plain, scores.group_mean(key)) for key in keys), strict=True)
    rows = [*map(row, scores.groups), ["(mean of groups)", "", *means], ["(its standard error)", "", *errors]]
    return Table(
        (
            _printable(" / ".join(name for role, name in scores.columns.items() if is_grouping(role))),
            "trials",
            *(MEASURES[key].label for key in keys),
        ),
        rows,
    )


def _undefined_in_groups(scores: Scores, keys: list[str]) -> list[Note]:
    """Return notes that say which measures are undefined in which groups, and why. Groups alike share a note."""
    cases: dict[tuple[str, str], list[str]] = {}
    for group in scores.groups:
        undefined = [key for key in keys if group[key].value is None]
        for reason in dict.fromkeys(str(group[key].reason) for key in undefined):
            labels = ", ".join(MEASURES[key].label for key in undefined if group[key].reason == reason)
            cases.setdefault((labels, reason), []).append(_printable(group.name))
    notes = []
    for (labels, reason), names in cases.items():
        more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        notes.append(Note(f"No {labels} for {', '.join(names[:_MOST_NAMES])}{more}: {reason}."))
    return notes
