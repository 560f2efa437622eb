from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from spikemoments import mnn
from spikemoments.mnn.layers import RATE_UNIT, Recurrent, moment_activation
from spikemoments.sim import LIF, Cue, InputError, Protocol

REGIMES = {
    "noise-driven": ([0.0, 0.5, 0.9], [3.0, 2.0, 1.0]),
    "mean-driven": ([1.5, 3.0, 40.0], [1.0, 0.5, 2.0]),
    "at threshold": ([1.0, 1.0, 0.999], [0.1, 5.0, 0.02]),
    "low noise": ([1.1, 2.0, 5.0], [1e-3, 1e-4, 0.01]),
    "high noise": ([-5.0, 1.0, 10.0], [30.0, 100.0, 20.0]),
    "nearly silent": ([-0.5, 0.2, 0.9], [1.5, 0.8, 0.1]),
    "silent": ([-50.0, 0.5, -1e3], [1.0, 1e-3, 3.0]),
}


def leaf(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("regime", REGIMES)
def test_gradcheck(regime):
    """Each output is divided by its own size, so that tiny rates cannot pass by the absolute tolerance."""
    mean, std = map(leaf, REGIMES[regime])
    sizes = [one.detach() + 1e-300 for one in moment_activation(mean, std)]

    def relative(mean, std):
        return tuple(one / size for one, size in zip(moment_activation(mean, std), sizes, strict=True))

    assert torch.autograd.gradcheck(relative, (mean, std), eps=1e-7, atol=1e-5, rtol=1e-4)


def test_it_broadcasts_and_keeps_the_precision():
    neuron = LIF(v_threshold_mv=[15, 20, 25])
    mean, std = leaf([[0.5], [1.5]]), leaf(2.0)
    assert torch.autograd.gradcheck(lambda *both: moment_activation(*both, neuron), (mean, std))
    assert torch.autograd.gradcheck(lambda one: moment_activation(one, 0.0).rate, (leaf(2.0),))
    single = moment_activation(mean.float(), 2.0, neuron).variance
    assert single.dtype == torch.float32
    np.testing.assert_allclose(single.detach(), mnn.moment_activation(mean.detach(), 2.0, neuron).variance, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: moment_activation(torch.tensor([np.nan]), 1.0), "mean"),
        (lambda: moment_activation(torch.ones(2), -1.0), "std"),
        (lambda: moment_activation(torch.ones(2, dtype=torch.int64), 1.0), "float32 or float64"),
        (lambda: Recurrent(2, 3, std=[1.0, 2.0]), "input.std"),
        (lambda: Recurrent(2, 3, tau_ms=10), "step_ms"),
        (lambda: Recurrent(2, 3)(torch.ones(4, 2)), "trial, step, input"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return Recurrent(3, 5, std=[1.0, 2.0, 3.0, 4.0, 0.1]).double()


def test_the_layer_equals_its_steps_under_autograd(layer):
    trials = [torch.rand(n, 3, dtype=torch.float64, requires_grad=True) for n in (4, 9, 6)]

    def by_steps(inputs):
        filtered, rows = torch.zeros(5, dtype=torch.float64), []
        for drive in layer.input(inputs):
            mean = drive + layer.weight @ filtered / RATE_UNIT
            rows.append(torch.stack([moment_activation(mean, torch.tensor(layer.std)).rate, mean]))
            filtered = filtered + 0.2 * (rows[-1][0] - filtered)
        return torch.stack(rows, dim=1)

    def gradients(outputs):
        loss = sum((30 * rate).sin().sum() + mean.sin().sum() for rate, mean in outputs)
        return loss, *torch.autograd.grad(loss, [*trials, *layer.parameters()])

    wanted = gradients(map(by_steps, trials))
    packed = layer(pack_sequence(trials, enforce_sorted=False))
    torch.testing.assert_close(gradients(zip(*map(unpack_sequence, packed), strict=True)), wanted)
    padded = layer(torch.nn.utils.rnn.pad_sequence(trials, batch_first=True))
    cut = [(rate[: len(one)], mean[: len(one)]) for one, rate, mean in zip(trials, *padded, strict=True)]
    torch.testing.assert_close(gradients(cut), wanted)


def test_the_layer_is_an_ordinary_model():
    torch.manual_seed(1)
    layer, shown = Recurrent(3, 5), torch.tensor([0.3, 0.0, 0.1])
    cue = Cue(start_ms=0, stop_ms=1500, mean=(layer.input.weight @ shown).detach())
    model = replace(layer.to_model(), protocol=Protocol(cues=(cue,), read_ms=[1500]))
    rate_hz = 1000 * layer(shown.expand(1, 75, 3)).rate[0, -25:].mean(dim=0).detach()
    np.testing.assert_allclose(mnn.predict(model).rate_hz[0, 0], rate_hz, rtol=0.03)
