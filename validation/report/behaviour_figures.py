"""The standard figures of choices, confidence and reaction times, from the curves of `scoring.behaviour`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ...sim.checks import Floats
from . import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = Mapping[str, Floats]
_CORRECT, _ERROR = ("correct", plots.BLUE), ("error", plots.ORANGE)


class _Panel(NamedTuple):
    title: str
    x: str
    y: str
    """The axis labels `x` and `y` may hold {evidence}, {time} and {confidence}, which are replaced by their names."""
    curves: dict[str, tuple[str, str]]
    """The label and the colour of each curve."""


_PANELS = (
    _Panel("psychometric curve", "{evidence}", "share of positive choices", {"psychometric": ("", "black")}),
    _Panel("psychometric curve", "{evidence}", "accuracy", {"accuracy": ("", "black")}),
    _Panel("reliability", "confidence", "accuracy", {"reliability": ("", "black")}),
    _Panel(
        "confidence by outcome",
        "|{evidence}|",
        "mean {confidence}",
        {"confidence_correct": _CORRECT, "confidence_error": _ERROR},
    ),
    _Panel(
        "accuracy by confidence",
        "|{evidence}|",
        "accuracy",
        {"accuracy_high": ("high confidence", plots.GREEN), "accuracy_low": ("low confidence", plots.PINK)},
    ),
    _Panel("confidence by reaction time", "{time}", "mean {confidence}", {"confidence_by_time": ("", "black")}),
    _Panel(
        "chronometric curve",
        "|{evidence}|",
        "mean {time}",
        {"chronometric_correct": _CORRECT, "chronometric_error": _ERROR},
    ),
    _Panel(
        "reaction times", "{time}", "cumulative share of trials", {"times_correct": _CORRECT, "times_error": _ERROR}
    ),
)
DRAWN = {name for panel in _PANELS for name in panel.curves}
_NAMES = {"evidence": "evidence", "time": "reaction time (ms)", "confidence": "confidence"}
_MOST_MARKERS = 30


def behaviour(measured: Curves, predicted: Curves | None = None, **names: str) -> "Figure":
    """Draw a panel for each kind of curve that `measured` or `predicted` holds.

    Measured curves are points or bands, with their 95% intervals. Lines show the prediction if there is one, and
    otherwise join the points. `names` replaces the words for `evidence`, `time` and `confidence` on the axes.
    """
    predicted, words = predicted or {}, _NAMES | {key: plots.literal(name) for key, name in names.items()}
    shown = [panel for panel in _PANELS if panel.curves.keys() & {*measured, *predicted}]
    figure, axes = plots.panel_grid(len(shown), 3, 3.0, 8.0 if len(shown) in (2, 4) else 1 + 3 * min(len(shown), 3))
    for one, panel in zip(axes, shown, strict=True):
        for name, (label, colour) in panel.curves.items():
            if name in predicted:
                marker = "_" if len(predicted[name]) == 1 else ""
                one.plot(*predicted[name][:, :2].T, color=colour, linewidth=1.2, marker=marker, markersize=30)
            if name in measured:
                _draw_measured(one, measured[name], not predicted, color=colour, label=label)
        one.set(title=panel.title, xlabel=panel.x.format(**words), ylabel=panel.y.format(**words))
        one.locator_params(axis="x", nbins=5)
        if "reliability" in panel.curves:
            plots.diagonal(one)
        if any(one.get_legend_handles_labels()):
            one.legend(frameon=False)
    return figure


def _draw_measured(axes: "Axes", points: Floats, is_joined: bool, **style: Any) -> None:
    x, y, interval = points[:, 0], points[:, 1], points[:, 2:4]
    if len(points) > _MOST_MARKERS:
        axes.fill_between(x, *interval.T, alpha=0.35, linewidth=0, **style)
    else:
        axes.errorbar(
            x, y, plots.bars(y, interval), fmt="o-" if is_joined else "o", markersize=4, elinewidth=0.8, **style
        )
