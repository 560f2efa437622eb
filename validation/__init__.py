"""Where theory and spikes meet: measure a simulation, compare it with a prediction, and report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .measurement import Measurement, simulate
    from .output import save_result
    from .recorded import SpikeStatistics, measure, validate_recorded
    from .scoring import Scores, score
    from .storage import load_result
    from .studies.result import Study, run_study
    from .studies.ring import train_ring
    from .studies.task_training import train_cognitive_tasks
    from .suite import validate_suite
    from .sweeps import Sweep, sweep
    from .validator import Validation, ValidationSet, validate, validate_all
    from .verdicts import Check, Tolerances

# Loaded on first use, so that the command line starts without Numba and Matplotlib.
_HOMES = {
    "Check": "verdicts",
    "Measurement": "measurement",
    "Scores": "scoring",
    "SpikeStatistics": "recorded",
    "Study": "studies.result",
    "Sweep": "sweeps",
    "Tolerances": "verdicts",
    "Validation": "validator",
    "ValidationSet": "validator",
    "load_result": "storage",
    "measure": "recorded",
    "run_study": "studies.result",
    "save_result": "output",
    "score": "scoring",
    "simulate": "measurement",
    "sweep": "sweeps",
    "train_cognitive_tasks": "studies.task_training",
    "train_ring": "studies.ring",
    "validate": "validator",
    "validate_all": "validator",
    "validate_recorded": "recorded",
    "validate_suite": "suite",
}

__all__ = [
    "Check",
    "Measurement",
    "Scores",
    "SpikeStatistics",
    "Study",
    "Sweep",
    "Tolerances",
    "Validation",
    "ValidationSet",
    "load_result",
    "measure",
    "run_study",
    "save_result",
    "score",
    "simulate",
    "sweep",
    "train_cognitive_tasks",
    "train_ring",
    "validate",
    "validate_all",
    "validate_recorded",
    "validate_suite",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
