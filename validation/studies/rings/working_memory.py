"""`study working-memory`: does a ring know how far its memory has drifted? Checked on spiking trials."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn.classic import in_time as classic_course
from ....mnn.numerics.threads import blas_threads_for, map_in_order
from ....mnn.response.in_time.langevin import Langevin
from ....mnn.results import angles
from ....mnn.rings import reservoir
from ....sim.checks import Floats
from ....sim.model import Model
from ...compare.sampling import Sampler
from ...progress import Progress
from ...scoring.continuous import error_uncertainty_r, r_ceiling
from ...statistics.bootstrap import bootstrap_difference
from ...storage.study import Study
from ..intervals import RESAMPLES, finding, over_trials
from ..rivals import against_rivals
from ..settings import Settings
from . import single_trial
from .level_point import TOLERANCE_RAD
from .training import CUE_MS, describe, with_cues

STRENGTHS = (0.15, 1.0)
SD_TOLERANCE, COVERAGE_RANGE = 0.10, (0.87, 0.93)
CONFIDENCES = ("classic_determinant", "classic_sd", "response_sd", *single_trial.MEANINGS)
PREDICTIONS = ("response", "half_std", "wrong_delay")
_WINDOW_MS = 50


class Size(NamedTuple):
    n_networks: int
    n_angles: int = 8
    trials: int = 384
    """The number of spiking trials for each angle and strength. `paths` is counted in the same way."""
    paths: int = 1024
    read_ms: tuple[int, ...] = (150, 250, 400, 600, 800, 1000)


class _Network(NamedTuple):
    rows: dict[str, Any]
    measured_sd: Floats
    """The angle's SD in rad, `[strength, read]`, pooled over cues. `predicted_sd` has `PREDICTIONS` as a first axis."""
    predicted_sd: Floats
    drawn: dict[str, Any]
    ring: dict[str, Any]


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or Size(n_networks=5 if settings.full else 2)
    seeds = range(settings.seed, settings.seed + size.n_networks)
    networks = [_one_network(seed, size, settings) for seed in seeds]
    rows = {name: np.concatenate([one.rows[name] for one in networks]) for name in networks[0].rows}
    measured, predicted = (
        np.array([one.measured_sd for one in networks]),
        np.array([one.predicted_sd for one in networks]),
    )
    cell = np.searchsorted(STRENGTHS, rows["strength"]) * len(size.read_ms) + np.searchsorted(
        size.read_ms, rows["read_ms"]
    )
    tests = {}
    for k, name in enumerate(PREDICTIONS):
        inside, errors = rows.pop(f"inside_{name}"), predicted[:, k] / measured - 1
        tests[name] = {
            "sd_rad": predicted[:, k],
            "largest_sd_error": abs(errors).max(),
            "sd_holds": abs(errors).max() <= SD_TOLERANCE,
            "coverage": over_trials(np.mean, inside),
            "coverage_holds": COVERAGE_RANGE[0] <= inside.mean() <= COVERAGE_RANGE[1],
            "coverage_by_condition": (np.bincount(cell, inside) / np.bincount(cell)).reshape(len(STRENGTHS), -1),
        }
    with settings.progress.stage("scoring the confidences"):
        confidences, conditions = _score(rows, cell)
        rivals = {"pooled": _beside_rivals(rows, None), "within": _beside_rivals(rows, cell)}
    return Study(
        name="working-memory",
        settings={"seed": settings.seed, "full": settings.full, "strengths": STRENGTHS, **size._asdict()},
        findings={
            "n_trials": len(cell),
            "rings": tuple(one.ring for one in networks),
            "measured_sd_rad": measured,
            "predictions": tests,
            "confidences": confidences,
            "rivals": rivals,
        },
        tables={"trials": rows, "conditions": conditions},
        drawn=networks[0].drawn,
    )


