"""What the terminal and the report say about a prediction, a measurement and a validation."""

import io
import zipfile
from functools import partial, singledispatch
from itertools import islice
from typing import Any

import numpy as np
import tomli_w

from ..mnn.results.prediction import Prediction
from ..sim.io.model_file import document_of, model_files
from ..sim.model import Model
from . import plots
from .blocks import Block, Cell, Details, Heading, Note, Page, Plot, Table, Text, number, with_interval
from .estimators import correlation_of
from .measurement import Measurement
from .validator import RISK, Validation, ValidationSet
from .verdicts import Check, overall

_LARGEST_ARCHIVE = 10_000_000
_MOST_ARCHIVED_SYNAPSES = 2_000_000
_LABELS = {
    ("rate", "rms_error"): ("rates, RMS error", ".1%"),
    ("variance", "median_error"): ("variances, median error", ".1%"),
    ("correlation", "explained"): ("correlations, explained", ".1%"),
    ("correlation", "rms_error"): ("correlations, RMS error", ".4f"),
    ("choice", "largest_error"): ("choices, largest error", ".3f"),
    ("angle_sd", "largest_error"): ("angle SD, largest error", ".1%"),
    ("coverage", "largest_error"): ("coverage, distance from 0.9", ".3f"),
}
_COLUMNS = ("rate", "variance", "correlation")
_MOST_ROWS = 40
_HOW_TO_READ = Text(
    "A check passes when the whole interval of its error lies within the tolerance, and fails when all of it lies "
    f"outside. A network's intervals hold together, over every look at its spikes, with {1 - RISK:.0%} confidence. "
    "Rate errors and the share of correlations explained are corrected for sampling noise; the median variance error "
    "is not. Bars in the figures are 95% intervals of single values."
)


@singledispatch
def page_of(result: Any) -> Page:
    """Studies and scores bring their own `page` method."""
    if not hasattr(result, "page"):
        raise TypeError(f"a {type(result).__name__} is not a result")
    return result.page()


@page_of.register
def _(result: Prediction) -> Page:
    rows = [("status", f"{result.status} (residual {result.residual:.0e})"), *_moment_rows(result)]
    if result.model.protocol is None:
        rows.append(("spectral radius of K", f"{result.spectral_radius:.3f}"))
    for at, label in _cells(result.model):
        if result.choice_probability is not None:
            probability = result.choice_probability[at]
            rows.append((f"choice probabilities{label}", ", ".join(f"{one:.3f}" for one in probability)))
            rows.append((f"choice (from 0), confidence{label}", f"{probability.argmax()}, {probability.max():.3f}"))
        rows += _angle_rows(result, at, label)

    def body() -> list[Block]:
        moments = Plot(
            "moments", f"Predicted statistics of the counts{_shown(result.model)}.", partial(plots.moments, result)
        )
        return [*_course("", result, None), moments, model_details(result.model)]

    return Page("Prediction", "", [Table(("", result.theory), rows), *map(Note, result.warnings)], body)


@page_of.register
def _(result: Measurement) -> Page:
    firing = result.rate_hz > 0
    se = np.median(result.rate_hz_se[firing] / result.rate_hz[firing]) if firing.any() else np.nan
    rows = [*_moment_rows(result), ("median standard error of rates", number(se, ".2%"))]
    for at, label in _cells(result.model):
        if result.choice_probability is not None and result.choice_probability_ci is not None:
            pairs = zip(result.choice_probability[at], result.choice_probability_ci[at], strict=True)
            rows += [(f"probability of choice {k}{label}", with_interval(*pair, ".3f")) for k, pair in enumerate(pairs)]
        rows += _angle_rows(result, at, label)
    recorded = result.run.backend == "recorded"
    summary: list[Block] = [
        Table(("", "recorded" if recorded else "Brian2"), rows),
        Text(_run_text(result)),
        *map(Note, result.warnings),
    ]
    plot = Plot("moments", f"Measured statistics of the counts{_shown(result.model)}.", partial(plots.moments, result))
    title = "Recording" if recorded else "Simulation"
    return Page(title, "", summary, lambda: [_raster("", result), plot, model_details(result.model)])


@page_of.register
def _(result: Validation) -> Page:
    def body() -> list[Block]:
        return [_HOW_TO_READ, *_calibration({"": result}), *_case_figures("", result)]

    return Page("Validation", result.verdict, _case_summary(result), body)


@page_of.register
def _(result: ValidationSet) -> Page:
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
    controls = [_verdict(case.control_checks) for case in result.cases.values() if case.control_checks]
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


def _cells(model: Model) -> list[tuple[tuple[int, ...], str]]:
    """The first conditions and reads, as indices into a statistic and as the end of a label."""
    if model.protocol is None:
        return [((), "")]
    cells = islice(np.ndindex(model.statistics_shape()), _MOST_ROWS)
    return [(at, f", condition {at[0]} at {model.protocol.read_ms[at[1]]:g} ms") for at in cells]


def _shown(model: Model) -> str:
    return "" if model.protocol is None else " in the first condition's last read"


