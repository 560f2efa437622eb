"""The report of `train ring`."""

from typing import Any

from ....sim.checks import Floats
from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text
from ...report.model_details import model_details
from ...storage.study import Study


def page(study: Study) -> Page:
    found = study.findings
    rows = [
        ("stable at the trained radius", "yes" if found["stable"] else "no"),
        ("radius: trained, settled", f"{found['trained_radius']:g}, {found['settled_radius']:.2f}"),
        ("attractors", str(found["n_attractors"])),
        ("largest drift in 1 s, without noise", f"{found['largest_drift_rad']:.3f} rad"),
    ]
    settings = ", ".join(f"{key} {value}" for key, value in study.settings.items())

    def body() -> list[Block]:
        if study.model is None:
            return []
        weights = study.model.required_synapses().weights
        return [
            Plot("weights", "The trained weights, [post, pre].", lambda: _weights(weights)),
            model_details(study.model),
        ]

    return Page("A trained ring", "", [Table(("", "ring"), rows), Text(f"Settings: {settings}.")], body)


def _weights(weights: Floats) -> Any:
    figure, (axes,) = plots.panels(1, 4.5, 5.5)
    figure.colorbar(plots.draw_matrix(axes, weights, plots.colour_limit(weights), ""), ax=axes, label="mV a spike")
    return figure
