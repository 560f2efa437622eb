"""`study published-ring`: the working-memory ring at the settings that Ma, Lu and Feng (2025) released."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn.numerics.threads import blas_threads_for, map_in_order
from ....mnn.results import angles
from ....mnn.rings import classic_ring, reservoir
from ....mnn.rings.reservoir import Ring
from ....sim.checks import Floats
from ...compare.sampling import Sampler
from ...scoring.continuous import error_uncertainty_r
from ...storage.study import Study
from ..intervals import over_seeds
from ..settings import Settings
from .single_trial import window_determinant
from .training import describe, with_cues

THEORIES = ("classic", "variance")
_RECIPE = reservoir.RECIPES["published"]
INFLATED = 1.0
"""Above this determinant the covariance feeds back on the mean, as input noise far above the background's."""
_STILL_RAD = 0.002
"""A trial that turns less than this between the last two reads is at rest."""


class Size(NamedTuple):
    n_seeds: int
    n_cues: int
    read_steps: tuple[int, ...] = (500, 600, 1000, 2000, 4000, 7000, classic_ring.TRIAL_STEPS)


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or (Size(10, 500) if settings.full else Size(4, 200))
    seeds, rings, parts = range(settings.seed, settings.seed + size.n_seeds), [], []
    by_time: dict[str, list[list[float]]] = {theory: [] for theory in THEORIES}
    for seed in seeds:
        ring = reservoir.train(_RECIPE, seed)
        rings.append({"seed": seed, **describe(ring, "published")})
        local = replace(settings, progress=settings.progress.under(f"seed {seed}"))
        part: dict[str, Any] = {"seed": np.full(size.n_cues, seed)}
        for theory in THEORIES:
            part["cue_rad"], readouts = _follow(ring, seed, theory, size, local)
            error = angles.wrap(np.arctan2(readouts.mean[..., 1], readouts.mean[..., 0]) - part["cue_rad"][:, None])
            found = angles.indicators(*readouts)
            by_time[theory].append(list(map(error_uncertainty_r, error.T, found["determinant"].T)))
            part[f"{theory}_error"] = error[:, -1]
            part[f"{theory}_at_rest"] = abs(angles.wrap(error[:, -1] - error[:, -2])) < _STILL_RAD
            part |= {f"{theory}_{name}": values[:, -1] for name, values in found.items()}
        part["spike_error"], part["spike_determinant"] = _spiking_check(ring, seed, part["cue_rad"], local)
        parts.append(part)
    return Study(
        name="published-ring",
        settings={"seed": settings.seed, "full": settings.full, **size._asdict()},
        findings={
            "rings": tuple(rings),
            **{theory: _scores(parts, theory, np.array(by_time[theory]), settings.seed) for theory in THEORIES},
            "spikes": _scores(parts, "spike", None, settings.seed),
        },
        tables={"trials": {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}},
    )


def _follow(ring: Ring, seed: int, theory: str, size: Size, settings: Settings) -> tuple[Floats, classic_ring.Readouts]:
    starts, n = range(0, size.n_cues, classic_ring.BATCH), ring.model.n_neurons

    def batch(k: int) -> tuple[Any, ...]:
        indices = range(size.n_cues)[starts[k] : starts[k] + classic_ring.BATCH]
        trials = [classic_ring.draw_trial(ring, _RECIPE.radius, seed, index) for index in indices]
        readouts = classic_ring.run_fast(ring, trials, list(size.read_steps), correlated=theory == "classic")
        return [trial.angle for trial in trials], *readouts

    with blas_threads_for(n):
        batches = list(
            settings.progress.track(f"the {theory} theory", map_in_order(batch, len(starts), n), len(starts))
        )
    cue, mean, covariance = map(np.concatenate, zip(*batches, strict=True))
    return cue, classic_ring.Readouts(mean, covariance)


def _spiking_check(ring: Ring, seed: int, cue: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """A 50 ms cue of 10 mV/ms. The uncertainty is from ten windows from 200 ms on, the response from the last."""
    model = with_cues(ring, cue, 10.0, np.arange(250, 701, 50), cue_ms=50)
    # A sampler makes at least two trials a cue; the published check has one.
    (interim,) = Sampler(model, seed=seed, duration_s=2 * 0.7 * len(cue), workers=settings.workers).run(
        settings.progress
    )
    readouts = interim.counts[0] @ ring.readout.T
    return angles.wrap(np.arctan2(readouts[:, -1, 1], readouts[:, -1, 0]) - cue), window_determinant(readouts)


def _scores(parts: list[dict[str, Any]], prefix: str, by_time: Floats | None, seed: int) -> dict[str, Any]:
    """Each r is taken within a seed, and then averaged over seeds."""
    rng = np.random.default_rng(seed)

    def r(name: str, chosen: Any = lambda _: slice(None), arranged: Any = lambda values: values) -> dict[str, Any]:
        pairs = [(part[f"{prefix}_error"][chosen(part)], part[f"{prefix}_{name}"][chosen(part)]) for part in parts]
        return over_seeds(
            [error_uncertainty_r(error, arranged(doubt)) if len(error) >= 10 else np.nan for error, doubt in pairs]
        )

    scores = {"determinant": r("determinant"), "shuffled": r("determinant", arranged=rng.permutation)}
    if by_time is None:
        return scores
    return scores | {
        **{name: r(name) for name in ("entropy", "trace", "along_ring")},
        "share_at_rest": over_seeds([part[f"{prefix}_at_rest"].mean() for part in parts]),
        "determinant_at_rest": r("determinant", lambda part: part[f"{prefix}_at_rest"]),
        "determinant_moving": r("determinant", lambda part: ~part[f"{prefix}_at_rest"]),
        "share_inflated": over_seeds([np.mean(part[f"{prefix}_determinant"] > INFLATED) for part in parts]),
        "determinant_not_inflated": r("determinant", lambda part: part[f"{prefix}_determinant"] <= INFLATED),
        "determinant_by_time": tuple(map(over_seeds, by_time.T)),
    }
