"""The report of `train classifier`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ....sim.checks import Floats
from ...report import plots
from ...report.blocks import Block, Note, Page, Plot, Text, shown
from ...report.model_details import model_details
from ...storage.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_SMOOTHED = 20


def page(study: Study) -> Page:
    found, settings = study.findings, study.settings
    summary: list[Block] = [
        Text(
            f"Hidden layers of {' and '.join(map(str, settings['hidden']))} neurons, after "
            f"{settings['updates']:,} updates on {found['n_trained_on']:,} stimuli from seed {settings['seed']}. "
            "The moment network's mean is right in "
            f"{shown(found['accuracy'], '.1%')} of the {found['n_held_out']} that were held out. The largest weight is "
            f"{found['largest_weight_mv']:.1f} mV."
        ),
        Text(
            "To run it as spikes, in its folder: "
            "spikemoments validate model.toml --stimuli held-out-stimuli.csv --labels held-out-labels.csv"
        ),
        *map(Note, found["notes"]),
    ]
    curve = Plot("training", f"Each point is the mean of {_SMOOTHED} updates.", partial(_losses, study.drawn["losses"]))
    return Page("A trained classifier", "", summary, lambda: [curve, *map(model_details, filter(None, [study.model]))])


def _losses(losses: Floats) -> "Figure":
    figure, (axes,) = plots.panels(1, 3.0, 6.5)
    blocks = np.arange(len(losses)) // _SMOOTHED
    sizes = np.bincount(blocks)
    axes.semilogy(sizes.cumsum(), np.bincount(blocks, losses) / sizes, ".-", color=plots.BLUE)
    axes.set(xlabel="update", ylabel="cross-entropy")
    return figure
