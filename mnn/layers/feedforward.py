"""A feedforward moment network for torch, which gives its readout's covariance without that of all neurons.

A neuron's count fluctuates as its gain times its input, plus a noise of its own that is independent of all others. So
the covariance of any weighted sums of counts follows from carrying their weights back through the layers.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...sim import checks
from ...sim.errors import InputError
from ...sim.model import LIF, Model, Receptor
from ..classifiers.network import Layer, classifier_model
from ..inputs.synapses import Filter
from .activation import DEFAULT_NEURON, array_of, like, under_noise


class FeedforwardOutput(NamedTuple):
    """The moments of the output, per ms of an endless window."""

    mean: Tensor
    """The mean of the readout, `[stimulus, row]`."""
    covariance: Any
    """`[stimulus, row, row]`, or None if it was not asked for."""
    rates: list[Tensor]
    """The rates of each hidden layer, `[stimulus, neuron]`."""


class _Passed(NamedTuple):
    """What a hidden layer does to fluctuations."""

    weights: Tensor
    gain: Tensor
    own_variance: Tensor


class Feedforward(torch.nn.Module):
    """Poisson inputs, hidden layers of LIF neurons under background noise `std`, and a linear readout.

    `sizes` lists the number of inputs, the size of each hidden layer, and the number of the readout's rows. The weights
    of `hidden` are in mV a spike, and its biases in mV/ms. With `tau_ms` 0 the voltage jumps, and this is the `classic`
    theory. Otherwise a current's noise counts as the white noise that gives a free membrane the same variance.
    """

    def __init__(
        self, sizes: Sequence[int], *, neuron: LIF = DEFAULT_NEURON, std: float = 0.0, tau_ms: float = 0.0
    ) -> None:
        super().__init__()
        sizes = [checks.whole_number("sizes", size, 1) for size in sizes]
        if len(sizes) < 3:
            raise InputError(f"sizes is {sizes}, but needs the inputs, one or more hidden layers, and the readout")
        self.neuron, self.std = neuron, checks.non_negative("std", std)
        self.tau_ms = checks.non_negative("tau_ms", tau_ms)
        hidden = [torch.nn.Linear(*pair) for pair in pairwise(sizes[:-1])]
        self.hidden: Any = torch.nn.ModuleList(hidden)
        self.readout = torch.nn.Linear(sizes[-2], sizes[-1])
        for k, layer in enumerate(hidden):  # neurons fire several times less than inputs
            torch.nn.init.normal_(layer.weight, std=(8 if k else 2) / layer.in_features**0.5)
            torch.nn.init.constant_(layer.bias, 1.5)
        self.to_model()  # refuses what no model could hold

    def forward(self, input_rate: Tensor, covariance: bool = True) -> FeedforwardOutput:
        """Return the readout's moments and the hidden rates, for `input_rate[stimulus, input]` in spikes per ms."""
        n_inputs = self.hidden[0].in_features
        if input_rate.ndim != 2 or input_rate.shape[1] != n_inputs:
            raise InputError(f"input_rate has shape {tuple(input_rate.shape)}, but must be [stimulus, {n_inputs}]")
        if input_rate.is_cpu:  # on a GPU, this check would make the CPU wait in every step of a training
            checks.require("input_rate", array_of(input_rate), array_of(input_rate) >= 0, "0 or more")
        share = like(input_rate, Filter(Receptor(tau_ms=self.tau_ms)).membrane_share(self.neuron.tau_m_ms))
        rates, before = [input_rate], list[_Passed]()
        for layer in self.hidden:
            noise = share * sum(_variances(*one) for one in _origins(layer.weight, before, input_rate))
            rate, variance, gain = under_noise(layer(rates[-1]), noise + self.std**2, self.neuron)
            rates.append(rate)
            before.append(_Passed(layer.weight, gain, variance - gain**2 * noise))
        origins = _origins(self.readout.weight, before, input_rate)
        spread = sum((rows * variance[:, None]) @ rows.mT for rows, variance in origins) if covariance else None
        return FeedforwardOutput(self.readout(rates[-1]), spread, rates[1:])

    def to_model(self) -> Model:
        """The same network for `predict` and `simulate`. Its source `input` takes the stimuli, in Hz."""
        layers = [Layer(array_of(one.weight), array_of(one.bias), self.std) for one in self.hidden]
        readout = array_of(self.readout.weight), array_of(self.readout.bias)
        return classifier_model(layers, *readout, neuron=self.neuron, tau_ms=self.tau_ms)


def _origins(rows: Tensor, layers: list[_Passed], input_rate: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Trace weighted sums of the last layer's counts back to the independent noises that make them fluctuate.

    `rows` are the weights of the sums. For each layer from the last to the input, yield the sums' weights on its units'
    own noises, and the variances of those noises.
    """
    for layer in reversed(layers):
        yield rows, layer.own_variance
        rows = (rows * layer.gain[:, None]) @ layer.weights
    yield rows, input_rate


def _variances(rows: Tensor, variance: Tensor) -> Tensor:
    """Return the variances `[stimulus, row]` of sums of independent noises with the given `variance`.

    The weights `rows` may be the same for all stimuli, or have the stimuli along a first axis.
    """
    return variance @ rows.square().T if rows.ndim == 2 else (rows.square() @ variance[:, :, None])[:, :, 0]
