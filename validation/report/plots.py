"""Shared helpers for drawing figures. They open no window and use no global state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...sim.checks import Floats
from ...sim.spikes import Spikes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#777777"
_MOST_RASTER_ROWS = 60
_RATE_BINS, _SPIKES_A_BIN = (10, 500), 10
"""The fewest and the most bins of a population rate, and the spikes that a bin should hold."""


def panels(columns: int, height: float = 3.3, width: float = 10.0, rows: int = 1) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure  # slow to import, and the terminal's tables do not need it

    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panel_grid(count: int, columns: int, row_height: float, width: float) -> tuple["Figure", Any]:
    """Make a figure with `count` panels, in rows of at most `columns`."""
    columns = 2 if (count, columns) == (4, 3) else min(columns, count)
    rows = -(-count // columns)
    figure, axes = panels(columns, row_height * rows + 0.3, width, rows)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def literal(text: str) -> str:
    """Escape the user's text, so that Matplotlib reads no formula in it."""
    return text.replace("$", r"\$")


def diagonal(axes: "Axes") -> None:
    """Give both axes the same range, and draw the line on which they agree."""
    limits = (*axes.get_xlim(), *axes.get_ylim())
    axes.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
    axes.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))


def logarithmic(axis: Any) -> None:
    """Give the axis a logarithmic scale with plain numbers. Small ticks and powers of ten are slow to draw."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_data_interval()
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 3)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def bars(value: Floats, interval: Floats) -> Floats:
    """Convert intervals to the distances from the value that `errorbar` takes."""
    return np.abs(np.moveaxis(interval, -1, 0) - value)


def draw_raster(axes: "Axes", spikes: Spikes, neurons: slice | None = None, colour: str = "black") -> None:
    """Draw the spikes of `neurons`, or of all. Of a large network, only evenly spaced rows are drawn."""
    shown = spikes.neuron % -(-spikes.n_neurons // _MOST_RASTER_ROWS) == 0
    if neurons is not None:
        shown &= (spikes.neuron >= neurons.start) & (spikes.neuron < neurons.stop)
    size = min(130 / min(spikes.n_neurons, _MOST_RASTER_ROWS), 14) + 0.6
    axes.plot(spikes.time_ms[shown], spikes.neuron[shown], "|", color=colour, markersize=size, markeredgewidth=0.8)
    axes.set(xlim=(0, spikes.duration_ms), ylim=(-0.5, spikes.n_neurons - 0.5), xlabel="time (ms)", ylabel="neuron")
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)


def raster_panels(height: float) -> tuple["Figure", Any, Any]:
    """Make panels for a raster, and below it for the population rate."""
    figure, (above, below) = panels(1, height, rows=2)
    above.get_gridspec().set_height_ratios([3, 1])
    above.sharex(below)
    above.tick_params(labelbottom=False)
    return figure, above, below


def draw_population_rate(axes: "Axes", spikes: Spikes, neurons: slice | None = None, colour: str = "black") -> None:
    neurons = neurons or slice(0, spikes.n_neurons)
    times = spikes.time_ms[(spikes.neuron >= neurons.start) & (spikes.neuron < neurons.stop)]
    counts, edges = np.histogram(times, int(np.clip(len(times) // _SPIKES_A_BIN, *_RATE_BINS)), (0, spikes.duration_ms))
    axes.stairs(
        counts / np.diff(edges) * 1000 / max(neurons.stop - neurons.start, 1), edges, color=colour, baseline=None
    )
    axes.set(xlim=(0, spikes.duration_ms), xlabel="time (ms)", ylabel="rate (Hz)")
    axes.update_datalim([(0, 0)])


def draw_matrix(axes: "Axes", matrix: Floats, limit: float, title: str) -> Any:
    axes.set(title=title, xlabel="neuron", facecolor="#dddddd")
    axes.locator_params(integer=True, min_n_ticks=1)
    return axes.imshow(np.where(np.eye(len(matrix)), np.nan, matrix), cmap="RdBu_r", vmin=-limit, vmax=limit)


def colour_limit(matrix: Floats) -> float:
    sizes = np.abs(matrix[~np.eye(len(matrix), dtype=bool)])
    return max(float(np.percentile(sizes, 99.5)) if sizes.size else 0.0, 1e-6)


def draw_course(axes: "Axes", course_ms: Floats, rate_hz: Floats) -> None:
    """Draw `rate_hz[time, neuron]` as an image that is laid out like a raster."""
    extent = (course_ms[0], course_ms[-1], -0.5, rate_hz.shape[1] - 0.5)
    image = axes.imshow(rate_hz.T, origin="lower", aspect="auto", extent=extent, cmap="Greys", vmin=0)
    axes.set(xlabel="time (ms)", ylabel="neuron")
    axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    axes.figure.colorbar(image, ax=axes, label="predicted rate (Hz)")
