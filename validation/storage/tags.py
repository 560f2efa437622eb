"""The classes that a stored result may hold, by the tags that stand for them in its file.

A tag and its class's fields are part of the format; the name and the place of the class are not.
"""

from typing import Any

from ...mnn.results.prediction import PopulationPrediction, Prediction
from ...sim.spikes import Spikes
from ..compare.measurement import Measurement
from ..compare.sampling import Run
from ..compare.tolerances import Tolerances
from ..compare.validation import PopulationValidation, Validation, ValidationSet
from ..compare.verdicts import Check
from ..fitting.results import Fit, Sensitivity
from ..recordings.measure import SpikeStatistics
from ..scoring.result import GroupScores, Measure, Scores
from ..sweeps.result import Sweep
from .study import Study

CLASSES: dict[str, type[Any]] = {
    "$Check": Check,
    "$Fit": Fit,
    "$GroupScores": GroupScores,
    "$Measure": Measure,
    "$Measurement": Measurement,
    "$PopulationPrediction": PopulationPrediction,
    "$PopulationValidation": PopulationValidation,
    "$Prediction": Prediction,
    "$Run": Run,
    "$Scores": Scores,
    "$Sensitivity": Sensitivity,
    "$SpikeStatistics": SpikeStatistics,
    "$Spikes": Spikes,
    "$Study": Study,
    "$Sweep": Sweep,
    "$Tolerances": Tolerances,
    "$Validation": Validation,
    "$ValidationSet": ValidationSet,
}
TAGS = {kind: tag for tag, kind in CLASSES.items()}
