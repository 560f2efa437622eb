"""`predict`, `simulate` and `validate` for a set of stimuli."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ....mnn.registry import theory_for
from ....sim import checks
from ....sim.errors import InputError
from ....sim.fast.simulator import NO_COMPILER
from ....sim.model import Model
from ...compare.tolerances import Tolerances
from ...progress import Progress
from ...storage.study import Study
from ..settings import Settings
from . import comparison, confidence, data
from .checks import Tallied, accuracy_interval
from .data_set import DataSet
from .tallies import BASELINE, Expected, Measured, covariance_of, stacked

_MOST_PAIRS = 2_000_000
_MOST_DOUBTS = 3
_SAME_FOR_ALL = ("theory", "recurrent_noise")


def running_settings(
    workers: int | None = None,
    scheduler: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Settings:
    return Settings(
        seed=0,
        full=False,
        workers=None if workers is None else checks.whole_number("workers", workers, 1),
        progress=Progress(progress),
        scheduler=scheduler,
        folder=None if folder is None else Path(folder),
    )


def require_single_neurons(model: Model, theory: str) -> None:
    if theory_for(model, theory).is_of_populations(model):
        raise InputError(f"a data set needs a theory of single neurons, and {theory} is one of populations")


def predict_stimuli(
    model: Model,
    stimuli: Any,
    labels: Any = None,
    *,
    read_ms: Sequence[float] | None = None,
    theory: str = "response",
    recurrent_noise: str | None = None,
    start_rate_hz: float | None = None,
    exact: bool = False,
    **running: Any,
) -> Study:
    """Predict a model's stationary statistics under each stimulus of a data set.

    The findings have the keys of a prediction's JSON, with the stimuli on a leading axis. With `labels` or `read_ms`,
    they also describe a trial that starts at rest, under `from_rest` and `accuracy_predicted`.

    Args:
        model: A network with sources and a readout.
        stimuli: `[stimulus, train]` in Hz, as an array or a file's path.
        labels: For each stimulus the readout row that should win, from 0, as an array or a file's path.
        read_ms: The times up to which spikes are counted. By default the window, and a half, a fifth and a tenth of it.
        theory: `response`, `classic` or `variance`.
        recurrent_noise: The rule for the network's own noise, as in `predict`.
        start_rate_hz: The rate from which the fixed point is sought, as in `predict`.
        exact: Whether `response` inverts at every frequency, as in `predict`.
        **running: `workers`, `scheduler`, `folder` and `progress`, as in `run_study`.

    Returns:
        A study, with the predictions in its `findings`.
    """
    given, settings = DataSet.checked(model, stimuli, labels, read_ms), running_settings(**running)
    require_single_neurons(model, theory)
    if from_rest := labels is not None or read_ms is not None:
        given.require_rest()
        if recurrent_noise or start_rate_hz or model.start_rate_hz or exact:
            raise InputError("recurrent_noise, start_rate_hz and exact do not apply to trials that start at rest")
    with_pairs = len(given.rate_hz) * len(model.covariance_neurons) ** 2 <= _MOST_PAIRS
    options = {"theory": theory, "recurrent_noise": recurrent_noise, "start_rate_hz": start_rate_hz, "exact": exact}
    stationary = {"options": options, "with_pairs": with_pairs}
    records = given.records(settings, stationary=stationary, theories=[theory] * from_rest)
    first, notes = records[0]["stationary"], data.notes_on_unit(given.rate_hz)
    findings = stacked([one["stationary"] for one in records]) | {key: first[key] for key in _SAME_FOR_ALL}
    findings |= given.members() | {"read_ms": None, "accuracy_predicted": None, "from_rest": None}
    if from_rest:
        expected = Expected.of(records, theory)
        findings |= {"read_ms": np.array(given.read_ms), "from_rest": _readout_of(expected)}
        findings["accuracy_predicted"] = None if given.labels is None else expected.accuracy(given.labels)
    if not with_pairs:
        notes.append(f"Covariances and correlations are left out: there would be more than {_MOST_PAIRS:,} of each.")
    findings["notes"] = (*notes, *common_doubts([one["stationary"] for one in records]))
    return Study(name="stimuli-predicted", settings={"theory": theory}, findings=findings)


def _readout_of(expected: Expected) -> dict[str, Any]:
    return {key: getattr(expected, key) for key in ("readout_mean", "readout_covariance", "choice_probability")}


def common_doubts(predictions: Sequence[dict[str, Any]]) -> list[str]:
    """Return a note on each of the commonest kinds of doubt, quoting the first stimulus that has it."""
    counts, first = Counter[str](), dict[str, str]()
    for k, one in enumerate(predictions):
        counts.update(set(one["doubt_codes"]))
        for code, doubt in zip(one["doubt_codes"], one["doubts"], strict=True):
            first.setdefault(code, f"such as number {k}: {doubt}")
    commonest = sorted(first, key=lambda code: -counts[code])[:_MOST_DOUBTS]
    return [f"For {counts[code]:,} of {len(predictions):,} stimuli, {first[code]}" for code in commonest]


def simulate_stimuli(
    model: Model,
    stimuli: Any,
    labels: Any = None,
    *,
    read_ms: Sequence[float] | None = None,
    trials: int | None = None,
    seed: int = 0,
    dt_ms: float | None = None,
    **running: Any,
) -> Study:
    """Simulate a model under each stimulus of a data set, as `validate_stimuli` does, but without a theory.

    The rates and the readout's moments come from the spikes up to the last read.

    Args:
        model: A network with sources and a readout.
        stimuli: `[stimulus, train]` in Hz, as an array or a file's path.
        labels: For each stimulus the readout row that should win, from 0, as an array or a file's path.
        read_ms: The times up to which spikes are counted. By default the window, and a half, a fifth and a tenth of it.
        trials: The number of trials of each stimulus.
        seed: The seed of the noise.
        dt_ms: The time step.
        **running: `workers`, `scheduler`, `folder` and `progress`, as in `run_study`.

    Returns:
        A study, whose table `trials` has a row for each trial and read.
    """
    given, settings = DataSet.checked(model, stimuli, labels, read_ms), running_settings(**running)
    simulation = given.simulation(trials, seed, dt_ms)
    measured = Measured(given.records(settings, simulation=simulation), simulation["trials"], seed)
    findings = given.members() | _measured_members(given, measured)
    findings["rate_hz"] = given.rates_of(measured.count_by_group.mean(axis=0))
    if measured.readouts is not None:
        last = measured.readouts[:, :, -1]
        findings |= {"readout_mean": last.mean(axis=1), "readout_covariance": covariance_of(last)}
    return Study(name="stimuli-measured", settings=simulation, findings=findings, tables=_tables(given, None, measured))


def _measured_members(given: DataSet, measured: Measured) -> dict[str, Any]:
    notes = (*data.notes_on_unit(given.rate_hz), *[NO_COMPILER] * (measured.backend == "numpy"))
    if given.labels is None:
        return {"accuracy_measured": None, "accuracy_measured_ci": None, "notes": notes}
    correct = measured.correct(given.labels)
    accuracy, interval = correct.mean(axis=(0, 1)), accuracy_interval(correct)
    return {"accuracy_measured": accuracy, "accuracy_measured_ci": interval, "notes": notes}


def _tables(given: DataSet, expected: Expected | None, measured: Measured) -> dict[str, Any]:
    if not given.has_choices:
        return {}
    return {"trials": confidence.trial_table(given.read_ms, expected, measured, given.labels)}


def validate_stimuli(
    model: Model,
    stimuli: Any,
    labels: Any = None,
    *,
    read_ms: Sequence[float] | None = None,
    theory: str = "response",
    trials: int | None = None,
    seed: int = 0,
    dt_ms: float | None = None,
    tolerances: Tolerances | None = None,
    **running: Any,
) -> Study:
    """Check a theory against spikes on a data set. Each trial starts at rest.

    Args:
        model: A network with sources and a readout.
        stimuli: `[stimulus, train]` in Hz, as an array or a file's path.
        labels: For each stimulus the readout row that should win, from 0, as an array or a file's path.
        read_ms: The times up to which spikes are counted. By default the window, and a half, a fifth and a tenth of it.
        theory: `response`, `classic` or `variance`.
        trials: The number of trials of each stimulus, rounded up to a multiple of 8. By default it is 32, or 3,200 in
            all if that is more.
        seed: The seed of the noise.
        dt_ms: The time step. By default it is chosen from the model.
        tolerances: How far the prediction may be from the spikes.
        **running: `workers`, `scheduler`, `folder` and `progress`, as in `run_study`.

    Returns:
        A study, with the `verdict` and the accuracy at each read among its `findings`.
    """
    given, settings = DataSet.checked(model, stimuli, labels, read_ms), running_settings(**running)
    require_single_neurons(model, theory)
    simulation, tolerances = given.simulation(trials, seed, dt_ms), tolerances or Tolerances()
    records = given.records(settings, theories=list(dict.fromkeys([theory, BASELINE])), simulation=simulation)
    expected, classic = Expected.of(records, theory), Expected.of(records, BASELINE)
    measured = Measured(records, simulation["trials"], seed)
    tallied = Tallied(model, measured, given.labels, simulation["trials"])
    with settings.progress.stage("comparing"):
        findings = given.members() | _measured_members(given, measured)
        findings |= comparison.verdicts(tallied, expected, classic, tolerances)
        findings |= comparison.by_read(given, tallied, expected, tolerances)
        findings["classic"] = comparison.by_read(given, tallied, classic, tolerances)
        findings["confidence"] = None
        if given.labels is not None:
            reads = range(len(given.read_ms))
            findings["confidence"] = tuple(confidence.scores_at(k, expected, measured, given.labels) for k in reads)
    findings["notes"] += (*common_doubts([one[theory] for one in records]),)
    findings |= {"theory": theory, "n_trusted": sum(not one for one in expected.doubts)}
    return Study(
        name="stimuli-validated",
        settings=simulation | {"tolerances": asdict(tolerances)},
        findings=findings,
        tables=_tables(given, expected, measured),
        drawn=comparison.drawn(given, expected, measured),
    )
