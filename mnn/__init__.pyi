from .classic.theory import Classic, Variance
from .classifiers.peer import import_checkpoint
from .density.theory import Density
from .mean_field.theory import MeanField
from .neurons.activation import Activation, ActivationDerivatives, moment_activation, moment_derivatives
from .prediction import predict
from .registry import register_theory
from .replay.theory import Replay
from .response.theory import Response
from .results.doubts import Doubt
from .results.prediction import PartialPrediction, PopulationPrediction, Prediction
from .theory import Outputs, Theory

__all__ = [
    "Activation",
    "ActivationDerivatives",
    "Classic",
    "Density",
    "Doubt",
    "MeanField",
    "Outputs",
    "PartialPrediction",
    "PopulationPrediction",
    "Prediction",
    "Replay",
    "Response",
    "Theory",
    "Variance",
    "import_checkpoint",
    "moment_activation",
    "moment_derivatives",
    "predict",
    "register_theory",
]
