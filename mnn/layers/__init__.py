"""Moment networks for torch: the activation, and feedforward and recurrent layers. They need the extra `train`."""

from .activation import Moments, moment_activation
from .feedforward import Feedforward, FeedforwardOutput
from .recurrent import RATE_UNIT as RATE_UNIT
from .recurrent import CoupledOutput, Recurrent, RecurrentOutput

__all__ = [
    "CoupledOutput",
    "Feedforward",
    "FeedforwardOutput",
    "Moments",
    "Recurrent",
    "RecurrentOutput",
    "moment_activation",
]
