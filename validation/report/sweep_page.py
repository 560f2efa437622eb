"""The report of a sweep, and of its dry run."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from ...sim.statistics import POPULATION_STATISTICS
from ..compare.rules import NEURON_RULES, POPULATION_RULES
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS
from ..progress import time_span
from ..sweeps.result import STABILITY_COLUMNS, Cost, Sweep, error_column, population_column
from ..sweeps.summaries import drawn_columns
from . import sweep_figures as figures
from .blocks import Block, Cell, Details, Note, Page, Plot, Table, Text, number
from .sweep_view import View

_MODEL_MEASURES = (
    "spectral_radius",
    *STABILITY_COLUMNS,
    *(error_column(rule.name, next(iter(rule.criteria))) for rule in NEURON_RULES.values()),
    *(error_column(name, "largest_error") for name in POPULATION_RULES if name != "population_variance"),
)
_MOST_MEASURES = 12
_MOST_COLUMNS = 3
_MOST_ROWS = 30
_MOST_CAUSES = 10
_MOST_CURVES = 6
_MOST_MAPS = 3


def page(result: Sweep) -> Page:
    names = [*drawn_columns(result.numbers), *_MODEL_MEASURES] if "source" in result.axes else result.numbers
    measures = [name for name in names if np.nan_to_num(result.numbers.get(name, 0)).any()]
    view = View(result, measures[:_MOST_MEASURES])
    subject = result.settings.get("model") or f"the study {result.settings['study']}"
    facts = f"{result.n_points:,} points of {subject}: {result.n_reused:,} were reused, and {result.n_failed:,} failed."
    summary: list[Block] = [Text(facts), *_means(view), *_verdicts(result), *_failures(result), *_notes(result)]

    def body() -> list[Block]:
        return [*_figures(view), *_population_figures(result), Details("The sweep file", result.text)]

    return Page(f"Sweep: {result.name}", "", summary, body)


def _means(view: View) -> list[Block]:
    shown, rows = view.measures[:_MOST_COLUMNS], list[list[str | Cell]]()
    if not shown:
        return []
    n_rows = int(np.prod(view.shape)) * len(view.sources)
    places: Iterable[tuple[int, ...]] = np.ndindex(*view.shape, len(view.sources))
    if view.checked is not None and view.checked.any():
        places, n_rows = [at for at in places if view.checked[at[:-1]]], int(view.checked.sum()) * len(view.sources)
    for at in islice(places, _MOST_ROWS):
        row: list[str | Cell] = [*map(figures.label, view.place(at[:-1]).values())]
        if view.has_sources:
            row.append(view.sources[at[-1]])
        row += [number(view.mean[name][at], ".4g") for name in shown]
        rows.append(row + ([] if view.verdicts is None else [Cell(view.verdicts[at], view.verdicts[at])]))
    header, texts = [*view.fields, *(["source"] if view.has_sources else []), *shown], []
    if view.checked is not None:
        texts.append(f"{view.checked.sum():,} of {view.checked.size:,} places were checked on spikes.")
    if view.n_seeds > 1:
        texts.append(f"Means over {view.n_seeds} seeds.")
    if view.verdicts is not None:
        header.append("verdict")
        if view.n_seeds > 1:
            texts.append("A verdict passes if all seeds do, and fails if any does.")
    if n_rows > _MOST_ROWS:
        texts.append(f"These are the first {_MOST_ROWS} rows of {n_rows:,}.")
    return [Table(header, rows), Text(" ".join([*texts, "sweep.csv and sweep.nc have every measure of every point."]))]


def _verdicts(result: Sweep) -> list[Block]:
    if "verdict" not in result.texts:
        return []
    kinds, verdicts = (PASS, FAIL, INCONCLUSIVE), result.labels("verdict")
    rows: list[list[str | Cell]] = [
        [str(theory), *(Cell(f"{np.sum(verdicts[..., k] == kind):,}", kind) for kind in kinds)]
        for k, theory in enumerate(result.axes["source"][:-1])
    ]
    return [Table(("points by verdict", *kinds), rows)]


def _failures(result: Sweep) -> list[Block]:
    if not result.n_failed:
        return []
    table, step = result.table(), len(result.texts["error"]) // result.n_points
    errors, keys = result.texts["error"][::step], [key for key in (*result.axes, *result.sampled) if key != "source"]
    causes = Counter(filter(None, errors))
    rows = [
        (f"{n:,}", _where({key: table[key][step * errors.index(cause)] for key in keys}), cause[:400])
        for cause, n in causes.most_common(_MOST_CAUSES)
    ]
    more = f" sweep.csv has all {len(causes):,} causes." if len(causes) > _MOST_CAUSES else ""
    note = f"{result.n_failed:,} of {result.n_points:,} points failed. The same command tries them again.{more}"
    return [Table(("failed", "first at", "cause"), rows), Note(note)]


def _notes(result: Sweep) -> list[Block]:
    notes = list(result.warnings)
    if n := sum(status not in ("", "ok") for status in result.texts.get("status", ())):
        notes.append(
            f"{n:,} predictions are unstable or unconverged (column status). Means and figures leave out their rates."
        )
    if doubts := [text for text in result.texts.get("doubts", ()) if text]:
        notes.append(
            f"{len(doubts):,} predictions are not trusted. The column `doubted` lists the statistics concerned, and "
            "the figures mark them with crosses."
        )
    if warned := [text for text in result.texts.get("warnings", ()) if text]:
        notes.append(f"{len(warned):,} rows have warnings (column warnings). The first: {warned[0]}")
    return list(map(Note, notes))


def _where(place: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {figures.label(value)}" for key, value in place.items())


def _held(view: View, *free: str) -> str:
    """Return a caption's sentence on the values at which the fields other than `free` are held, if there are any."""
    return f" At {_where(place)}." if (place := view.held(free)) else ""


