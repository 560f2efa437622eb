"""`study published-ring`: the working-memory ring at the settings that Ma, Lu and Feng (2025) released."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....mnn import Classic, Variance
from ....mnn.numerics.threads import blas_threads_for, map_in_order
from ....mnn.results import angles
from ....mnn.rings import classic_ring, reservoir
from ....mnn.rings.reservoir import Ring
from ....sim import checks
from ....sim.checks import Floats
from ...compare.sampling import Sampler
from ...progress import Progress
from ...scoring.continuous import error_uncertainty_r
from ...storage.study import Study
from ..intervals import over_seeds
from ..settings import Settings
from .single_trial import window_determinant
from .training import describe, with_cues

THEORIES = {theory.name: theory for theory in (Classic(), Variance())}
_RECIPE = reservoir.RECIPES["published"]
INFLATED = 1.0
"""The determinant above which a covariance counts as inflated.

It then feeds back on the mean, as input noise that is far above the background noise.
"""
_STILL_RAD = 0.002
"""A trial that turns less than this between the last two reads is at rest."""


class Size(NamedTuple):
    n_seeds: int
    n_cues: int
    read_steps: tuple[int, ...] = (500, 600, 1000, 2000, 4000, 7000, classic_ring.TRIAL_STEPS)


def run(settings: Settings, size: Size | None = None) -> Study:
    size = size or (Size(10, 500) if settings.full else Size(4, 200))
    seeds, rings, parts, courses = range(settings.seed, settings.seed + size.n_seeds), [], [], []
    for seed in seeds:
        ring = reservoir.train(_RECIPE, seed)
        rings.append({"seed": seed, **describe(ring, "published")})
        part, course = _trials(ring, seed, size, replace(settings, progress=settings.progress.under(f"seed {seed}")))
        parts.append(part)
        courses.append(course)
    by_time = {theory: [course[theory] for course in courses] for theory in THEORIES}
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


def point(
    *, seed: int = 0, coupling_mv: float = 3.0, n_angles: int = 10, test_std: float = 1.0, n_cues: int = 200
) -> dict[str, float]:
    """Return one ring's correlations r between |error| and uncertainty, and its mean error, by theory and in spikes.

    The ring is trained on `n_angles` angles from 0 to 2 pi. `test_std` is the background noise of the test trials, in
    mV/sqrt(ms). In training it is 1.
    """
    checks.require("n_angles", n_angles, checks.whole_number("n_angles", n_angles, 3) <= 1000, "at most 1,000")
    checks.require("n_cues", n_cues, checks.whole_number("n_cues", n_cues, 10) <= 10_000, "at most 10,000")
    coupling_mv, test_std = checks.non_negative("coupling_mv", coupling_mv), checks.positive("test_std", test_std)
    recipe = replace(_RECIPE, coupling_mv=coupling_mv, angles=tuple(np.linspace(0, 2 * np.pi, n_angles)))
    ring = reservoir.train(recipe, seed)
    tested = ring._replace(model=replace(ring.model, input=replace(ring.model.input, std=test_std)))
    settings = Settings(seed=seed, full=False, workers=1, progress=Progress(False))
    trials, scores = _trials(tested, seed, Size(1, n_cues), settings)[0], {}
    for prefix in (*THEORIES, "spike"):
        error = trials[f"{prefix}_error"]
        scores[f"{prefix}_r"] = error_uncertainty_r(error, trials[f"{prefix}_determinant"])
        scores[f"{prefix}_shortness_r"] = error_uncertainty_r(error, trials[f"{prefix}_shortness"])
        scores[f"{prefix}_mean_error_rad"] = abs(error).mean()
    return {name: float(value) for name, value in scores.items()}


def _trials(
    ring: Ring, seed: int, size: Size, settings: Settings
) -> tuple[dict[str, Any], dict[str, list[float | Floats]]]:
    """Return the table of one ring's trials, and each theory's r between |error| and the determinant at each read."""
    part: dict[str, Any] = {"seed": np.full(size.n_cues, seed)}
    by_time = {}
    for theory in THEORIES:
        part["cue_rad"], readouts = _follow(ring, seed, theory, size, settings)
        error = _error(readouts.mean, part["cue_rad"][:, None])
        found = angles.indicators(*readouts) | {"shortness": -np.linalg.norm(readouts.mean, axis=-1)}
        by_time[theory] = list(map(error_uncertainty_r, error.T, found["determinant"].T))
        part[f"{theory}_error"] = error[:, -1]
        part[f"{theory}_at_rest"] = abs(angles.wrap(error[:, -1] - error[:, -2])) < _STILL_RAD
        part |= {f"{theory}_{name}": values[:, -1] for name, values in found.items()}
    return part | _spiking_check(ring, seed, part["cue_rad"], settings), by_time


def _error(readouts: Floats, cue: Floats) -> Floats:
    return angles.wrap(np.arctan2(readouts[..., 1], readouts[..., 0]) - cue)


def _follow(ring: Ring, seed: int, theory: str, size: Size, settings: Settings) -> tuple[Floats, classic_ring.Readouts]:
    starts, n = range(0, size.n_cues, classic_ring.BATCH), ring.model.n_neurons

    def batch(k: int) -> tuple[Any, ...]:
        indices = range(size.n_cues)[starts[k] : starts[k] + classic_ring.BATCH]
        trials = [classic_ring.draw_trial(ring, _RECIPE.radius, seed, index) for index in indices]
        readouts = classic_ring.run_fast(ring, trials, list(size.read_steps), THEORIES[theory].is_correlated)
        return [trial.angle for trial in trials], *readouts

    with blas_threads_for(n):
        batches = list(
            settings.progress.track(f"the {theory} theory", map_in_order(batch, len(starts), n), len(starts))
        )
    cue, mean, covariance = map(np.concatenate, zip(*batches, strict=True))
    return cue, classic_ring.Readouts(mean, covariance)


def _spiking_check(ring: Ring, seed: int, cue: Floats, settings: Settings) -> dict[str, Floats]:
    """Simulate one trial of each cue, and return its error and two measures of its uncertainty.

    The cue is 10 mV/ms for 50 ms. The response is the mean readout from 200 to 750 ms, and the determinant is that of
    the readout's covariance over the first ten 50 ms windows in that time.
    """
    model = with_cues(ring, cue, 10.0, np.arange(250, 751, 50), cue_ms=50)
    # A sampler makes at least two trials a cue; the published check has one.
    (interim,) = Sampler(model, seed=seed, duration_s=2 * 0.75 * len(cue), workers=settings.workers).run(
        settings.progress
    )
    readouts = interim.counts[0] @ ring.readout.T
    return {
        "spike_error": _error(readouts.mean(axis=1), cue),
        "spike_determinant": window_determinant(readouts[:, :10]),
        "spike_shortness": -np.linalg.norm(readouts.mean(axis=1), axis=-1),
    }


def _scores(parts: list[dict[str, Any]], prefix: str, by_time: Floats | None, seed: int) -> dict[str, Any]:
    """Return the correlation r between |error| and each measure of uncertainty, for one theory or for the spikes.

    Each r is taken within a seed, and then averaged over seeds.
    """
    rng = np.random.default_rng(seed)

    def r(name: str, chosen: Any = lambda _: slice(None), arranged: Any = lambda values: values) -> dict[str, Any]:
        pairs = [(part[f"{prefix}_error"][chosen(part)], part[f"{prefix}_{name}"][chosen(part)]) for part in parts]
        return over_seeds(
            [error_uncertainty_r(error, arranged(doubt)) if len(error) >= 10 else np.nan for error, doubt in pairs]
        )

    scores = {"determinant": r("determinant"), "shuffled": r("determinant", arranged=rng.permutation)}
    scores["shortness"] = r("shortness")
    scores["over_shortness"] = over_seeds(scores["determinant"]["by_seed"] - scores["shortness"]["by_seed"])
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
