"""Figures of the populations' activity and of a pair of neurons. Lines are predicted, and points are measured."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...sim.axes import LAGS_MS, SPECTRUM_BANDS, axes_by_name
from ...sim.checks import Floats
from ...sim.statistics import POPULATION_CURVES
from . import plots, population_marks
from .blocks import Block, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Found = Mapping[str, Any]

_AXIS_LABELS = {"quantile": "share of the neurons", "window_ms": "window (ms)", "frequency_hz": "frequency (Hz)"}


def activity_plots(prefix: str, predicted: Any, measured: Any) -> list[Block]:
    """Return the plots of the populations' activity and of a pair, as far as the results hold their statistics.

    Either `predicted` or `measured` may be None. `prefix` begins the name of each plot.
    """
    blocks: list[Block] = []
    populations = [_if_it_has(getattr(one, "populations", None), "rate_quantiles_hz") for one in (predicted, measured)]
    if any(populations):
        caption = f"The populations' activity. {_legend(*populations)}"
        blocks.append(Plot(f"{prefix}activity", caption, partial(activity, *populations)))
    pairs = [getattr(one, "pair", None) for one in (predicted, measured)]
    if (known := pairs[0] or pairs[1]) is not None:
        first, second = known["neurons"]
        caption = f"Neurons {first} and {second}. At a positive lag, {second} fires after {first}. {_legend(*pairs)}"
        blocks.append(Plot(f"{prefix}pair", caption, partial(pair, *pairs)))
    return blocks


def _legend(predicted: Any, measured: Any) -> str:
    lines = "Lines are predicted. " if predicted else ""
    return lines + ("Points are measured, and bands are their 95% intervals." if measured else "")


def _if_it_has(populations: Mapping[str, Found] | None, key: str) -> Mapping[str, Found]:
    return populations if populations and any(key in found for found in populations.values()) else {}


def draw_curve(
    axes: "Axes", x: Floats, key: str, sides: tuple[Found | None, Found | None], colour: str, row: Any = ()
) -> None:
    """Draw the statistic `key` against `x`, from `sides` = (predicted, measured), either of which may lack it.

    The prediction is a line, and the measurement is points with a band for their interval. `row` picks one curve of a
    statistic that has several.
    """
    predicted, measured = (side if side and side.get(key) is not None else None for side in sides)
    if predicted:
        axes.plot(x, predicted[key][row], color=colour, linewidth=1.2)
    if measured:
        axes.plot(x, measured[key][row], "o", color=colour, markersize=2.5)
        limits = axes.dataLim.frozen()
        axes.fill_between(x, *measured[f"{key}_ci"][row].T, color=colour, alpha=0.18, linewidth=0)
        axes.dataLim.set(limits)  # a band may reach 0, and would stretch a logarithmic axis


def activity(predicted: Mapping[str, Found], measured: Mapping[str, Found]) -> "Figure":
    names = list(predicted or measured)
    every = [*predicted.values(), *measured.values()]
    curves = [curve for curve in POPULATION_CURVES if any(found.get(curve.name) is not None for found in every)]
    figure, axes = plots.panel_grid(len(curves) + 1, 3, 3.0, 10.0)
    for one, curve in zip(axes, curves, strict=False):
        (axis,) = curve.axes
        for k, name in enumerate(names):
            sides = predicted.get(name), measured.get(name)
            draw_curve(one, axes_by_name()[axis], curve.name, sides, population_marks.colour(k))
        one.set(title=curve.title, xlabel=_AXIS_LABELS[axis])
        if axis != "quantile":
            plots.logarithmic(one.xaxis)
            low, high = one.dataLim.intervaly
            if 0 < 8 * low < high:
                plots.logarithmic(one.yaxis)
    _draw_correlations(axes[-1], names, predicted, measured)
    if len(names) > 1:
        population_marks.add_legend(figure, names)
    return figure


def _draw_correlations(
    axes: Any, names: list[str], predicted: Mapping[str, Found], measured: Mapping[str, Found]
) -> None:
    """Draw each population's mean count correlation with every population, in the colour of that other one."""
    offsets = (np.arange(len(names)) - (len(names) - 1) / 2) * 0.8 / len(names)
    colours = [population_marks.colour(k) for k in range(len(names))]
    for k, name in enumerate(names):
        if (row := predicted.get(name, {}).get("mean_correlation")) is not None:
            axes.hlines(row, k + offsets - 0.35 / len(names), k + offsets + 0.35 / len(names), colours)
        if (row := measured.get(name, {}).get("mean_correlation")) is not None:
            axes.vlines(k + offsets, *measured[name]["mean_correlation_ci"].T, colours, alpha=0.35, linewidth=3)
            axes.scatter(k + offsets, row, 9, colours)
    axes.axhline(0, color=plots.GREY, linewidth=0.6, zorder=0)
    axes.set(title="mean count correlation", xlim=(-0.5, len(names) - 0.5))
    axes.set_xticks(range(len(names)), list(map(population_marks.shown_name, names)), fontsize=8)


def pair(predicted: Found | None, measured: Found | None) -> "Figure":
    figure, (correlogram, spectra, across) = plots.panels(3)
    sides, frequencies_hz = (predicted, measured), SPECTRUM_BANDS.centres_hz
    draw_curve(correlogram, LAGS_MS, "cross_correlogram_hz2", sides, plots.BLUE)
    correlogram.set(title="cross-correlogram (Hz\u00b2)", xlabel="lag (ms)")
    for axes, key, title, labels in (
        (spectra, "spectrum_hz", "spectra (Hz)", ("first", "second")),
        (across, "cross_spectrum_hz", "cross-spectrum (Hz)", ("real", "imaginary")),
    ):
        for row, (label, colour) in enumerate(zip(labels, (plots.BLUE, plots.ORANGE), strict=True)):
            draw_curve(axes, frequencies_hz, key, sides, colour, row)
            axes.plot([], [], color=colour, label=label)
        axes.set(title=title, xlabel="frequency (Hz)")
        plots.logarithmic(axes.xaxis)
        axes.legend(frameon=False, fontsize=8)
    return figure
