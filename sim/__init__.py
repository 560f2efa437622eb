"""The network and its spikes. Nothing here knows any moment theory."""

from .brian.export import export_brian2
from .brian.network import to_brian2
from .errors import InputError, SimulationError
from .fast.simulator import simulate_spikes
from .importing.live import from_brian2, from_nest
from .io.model_file import load_model, save_model
from .io.spike_file import load_spikes, save_spikes
from .model import (
    LIF,
    Cue,
    Feature,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Protocol,
    Readout,
    Receptor,
    Source,
    Synapses,
    TsodyksMarkram,
)
from .model.generators import gaussian_weights, sparse_ei_weights
from .spikes import Spikes
from .statistics import Statistics

__all__ = [
    "LIF",
    "Cue",
    "Feature",
    "Input",
    "InputError",
    "Model",
    "Poisson",
    "Population",
    "Projection",
    "Protocol",
    "Readout",
    "Receptor",
    "SimulationError",
    "Source",
    "Spikes",
    "Statistics",
    "Synapses",
    "TsodyksMarkram",
    "export_brian2",
    "from_brian2",
    "from_nest",
    "gaussian_weights",
    "load_model",
    "load_spikes",
    "save_model",
    "save_spikes",
    "simulate_spikes",
    "sparse_ei_weights",
    "to_brian2",
]
