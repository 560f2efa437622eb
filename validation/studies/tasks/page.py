"""The report of `study cognitive-tasks`."""

from functools import partial
from typing import Any

from ...report.blocks import Block, Cell, Heading, Note, Page, Plot, Table, Text, number, shown
from ...storage.study import Study
from ..rivals import rivals_table
from . import figures

_TARGETS = {
    "accuracy_drop": ("accuracy: moment network against Brian2", "untrained spikes"),
    "largest_accuracy_error": ("predicted accuracy: error of the worst task", "untrained theory"),
    "auroc2": ("type-2 AUROC", "shuffled"),
    "auroc2_within": ("the same within task and difficulty", "shuffled"),
    "ece_hardest": ("ECE on the hardest trials", "always sure"),
    "spread_error": ("readout SD: median error", "untrained theory"),
}
_SCORES = {"auroc2": "AUROC", "auroc2_within": "within", "ece": "ECE", "ece_hardest": "ECE, hardest"}
_CONFIDENCES = {
    "response": "predicted",
    "share_of_paths": "ranked by its probability",
    "difficulty": "difficulty alone",
    "always_sure": "always sure",
    "shuffled": "control: shuffled",
}


def _scores(found: dict[str, Any], names: Any = _SCORES) -> list[str]:
    return [shown(found[name], ".3f" if "ece" in name else ".2f") for name in names]


def _target_row(name: str, found: dict[str, Any]) -> tuple[str | Cell, ...]:
    label, control = _TARGETS[name]
    outcome = {True: ("met", "pass"), False: ("missed", "fail"), None: ("undefined", "inconclusive")}[found["met"]]
    control_outcome = {True: "does not fail", False: "fails", None: "undefined"}[found["control_met"]]
    return (
        label,
        number(found["value"], ".3f"),
        f"{'at least' if 'auroc' in name else 'at most'} {found['target']:g}",
        Cell(*outcome),
        f"{control}: {number(found['control'], '.3f')}, {control_outcome}",
    )


def _rivals(found: dict[str, Any] | None) -> list[Block]:
    return [rivals_table({"pooled": found["pooled"], "within": found["within"]})] if found else []


def _published_r(found: dict[str, Any] | None) -> list[Block]:
    if found is None:
        return []
    groups = {"all trials": found["pooled"], "decisions": found["decisions"], **found["by_task"]}
    rows = [
        (
            name,
            shown(one["r"]),
            number(one["mean_alone"]["value"], ".2f"),
            shown(one["mean_alone"]["gain"], "+.2f"),
            shown(one["shuffled"]),
        )
        for name, one in groups.items()
        if one is not None
    ]
    return [
        Heading("The published score"),
        Text(
            "Pearson's r of the moment network's own absolute error with the log-determinant of its outputs' "
            "covariance, at the last step. For the mean alone, every trial has the average covariance."
        ),
        Table(("", "r", "mean alone", "gain over it", "control: shuffled"), rows),
    ]


def page(study: Study) -> Page:
    found, settings = study.findings, study.settings
    training, confidence, accuracy = settings["training"], found["confidence"], found["accuracy"]
    summary: list[Block] = [
        Text(
            f"{training['n_neurons']} neurons after {training['updates_done']:,} updates from seed {training['seed']}, "
            f"with the coupling {training.get('coupling', 'none')}, on {settings['n_trials']:,} new trials a task. "
            f"Accuracy: {shown(accuracy['moment_network'], '.1%')} as a "
            f"moment network, {shown(accuracy['brian2'], '.1%')} in Brian2, and {accuracy['predicted']:.1%} predicted."
        ),
        Table(("", "value", "target", "", "control"), [_target_row(*one) for one in found["targets"].items()]),
        Table(
            ("confidence", *_SCORES.values(), "ties"),
            [
                (label, *_scores(confidence[name]), number(confidence[name].get("ties"), ".1%"))
                for name, label in _CONFIDENCES.items()
                if name in confidence
            ],
        ),
        *_rivals(found.get("rivals")),
        Text(
            f"Confidence is scored on {confidence['n_trials']:,} spiking decision trials, with "
            f"{confidence['n_errors']:,} errors. It is the share of the theory's sampled paths that give their usual "
            "answer: it sees neither the spikes nor the right answer. That share is often 1, so "
            + (
                "the trials are ranked by the spread of those answers. "
                if "share_of_paths" in confidence
                else "it has ties. "
            )
            + "Intervals are 95%."
        ),
    ]
    if training["updates_done"] < training["updates"]:
        summary.append(Note(f"The training is unfinished: {training['updates']:,} updates were planned."))
    return Page("Cognitive tasks, run as spikes", "", summary, partial(_body, study))


