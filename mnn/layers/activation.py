"""The moment activation for torch: by the Numba kernels on the CPU, and by plain torch operations elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...sim.checks import PerNeuron
from ...sim.errors import InputError
from ...sim.model import LIF
from ..neurons import activation
from ..numerics.threads import blas_threads_for
from .plain_activation import plain_slopes

DEFAULT_NEURON = LIF()


def has_kernels(tensor: Tensor) -> bool:
    """Whether Numba's kernels can take the tensor. If not, plain torch operations do their work."""
    return tensor.is_cpu


def array_of(tensor: Tensor) -> Any:
    """Return a float32 or float64 tensor as a NumPy array. It shares the tensor's memory if that is on the CPU."""
    if tensor.dtype not in (torch.float32, torch.float64):
        raise InputError(f"a tensor is {tensor.dtype}, but must be float32 or float64")
    return tensor.detach().cpu().numpy()


class Moments(NamedTuple):
    """The rate and the count variance per ms, and the gain in spikes a mV."""

    rate: Tensor
    variance: Tensor
    gain: Tensor


def _slopes(mean: Tensor, std: Tensor, neuron: LIF, with_derivatives: bool) -> tuple[Tensor, ...]:
    """The fields of `Slopes`, or only the three moments, in float64."""
    if not has_kernels(mean):
        return plain_slopes(mean, std, neuron, with_derivatives)
    evaluate = activation.local_slopes if with_derivatives else activation.moment_activation
    return tuple(torch.from_numpy(np.asarray(one)) for one in evaluate(array_of(mean), array_of(std), neuron))


class _Activation(torch.autograd.Function):
    """The moment activation for autograd.

    The forward pass also finds the derivatives, which costs less than a second pass would.
    """

    @staticmethod
    def forward(ctx: Any, mean: Tensor, std: Tensor, neuron: LIF) -> tuple[Tensor, ...]:
        ctx.slopes = _slopes(mean, std, neuron, any(ctx.needs_input_grad))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(mean, std)
        return tuple(one.to(mean.dtype, copy=True) for one in ctx.slopes[:3])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *by_output: Tensor | None) -> tuple[Tensor | None, ...]:
        slopes, (mean, std) = activation.Slopes(*ctx.slopes), ctx.saved_tensors
        given = {k: one.double() for k, one in enumerate(by_output) if one is not None}
        if not given:
            return None, None, None

        def chain(*rows: Any) -> Tensor:
            return reduce(iadd, (one * rows[k] for k, one in given.items()))

        by_mean = by_std = None
        if ctx.needs_input_grad[0]:
            by_mean = chain(slopes.gain, slopes.variance_by_mean, slopes.gain_by_mean).sum_to_size(mean.shape)
        if ctx.needs_input_grad[1]:
            by_noise = chain(slopes.rate_by_noise, slopes.variance_by_noise, slopes.gain_by_noise)
            by_std = 2 * std * by_noise.sum_to_size(std.shape)
        return by_mean, by_std, None


def moment_activation(mean: Tensor, std: Tensor | float, neuron: LIF = DEFAULT_NEURON) -> Moments:
    """`spikemoments.mnn.moment_activation` for tensors, on the device of `mean`.

    All three moments have exact first derivatives by both `mean` and `std`.
    """
    if not isinstance(mean, Tensor):
        raise InputError(f"mean must be a tensor, but is a {type(mean).__name__}")
    return Moments(*_Activation.apply(mean, like(mean, std), neuron))


def like(tensor: Tensor, values: Tensor | PerNeuron) -> Tensor:
    """The values, with the type and on the device of the tensor."""
    if isinstance(values, Tensor):
        return values.to(tensor)
    return tensor.new_tensor(values) if np.ndim(values) else tensor.new_full((), float(values))


def under_noise(mean: Tensor, noise: Tensor, neuron: LIF) -> Moments:
    """Return the moment activation as a function of the input's variance `noise`, in place of its std.

    A small floor on the variance keeps the square root's derivative finite where a neuron gets no noise.
    """
    return moment_activation(mean, noise.clamp(min=1e-12).sqrt(), neuron)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run on one thread: on matrices this small, torch's and NumPy's threads starve each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with blas_threads_for(1):
            yield
    finally:
        torch.set_num_threads(before)
