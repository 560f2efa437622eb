"""The report of `train cognitive-tasks`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...report import plots
from ...report.blocks import Block, Page, Plot, Table, Text, shown
from ...report.model_details import model_details
from ...storage.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def page(study: Study) -> Page:
    found, settings = study.findings, study.settings
    rows = [(name, shown(one, ".1%")) for name, one in (*found["by_task"].items(), ("all", found["accuracy"]))]
    conditions = ", ".join(f"{one['task']} (answer {one['answer_rad']:.2f} rad)" for one in found["conditions"])
    summary: list[Block] = [
        Table(("task", "accuracy on new trials"), rows),
        Text(
            f"{settings['n_neurons']} neurons after {settings['updates']:,} updates from seed {settings['seed']}. "
            f"The largest weight is {found['largest_weight_mv']:.1f} mV. The model's conditions are trials of "
            f"{conditions}. To run all tasks as spikes: spikemoments study cognitive-tasks --network DIR."
        ),
    ]
    caption = "Accuracy on a few fixed trials that training never uses."
    curve = Plot("training", caption, partial(_history, study.tables["training"]))
    return Page(
        "A network trained on tasks", "", summary, lambda: [curve, *map(model_details, filter(None, [study.model]))]
    )


def _history(table: dict[str, Any]) -> "Figure":
    (_, updates), *tasks = table.items()
    figure, (axes,) = plots.panels(1, 1.2 + 0.22 * len(tasks), 9)
    edges = np.append(0, updates), np.arange(len(tasks) + 1) - 0.5
    image = axes.pcolormesh(*edges, [values for _, values in tasks], vmin=0, vmax=1, cmap="viridis")
    axes.set_yticks(range(len(tasks)), [name for name, _ in tasks])
    axes.set(xlabel="update", ylim=(len(tasks) - 0.5, -0.5))
    figure.colorbar(image, ax=axes, label="accuracy")
    return figure
