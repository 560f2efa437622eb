"""The report of `study reliability`."""

from functools import partial
from typing import Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text, shown
from ...storage.study import Study
from ..rivals import rivals_table
from .study import MOST_ECE

_CONFIDENCES = {
    "predicted": "predicted mean and covariance",
    "typical_noise": "predicted mean, with the average covariance",
    "shuffled": "control: another stimulus's confidence",
}


def page(study: Study) -> Page:
    found, settings, stimuli = study.findings, study.settings, study.tables["stimuli"]
    summary: list[Block] = [
        Text(
            f"{len(stimuli['label'])} stimuli, which differ in their evidence and in their noise, with "
            f"{settings['trials']:,} spiking trials of {settings['read_ms']:g} ms each and {found['n_errors']:,} "
            f"errors. The predicted confidence {'is' if found['calibrated'] else 'is not shown to be'} calibrated: "
            f"its ECE must be at most {MOST_ECE}, and the control's above that."
        ),
        Table(("confidence", "ECE"), [(label, shown(found["ece"][key], ".3f")) for key, label in _CONFIDENCES.items()]),
        rivals_table({"all trials": found["auroc2"]}),
        Text("Intervals are 95%, over trials, and the gains are paired."),
    ]
    caption = "Lines are the predicted confidence, and dots the share of spiking trials that are correct."
    return Page(
        "Where only a covariance can know",
        "",
        summary,
        lambda: [Plot("reliability", caption, partial(_curves, stimuli))],
    )


def _curves(stimuli: dict[str, Any]) -> Any:
    figure, (axes,) = plots.panels(1, 4.2, 8)
    colours = plots.BLUE, plots.GREEN, plots.ORANGE, plots.PINK

    def by_evidence(name: str, chosen: Any) -> Any:
        level = np.unique(stimuli["evidence_hz"][chosen], return_inverse=True)[1]
        return np.bincount(level, stimuli[name][chosen]) / np.bincount(level)

    for shared, colour in zip(np.unique(stimuli["shared_hz"]), colours, strict=True):
        chosen = stimuli["shared_hz"] == shared
        lead = by_evidence("mean_lead", chosen)
        axes.plot(lead, by_evidence("predicted", chosen), color=colour, label=f"{shared:g} Hz shared")
        axes.plot(lead, by_evidence("accuracy", chosen), "o", color=colour, markersize=4)
    order = np.argsort(stimuli["mean_lead"])
    axes.plot(stimuli["mean_lead"][order], stimuli["typical_noise"][order], "k--", label="average covariance")
    axes.set(xlabel="lead of the predicted mean", ylabel="confidence, or share correct")
    figure.legend(loc="outside right center", frameon=False)
    return figure
