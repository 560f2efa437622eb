"""The report of `study decision`."""

from functools import partial

from ...report.behaviour_figures import behaviour
from ...report.blocks import Block, Page, Plot, Table, Text, number, shown
from ...report.decision_blocks import decisions
from ...storage.study import Study

_SIDES = {
    "measured": "Brian2",
    "density": "density",
    "infinite": "baseline: infinite pools",
    "control": "control: weaker pools",
}
_ERRORS = {
    "probability": "choices",
    "mean_time": "mean time",
    "time_sd": "SD of the time",
    "spontaneous_rate": "spontaneous rate",
    "winning_rate": "winning rate",
    "pool_sd": "SD of a pool's count",
}
_OF_GAP = {
    "auroc2": "type-2 AUROC of the gap",
    "auroc2_within_coherence": "the same within a coherence",
    "auroc2_of_speed": "type-2 AUROC of the speed",
    "correlation_with_evidence": "correlation with coherence",
    "correlation_with_time": "correlation with reaction time",
}


def page(study: Study) -> Page:
    errors, gaps = study.findings["errors"], study.findings["gap"]
    error_rows = [
        [_SIDES[name], *(number(found[key], ".3f" if key == "probability" else ".1%") for key in _ERRORS)]
        for name, found in errors.items()
    ]
    gap_rows = [
        [label, *(shown(gaps[name][key]) if gaps[name] else "no choice" for name in _SIDES)]
        for key, label in _OF_GAP.items()
    ]
    summary: list[Block] = [
        Table(("largest error", *_ERRORS.values()), error_rows),
        Text(
            f"Brian2 has {study.settings['trials']:,} trials of each coherence, so a choice probability has a noise of "
            f"up to {0.5 / study.settings['trials'] ** 0.5:.3f}, which is part of each error."
        ),
        Table(("the gap as a confidence", *_SIDES.values()), gap_rows),
        Text(
            "The gap is the winning pool's rate less the other's, at the moment of decision. Nobody trained it. "
            "A type-2 AUROC of 0.5 means that it cannot tell correct trials from errors."
        ),
    ]
    return Page("The decision network of Wang (2002)", "", summary, partial(_body, study))


def _body(study: Study) -> list[Block]:
    drawn, caption = study.drawn, "Lines are the density theory. Points are Brian2, with their 95% intervals."
    curves = drawn["curves"]["measured"], drawn["curves"]["density"]
    return [
        Plot(
            "decisions",
            caption,
            partial(decisions, drawn["predicted"], drawn["measured"], study.findings["coherences"]),
        ),
        Plot("gap", caption, partial(behaviour, *curves, evidence="coherence", confidence="gap (Hz)")),
    ]
