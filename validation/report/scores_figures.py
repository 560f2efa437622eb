"""Figures of scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...sim.checks import Floats
from ..scoring.catalogue import MEASURES
from ..scoring.result import Scores
from . import behaviour_figures
from .plots import BLUE, GREY, bars, diagonal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LABELLED_GROUPS = 60
_LONGEST_LABEL = 20
_LAST_DRAWN_LETTER = "\u04ff"
"""A name with a character beyond this one is not drawn. Matplotlib's own font has Latin, Greek and Cyrillic."""

_NOT_DRAWN = ("ties", "d_prime", "meta_d", "error_uncertainty_rank_r", "brier")
_UNIT = (-0.02, 1.02)


def _marker(points: Floats) -> str:
    return "o-" if len(points) <= 30 else "-"


def curves(scores: Scores) -> "Figure":
    draw = {"by_confidence": _by_confidence, "risk_coverage": _risk, "type2_roc": _roc, "coverage": _coverage}
    shown = {name: points for name, points in scores.curves.items() if name in draw}
    figure, axes = panels(len(shown))
    for one, (name, points) in zip(axes, shown.items(), strict=True):
        draw[name](one, points, scores)
    return figure


def behaviour(scores: Scores) -> "Figure":
    """Draw the behavioural curves, with the axes named after the columns of the user's table.

    An uncertainty or an SD is negated, so that a higher value always means more confidence.
    """
    names = {"evidence": scores.columns.get("evidence"), "time": scores.columns.get("rt")}
    if scores.confidence_scale in ("uncertainty", "sd"):
        names["confidence"] = f"(-{scores.columns[scores.confidence_scale]})"
    if names["evidence"] == scores.columns.get("stimulus"):  # it may be the stimulus minus a boundary
        del names["evidence"]
    drawable = {
        key: name for key, name in names.items() if name and name.isprintable() and max(name) <= _LAST_DRAWN_LETTER
    }
    return behaviour_figures.behaviour(scores.curves, None, **{"time": "reaction time", **drawable})


def _by_confidence(axes: "Axes", points: Floats, scores: Scores) -> None:
    x, y, scale = points[:, 0], points[:, 1], scores.confidence_scale
    axes.errorbar(x, y, bars(y, points[:, 2:4]), fmt="o-", color=BLUE, markersize=4, elinewidth=0.8)
    outcome = "accuracy" if scores.task == "choice" else "mean |error|"
    stated = {"uncertainty": "uncertainty", "sd": "stated SD"}.get(scale, "confidence")
    axes.set(title=f"{outcome} by {stated}", xlabel=stated, ylabel=outcome)
    if scale == "rating" and (x % 1 == 0).all():
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if scores.task == "choice" and scale == "probability":
        axes.set(xlim=_UNIT, ylim=_UNIT, title="reliability")
        diagonal(axes)
    elif scores.task == "continuous":
        if scale == "sd":
            axes.plot(x, x * np.sqrt(2 / np.pi), color=GREY, linewidth=0.8, label="Gaussian, exact SD")
            axes.legend(frameon=False)
        axes.set_ylim(bottom=0)


def _risk(axes: "Axes", points: Floats, scores: Scores) -> None:
    axes.plot(*points.T, _marker(points), color=BLUE, markersize=4, label="surest first")
    axes.axhline(points[-1, 1], color=GREY, linewidth=0.8, label="at random")
    risk = "error rate" if scores.task == "choice" else "mean |error|"
    axes.set(title="risk against coverage", xlabel="share of trials kept", ylabel=risk, xlim=_UNIT)
    axes.set_ylim(0, 1.1 * points[:, 1].max() or 1)
    axes.legend(frameon=False)


def _roc(axes: "Axes", points: Floats, _: Scores) -> None:
    axes.plot(*points.T, _marker(points), color=BLUE, markersize=4)
    axes.set(title="type-2 ROC", xlabel="share of wrong trials kept", ylabel="share of correct trials kept")
    axes.set(xlim=_UNIT, ylim=_UNIT)
    diagonal(axes)


def _coverage(axes: "Axes", points: Floats, _: Scores) -> None:
    axes.plot(*points.T, "o-", color=BLUE, markersize=4)
    axes.set(title="coverage of intervals", xlabel="stated level", ylabel="errors inside", xlim=_UNIT, ylim=_UNIT)
    diagonal(axes)


def groups(scores: Scores, keys: Sequence[str]) -> "Figure":
    keys, n = [key for key in keys if key not in _NOT_DRAWN], len(scores.groups)
    figure, axes = panels(len(keys), 1.2 + 0.2 * min(n, _MOST_LABELLED_GROUPS))
    rows, few = np.arange(1, n + 1), n <= _MOST_LABELLED_GROUPS
    for one, key in zip(axes, keys, strict=True):
        values = np.array([group[key].value for group in scores.groups], np.float64)
        ends = np.array([group[key].ci or (None, None) for group in scores.groups], np.float64)
        one.hlines(rows, *ends.T, color=BLUE, linewidth=0.8 if few else 0.2)
        one.plot(values, rows, "o", color=BLUE, markersize=4 if few else 1.5)
        if (mean := scores.group_mean(key)[0]) is not None:
            one.axvline(mean, color=GREY, linewidth=0.8, linestyle="--")
        one.set(xlabel=MEASURES[key].label, ylim=(n + 0.7, 0.3))
        one.locator_params(axis="x", nbins=4)
        one.tick_params(left=one is axes[0], labelleft=one is axes[0])
    names = [group.name for group in scores.groups]
    if few and all(name.isprintable() and max(name) <= _LAST_DRAWN_LETTER for name in names):
        half = _LONGEST_LABEL // 2
        labels = [name if len(name) <= _LONGEST_LABEL else f"{name[:half]}\u2026{name[-half:]}" for name in names]
        axes[0].set_yticks(rows, labels, parse_math=False)
    else:
        axes[0].set(ylabel="table row")
        axes[0].locator_params(axis="y", integer=True, min_n_ticks=1)
    return figure
