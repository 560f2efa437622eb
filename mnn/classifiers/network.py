"""A classifier's layers as an ordinary model."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...sim.checks import Floats, PerNeuron
from ...sim.model import LIF, Model, Population, Projection, Readout, Receptor, Source

_SOURCE, _RECEPTOR = "input", "synapse"
_WINDOW_MS = 100.0
_RATE_HZ = 100.0
"""Every input fires at this rate until stimuli replace it."""


class Layer(NamedTuple):
    weights: Floats
    """`[neuron, unit of the layer before]`, in mV a spike."""
    mean: Floats
    """The mean of the neurons' external input, in mV/ms."""
    std: PerNeuron
    """The amplitude of their external white noise, in mV/sqrt(ms)."""


def classifier_model(
    layers: Sequence[Layer], readout: Floats, bias_per_ms: Floats | None, *, neuron: LIF, tau_ms: float
) -> Model:
    """A model with the source `input`, and the populations `layer1`, `layer2` and so on."""
    names = [f"layer{k + 1}" for k in range(len(layers))]
    return Model(
        neuron=neuron,
        sources={_SOURCE: Source(size=layers[0].weights.shape[1], rate_hz=_RATE_HZ)},
        populations={
            name: Population(size=len(layer.weights), input={"mean": layer.mean, "std": layer.std})
            for name, layer in zip(names, layers, strict=True)
        },
        receptors={_RECEPTOR: Receptor(tau_ms=tau_ms)} if tau_ms else {},
        projections=tuple(
            Projection(source=source, target=target, receptor=_RECEPTOR if tau_ms else None, weight_mv=layer.weights)
            for (source, target), layer in zip(pairwise([_SOURCE, *names]), layers, strict=True)
        ),
        readout=Readout(weights=readout, population=names[-1], bias_per_ms=bias_per_ms),
        window_ms=_WINDOW_MS,
    )
