"""Predict and simulate each stimulus of a data set, a few stimuli at a time, on the sweep engine."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ....mnn.prediction import predict_quietly
from ....mnn.registry import theory_named
from ....sim.checks import Floats
from ....sim.errors import SimulationError
from ....sim.fast.simulator import Simulator
from ....sim.io.model_file import load_model, model_files
from ....sim.model import Model
from ...storage.json_form import plain
from ...sweeps.engine import Job, run_job
from ...sweeps.store import Store, digest
from ..settings import Settings
from .data import models_under

N_GROUPS = 8
"""The number of groups into which a stimulus's trials are split. The scatter between them gives the error bars."""
_STIMULI_A_POINT = 8
_MOST_WITHOUT_CLUSTER = 24
"""Up to this many stimuli are run without the sweep engine, since they finish before its workers would have started."""

Records = list[dict[str, Any]]


def records_of(model: Model, rate_hz: Floats, work: dict[str, Any], settings: Settings) -> Records:
    """Return one record of results for each stimulus. `work` holds the keyword arguments of `_records`."""
    if len(rate_hz) <= _MOST_WITHOUT_CLUSTER and settings.scheduler is None:
        rows = settings.progress.track("stimuli", range(len(rate_hz)), len(rate_hz))
        return [one for k in rows for one in _records(model, rate_hz[k : k + 1], k, settings.workers, **work)]
    _require_possible(model, rate_hz, work)
    files = model_files(model, "model.toml")
    name = f"model-{digest(files['model.toml'])}.toml"
    files[name] = files.pop("model.toml")
    firsts = range(0, len(rate_hz), _STIMULI_A_POINT)
    arguments = [{"model_file": name, "rate_hz": rate_hz[k : k + _STIMULI_A_POINT], "first": k, **work} for k in firsts]
    job = Job("stimuli", point, arguments, [{"first_stimulus": k} for k in firsts], files)
    outcomes, _ = run_job(job, Store(settings.folder), settings.workers, settings.scheduler, settings.progress)
    for first, outcome in zip(firsts, outcomes, strict=True):
        if outcome.error:
            raise SimulationError(f"among the stimuli from number {first} on: {outcome.error}")
    return [one for outcome in outcomes for one in outcome.values["stimuli"]]


def _require_possible(model: Model, rate_hz: Floats, work: dict[str, Any]) -> None:
    """Refuse, before the workers start, a model or options with which every point would fail."""
    (strongest,) = models_under(model, rate_hz[[rate_hz.sum(axis=1).argmax()]])
    theory_alone = {name: one for name, one in work.items() if name != "simulation"}
    _records(model, rate_hz[:1], 0, 1, **theory_alone)
    if (simulation := work.get("simulation")) is not None:
        Simulator(strongest.circuit, dt_ms=simulation["dt_ms"]).n_steps(work["read_ms"][-1])


_loaded = lru_cache(maxsize=1)(load_model)


def point(*, model_file: str, rate_hz: Floats, first: int, **work: Any) -> dict[str, Any]:
    return {"stimuli": _records(_loaded(model_file), rate_hz, first, 1, **work)}


def _records(
    model: Model,
    rate_hz: Floats,
    first: int,
    workers: int | None,
    *,
    read_ms: Sequence[float],
    stationary: dict[str, Any] | None = None,
    theories: Sequence[str] = (),
    simulation: dict[str, Any] | None = None,
) -> Records:
    """Return a record for each row of `rate_hz`, with the predictions and the simulation that are asked for.

    `first` is the index of the first row in the whole data set. Each of `theories` predicts a trial that starts at
    rest. `stationary` and `simulation` hold the options of `_stationary` and `_measured`.
    """
    records = []
    for k, one in enumerate(models_under(model, rate_hz), first):
        record = {theory: _expected(one, theory, read_ms) for theory in theories}
        if stationary is not None:
            record["stationary"] = _stationary(one, **stationary)
        if simulation is not None:
            record["measured"] = _measured(one, k, read_ms, workers, **simulation)
        records.append(plain(record))
    return records


def _stationary(model: Model, options: dict[str, Any], with_pairs: bool) -> dict[str, Any]:
    members = plain(predict_quietly(model, **options))
    return members if with_pairs else members | dict.fromkeys(("count_covariance", "correlation"))


def _by_population(model: Model, values: Floats) -> Floats:
    """The mean over each population, along the last axis."""
    return np.stack([values[..., part].mean(axis=-1) for part in model.population_slices.values()], axis=-1)


def _expected(model: Model, theory: str, read_ms: Sequence[float]) -> dict[str, Any]:
    """Predict a trial that starts at rest. The neurons' counts are kept only for the last read.

    Their variances are averaged over each population.
    """
    found = theory_named(theory).from_rest(model, read_ms)
    return found._asdict() | {
        "count_mean": found.count_mean[-1],
        "count_variance": _by_population(model, found.count_variance[-1]),
        "doubt_codes": [doubt.code for doubt in found.doubts],
    }


def _measured(
    model: Model,
    stimulus: int,
    read_ms: Sequence[float],
    workers: int | None,
    *,
    trials: int,
    seed: int,
    dt_ms: float | None,
) -> dict[str, Any]:
    """Simulate one stimulus, and return what the checks need from its trials.

    For each group of trials, these are the neurons' summed counts and each population's mean count variance, at the
    last read. For each trial, they are the readout and the total number of spikes at every read.
    """
    readout, readouts, totals = model.linear_readout, [], []
    sums, squares = np.zeros((2, N_GROUPS, model.n_neurons), np.int64)
    with Simulator(model.circuit, seed=seed, dt_ms=dt_ms, workers=workers, start_mv=(0, 0)) as simulator:
        ran = simulator.run(range(stimulus * trials, (stimulus + 1) * trials), read_ms[-1])
        for k, trial in enumerate(ran):
            counts = trial.spikes.counts_before(read_ms, np.inf).cumsum(axis=0)
            sums[k * N_GROUPS // trials] += counts[-1]
            squares[k * N_GROUPS // trials] += counts[-1] ** 2
            totals.append(counts.sum(axis=1))
            if readout is not None:
                readouts.append(counts @ readout.weights.T + np.outer(read_ms, readout.offset / model.window_ms))
    each = trials // N_GROUPS
    return {
        "summed_counts": sums,
        "count_variance": _by_population(model, (squares - sums**2 / each) / (each - 1)),
        "readouts": np.array(readouts) if readouts else None,
        "n_spikes": np.array(totals),
        "backend": simulator.backend,
    }
