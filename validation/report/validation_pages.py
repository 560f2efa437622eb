"""What the terminal and the report say about one validation, and about several."""

from collections.abc import Mapping
from functools import partial

from ..compare.evidence import RISK
from ..compare.validation import PopulationValidation, Validation, ValidationSet
from ..compare.verdicts import FAIL, INCONCLUSIVE, PASS, verdict_of
from . import decoding_page, validation_figures
from .activity_figures import activity_plots
from .blocks import Block, Cell, Heading, Note, Page, Plot, Table, Text, number, with_interval
from .check_tables import checks_table, error_cell, listed, verdict_sentence
from .decision_blocks import decision_plots, decision_tables
from .model_details import model_details
from .statistics_page import course_plots, raster_plot, spikes_text, which_cell
from .statistics_tables import cells, compared_table, neuron_tables

_HOW_TO_READ = Text(
    "Each error is the distance of the prediction from the spikes. A check passes when the whole interval of its error "
    "lies within the tolerance, and fails when all of it lies outside. An error that sampling noise could explain is "
    "shown as its upper bound. For probabilities and weak correlations the error is absolute, so 2% means 0.02. Over "
    f"all interim analyses, the risk of a wrong pass is at most {RISK:.1%}, and so is that of a wrong failure. Bars in "
    "the figures are 95% intervals of single values."
)


def validation_page(result: Validation) -> Page:
    def body() -> list[Block]:
        first, *others = _case_figures("", result)
        return [_HOW_TO_READ, first, *_calibration({"": result}), *others]

    return Page("Validation", result.verdict, _case_summary(result), body)


def set_page(result: ValidationSet) -> Page:
    baselines = {case.baseline.theory if case.baseline else "" for case in result.cases.values()}
    beside = baselines.pop() if len(baselines) == 1 else "baseline"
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
    controls = [verdict_of(case.control_checks) for case in result.cases.values() if case.control_checks]
    if controls:
        summary.append(
            Text(f"Negative controls (threshold 2 mV too high): {controls.count(FAIL)} of {len(controls)} fail.")
        )
    for found in (one.findings for one in result.observers.values()):
        control = "fails" if found["control_fails"] else "does not fail"
        summary.append(Text(f"{decoding_page.verdict_sentence(found)} Its control (a permuted covariance) {control}."))
    summary += [Note(f"{name}: {note}") for name, case in result.cases.items() for note in case.warnings]

    def body() -> list[Block]:
        blocks: list[Block] = [_HOW_TO_READ, *_calibration(result.cases)]
        for k, (name, case) in enumerate(result.cases.items()):
            blocks += [Heading(name, case.verdict), *_case_summary(case), *_case_figures(f"{k}-{name}-", case)]
        for name, study in result.observers.items():
            blocks += [Heading(name, study.findings["verdict"]), *decoding_page.summary(study.findings)]
            blocks += decoding_page.figures(f"{name}-", study)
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


def _row(name: str, case: Validation) -> list[str | Cell]:
    predicted, beside = case.predicted, ""
    if case.baseline is not None and case.baseline_checks is not None:
        beside = verdict_of(case.baseline_checks) if case.baseline.status == "ok" else case.baseline.status
    return [
        name,
        number(predicted.mean_rate_hz, ".4g"),
        number(case.measured.rate_hz.mean(), ".4g"),
        error_cell(case.checks.get("rate")),
        error_cell(case.checks.get("variance") or case.checks.get("fano_factor")),
        "yes" if predicted.trusted else "no",
        Cell(case.verdict, case.verdict),
        beside,
    ]


def _case_summary(case: Validation) -> list[Block]:
    model, predicted = case.model, case.predicted
    has_some_pairs = model.has_subset and predicted.count_covariance is not None
    facts = f"{model.n_neurons:,} neurons" + f" (pairs among {len(model.covariance_neurons)})" * has_some_pairs
    facts += f", {model.window_ms:g} ms windows"
    facts += f", spectral radius {predicted.spectral_radius:.2f}" * bool(predicted.spectral_radius >= 0)
    facts += f". {spikes_text(case.measured)}"
    if isinstance(case, PopulationValidation) and case.explained_rates is not None:
        facts += f" The prediction explains {case.explained_rates:.1%} of the variance of single neurons' rates."
    facts += f" Beforehand, the prediction was {'trusted' if predicted.trusted else 'not trusted'}."
    tables = [compared_table(case), *neuron_tables(predicted, case.measured)]
    tables += [*decision_tables(predicted, case.measured), checks_table(case)]
    return [Text(verdict_sentence(case)), *tables, Text(facts), *map(Note, case.warnings)]


def _case_figures(prefix: str, case: Validation) -> list[Block]:
    """Return the figures of one validation, for all the statistics that its prediction holds, and the model's file."""
    blocks: list[Block] = []
    caption = "Predicted against measured. They agree on the diagonal. A band is the tolerance of the typical error."
    if (check := case.checks.get("correlation")) and check.details:
        caption += (
            " Measured pair correlations also scatter by their sampling noise, which the check removes: the true ones "
            f"have RMS {check.details['rms_correlation']:.3f}, and make {check.details['noise_ceiling']:.0%} of the "
            "measured mean square."
        )
    if case.predicted.rate_hz is not None:
        blocks.append(Plot(f"{prefix}agreement", caption, partial(validation_figures.agreement, case)))
    if case.predicted.count_covariance is not None:
        caption = f"Count covariances{which_cell(case.model)}, without the diagonal."
        blocks.append(Plot(f"{prefix}covariance", caption, partial(validation_figures.covariances, case)))
    blocks += decision_plots(prefix, case.predicted, case.measured)
    blocks += course_plots(prefix, case.predicted, case.measured)
    blocks += activity_plots(prefix, case.predicted, case.measured)
    return [*blocks, raster_plot(prefix, case.measured), model_details(case.model)]


def _calibration(cases: Mapping[str, Validation]) -> list[Block]:
    """Return a table and a plot of predicted against counted choice probabilities, for the cases that check them."""
    choosing = {name: case for name, case in cases.items() if "choice" in case.checks}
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
