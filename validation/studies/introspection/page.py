"""The report of `study introspection`."""

from functools import partial
from typing import Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Cell, Page, Plot, Table, Text, shown
from ...storage.study import Study
from .probes import FALSE_ALARMS, SHARE_DOUBTED

_SEES = {
    "theory": "sees the stimulus that arrives and the present weights, so it is told of every perturbation; "
    "it sees no spike",
    "spikes": "sees one trial's spike counts and the intact readout, through a logistic curve that was fitted to "
    "intact training trials; it sees neither the stimulus nor the perturbation",
    "observer": "sees one trial's spike counts, and knows the moments that the theory predicts for the intact network "
    "under each stimulus; nothing in it was fitted to spikes, and it stands outside the network",
}
_COLOURS = (plots.ORANGE, plots.BLUE, plots.GREEN)
_MEASURES = (
    ("impairment", "fall in Brier score from confidence before to confidence after", "no perturbation"),
    (
        "privileged access",
        "type-2 AUROC above an outside observer's and another network's",
        "another trial's confidence",
    ),
    ("reality monitoring", "AUROC for stimulus against noise as the cause, at equal readout", "the readout itself"),
    ("injection", f"detections of the strongest pattern, at {FALSE_ALARMS:.0%} false alarms", "no injection"),
    (
        "opt out, second look",
        f"accuracy gained by acting on the {SHARE_DOUBTED:.0%} least sure trials, over as many of each stimulus",
        "another trial's confidence",
    ),
)


def page(study: Study) -> Page:
    summary: list[Block] = []
    for network, found in study.findings.items():
        rows = [
            (kind, test.replace("_", " "), shown(one["effect"], ".3f"), shown(one["control"], ".3f"), _answer(one))
            for kind in _SEES
            for test, one in found.get(kind, {}).items()
        ]
        summary.append(Table((f"{network}: confidence", "test", "effect", "control", "able"), rows))
        if tied := [
            (kind, one["ties"]) for kind in _SEES if "ties" in (one := found.get(kind, {}).get("privileged_access", {}))
        ]:
            summary.append(
                Text(f"Ties in the type-2 AUROC: {', '.join(f'{kind} {share:.1%}' for kind, share in tied)}.")
            )
    summary += [Text(f"The {kind} confidence {text}.") for kind, text in _SEES.items() if kind in found]
    summary.append(
        Text(
            f"{(n := study.settings.get('n_networks', 1))} network(s) of each kind, with "
            f"{study.settings['trials_a_stimulus']} trials a stimulus in each set; seed {study.settings['seed']}. "
            f"Intervals are 95%, over {'networks and their perturbations' if n > 1 else 'trials'}."
        )
    )

    def body() -> list[Block]:
        return [
            Table(("test", "effect", "control"), _MEASURES),
            Plot(
                "impairment",
                "What each perturbation does to the first network's accuracy for each stimulus.",
                partial(_impairment, study),
            ),
            Plot(
                "injection",
                "Detection against strength. The dashed line is the false-alarm rate.",
                partial(_injection, study),
            ),
        ]

    return Page("Introspection", "", summary, body)


def _answer(test: dict[str, Any]) -> Cell:
    return {True: Cell("yes", "pass"), False: Cell("no", ""), None: Cell("undecided", "inconclusive")}[test["answer"]]


def _impairment(study: Study) -> Any:
    figure, axes = plots.panels(len(study.findings))
    for one, (network, found) in zip(axes, study.findings.items(), strict=True):
        tests = {name: test for name, test in found["spikes"].items() if "accuracy_change" in test}
        for (name, test), colour in zip(tests.items(), (plots.BLUE, plots.ORANGE, plots.GREEN), strict=True):
            one.plot(test["accuracy_change"], "o-", color=colour, label=name.removeprefix("impairment_"))
        one.axhline(0, color=plots.GREY, linewidth=0.8)
        one.set(title=network, xlabel="stimulus", ylabel="change in accuracy")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _injection(study: Study) -> Any:
    figure, axes = plots.panels(len(study.findings))
    for one, (network, found) in zip(axes, study.findings.items(), strict=True):
        for kind, colour in zip((kind for kind in _SEES if kind in found), _COLOURS, strict=False):
            value, ends = (
                np.array([point[key] for point in found[kind]["injection"]["by_strength"]]) for key in ("value", "ci")
            )
            one.errorbar(
                (0, *study.settings["strengths"]), value, plots.bars(value, ends), fmt="o-", color=colour, label=kind
            )
        one.axhline(FALSE_ALARMS, color=plots.GREY, linestyle="--", linewidth=0.8)
        one.set(title=network, xlabel="strength (mV/ms)", ylabel="share detected", ylim=(-0.02, 1.02))
    axes[0].legend(frameon=False)
    return figure
