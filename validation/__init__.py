"""Where theory and spikes meet: measure a simulation, compare it with a prediction, and report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .measurement import Measurement, simulate
    from .output import save_result
    from .scoring import Scores, score
    from .storage import load_result
    from .studies.result import Study, run_study
    from .studies.ring import train_ring
    from .suite import validate_suite
    from .validator import Validation, ValidationSet, validate, validate_all
    from .verdicts import Check, Tolerances

# Loaded on first use, so that the command line starts without Numba and Matplotlib.
_HOMES = {
    "Check": "verdicts",
    "Measurement": "measurement",
    "Scores": "scoring",
    "Study": "studies.result",
    "Tolerances": "verdicts",
    "Validation": "validator",
    "ValidationSet": "validator",
    "load_result": "storage",
    "run_study": "studies.result",
    "save_result": "output",
    "score": "scoring",
    "simulate": "measurement",
    "train_ring": "studies.ring",
    "validate": "validator",
    "validate_all": "validator",
    "validate_suite": "suite",
}

__all__ = [
    "Check",
    "Measurement",
    "Scores",
    "Study",
    "Tolerances",
    "Validation",
    "ValidationSet",
    "load_result",
    "run_study",
    "save_result",
    "score",
    "simulate",
    "train_ring",
    "validate",
    "validate_all",
    "validate_suite",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
