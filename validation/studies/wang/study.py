"""`study decision`: choices, reaction times, and a confidence that arises inside the network."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn import Density
from ....sim import Model
from ....sim.checks import Floats
from ....sim.decisions import COMMON_CHOICE, decision_statistics
from ...scoring.behaviour import behaviour_curves, mean_by
from ...scoring.discrimination import auroc2
from ...scoring.scales import quantile_bin
from ...scoring.weighting import Levels
from ...statistics.decisions import estimate_decision
from ...storage.study import Study
from ..intervals import over_trials
from ..settings import Settings
from .network import COHERENCES, wang_network
from .trials import BIN_MS, Trials, simulated, trials_in

_CONTROL_POTENTIATION = 1.6
_N_TIME_BINS = 6
_MANY = 1000
"""The baseline's populations are larger by this factor, which leaves only the noise of the stimulus."""


class Size(NamedTuple):
    """The numbers, for each coherence, of spiking trials, of the theory's paths, and of the paths of each rival."""

    trials: int
    paths: int
    rival_paths: int


def run(settings: Settings, size: Size | None = None) -> Study:
    size, model = size or (Size(400, 2048, 512) if settings.full else Size(100, 1024, 256)), wang_network()
    rivals = {
        "density": (model, size.paths),
        "infinite": (wang_network(sizes=(240 * _MANY, 1120 * _MANY, 400 * _MANY)), size.rival_paths),
        "control": (wang_network(potentiation=_CONTROL_POTENTIATION), size.rival_paths),
    }
    with settings.progress.predicting():
        sides = {name: sampled(*one, settings.seed) for name, one in rivals.items()}
    sides["measured"] = measured = simulated(model, size.trials, settings.seed, settings.workers, settings.progress)
    assert model.bound is not None
    return Study(
        name="decision",
        settings={"seed": settings.seed, "full": settings.full, **size._asdict()},
        findings={
            "coherences": np.array(COHERENCES),
            "errors": {name: errors_of(sides[name], measured, model) for name in rivals},
            "gap": {name: _of_gap(one) for name, one in sides.items()},
        },
        tables={"trials": _table(measured)},
        drawn={
            "predicted": decision_statistics(sides["density"].times_ms, model.bound),
            "measured": dict(estimate_decision(measured.times_ms, model.bound)),
            "curves": {name: _curves(sides[name]) for name in ("density", "measured")},
        },
    )


def sampled(model: Model, n_paths: int, seed: int) -> Trials:
    counts = Density(seed=seed, paths=n_paths).activity(replace(model, readout=None), BIN_MS).counts
    parts = (trials_in(part, model) for part in np.array_split(counts, 1 + len(counts) // 256))
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def errors_of(predicted: Trials, measured: Trials, model: Model) -> dict[str, Any]:
    """Return the largest errors of a prediction. All are relative, except that of the choice probabilities.

    They include the sampling noise of both the theory's paths and the spiking trials.
    """
    assert model.bound is not None
    theory, spikes = (decision_statistics(one.times_ms, model.bound) for one in (predicted, measured))
    is_common = spikes["probability"] >= COMMON_CHOICE

    def largest(first: Any, second: Any) -> float:
        return float(np.max(abs(np.nan_to_num(first) / second - 1), initial=0.0))

    def spontaneous_hz(trials: Trials) -> Floats:
        return trials.rates_hz[:, :, 0].mean(axis=(0, 1))

    def pool_sds(trials: Trials) -> Floats:
        return np.sqrt(trials.rates_hz[..., :2].var(axis=0).mean(axis=(0, 2)))

    return {
        "probability": float(abs(theory["probability"] - spikes["probability"]).max()),
        "mean_time": largest(theory["time_ms"][is_common], spikes["time_ms"][is_common]),
        "time_sd": largest(theory["time_sd_ms"][:, 0], spikes["time_sd_ms"][:, 0]),
        "spontaneous_rate": largest(spontaneous_hz(predicted), spontaneous_hz(measured)),
        "winning_rate": largest(
            predicted.winner_hz.mean() if predicted.winner_hz.size else 0, measured.winner_hz.mean()
        ),
        "pool_sd": largest(pool_sds(predicted), pool_sds(measured)),
    }


def _table(trials: Trials) -> dict[str, Floats]:
    """Return a table of the trials that were decided.

    Choosing pool A counts as correct. At coherence 0 that is arbitrary, and equivalent to tossing a coin.
    """
    is_decided = np.isfinite(trials.time_ms)
    return {
        "evidence": np.broadcast_to(COHERENCES, is_decided.shape)[is_decided],
        "correct": np.isfinite(trials.times_ms[is_decided, 0]).astype(np.int64),
        "rt_ms": trials.time_ms[is_decided],
        "confidence": trials.gap_hz[is_decided],
    }


def _of_gap(trials: Trials) -> dict[str, Any]:
    """Score the gap between the pools' rates as a confidence. The AUROCs leave out coherence 0.

    For `auroc2_within_coherence`, each coherence's mean gap is subtracted first, so that the confidence cannot draw on
    how easy the trial is.
    """
    evidence, correct, time_ms, gap_hz = _table(trials).values()
    if not (has_answer := evidence > 0).any():
        return {}
    coherences, place = np.unique(evidence, return_inverse=True)
    excess_hz = gap_hz - np.array([gap_hz[evidence == one].mean() for one in coherences])[place]
    return {
        "auroc2": over_trials(auroc2, correct[has_answer], gap_hz[has_answer]),
        "auroc2_within_coherence": over_trials(auroc2, correct[has_answer], excess_hz[has_answer]),
        "auroc2_of_speed": over_trials(auroc2, correct[has_answer], -time_ms[has_answer]),
        "correlation_with_evidence": over_trials(_correlation, gap_hz, evidence),
        "correlation_with_time": over_trials(_correlation, gap_hz, time_ms),
    }


def _correlation(first: Floats, second: Floats) -> Any:
    first, second = (one - one.mean(axis=-1, keepdims=True) for one in (first, second))
    return np.sum(first * second, axis=-1) / np.sqrt(np.sum(first**2, axis=-1) * np.sum(second**2, axis=-1) + 1e-300)


def _curves(trials: Trials) -> dict[str, Floats]:
    evidence, correct, time_ms, gap_hz = _table(trials).values()
    curves = behaviour_curves(correct, gap_hz, evidence)
    del curves["accuracy"]
    return curves | {"confidence_by_time": mean_by(Levels(quantile_bin(time_ms, _N_TIME_BINS)), time_ms, gap_hz, False)}