def _sample(
    model: Model, readout: Floats, n_paths: int, settings: Settings, label: str
) -> tuple[Floats, Floats, Floats]:
    """Return sampled readouts `[condition, read, 2, path]`, and the last condition's times in ms and rates in Hz."""
    langevin, n = Langevin(model.circuit), model.required_protocol().n_conditions
    runs = map_in_order(lambda condition: langevin.run(condition, readout, n_paths), n, model.n_neurons)
    paths, timeline = list(settings.progress.track(label, runs, n)), langevin.timeline
    shown = slice(timeline.first_coupled, None)
    return (
        np.array([one.outputs for one in paths]),
        timeline.edges_ms[1:][shown],
        1000 * paths[-1].spikes[shown] / timeline.step_ms,
    )


def _classic(model: Model, readout: Floats, settings: Settings) -> dict[str, Floats]:
    timeline, n = classic_course.timeline_of(model.circuit), model.required_protocol().n_conditions

    def follow(condition: int) -> dict[str, Floats]:
        spikes, covariance, _ = classic_course.follow(timeline, condition, correlated=True)
        return angles.indicators(timeline.in_read @ spikes @ readout.T, readout @ covariance @ readout.T)

    found = list(settings.progress.track("the classic theory", map_in_order(follow, n, model.n_neurons), n))
    return {
        "classic_determinant": np.array([one["determinant"] for one in found]),
        "classic_sd": np.sqrt([one["along_ring"] for one in found]),
    }


