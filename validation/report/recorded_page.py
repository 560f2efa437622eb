"""What the terminal and the report say about the statistics of recorded spikes."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compare.catalogue import NEURONS, PAIRS, STATISTICS
from ..recordings.measure import SpikeStatistics
from ..recordings.recording import spans
from . import plots
from .activity_figures import activity_plots
from .blocks import Block, Note, Page, Plot, Table, Text, number
from .moment_tables import median_relative_se, single_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 100


def page(result: SpikeStatistics) -> Page:
    rows = [
        _row(statistic.title, single_values(statistic, values))
        for statistic in STATISTICS
        if statistic.axes in (NEURONS, PAIRS) and (values := result.estimates.get(statistic.name)) is not None
    ]
    rows.append(_row("Fano factor", result.fano_factor))
    for name, found in result.populations.items():
        whose = "" if len(result.populations) == 1 else f" of {name}"
        if whose:
            rows.append([f"rate{whose} (Hz)", number(found["rate_hz"], ".4g"), "", ""])
        if found.get("cv") is not None:
            rows.append([f"ISI CV{whose}, in stretches of 5 s", number(found["cv"], ".4g"), "", ""])
    se = median_relative_se(result)
    facts = (
        f"{result.n_spikes:,} spikes of {result.n_neurons:,} neuron(s) (ids {spans(result.neuron_id)}), in "
        f"{result.n_windows:,} windows of {result.window_ms:g} ms from {result.trials:,} trial(s).\n"
        f"The rates' median standard error is {number(se, '.2%')}, from {result.n_blocks} blocks."
    )
    summary: list[Block] = [Table(("", "mean", "lowest", "highest"), rows), Text(facts), *map(Note, result.warnings)]
    caption = "Statistics of the counts."
    if result.n_neurons <= _MOST_BARS:
        caption += " Bars are 95% intervals."
    figures: list[Block] = [
        Plot("raster", f"The first trial, from {result.start_ms:,g} ms on.", partial(_raster, result)),
        Plot("moments", caption, partial(_moments, result)),
        *activity_plots("", None, result),
    ]
    return Page("Recorded spikes", "", summary, lambda: figures)


def _row(label: str, values: Any) -> list[str]:
    values = values[np.isfinite(values)]
    if not values.size:
        return [label, "-", "-", "-"]
    return [label, f"{values.mean():.6g}", f"{values.min():.4g}", f"{values.max():.4g}"]


def _label_with_ids(axis: Any, ids: Any) -> None:
    axis.set_major_formatter(lambda at, _: str(ids[int(at)]) if at % 1 == 0 and 0 <= at < len(ids) else "")


def _raster(result: SpikeStatistics) -> "Figure":
    figure, above, below = plots.raster_panels(4.0)
    plots.draw_raster(above, result.raster)
    plots.draw_population_rate(below, result.raster)
    above.set(xlabel="")
    _label_with_ids(above.yaxis, result.neuron_id)
    below.xaxis.set_major_formatter(lambda at, _: f"{at + result.start_ms:.10g}")
    return figure


def _moments(result: SpikeStatistics) -> "Figure":
    figure, axes = plots.panels(2 if result.count_covariance is None else 3)
    few = result.n_neurons <= _MOST_BARS
    for one, title, value, interval in (
        (axes[0], "rate (Hz)", result.rate_hz, result.rate_hz_ci),
        (axes[1], "count variance", result.count_variance, result.count_variance_ci),
    ):
        style = {"fmt": "o", "color": plots.BLUE, "markersize": 3 if few else 1.5, "elinewidth": 0.7}
        one.errorbar(np.arange(len(value)), value, plots.bars(value, interval) if few else None, **style)
        one.set(title=title, xlabel="neuron", ylim=(0, 1.1 * one.get_ylim()[1]))
        one.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=5)
    if (covariance := result.count_covariance) is not None:
        image = plots.draw_matrix(axes[2], covariance, plots.colour_limit(covariance), "count covariance")
        figure.colorbar(image, ax=axes[2], shrink=0.85)
        axes[2].locator_params(nbins=5)
        _label_with_ids(axes[2].yaxis, result.neuron_id)
    for one in axes:
        _label_with_ids(one.xaxis, result.neuron_id)
    return figure
