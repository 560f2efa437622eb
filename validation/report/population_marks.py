"""Colours, legends and boundaries that tell a model's populations apart in a figure."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ...sim.checks import Indices
from ...sim.statistics import Layout
from ..compare.populations import has_populations, places_by_population
from . import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = (plots.BLUE, "#D55E00", plots.GREEN, plots.PINK, "#56B4E9", plots.ORANGE, "#332288", "#999933", "#882255")
_MOST_NAMED = 24
"""More names than this do not fit a figure."""
_LONGEST_NAME = 20


def colour(place: int) -> str:
    """Return the colour of the population with this index in the model."""
    return _COLOURS[place % len(_COLOURS)]


def shown_name(name: str) -> str:
    half = _LONGEST_NAME // 2
    return plots.literal(name if len(name) <= _LONGEST_NAME else f"{name[:half]}\u2026{name[-half:]}")


def add_legend(figure: "Figure", populations: Iterable[str], others: Mapping[str, Any] | None = None) -> None:
    """Add a legend above the panels, with the populations' colours and then `others`, which maps labels to artists."""
    from matplotlib.patches import Patch

    names, others = list(populations)[:_MOST_NAMED], others or {}
    handles = [*(Patch(color=colour(k)) for k in range(len(names))), *others.values()]
    labels = [f" {label}" for label in (*map(shown_name, names), *others)]  # Matplotlib hides a label like "_x"
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 6), frameon=False, fontsize=9)


def mark_rows(axes: "Axes", model: Layout, neurons: Indices, *, columns_too: bool = False) -> None:
    """Draw lines between the populations and write their names, on axes whose k-th row is `neurons[k]`."""
    if not has_populations(model):
        return
    places = {name: place for name, place in places_by_population(model, neurons).items() if place.stop > place.start}
    if len(places) > _MOST_NAMED:
        return
    for place in list(places.values())[1:]:
        axes.axhline(place.start - 0.5, color=plots.GREY, linewidth=0.6)
        if columns_too:
            axes.axvline(place.start - 0.5, color=plots.GREY, linewidth=0.6)
    side = axes.secondary_yaxis("right")
    side.set_ticks([(place.start + place.stop - 1) / 2 for place in places.values()], list(map(shown_name, places)))
    side.tick_params(length=0, labelsize=8)
    side.spines["right"].set_visible(False)