def _one_network(seed: int, size: Size, settings: Settings) -> _Network:
    settings = replace(settings, progress=settings.progress.under(f"network {seed}"))
    ring = reservoir.train(reservoir.RECIPES["holding"], seed)
    cue = np.tile((np.arange(size.n_angles) + 0.5) * 2 * np.pi / size.n_angles, len(STRENGTHS))
    strength = np.repeat(STRENGTHS, size.n_angles)
    model = with_cues(ring, cue, strength, size.read_ms)
    with blas_threads_for(model.n_neurons):
        sampled, course_ms, course_rate_hz = _sample(model, ring.readout, size.paths, settings, "the response theory")
        quiet = replace(model, input=replace(model.input, std=model.input.std / 2))
        control = _sample(quiet, ring.readout, size.paths // 8, settings, "its negative control")[0]
        by_condition = _classic(model, ring.readout, settings)
        langevin = Langevin(model.circuit)
        noise_free = np.array([langevin.run(k, ring.readout).outputs[..., 0] for k in range(len(cue))])
    by_condition["mean_length"] = np.linalg.norm(noise_free, axis=-1)
    response, half_std = (angles.spread_of_samples(angles.angle_of(one)) for one in (sampled, control))
    spreads = response, half_std, angles.AngleSpread(*(part[:, ::-1] for part in response))
    by_condition["response_sd"] = response.sd

    # The spikes are counted in every window, since single-trial confidences look back.
    every = with_cues(ring, cue, strength, np.arange(_WINDOW_MS, size.read_ms[-1] + 1, _WINDOW_MS))
    seconds = size.trials * len(cue) * size.read_ms[-1] / 1000
    (interim,) = Sampler(every, seed=seed, duration_s=seconds, workers=settings.workers).run(settings.progress)
    ends = np.array(size.read_ms) // _WINDOW_MS
    readouts = (interim.counts[:, :, ends - 1] @ ring.readout.T).transpose(1, 2, 3, 0)
    remembered = angles.angle_of(readouts)

    # In the table each trial is read once, so that its rows are independent.
    parts = []
    for condition, read in np.ndindex(remembered.shape[:2]):
        trial = np.arange(read, len(interim.counts), len(ends))
        angle, counts = remembered[condition, read, trial], interim.counts[trial, condition, : ends[read]]
        constants = {
            "network": seed,
            "strength": strength[condition],
            "read_ms": size.read_ms[read],
            "cue_rad": cue[condition],
        }
        constants |= {name: values[condition, read] for name, values in by_condition.items()}
        part = {name: np.full(len(trial), value) for name, value in constants.items()}
        part |= {"response_rad": angle % (2 * np.pi), "error": angles.wrap(angle - cue[condition])}
        part |= single_trial.uncertainties(counts, ring.readout, int(CUE_MS) // _WINDOW_MS)
        for name, spread in zip(PREDICTIONS, spreads, strict=True):
            part[f"inside_{name}"] = angles.inside(angle, spread.interval[condition, read])
        parts.append(part)

    def pooled(sd: Floats) -> Floats:
        return np.sqrt(np.mean(sd.reshape(len(STRENGTHS), size.n_angles, -1) ** 2, axis=1))

    last = with_cues(ring, cue[-1:], strength[-1], size.read_ms)
    centred = sampled - sampled.mean(axis=-1, keepdims=True)
    return _Network(
        rows={name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        measured_sd=pooled(angles.spread_of_samples(remembered).sd),
        predicted_sd=np.array([pooled(spread.sd) for spread in spreads]),
        drawn={
            "raster": next(Sampler(last, seed=seed, duration_s=size.read_ms[-1] / 500).run(Progress(False))).raster,
            "course_ms": course_ms,
            "course_rate_hz": course_rate_hz.astype(np.float32),
            "readouts": readouts[..., :60] / _WINDOW_MS,
            "readout_mean": sampled.mean(axis=-1) / _WINDOW_MS,
            "readout_covariance": centred @ np.swapaxes(centred, -1, -2) / (size.paths - 1) / _WINDOW_MS**2,
        },
        ring={"seed": seed, **describe(ring, "holding")},
    )


def _beside_rivals(rows: dict[str, Any], strata: Any) -> dict[str, Any]:
    """Compare the type-2 AUROC of the predicted SD with those of two rivals that need no covariance.

    `mean_alone` knows the noise-free readout and the time. `own_readout` knows the trial's own readout, and may look
    back over the trial.
    """
    length, time = rows["mean_length"], rows["read_ms"]
    rivals = {
        "mean_alone": {"length": length, "time": -time, "length over the root of time": length / np.sqrt(time)},
        "own_readout": {"length": -rows["spike_amplitude"], "wander": -rows["spike_wander"]},
    }
    return against_rivals(abs(rows["error"]) < TOLERANCE_RAD, -rows["response_sd"], rivals, strata=strata)


def _standardised(values: Floats, cell: Any) -> Floats:
    n = np.bincount(cell)
    centred = values - (np.bincount(cell, values) / n)[cell]
    return centred / np.maximum(np.sqrt(np.bincount(cell, centred**2) / n)[cell], 1e-300)


def _within_r(error: Floats, uncertainty: Floats, cell: Any) -> float:
    """Return the correlation of |error| with uncertainty within each condition, averaged over the conditions.

    `cell` is each trial's condition, which it keeps when the trials are resampled.
    """
    cell = cell.astype(int)
    return float(np.mean(_standardised(abs(error), cell) * _standardised(uncertainty, cell)))


def _score(rows: dict[str, Any], cell: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Correlate each uncertainty with |error|, and return the overall scores and a table of them by condition.

    The baseline sees only a trial's condition. Its uncertainty is the mean |error| of that condition in the other half
    of the trials.
    """
    error, half = rows["error"], np.arange(len(cell)) % 2
    means = np.bincount(2 * cell + half, abs(error)) / np.bincount(2 * cell + half)
    baseline = means[2 * cell + 1 - half]
    scores = {"baseline": {"r": over_trials(error_uncertainty_r, error, baseline), "ceiling": r_ceiling(baseline)}}
    conditions = []
    for name in CONFIDENCES:
        doubt, ceilings = rows[name], []
        for chosen in (cell == k for k in range(cell.max() + 1)):
            r = over_trials(error_uncertainty_r, error[chosen], doubt[chosen])
            ceilings.append(r_ceiling(doubt[chosen]))
            conditions.append(
                (name, rows["strength"][chosen][0], rows["read_ms"][chosen][0], r["value"], *r["ci"], ceilings[-1])
            )
        gain = bootstrap_difference(error_uncertainty_r, (error, doubt), (error, baseline), resamples=RESAMPLES)
        scores[name] = {
            "r": over_trials(error_uncertainty_r, error, doubt),
            "ceiling": r_ceiling(doubt),
            "over_baseline": finding(gain),
            "within_r": over_trials(_within_r, error, doubt, cell),
            "within_ceiling": np.mean(ceilings),
        }
    names = ("confidence", "strength", "read_ms", "r", "r_low", "r_high", "ceiling")
    return scores, dict(zip(names, map(np.array, zip(*conditions, strict=True)), strict=True))
