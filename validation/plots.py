"""Figures of predictions, measurements and validations. They use no window and no global state."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..mnn.results.prediction import Prediction
from ..sim.checks import Floats
from ..sim.model import Model
from ..sim.spikes import Spikes
from .estimators import correlation_of, divide
from .measurement import Measurement
from .validator import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#777777"
_MOST_POINTS = 3000
_MOST_CONDITIONS = 10
_MOST_RASTER_ROWS = 200


def panels(columns: int, height: float = 3.3, width: float = 10.0, rows: int = 1) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure  # slow to import, and the terminal's tables do not need it

    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def diagonal(axes: Any) -> None:
    """Equal ranges on both axes, and the line on which they agree."""
    limits = (*axes.get_xlim(), *axes.get_ylim())
    axes.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
    axes.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))


def bars(value: Floats, interval: Floats) -> Floats:
    """An interval in the form that `errorbar` takes."""
    return np.abs(np.moveaxis(interval, -1, 0) - value)


def draw_raster(axes: Any, spikes: Spikes) -> None:
    shown = spikes.neuron % -(-spikes.n_neurons // _MOST_RASTER_ROWS) == 0
    size = min(130 / min(spikes.n_neurons, _MOST_RASTER_ROWS), 14) + 0.6
    axes.plot(spikes.time_ms[shown], spikes.neuron[shown], "|", color="black", markersize=size, markeredgewidth=0.8)
    axes.set(xlim=(0, spikes.duration_ms), ylim=(-0.5, spikes.n_neurons - 0.5), xlabel="time (ms)", ylabel="neuron")
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)


def raster(spikes: Spikes) -> "Figure":
    figure, (axes,) = panels(1, 2.4)
    draw_raster(axes, spikes)
    return figure


def _theories(case: Validation) -> list[tuple[Prediction, str]]:
    beside = case.predicted.theory != case.classic.theory and case.classic.status == "ok"
    return [(case.classic, ORANGE)] * beside + [(case.predicted, BLUE)]


def label_of(prediction: Prediction) -> str:
    return prediction.theory + ("" if prediction.status == "ok" else f" ({prediction.status})")


def agreement(case: Validation) -> "Figure":
    measured, upper = case.measured, np.triu_indices(len(case.model.covariance_neurons), 1)
    counted, every = measured.counted_neurons, np.arange(len(measured.counted_neurons))
    figure, axes = panels(3)
    for prediction, colour in _theories(case):
        for one, predicted, name, at in (
            (axes[0], prediction.rate_hz[..., counted], "rate_hz", (every,)),
            (axes[1], prediction.count_variance[..., counted], "count_variance", (every,)),
            (axes[2], correlation_of(prediction.count_covariance), "correlation", upper),
        ):
            value, interval = getattr(measured, name)[..., *at].ravel(), getattr(measured, f"{name}_ci")[..., *at, :]
            few, picks = len(value) <= 300, np.random.default_rng(0).permutation(len(value))[:_MOST_POINTS]
            style = {
                "color": colour,
                "label": label_of(prediction),
                "markersize": 3.5 if few else 1.5,
                "elinewidth": 0.7,
            }
            spans = bars(value, interval.reshape(-1, 2))[:, picks] if few else None
            one.errorbar(
                predicted[..., *at].ravel()[picks], value[picks], spans, fmt="o", alpha=0.8 if few else 0.5, **style
            )
    for one, title in zip(axes, ("rate (Hz)", "count variance", "pair correlation"), strict=True):
        one.set(title=title, xlabel="predicted", ylabel="measured")
        one.locator_params(nbins=5)
        diagonal(one)
    axes[0].legend(frameon=False)
    return figure


def draw_matrix(axes: Any, matrix: Floats, limit: float, title: str) -> Any:
    axes.set(title=title, xlabel="neuron", facecolor="#dddddd")
    axes.locator_params(integer=True, min_n_ticks=1)
    return axes.imshow(np.where(np.eye(len(matrix)), np.nan, matrix), cmap="RdBu_r", vmin=-limit, vmax=limit)


def _name_rows(axes: Any, model: Model) -> None:
    """Ticks of a covariance matrix that give the neurons' own numbers."""
    if model.has_subset:
        neurons = model.covariance_neurons
        rows = np.unique(np.linspace(0, len(neurons) - 1, 4).astype(int))
        axes.set(xticks=rows, xticklabels=neurons[rows], yticks=rows, yticklabels=neurons[rows])


