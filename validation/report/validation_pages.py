"""What the terminal and the report say about one validation, and about several."""

from functools import partial

from ..compare.catalogue import CHECK_RULES, STATISTICS
from ..compare.sequential import RISK
from ..compare.validator import Validation, ValidationSet
from ..compare.verdicts import Check, verdict_of
from . import validation_figures
from .blocks import Block, Cell, Heading, Note, Page, Plot, Table, Text, number, with_interval
from .model_details import model_details
from .moment_pages import course_plots, raster_plot, run_text, which_cell
from .moment_tables import cells, compared_population_tables

_COLUMNS = [rule.name for statistic in STATISTICS if statistic.readout is None for rule in statistic.checks]
_READOUT_CHECKS = [rule.name for statistic in STATISTICS if statistic.readout is not None for rule in statistic.checks]
"""The first of these that a case has stands for its readout in the table of all cases."""
_HOW_TO_READ = Text(
    "A check passes when the whole interval of its error lies within the tolerance, and fails when all of it lies "
    "outside. A network's intervals hold together, over every interim analysis of its spikes, with "
    f"{1 - RISK:.0%} confidence. Rate errors and the share of correlations explained are corrected for sampling noise; "
    "the median variance error is not. Bars in the figures are 95% intervals of single values."
)


def validation_page(result: Validation) -> Page:
    def body() -> list[Block]:
        return [_HOW_TO_READ, *_calibration({"": result}), *_case_figures("", result)]

    return Page("Validation", result.verdict, _case_summary(result), body)


def set_page(result: ValidationSet) -> Page:
    rows: list[list[str | Cell]] = []
    for name, case in result.cases.items():
        rows.append([name, case.predicted.theory, *_brief(case.checks), Cell(case.verdict, case.verdict)])
        if case.predicted.theory != case.classic.theory:
            rows.append(["", case.classic.theory, *_brief(case.classic_checks), _classic_verdict(case)])
    summary: list[Block] = [
        Table(("network", "theory", *_COLUMNS, "readout", "verdict"), rows),
        Text(
            "Errors, but for correlation: the share explained, or (as a decimal) the RMS error of weak ones. "
            "Readout: the error of a choice probability, or (in %) of an angle's SD."
        ),
    ]
    controls = [verdict_of(case.control_checks) for case in result.cases.values() if case.control_checks]
    if controls:
        summary.append(
            Text(f"Negative controls (threshold 2 mV too high): {controls.count('fail')} of {len(controls)} fail.")
        )
    summary += [Note(f"{name}: {note}") for name, case in result.cases.items() for note in case.warnings]

    def body() -> list[Block]:
        blocks: list[Block] = [_HOW_TO_READ, *_calibration(result.cases)]
        for k, (name, case) in enumerate(result.cases.items()):
            blocks += [Heading(name, case.verdict), *_case_summary(case), *_case_figures(f"{k}-{name}-", case)]
        return blocks

    return Page("Validation", result.verdict, summary, body)


def _classic_verdict(case: Validation) -> str:
    return f"({verdict_of(case.classic_checks) if case.classic.status == 'ok' else case.classic.status})"


def _value(name: str, check: Check) -> Cell:
    return Cell(number(check.value, CHECK_RULES[name].criteria[check.measure].form), check.verdict)


def _brief(checks: dict[str, Check]) -> list[str | Cell]:
    names = (*_COLUMNS, next((name for name in _READOUT_CHECKS if name in checks), ""))
    return [_value(name, checks[name]) if name in checks else "" for name in names]


def _case_summary(case: Validation) -> list[Block]:
    beside = (
        {validation_figures.label_of(case.classic): case.classic_checks}
        if case.predicted.theory != case.classic.theory
        else {}
    )
    if case.control_checks:
        beside["wrong threshold"] = case.control_checks
    rows: list[list[str | Cell]] = []
    for name, check in case.checks.items():
        _, label, form = CHECK_RULES[name].criteria[check.measure]
        limit = f"{'>' if check.measure == 'explained' else '<'} {check.tolerance:{form}}".replace(".0%", "%")
        others = [_value(name, checks[name]) if name in checks else "" for checks in beside.values()]
        rows.append(
            [
                label,
                with_interval(check.value, check.interval, form),
                limit,
                Cell(check.verdict, check.verdict),
                *others,
            ]
        )
    model, predicted = case.model, case.predicted
    among = f" (pairs among {len(model.covariance_neurons)})" if model.has_subset else ""
    facts = f"{model.n_neurons} neurons{among}, {model.window_ms:g} ms windows"
    facts += f", spectral radius {predicted.spectral_radius:.2f}. " if model.protocol is None else ". "
    return [
        Table(("check", f"{predicted.theory} [interval]", "limit", "verdict", *beside), rows),
        *compared_population_tables(predicted, case.measured),
        Text(facts + run_text(case.measured)),
        *map(Note, case.warnings),
    ]


def _case_figures(prefix: str, case: Validation) -> list[Block]:
    caption = "Predicted against measured. On the diagonal line they agree."
    if (check := case.checks.get("correlation")) and check.details:
        caption += (
            f" The true pair correlations have RMS {check.details['rms_correlation']:.3f}. Sampling noise lets even a "
            f"perfect theory explain only {check.details['noise_ceiling']:.0%} of the measured ones: the noise ceiling."
        )
    return [
        Plot(f"{prefix}agreement", caption, partial(validation_figures.agreement, case)),
        Plot(
            f"{prefix}covariance",
            f"Count covariances{which_cell(case.model)}, without the diagonal.",
            partial(validation_figures.covariances, case),
        ),
        *course_plots(prefix, case.predicted, case.measured),
        raster_plot(prefix, case.measured),
        model_details(case.model),
    ]


def _calibration(cases: dict[str, Validation]) -> list[Block]:
    choosing = {name: case for name, case in cases.items() if case.measured.choice_probability is not None}
    if not choosing:
        return []
    rows = []
    for name, case in choosing.items():
        predicted, counted = case.predicted.choice_probability, case.measured.choice_probability
        if (
            predicted is not None
            and counted is not None
            and (interval := case.measured.choice_probability_ci) is not None
        ):
            for at, label in cells(case.model):
                best = (*at, int(predicted[at].argmax()))
                frequency = with_interval(counted[best], interval[best], ".3f")
                rows.append(((name + label).lstrip(", "), str(best[-1]), f"{predicted[best]:.3f}", frequency))
    caption = "Reliability: the predicted probability of each choice against how often the spikes made it."
    return [
        Table(("network", "predicted choice", "confidence", "counted frequency [95%]"), rows),
        Plot("calibration", caption, partial(validation_figures.calibration, list(choosing.values()))),
    ]
