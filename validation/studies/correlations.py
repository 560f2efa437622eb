"""`study correlations`: does the correlation of a ring's background noise shape its metacognition?"""

from .result import Settings, Study
from .ring_levels import PATHS, TRIALS, Design, run_levels
from .ring_point import measure_ring

DESIGN = Design("correlations", "correlation", (0.0, 0.1, 0.2, 0.4, 0.6))


def run(settings: Settings) -> Study:
    return run_levels(DESIGN, settings)


def point(
    *, seed: int = 0, correlation: float = 0.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """`correlation` is that of every pair of neurons. With `trials` 0 nothing is simulated."""
    return measure_ring(seed=seed, correlation=correlation, n_neurons=n_neurons, paths=paths, trials=trials)
