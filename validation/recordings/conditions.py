"""Which of a protocol's conditions each recorded trial had."""

from typing import Any

from ...sim.errors import InputError
from .recording import RecordedTrial, Recording


def in_rounds(recording: Recording, n_conditions: int, notes: list[str]) -> list[RecordedTrial]:
    """Order the trials in rounds, each with one trial of every condition in order. Spare trials are left out."""
    if recording.trials[0].condition is None:
        by_condition = _in_turn(recording, n_conditions, notes)
    else:
        by_condition = _as_labelled(recording.trials, n_conditions, notes)
    if (n_rounds := min(map(len, by_condition))) < 2:
        raise InputError(
            f"the model's protocol needs at least two trials of each of its {n_conditions} condition(s), but there "
            f"are {len(recording.trials)} in all; give a column trial, or one file a trial with --as-trials"
        )
    if spare := len(recording.trials) - n_rounds * n_conditions:
        notes.append(f"The last {spare} trial(s) do not complete a round of the conditions, and are left out.")
    return [trials[k] for k in range(n_rounds) for trials in by_condition]


def _in_turn(recording: Recording, n_conditions: int, notes: list[str]) -> list[list[RecordedTrial]]:
    if n_conditions > 1:
        if recording.skips_trials:
            raise InputError(
                "the trials' numbers have gaps, but a protocol's conditions take turns; number them in turn, or give "
                "a column condition"
            )
        notes.append(f"The trials are taken to have conditions 0 to {n_conditions - 1} in turn.")
    return [recording.trials[k::n_conditions] for k in range(n_conditions)]


def _as_labelled(trials: list[RecordedTrial], n_conditions: int, notes: list[str]) -> list[list[RecordedTrial]]:
    """Sort the trials by their labels into one list for each of the protocol's conditions.

    Labels that count from 0 or from 1 give the order of the conditions. Any other labels must take turns in the trials.
    """
    labels: list[Any] = list(dict.fromkeys(trial.condition for trial in trials))
    listed = ", ".join(f"{label:g}" if isinstance(label, float) else f"{label!s:.20}" for label in labels[:8])
    if len(labels) != n_conditions:
        raise InputError(
            f"the trials have the conditions {listed}, but the model's protocol has {n_conditions}; if that column "
            "only parts the trials into blocks, call it block with --columns"
        )
    if set(labels) in (set(range(n_conditions)), set(range(1, n_conditions + 1))):
        labels.sort()
    elif all(trial.condition == labels[k % n_conditions] for k, trial in enumerate(trials)):
        notes.append(f"The conditions {listed} are taken as the protocol's 0 to {n_conditions - 1}.")
    else:
        raise InputError(
            f"nothing says which of the protocol's conditions are {listed}; number them from 0 to {n_conditions - 1}"
        )
    return [[trial for trial in trials if trial.condition == label] for label in labels]
