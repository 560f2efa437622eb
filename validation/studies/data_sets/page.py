"""The terminal summary and the report of a data set."""

from functools import partial
from typing import Any

import numpy as np

from ...compare.verdicts import FAIL, INCONCLUSIVE, PASS, Check
from ...report.blocks import Block, Heading, Note, Page, Plot, Table, Text, number, shown, with_interval
from ...report.check_tables import error_cell, listed, table_of_checks
from ...storage.study import Study
from ..rivals import rivals_table
from . import figures
from .checks import READOUT_RULES, layer_rules
from .tallies import BASELINE

_MOST_LISTED = 10
_SUBJECTS = {rule.name: rule.subject for rule in (*layer_rules(0, slice(0)), *READOUT_RULES)}


def _notes(found: dict[str, Any]) -> list[Block]:
    return [Note(one) for one in found["notes"]]


def _stimuli(found: dict[str, Any]) -> str:
    return "1 stimulus" if found["n_stimuli"] == 1 else f"{found['n_stimuli']:,} stimuli"


def _by_read(found: dict[str, Any]) -> list[Block]:
    """Tabulate the accuracy, the readout's covariance and the ECE at each read, as far as the result has them."""
    columns: dict[str, Any] = {}
    sources = {"predicted": found} | ({"classic": found["classic"]} if _has_baseline(found) else {})
    if found.get("accuracy_measured") is not None:
        intervals = zip(found["accuracy_measured"], found["accuracy_measured_ci"], strict=True)
        columns["accuracy in Brian2"] = [with_interval(*one, ".1%") for one in intervals]
    for name, source in sources.items():
        if source.get("accuracy_predicted") is not None:
            columns[name if columns else "predicted accuracy"] = [
                number(one, ".1%") for one in source["accuracy_predicted"]
            ]
    if found.get("readout_covariance_error"):
        columns["covariance error"] = [error_cell(Check(**one)) for one in found["readout_covariance_error"]]
        for name, source in zip(("variance ratio", "variance ratio of classic"), sources.values(), strict=False):
            columns[name] = [number(one, ".2f") for one in source["readout_variance_ratio"]]
    if found.get("confidence") is not None and "verdict" in found:
        columns["ECE"] = [shown(one["ece"], ".3f") for one in found["confidence"]]
    if not columns:
        return []
    reads = [f"{one:g}" for one in found["read_ms"]]
    return [Table(("read (ms)", *columns), list(zip(reads, *columns.values(), strict=True)))]


def _has_baseline(found: dict[str, Any]) -> bool:
    """Return whether the result has a baseline prediction from a theory other than the one under test."""
    return "classic" in found and found["theory"] != BASELINE


def _accuracy_plot(found: dict[str, Any]) -> list[Block]:
    if found.get("accuracy_measured") is None and found.get("accuracy_predicted") is None:
        return []
    caption = "A trial starts at rest, and its spikes are counted from 0 to the read."
    return [Plot("accuracy", caption, partial(figures.accuracy, found, _has_baseline(found)))]


def predicted_page(study: Study) -> Page:
    found = study.findings
    columns = {"mean rate (Hz)": [number(one, ".2f") for one in found["rate_hz"][:_MOST_LISTED].mean(axis=1)]}
    for name, form in (("choice", ".0f"), ("confidence", ".3f"), ("angle_rad", ".3f")):
        if found[name] is not None:
            columns[name] = [number(one, form) for one in found[name][:_MOST_LISTED]]
    columns["trusted"] = ["yes" if one else "no" for one in found["trusted"][:_MOST_LISTED]]
    rows = [(str(k), *row) for k, row in enumerate(zip(*columns.values(), strict=True))]
    rest = f" The table has the first {_MOST_LISTED}; --json or --out gives all." * (found["n_stimuli"] > _MOST_LISTED)
    text = (
        f"The {found['theory']} theory for {_stimuli(found)}, in stationary windows of {found['window_ms']:g} ms. "
        f"It is trusted for {np.count_nonzero(found['trusted']):,} of them.{rest}"
    )
    summary = [Text(text), Table(("stimulus", *columns), rows), *_by_read(found), *_notes(found)]
    return Page("A data set, predicted", "", summary, partial(_accuracy_plot, found))


