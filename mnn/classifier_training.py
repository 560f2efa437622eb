"""Trains a classifier while keeping it in the regime where the moment theory holds.

The loss uses only the mean of the readout. Without constraints, a deep network grows weights so large that one spike
fires a neuron. Three things prevent that: synaptic currents, background noise, and a penalty on the squared weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..sim.checks import Floats, Indices
from ..sim.model import Model
from .layers import Feedforward
from .layers.activation import one_thread

_BATCH = 50
_PACE = 0.04
"""Adam's initial learning rate, as a share of each parameter's starting size. Higher rates end in larger weights."""
_FIRST_SPREAD = 0.3
"""The SD over stimuli of a neuron's mean input before the training, in mV/ms."""
_READOUT_SIZE, _READOUT_PENALTY = 40.0, 1e-3
_PRESENTATION_MS = 25.0
"""Each time a stimulus is shown, its rates are redrawn as Poisson counts in this time, divided by the time."""


class ClassifierRecipe(NamedTuple):
    hidden: tuple[int, ...] = (128, 128)
    updates: int = 1200
    tau_ms: float = 2.0
    std: float = 2.0
    penalty: float = 0.02
    """The strength of the penalty on the noise (mV^2/ms) that Poisson spikes give a neuron through its weights."""


class Trained(NamedTuple):
    model: Model
    losses: Floats
    """The cross-entropy in each update."""
    answer: Callable[[Floats], Indices]
    """A function from stimuli `[stimulus, input]`, in Hz, to the classes with the largest mean readout."""


def train(
    rate_hz: Floats, labels: Indices, n_classes: int, recipe: ClassifierRecipe, seed: int, advance: Callable[[], None]
) -> Trained:
    """Train a feedforward classifier on `rate_hz[stimulus, input]`, and call `advance` after each update."""
    rates, classes = torch.tensor(rate_hz / 1000, dtype=torch.float32), torch.tensor(labels)
    losses = np.empty(recipe.updates)
    with torch.random.fork_rng(devices=[]), one_thread():
        torch.manual_seed(seed)
        sizes = (rates.shape[1], *recipe.hidden, n_classes)
        network = Feedforward(sizes, std=recipe.std, tau_ms=recipe.tau_ms)
        adam = torch.optim.Adam(_scaled_to(network, rates[torch.randperm(len(rates))[:500]]))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, recipe.updates)
        for update in range(recipe.updates):
            chosen = torch.randint(len(rates), (_BATCH,))
            shown = torch.poisson(rates[chosen] * _PRESENTATION_MS) / _PRESENTATION_MS
            output = network(shown, covariance=False)
            loss = torch.nn.functional.cross_entropy(output.mean, classes[chosen])
            adam.zero_grad()
            (loss + _penalty(network, [shown, *output.rates], recipe.penalty)).backward()
            adam.step()
            schedule.step()
            losses[update] = loss.item()
            advance()

    def answer(rate_hz: Floats) -> Indices:
        with torch.no_grad():
            batches = torch.tensor(rate_hz / 1000, dtype=torch.float32).split(_BATCH)
            return torch.cat([network(one, covariance=False).mean.argmax(dim=1) for one in batches]).numpy()

    return Trained(network.to_model(), losses, answer)


@torch.no_grad()
def _scaled_to(network: Feedforward, rates: Tensor) -> list[dict[str, object]]:
    """Scale and centre each layer for these stimuli, whatever their unit. Return Adam's parameter groups."""
    groups: list[dict[str, object]] = []
    for k, layer in enumerate(network.hidden):
        received = [rates, *(torch.cat(one) for one in _hidden_rates(network, rates))][k]
        layer.weight *= _FIRST_SPREAD / (received @ layer.weight.T).std(dim=0).mean().clamp(min=1e-6)
        layer.bias -= layer.weight @ received.mean(dim=0)
        groups += [{"params": [layer.weight], "lr": _PACE * layer.weight.std().item()}]
        groups += [{"params": [layer.bias], "lr": _PACE * _FIRST_SPREAD}]
    size = _READOUT_SIZE / network.readout.in_features**0.5
    torch.nn.init.normal_(network.readout.weight, std=size)
    return [
        *groups,
        {"params": [network.readout.weight], "lr": 2 * _PACE * size},
        {"params": [network.readout.bias], "lr": _PACE},
    ]


def _hidden_rates(network: Feedforward, rates: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(network(one, covariance=False).rates for one in rates.split(_BATCH)), strict=True))


def _penalty(network: Feedforward, rates: list[Tensor], strength: float) -> Tensor:
    """Return the penalty on the squared weights, each multiplied by the mean rate of its input.

    The rates themselves are not penalised, since a network with few spikes is noisy.
    """
    *hidden, readout = (
        (layer.weight.square() @ rate.detach().mean(dim=0)).mean()
        for layer, rate in zip((*network.hidden, network.readout), rates, strict=True)
    )
    return strength * sum(hidden) + _READOUT_PENALTY * readout
