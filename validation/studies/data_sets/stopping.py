"""`stop-early`: a classifier's trial ends as soon as its winner leads clearly, at a threshold from the theory alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn.results.confidence import matrix_root, wins
from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ....sim.fast.simulator import NO_COMPILER
from ....sim.model import Model, require_model
from ...statistics.estimators import mean_of, ratio
from ...storage.study import Study
from . import data
from .data_set import DataSet
from .study import common_doubts, require_single_neurons, running_settings
from .tallies import Expected, Measured

_READS = np.geomspace(0.05, 1, 20)
"""The default times at which a trial may stop, as fractions of the model's window."""
_FEWEST_STIMULI = 8
_MOST_PATHS, _MOST_DRAWN_VALUES = 512, 20_000_000
_N_THRESHOLDS = 60


class _Trials(NamedTuple):
    """The state of each trial at each read. Both fields are `[stimulus, trial, read]`."""

    lead: Floats
    """The lead of the largest row over the second."""
    correct: Floats
    """1 if the correct row is the largest and 0 if it is not. Rows that tie share the 1 equally."""

    @classmethod
    def of(cls, readouts: Floats, labels: Indices) -> "_Trials":
        second, first = np.moveaxis(np.partition(readouts, -2, axis=-1)[..., -2:], -1, 0)
        return cls(first - second, np.take_along_axis(wins(readouts), labels[:, None, None, None], -1)[..., 0])

    def stops(self, threshold: float) -> Indices:
        """Return the first read at which the lead reaches the threshold, or else the last, as `[stimulus, trial]`."""
        reached = self.lead >= threshold
        return np.where(reached.any(axis=-1), reached.argmax(axis=-1), reached.shape[-1] - 1)


def _at(values: Floats, stops: Indices) -> Floats:
    return np.take_along_axis(values, stops[..., None], -1)[..., 0]


