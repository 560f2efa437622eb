"""The network and its spikes. Nothing here knows any moment theory."""

from .errors import InputError, SimulationError
from .generators import gaussian_weights, sparse_ei_weights
from .model import LIF, Cue, Input, Model, Poisson, Protocol, Readout, Synapses
from .model_file import load_model, save_model
from .simulator import simulate_spikes
from .spike_file import load_spikes, save_spikes
from .spikes import Spikes

__all__ = [
    "LIF",
    "Cue",
    "Input",
    "InputError",
    "Model",
    "Poisson",
    "Protocol",
    "Readout",
    "SimulationError",
    "Spikes",
    "Synapses",
    "gaussian_weights",
    "load_model",
    "load_spikes",
    "save_model",
    "save_spikes",
    "simulate_spikes",
    "sparse_ei_weights",
]
