"""A recurrent moment network for torch, whose fluctuations may or may not act back on its mean."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence
from torch.utils.checkpoint import checkpoint

from ...sim import checks
from ...sim.checks import Indices, PerNeuron
from ...sim.errors import InputError
from ...sim.model import LIF, Input, Model, Synapses
from ..single_neurons import recurrence
from .activation import DEFAULT_NEURON, array_of, has_kernels, like, under_noise

RATE_UNIT = 1 / 16
"""The rate, in spikes per ms, for which `weight` is given. It is a power of two, so weights convert without rounding.
"""


class _Recurrence(torch.autograd.Function):
    """All steps as one node of the graph, which is several times faster than a node for each operation."""

    @staticmethod
    def forward(
        ctx: Any, drive: Tensor, weights: Tensor, running: Indices, layer: "Recurrent"
    ) -> tuple[Tensor, Tensor]:
        ctx.running, ctx.release = running, layer.step_ms / layer.tau_ms
        ctx.course = recurrence.follow(
            array_of(drive), running, array_of(weights), layer.std, layer.neuron, ctx.release
        )
        ctx.save_for_backward(weights)
        return torch.from_numpy(ctx.course.mean), torch.from_numpy(ctx.course.rate)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_mean: Tensor, by_rate: Tensor) -> tuple[Tensor | None, ...]:
        weights, given = array_of(ctx.saved_tensors[0]), (array_of(by_mean), array_of(by_rate))
        by_drive = recurrence.gradient_by_drive(ctx.course, ctx.running, weights, ctx.release, *given)
        return torch.from_numpy(by_drive), torch.from_numpy(by_drive.T @ ctx.course.filtered), None, None


class _VarianceRecurrence(torch.autograd.Function):
    """The recurrence of the rates together with the variances, which set the noise."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weights: Tensor, running: Indices, layer: "Recurrent") -> tuple[Tensor, ...]:
        ctx.running, ctx.release = running, layer.step_ms / layer.tau_ms
        ctx.course = course = recurrence.follow_with_variance(
            array_of(drive), running, array_of(weights), layer.std, layer.neuron, ctx.release
        )
        ctx.save_for_backward(weights)
        return torch.from_numpy(course.mean), torch.from_numpy(course.rate), torch.from_numpy(course.variance)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *by_output: Tensor) -> tuple[Tensor | None, ...]:
        weights, given = array_of(ctx.saved_tensors[0]), map(array_of, by_output)
        by_drive, by_weights = recurrence.gradients_with_variance(ctx.course, ctx.running, weights, ctx.release, *given)
        return torch.from_numpy(by_drive), torch.from_numpy(by_weights), None, None


class RecurrentOutput(NamedTuple):
    """The output without coupling. Each field is `[trial, step, neuron]`, or is packed as the inputs were."""

    rate: Any
    """The rate in spikes per ms."""
    mean: Any
    """The input's mean in mV/ms. `moment_activation(mean, layer.std, layer.neuron)` gives the other moments."""


class CoupledOutput(NamedTuple):
    """The output with coupling. The first three fields are `[trial, step, neuron]`, or packed as the inputs were."""

    rate: Any
    """The rate in spikes per ms."""
    mean: Any
    """The input's mean in mV/ms."""
    variance: Any
    """The variance of the spike counts, per ms."""
    covariance: Tensor | None
    """The covariance per ms after each trial's last step, `[trial, neuron, neuron]`.

    Only the coupling `full` gives it.
    """