def _angle_rows(result: Prediction | Measurement, at: tuple[int, ...], label: str) -> list[tuple[str, str]]:
    if result.angle_rad is None or result.angle_sd_rad is None:
        return []
    return [(f"angle and its SD in rad{label}", f"{result.angle_rad[at]:.3f}, {result.angle_sd_rad[at]:.3f}")]


def _course(prefix: str, predicted: Prediction, measured: Measurement | None) -> list[Block]:
    if predicted.model.protocol is None:
        return []
    caption = "The trial in time, one colour a condition. Lines are predicted" + (
        ", points measured." if measured else "."
    )
    return [Plot(f"{prefix}course", caption, partial(plots.course, predicted, measured))]


def _moment_rows(result: Prediction | Measurement) -> list[tuple[str, str]]:
    def spread(values: Any) -> str:
        values = values[np.isfinite(values)]
        return f"{values.mean():.4g} ({values.min():.3g} to {values.max():.3g})" if values.size else "-"

    model, covariance = result.model, result.count_covariance
    n_paired = covariance.shape[-1]
    among = f", among {n_paired} neurons" if model.has_subset else ""
    return [
        ("neurons, window", f"{model.n_neurons}, {model.window_ms:g} ms"),
        ("rate in Hz, mean (range)", spread(result.rate_hz)),
        ("count variance", spread(result.count_variance)),
        (f"pair correlation{among}", spread(correlation_of(covariance)[..., *np.triu_indices(n_paired, 1)])),
    ]


def _run_text(measured: Measurement) -> str:
    run = measured.run
    if run.backend == "recorded":
        return f"{run.duration_s:,g} s of recorded spikes from {len(measured.counted_neurons):,} neurons."
    return (
        f"{run.duration_s:,g} s of spikes in {run.trials:,} trials; Brian2 {run.backend}, "
        f"step {run.dt_ms:.3g} ms, seed {run.seed}."
    )


def _verdict(checks: dict[str, Check]) -> str:
    return overall(check.verdict for check in checks.values())


def _classic_verdict(case: Validation) -> str:
    return f"({_verdict(case.classic_checks) if case.classic.status == 'ok' else case.classic.status})"


def _value(name: str, check: Check) -> Cell:
    return Cell(number(check.value, _LABELS[name, check.measure][1]), check.verdict)


def _brief(checks: dict[str, Check]) -> list[str | Cell]:
    names = (*_COLUMNS, "angle_sd" if "angle_sd" in checks else "choice")
    return [_value(name, checks[name]) if name in checks else "" for name in names]


def _case_summary(case: Validation) -> list[Block]:
    beside = {plots.label_of(case.classic): case.classic_checks} if case.predicted.theory != case.classic.theory else {}
    if case.control_checks:
        beside["wrong threshold"] = case.control_checks
    rows: list[list[str | Cell]] = []
    for name, check in case.checks.items():
        label, form = _LABELS[name, check.measure]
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
        Text(facts + _run_text(case.measured)),
        *map(Note, case.warnings),
    ]


def _raster(prefix: str, measured: Measurement) -> Plot:
    return Plot(f"{prefix}raster", "The start of the first trial.", partial(plots.raster, measured.raster))


def _case_figures(prefix: str, case: Validation) -> list[Block]:
    caption = "Predicted against measured. On the diagonal line they agree."
    if (check := case.checks.get("correlation")) and check.details:
        caption += (
            f" The true pair correlations have RMS {check.details['rms_correlation']:.3f}. Sampling noise lets even a "
            f"perfect theory explain only {check.details['noise_ceiling']:.0%} of the measured ones: the noise ceiling."
        )
    return [
        Plot(f"{prefix}agreement", caption, partial(plots.agreement, case)),
        Plot(
            f"{prefix}covariance",
            f"Count covariances{_shown(case.model)}, without the diagonal.",
            partial(plots.covariances, case),
        ),
        *_course(prefix, case.predicted, case.measured),
        _raster(prefix, case.measured),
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
            for at, label in _cells(case.model):
                best = (*at, int(predicted[at].argmax()))
                frequency = with_interval(counted[best], interval[best], ".3f")
                rows.append(((name + label).lstrip(", "), str(best[-1]), f"{predicted[best]:.3f}", frequency))
    caption = "Reliability: the predicted probability of each choice against how often the spikes made it."
    return [
        Table(("network", "predicted choice", "confidence", "counted frequency [95%]"), rows),
        Plot("calibration", caption, partial(plots.calibration, list(choosing.values()))),
    ]


def model_details(model: Model) -> Details:
    too_large = "The model (its arrays are too large to embed, and are in arrays.npz)"
    if model.stays_sparse and model.synapses.weights.nnz > _MOST_ARCHIVED_SYNAPSES:
        return Details(
            too_large, tomli_w.dumps(document_of(model, lambda _, array: f"an array of shape {array.shape}"))
        )
    contents, buffer = model_files(model, "model.toml"), io.BytesIO()
    text = contents["model.toml"].decode()
    if sum(map(len, contents.values())) > _LARGEST_ARCHIVE:
        return Details(too_large, text)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in contents.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return Details("The model", text, buffer.getvalue())
