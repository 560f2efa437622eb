"""Figures of a prediction and of a measurement."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ...sim.model import Model
from ..compare.measurement import Measurement
from ..compare.populations import has_populations, places_by_population
from ..statistics.estimators import divide
from . import plots, population_marks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CONDITIONS = 10
_MOST_NAMED, _LONGEST_NAME = 16, 10
_MOST_COURSES = 10
"""Of populations, each of which has a panel."""


def shown_cell(model: Model, values: Floats) -> Floats:
    """With a protocol, the first condition's last read."""
    return values if model.protocol is None else values[0, -1]


def raster(measured: Measurement) -> "Figure":
    model, counted = measured.model, measured.counted_neurons
    figure, above, below = plots.raster_panels(4.0)
    for k, place in enumerate(places_by_population(model, counted).values()):
        colour = population_marks.colour(k) if has_populations(model) else "black"
        plots.draw_raster(above, measured.raster, place, colour)
        plots.draw_population_rate(below, measured.raster, place, colour)
    above.set(xlabel="")
    population_marks.mark_rows(above, model, counted)
    return figure


def draw_covariance(axes: Any, model: Model, matrix: Floats, limit: float, title: str) -> Any:
    """The ticks give the neurons' own numbers."""
    image, neurons = plots.draw_matrix(axes, matrix, limit, title), model.covariance_neurons
    if model.has_subset:
        rows = np.unique(np.linspace(0, len(neurons) - 1, 4).astype(int))
        axes.set(xticks=rows, xticklabels=neurons[rows], yticks=rows, yticklabels=neurons[rows])
    _name_ticks(axes.xaxis, model, neurons, np.arange(len(neurons)))
    _name_ticks(axes.yaxis, model, neurons, np.arange(len(neurons)))
    population_marks.mark_rows(axes, model, neurons, columns_too=True)
    return image


def _name_ticks(axis: Any, model: Model, neurons: Indices, places: Indices) -> None:
    """If the neurons have names, and are few enough for them to be read."""
    if (names := model.neuron_names) is not None and len(neurons) <= _MOST_NAMED:
        labels = [names[k][-_LONGEST_NAME:] for k in neurons]
        axis.set_ticks(places, labels, rotation=90 * (axis.axis_name == "x"), fontsize="small", parse_math=False)


def moments(result: Prediction | Measurement) -> "Figure":
    model = result.model
    figure, (rates, fano, matrix) = plots.panels(3)
    rate_hz, covariance = shown_cell(model, result.rate_hz), shown_cell(model, result.count_covariance)
    factors = divide(shown_cell(model, result.count_variance), rate_hz * model.window_ms / 1000)
    neurons, size = model.neurons_of(len(rate_hz)), 3 if len(rate_hz) <= 1000 else 1
    for one, title, values in ((rates, "rate (Hz)", rate_hz), (fano, "Fano factor", factors)):
        for k, place in enumerate(places_by_population(model, neurons).values()):
            one.plot(neurons[place], values[place], "o", color=population_marks.colour(k), markersize=size)
        one.set(title=title, xlabel="neuron", ylim=(0, 1.1 * one.get_ylim()[1]))
        one.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=4 if neurons[-1] >= 1000 else "auto")
        _name_ticks(one.xaxis, model, neurons, neurons)
    image = draw_covariance(matrix, model, covariance, plots.colour_limit(covariance), "count covariance")
    figure.colorbar(image, ax=matrix, shrink=0.85)
    if has_populations(model):
        population_marks.add_legend(figure, model.population_slices)
    return figure


def course(predicted: Prediction, measured: Measurement | None) -> "Figure":
    """All rates of the first condition, each population's mean rate, and an angle's SD."""
    model = predicted.model if measured is None else measured.model
    times, rates = predicted.course_ms, predicted.course_rate_hz
    if model.protocol is None or times is None or rates is None:
        raise ValueError("the prediction has no course in time")
    reads, populations = model.protocol.read_ms, list(model.population_slices.items())[:_MOST_COURSES]
    count = 1 + len(populations) + (0 if predicted.angle_sd_rad is None else 1)
    figure, axes = plots.panel_grid(count, 3, 3.0, 10.0)
    plots.draw_course(axes[0], times, rates[0])
    population_marks.mark_rows(axes[0], model, np.arange(model.n_neurons))
    axes[0].set(title="first condition")
    for one, (name, neurons) in zip(axes[1:], populations, strict=False):
        counted = None if measured is None else measured.populations[name]["rate_hz"]
        for k, condition in enumerate(rates[:_MOST_CONDITIONS]):
            one.plot(times, condition[:, neurons].mean(axis=1), color=f"C{k}")
            if counted is not None:
                one.plot(reads - model.window_ms / 2, counted[k], "o", color=f"C{k}")
        one.set(ylabel="mean rate (Hz)", title=population_marks.shown_name(name) if has_populations(model) else "")
    if predicted.angle_sd_rad is not None:
        _draw_angle_sd(axes[-1], reads, predicted.angle_sd_rad, measured)
    for one in axes[1:]:
        one.set(xlabel="time (ms)", ylim=(0, 1.1 * one.get_ylim()[1]))
    return figure


def _draw_angle_sd(axes: Any, reads: Floats, predicted: Floats, measured: Measurement | None) -> None:
    for k, condition in enumerate(predicted[:_MOST_CONDITIONS]):
        axes.plot(reads, condition, "_-", color=f"C{k}")
        if measured is not None and measured.angle_sd_rad is not None:
            sd = measured.angle_sd_rad[k]
            axes.errorbar(reads, sd, plots.bars(sd, measured.angle_sd_rad_ci[k]), fmt="o", color=f"C{k}")
    axes.set(ylabel="SD of the angle (rad)")
