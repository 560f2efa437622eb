"""The table and the figure of the decisions at a bound, predicted, measured or both."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...sim.checks import Indices
from ...sim.statistics import Statistics
from . import plots
from .blocks import Block, Plot, Table, number, with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ...sim.statistics import NamedValues

_MOST_ROWS = 40
_MOST_DRAWN = 10
_RARE = 0.02
"""The mean time of a choice that is rarer than this is not drawn, since it rests on a few trials."""


def _held(predicted: Statistics | None, measured: Statistics | None) -> dict[str, Any]:
    """Return the decision statistics under the keys "predicted" and "measured", for the results that have them."""
    sides = {"predicted": predicted, "measured": measured}
    return {label: side.decision for label, side in sides.items() if side is not None and side.decision is not None}


def decision_tables(predicted: Statistics | None, measured: Statistics | None) -> list[Table]:
    if not (sides := _held(predicted, measured)):
        return []

    def cells(name: str, at: Any, form: str) -> list[str]:
        return [
            with_interval(one[name][at], one[f"{name}_ci"][at], form)
            if f"{name}_ci" in one and np.isfinite(one[f"{name}_ci"][at]).all()
            else number(one[name][at], form)
            for one in sides.values()
        ]

    n_conditions, n_rows = next(iter(sides.values())).probability.shape
    rows = []
    for k in range(min(n_conditions, max(_MOST_ROWS // (n_rows + 1), 1))):
        for row in range(n_rows):
            rows.append([str(k), str(row), *cells("probability", (k, row), ".3f"), *cells("time_ms", (k, row), ".1f")])
        rows.append([str(k), "undecided", *cells("undecided", k, ".3f"), *[""] * len(sides)])
    headings = [f"{name}, {label}" for name in ("share", "mean time (ms)") for label in sides]
    return [Table(("condition", "choice at the bound", *headings), rows)]


def decision_plots(prefix: str, predicted: Statistics | None, measured: Statistics | None) -> list[Block]:
    if not (sides := _held(predicted, measured)):
        return []
    caption = "Decisions at the bound. " + " ".join(
        {"predicted": "Lines are predicted.", "measured": "Points are measured, with their 95% intervals."}[label]
        for label in sides
    )
    return [Plot(f"{prefix}decision", caption, partial(decisions, sides.get("predicted"), sides.get("measured")))]


def decisions(predicted: Any, measured: Any, evidence: Any = None) -> "Figure":
    """Draw the psychometric curve, the chronometric curve, and the distributions of choice 0's reaction times.

    Each condition is drawn at its value in `evidence`, or by default at its index.
    """
    figure, (shares, times, distributions) = plots.panels(3)
    n_conditions, n_rows = (predicted or measured)["probability"].shape
    x = np.arange(n_conditions) if evidence is None else evidence
    for found, draw in ((predicted, _draw_predicted), (measured, _draw_measured)):
        if found is None:
            continue
        is_labelled = found is (predicted or measured)
        for row in range(min(n_rows, _MOST_DRAWN)):
            style = {"color": f"C{row}", "label": f"choice {row}" * is_labelled}
            draw(shares, x, found, "probability", (slice(None), row), **style)
            common = found["probability"][:, row] >= _RARE
            draw(times, x[common], found, "time_ms", (common, row), color=f"C{row}")
        draw(shares, x, found, "undecided", slice(None), color=plots.GREY, label="undecided" * is_labelled)
        _draw_distributions(distributions, found, x, found is predicted, is_labelled)
    for one in (shares, times):
        one.set(xlabel="condition" if evidence is None else "evidence")
        one.locator_params(axis="x", integer=evidence is None, min_n_ticks=1, nbins=5)
    shares.set(title="psychometric curve", ylabel="share of trials", ylim=(-0.02, 1.02))
    times.set(title="chronometric curve", ylabel="mean reaction time (ms)", ylim=(0, 1.1 * times.get_ylim()[1]))
    distributions.set(
        title="reaction times of choice 0", xlabel="reaction time (ms)", ylabel="cumulative share of trials"
    )
    ended = np.max([one["cumulative"].sum(axis=(0, 1)) for one in (predicted, measured) if one is not None], axis=0)
    last = np.searchsorted(ended, 0.998 * ended[-1]) or len(ended) - 1
    distributions.set(xlim=(0, (predicted or measured)["elapsed_ms"][last]), ylim=(-0.02, 1.02))
    shares.legend(frameon=False, fontsize="small")
    title = "condition" if evidence is None else "evidence"
    figure.legend(*distributions.get_legend_handles_labels(), loc="outside right center", frameon=False, title=title)
    return figure


def _draw_predicted(axes: Any, x: Any, found: Any, name: str, at: Any, **style: Any) -> None:
    axes.plot(x, found[name][at], "_-", linewidth=1.2, **style)


def _draw_measured(axes: "Axes", x: Indices, found: "NamedValues", name: str, at: Any, **style: Any) -> None:
    value = found[name][at]
    axes.errorbar(x, value, plots.bars(value, found[f"{name}_ci"][at]), fmt="o", markersize=4, elinewidth=0.8, **style)


def _draw_distributions(axes: "Axes", found: "NamedValues", x: Indices, is_predicted: bool, is_labelled: bool) -> None:
    """Draw the cumulative distribution of choice 0's reaction times, for up to _MOST_DRAWN conditions.

    Each rises to the probability of that choice, and not to 1. A prediction is a line. A measurement is drawn as its
    quantiles, each at the share of all trials that had made that choice by then.
    """
    from matplotlib import colormaps

    shown = np.unique(np.linspace(0, len(x) - 1, _MOST_DRAWN).round().astype(int))
    for k, colour in zip(shown, colormaps["viridis"](np.linspace(0, 0.85, len(shown))), strict=True):
        style = {"color": colour, "label": f"{x[k]:g}" * is_labelled}
        if is_predicted:
            axes.plot(found["elapsed_ms"], found["cumulative"][k, 0], linewidth=1.2, **style)
        else:
            time_ms, share = found["time_quantiles_ms"][k, 0], found["time_quantile"] * found["probability"][k, 0]
            bars = plots.bars(time_ms, found["time_quantiles_ms_ci"][k, 0])
            axes.errorbar(time_ms, share, xerr=bars, fmt="o", markersize=4, elinewidth=0.8, **style)
