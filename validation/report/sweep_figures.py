"""A sweep's curves and heat maps."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...mnn.registry import THEORIES
from ...sim.checks import Flags, Floats
from ...sim.statistics import POPULATION_STATISTICS
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS
from ..sweeps.result import population_column
from . import plots, population_marks
from .sweep_view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_COLOURS = (plots.BLUE, plots.ORANGE, plots.PINK, plots.GREEN, plots.GREY, "#332288", "#999933", "#882255")
_MARKERS_AND_LINES = (
    (".", "-"),
    ("x", "--"),
    ("+", ":"),
    ("s", "-"),
    ("1", "-."),
    ("^", "--"),
    ("d", ":"),
    ("v", "-."),
)
_VERDICTS = {FAIL: "#b3261e", INCONCLUSIVE: "#f0d890", PASS: plots.GREEN}
_DOUBT: dict[str, Any] = {
    "marker": "X",
    "markerfacecolor": "white",
    "linestyle": "none",
    "markeredgewidth": 0.8,
    "label": "not trusted",
    "zorder": 3,
}
_MOST_TICKS = 6
_MOST_MARKED = 40


def label(value: Any) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 30 else f"...{text[-27:]}"


def _look(source: str, view: View) -> tuple[str, str, str]:
    """Return the colour, marker and line style of a source, which is a theory or the simulation.

    A theory's style follows from its position in the registry, so it is the same in every report.
    """
    if source == "simulation":
        return "black", "o", "none"
    place = list(dict.fromkeys([*THEORIES, *view.sources])).index(source) % len(_COLOURS)
    return _COLOURS[place], *_MARKERS_AND_LINES[place]


def _panels(count: int, columns: int) -> tuple[Any, Any]:
    return plots.panel_grid(count, columns, 2.7, 5.0 if min(count, columns) == 1 else 10.0)


def _name_ticks(axis: Any, levels: Any) -> None:
    ticks = np.arange(0, len(levels), -(-len(levels) // _MOST_TICKS))
    names = [plots.literal(label(one)) for one in levels[ticks]]
    slanted = axis.axis_name == "x" and sum(map(len, names)) > 24
    axis.set_ticks(ticks, names, **({"rotation": 30, "ha": "right"} if slanted else {}))


def _positions(axis: Any, key: str, values: Any) -> Floats:
    """Return the position of each value along `axis`, and give the axis its label and a suitable scale or ticks."""
    axis.set_label_text(plots.literal(key))
    if values.dtype.kind == "U":
        levels, positions = np.unique(values, return_inverse=True)
        _name_ticks(axis, levels)
        return positions
    if values.min() > 0 and values.max() >= 30 * values.min() and np.median(values) < 0.3 * values.max():
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    return values


def _legend(figure: "Figure", view: View) -> None:
    if view.has_sources:
        entries = {
            name: line for one in figure.axes for line, name in zip(*one.get_legend_handles_labels(), strict=True)
        }
        if entries:
            figure.legend(entries.values(), entries, loc="outside upper center", ncols=5, frameon=False)


def _mark_doubts(axes: "Axes", x: Floats, y: Floats, doubted: Flags, colour: str = _VERDICTS[FAIL]) -> None:
    """Mark the points that are not trusted. On a curve, pass its `colour`, since the marks can hide all of it."""
    if doubted.any():
        size = np.clip(50 / np.sqrt(doubted.size), 1.5, 6)
        axes.plot(x[doubted], y[doubted], markersize=size, color=colour, **_DOUBT)


def curves(view: View, key: str) -> "Figure":
    """Draw a panel for each measure against the field `key`, with a curve for each source."""
    figure, axes = _panels(len(view.measures), 3)
    for one, name in zip(axes, view.measures, strict=True):
        x = _positions(one.xaxis, key, view.fields[key])
        order = np.argsort(x)
        mean, half = (view.slice(values[name], key)[order] for values in (view.mean, view.half_width))
        doubted = view.slice(view.doubted[name], key)[order]
        for k, source in enumerate(view.sources):
            colour = _look(source, view)[0]
            style = {"color": colour, "label": source, "markersize": 4}
            if key in view.sampled:
                one.plot(x[order], mean[:, k], ".", alpha=0.6, **style)
            else:
                alone = view.fields[key].dtype.kind == "U" or (source == "simulation" and len(view.sources) > 1)
                marker = "o" if source == "simulation" else "." if len(x) <= _MOST_MARKED or alone else ""
                style |= {"marker": marker, "linestyle": "none" if alone else "-", "linewidth": 1.2}
                one.errorbar(x[order], mean[:, k], half[:, k], **style)
            _mark_doubts(one, x[order], mean[:, k], doubted[:, k], colour)
        one.set_title(plots.literal(name), fontsize=10)
    _legend(figure, view)
    return figure


def population_curves(view: View, populations: list[str], key: str) -> "Figure":
    """Draw a panel for each statistic against `key`, with a colour for each population and a style for each source."""
    from matplotlib.lines import Line2D

    figure, axes = _panels(len(POPULATION_STATISTICS), 3)
    joined = key not in view.sampled and view.fields[key].dtype.kind != "U"
    styles: dict[str, dict[str, Any]] = {}
    for source in view.sources:
        _, marker, line = _look(source, view)
        styles[source] = {"marker": marker, "linestyle": line if joined else "none", "markersize": 4, "linewidth": 1.2}
    for one, statistic in zip(axes, POPULATION_STATISTICS, strict=True):
        x = _positions(one.xaxis, key, view.fields[key])
        order = np.argsort(x)
        for place, population in enumerate(populations):
            if (name := population_column(population, statistic.name)) in view.mean:
                mean, half = (view.slice(values[name], key)[order] for values in (view.mean, view.half_width))
                colour = population_marks.colour(place)
                for k, style in enumerate(styles.values()):
                    one.errorbar(x[order], mean[:, k], half[:, k], color=colour, **style)
                    _mark_doubts(one, x[order], mean[:, k], view.slice(view.doubted[name], key)[order, k], colour)
        one.set_title(statistic.title, fontsize=10)
    sources = {source: Line2D([], [], color="black", **style) for source, style in styles.items()}
    shown = (population_column(name, one.name) for name in populations for one in POPULATION_STATISTICS)
    if any(view.slice(view.doubted[name], key).any() for name in shown if name in view.doubted):
        sources["not trusted"] = Line2D([], [], color="black", **_DOUBT)
    population_marks.add_legend(figure, populations, sources)
    return figure


def seeds(view: View) -> Any:
    """Draw a panel for each measure, with a dot for each seed and source. It is for a sweep that varies no field."""
    figure, axes = _panels(len(view.measures), 3)
    for one, name in zip(axes, view.measures, strict=True):
        for k, source in enumerate(view.sources):
            values = view.slice(view.by_seed[name])[:, k]
            one.plot(np.full(len(values), k), values, ".", color=_look(source, view)[0])
            _mark_doubts(one, np.full(len(values), k), values, np.full(len(values), view.slice(view.doubted[name])[k]))
        one.set_xticks(range(len(view.sources)), view.sources)
        one.set(xlim=(-0.5, len(view.sources) - 0.5), title=plots.literal(name))
    _legend(figure, view)
    return figure


def maps(view: View, first: str, second: str) -> "Figure":
    """Draw a heat map of each measure over the fields `first` and `second`.

    With several sources, each measure has a row of maps on one colour scale. If only some points were checked on
    spikes, those are circles on the theories' maps, filled with the colour of the measured value.
    """
    from matplotlib.colors import ListedColormap

    layers = {name: view.slice(values, first, second) for name, values in view.mean.items()}
    if view.checked is not None and not (is_checked := view.slice(view.checked, first, second)).all():
        layers = {name: values for name, values in layers.items() if np.isfinite(values[~is_checked]).any()} or layers
    if view.verdicts is not None:
        verdicts = view.slice(view.verdicts, first, second)
        layers = {"verdict": np.select([verdicts == kind for kind in _VERDICTS], [0.0, 1.0, 2.0], np.nan)} | layers
    layers = {name: values for name, values in layers.items() if np.isfinite(values).any()} or layers
    n = len(view.sources) - (view.checked is not None)
    figure, axes = _panels(len(layers) * n, n if n > 1 else 3)
    for row, (name, values) in zip(axes.reshape(-1, n), layers.items(), strict=True):
        defined = np.isfinite(values)
        low, high = (values[defined].min(), values[defined].max()) if defined.any() else (0, 1)
        style: dict[str, Any] = {"vmin": max(low, 0) if name.endswith("_explained") and high > 0 else low, "vmax": high}
        if verdict := (name == "verdict" and view.verdicts is not None):
            style = {"cmap": ListedColormap(list(_VERDICTS.values())), "vmin": -0.5, "vmax": 2.5}
        doubted = view.slice(view.doubted[name], first, second) if name in view.doubted else np.zeros_like(defined)
        for k, (one, source) in enumerate(zip(row, view.sources[:n], strict=True)):
            drawn = _map(one, view, first, second, values[..., k], doubted[..., k], style)
            if view.checked is not None and not verdict:
                _mark_checks(one, view, first, second, values[..., -1], style)
            one.set_title(plots.literal(f"{source}: {name}" if source else name), fontsize=10)
            one.set_visible(n == 1 or defined[..., k].any())
        bar = figure.colorbar(drawn, ax=row, extend="min" if style["vmin"] > low else "neither")
        if verdict:
            bar.set_ticks(range(3), labels=list(_VERDICTS))
    _legend(figure, view)
    return figure


def _mark_checks(axes: "Axes", view: View, first: str, second: str, measured: Floats, style: dict[str, Any]) -> None:
    is_checked, levels = view.slice(view.checked, first, second), [view.fields[key] for key in (first, second)]
    if first in view.sampled:
        x, y = (_positions(axis, key, view.fields[key]) for axis, key in ((axes.xaxis, first), (axes.yaxis, second)))
    else:
        x, y = np.meshgrid(*(np.argsort(np.argsort(one)) for one in levels), indexing="ij")
    places, size = (x[is_checked], y[is_checked]), np.clip(4000 / is_checked.size, 25, 90)
    axes.scatter(*places, size, measured[is_checked], linewidths=0, zorder=4, **style)
    axes.scatter(*places, size, facecolors="none", edgecolors="white", linewidths=2.2, zorder=4)
    axes.scatter(*places, size, facecolors="none", edgecolors="black", linewidths=0.8, zorder=4, label="spikes")


def _map(
    axes: "Axes", view: View, first: str, second: str, values: Floats, doubted: Flags, style: dict[str, Any]
) -> Any:
    if first in view.sampled:
        x, y = (_positions(axis, key, view.fields[key]) for axis, key in ((axes.xaxis, first), (axes.yaxis, second)))
        _mark_doubts(axes, x, y, doubted)
        return axes.scatter(x, y, np.clip(3000 / len(x), 2, 36), values, linewidths=0, **style)
    orders = [np.argsort(view.fields[key]) for key in (first, second)]
    image = axes.imshow(values[np.ix_(*orders)].T, origin="lower", aspect="auto", interpolation="nearest", **style)
    columns, rows = np.meshgrid(*map(np.arange, values.shape), indexing="ij")
    _mark_doubts(axes, columns, rows, doubted[np.ix_(*orders)])
    for axis, key, order in zip((axes.xaxis, axes.yaxis), (first, second), orders, strict=True):
        _name_ticks(axis, view.fields[key][order])
        axis.set_label_text(plots.literal(key))
    return image
