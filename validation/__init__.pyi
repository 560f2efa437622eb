from .compare.measurement import Measurement, simulate
from .compare.tolerances import Tolerances
from .compare.validation import PopulationValidation, Validation, ValidationSet
from .compare.validator import validate, validate_all
from .compare.verdicts import Check
from .fitting.fit import fit
from .fitting.results import Fit, Sensitivity
from .fitting.sensitivity import sensitivity
from .output import save_result
from .recordings.measure import SpikeStatistics, measure
from .recordings.validator import validate_recorded
from .scoring import Scores, score
from .storage.result_file import load_result
from .storage.study import Study
from .studies.classifiers.training import train_classifier
from .studies.data_sets.stopping import stop_early
from .studies.data_sets.study import predict_stimuli, simulate_stimuli, validate_stimuli
from .studies.decoding.decode import decode
from .studies.decoding.observer import Observer, observer
from .studies.rings.training import train_ring
from .studies.runner import run_study
from .studies.suite import validate_suite
from .studies.sweeping import sweep
from .studies.tasks.training import train_cognitive_tasks
from .sweeps.result import Sweep

__all__ = [
    "Check",
    "Fit",
    "Measurement",
    "Observer",
    "PopulationValidation",
    "Scores",
    "Sensitivity",
    "SpikeStatistics",
    "Study",
    "Sweep",
    "Tolerances",
    "Validation",
    "ValidationSet",
    "decode",
    "fit",
    "load_result",
    "measure",
    "observer",
    "predict_stimuli",
    "run_study",
    "save_result",
    "score",
    "sensitivity",
    "simulate",
    "simulate_stimuli",
    "stop_early",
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
