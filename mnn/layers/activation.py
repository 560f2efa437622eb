"""The moment activation for torch, on the Numba kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...sim.errors import InputError
from ...sim.model import LIF
from ..neurons import activation
from ..numerics.threads import blas_threads_for

DEFAULT_NEURON = LIF()
_DTYPES = {torch.float32: np.float32, torch.float64: np.float64}


def array_of(tensor: Tensor) -> Any:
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
        means, stds = array_of(mean), array_of(std)
        evaluate = activation.local_slopes if any(ctx.needs_input_grad) else activation.moment_activation
        ctx.slopes = evaluate(means, stds, neuron)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(mean, std)
        return tuple(torch.from_numpy(np.array(one, np.result_type(means, stds))) for one in ctx.slopes[:3])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *by_output: Tensor | None) -> tuple[Tensor | None, ...]:
        slopes, (mean, std) = ctx.slopes, ctx.saved_tensors
        given = {k: array_of(one).astype(np.float64) for k, one in enumerate(by_output) if one is not None}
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
            chain(std, by_noise, 2 * array_of(std)) if ctx.needs_input_grad[1] else None,
            None,
        )


def moment_activation(mean: Tensor, std: Tensor | float, neuron: LIF = DEFAULT_NEURON) -> Moments:
    """`spikemoments.mnn.moment_activation` for tensors. All three moments have exact first derivatives by both."""
    if not isinstance(mean, Tensor):
        raise InputError(f"mean must be a tensor, but is a {type(mean).__name__}")
    return Moments(*_Activation.apply(mean, torch.as_tensor(std, dtype=mean.dtype), neuron))


def under_noise(mean: Tensor, noise: Tensor, neuron: LIF) -> Moments:
    """The moment activation as a function of the input's variance.

    The floor keeps the root's derivative finite where a neuron gets no noise.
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
