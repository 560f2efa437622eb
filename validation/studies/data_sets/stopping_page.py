"""The report of `stop-early`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ...report import plots
from ...report.blocks import Block, Note, Page, Plot, Table, Text, number, shown
from ...storage.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = {"whole_trial": "whole trial", "early": "stopping early", "control": "control: at another trial's time"}


def page(study: Study) -> Page:
    return Page("Stopping early", "", summary(study), partial(figures, "", study))


def summary(study: Study) -> list[Block]:
    found = study.findings
    forecast, fixed, early = found["forecast"], found["fixed_time"], found["early"]
    rows = [
        (
            label,
            number(found[key]["accuracy"]["value"], ".2%"),
            shown(found[key]["loss"], ".2%") if key != "whole_trial" else "",
            *(number(found[key][name]["value"], ",.1f") for name in ("time_ms", "n_spikes")),
        )
        for key, label in _ROWS.items()
    ]
    rows.insert(
        2, ("its forecast", f"{forecast['accuracy']:.2%}", f"{forecast['loss']:.2%}", f"{forecast['time_ms']:.1f}", "")
    )
    rows.insert(
        3,
        ("a fixed time of equal accuracy", "", "", *(number(fixed[name], ",.1f") for name in ("time_ms", "n_spikes"))),
    )
    text = (
        f"A trial stops when its largest row leads by {found['threshold']:.4g}. That takes "
        f"{shown(early['times_fewer_spikes'], '.1f')} times fewer spikes than the whole trial."
    )
    method = (
        f"The {found['theory']} theory chose the threshold on {found['n_stimuli'] - found['n_held_out']:,} stimuli, to "
        f"lose at most {study.settings['loss']:.2%}. The table is of the other {found['n_held_out']:,}, with "
        f"{study.settings['trials']} spiking trials each. Intervals are 95%, over the stimuli."
    )
    table = Table(("", "accuracy", "accuracy lost", "mean time (ms)", "spikes"), rows)
    return [Text(text), table, Text(method), *map(Note, found["notes"])]


def figures(prefix: str, study: Study) -> list[Block]:
    caption = (
        "Accuracy on the held-out stimuli, as the threshold or the fixed time rises. The star is the chosen threshold."
    )
    return [Plot(f"{prefix}stopping", caption, partial(_trade_off, study))]


def _trade_off(study: Study) -> "Figure":
    figure, (by_spikes, by_time) = plots.panels(2)
    curves, early, style = study.drawn, study.findings["early"], dict[str, Any](markersize=3, linewidth=1.2)
    by_spikes.plot(*curves["fixed"].T, "o-", color=plots.GREY, label="fixed time", **style)
    by_spikes.plot(*curves["by_spikes"].T, "o-", color=plots.BLUE, label="stopping early", **style)
    by_time.plot(*curves["predicted"].T, color=plots.BLUE, label="predicted", **style)
    by_time.plot(*curves["measured"].T, "o", color=plots.BLUE, label="measured", **style)
    best = max(one[:, 1].max() for one in curves.values())
    lowest = min(early["accuracy"]["value"], best - 0.08) - 0.02
    for axes, cost, label in ((by_spikes, "n_spikes", "spikes in a trial"), (by_time, "time_ms", "mean time (ms)")):
        axes.plot(early[cost]["value"], early["accuracy"]["value"], "*", color=plots.ORANGE, markersize=13)
        axes.set(xlabel=label, ylabel="accuracy", xlim=(0, None), ylim=(lowest, best + 0.01))
        axes.legend(frameon=False, loc="lower right")
    return figure