def _drawn_trials(expected: Expected, labels: Indices) -> _Trials:
    """Sample Gaussian paths of the readout, with the predicted moments at each read and independent increments."""
    mean, rng = expected.readout_mean, np.random.default_rng(0)
    roots = matrix_root(np.diff(expected.readout_covariance, axis=1, prepend=0))
    n_paths = int(np.clip(_MOST_DRAWN_VALUES // mean.size, 2, _MOST_PATHS))
    steps = rng.standard_normal((*mean.shape[:2], n_paths, mean.shape[2])) @ roots
    return _Trials.of(mean[:, None] + steps.cumsum(axis=1).swapaxes(1, 2), labels)


def stop_early(
    model: Model,
    stimuli: Floats,
    labels: Indices | None,
    *,
    loss: float = 0.004,
    read_ms: Sequence[float] | None = None,
    theory: str = "response",
    trials: int | None = None,
    seed: int = 0,
    dt_ms: float | None = None,
    **running: Any,
) -> Study:
    """Choose the lead at which a classifier's trial may stop, and check it on spikes.

    The theory chooses the threshold on a random half of the stimuli. The other half is held out, and simulated.

    Args:
        model: A network with sources and a readout.
        stimuli: `[stimulus, train]` in Hz, as an array or a file's path. The network should not have learnt them.
        labels: For each stimulus the readout row that should win, from 0, as an array or a file's path.
        loss: The accuracy that may be lost, as a share of the trials.
        read_ms: The times at which a trial may stop. By default there are 20, up to the model's window.
        theory: `response`, `classic` or `variance`.
        trials: The number of trials of each held-out stimulus. By default 32, or 3,200 in all if that is more.
        seed: The seed of the split into halves, and of the noise.
        dt_ms: The time step.
        **running: `workers`, `scheduler`, `folder` and `progress`, as in `run_study`.

    Returns:
        A study, with the `threshold` and its effect on the accuracy and the number of spikes among its `findings`.
    """
    require_model(model)
    reads = (model.window_ms * _READS).tolist() if read_ms is None else read_ms
    given, settings = DataSet.checked(model, stimuli, labels, reads), running_settings(**running)
    require_single_neurons(model, theory)
    if given.labels is None or len(given.labels) < _FEWEST_STIMULI:
        raise InputError(f"stopping early needs labels, and {_FEWEST_STIMULI} or more stimuli, since half are held out")
    loss, seed = checks.share("loss", loss), checks.whole_number("seed", seed, 0)
    choosing, held_out = np.array_split(np.random.default_rng(seed).permutation(len(given.labels)), 2)
    tested, held_labels = replace(given, rate_hz=given.rate_hz[held_out]), given.labels[held_out]
    simulation = tested.simulation(trials, seed, dt_ms)

    chosen_on = replace(given, rate_hz=given.rate_hz[choosing]).records(settings, theories=[theory])
    thresholds, threshold = _choose(_drawn_trials(Expected.of(chosen_on, theory), given.labels[choosing]), loss)
    records = tested.records(settings, theories=[theory], simulation=simulation)
    measured = Measured(records, simulation["trials"], seed)
    drawn, spiking = (
        _drawn_trials(Expected.of(records, theory), held_labels),
        _Trials.of(measured.readouts, held_labels),
    )

    times_ms, stops = np.array(given.read_ms), drawn.stops(threshold)
    accuracy, full_accuracy = _at(drawn.correct, stops).mean(), drawn.correct[..., -1].mean()
    notes = (*data.notes_on_unit(given.rate_hz), *[NO_COMPILER] * (measured.backend == "numpy"))
    findings = given.members() | {
        "theory": theory,
        "n_held_out": len(held_out),
        "threshold": threshold,
        "forecast": {"accuracy": accuracy, "loss": full_accuracy - accuracy, "time_ms": times_ms[stops].mean()},
        **_on_spikes(spiking, measured.n_spikes, times_ms, threshold, seed),
        "notes": (*notes, *common_doubts([one[theory] for one in records])),
    }
    curves = {
        "predicted": _by_threshold(drawn, np.broadcast_to(times_ms, drawn.lead.shape), thresholds),
        "measured": _by_threshold(spiking, np.broadcast_to(times_ms, spiking.lead.shape), thresholds),
        "by_spikes": _by_threshold(spiking, measured.n_spikes, thresholds),
        "fixed": np.column_stack([one.mean(axis=(0, 1)) for one in (measured.n_spikes, spiking.correct)]),
    }
    return Study(name="stopping", settings=simulation | {"loss": loss}, findings=findings, drawn=curves)


def _choose(drawn: _Trials, loss: float) -> tuple[Floats, float]:
    """Return a grid of thresholds for the figure, and the chosen threshold.

    The chosen one is the lowest at and above which no threshold loses more than `loss` of the accuracy. It is infinite
    if even the highest loses more.
    """
    last = max(float(np.median(drawn.lead[..., -1])), 1e-12)
    thresholds = np.geomspace(last / 100, 2 * last, _N_THRESHOLDS)
    losses = drawn.correct[..., -1].mean() - _by_threshold(drawn, drawn.lead, thresholds)[:, 1]
    too_low = np.flatnonzero(losses > loss)
    return thresholds, float(np.append(thresholds, np.inf)[too_low.max(initial=-1) + 1])


def _by_threshold(trials: _Trials, cost: Floats, thresholds: Floats) -> Floats:
    """Return a row for each threshold, with the mean of `cost[stimulus, trial, read]` at the stop and the accuracy."""
    every = map(trials.stops, thresholds)
    return np.array([(_at(cost, stops).mean(), _at(trials.correct, stops).mean()) for stops in every])


def _on_spikes(spiking: _Trials, n_spikes: Floats, times_ms: Floats, threshold: float, seed: int) -> dict[str, Any]:
    """Score stopping early on the spiking trials, beside the whole trial, a fixed time and a control.

    The control stops each trial at the stopping time of another. The intervals are over stimuli.
    """

    def finding(values: Floats) -> dict[str, Any]:
        value, _, interval = mean_of(values.mean(axis=1))
        return {"value": value, "ci": tuple(interval)}

    def stopping_at(stops: Indices) -> dict[str, Any]:
        correct, spent = _at(spiking.correct, stops), _at(n_spikes, stops)
        saving = ratio(n_spikes[..., -1].mean(axis=1), spent.mean(axis=1))
        values = {"accuracy": correct, "loss": spiking.correct[..., -1] - correct, "time_ms": times_ms[stops]}
        found = {name: finding(one) for name, one in (values | {"n_spikes": spent}).items()}
        return found | {"times_fewer_spikes": {"value": saving.value, "ci": tuple(saving.ci)}}

    stops, by_time = spiking.stops(threshold), np.maximum.accumulate(spiking.correct.mean(axis=(0, 1)))
    early = stopping_at(stops)
    # The fixed time is interpolated between two reads, where the accuracy first reaches that of stopping early.
    rising = np.flatnonzero(np.diff(by_time, prepend=-1) > 0)
    time_ms = np.interp(early["accuracy"]["value"], by_time[rising], times_ms[rising], right=np.nan)
    return {
        "early": early,
        "whole_trial": stopping_at(np.full_like(stops, len(times_ms) - 1)),
        "fixed_time": {"time_ms": time_ms, "n_spikes": np.interp(time_ms, times_ms, n_spikes.mean(axis=(0, 1)))},
        "control": stopping_at(np.random.default_rng(seed).permutation(stops.ravel()).reshape(stops.shape)),
    }
