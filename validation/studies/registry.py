"""The code behind each name in `catalogue`."""

from collections.abc import Callable
from functools import partial

from ..storage.study import Study
from ..sweeps.engine import PointFunction
from .benchmarks import study as benchmarks
from .confidence import study as confidence
from .emergence import study as emergence
from .introspection import study as introspection
from .reliability import study as reliability
from .rings import levels, published, working_memory
from .settings import Settings
from .tasks import study as cognitive_tasks
from .validity import study as validity
from .wang import study as wang

RUNS: dict[str, Callable[[Settings], Study]] = {
    "published-ring": published.run,
    "working-memory": working_memory.run,
    "introspection": introspection.run,
    "emergence": emergence.run,
    "cognitive-tasks": cognitive_tasks.run,
    **{name: partial(levels.run, design) for name, design in levels.DESIGNS.items()},
    "validity": validity.run,
    "reliability": reliability.run,
    "confidence": confidence.run,
    "decision": wang.run,
    "benchmarks": benchmarks.run,
}

POINTS: dict[str, PointFunction] = {
    "emergence": emergence.point,
    **{name: design.point for name, design in levels.DESIGNS.items()},
    "validity": validity.point,
    "published-ring": published.point,
}
"""The studies that a sweep file may name. It can vary the keyword arguments of these functions."""

ON_THE_SWEEP_ENGINE = ("emergence", *levels.DESIGNS, "validity", "introspection", "benchmarks")