def measured_page(study: Study) -> Page:
    found = study.findings
    text = (
        f"{_stimuli(found)} with {study.settings['trials']:,} trials each, from rest. "
        f"Up to {found['read_ms'][-1]:g} ms the mean rate is {found['rate_hz'].mean():.2f} Hz."
    )
    summary = [Text(text), *_by_read(found), *_notes(found)]
    return Page("A data set, simulated", "", summary, partial(_accuracy_plot, found))


def _named(checks: dict[str, Any]) -> dict[str, Check]:
    found = {
        f"{_SUBJECTS[key]} of {name}": Check(**one)
        for name, own in checks["layers"].items()
        for key, one in own.items()
    }
    return found | {_SUBJECTS[key]: Check(**one) for key, one in checks["readout"].items()}


def _sentence(study: Study) -> str:
    found, checks = study.findings, _named(study.findings["checks"])
    theory, spikes = f"{found['theory']} theory", f"{study.settings['trials']:,} trials of each of {_stimuli(found)}"
    failed, open_ = ([name for name, one in checks.items() if one.verdict == kind] for kind in (FAIL, INCONCLUSIVE))
    if found["n_unsolved"]:
        return f"The {theory} found no stable solution for {found['n_unsolved']:,} stimuli, so it cannot pass."
    if found["verdict"] == PASS:
        return f"The {theory} holds: it agrees with {spikes} in all {len(checks)} checks."
    if failed:
        where = f"It first goes wrong in {found['failing_layers'][0]}. " if found["failing_layers"] else ""
        return f"The {theory} does not hold. {where}Against {spikes}, it misses the {listed(failed)}."
    if open_:
        return f"It is open whether the {theory} holds: {spikes} do not decide on the {listed(open_)}. Raise --trials."
    return f"It is open whether the {theory} holds: it passes every check, but so does a wrong prediction."


def _checks_table(found: dict[str, Any]) -> Table:
    beside = {"error of classic": _named(found["classic_checks"])} if _has_baseline(found) else {}
    checks, control = _named(found["checks"]), _named(found["control_checks"])
    beside["of the control"] = {name: one for name, one in control.items() if one.value != checks[name].value}
    return table_of_checks(found["theory"], checks, {name: name for name in checks}, beside)


def _confidence(found: dict[str, Any]) -> list[Block]:
    if found["confidence"] is None:
        return []
    return [
        rivals_table(
            {f"{ms:g} ms": one["auroc2"] for ms, one in zip(found["read_ms"], found["confidence"], strict=True)}
        )
    ]


def validated_page(study: Study) -> Page:
    found = study.findings
    summary = [Text(_sentence(study)), _checks_table(found), *_by_read(found), *_confidence(found), *_notes(found)]
    return Page("A data set, against Brian2", found["verdict"], summary, partial(_validated_body, study))


def _validated_body(study: Study) -> list[Block]:
    found, last = study.findings, f"{study.findings['read_ms'][-1]:g} ms"
    body: list[Block] = [
        Text(
            f"The checks are of the counts from 0 to {last}, and that of the accuracy is of its worst read. Errors of "
            "rates and of the readout are RMS errors over all stimuli, without the sampling noise. The control has "
            "counts and variances that are too large by five times their tolerances, and must fail. The variance ratio "
            "is the readout's predicted variance over its measured one."
        ),
        *_accuracy_plot(found),
        Heading("Layer by layer"),
        Plot("layers", f"Each dot is a neuron under one stimulus, up to {last}.", partial(figures.layers, study)),
    ]
    if "readout_variance" in study.drawn:
        caption = f"Each dot is a stimulus. The measured variance has the noise of {study.settings['trials']} trials."
        body += [Heading("The readout"), Plot("readout", caption, partial(figures.readout, study))]
    if found["confidence"] is not None:
        text = (
            "Confidence is the predicted chance of the likeliest choice: it sees neither the spikes nor the label. "
            "Each rival has the best of three margins between the readout's rows. Intervals are over stimuli, and the "
            "gains are paired. To score it further: spikemoments score trials.csv --by read_ms"
        )
        caption = "Bins with fewer than 20 trials are left out."
        body += [Heading("Confidence"), Text(text), Plot("calibration", caption, partial(figures.calibration, study))]
    return body
