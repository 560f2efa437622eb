"""The figures of `study cognitive-tasks`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...report import plots
from ...scoring.calibration import probability_bin
from ...scoring.discrimination import type2_roc
from ...storage.study import Study
from ..intervals import share_of
from .scores import ease

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_THEORIES = {"response": plots.BLUE, "classic": plots.ORANGE, "variance": plots.GREEN}


def _with_bars(axes: "Axes", places: Any, findings: Any, **style: Any) -> None:
    value, interval = (np.array([one[key] for one in findings]) for key in ("value", "ci"))
    axes.errorbar(places, value, plots.bars(value, interval), **{"fmt": "o", "markersize": 4, **style})


def accuracy(study: Study) -> "Figure":
    by_task = study.findings["by_task"]
    figure, axes = plots.panels(1, 5.8, rows=2)
    places, rows = np.arange(len(by_task)), by_task.values()
    marks = {
        "moment_network": ("moment network", "_", plots.GREY),
        "predicted": ("response", "x", plots.BLUE),
        "classic": ("classic", "s", plots.ORANGE),
        "variance": ("variance", "^", plots.GREEN),
        "untrained": ("untrained, Brian2", "v", plots.PINK),
    }
    for one, keys in zip(axes, (list(marks)[:2], list(marks)[2:]), strict=True):
        _with_bars(one, places, [row["brian2"] for row in rows], color="black", label="Brian2")
        for k, key in enumerate(keys, 1):
            label, marker, colour = marks[key]
            one.plot(
                places + 0.13 * k, [row[key] for row in rows], marker, color=colour, label=label, markeredgewidth=1.5
            )
        one.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        one.set(ylabel="accuracy", xlim=(-0.5, len(places) - 0.3))
    axes[0].set_xticks(places, [])
    axes[1].set_xticks(places, list(by_task), rotation=35, ha="right")
    return figure


def difficulty(study: Study) -> "Figure":
    trials, names = study.tables["trials"], study.settings["tasks"]
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure, axes = plots.panels(columns, 0.5 + 1.7 * rows, 1 + 2.25 * columns, rows)
    for one, name in zip(axes, names, strict=False):
        levels = np.unique(trials["difficulty"][trials["task"] == name])
        groups = [(trials["task"] == name) & (trials["difficulty"] == level) for level in levels]
        _with_bars(one, levels, [share_of(trials["correct"][group]) for group in groups], color="black", label="Brian2")
        means = [trials["confidence"][group].mean() for group in groups]
        one.plot(levels, means, "x-", color=plots.BLUE, label="confidence", zorder=3)
        one.set_title(name, fontsize=10)
        one.set_xticks(levels if len(levels) < 8 else one.get_xticks())
    for one in axes:
        one.set(ylim=(min(other.dataLim.y0 for other in axes[: len(names)]) - 0.01, 1.01), visible=one.has_data())
    axes[0].legend(frameon=False, loc="lower left")
    figure.supxlabel("difficulty: log2(0.32 / coherence) in decisions, else the delay in s", fontsize=10)
    return figure


def confidence(study: Study) -> Any:
    trials = study.tables["trials"]
    correct, sureness, *levels = (
        trials[key][trials["decision"] == 1] for key in ("correct", "confidence", "task", "difficulty")
    )
    figure, (roc, calibration) = plots.panels(2, 3.8, 8.5)
    ranked = -trials["spread_rad"][trials["decision"] == 1] if "spread_rad" in trials else sureness
    for label, rank, colour in (("predicted", ranked, plots.BLUE), ("difficulty alone", ease(*levels), plots.PINK)):
        roc.plot(*type2_roc(correct, rank), color=colour, label=label)
    roc.plot([0, 1], [0, 1], color=plots.GREY, label="always sure")
    roc.set(title="type-2 ROC", xlabel="share of wrong trials", ylabel="share of correct trials")
    roc.legend(frameon=False)
    bins = probability_bin(sureness)
    groups = [bins == one for one in np.unique(bins)]
    means = [sureness[group].mean() for group in groups]
    _with_bars(calibration, means, [share_of(correct[group]) for group in groups], color=plots.BLUE)
    calibration.set(title="calibration", xlabel="predicted confidence", ylabel="accuracy in Brian2")
    plots.diagonal(calibration)
    return figure


def covariance(study: Study) -> "Figure":
    spreads = study.drawn["spreads"]
    figure, axes = plots.panels(2, 4.0, 8.5)
    for k, (one, title) in enumerate(zip(axes, ("SD along the mean readout", "SD across it"), strict=True)):
        for theory, colour in reversed(_THEORIES.items()):
            one.loglog(spreads[theory][:, k], spreads["measured"][:, k], "o", color=colour, markersize=4, label=theory)
        ends = np.array([spreads["measured"][:, k].min() / 1.5, spreads["measured"][:, k].max() * 1.5])
        one.plot(ends, ends, color=plots.GREY, linewidth=0.8, zorder=0)
        one.set(title=title, xlabel="predicted", ylabel="measured")
    axes[0].legend(frameon=False)
    return figure


def growth(study: Study) -> "Figure":
    checkpoints = study.findings["checkpoints"]
    panels = {
        "accuracy": {"moment_network": "moment network", "brian2": "Brian2"},
        "type-2 AUROC": {"auroc2": "all decisions", "auroc2_within": "within task and difficulty"},
        "what confidence misses": {"systematic": "systematic share of errors", "ece": "ECE"},
    }
    figure, axes = plots.panels(3, 3.6)
    places = np.arange(len(checkpoints))
    for one, (title, curves) in zip(axes, panels.items(), strict=True):
        for (key, label), colour in zip(curves.items(), (plots.BLUE, plots.ORANGE), strict=True):
            _with_bars(one, places, [row[key] for row in checkpoints], fmt="o-", color=colour, label=label)
        one.set(title=title, xlabel="updates", ylim=(-0.03, 1.03))
        one.set_xticks(places, [f"{row['update']:,}" for row in checkpoints], fontsize=8)
        one.legend(frameon=False, fontsize=8)
    axes[1].axhline(0.5, color=plots.GREY, linewidth=0.8, zorder=0)
    return figure
