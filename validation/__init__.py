"""Where theory and spikes meet: measure a simulation, compare it with a prediction, and report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .compare.measurement import Measurement, simulate
    from .compare.population_validator import PopulationValidation
    from .compare.tolerances import Tolerances
    from .compare.validator import Validation, ValidationSet, validate, validate_all
    from .compare.verdicts import Check
    from .output import save_result
    from .recordings.measure import SpikeStatistics, measure
    from .recordings.validator import validate_recorded
    from .scoring import Scores, score
    from .storage.result_file import load_result
    from .storage.study import Study
    from .studies.classifiers.training import train_classifier
    from .studies.data_sets.study import predict_stimuli, simulate_stimuli, validate_stimuli
    from .studies.rings.training import train_ring
    from .studies.runner import run_study
    from .studies.suite import validate_suite
    from .studies.sweeping import sweep
    from .studies.tasks.training import train_cognitive_tasks
    from .sweeps.result import Sweep

# Loaded on first use, so that the command line starts without Numba and Matplotlib.
_HOMES = {
    "Check": "compare.verdicts",
    "Measurement": "compare.measurement",
    "PopulationValidation": "compare.population_validator",
    "Scores": "scoring",
    "SpikeStatistics": "recordings.measure",
    "Study": "storage.study",
    "Sweep": "sweeps.result",
    "Tolerances": "compare.tolerances",
    "Validation": "compare.validator",
    "ValidationSet": "compare.validator",
    "load_result": "storage.result_file",
    "measure": "recordings.measure",
    "predict_stimuli": "studies.data_sets.study",
    "run_study": "studies.runner",
    "save_result": "output",
    "score": "scoring",
    "simulate": "compare.measurement",
    "simulate_stimuli": "studies.data_sets.study",
    "sweep": "studies.sweeping",
    "train_classifier": "studies.classifiers.training",
    "train_cognitive_tasks": "studies.tasks.training",
    "train_ring": "studies.rings.training",
    "validate": "compare.validator",
    "validate_all": "compare.validator",
    "validate_recorded": "recordings.validator",
    "validate_stimuli": "studies.data_sets.study",
    "validate_suite": "studies.suite",
}

__all__ = [
    "Check",
    "Measurement",
    "PopulationValidation",
    "Scores",
    "SpikeStatistics",
    "Study",
    "Sweep",
    "Tolerances",
    "Validation",
    "ValidationSet",
    "load_result",
    "measure",
    "predict_stimuli",
    "run_study",
    "save_result",
    "score",
    "simulate",
    "simulate_stimuli",
    "sweep",
    "train_classifier",
    "train_cognitive_tasks",
    "train_ring",
    "validate",
    "validate_all",
    "validate_recorded",
    "validate_stimuli",
    "validate_suite",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
