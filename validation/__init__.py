"""Where theory and spikes meet: measure a simulation, compare it with a prediction, and report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .compare import Check, Tolerances
    from .measurement import Measurement, simulate
    from .output import save_result
    from .scoring import Scores, score
    from .storage import load_result
    from .suite import validate_suite
    from .validator import Validation, ValidationSet, validate, validate_all

# Loaded on first use, so that the command line starts without Numba and Matplotlib.
_HOMES = {
    "Check": "compare",
    "Measurement": "measurement",
    "Scores": "scoring",
    "Tolerances": "compare",
    "Validation": "validator",
    "ValidationSet": "validator",
    "load_result": "storage",
    "save_result": "output",
    "score": "scoring",
    "simulate": "measurement",
    "validate": "validator",
    "validate_all": "validator",
    "validate_suite": "suite",
}

__all__ = [
    "Check",
    "Measurement",
    "Scores",
    "Tolerances",
    "Validation",
    "ValidationSet",
    "load_result",
    "save_result",
    "score",
    "simulate",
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
