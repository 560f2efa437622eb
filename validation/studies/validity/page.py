"""The report of `study validity`."""

from functools import partial
from typing import Any

import numpy as np

from ...compare.verdicts import FAIL, INCONCLUSIVE, PASS
from ...report import plots
from ...report.blocks import Block, Heading, Page, Plot, Table, Text
from ...storage.study import Study
from ..points import failure_notes
from .networks import WIRINGS
from .study import NEURON_THEORIES, WINDOWS_MS

_MARKS = {
    PASS: ("o", plots.BLUE),
    FAIL: ("X", plots.ORANGE),
    INCONCLUSIVE: (".", plots.GREY),
    "no stable solution": ("_", "black"),
}
_FAMILY = ("wiring", "correlation", "tau_ms", "cv")
"""The parameters that define a row of the map. The networks in a row differ only in their coupling."""


def page(study: Study) -> Page:
    found, table = study.findings, study.tables["map"]
    counts = [
        (one["theory"], str(one["window_ms"]), *(str(one[verdict]) for verdict in (PASS, FAIL, INCONCLUSIVE)))
        for one in found["counts"]
    ]
    summary: list[Block] = [
        Table(("theory", "window (ms)", PASS, FAIL, INCONCLUSIVE), counts),
        Text(
            f"Verdicts of `validate` on {found['n_networks']} networks of seed {study.settings['seed']}. The negative "
            f"control, a prediction with the threshold 2 mV too high, failed on {found['controls_failed']} of them; "
            "where it did not, nothing counts as a pass. map.csv has every error."
        ),
        *failure_notes(found["failures"]),
    ]

    def body() -> list[Block]:
        caption = "Each mark is a network. In a row, only the coupling changes. The CV is that of an uncoupled neuron."
        errors = f"Errors at {WINDOWS_MS[1]} ms, where the theory has a stable solution. Lines are the tolerances."
        return [
            Plot("errors", errors, partial(_errors, table, study.settings["tolerances"])),
            *(
                block
                for theory in NEURON_THEORIES
                for block in (Heading(f"The {theory} theory"), Plot(theory, caption, partial(_map, table, theory)))
            ),
            Heading("Wirings"),
            Table(("wiring", "meaning"), list(WIRINGS.items())),
        ]

    return Page("Where the theories hold", "", summary, body)


def _map(table: dict[str, Any], theory: str) -> Any:
    keys = list(zip(*(table[name].tolist() for name in _FAMILY), strict=True))
    families = sorted(set(keys), key=lambda key: (list(WIRINGS).index(key[0]), *key[1:]))
    row = np.array([families.index(key) for key in keys])
    mark = np.where(table["status"] == "ok", table["verdict"], list(_MARKS)[-1])
    figure, axes = plots.panels(len(WINDOWS_MS), 1.4 + 0.15 * len(families))
    for one, window in zip(axes, WINDOWS_MS, strict=True):
        for name, (marker, colour) in _MARKS.items():
            at = (table["theory"] == theory) & (table["window_ms"] == window) & (mark == name)
            label = name if one is axes[0] else None
            one.plot(table["spectral_radius"][at], row[at], marker, color=colour, markersize=6, label=label)
        for k in range(1, len(families)):
            if families[k][:2] != families[k - 1][:2]:
                one.axhline(k - 0.5, color="#cccccc", linewidth=0.6)
        one.set(title=f"{window} ms windows", xlabel="spectral radius of K", yticks=[])
        one.set(xlim=(-0.04, max(np.max(table["spectral_radius"]), 1) + 0.04), ylim=(len(families) - 0.3, -0.7))
    labels = [
        f"{wiring}, {f'correlation {shared:g}, ' if shared else ''}{f'{tau:g} ms' if tau else 'jumps'}, CV {cv:.2f}"
        for wiring, shared, tau, cv in families
    ]
    axes[0].set_yticks(range(len(families)), labels, fontsize=8)
    figure.legend(frameon=False, loc="outside lower center", ncols=len(_MARKS))
    return figure


def _errors(table: dict[str, Any], tolerances: Any) -> Any:
    figure, axes = plots.panels(3)
    shown = {
        "RMS error of the rates": (table["rate_error"], tolerances.rate),
        "median error of the variances": (table["variance_error"], tolerances.variance),
        "share of correlations unexplained": (1 - table["explained"], 1 - tolerances.explained),
    }
    for one, (title, (error, limit)) in zip(axes, shown.items(), strict=True):
        for theory, colour in reversed(list(zip(NEURON_THEORIES, (plots.BLUE, plots.ORANGE, plots.PINK), strict=True))):
            at = (table["theory"] == theory) & (table["window_ms"] == WINDOWS_MS[1]) & (table["status"] == "ok")
            one.plot(table["spectral_radius"][at], error[at], ".", color=colour, alpha=0.7, label=theory)
        one.axhline(limit, color=plots.GREY, linewidth=0.8)
        one.set_yscale("symlog", linthresh=0.01)
        one.set(title=title, xlabel="spectral radius of K", ylim=(-0.001, 3))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
