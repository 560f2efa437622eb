"""What the terminal and the report say about a prediction or a measurement, by the statistics that it holds."""

from functools import partial
from typing import Any

from ...mnn import PopulationPrediction, Prediction
from ...mnn.results.doubts import TOLERANCES
from ...sim.model import Model
from ...sim.statistics import Layout, Statistics
from ..compare.measurement import Measurement
from ..compare.populations import spans
from . import statistics_figures
from .activity_figures import activity_plots
from .blocks import Block, Note, Page, Plot, Table, Text, number
from .decision_blocks import decision_plots, decision_tables
from .model_details import model_details
from .statistics_tables import median_relative_se, neuron_tables, population_tables, statistic_rows

_MOST_STATE_COLUMNS = 4


def page(result: Statistics) -> Page:
    predicted, measured = (result, None) if isinstance(result, Prediction) else (None, result)
    tables = [*population_tables(result), *neuron_tables(predicted, measured), *decision_tables(predicted, measured)]
    summary: list[Block]
    if predicted is not None:
        rows = [*_solution_rows(predicted), *statistic_rows(result)]
        title = "Prediction"
        summary = [*_trust(predicted), Table(("", predicted.theory), rows), *tables, *_state_tables(predicted)]
        summary += [Note(note) for note in result.warnings if note not in predicted.doubts]
    else:
        is_simulated = isinstance(result, Measurement) and result.run.backend != "recorded"
        title, source = ("Simulation", "Brian2") if is_simulated else ("Recorded spikes", "recorded")
        rows = [*statistic_rows(result), ("median standard error of rates", number(median_relative_se(result), ".2%"))]
        summary = [Table(("", source), rows), *tables, Text(spikes_text(result)), *map(Note, result.warnings)]

    def body() -> list[Block]:
        blocks = decision_plots("", predicted, measured)
        blocks += [] if predicted is None else course_plots("", predicted, None)
        if result.rate_hz is not None:
            caption = f"{'Predicted' if predicted else 'Measured'} statistics of the counts{which_cell(result.layout)}."
            blocks.append(Plot("moments", caption, partial(statistics_figures.moments, result)))
        blocks += [*activity_plots("", predicted, measured), *([] if measured is None else [raster_plot("", measured)])]
        return blocks + ([model_details(result.layout)] if isinstance(result.layout, Model) else [])

    return Page(title, "", summary, body)


def _trust(result: Prediction) -> list[Block]:
    """Return the sentences that say whether a prediction is trusted, and if not, in which statistics and why."""
    if result.trusted:
        return [Text("Trusted: the theory expects to be within the default tolerances. `validate` checks that.")]
    first, *others = result.doubts or (f"The solution is {result.status}.",)
    opening = "Not trusted"
    is_whole = all(set(TOLERANCES) <= set(own["doubted"]) for own in result.populations.values())
    if not is_whole and all(doubt.statistics or doubt.populations for doubt in result.doubts) and result.status == "ok":
        parts = {"": result.doubted} | {f" of {name}": own["doubted"] for name, own in result.populations.items()}
        shown = {key: [one for one in names if key == "" or one in TOLERANCES] for key, names in parts.items()}
        opening += f" in {'; '.join(', '.join(names) + key for key, names in shown.items() if names)}"
    return [Text(f"{opening}: {first}"), *(Text(f"Also: {doubt}") for doubt in others)]


def _solution_rows(result: Prediction) -> list[tuple[str, str]]:
    rows = [("status", result.status if result.converged else f"{result.status} (residual {result.residual:.2g})")]
    if result.spectral_radius >= 0:
        rows.append(("spectral radius of gain times weight", f"{result.spectral_radius:.3f}"))
    if result.numerical_error is not None:
        errors = ", ".join(f"{name} {_small_share(error)}" for name, error in result.numerical_error.items())
        rows.append(("numerical error, estimated", errors))
    if isinstance(result, PopulationPrediction):
        rows.append(("stability margin", number(result.stability_margin, ".2f")))
        if (scatter := max(one.get("rate_scatter", 0.0) for one in result.populations.values())) >= 0.005:
            rows.append(("largest SD of a rate between wirings", f"{scatter:.0%}"))
        if result.seed is not None:
            shares = [
                one.get("rate_hz_se", 0) / one["rate_hz"] for one in result.populations.values() if one["rate_hz"]
            ]
            rows.append(("seed, largest sampling error of a rate", f"{result.seed}, {max(shares, default=0):.1%}"))
    if result.oscillation_hz is not None:
        rows.append(
            (f"{'weakly damped' if result.stable else 'growing'} oscillation", f"{result.oscillation_hz:.3g} Hz")
        )
    return rows


def _small_share(share: float) -> str:
    return "under 0.01%" if share < 1e-4 else f"{share:.2%}"


def _state_tables(result: Prediction) -> list[Table]:
    """Return a table of each stable state's mean rates and the readout's choice in it, if the result lists states."""
    if (states := result.stable_states_hz) is None:
        return []
    model, columns = result.model, {"stable state": list(map(str, range(len(states))))}
    for name, part in list(model.population_slices.items())[:_MOST_STATE_COLUMNS]:
        columns[f"mean rate of {name} (Hz)"] = [f"{rate:.4g}" for rate in states[:, part].mean(axis=1)]
    columns["most active neuron"] = list(map(str, states.argmax(axis=1)))
    if (readout := model.linear_readout) is not None and readout.kind == "choice":
        columns["largest row of the readout"] = list(
            map(str, readout.of(states * model.window_ms / 1000).argmax(axis=1))
        )
    return [Table(list(columns), list(zip(*columns.values(), strict=True)))]


def which_cell(model: Layout) -> str:
    """Return the words with which a caption says which condition and read it shows, if there is a protocol."""
    return "" if model.protocol is None else " in the first condition's last read"


def course_plots(prefix: str, predicted: Prediction, measured: Measurement | None) -> list[Block]:
    if predicted.course_rate_hz is None and predicted.population_course_hz is None:
        return []
    caption = "The trial in time, one colour a condition. Lines are predicted" + (
        ", points measured." if measured else "."
    )
    return [Plot(f"{prefix}course", caption, partial(statistics_figures.course, predicted, measured))]


def spikes_text(measured: Any) -> str:
    """Return a sentence on the amount and the origin of the spikes of a simulation or of a recording."""
    if not isinstance(measured, Measurement):
        return (
            f"{measured.n_spikes:,} spikes of {measured.n_neurons:,} neuron(s) (ids {spans(measured.neuron_id)}), in "
            f"{measured.n_windows:,} windows of {measured.window_ms:g} ms from {measured.trials:,} trial(s). The "
            f"standard errors come from {measured.n_blocks} blocks of them."
        )
    if (run := measured.run).backend == "recorded":
        return f"{run.duration_s:,g} s of recorded spikes from {len(measured.neurons):,} neurons."
    return (
        f"{run.duration_s:,g} s of spikes in {run.trials:,} trials; Brian2 {run.backend}, "
        f"step {run.dt_ms:.3g} ms, seed {run.seed}."
    )


def raster_plot(prefix: str, measured: Statistics) -> Plot:
    caption = "The start of the first trial: evenly spaced neurons, and below them the mean rate."
    return Plot(f"{prefix}raster", caption, partial(statistics_figures.raster, measured))