def colour_limit(matrix: Floats) -> float:
    sizes = np.abs(matrix[~np.eye(len(matrix), dtype=bool)])
    return max(float(np.percentile(sizes, 99.5)) if sizes.size else 0.0, 1e-6)


def _one_cell(result: Prediction | Measurement, values: Floats) -> Floats:
    return values if result.model.protocol is None else values[0, -1]


def covariances(case: Validation) -> "Figure":
    matrices = {"measured": _one_cell(case.measured, case.measured.count_covariance)}
    matrices |= {label_of(one): _one_cell(one, one.count_covariance) for one, _ in reversed(_theories(case))}
    figure, axes = panels(len(matrices), 3.2)
    for one, (title, matrix) in zip(axes, matrices.items(), strict=True):
        image = draw_matrix(one, matrix, colour_limit(matrices["measured"]), title)
        _name_rows(one, case.model)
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
        -cases[0].tolerances.choice, cases[0].tolerances.choice, color="#eeeeee", zorder=0, label="tolerance"
    )
    errors.axhline(0, color=GREY, linewidth=0.8)
    errors.set(xlim=(-0.02, 1.02), xlabel="predicted probability", ylabel="counted minus predicted")
    errors.legend(frameon=False)
    return figure


def moments(result: Prediction | Measurement) -> "Figure":
    figure, (rates, fano, matrix) = panels(3)
    rate_hz, covariance = _one_cell(result, result.rate_hz), _one_cell(result, result.count_covariance)
    neurons, style = (
        result.model.neurons_of(len(rate_hz)),
        {"color": BLUE, "markersize": 3 if len(rate_hz) <= 1000 else 1},
    )
    rates.plot(neurons, rate_hz, "o", **style)
    mean_count = rate_hz * result.model.window_ms / 1000
    fano.plot(neurons, divide(_one_cell(result, result.count_variance), mean_count), "o", **style)
    for one, title in ((rates, "rate (Hz)"), (fano, "Fano factor")):
        one.set(title=title, xlabel="neuron", ylim=(0, 1.1 * one.get_ylim()[1]))
        one.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=4 if neurons[-1] >= 1000 else "auto")
    figure.colorbar(
        draw_matrix(matrix, covariance, colour_limit(covariance), "count covariance"), ax=matrix, shrink=0.85
    )
    _name_rows(matrix, result.model)
    return figure


def draw_course(axes: Any, course_ms: Floats, rate_hz: Floats) -> None:
    """`rate_hz[time, neuron]` as an image, laid out like a raster."""
    extent = (course_ms[0], course_ms[-1], -0.5, rate_hz.shape[1] - 0.5)
    image = axes.imshow(rate_hz.T, origin="lower", aspect="auto", extent=extent, cmap="Greys", vmin=0)
    axes.set(xlabel="time (ms)", ylabel="neuron")
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    axes.figure.colorbar(image, ax=axes, label="predicted rate (Hz)")


def course(predicted: Prediction, measured: Measurement | None) -> "Figure":
    protocol, has_angle = predicted.model.protocol, predicted.angle_sd_rad is not None
    reads = np.empty(0) if protocol is None else protocol.read_ms
    figure, axes = panels(2 + has_angle)
    if predicted.course_ms is not None and predicted.course_rate_hz is not None:
        draw_course(axes[0], predicted.course_ms, predicted.course_rate_hz[0])
        for k, rates in enumerate(predicted.course_rate_hz[:_MOST_CONDITIONS]):
            axes[1].plot(predicted.course_ms, rates.mean(axis=1), color=f"C{k}")
            if predicted.angle_sd_rad is not None:
                axes[2].plot(reads, predicted.angle_sd_rad[k], "_-", color=f"C{k}")
            if measured is not None:
                axes[1].plot(
                    reads - predicted.model.window_ms / 2, measured.rate_hz[k].mean(axis=1), "o", color=f"C{k}"
                )
            if measured is not None and measured.angle_sd_rad is not None and measured.angle_sd_rad_ci is not None:
                sd = measured.angle_sd_rad[k]
                axes[2].errorbar(reads, sd, bars(sd, measured.angle_sd_rad_ci[k]), fmt="o", color=f"C{k}")
    axes[0].set(title="first condition")
    for one, label in zip(axes[1:], ("mean rate (Hz)", "SD of the angle (rad)"), strict=False):
        one.set(xlabel="time (ms)", ylabel=label, ylim=(0, 1.1 * one.get_ylim()[1]))
    return figure
