"""`score` measures the metacognition in any observer's table of trials."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from ...sim.io.tables.layout import table_in_file
from ...sim.io.tables.table import Table
from ..progress import Progress
from ..statistics.bootstrap import RESAMPLES
from .curves import curves_of
from .measures import score_group
from .result import GroupScores, Scores
from .roles import NAMES, TASKS
from .scales import QUANTILE_RATINGS, checked_scale
from .trials import read_trials

LEAST_RESAMPLES, MOST_RESAMPLES = 100, 100_000
_WEAK_D_PRIME = 0.2


def score(
    trials: Any,
    *,
    by: str | Sequence[str] | None = None,
    columns: dict[str, str] | None = None,
    task: str | None = None,
    period: float | None = None,
    boundary: float | None = None,
    confidence_scale: str | tuple[float, float] | None = None,
    fold: bool | None = None,
    ignore: str | Sequence[str] = (),
    missing: float | str | Iterable[float | str] = (),
    seed: int = 0,
    resamples: int = RESAMPLES,
    progress: bool = False,
) -> Scores:
    """Score the confidence in a table with one row a trial, or with a column that counts each row's trials.

    Args:
        trials: A path, a pandas DataFrame or a mapping of columns.
        by: A column, or several, whose groups are each scored too.
        columns: Headings for the roles `correct`, `stimulus`, `response`, `error`, `confidence`, `uncertainty`,
            `sd`, `count`, `evidence` and `rt`, where the table does not use the usual ones.
        task: `choice` or `continuous`. By default an error column or a period makes it continuous.
        period: The period of an angular report, in its own units. Errors are then taken the short way round.
        boundary: The level of a graded stimulus below which the lower of two responses is right.
        confidence_scale: `probability`, `percent`, `rating`, or the lowest and highest rating.
        fold: Whether confidence is on one scale from sure A to sure B. By default, such a scale is refused.
        ignore: Columns to leave unread, such as an `n` that is no number of trials.
        missing: Codes for missing values, whose rows are left out. A number is kept where it may be a real value.
        seed: The seed of the bootstrap.
        resamples: The number of bootstrap resamples. With 0 there are no intervals.
        progress: Whether to show progress on standard error.

    Returns:
        The measures of all trials and of each group.

    Examples:
        >>> score({"correct": [1, 1, 1, 0, 0], "confidence": [0.9, 0.8, 0.6, 0.7, 0.6]})["auroc2"].value
        0.75
    """
    for role in columns or {}:
        checks.require_known("part of a table", role, NAMES)
    listed = dict.fromkeys(by if isinstance(by, list | tuple) else [by])
    grouping = {f"by {k}" if k > 1 else "by": name for k, name in enumerate(listed, 1)}
    names = {role: str(name) for role, name in {**(columns or {}), **grouping}.items() if name is not None}
    boundary = None if boundary is None else checks.number("boundary", boundary)
    if task is not None:
        checks.require_known("task", task, TASKS)
    period = None if period is None else checks.positive("period", period)
    declared, seed = checked_scale(confidence_scale), checks.whole_number("seed", seed, 0)
    resamples = checks.whole_number("resamples", resamples, 0)
    if resamples and not LEAST_RESAMPLES <= resamples <= MOST_RESAMPLES:
        raise InputError(f"resamples is {resamples:,}, but must be 0 or from {LEAST_RESAMPLES} to {MOST_RESAMPLES:,}")
    codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing

    shown = Progress(progress)
    with shown.stage("reading the trials"):
        reading = read_trials(
            _table(trials, names),
            names,
            task=task,
            period=period,
            declared=declared,
            missing=[*map(str, codes)],
            boundary=boundary,
            fold=fold,
            ignored=[ignore] if isinstance(ignore, str) else list(map(str, ignore)),
        )
    pooled = reading.trials
    parts = chain([("all", pooled)], ((name, pooled.subset(rows)) for name, rows in reading.groups.items()))
    overall, *groups = (
        score_group(name, part, seed, resamples)
        for name, part in shown.track("scoring", parts, len(reading.groups) + 1)
    )
    return Scores(
        task=pooled.task,
        confidence_scale=pooled.scale.kind,
        columns=reading.columns,
        period=period,
        overall=overall,
        groups=tuple(groups),
        curves=curves_of(pooled),
        n_dropped=reading.n_dropped,
        seed=seed,
        resamples=resamples,
        warnings=(*reading.warnings, *_meta_d_warnings(groups or [overall], pooled.scale.ratings is None)),
    )


def _table(trials: Any, names: dict[str, str]) -> Table:
    if isinstance(trials, str | os.PathLike):
        return table_in_file(Path(trials), [*names.values(), *chain(*NAMES.values())])
    from .table_frame import table_in_memory  # a file needs no pandas, which is slow to import

    return table_in_memory(trials)


def _meta_d_warnings(groups: list[GroupScores], binned: bool) -> list[str]:
    fitted = [group for group in groups if group["meta_d"].value is not None]
    warnings = []
    if fitted and binned:
        warnings.append(f"For d' and meta-d', confidence is cut into {QUANTILE_RATINGS} ratings of about equal size.")
    if weak := [group.name for group in fitted if (group["d_prime"].value or 0) < _WEAK_D_PRIME]:
        where = f" in {len(weak)} of {len(groups)} groups (first in {weak[0]!r})" if len(groups) > 1 else ""
        warnings.append(f"d' is below {_WEAK_D_PRIME}{where}, where meta-d' and the M-ratio are unstable.")
    return warnings
