"""What the terminal and the report say about an observer that was checked on spikes."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compare.verdicts import FAIL, PASS, Check
from ..storage.study import Study
from . import plots
from .behaviour_figures import behaviour
from .blocks import Block, Cell, Note, Page, Plot, Table, Text, number, shown, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHECKS = {
    "accuracy": "accuracy",
    "ece": "calibration error (ECE)",
    "auroc2": "type-2 AUROC",
    "confidence_correct": "mean confidence, correct trials",
    "confidence_error": "mean confidence, errors",
}
_OBSERVERS = {
    "observer": ("predicted covariance", plots.BLUE),
    "means_only": ("means only (Poisson)", plots.GREEN),
    "variances_only": ("variances only", plots.PINK),
    "classic": ("classic covariance", plots.ORANGE),
    "permuted": ("control: permuted covariance", plots.GREY),
}
_CHOOSERS = {"readout": "the model's readout", "means_only": "the observer with means only"}
_FISHER = {"": ("with correlations", plots.BLUE), "_without_correlations": ("without them", plots.PINK)}
_MOST_POINTS = 12


def page(study: Study) -> Page:
    return Page("Decoding", study.findings["verdict"], summary(study.findings), partial(figures, "", study))


def verdict_sentence(found: dict[str, Any]) -> str:
    trials = f"{found['n_trials']:,} {'recorded' if found['backend'] == 'recorded' else 'simulated'} trials"
    if found["verdict"] == PASS:
        return f"The observer's forecasts hold on {trials}."
    missed = [_CHECKS[name] for name, one in found["checks"].items() if one["verdict"] == found["verdict"]]
    if found["verdict"] == FAIL:
        reason = "; ".join(missed) or "a prediction is unstable or did not converge"
        return f"The observer's forecasts do not hold on {trials}: {reason}."
    undecided = "; ".join(missed) or "its control"
    return f"It is open whether the observer's forecasts hold: {trials} do not decide on {undecided}."


def summary(found: dict[str, Any]) -> list[Block]:
    checks = {name: Check(**one) for name, one in found["checks"].items()}
    rows = [
        (
            _CHECKS[name],
            number(found["forecast"][name], ".3f"),
            shown(found["measured"][name], ".3f"),
            f"{check.tolerance:g}",
            Cell(check.verdict, check.verdict),
        )
        for name, check in checks.items()
    ]
    rivals = [
        (
            _OBSERVERS[name][0],
            *(number(one[key]["value"], ".3f") for key in ("accuracy", "ece", "auroc2", "auroc2_common")),
            number(one["ties"]["value"], ".1%"),
        )
        for name, one in ({"observer": found["measured"]} | found["rivals"]).items()
    ]
    facts = (
        f"{found['n_stimuli']:,} stimuli with {len(found['answers']):,} answers, in windows of {found['window_ms']:g} "
        f"ms, by the {found['theory']} theory. Beforehand, it was {'trusted' if found['trusted'] else 'not trusted'}. "
        f"The observers' confidences are also compared on the same choices, which are those of "
        f"{_CHOOSERS[found['common_choices']]}. There the correlations raise the "
        f"type-2 AUROC by {shown(found['auroc2_gain'], '+.3f')}."
    )
    return [
        Text(verdict_sentence(found)),
        Table(("", "forecast", "measured [95%]", "tolerance", "verdict"), rows),
        Table(("observer", "accuracy", "ECE", "type-2 AUROC", "on the same choices", "ties"), rivals),
        Text(facts),
        *_opting_out(found["opt_out"]),
        _fisher_table(found["fisher"]),
        *map(Note, found["notes"]),
    ]


def _opting_out(found: dict[str, Any] | None) -> list[Block]:
    if found is None:
        return []
    forecast, measured = found["forecast"], found["measured"]
    text = (
        f"Opting out below a confidence of {found['threshold']:.3f} should decline {forecast['share']:.1%} of the "
        f"trials, and be right in {forecast['accuracy']:.1%} of the rest. On spikes it declines "
        f"{shown(measured['share'], '.1%')}, and is right in {shown(measured['accuracy'], '.1%')}. With means only, "
        f"declining as many gives {found['means_only']:.1%}."
    )
    return [Text(text)]


def _fisher_table(found: dict[str, Any]) -> Table:
    rows = [
        (
            label,
            number(found[f"predicted{suffix}"][-1], ".4g"),
            with_interval(found[f"measured{suffix}"][-1], found[f"measured{suffix}_ci"][-1], ".4g"),
        )
        for suffix, (label, _) in _FISHER.items()
    ]
    first, second = found["stimuli"]
    title = f"Fisher information, stimuli {first} and {second} at a step of {found['step']:g}"
    return Table((title, "predicted", "measured [95%]"), rows)


def figures(prefix: str, study: Study) -> list[Block]:
    drawn = study.drawn
    curves = partial(behaviour, drawn["measured"], drawn["predicted"], evidence=drawn["evidence"])
    caption = "Lines are the observer's forecasts, and points are measured, with their 95% intervals."
    if drawn["evidence"] != "evidence":
        caption += " A stimulus's d' is its predicted distance from the nearest one with another label."
    worth = "The reliability of each observer on spikes, and the linear Fisher information, whose lines are predicted."
    return [
        Plot(f"{prefix}confidence", caption, curves),
        Plot(f"{prefix}covariance", worth, partial(_worth_of_covariance, study)),
    ]


def _worth_of_covariance(study: Study) -> "Figure":
    """Draw each observer's reliability curve, and the linear Fisher information with and without correlations."""
    figure, (reliability, information) = plots.panels(2, 3.8)
    for name, points in study.drawn["reliability"].items():
        (label, colour), y = _OBSERVERS[name], points[:, 1]
        style = {"fmt": "o-", "markersize": 3, "linewidth": 1, "zorder": 3 if name == "observer" else 2}
        reliability.errorbar(points[:, 0], y, plots.bars(y, points[:, 2:4]), color=colour, label=label, **style)
    reliability.set(title="reliability", xlabel="confidence", ylabel="accuracy")
    plots.diagonal(reliability)
    reliability.legend(frameon=False, fontsize="small")
    found = study.findings["fisher"]
    n_neurons = 1 + np.arange(len(found["predicted"]))
    at = np.unique(np.linspace(0, len(n_neurons) - 1, _MOST_POINTS).round().astype(int))
    for suffix, (label, colour) in _FISHER.items():
        value, interval = found[f"measured{suffix}"][at], found[f"measured{suffix}_ci"][at]
        information.plot(n_neurons, found[f"predicted{suffix}"], color=colour, label=label)
        information.errorbar(n_neurons[at], value, plots.bars(value, interval), fmt="o", color=colour, markersize=4)
    information.set(title="linear Fisher information", xlabel="number of neurons", ylabel="information")
    information.locator_params(axis="x", integer=True, min_n_ticks=1)
    information.legend(frameon=False)
    return figure
