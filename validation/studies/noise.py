"""`study noise`: does the background noise of a retrained ring shape its metacognition?"""

from .result import Settings, Study
from .ring_levels import PATHS, TRIALS, Design, run_levels
from .ring_point import measure_ring

DESIGN = Design("noise", "std", (1.5, 2.0, 3.0, 4.5, 6.0))


def run(settings: Settings) -> Study:
    return run_levels(DESIGN, settings)


def point(
    *, seed: int = 0, std: float = 3.0, n_neurons: int = 200, paths: int = PATHS, trials: int = TRIALS
) -> dict[str, float]:
    """`std` is that of the background, in mV/sqrt(ms). With `trials` 0 nothing is simulated."""
    return measure_ring(seed=seed, std=std, n_neurons=n_neurons, paths=paths, trials=trials)