class Recurrent(torch.nn.Module):
    """LIF neurons under background noise `std`, coupled by synapses with time constant `tau_ms`, in Euler steps.

    The `coupling` says how the neurons' fluctuations add to that noise. With `none` they do not, which is right for
    synapses that are slow against the membrane. With `variance` the neurons count as independent, and with `full` their
    whole covariance passes through the weights. These are the `variance` and `classic` theories, and give a
    `CoupledOutput`. The covariance follows its input with `tau_ms`, as the rates do.

    `input` maps the inputs to a drive in mV/ms, and `weight` is in mV/ms for 62.5 Hz, so that both are of order 1.

    Args:
        n_inputs: The number of inputs at each step.
        n_neurons: The number of neurons.
        neuron: The parameters of a leaky neuron.
        std: The amplitude of the background noise, in mV/sqrt(ms).
        tau_ms: The synapses' time constant.
        step_ms: The Euler step.
        coupling: `none`, `variance` or `full`.
    """

    def __init__(
        self,
        n_inputs: int,
        n_neurons: int,
        *,
        neuron: LIF = DEFAULT_NEURON,
        std: PerNeuron = 3.0,
        tau_ms: float = 100.0,
        step_ms: float = 20.0,
        coupling: str = "none",
    ) -> None:
        super().__init__()
        checks.require_known("coupling", coupling, recurrence.COUPLINGS)
        n_inputs, n = checks.whole_number("n_inputs", n_inputs, 1), checks.whole_number("n_neurons", n_neurons, 1)
        checks.require_size("n_neurons", n)
        self.tau_ms, self.step_ms = checks.positive("tau_ms", tau_ms), checks.positive("step_ms", step_ms)
        checks.require("step_ms", step_ms, step_ms <= tau_ms, f"at most tau_ms ({tau_ms:g})")
        self.neuron, self.std, self.coupling = neuron, std, coupling
        self.input = torch.nn.Linear(n_inputs, n)
        self.weight = torch.nn.Parameter(RATE_UNIT * (10 * torch.eye(n) + 6 * torch.randn(n, n) / n**0.5))
        torch.nn.init.normal_(self.input.weight, std=4 / n_inputs**0.5)
        torch.nn.init.ones_(self.input.bias)
        self.std = self.to_model().input.std  # checked against the size

    def forward(self, inputs: Tensor | PackedSequence) -> "CoupledOutput | RecurrentOutput":
        """`inputs` is `[trial, step, input]`, or a `PackedSequence` for trials of different lengths."""
        courses: list[Any]
        if isinstance(inputs, PackedSequence):
            rows, covariance = self._run(inputs.data, inputs.batch_sizes.numpy())
            courses = [PackedSequence(one, *inputs[1:]) for one in rows]
            if covariance is not None and inputs.unsorted_indices is not None:
                covariance = covariance[inputs.unsorted_indices]
        else:
            if inputs.ndim != 3 or not inputs.numel():
                raise InputError(f"inputs has shape {tuple(inputs.shape)}, but must be [trial, step, input]")
            n_trials, n_steps, _ = inputs.shape
            rows, covariance = self._run(inputs.transpose(0, 1).flatten(0, 1), np.full(n_steps, n_trials))
            courses = [one.unflatten(0, (n_steps, n_trials)).transpose(0, 1) for one in rows]
        mean, rate, *variance = courses
        return CoupledOutput(rate, mean, variance[0], covariance) if variance else RecurrentOutput(rate, mean)

    def _run(self, rows: Tensor, running: Indices) -> tuple[tuple[Tensor, ...], Tensor | None]:
        """Return each row's mean, rate and, with coupling, variance; and under `full` each trial's last covariance."""
        drive, weights = self.input(rows), self.weight / RATE_UNIT
        if self.coupling == "full" or not has_kernels(drive):
            return self._run_step_by_step(drive, weights, running)
        steps = _Recurrence if self.coupling == "none" else _VarianceRecurrence
        return steps.apply(drive, weights, running, self), None

    def _run_step_by_step(
        self, drive: Tensor, weights: Tensor, running: Indices
    ) -> tuple[tuple[Tensor, ...], Tensor | None]:
        """Step in torch's own graph. The `spread` is the filtered counts' covariance, or else their variances."""
        n, is_full, background = len(weights), self.coupling == "full", like(drive, np.square(self.std))
        filtered, spread = drive.new_zeros(running[0], n), drive.new_zeros(running[0], *[n] * (1 + is_full))
        if not is_full:
            step = partial(self._step_with_variances, weights, weights.square(), background)
        else:  # each step is calculated again for its gradient, so that it keeps one matrix a trial, not six
            step = partial(
                checkpoint,
                self._step_with_covariance,
                weights,
                background,
                use_reentrant=False,
                preserve_rng_state=False,
            )
        steps, ended = [], []
        for rows, n_going_on in zip(drive.split(running.tolist()), [*running[1:], 0], strict=True):
            *outputs, filtered, spread = step(rows, filtered, spread)
            steps.append(outputs[:2] if self.coupling == "none" else outputs)
            if n_going_on < len(rows):
                ended.append(spread[n_going_on:])
                filtered, spread = filtered[:n_going_on], spread[:n_going_on]
        return tuple(torch.cat(one) for one in zip(*steps, strict=True)), torch.cat(ended[::-1]) if is_full else None

    def _step_with_variances(
        self, weights: Tensor, squares: Tensor, background: Tensor, drive: Tensor, filtered: Tensor, variances: Tensor
    ) -> tuple[Tensor, ...]:
        mean, release = drive + filtered @ weights.T, self.step_ms / self.tau_ms
        noise = background if self.coupling == "none" else background + variances @ squares.T
        rate, variance, _ = under_noise(mean, noise, self.neuron)
        return mean, rate, variance, filtered.lerp(rate, release), variances.lerp(variance, release)

    def _step_with_covariance(
        self, weights: Tensor, background: Tensor, drive: Tensor, filtered: Tensor, covariance: Tensor
    ) -> tuple[Tensor, ...]:
        mean, received = drive + filtered @ weights.T, (covariance @ weights.T).mT @ weights.T
        noise = received.diagonal(dim1=1, dim2=2) + background
        # The 1e-9 keeps silent neurons from giving denormal numbers, which are many times slower.
        rate, variance, gain = (one + 1e-9 for one in under_noise(mean, noise, self.neuron))
        target = (received * (gain[:, :, None] * gain[:, None])).diagonal_scatter(variance, dim1=1, dim2=2)
        release = self.step_ms / self.tau_ms
        return mean, rate, variance, filtered.lerp(rate, release), covariance.lerp(target, release)

    def to_model(self) -> Model:
        """The same network for `predict` and `simulate`, with inputs of 0. A cue of `input.weight @ x` gives it x."""
        return Model(
            neuron=self.neuron,
            synapses=Synapses(weights=array_of(self.weight) / RATE_UNIT, tau_ms=self.tau_ms),
            input=Input(mean=array_of(self.input.bias), std=self.std),
        )
