from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from spikemoments import mnn
from spikemoments.mnn.layers import RATE_UNIT, Feedforward, Recurrent, moment_activation
from spikemoments.sim import LIF, Cue, InputError, Protocol

pytestmark = pytest.mark.torch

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
        (lambda: Recurrent(2, 3, coupling="some"), "unknown coupling"),
        (lambda: Feedforward([4, 2]), "hidden layers"),
        (lambda: Feedforward([4, 3, 2])(torch.ones(2, 5)), "stimulus, 4"),
        (lambda: Feedforward([4, 3, 2])(-torch.ones(2, 4)), "0 or more"),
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


def gradcheck_parameters(network, inputs, outputs_of):
    """By the inputs and by every parameter."""
    names, values = zip(*network.named_parameters(), strict=True)

    def outputs(inputs, *values):
        return outputs_of(torch.func.functional_call(network, dict(zip(names, values, strict=True)), (inputs,)))

    return torch.autograd.gradcheck(outputs, (inputs.requires_grad_(), *values), atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("coupling", ["none", "variance", "full"])
def test_gradcheck_of_the_recurrent_layer(coupling):
    torch.manual_seed(2)
    layer = Recurrent(2, 3, std=1.0, tau_ms=40, coupling=coupling).double()
    inputs = 0.3 * torch.rand(2, 4, 2, dtype=torch.float64)
    assert gradcheck_parameters(layer, inputs, lambda found: tuple(one for one in found if one is not None))


@pytest.mark.parametrize(("coupling", "theory"), [("variance", "variance"), ("full", "classic")])
def test_a_coupled_layer_settles_where_its_theory_does(coupling, theory):
    def settled(coupling):
        torch.manual_seed(3)
        layer = Recurrent(1, 6, std=1.0, tau_ms=40, coupling=coupling).double()
        layer.weight.data = RATE_UNIT * 3 * torch.randn(6, 6, dtype=torch.float64)
        return layer.to_model(), layer(torch.zeros(1, 150, 1, dtype=torch.float64))

    model, found = settled(coupling)
    wanted = mnn.predict(model, theory)
    np.testing.assert_allclose(1000 * found.rate[0, -1].detach(), wanted.rate_hz, rtol=1e-5)
    np.testing.assert_allclose(model.window_ms * found.variance[0, -1].detach(), wanted.count_variance, rtol=1e-5)
    if coupling == "full":
        np.testing.assert_allclose(model.window_ms * found.covariance[0].detach(), wanted.count_covariance, atol=1e-5)
    assert abs(1000 * settled("none")[1].rate[0, -1].detach().numpy() / wanted.rate_hz - 1).max() > 0.02


@pytest.mark.parametrize("coupling", ["variance", "full"])
def test_packed_trials_of_a_coupled_layer_are_each_as_alone(coupling):
    torch.manual_seed(4)
    layer = Recurrent(3, 4, coupling=coupling).double()
    trials = [torch.rand(n, 3, dtype=torch.float64) for n in (4, 9, 6, 6)]
    packed = layer(pack_sequence(trials, enforce_sorted=False))
    for k, trial in enumerate(trials):
        alone = layer(trial[None])
        torch.testing.assert_close(unpack_sequence(packed.variance)[k], alone.variance[0])
        if coupling == "full":
            torch.testing.assert_close(packed.covariance[k], alone.covariance[0])


@pytest.mark.parametrize("sizes", [(4, 5, 2), (4, 5, 4, 3, 2)])
@pytest.mark.parametrize("tau_ms", [0, 5])
def test_gradcheck_of_the_feedforward_layers(sizes, tau_ms):
    torch.manual_seed(5)
    network = Feedforward(sizes, std=0.5, tau_ms=tau_ms).double()
    rates = 0.1 + 0.3 * torch.rand(2, sizes[0], dtype=torch.float64)
    assert gradcheck_parameters(network, rates, lambda found: (found.mean, 100 * found.covariance, *found.rates))


@pytest.mark.parametrize("sizes", [(6, 9, 3), (6, 9, 8, 3), (6, 9, 8, 7, 3)])
def test_the_feedforward_layers_are_the_classic_theory_of_their_model(sizes):
    torch.manual_seed(6)
    network, rates = Feedforward(sizes, std=0.5).double(), 0.5 * torch.rand(3, sizes[0], dtype=torch.float64)
    model, found = network.to_model(), network(rates)
    wanted = mnn.predict(model, "classic", stimuli={"sources.input.rate_hz": 1000 * rates.numpy()})
    for name, values in (("readout_mean", found.mean), ("readout_covariance", found.covariance)):
        np.testing.assert_allclose(model.window_ms * values.detach(), [getattr(one, name) for one in wanted], rtol=1e-6)
    assert network(rates, covariance=False).covariance is None
