"""What the terminal and the report say about a population theory's prediction, and about its validation."""

from functools import partial

from ...mnn.results.populations import PopulationPrediction
from ..compare.population_checks import POPULATION_RULES, value_of
from ..compare.population_validator import PopulationValidation
from . import activity_figures
from .blocks import Block, Cell, Note, Page, Plot, Table, Text, number, with_interval
from .check_tables import error_cell, interval_text, verdict_sentence
from .model_details import model_details
from .moment_pages import raster_plot, run_text, trust_texts
from .moment_tables import population_tables


def prediction_page(result: PopulationPrediction) -> Page:
    model = result.model
    rows = [
        ("status", result.status),
        ("neurons, window", f"{model.n_neurons:,}, {model.window_ms:g} ms"),
        ("stability margin", number(result.stability_margin, ".2f")),
    ]
    if result.oscillation_hz is not None:
        rows.append(
            (f"{'weakly damped' if result.stable else 'growing'} oscillation", f"{result.oscillation_hz:.3g} Hz")
        )
    if result.seed is not None:
        errors = [one["rate_hz_se"] / one["rate_hz"] for one in result.populations.values() if one["rate_hz"]]
        rows.append(("seed, largest sampling error of a rate", f"{result.seed}, {max(errors, default=0):.1%}"))
    summary: list[Block] = [
        *trust_texts(result),
        Table(("", result.theory), rows),
        *population_tables(result),
        *(Note(note) for note in result.warnings if note not in result.doubts),
    ]
    return Page(
        "Prediction", "", summary, lambda: [*activity_figures.activity_plots("", result, None), model_details(model)]
    )


def case_summary(case: PopulationValidation) -> list[Block]:
    facts = f"{case.model.n_neurons:,} neurons, {case.model.window_ms:g} ms windows. {run_text(case.measured)}"
    if case.explained_rates is not None:
        facts += f" The prediction explains {case.explained_rates:.1%} of the variance of single neurons' rates."
    facts += f" Beforehand, it was {'trusted' if case.predicted.trusted else 'not trusted'}."
    return [Text(verdict_sentence(case)), _values(case), _checks(case), Text(facts), *map(Note, case.warnings)]


def _values(case: PopulationValidation) -> Table:
    predictions = [one for one in (case.predicted, case.baseline) if one is not None]
    rows = [
        (
            rule.heading if k == 0 else "",
            name,
            *(number(value_of(one.populations[name], rule), ".4g") for one in predictions),
            with_interval(value, value_of(found, rule, "_ci"), ".4g"),
        )
        for rule in POPULATION_RULES.values()
        for k, (name, found) in enumerate(case.measured.populations.items())
        if (value := value_of(found, rule)) is not None
    ]
    return Table(("", "population", *(one.theory for one in predictions), "measured [95%]"), rows)


def _checks(case: PopulationValidation) -> Table:
    beside = {} if case.baseline_checks is None else {"error of mean-field": case.baseline_checks}
    rows = [
        [
            POPULATION_RULES[name].subject,
            error_cell(check),
            interval_text(check),
            f"{100 * check.tolerance:.3g}%",
            Cell(check.verdict, check.verdict),
            *(error_cell(others.get(name)) for others in beside.values()),
        ]
        for name, check in case.checks.items()
    ]
    return Table(
        ("worst population", f"error of {case.predicted.theory}", "interval", "tolerance", "verdict", *beside), rows
    )


def case_figures(prefix: str, case: PopulationValidation) -> list[Block]:
    blocks, measured = activity_figures.activity_plots(prefix, case.predicted, case.measured), case.measured
    if (rate_hz := case.predicted.rate_hz) is not None:
        draw = partial(activity_figures.single_rates, case.model, rate_hz, measured.counted_neurons, measured.rate_hz)
        blocks.append(Plot(f"{prefix}rates", "Each neuron's rate in this wiring.", draw))
    return [*blocks, raster_plot(prefix, measured), model_details(case.model)]