def _task_tables(by_task: dict[str, Any]) -> list[Block]:
    others = ("predicted", "classic", "variance", "untrained")
    accuracies = [
        (name, f"{one['moment_network']:.1%}", shown(one["brian2"], ".1%"), *(f"{one[key]:.1%}" for key in others))
        for name, one in by_task.items()
    ]
    confidences = [
        (name, *_scores(one, ("auroc2", "auroc2_within", "ece")), shown(one["spread"]["median_ratio"]))
        for name, one in by_task.items()
    ]
    return [
        Table(("task", "moment network", "Brian2", "response", "classic", "variance", "untrained, Brian2"), accuracies),
        Table(("task", "AUROC", "within", "ECE", "readout SD: predicted / measured"), confidences),
    ]


def _body(study: Study) -> list[Block]:
    found, settings = study.findings, study.settings
    theories = [
        (
            name,
            f"{one['predicted']:.1%}",
            f"{one['largest_accuracy_error']:.3f}",
            *_scores(one, ("auroc2", "auroc2_within", "determinant_auroc2", "ece_hardest")),
            number(found["spread"][name]["median_error"], ".0%"),
        )
        for name, one in found["theories"].items()
    ]
    checkpoints = [
        (
            f"{one['update']:,}",
            *(f"{one[key]['value']:.1%}" for key in ("moment_network", "brian2")),
            *_scores(one, ("auroc2", "auroc2_within", "ece")),
            shown(one["systematic"], ".0%"),
        )
        for one in found["checkpoints"]
    ]
    roc = Plot("confidence", "On the spiking decision trials.", partial(figures.confidence, study))
    return [
        Heading("Each task"),
        Plot("accuracy", "Bars are the 95% intervals of Brian2.", partial(figures.accuracy, study)),
        *_task_tables(found["by_task"]),
        Text("A task without an error has no AUROC. The other theories and the untrained network have fewer trials."),
        Heading("Confidence"),
        Plot("difficulty", "Predicted confidence, and accuracy in Brian2.", partial(figures.difficulty, study)),
        *([roc] if 0 < found["confidence"]["n_errors"] < found["confidence"]["n_trials"] else []),
        *_published_r(found.get("published_r")),
        Heading("The three theories"),
        Text(
            f"All on the same first {settings['n_beside']} trials of each task, where Brian2 is right in "
            f"{shown(found['theories']['response']['brian2'], '.1%')}. The determinant is the published indicator."
        ),
        Table(("", "accuracy", "worst task", "AUROC", "within", "determinant", "ECE, hardest", "SD error"), theories),
        Plot(
            "covariance",
            f"The readout's SD over {settings['n_repeats']} spiking trials of one stimulus, for "
            f"{settings['n_repeated']} stimuli a task.",
            partial(figures.covariance, study),
        ),
        Heading("In training"),
        Text(
            f"Earlier checkpoints have {settings['n_earlier']} trials a task. An error is systematic if the network's "
            "usual answer is wrong too, which no covariance can show. Confidence is scored on the decision trials."
        ),
        Table(("updates", "moment network", "Brian2", "AUROC", "within", "ECE", "systematic errors"), checkpoints),
        Plot("growth", "Update 0 is the untrained network.", partial(figures.growth, study)),
    ]
