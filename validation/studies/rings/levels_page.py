"""The report that `study noise`, `correlations` and `heterogeneity` share."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Cell, Heading, Page, Plot, Table, Text, shown
from ...storage.study import Study
from ..points import failure_notes
from ..rivals import rivals_table
from .level_point import CONFIDENCES, MEASURES
from .levels import DESIGNS, SIDES, SMALLEST_CHANGE, TOLERANCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_COLOURS = {
    "covariance": plots.BLUE,
    "determinant": plots.ORANGE,
    "wander": plots.GREEN,
    "clock": plots.PINK,
    "shuffled": plots.GREY,
}
_OWN = ("covariance", "determinant", "wander")
"""The confidences that come from the network."""


def page(study: Study) -> Page:
    title, label = f"{study.name.capitalize()} and metacognition", DESIGNS[study.name].label
    found, settings = study.findings, study.settings
    levels, spikes = found["levels"], found["spikes"]

    def change(score: dict[str, Any]) -> str:
        return f"{shown(score['change'], '+.3f')} {score['change']['direction']}"

    summary: list[Block] = [
        Text(
            f"From {label} {levels[0]:g} to {levels[-1]:g}, on spiking trials of {settings['n_seeds']} rings from "
            f"seed {settings['seed']}. The change of accuracy is {change(spikes['accuracy'])}. {_answer(spikes)}"
        ),
        Table(
            ("change of type-2 AUROC", "as it is", "at matched accuracy", "and within a difficulty"),
            [(name, *(change(spikes[f"{name}_{measure}"]) for measure in MEASURES)) for name in _COLOURS],
        ),
        *([rivals_table({f"{label} {one['level']:g}": one for one in found["rivals"]})] if "rivals" in found else []),
        Table(
            (label, f"theory against Brian2: largest error (limit {TOLERANCE})", "control: shuffled confidence"),
            [
                (
                    f"{one['level']:g}",
                    *(
                        Cell(f"{shown(part, '.3f')} {part['verdict']}", part["verdict"])
                        for part in (one, one["control"])
                    ),
                )
                for one in found["confirmations"]
            ],
        ),
        Text(
            f"Intervals are 95%, over rings. A change counts if all of its interval is beyond {SMALLEST_CHANGE}, and "
            "is none if all is within. The theory is checked on accuracy and the matched AUROCs; the control must fail."
        ),
        *failure_notes(found["failures"]),
    ]

    def body() -> list[Block]:
        caption = "Lines and bands are paths of the theory in time; points and bars are Brian2."
        scores = ("accuracy", *(f"{name}_matched" for name in _OWN), "covariance_r", "covariance_ceiling")
        rows = [
            (f"{level:g}", side, *(shown(found[side][score]["means"][k]) for score in scores))
            for k, level in enumerate(levels)
            for side in SIDES
            if np.isfinite(found[side]["accuracy"]["means"][k]["value"])
        ]
        return [
            Plot(study.name, caption, partial(_figure, found, label)),
            Heading("At each level"),
            Table((label, "", *(score.replace("_", " ") for score in scores)), rows),
            Heading("Terms"),
            Table(("name", "meaning"), [*CONFIDENCES.items(), *MEASURES.items()]),
        ]

    return Page(title, "", summary, body)


def _answer(scores: dict[str, Any]) -> str:
    directions = {name: [scores[f"{name}_{one}"]["change"]["direction"] for one in MEASURES][1:] for name in _OWN}
    if changed := [name for name, seen in directions.items() if {"rises", "falls"} & set(seen)]:
        return f"With accuracy held fixed, metacognition changes for: {', '.join(changed)}."
    if all(set(seen) == {"no change"} for seen in directions.values()):
        return "With accuracy held fixed, metacognition does not change."
    return "With accuracy held fixed, no change of metacognition is shown, though a small one is not ruled out."


def _figure(found: dict[str, Any], label: str) -> "Figure":
    figure, axes = plots.panels(4, 3.4, 11)

    def draw(one: "Axes", score: str, colour: str, name: str | None = None) -> None:
        (line, band), (points, spans) = (
            [np.array([mean[part] for mean in found[side][score]["means"]]) for part in ("value", "ci")]
            for side in SIDES
        )
        one.plot(found["levels"], line, color=colour, label=name)
        one.fill_between(found["levels"], *band.T, color=colour, alpha=0.2, linewidth=0)
        one.errorbar(found["levels"], points, plots.bars(points, spans), fmt="o", color=colour, markersize=4)

    draw(axes[0], "accuracy", "black")
    for one, measure in zip(axes[1:], MEASURES, strict=True):
        for name, colour in _COLOURS.items():
            draw(one, f"{name}_{measure}", colour, name if one is axes[1] else None)
        one.set(ylim=(0.45, 0.95))
    titles = ("accuracy", "type-2 AUROC", "at matched accuracy", "and within a difficulty")
    for one, title in zip(axes, titles, strict=True):
        one.set(title=title, xlabel=label)
    figure.legend(frameon=False, loc="outside lower center", ncols=len(_COLOURS))
    return figure
