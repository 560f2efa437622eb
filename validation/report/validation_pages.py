"""What the terminal and the report say about one validation, and about several."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..compare.population_validator import PopulationValidation
from ..compare.sequential import RISK
from ..compare.validator import Validation, ValidationSet
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS, verdict_of
from . import population_pages, validation_figures
from .activity_figures import activity_plots
from .blocks import Block, Cell, Heading, Note, Page, Plot, Table, Text, number, with_interval
from .check_tables import checks_table, error_cell, listed, verdict_sentence
from .model_details import model_details
from .moment_pages import course_plots, raster_plot, run_text, which_cell
from .moment_tables import cells, compared_population_tables, neuron_tables, rate_table

_HOW_TO_READ = Text(
    "Each error is the distance of the prediction from the spikes. A check passes when the whole interval of its error "
    "lies within the tolerance, and fails when all of it lies outside. An error that sampling noise could explain is "
    "shown as its upper bound. Probabilities and weak correlations are off by that many hundredths. A network's "
    f"intervals hold together, over every interim analysis of its spikes, with {1 - RISK:.0%} confidence. Bars in the "
    "figures are 95% intervals of single values."
)


Case = Validation | PopulationValidation


def validation_page(result: Case) -> Page:
    def body() -> list[Block]:
        return [_HOW_TO_READ, *_calibration({"": result}), *_case_figures("", result)]

    return Page("Validation", result.verdict, _case_summary(result), body)


def set_page(result: ValidationSet) -> Page:
    of_neurons = [case for case in result.cases.values() if isinstance(case, Validation)]
    beside = of_neurons[0].classic.theory if len(of_neurons) == len(result.cases) else "baseline"
    header = (
        "network",
        "predicted (Hz)",
        "measured (Hz)",
        "rate error",
        "variance error",
        "trusted",
        "verdict",
        beside,
    )
    summary: list[Block] = [Text(_set_sentence(result)), Table(header, [_row(*case) for case in result.cases.items()])]
    controls = [verdict_of(case.control_checks) for case in of_neurons if case.control_checks]
    if controls:
        summary.append(
            Text(f"Negative controls (threshold 2 mV too high): {controls.count(FAIL)} of {len(controls)} fail.")
        )
    summary += [Note(f"{name}: {note}") for name, case in result.cases.items() for note in case.warnings]

    def body() -> list[Block]:
        blocks: list[Block] = [_HOW_TO_READ, *_calibration(result.cases)]
        for k, (name, case) in enumerate(result.cases.items()):
            blocks += [Heading(name, case.verdict), *_case_summary(case), *_case_figures(f"{k}-{name}-", case)]
        return blocks

    return Page("Validation", result.verdict, summary, body)


def _set_sentence(result: ValidationSet) -> str:
    cases = result.cases
    theory = " or ".join(dict.fromkeys(case.predicted.theory for case in cases.values()))
    passed, failed, undecided = (
        [name for name, case in cases.items() if case.verdict == verdict] for verdict in (PASS, FAIL, INCONCLUSIVE)
    )
    sentence = f"The {theory} theory holds on {len(passed)} of {len(cases)} networks."
    if failed:
        sentence += f" It fails on {listed(failed)}."
    if undecided:
        sentence += f" The spikes do not decide on {listed(undecided)}."
    return (
        sentence if result.complete else f"Incomplete: the run was interrupted, so networks may be missing. {sentence}"
    )


def _row(name: str, case: Case) -> list[str | Cell]:
    if isinstance(case, Validation):
        classic = verdict_of(case.classic_checks) if case.classic.status == "ok" else case.classic.status
        rate_hz, errors = case.predicted.rate_hz[..., case.measured.counted_neurons].mean(), ("rate", "variance")
    else:
        classic = "" if case.baseline_checks is None else verdict_of(case.baseline_checks)
        sizes = [part.stop - part.start for part in case.model.population_slices.values()]
        rate_hz = np.average([one["rate_hz"] for one in case.predicted.populations.values()], weights=sizes)
        errors = ("rate", "fano_factor")
    return [
        name,
        number(rate_hz, ".4g"),
        number(case.measured.rate_hz.mean(), ".4g"),
        *(error_cell(case.checks.get(check)) for check in errors),
        "yes" if case.predicted.trusted else "no",
        Cell(case.verdict, case.verdict),
        classic,
    ]


def _case_summary(case: Case) -> list[Block]:
    if isinstance(case, PopulationValidation):
        return population_pages.case_summary(case)
    model, predicted = case.model, case.predicted
    among = f" (pairs among {len(model.covariance_neurons)})" if model.has_subset else ""
    facts = f"{model.n_neurons} neurons{among}, {model.window_ms:g} ms windows"
    facts += f", spectral radius {predicted.spectral_radius:.2f}. " if model.protocol is None else ". "
    trust = f" Beforehand, the prediction was {'trusted' if predicted.trusted else 'not trusted'}."
    return [
        Text(verdict_sentence(case)),
        rate_table(predicted, case.measured),
        *neuron_tables(predicted, case.measured),
        checks_table(case),
        *compared_population_tables(predicted, case.measured),
        Text(facts + run_text(case.measured) + trust),
        *map(Note, case.warnings),
    ]


def _case_figures(prefix: str, case: Case) -> list[Block]:
    if isinstance(case, PopulationValidation):
        return population_pages.case_figures(prefix, case)
    caption = "Predicted against measured. They agree on the diagonal. The band is the tolerance of the typical error."
    if (check := case.checks.get("correlation")) and check.details:
        caption += (
            " Measured pair correlations also scatter by their sampling noise, which the check removes: the true ones "
            f"have RMS {check.details['rms_correlation']:.3f}, and make {check.details['noise_ceiling']:.0%} of the "
            "measured mean square."
        )
    return [
        Plot(f"{prefix}agreement", caption, partial(validation_figures.agreement, case)),
        Plot(
            f"{prefix}covariance",
            f"Count covariances{which_cell(case.model)}, without the diagonal.",
            partial(validation_figures.covariances, case),
        ),
        *course_plots(prefix, case.predicted, case.measured),
        *activity_plots(prefix, case.predicted, case.measured),
        raster_plot(prefix, case.measured),
        model_details(case.model),
    ]


def _calibration(cases: Mapping[str, Case]) -> list[Block]:
    choosing = {name: case for name, case in cases.items() if isinstance(case, Validation) and "choice" in case.checks}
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
