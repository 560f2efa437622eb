"""The report of `study reliability`."""

from functools import partial
from typing import Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text
from ...storage.study import Study
from ..intervals import shown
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
        rivals_table({"pooled": found["auroc2"]["pooled"], "at equal evidence": found["auroc2"]["same_evidence"]}),
        Text("Intervals are 95%, over trials, and the gains are paired."),
    ]
    caption = "The shared rate changes the noise and hardly the mean. Dots are Brian2, for both signs of the evidence."
    return Page(
        "Where only a covariance can know",
        "",
        summary,
        lambda: [Plot("reliability", caption, partial(_curves, stimuli))],
    )


def _curves(stimuli: dict[str, Any]) -> Any:
    levels, shared = np.unique(stimuli["evidence_hz"]), np.unique(stimuli["shared_hz"])
    figure, panels = plots.panels(len(levels), 3.5)
    for axes, evidence in zip(panels, levels, strict=True):
        own = {name: values[stimuli["evidence_hz"] == evidence] for name, values in stimuli.items()}
        axes.plot(own["shared_hz"], own["accuracy"], "o", color="black", markersize=4, label="share correct", zorder=3)
        for name, colour in (("predicted", plots.BLUE), ("typical_noise", plots.ORANGE)):
            means = [own[name][own["shared_hz"] == rate].mean() for rate in shared]
            axes.plot(shared, means, color=colour, label=_CONFIDENCES[name])
        axes.set(xscale="log", ylim=(0.5, 1.02), title=f"evidence {evidence:g} Hz", xlabel="shared rate (Hz)")
        axes.set_xticks(shared, [f"{rate:g}" for rate in shared])
        axes.minorticks_off()
    panels[0].set(ylabel="confidence, or share correct")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure
