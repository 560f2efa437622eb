"""The report of `study working-memory`."""

from functools import partial
from typing import Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Cell, Heading, Page, Plot, Table, Text, number, shown, with_interval
from ...storage.study import Study
from ..rivals import rivals_table
from . import single_trial
from .working_memory import COVERAGE_RANGE, SD_TOLERANCE

_PREDICTIONS = {
    "response": ("response", plots.BLUE),
    "half_std": ("control: half the std", plots.PINK),
    "wrong_delay": ("control: delays reversed", plots.ORANGE),
}
_MEANINGS = {
    "baseline": "the mean error of the trial's delay and cue strength, from other trials: a clock",
    "classic_determinant": "determinant of the readout's covariance in the classic theory",
    "classic_sd": "SD along the ring in the classic theory",
    "response_sd": "SD of the angle in the response theory",
    **single_trial.MEANINGS,
}


def page(study: Study) -> Page:
    found, settings = study.findings, study.settings

    def held(text: str, holds: bool) -> Cell:
        return Cell(f"{text} {'holds' if holds else 'fails'}", "pass" if holds else "fail")

    tests = [
        (
            _PREDICTIONS[name][0],
            held(f"{one['largest_sd_error']:.1%}", one["sd_holds"]),
            held(shown(one["coverage"], ".1%"), one["coverage_holds"]),
        )
        for name, one in found["predictions"].items()
    ]
    scores = [
        (
            name,
            shown(one["r"]),
            number(one["ceiling"], ".2f"),
            *((shown(one["over_baseline"], "+.2f"), shown(one["within_r"])) if "within_r" in one else ("", "")),
            number(one["within_ceiling"], ".2f") if "within_r" in one else "",
        )
        for name, one in found["confidences"].items()
    ]
    low, high = COVERAGE_RANGE
    summary: list[Block] = [
        Table(("prediction", f"largest SD error (< {SD_TOLERANCE:.0%})", f"coverage ({low:.0%} to {high:.0%})"), tests),
        Table(("uncertainty", "r with |error|", "ceiling", "over baseline", "r within conditions", "ceiling"), scores),
        *([rivals_table(found["rivals"])] if "rivals" in found else []),
        Text(
            f"{found['n_trials']:,} spiking trials of {settings['n_networks']} rings, from seed {settings['seed']}. "
            "A ceiling is the r of Gaussian errors whose SD is proportional to that uncertainty. "
            "Only r within conditions, or over the baseline, is more than a clock can do."
        ),
    ]

    def body() -> list[Block]:
        rows = zip(*study.tables["conditions"].values(), strict=True)
        return [
            Table(("uncertainty", "what it is"), list(_MEANINGS.items())),
            *(Plot(name, caption, partial(draw, study)) for name, caption, draw in _FIGURES),
            Heading("Within each condition"),
            Table(
                ("uncertainty", "cue strength", "read at (ms)", "r with |error|", "ceiling"),
                [
                    (str(a), f"{b:g}", f"{c:g}", with_interval(r, ends, ".2f"), f"{top:.2f}")
                    for a, b, c, r, *ends, top in rows
                ],
            ),
        ]

    return Page("Working memory", "", summary, body)


def _bump(study: Study) -> Any:
    figure, (spikes, rates) = plots.panels(2)
    plots.draw_raster(spikes, study.drawn["raster"])
    plots.draw_course(rates, study.drawn["course_ms"], study.drawn["course_rate_hz"])
    return figure


def _ellipses(study: Study) -> Any:
    settings, drawn = study.settings, study.drawn
    figure, axes = plots.panels(3)
    circle = np.array([np.cos(np.linspace(0, 2 * np.pi, 80)), np.sin(np.linspace(0, 2 * np.pi, 80))])
    for one, (level, read) in zip(axes, ((1, 0), (1, -1), (0, 0)), strict=True):
        for k in range(0, settings["n_angles"], 2):
            at = level * settings["n_angles"] + k, read
            one.plot(*drawn["readouts"][at], ".", color=f"C{k // 2}", markersize=3)
            outline = 2.146 * np.linalg.cholesky(drawn["readout_covariance"][at]) @ circle  # holds 90% of a Gaussian
            one.plot(*(drawn["readout_mean"][at][:, None] + outline), color=f"C{k // 2}", linewidth=1)
        title = f"cue {settings['strengths'][level]:g}, at {settings['read_ms'][read]} ms"
        one.set(title=title, aspect="equal", xlim=(-3.2, 3.2), ylim=(-3.2, 3.2), xlabel="cosine row", ylabel="sine row")
    return figure


def _errors(study: Study) -> Any:
    rows, names = study.tables["trials"], ("classic_sd", "response_sd", "spike_path_sd", "spike_wander")
    figure, axes = plots.panels(len(names), 2.9)
    picks = np.random.default_rng(0).permutation(len(rows["error"]))[:2000]
    for one, name in zip(axes, names, strict=True):
        one.plot(rows[name][picks], abs(rows["error"][picks]), ".", color=plots.GREY, markersize=1.5, alpha=0.5)
        tenths = np.array_split(np.argsort(rows[name]), 10)
        one.plot(
            *np.array([(rows[name][k].mean(), abs(rows["error"][k]).mean()) for k in tenths]).T, "o-", color=plots.BLUE
        )
        one.set(xlabel=f"{name} (rad)", ylim=(0, 1.6), xlim=(0, 1.1 * np.quantile(rows[name], 0.99)))
    axes[0].set(ylabel="|error| (rad)")
    return figure


def _by_delay(study: Study, label: str) -> tuple[Any, list[tuple[int, Any]]]:
    figure, axes = plots.panels(len(study.settings["strengths"]))
    for one, strength in zip(axes, study.settings["strengths"], strict=True):
        one.set(title=f"cue strength {strength:g}", xlabel="time since the cue began (ms)", ylabel=label)
    return figure, list(enumerate(axes))


def _spread(study: Study) -> Any:
    figure, axes = _by_delay(study, "SD of the angle (rad)")
    for level, one in axes:
        for name, (label, colour) in _PREDICTIONS.items():
            one.plot(
                study.settings["read_ms"],
                study.findings["predictions"][name]["sd_rad"][:, level].T,
                color=colour,
                linewidth=1,
            )[0].set_label(label)
        one.plot(study.settings["read_ms"], study.findings["measured_sd_rad"][:, level].T, "k.")[0].set_label("spikes")
        one.set_ylim(0)
    axes[0][1].legend(frameon=False, fontsize=9)
    return figure


def _coverage(study: Study) -> Any:
    figure, axes = _by_delay(study, "trials inside the 90% interval")
    for level, one in axes:
        one.axhspan(*COVERAGE_RANGE, color="#e5e5e5")
        for name, (label, colour) in _PREDICTIONS.items():
            covered = study.findings["predictions"][name]["coverage_by_condition"][level]
            one.plot(study.settings["read_ms"], covered, "o-", color=colour, label=label)
        one.set_ylim(0, 1.03)
    axes[0][1].legend(frameon=False, fontsize=9)
    return figure


_FIGURES = (
    ("bump", "One spiking trial with a strong cue, beside the predicted mean rates over trials.", _bump),
    ("ellipses", "Readouts of spiking trials for four cues, with the predicted 90% ellipses.", _ellipses),
    ("errors", "Error against uncertainty: single trials, and the means of ten equal groups.", _errors),
    ("spread", "Predicted and measured SD of the remembered angle; a line or point for each network.", _spread),
    ("coverage", "Coverage of the predicted intervals. The band is the range that counts as right.", _coverage),
)
