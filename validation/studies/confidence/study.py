"""`study confidence`: every forecast about single trials, checked on spikes."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ....mnn import Classic, predict
from ....sim import Model
from ....sim.checks import Floats
from ....sim.decisions import COMMON_CHOICE
from ...compare.decision_checks import ks_distances
from ...compare.measurement import simulate
from ...storage.study import Study
from ..classifiers.training import train_classifier
from ..data_sets.stopping import stop_early
from ..decoding.decode import decode
from ..settings import Settings
from . import networks

_EVIDENCE = np.array([0.0, 0.025, 0.05, 0.1])
"""The first pool's mean input minus the second's in the circuits with a bound, in mV/ms."""
_CLASSIFIER: dict[str, Any] = {"hidden": [256], "tau_ms": 0.0, "penalty": 0.002}
"""The options of the classifier that is stopped early.

One layer with strong, instantaneous synapses answers soonest. It was chosen by the theory's forecast, at seed 5.
"""
_NO_TORCH = 'Stopping early is left out: its classifier of digits needs pip install ".[train]".'


class Size(NamedTuple):
    decoded_trials: int
    """The number of trials of each code, summed over its stimuli."""
    racing_trials: int
    """The number of trials in each condition of a circuit with a bound."""
    n_digits: int
    """The number of held-out digits for stopping early. With 0, that part of the study is left out."""


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or (Size(64_000, 24_000, 400) if settings.full else Size(24_000, 6000, 400))
    seed, running = settings.seed, dict[str, Any](workers=settings.workers, progress=settings.progress.shown)
    codes = {name: make(seed) for name, make in networks.CODES.items()}
    codes["decision network"] = networks.read_at_fixed_time(seed)
    decoded = {}
    for name, (model, stimuli, labels, evidence) in codes.items():
        settings.progress.say(f"the observer: {name}")
        trials = size.decoded_trials // len(labels)
        decoded[name] = decode(model, stimuli, labels, evidence=evidence, trials=trials, seed=seed, **running)
    circuits = {
        "integrator": networks.integrator(_EVIDENCE, seed=seed),
        "attractor race": networks.attractor_race(_EVIDENCE),
    }
    bounds = {name: _at_bound(name, model, size.racing_trials, settings) for name, model in circuits.items()}
    stopping = _stopping(settings, size) if size.n_digits and find_spec("torch") and find_spec("sklearn") else None
    return Study(
        name="confidence",
        settings={"seed": seed, "full": settings.full, **size._asdict()},
        findings={
            "observers": {name: one.findings for name, one in decoded.items()},
            "bounds": {name: findings for name, (findings, _) in bounds.items()},
            "stopping": None if stopping is None else stopping.findings | {"settings": stopping.settings},
            "notes": (_NO_TORCH,) * (stopping is None and size.n_digits > 0),
        },
        drawn={
            "observers": {name: one.drawn for name, one in decoded.items()},
            "bounds": {name: curves for name, (_, curves) in bounds.items()},
            "stopping": None if stopping is None else stopping.drawn,
            "evidence": _EVIDENCE,
        },
    )


def _at_bound(name: str, model: Model, trials: int, settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Compare three predictions of a circuit's decisions with spikes, and return their errors and curves to plot.

    Beside `response` there is a baseline, `classic`, which has a single diffusion constant. The negative control is
    `response` with a bound that is 25% too high.
    """
    readout, protocol = model.readout, model.required_protocol()
    assert readout is not None
    higher = {key: 1.25 * level for key in ("bound", "bound_hz") if (level := getattr(readout, key))}
    settings.progress.say(f"decisions at a bound: {name}")
    with settings.progress.predicting():
        predictions = {
            "response": predict(model, "response"),
            "classic": predict(model, Classic()),
            "control": predict(replace(model, readout=replace(readout, **higher)), "response"),
        }
    seconds = trials * protocol.n_conditions * protocol.read_ms[-1] / 1000
    measured = simulate(
        model, seed=settings.seed, duration_s=seconds, workers=settings.workers, progress=settings.progress.shown
    ).decision
    found = {
        key: errors_at_bound(one.decision, measured) | {"trusted": one.trusted} for key, one in predictions.items()
    }
    return found, {"predicted": dict(predictions["response"].decision), "measured": dict(measured)}


def errors_at_bound(predicted: dict[str, Floats], measured: dict[str, Floats]) -> dict[str, Any]:
    """Return the largest errors, over the conditions, of the choice probabilities and the reaction times.

    The error of the mean time is relative, and leaves out rare choices. All include the sampling noise of the spikes.
    """
    common = measured["probability"] >= COMMON_CHOICE
    return {
        "probability": max(abs(predicted[key] - measured[key]).max() for key in ("probability", "undecided")),
        "mean_time": abs(predicted["time_ms"][common] / measured["time_ms"][common] - 1).max(),
        "ks_distance": ks_distances(predicted, measured).max(),
    }


def _stopping(settings: Settings, size: Size) -> Study:
    """Train a classifier of digits, and run `stop_early` on digits that were held out from its training."""
    shown = settings.progress.shown
    settings.progress.say("stopping early: a classifier of digits")
    trained = train_classifier(seed=settings.seed, progress=shown, **_CLASSIFIER)
    assert trained.model is not None
    stimuli = np.column_stack(list(trained.tables["held-out-stimuli"].values()))[: size.n_digits]
    labels = trained.tables["held-out-labels"]["label"][: size.n_digits]
    running: dict[str, Any] = {"workers": settings.workers, "folder": settings.folder, "progress": shown}
    return stop_early(trained.model, stimuli, labels, trials=32, seed=settings.seed, **running)
