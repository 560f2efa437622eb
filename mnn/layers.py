"""The moment activation and a recurrent layer for torch, on the Numba kernels. They need the extra `train`."""

from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence

from ..sim import checks
from ..sim.checks import PerNeuron
from ..sim.errors import InputError
from ..sim.model import LIF, Input, Model, Synapses
from .dynamics import recurrence
from .neurons import activation

__all__ = ["Moments", "Recurrent", "RecurrentOutput", "moment_activation"]

RATE_UNIT = 1 / 16
"""Spikes per ms. With a power of two, weights change units without rounding."""

_DEFAULT_NEURON = LIF()
_DTYPES = {torch.float32: np.float32, torch.float64: np.float64}


def _array(tensor: Tensor) -> Any:
    if not tensor.is_cpu or tensor.dtype not in _DTYPES:
        raise InputError(f"a tensor is {tensor.dtype} on {tensor.device}, but must be float32 or float64 on the CPU")
    return tensor.detach().numpy()


class Moments(NamedTuple):
    rate: Tensor
    variance: Tensor
    gain: Tensor


class _Activation(torch.autograd.Function):
    """The kernel gives the derivatives in the same pass as the moments, at less than the cost of a second one."""

    @staticmethod
    def forward(ctx: Any, mean: Tensor, std: Tensor, neuron: LIF) -> tuple[Tensor, ...]:
        means, stds = _array(mean), _array(std)
        evaluate = activation.local_slopes if any(ctx.needs_input_grad) else activation.moment_activation
        ctx.slopes = evaluate(means, stds, neuron)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(mean, std)
        return tuple(torch.from_numpy(np.array(one, np.result_type(means, stds))) for one in ctx.slopes[:3])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *by_output: Tensor | None) -> tuple[Tensor | None, ...]:
        slopes, (mean, std) = ctx.slopes, ctx.saved_tensors
        given = {k: _array(one).astype(np.float64) for k, one in enumerate(by_output) if one is not None}
        if not given:
            return None, None, None

        def chain(tensor: Tensor, rows: Any, factor: Any = None) -> Tensor:
            total = reduce(iadd, (one * rows[k] for k, one in given.items()))
            if factor is not None:
                total *= factor
            return torch.from_numpy(np.asarray(total, _DTYPES[tensor.dtype])).sum_to_size(tensor.shape)

        by_mean = slopes.gain, slopes.variance_by_mean, slopes.gain_by_mean
        by_noise = slopes.rate_by_noise, slopes.variance_by_noise, slopes.gain_by_noise
        return (
            chain(mean, by_mean) if ctx.needs_input_grad[0] else None,
            chain(std, by_noise, 2 * _array(std)) if ctx.needs_input_grad[1] else None,
            None,
        )


def moment_activation(mean: Tensor, std: Tensor | float, neuron: LIF = _DEFAULT_NEURON) -> Moments:
    """`spikemoments.mnn.moment_activation` for tensors. All three moments have exact first derivatives by both."""
    if not isinstance(mean, Tensor):
        raise InputError(f"mean must be a tensor, but is a {type(mean).__name__}")
    return Moments(*_Activation.apply(mean, torch.as_tensor(std, dtype=mean.dtype), neuron))


class _Recurrence(torch.autograd.Function):
    """All steps as one node of the graph, which is several times faster than a node for each operation."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weights: Tensor, running: Any, layer: "Recurrent") -> tuple[Tensor, Tensor]:
        ctx.running, ctx.release = running, layer.step_ms / layer.tau_ms
        ctx.course = recurrence.follow(_array(drive), running, _array(weights), layer.std, layer.neuron, ctx.release)
        ctx.save_for_backward(weights)
        return torch.from_numpy(ctx.course.mean), torch.from_numpy(ctx.course.rate)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_mean: Tensor, by_rate: Tensor) -> tuple[Tensor | None, ...]:
        weights, given = _array(ctx.saved_tensors[0]), (_array(by_mean), _array(by_rate))
        by_drive = recurrence.gradient_by_drive(ctx.course, ctx.running, weights, ctx.release, *given)
        return torch.from_numpy(by_drive), torch.from_numpy(by_drive.T @ ctx.course.filtered), None, None


class RecurrentOutput(NamedTuple):
    """Each is `[trial, step, neuron]`, or packed as the inputs were."""

    rate: Any
    """Spikes per ms."""
    mean: Any
    """The input's mean in mV/ms. `moment_activation(mean, layer.std, layer.neuron)` gives the other moments."""


class Recurrent(torch.nn.Module):
    """LIF neurons under background noise `std`, coupled by synapses with time constant `tau_ms`, in Euler steps.

    The synapses must be slow against the membrane: their fluctuations are not counted as white noise.
    `input` maps the inputs to a drive in mV/ms, and `weight` is in mV/ms for 62.5 Hz, so that both are of order 1.
    """

    def __init__(
        self,
        n_inputs: int,
        n_neurons: int,
        *,
        neuron: LIF = _DEFAULT_NEURON,
        std: PerNeuron = 3.0,
        tau_ms: float = 100.0,
        step_ms: float = 20.0,
    ) -> None:
        super().__init__()
        n_inputs, n = checks.whole_number("n_inputs", n_inputs, 1), checks.whole_number("n_neurons", n_neurons, 1)
        checks.require_size("n_neurons", n)
        self.tau_ms, self.step_ms = checks.positive("tau_ms", tau_ms), checks.positive("step_ms", step_ms)
        checks.require("step_ms", step_ms, step_ms <= tau_ms, f"at most tau_ms ({tau_ms:g})")
        self.neuron, self.std = neuron, std
        self.input = torch.nn.Linear(n_inputs, n)
        self.weight = torch.nn.Parameter(RATE_UNIT * (10 * torch.eye(n) + 6 * torch.randn(n, n) / n**0.5))
        torch.nn.init.normal_(self.input.weight, std=4 / n_inputs**0.5)
        torch.nn.init.ones_(self.input.bias)
        self.std = self.to_model().input.std  # checked against the size

    def forward(self, inputs: Tensor | PackedSequence) -> RecurrentOutput:
        """`inputs` is `[trial, step, input]`, or a `PackedSequence` for trials of different lengths."""
        if isinstance(inputs, PackedSequence):
            mean, rate = self._run(inputs.data, inputs.batch_sizes.numpy())
            return RecurrentOutput(*(PackedSequence(one, *inputs[1:]) for one in (rate, mean)))
        if inputs.ndim != 3 or not inputs.numel():
            raise InputError(f"inputs has shape {tuple(inputs.shape)}, but must be [trial, step, input]")
        n_trials, n_steps, _ = inputs.shape
        mean, rate = self._run(inputs.transpose(0, 1).flatten(0, 1), np.full(n_steps, n_trials))
        return RecurrentOutput(*(one.unflatten(0, (n_steps, n_trials)).transpose(0, 1) for one in (rate, mean)))

    def _run(self, rows: Tensor, running: Any) -> tuple[Tensor, Tensor]:
        return _Recurrence.apply(self.input(rows), self.weight / RATE_UNIT, running, self)

    def to_model(self) -> Model:
        """The same network for `predict` and `simulate`, with inputs of 0. A cue of `input.weight @ x` gives it x."""
        return Model(
            neuron=self.neuron,
            synapses=Synapses(weights=_array(self.weight) / RATE_UNIT, tau_ms=self.tau_ms),
            input=Input(mean=_array(self.input.bias), std=self.std),
        )
