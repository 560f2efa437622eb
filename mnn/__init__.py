"""Moment theory: what a LIF network's spike counts should do. Nothing here imports Brian2."""

from .classifiers.peer import import_checkpoint
from .neurons.activation import Activation, ActivationDerivatives, moment_activation, moment_derivatives
from .prediction import predict
from .results.populations import PopulationPrediction
from .results.prediction import PartialPrediction, Prediction

__all__ = [
    "Activation",
    "ActivationDerivatives",
    "PartialPrediction",
    "PopulationPrediction",
    "Prediction",
    "import_checkpoint",
    "moment_activation",
    "moment_derivatives",
    "predict",
]
