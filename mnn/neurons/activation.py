"""The moment activation: the spike statistics of a LIF neuron under white noise.

With g(x) = exp(x^2) int_{-inf}^x exp(-u^2) du and h(x) = exp(x^2) int_{-inf}^x exp(-u^2) g(u)^2 du
(Feng, Deng and Rossoni 2006), the upper bound ub = (v_threshold - v_rest - mean tau_m) / (std sqrt(tau_m)), and the
lower bound lb defined likewise with v_reset:

    rate     = 1 / (t_ref + 2 tau_m int_lb^ub g)
    variance = 8 tau_m^2 rate^3 int_lb^ub h
    gain     = 2 tau_m^1.5 rate^2 (g(ub) - g(lb)) / std
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import LIF
from ..numerics.threads import thread_count
from . import activation_kernels as kernels

_DEFAULT_NEURON = LIF()
_INPUTS_A_THREAD = 50_000


class Activation(NamedTuple):
    """The moments of a neuron's spikes under white noise. Each has the shape of the input."""

    rate: Floats
    """Spikes per ms."""
    variance: Floats
    """Variance of the spike count per ms, in a long window."""
    gain: Floats
    """The slope of the rate against the mean input, in spikes per mV."""


class ActivationDerivatives(NamedTuple):
    """The derivatives of the three moments by the input's mean and by its std."""

    by_mean: Activation
    """The derivatives by the mean input, per mV/ms."""
    by_std: Activation
    """The derivatives by the noise's amplitude, per mV/sqrt(ms)."""


def moment_activation(mean: ArrayLike, std: ArrayLike, neuron: LIF = _DEFAULT_NEURON) -> Activation:
    """Rate, count variance and gain for an input of `mean` mV/ms and `std` mV/sqrt(ms), which may be 0.

    The arguments broadcast; a neuron's per-neuron values run along the last axis.

    Args:
        mean: The mean input, in mV/ms.
        std: The amplitude of its white noise, in mV/sqrt(ms).
        neuron: The parameters of a leaky neuron.

    Returns:
        The rate and the count variance per ms, and the gain in spikes a mV.

    Examples:
        >>> round(1000 * float(moment_activation(1.5, 1.0).rate), 2)
        38.17
    """
    out = _evaluate(3, mean, std, neuron)
    return Activation(out[0], out[1], out[2])


def moment_derivatives(mean: ArrayLike, std: ArrayLike, neuron: LIF = _DEFAULT_NEURON) -> ActivationDerivatives:
    """The exact derivatives of `moment_activation`, as in `.by_std.rate` for d rate / d std.

    Args:
        mean: The mean input, in mV/ms.
        std: The amplitude of its white noise, in mV/sqrt(ms).
        neuron: The parameters of a leaky neuron.

    Returns:
        Two `Activation` tuples, with the derivatives by the mean and by the std.
    """
    slopes = local_slopes(mean, std, neuron)
    twice_std = 2 * np.asarray(std)
    return ActivationDerivatives(
        Activation(slopes.gain, slopes.variance_by_mean, slopes.gain_by_mean),
        Activation(
            twice_std * slopes.rate_by_noise, twice_std * slopes.variance_by_noise, twice_std * slopes.gain_by_noise
        ),
    )


class Slopes(NamedTuple):
    """The moments with their derivatives, for solvers. `noise` is the input's variance, std^2."""

    rate: Floats
    variance: Floats
    gain: Floats
    rate_by_noise: Floats
    variance_by_mean: Floats
    variance_by_noise: Floats
    gain_by_mean: Floats
    gain_by_noise: Floats


def local_slopes(mean: ArrayLike, std: ArrayLike, neuron: LIF) -> Slopes:
    """Return the moment activation together with its first derivatives by the input's mean and variance."""
    return Slopes(*_evaluate(8, mean, std, neuron))


def _evaluate(n_outputs: int, mean: ArrayLike, std: ArrayLike, neuron: LIF) -> Floats:
    """Broadcast the arguments and run the kernel over them, on Numba's number of threads if they are many."""
    if not isinstance(neuron, LIF):
        raise InputError(f"neuron must be a LIF object, but is a {type(neuron).__name__}")
    means, stds, table = checks.real_array("mean", mean), checks.real_array("std", std), neuron._table
    shape, columns = means.shape, table.shape[1]
    if stds.shape != shape or (columns > 1 and shape[-1:] != (columns,)):
        try:
            shape = np.broadcast_shapes(shape, stds.shape, (columns,) if columns > 1 else ())
        except ValueError:
            raise InputError(
                f"mean {means.shape}, std {stds.shape} and the neuron's {columns} value(s) do not broadcast"
            ) from None
    flat_means, flat_stds = _flat(means, shape), _flat(stds, shape)
    size = flat_means.size
    out = np.empty((n_outputs, size))
    if size < 2 * _INPUTS_A_THREAD:
        valid = kernels.activation(flat_means, flat_stds, table, out, 0, size)
    else:
        threads = min(thread_count(), size // _INPUTS_A_THREAD)
        edges = [size * k // threads for k in range(threads + 1)]
        with ThreadPoolExecutor(threads) as pool:
            valid = all(pool.map(partial(kernels.activation, flat_means, flat_stds, table, out), edges, edges[1:]))
    if not valid:
        limit = f"a finite number, at most {kernels.LARGEST_INPUT:g} in size"
        checks.require("mean", means, abs(means) <= kernels.LARGEST_INPUT, limit)
        checks.require("std", stds, abs(stds) <= kernels.LARGEST_INPUT, limit)
        checks.require("std", stds, stds >= 0, "0 or more")
    return out if len(shape) == 1 else out.reshape(n_outputs, *shape)


def _flat(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return the values as a contiguous, writeable vector. Numba would compile the kernel again for any other kind."""
    if values.shape == shape and values.flags.writeable:
        return values.ravel()
    return np.broadcast_to(values, shape).flatten()
