"""The plain torch path of the layers, which a GPU takes, against the Numba kernels. It is forced on the CPU here."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from spikemoments.mnn.layers import Feedforward, Recurrent, activation, moment_activation, recurrent
from spikemoments.sim import LIF

pytestmark = pytest.mark.torch

NEURONS = [LIF(), LIF(tau_m_ms=np.linspace(5, 30, 4), v_rest_mv=-70, v_threshold_mv=-52, v_reset_mv=-60, t_ref_ms=0)]
LAYERS = {
    "feedforward": lambda: Feedforward([3, 6, 5, 2], std=1.0, tau_ms=3),
    **{
        kind: lambda kind=kind: Recurrent(3, 4, std=[2, 3, 3, 4], coupling=kind)
        for kind in ("none", "variance", "full")
    },
}


@contextmanager
def without_kernels():
    with (
        mock.patch.object(activation, "has_kernels", return_value=False),
        mock.patch.object(recurrent, "has_kernels", return_value=False),
    ):
        yield


def tensors_in(output):
    if isinstance(output, torch.Tensor):
        return [output] if output.is_floating_point() else []
    return [] if output is None else [one for part in output for one in tensors_in(part)]


def values_and_gradients(outputs, inputs):
    gradients = [torch.autograd.grad(one.sum(), inputs, retain_graph=True, materialize_grads=True) for one in outputs]
    return [*outputs, *tensors_in(gradients)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("neuron", NEURONS)
def test_the_activation_equals_that_of_the_kernels(neuron, dtype):
    rng = np.random.default_rng(0)
    mean = torch.tensor(rng.choice([-1, 1, 1], (2000, 4)) * 10 ** rng.uniform(-2, 2, (2000, 4)), dtype=dtype)
    std = torch.tensor(10 ** rng.uniform(-3, 2, (2000, 4)) * (rng.random((2000, 4)) > 0.05), dtype=dtype)
    inputs = [mean.requires_grad_(), std.requires_grad_()]
    expected = values_and_gradients(moment_activation(mean, std, neuron), inputs)
    with without_kernels():
        found = values_and_gradients(moment_activation(mean, std, neuron), inputs)
    for k, (one, other) in enumerate(zip(found, expected, strict=True)):
        torch.testing.assert_close(one, other, rtol=1e-5, atol=1e-30 if k < 3 else 1e-11)


@pytest.mark.parametrize("neuron", NEURONS)
def test_gradcheck_with_broadcasting(neuron):
    mean = torch.tensor([-0.2, 0.8, 1.0, 3.0], dtype=torch.float64, requires_grad=True)
    std = torch.tensor([[0.3], [2.0], [20.0]], dtype=torch.float64, requires_grad=True)
    with without_kernels():
        assert torch.autograd.gradcheck(lambda *both: tuple(moment_activation(*both, neuron)), (mean, std), atol=1e-8)


def test_an_input_out_of_range_gives_nan_for_itself_alone():
    with without_kernels():
        rate = moment_activation(torch.tensor([1, torch.nan, torch.inf, 1]), torch.tensor([1, 1, 1, -1.0])).rate
    assert rate.isnan().tolist() == [False, True, True, True]


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_equals_that_of_the_kernels(kind):
    torch.manual_seed(0)
    layer = LAYERS[kind]().double()
    trials = [0.3 * torch.rand(n, 3, dtype=torch.float64) for n in (4, 7, 2)]
    inputs = trials[1] if kind == "feedforward" else pack_sequence(trials, enforce_sorted=False)
    expected = values_and_gradients(tensors_in(layer(inputs)), list(layer.parameters()))
    with without_kernels():
        found = values_and_gradients(tensors_in(layer(inputs)), list(layer.parameters()))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_stays_on_the_device_of_its_tensors(kind):
    """Tensors on torch's device `meta` have no values, so any step that needs them on the CPU fails."""
    layer = LAYERS[kind]().to("meta")
    outputs = tensors_in(layer(torch.empty((5, 3) if kind == "feedforward" else (5, 2, 3), device="meta")))
    sum(one.sum() for one in outputs).backward()
    assert all(one.is_meta and one.dtype == torch.float32 for one in outputs)
    assert all(one.grad.is_meta for one in layer.parameters())
