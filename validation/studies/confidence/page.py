"""The report of `study confidence`."""

from functools import partial
from typing import Any

from ...report import decoding_page
from ...report.blocks import Block, Heading, Note, Page, Plot, Table, Text, number, shown
from ...report.decision_blocks import decisions
from ...storage.study import Study
from ..data_sets import stopping_page

_PREDICTIONS = {"response": "response", "classic": "one diffusion constant", "control": "control: a higher bound"}


def page(study: Study) -> Page:
    found = study.findings
    header = ("code", "accuracy (forecast)", "ECE", "variances only", "permuted", "AUROC gain", "Fisher (predicted)")
    bounds = [
        (
            name,
            label,
            f"{one[key]['probability']:.3f}",
            number(one[key]["mean_time"], ".1%"),
            f"{one[key]['ks_distance']:.3f}",
        )
        for name, one in found["bounds"].items()
        for key, label in _PREDICTIONS.items()
    ]
    summary: list[Block] = [
        Table(header, [_observer_row(*one) for one in found["observers"].items()]),
        Text(
            "The ECE is the observer's calibration error on spikes. Beside it stand those of an observer with the "
            "variances only, and of the control. The gain in type-2 AUROC is over the best observer without "
            "correlations, on the same choices."
        ),
        Table(("largest error at a bound", "prediction", "probability", "mean time", "KS distance"), bounds),
        *(stopping_page.summary(_stopping(study)) if found["stopping"] else []),
        *map(Note, found["notes"]),
    ]
    return Page("Confidence on single trials", "", summary, partial(_body, study))


def _observer_row(name: str, found: dict[str, Any]) -> list[str]:
    measured, fisher = found["measured"], found["fisher"]
    errors = (one["ece"]["value"] for one in (measured, found["rivals"]["variances_only"], found["rivals"]["permuted"]))
    return [
        name,
        f"{measured['accuracy']['value']:.3f} ({found['forecast']['accuracy']:.3f})",
        *(f"{error:.3f}" for error in errors),
        shown(found["auroc2_gain"], "+.3f"),
        f"{number(fisher['measured'][-1], '.3g')} ({fisher['predicted'][-1]:.3g})",
    ]


def _stopping(study: Study) -> Study:
    found = study.findings["stopping"]
    return Study(name="stopping", settings=found["settings"], findings=found, drawn=study.drawn["stopping"])


def _body(study: Study) -> list[Block]:
    blocks: list[Block] = []
    for k, (name, found) in enumerate(study.findings["observers"].items()):
        part = Study(name="decoding", settings={}, findings=found, drawn=study.drawn["observers"][name])
        blocks += [Heading(f"The observer: {name}", found["verdict"]), *decoding_page.summary(found)]
        blocks += decoding_page.figures(f"{k}-", part)
    caption = "Lines are predicted. Points are measured, with their 95% intervals. The evidence is in mV/ms."
    for k, (name, curves) in enumerate(study.drawn["bounds"].items()):
        figure = partial(decisions, curves["predicted"], curves["measured"], study.drawn["evidence"])
        blocks += [Heading(f"Decisions at a bound: {name}"), Plot(f"{k}-bound", caption, figure)]
    if study.findings["stopping"]:
        blocks += [Heading("Stopping early"), *stopping_page.figures("", _stopping(study))]
    return blocks
