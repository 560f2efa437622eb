"""What the terminal and the report say about a prediction and about a measurement."""

from functools import partial

from ...mnn.results.prediction import Assessed, Prediction
from ...sim.model import Model
from ..compare.measurement import Measurement
from . import moment_figures
from .activity_figures import activity_plots
from .blocks import Block, Note, Page, Plot, Table, Text, number, with_interval
from .model_details import model_details
from .moment_tables import cells, median_relative_se, moment_rows, neuron_tables, population_tables, scalar_rows

_MOST_STATE_COLUMNS = 4


def prediction_page(result: Prediction) -> Page:
    rows = [("status", f"{result.status} (residual {result.residual:.0e})"), *moment_rows(result)]
    if result.model.protocol is None:
        rows.append(("spectral radius of K", f"{result.spectral_radius:.3f}"))
    if result.numerical_error is not None:
        errors = ", ".join(f"{name} {error:.2%}" for name, error in result.numerical_error.items())
        rows.append(("numerical error, estimated", errors))
    for at, label in cells(result.model):
        if result.choice_probability is not None and result.choice is None:
            rows.append(("choice, confidence", "none: there are several stable states"))
        elif result.choice_probability is not None:
            probability = result.choice_probability[at]
            rows.append((f"choice probabilities{label}", ", ".join(f"{one:.3f}" for one in probability)))
            rows.append((f"choice (from 0), confidence{label}", f"{probability.argmax()}, {probability.max():.3f}"))
        rows += scalar_rows(result, at, label)

    def body() -> list[Block]:
        moments = Plot(
            "moments",
            f"Predicted statistics of the counts{which_cell(result.model)}.",
            partial(moment_figures.moments, result),
        )
        return [
            *course_plots("", result, None),
            moments,
            *activity_plots("", result, None),
            model_details(result.model),
        ]

    notes = [note for note in result.warnings if note not in result.doubts]
    summary: list[Block] = [
        *trust_texts(result),
        Table(("", result.theory), rows),
        *population_tables(result),
        *neuron_tables(result, None),
        *_state_tables(result),
        *map(Note, notes),
    ]
    return Page("Prediction", "", summary, body)


def trust_texts(result: Assessed) -> list[Block]:
    if result.trusted:
        return [Text("Trusted: no estimate of the theory's own error exceeds the default tolerances.")]
    first, *others = result.doubts or (f"The solution is {result.status}.",)
    return [Text(f"Not trusted: {first}"), *(Text(f"Also: {doubt}") for doubt in others)]


def _state_tables(result: Prediction) -> list[Table]:
    """Each stable state's mean rates, and what the readout would read in it."""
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


def measurement_page(result: Measurement) -> Page:
    rows = [*moment_rows(result), ("median standard error of rates", number(median_relative_se(result), ".2%"))]
    for at, label in cells(result.model):
        if result.choice_probability is not None:
            pairs = zip(result.choice_probability[at], result.choice_probability_ci[at], strict=True)
            rows += [(f"probability of choice {k}{label}", with_interval(*pair, ".3f")) for k, pair in enumerate(pairs)]
        rows += scalar_rows(result, at, label)
    recorded = result.run.backend == "recorded"
    summary: list[Block] = [
        Table(("", "recorded" if recorded else "Brian2"), rows),
        *population_tables(result),
        *neuron_tables(None, result),
        Text(run_text(result)),
        *map(Note, result.warnings),
    ]
    plot = Plot(
        "moments",
        f"Measured statistics of the counts{which_cell(result.model)}.",
        partial(moment_figures.moments, result),
    )
    title = "Recording" if recorded else "Simulation"
    figures = [raster_plot("", result), plot, *activity_plots("", None, result)]
    return Page(title, "", summary, lambda: [*figures, model_details(result.model)])


def which_cell(model: Model) -> str:
    return "" if model.protocol is None else " in the first condition's last read"


def course_plots(prefix: str, predicted: Prediction, measured: Measurement | None) -> list[Block]:
    if predicted.model.protocol is None or predicted.course_rate_hz is None:
        return []
    caption = "The trial in time, one colour a condition. Lines are predicted" + (
        ", points measured." if measured else "."
    )
    return [Plot(f"{prefix}course", caption, partial(moment_figures.course, predicted, measured))]


def run_text(measured: Measurement) -> str:
    run = measured.run
    if run.backend == "recorded":
        return f"{run.duration_s:,g} s of recorded spikes from {len(measured.counted_neurons):,} neurons."
    return (
        f"{run.duration_s:,g} s of spikes in {run.trials:,} trials; Brian2 {run.backend}, "
        f"step {run.dt_ms:.3g} ms, seed {run.seed}."
    )


def raster_plot(prefix: str, measured: Measurement) -> Plot:
    return Plot(
        f"{prefix}raster",
        "The start of the first trial: evenly spaced neurons, and below them the mean rate.",
        partial(moment_figures.raster, measured),
    )
