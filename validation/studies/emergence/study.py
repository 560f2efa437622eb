"""`study emergence`: the metacognition of the decision network against its size and its counting window."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....sim import checks
from ....sim.checks import Floats
from ....sim.errors import SimulationError
from ...compare.sampling import Sampler
from ...compare.windows import in_longer_windows
from ...progress import Progress
from ...scoring.discrimination import auroc2, ties
from ...storage.study import Study
from .. import decision
from ..intervals import over_seeds
from ..points import outcomes_of
from ..settings import Settings
from .change_point import compare_shapes

STIMULI = (0.02, 0.05, 0.1)
CRITERION = 0.65
"""The thresholded measure is 1 for a network whose type-2 AUROC reaches this value, and 0 otherwise."""
_STEP_MS = 10
_SCORES = ("accuracy", "auroc2", "shuffled_auroc2", "mean_alone_auroc2", "own_readout_auroc2", "ties")


class Size(NamedTuple):
    n_seeds: int
    duration_s: float
    """The simulated time for each stimulus, and again for its opposite."""
    pool_sizes: tuple[int, ...] = (4, 6, 10, 16, 26, 40, 64)
    windows_ms: tuple[int, ...] = (10, 20, 40, 80, 160, 320, 640)
    usual_pool: int = 16
    usual_window_ms: int = 160


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or (Size(10, 512) if settings.full else Size(5, 102.4))
    seeds = range(settings.seed, settings.seed + size.n_seeds)
    common = {"window_ms": size.windows_ms, "duration_s": size.duration_s}
    points = [{"seed": seed, "pool_size": pool, **common} for pool in size.pool_sizes for seed in seeds]
    outcomes = outcomes_of("emergence", point, points, settings)
    for one, outcome in zip(points, outcomes, strict=True):
        if outcome.error is not None:
            raise SimulationError(f"the network with pools of {one['pool_size']}, seed {one['seed']}: {outcome.error}")
    scores = np.array([list(outcome.values.values()) for outcome in outcomes])
    scores = scores.reshape(len(size.pool_sizes), size.n_seeds, len(size.windows_ms), -1)
    n_neurons = np.array([len(decision.stimulus_pattern(pool)) for pool in size.pool_sizes])
    grid = np.meshgrid(n_neurons, seeds, size.windows_ms, indexing="ij")
    names = ("n_neurons", "seed", "window_ms", *_SCORES)
    return Study(
        name="emergence",
        settings={
            "seed": settings.seed,
            "full": settings.full,
            "stimuli": STIMULI,
            "criterion": CRITERION,
            **size._asdict(),
        },
        findings={
            "n_neurons": _along(n_neurons, scores[:, :, size.windows_ms.index(size.usual_window_ms)]),
            "window_ms": _along(
                np.array(size.windows_ms), scores[size.pool_sizes.index(size.usual_pool)].swapaxes(0, 1)
            ),
        },
        tables={"scores": dict(zip(names, map(np.ravel, (*grid, *np.moveaxis(scores, -1, 0))), strict=True))},
    )


def point(
    *, seed: int = 0, pool_size: int = 16, window_ms: int | Sequence[int] = 160, duration_s: float = 102.4
) -> dict[str, float]:
    """Return the scores of one network.

    If `window_ms` is a sequence, all windows are counted in the same spikes, and each score's name ends in its window,
    as in `auroc2_160ms`.
    """
    windows = np.atleast_1d(checks.frozen_array("window_ms", window_ms))
    checks.require("window_ms", windows, (windows > 0) & (windows % _STEP_MS == 0), f"a multiple of {_STEP_MS}")
    scores = _score(checks.whole_number("pool_size", pool_size, 2), seed, windows.astype(int), duration_s)
    return {
        f"{name}_{window:g}ms" if np.ndim(window_ms) else name: value
        for window, values in zip(windows, scores, strict=True)
        for name, value in zip(_SCORES, values, strict=True)
    }


def _score(pool: int, seed: int, windows_ms: Any, duration_s: float) -> list[list[float]]:
    """Simulate one network, and return the values of `_SCORES` for each window.

    The rival that knows the mean alone ranks trials by the stimulus's strength, which orders them as the noise-free
    lead would.
    """
    rng, runs = np.random.default_rng([seed, pool]), []
    stimuli = np.concatenate([STIMULI, np.negative(STIMULI)])
    for stimulus in stimuli:
        model = replace(decision.decision_network(stimulus, pool, seed), window_ms=_STEP_MS)
        sampler = Sampler(model, seed=int(rng.integers(2**31)), duration_s=duration_s, workers=1)
        runs.append(next(sampler.run(Progress(False))).counts[:, 0])
    counts, scores = np.array(runs), []
    trial_ms = counts.shape[2] * _STEP_MS
    checks.require("window_ms", windows_ms, windows_ms <= trial_ms, f"at most a trial ({trial_ms}); raise duration_s")
    for steps in windows_ms // _STEP_MS:
        windows = in_longer_windows(counts, steps).reshape(len(stimuli), -1, counts.shape[-1])
        lead, confidence = (
            decision.lead_of_first(windows, pool, rng),
            decision.poisson_confidence(windows, pool).ravel(),
        )
        correct, strength = (lead * stimuli[:, None] > 0).ravel(), np.repeat(abs(stimuli), lead.shape[1])
        ranks = confidence, rng.permutation(confidence), strength, abs(lead).round(3).ravel()
        scores.append([correct.mean(), *(auroc2(correct, one) for one in ranks), ties(correct, confidence)])
    return scores


def _along(levels: Floats, scores: Floats) -> dict[str, Any]:
    accuracy, continuous, shuffled, mean_alone, own_readout, tied = np.moveaxis(scores, -1, 0)
    measures = {
        "accuracy": accuracy,
        "auroc2": continuous,
        "thresholded": 1.0 * (continuous >= CRITERION),
        "shuffled": shuffled,
    }
    found = {
        name: {"means": tuple(map(over_seeds, values)), **compare_shapes(levels, values)}
        for name, values in measures.items()
    }
    rivals = tuple(
        {"predicted": over_seeds(own) | {"ties": over_seeds(tied[k])["value"]}}
        | {
            name: over_seeds(values[k]) | {"gain": over_seeds(own - values[k])}
            for name, values in (("mean_alone", mean_alone), ("own_readout", own_readout))
        }
        for k, own in enumerate(continuous)
    )
    return {"levels": levels, **found, "rivals": rivals}
