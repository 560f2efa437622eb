"""`study heterogeneity`: do the differences between a retrained ring's neurons shape its metacognition?"""

from .result import Settings, Study
from .ring_levels import PATHS, TRIALS, Design, run_levels
from .ring_point import measure_ring

DESIGN = Design("heterogeneity", "heterogeneity", (0.0, 0.1, 0.2, 0.35, 0.5))


def run(settings: Settings) -> Study:
    return run_levels(DESIGN, settings)


def point(
    *, seed: int = 0, heterogeneity: float = 0.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """Thresholds and time constants differ from the default by up to `heterogeneity`. `trials` 0 simulates nothing."""
    return measure_ring(seed=seed, heterogeneity=heterogeneity, n_neurons=n_neurons, paths=paths, trials=trials)
