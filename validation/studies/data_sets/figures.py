"""The figures of a data set."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...report import plots
from ...scoring.calibration import probability_bin
from ...storage.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_FEWEST_IN_BIN = 20


def accuracy(found: dict[str, Any], with_classic: bool) -> "Figure":
    figure, (axes,) = plots.panels(1, 3.4, 6.5)
    read_ms = found["read_ms"]
    if (measured := found.get("accuracy_measured")) is not None:
        errors = 100 * plots.bars(measured, found["accuracy_measured_ci"])
        axes.errorbar(read_ms, 100 * measured, errors, fmt="o", color="black", label="Brian2", zorder=3)
    if (predicted := found.get("accuracy_predicted")) is not None:
        axes.plot(read_ms, 100 * predicted, ".-", color=plots.BLUE, label=found["theory"])
    if with_classic:
        axes.plot(read_ms, 100 * found["classic"]["accuracy_predicted"], ".--", color=plots.ORANGE, label="classic")
    axes.set(xscale="log", xlabel="read (ms)", ylabel="accuracy (%)")
    axes.set_xticks(read_ms, [f"{one:g}" for one in read_ms])
    axes.minorticks_off()
    axes.legend(frameon=False)
    return figure


def layers(study: Study) -> Any:
    rates = study.drawn["rates"]
    figure, panels = plots.panel_grid(len(rates), 3, 3.2, min(3.6 * len(rates), 10))
    for axes, (name, (predicted, measured)) in zip(panels, rates.items(), strict=True):
        colour = plots.ORANGE if name in study.findings["failing_layers"] else plots.BLUE
        axes.plot(measured.ravel(), predicted.ravel(), ".", color=colour, markersize=2, alpha=0.5, rasterized=True)
        title = f"{plots.literal(name)}{': fails' * (name in study.findings['failing_layers'])}"
        axes.set(title=title, xlabel="rate in Brian2 (Hz)", ylabel="predicted rate (Hz)")
        plots.diagonal(axes)
    return figure


def readout(study: Study) -> Any:
    figure, (axes,) = plots.panels(1, 3.6, 4.4)
    predicted, measured = study.drawn["readout_variance"]
    axes.plot(measured, predicted, ".", color=plots.BLUE, markersize=4)
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.set(xlabel="summed variance of the rows in Brian2", ylabel="predicted")
    plots.diagonal(axes)
    return figure


def draw_calibration(axes: Any, correct: Any, confidence: Any, **style: Any) -> None:
    bins = probability_bin(confidence).astype(int)
    kept = (sizes := np.bincount(bins)) >= _FEWEST_IN_BIN
    axes.plot(*(np.bincount(bins, one)[kept] / sizes[kept] for one in (confidence, correct)), "o-", **style)
    axes.set(xlabel="predicted confidence", ylabel="share correct in Brian2")


def calibration(study: Study) -> Any:
    from matplotlib import colormaps  # slow to import

    figure, (axes,) = plots.panels(1, 3.8, 5.4)
    table, reads = study.tables["trials"], study.findings["read_ms"]
    for read_ms, colour in zip(reads, colormaps["viridis"](np.linspace(0.85, 0, len(reads))), strict=True):
        chosen = table["read_ms"] == read_ms
        draw_calibration(
            axes, table["correct"][chosen], table["confidence"][chosen], color=colour, label=f"{read_ms:g} ms"
        )
    plots.diagonal(axes)
    figure.legend(loc="outside right center", frameon=False)
    return figure