def _population_figures(result: Sweep) -> list[Block]:
    if not (populations := result.populations):
        return []
    columns = [population_column(name, one.name) for name in populations for one in POPULATION_STATISTICS]
    view = View(result, [column for column in columns if column in result.numbers])
    return [
        Plot(
            f"populations-{key}",
            f"Each population against {key}.{_held(view, key)}",
            partial(figures.population_curves, view, populations, key),
        )
        for key in view.varied[:_MOST_CURVES]
    ]


def _figures(view: View) -> list[Block]:
    if not view.measures:
        return []
    plots: list[Block] = []
    bars = f" Bars are 95% intervals over {view.n_seeds} seeds." if view.n_seeds > 1 else ""
    for key in view.varied[:_MOST_CURVES]:
        caption = f"Against {key}.{_held(view, key)}" + (" Each dot is a sample." if key in view.sampled else bars)
        plots.append(Plot(f"curves-{key}", caption, partial(figures.curves, view, key)))
    if not view.varied:
        plots.append(Plot("seeds", "Each dot is a seed.", partial(figures.seeds, view)))
    pairs = (pair for pair in combinations(view.varied, 2) if (pair[0] in view.sampled) == (pair[1] in view.sampled))
    for pair in islice(pairs, _MOST_MAPS):
        caption = f"Over {pair[0]} and {pair[1]}.{_held(view, *pair)} Where it is blank, there is no value."
        caption += " A circle has the colour of what the spikes gave there." * (view.checked is not None)
        plots.append(Plot(f"map-{pair[0]}-{pair[1]}", caption, partial(figures.maps, view, *pair)))
    return plots


def cost_page(cost: Cost) -> Page:
    rows = [
        ("points", f"{cost.n_points:,}"),
        ("still to run", f"{cost.n_to_run:,}"),
        (f"computing time, from {cost.n_timed} timed point(s)", time_span(*cost.cpu_s)),
        (f"on {cost.workers} {'workers' if cost.workers > 1 else 'worker'}", time_span(*cost.wall_s)),
    ]
    summary: list[Block] = [Table(("dry run", "estimate"), rows), *map(Note, cost.warnings)]
    return Page("The cost of a sweep", "", summary, list)
