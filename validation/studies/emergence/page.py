"""The report of `study emergence`."""

from functools import partial
from typing import Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text, shown
from ...storage.study import Study
from ..rivals import rivals_table
from .change_point import DECISIVE_BIC

_AXES = {"n_neurons": "neurons", "window_ms": "window (ms)"}
_MEASURES = {
    "accuracy": "accuracy",
    "auroc2": "type-2 AUROC",
    "thresholded": "thresholded",
    "shuffled": "control: shuffled",
}


def page(study: Study) -> Page:
    summary: list[Block] = []
    for axis, label in _AXES.items():
        found = study.findings[axis]
        rows = [
            (
                f"{level:g}",
                *(
                    shown(found[name]["means"][k])
                    if name != "thresholded"
                    else f"{found[name]['means'][k]['value']:.2f}"
                    for name in _MEASURES
                ),
            )
            for k, level in enumerate(found["levels"])
        ]
        rows.append(
            ("shape (BIC)", *(f"{found[name]['shape']} ({found[name]['bic_for_jump']:+.0f})" for name in _MEASURES))
        )
        summary.append(Table((label, *_MEASURES.values()), rows))
    settings = study.settings
    summary.append(
        Text(
            f"Means over {settings['n_seeds']} networks from seed {settings['seed']}. The thresholded measure is the "
            f"share whose AUROC reaches {settings['criterion']}. A BIC above +{DECISIVE_BIC:g} is evidence for a jump. "
            "A jump in the thresholded measure alone is made by the measure, not by the network."
        )
    )
    caption = "Points are networks. The solid line is the best smooth fit, and the dashed one the best fit with a jump."
    return Page(
        "Emergence", "", summary, lambda: [Plot("emergence", caption, partial(_figure, study)), *_rivals(study)]
    )


def _rivals(study: Study) -> list[Block]:
    rows = {
        f"{label}: {level:g}": one
        for axis, label in _AXES.items()
        for level, one in zip(study.findings[axis]["levels"], study.findings[axis].get("rivals", ()), strict=False)
    }
    return [rivals_table(rows, "the study's confidence")] if rows else []


def _figure(study: Study) -> Any:
    figure, axes = plots.panels(3, 5.8, rows=2)
    for one, (axis, name) in zip(axes, ((axis, name) for axis in _AXES for name in list(_MEASURES)[:3]), strict=True):
        levels, found = study.findings[axis]["levels"], study.findings[axis][name]
        one.plot(levels, np.array([mean["by_seed"] for mean in found["means"]]), ".", color=plots.GREY, alpha=0.6)
        one.plot(levels, found["smooth_fit"], color=plots.BLUE)
        one.plot(levels, found["jump_fit"], "--", color=plots.ORANGE)
        one.set(xscale="log", xlabel=_AXES[axis], title=f"{_MEASURES[name]}: {found['shape']}")
        one.set_xticks(levels, [f"{level:g}" for level in levels])
        one.minorticks_off()
    return figure
