"""Figures that set a prediction beside the spikes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ...sim.statistics import PAIRS, STATISTICS, Statistic
from ..compare.populations import has_populations, population_of
from ..compare.rules import NEURON_RULES
from ..compare.validation import Validation
from . import population_marks
from .plots import BLUE, GREY, ORANGE, bars, colour_limit, diagonal, panel_grid, panels
from .statistics_figures import draw_covariance, shown_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AGREEING = ("rate_hz", "count_variance", "correlation")
_MOST_POINTS = 3000
_MOST_BARS = 300
_BETWEEN = -1
"""This stands in place of a population for a pair of neurons from two."""
_BETWEEN_COLOUR, _BESIDE_COLOUR = "#333333", "#cccccc"
_BAND_COLOUR = "#e3f0e9"


def label_of(prediction: Prediction) -> str:
    return prediction.theory if prediction.status == "ok" else f"{prediction.theory} ({prediction.status})"


def _theories(case: Validation) -> list[tuple[Prediction, str]]:
    """The predictions with their colours, in the order of drawing."""
    baseline = case.baseline
    if (
        baseline
        and baseline.theory != case.predicted.theory
        and baseline.status == "ok"
        and baseline.rate_hz is not None
    ):
        return [(baseline, ORANGE), (case.predicted, BLUE)]
    return [(case.predicted, BLUE)]


def _points(case: Validation, statistic: Statistic, prediction: Prediction) -> tuple[Floats, Floats, Floats, Indices]:
    """Return the prediction, the measurement, its interval and the population of each neuron or pair and read."""
    model, predicted = case.model, getattr(prediction, statistic.name)
    value, interval = (getattr(case.measured, statistic.name + suffix) for suffix in ("", "_ci"))
    if statistic.axes == PAIRS:
        own = population_of(model, model.covariance_neurons)
        first, second = np.triu_indices(len(own), 1)
        predicted, value, interval = (
            predicted[..., first, second],
            value[..., first, second],
            interval[..., first, second, :],
        )
        population = np.where(own[first] == own[second], own[first], _BETWEEN)
    else:
        counted = case.measured.neurons
        predicted, population = predicted[..., counted], population_of(model, counted)
    return predicted.ravel(), value.ravel(), interval.reshape(-1, 2), np.broadcast_to(population, value.shape).ravel()


def _draw_agreement(axes: Any, case: Validation, statistic: Statistic) -> None:
    """Plot measured against predicted values. Colour shows the theory, or else the population, with a pale baseline."""
    for prediction, colour in _theories(case):
        predicted, value, interval, population = _points(case, statistic, prediction)
        picks = np.random.default_rng(0).permutation(len(value))[:_MOST_POINTS]
        if not has_populations(case.model):
            groups = [(colour, picks)]
        elif prediction is not case.predicted:
            groups = [(_BESIDE_COLOUR, picks)]
        else:
            groups = [
                (_BETWEEN_COLOUR if k == _BETWEEN else population_marks.colour(k), picks[population[picks] == k])
                for k in np.unique(population)
            ]
        few = len(value) <= _MOST_BARS
        style = {"markersize": 3.5 if few else 1.5, "alpha": 0.8 if few else 0.5, "elinewidth": 0.7}
        for shade, at in groups:
            spans = bars(value[at], interval[at]) if few else None
            axes.errorbar(predicted[at], value[at], spans, fmt="o", color=shade, label=label_of(prediction), **style)
    axes.set(title=statistic.title, xlabel="predicted", ylabel="measured")
    axes.locator_params(nbins=5)
    _frame(axes, case, statistic)
    diagonal(axes)


def _frame(axes: "Axes", case: Validation, statistic: Statistic) -> None:
    """Fit the axes to the spikes and the chosen theory, ignoring the baseline, and shade the tolerance as a band."""
    predicted, measured, _, _ = _points(case, statistic, case.predicted)
    if not (shown := np.concatenate([predicted, measured])[np.tile(np.isfinite(predicted + measured), 2)]).size:
        return
    rule = next(one for one in NEURON_RULES.values() if one.statistic == statistic.name)
    check, ends = case.checks.get(rule.name), np.array([shown.min(), shown.max()])
    band = rule.criteria[check.measure].band if check is not None and check.measure in rule.criteria else None
    width = np.zeros(2) if band is None or check is None else np.nan_to_num(band(check, ends, measured))
    ends += np.array([-1, 1]) * max(0.08 * np.ptp(ends), 1.5 * width.max(), 0.01 * abs(ends).max(), 1e-9)
    if band is not None and check is not None:
        width = band(check, ends, measured)
        axes.fill_between(ends, ends - width, ends + width, color=_BAND_COLOUR, linewidth=0, zorder=-1)
    axes.set(xlim=ends, ylim=ends)


def agreement(case: Validation) -> "Figure":
    from matplotlib.patches import Patch

    shown = [STATISTICS[name] for name in _AGREEING if getattr(case.predicted, name) is not None]
    figure, axes = panel_grid(len(shown), 3, 3.3 if has_populations(case.model) else 3.0, 1 + 3 * len(shown))
    for one, statistic in zip(axes, shown, strict=True):
        _draw_agreement(one, case, statistic)
    if has_populations(case.model):
        others = {} if case.predicted.correlation is None else {"pairs between": Patch(color=_BETWEEN_COLOUR)}
        others |= {label_of(beside): Patch(color=_BESIDE_COLOUR) for beside, _ in _theories(case)[:-1]}
        others |= {} if case.predicted.count_variance is None else {"tolerance": Patch(color=_BAND_COLOUR)}
        population_marks.add_legend(figure, case.model.population_slices, others)
    else:
        handles, labels = axes[0].get_legend_handles_labels()
        handles, labels = [*handles, Patch(color=_BAND_COLOUR)], [*labels, "tolerance"]
        figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure


def covariances(case: Validation) -> "Figure":
    matrices = {"measured": shown_cell(case.model, case.measured.count_covariance)}
    matrices |= {label_of(one): shown_cell(case.model, one.count_covariance) for one, _ in reversed(_theories(case))}
    figure, axes = panels(len(matrices), 3.2)
    for one, (title, matrix) in zip(axes, matrices.items(), strict=True):
        image = draw_covariance(one, case.model, matrix, colour_limit(matrices["measured"]), title)
    figure.colorbar(image, ax=axes, label="covariance (spikes²)", shrink=0.85)
    return figure


def calibration(cases: Sequence[Validation]) -> "Figure":
    figure, (curve, errors) = panels(2, 3.8)
    labelled = set()
    for case in cases:
        counted, interval = case.measured.choice_probability, case.measured.choice_probability_ci
        for prediction, colour in _theories(case):
            if (
                (predicted := prediction.choice_probability) is not None
                and counted is not None
                and interval is not None
            ):
                label = None if label_of(prediction) in labelled else label_of(prediction)
                labelled.add(label_of(prediction))
                predicted, counted, interval = predicted.ravel(), counted.ravel(), interval.reshape(-1, 2)
                curve.errorbar(
                    predicted, counted, bars(counted, interval), fmt="o", color=colour, markersize=4, label=label
                )
                errors.errorbar(
                    predicted, counted - predicted, bars(counted, interval), fmt="o", color=colour, markersize=4
                )
    curve.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="predicted probability", ylabel="counted frequency")
    diagonal(curve)
    curve.legend(frameon=False)
    errors.axhspan(
        -cases[0].tolerances.choice, cases[0].tolerances.choice, color=_BAND_COLOUR, zorder=0, label="tolerance"
    )
    errors.axhline(0, color=GREY, linewidth=0.8)
    errors.set(xlim=(-0.02, 1.02), xlabel="predicted probability", ylabel="counted minus predicted")
    errors.legend(frameon=False)
    return figure
