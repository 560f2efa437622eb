"""The description of a network, which users write, and the circuit of numbers that is made from it."""

from .cells import LIF
from .circuit import Circuit
from .features import Feature
from .inputs import Input, Poisson, Source
from .model import Model, require_model
from .pathways import Pathway
from .plasticity import TsodyksMarkram
from .populations import Population
from .projections import Projection, Synapses
from .protocol import Cue, Protocol
from .readout import LinearReadout, Readout
from .receptors import Receptor

__all__ = [
    "LIF",
    "Circuit",
    "Cue",
    "Feature",
    "Input",
    "LinearReadout",
    "Model",
    "Pathway",
    "Poisson",
    "Population",
    "Projection",
    "Protocol",
    "Readout",
    "Receptor",
    "Source",
    "Synapses",
    "TsodyksMarkram",
    "require_model",
]
