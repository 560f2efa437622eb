"""Figures of a prediction and of a measurement."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ...sim.statistics import Layout, Statistics
from ..compare.measurement import Measurement
from ..compare.populations import has_populations, places_by_population
from . import plots, population_marks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CONDITIONS = 10
_MOST_BARS = 100
_MOST_NAMED, _LONGEST_NAME = 16, 10
_MOST_COURSES = 10
"""The most populations that get a panel for the time course of their rate."""


def shown_cell(layout: Layout, values: Floats) -> Floats:
    """Return the part of a statistic that is drawn: all of it, or under a protocol the first condition's last read."""
    return values if layout.protocol is None else values[0, -1]


def label_neurons(axis: Any, layout: Layout, neurons: Indices) -> None:
    """Label an axis whose k-th position is `neurons[k]`: by name if the neurons are named and few, else by number."""
    if (names := layout.neuron_names) is not None and len(neurons) <= _MOST_NAMED:
        labels = [names[k][-_LONGEST_NAME:] for k in neurons]
        rotation = 90 * (axis.axis_name == "x")
        axis.set_ticks(range(len(neurons)), labels, rotation=rotation, fontsize="small", parse_math=False)
    else:
        axis.axes.locator_params(axis=axis.axis_name, integer=True, min_n_ticks=1, nbins=5)
        axis.set_major_formatter(partial(_number_at, neurons))


def _number_at(neurons: Indices, place: float, _: object) -> str:
    return str(neurons[int(place)]) if place % 1 == 0 and 0 <= place < len(neurons) else ""


def raster(measured: Any) -> "Figure":
    """Draw the first spikes of a simulation or of a recording, and below them each population's rate."""
    layout, (figure, above, below) = measured.layout, plots.raster_panels(4.0)
    for k, place in enumerate(places_by_population(layout, measured.neurons).values()):
        colour = population_marks.colour(k) if has_populations(layout) else "black"
        plots.draw_raster(above, measured.raster, place, colour)
        plots.draw_population_rate(below, measured.raster, place, colour)
    above.set(xlabel="")
    if start_ms := getattr(measured, "start_ms", 0):
        below.set(xlabel=f"time after {start_ms:,g} ms (ms)")
    label_neurons(above.yaxis, layout, measured.neurons)
    population_marks.mark_rows(above, layout, measured.neurons)
    return figure


def draw_covariance(axes: "Axes", layout: Layout, matrix: Floats, limit: float, title: str) -> Any:
    image = plots.draw_matrix(axes, matrix, limit, title)
    for axis in (axes.xaxis, axes.yaxis):
        label_neurons(axis, layout, layout.covariance_neurons)
    population_marks.mark_rows(axes, layout, layout.covariance_neurons, columns_too=True)
    return image


def moments(result: Statistics) -> "Figure":
    """Draw each neuron's rate and Fano factor, and the count covariances, as far as the result has them."""
    layout, neurons = result.layout, result.neurons
    titles = {"rate_hz": "rate (Hz)", "fano_factor": "Fano factor", "count_covariance": "count covariance"}
    held = {name: shown_cell(layout, every) for name in titles if (every := getattr(result, name)) is not None}
    figure, axes = plots.panels(len(held))
    for one, (name, values) in zip(axes, held.items(), strict=True):
        if values.ndim == 2:
            image = draw_covariance(one, layout, values, plots.colour_limit(values), titles[name])
            figure.colorbar(image, ax=one, shrink=0.85)
            continue
        interval = result.errors.get(f"{name}_ci") if len(neurons) <= _MOST_BARS else None
        style = {"fmt": "o", "markersize": 3 if len(neurons) <= 1000 else 1, "elinewidth": 0.7}
        for k, place in enumerate(places_by_population(layout, neurons).values()):
            bars = None if interval is None else plots.bars(values[place], shown_cell(layout, interval)[place])
            one.errorbar(np.arange(len(neurons))[place], values[place], bars, color=population_marks.colour(k), **style)
        one.set(title=titles[name], xlabel="neuron", ylim=(0, 1.1 * one.get_ylim()[1]))
        label_neurons(one.xaxis, layout, neurons)
    if has_populations(layout):
        population_marks.add_legend(figure, layout.population_slices)
    return figure


def course(predicted: Prediction, measured: Measurement | None) -> "Figure":
    """Draw the time course of a trial under a protocol.

    The panels show every neuron's rate in the first condition, each population's mean rate, and the SD of the readout's
    angle, as far as the prediction has them. Measured values are points.
    """
    model = predicted.model if measured is None else measured.model
    (times, means), rates = _mean_courses(predicted), predicted.course_rate_hz
    reads, names = model.required_protocol().read_ms, list(model.population_slices)[:_MOST_COURSES]
    n_maps = int(predicted.population_course_hz is None)  # a population's neurons would all have the same row
    figure, axes = plots.panel_grid(n_maps + len(names) + (0 if predicted.angle_sd_rad is None else 1), 3, 3.0, 10.0)
    if n_maps and rates is not None:
        plots.draw_course(axes[0], times, rates[0])
        population_marks.mark_rows(axes[0], model, np.arange(model.n_neurons))
        axes[0].set(title="first condition")
    for place, (one, name) in enumerate(zip(axes[n_maps:], names, strict=False)):
        counted = None if measured is None else measured.populations[name]["rate_hz"]
        for k, condition in enumerate(means[:_MOST_CONDITIONS]):
            one.plot(times, condition[:, place], color=f"C{k}")
            if counted is not None:
                one.plot(reads - model.window_ms / 2, counted[k], "o", color=f"C{k}")
        one.set(ylabel="mean rate (Hz)", title=population_marks.shown_name(name) if has_populations(model) else "")
    if predicted.angle_sd_rad is not None:
        _draw_angle_sd(axes[-1], reads, predicted.angle_sd_rad, measured)
    for one in axes[n_maps:]:
        one.set(xlabel="time (ms)", ylim=(0, 1.1 * one.get_ylim()[1]))
    return figure


def _mean_courses(predicted: Prediction) -> tuple[Floats, Floats]:
    """Return the times in ms, and the populations' mean rates `[condition, time, population]` in Hz."""
    if predicted.population_course_ms is not None and predicted.population_course_hz is not None:
        return predicted.population_course_ms, predicted.population_course_hz
    if predicted.course_ms is None or (rates := predicted.course_rate_hz) is None:
        raise ValueError("the prediction has no course in time")
    parts = predicted.model.population_slices.values()
    return predicted.course_ms, np.stack([rates[..., part].mean(axis=-1) for part in parts], axis=-1)


def _draw_angle_sd(axes: Any, reads: Floats, predicted: Floats, measured: Measurement | None) -> None:
    for k, condition in enumerate(predicted[:_MOST_CONDITIONS]):
        axes.plot(reads, condition, "_-", color=f"C{k}")
        if measured is not None and measured.angle_sd_rad is not None:
            sd = measured.angle_sd_rad[k]
            axes.errorbar(reads, sd, plots.bars(sd, measured.angle_sd_rad_ci[k]), fmt="o", color=f"C{k}")
    axes.set(ylabel="SD of the angle (rad)")
