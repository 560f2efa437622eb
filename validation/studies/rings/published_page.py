"""The report of `study published-ring`."""

from functools import partial
from typing import Any

import numpy as np

from ....mnn.classic.in_time import STEP
from ....mnn.rings.classic_ring import CUE_STEPS
from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text, shown
from ...storage.study import Study
from .published import INFLATED, THEORIES

_ROWS = {
    "determinant": "determinant (published)",
    "entropy": "entropy",
    "trace": "trace",
    "along_ring": "variance along the ring",
    "shortness": "the shortness of the readout, with no covariance",
    "over_shortness": "(gain of the determinant over it)",
    "shuffled": "control: shuffled determinant",
    "determinant_at_rest": "determinant, trials at rest",
    "determinant_moving": "determinant, trials still moving",
    "determinant_not_inflated": f"determinant, where it is at most {INFLATED:g}",
    "share_inflated": "(share of trials where it is above)",
    "share_at_rest": "(share of trials at rest)",
}


def page(study: Study) -> Page:
    found, settings, observers = study.findings, study.settings, (*THEORIES, "spikes")
    rows = [
        (label, *(shown(found[one][key]) if key in found[one] else "" for one in observers))
        for key, label in _ROWS.items()
    ]
    rings = found["rings"]
    counts, radii = ([ring[key] for ring in rings] for key in ("n_attractors", "settled_radius"))
    summary: list[Block] = [
        Table(("r of |error| with", *observers), rows),
        Text(
            f"Means over {settings['n_seeds']} seeds from {settings['seed']}, with 95% intervals; "
            f"{settings['n_cues']} cues each. {sum(ring['stable'] for ring in rings)} of these rings are stable at the "
            f"trained radius of 1.2. They settle at {min(radii):.1f} to {max(radii):.1f}, "
            f"on {min(counts)} to {max(counts)} attractors."
        ),
    ]

    def body() -> list[Block]:
        by_seed = zip(rings, *(found[one]["determinant"]["by_seed"] for one in observers), strict=True)
        return [
            Plot(
                "time",
                "How r depends on when the ring is read. Bands are 95% intervals over seeds.",
                partial(_time, study),
            ),
            Plot(
                "trials",
                "The trials of the first seeds, one a column: error against uncertainty.",
                partial(_trials, study),
            ),
            Table(
                ("seed", "attractors", *(f"r, {one}" for one in observers)),
                [(str(ring["seed"]), str(ring["n_attractors"]), *(f"{r:.2f}" for r in rs)) for ring, *rs in by_seed],
            ),
        ]

    return Page("The published ring", "", summary, body)


def _time(study: Study) -> Any:
    figure, (axes,) = plots.panels(1, 3.4, 7)
    time = (np.array(study.settings["read_steps"]) - CUE_STEPS) * STEP
    for theory, colour in zip(THEORIES, (plots.ORANGE, plots.GREEN), strict=True):
        series = study.findings[theory]["determinant_by_time"]
        axes.plot(time, [one["value"] for one in series], "o-", color=colour, label=theory)
        axes.fill_between(time, *np.array([one["ci"] for one in series]).T, color=colour, alpha=0.2, linewidth=0)
    axes.axhline(0, color=plots.GREY, linewidth=0.8)
    axes.set(xlabel="time constants since the cue ended", ylabel="r of |error| with the determinant")
    axes.legend(frameon=False)
    return figure


def _trials(study: Study) -> Any:
    rows = study.tables["trials"]
    seeds = np.unique(rows["seed"])[:4]
    figure, axes = plots.panels(len(seeds), 5.2, rows=2)
    for seed, theory, spikes in zip(seeds, axes, axes[len(seeds) :], strict=False):
        ours = rows["seed"] == seed
        for chosen, colour, label in (
            (~rows["classic_at_rest"], plots.ORANGE, "moving"),
            (rows["classic_at_rest"], "black", "at rest"),
        ):
            theory.plot(
                rows["classic_determinant"][ours & chosen],
                abs(rows["classic_error"][ours & chosen]),
                ".",
                color=colour,
                markersize=3,
                label=label,
            )
        spikes.plot(
            rows["spike_determinant"][ours], abs(rows["spike_error"][ours]), ".", color=plots.BLUE, markersize=3
        )
        theory.set(title=f"seed {seed}", xlabel="classic determinant", xscale="log")
        spikes.set(xlabel="single-trial determinant", xscale="log")
        for one in (theory, spikes):
            one.minorticks_off()
    for one in (axes[0], axes[len(seeds)]):
        one.set(ylabel="|error| (rad)")
    axes[0].legend(frameon=False, markerscale=3, fontsize=9)
    return figure
