"""The reports of a sensitivity analysis and of a fit."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..fitting.results import Fit, Sensitivity
from . import plots
from .blocks import Block, Note, Page, Plot, Table, Text, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SMALLEST_SHOWN = 1e-9
"""A measure smaller than this is 0 apart from rounding. It has no elasticity, and is not shown."""


def _shown_measures(result: Sensitivity) -> list[str]:
    return [name for name, value in result.measures.items() if abs(value) > _SMALLEST_SHOWN]


def sensitivity_page(result: Sensitivity) -> Page:
    def table(values: dict[str, dict[str, float]], form: str) -> Table:
        rows = [
            [name + " *" * (name in result.doubted), number(result.measures[name], ".4g")]
            + [number(one, form) for one in values[name].values()]
            for name in _shown_measures(result)
        ]
        return Table(["measure", "value", *(f"key {k}" for k in range(1, len(result.values) + 1))], rows)

    keys = [
        (f"key {k}", key, f"{value:g}", f"{result.steps[key]:.3g}")
        for k, (key, value) in enumerate(result.values.items(), 1)
    ]
    summary: list[Block] = [
        Table(("", "parameter", "value", "step"), keys),
        Text(f"Elasticities by the {result.theory} theory: a measure's change, in %, if a parameter grows by 1%."),
        table(result.elasticities, "+.2f"),
        Text("Derivatives, in the measure's unit over the parameter's."),
        table(result.derivatives, "+.3g"),
        *([Note("The theory is not trusted for the measures that are marked *.")] if result.doubted else []),
        *map(Note, result.warnings),
    ]
    caption = "The elasticity of each measure. A pale bar is for a measure that the theory does not trust."
    return Page("Sensitivities", "", summary, lambda: [Plot("elasticities", caption, partial(_elasticities, result))])


def _elasticities(result: Sensitivity) -> "Figure":
    names = _shown_measures(result)
    figure, axes = plots.panel_grid(
        len(result.values), 3, 0.9 + 0.22 * len(names), min(3.5 + 2.6 * len(result.values), 11)
    )
    for one, key in zip(axes, result.values, strict=True):
        values = np.nan_to_num([result.elasticities[name][key] for name in names])
        bars = one.barh(range(len(names)), values, color=np.where(values < 0, plots.BLUE, plots.ORANGE))
        for bar, name in zip(bars, names, strict=True):
            bar.set_alpha(0.35 if name in result.doubted else 1.0)
        one.axvline(0, color=plots.GREY, linewidth=0.8)
        one.set_yticks(range(len(names)), map(plots.literal, names), fontsize=8)
        one.tick_params(labelleft=one.get_subplotspec().is_first_col())
        one.set(xlabel="elasticity", ylim=(len(names) - 0.5, -0.5))
        one.set_title(plots.literal(key), fontsize=8)
    return figure


def fit_page(result: Fit) -> Page:
    keys = [(key, f"{value:.5g}", "{:g} to {:g}".format(*result.bounds[key])) for key, value in result.values.items()]
    rows = [[name, f"{target:g}", number(result.predicted[name], ".4g")] for name, target in result.targets.items()]
    if result.measured is not None and result.measured_se is not None:
        for row, name in zip(rows, result.targets, strict=True):
            error = f" +/- {se:.2g}" if (se := result.measured_se[name]) >= 0 else ""
            row.append(number(result.measured[name], ".4g") + error)
    runs = " and ".join(f"{n:,} by {name}" for name, n in result.n_predictions.items())
    summary: list[Block] = [
        Table(("parameter", "fitted", "bounds"), keys),
        Table(("measure", "target", result.theory, *(["spikes"] if result.measured else [])), rows),
        Text(f"The targets are {'reached' if result.reached else 'not reached'}. Predictions made: {runs}."),
        *([Text("The spikes of the fitted model confirm them.")] if result.confirmed else []),
        *map(Note, result.warnings),
    ]
    caption = "Each measure at the first theory's best point, and in each later prediction. The line is the target."
    return Page("A fit", "", summary, lambda: [Plot("approach", caption, partial(_approach, result))])


def _approach(result: Fit) -> "Figure":
    """Draw how each fitted measure approaches its target, from one prediction to the next and then in the spikes."""
    figure, axes = plots.panel_grid(len(result.targets), 3, 2.9, min(1.5 + 3.3 * len(result.targets), 10))
    labels = [one["theory"] for one in result.history]
    for one, (name, target) in zip(axes, result.targets.items(), strict=True):
        one.axhline(target, color=plots.GREY, linewidth=0.8)
        one.update_datalim([(0, 0.95 * target), (0, 1.05 * target)])  # a miss of 0.001% must not look large
        one.autoscale_view()
        one.plot([step["predicted"][name] for step in result.history], "o-", color=plots.BLUE)
        if result.measured is not None and result.measured_se is not None:
            one.errorbar(len(labels), result.measured[name], 2 * result.measured_se[name], fmt="s", color="black")
        ticks = [*labels, *(["spikes"] if result.measured else [])]
        one.set_xticks(range(len(ticks)), ticks, rotation=40, ha="right")
        one.set_title(plots.literal(name), fontsize=10)
    return figure
