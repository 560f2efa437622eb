"""The spike count of a neuron that starts at rest, under white noise that is constant from then on.

Let F0(p) be the Laplace transform of the time to the first spike, and F(p) that of an interval. The count's mean has
the transform F0 / (p (1 - F)), and its mean square has that transform times (1 + F) / (1 - F). F0, F and their
derivatives by the input come from passage.py.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats
from ..numerics import laplace
from .passage import passage
from .spectra import WorkingPoint

_SETTLING_SPIKES = 20
"""After this many spikes, the count's moments are taken to grow at their stationary rates.

By then the variance is a small difference between the mean square and the squared mean.
"""
_MOST_TERMS, _TERMS_A_GROUP = 264, 24

Transfer = Callable[[Any], Any]
"""A synapse's transfer function, of an angular frequency in rad/ms that may be complex."""


class Onset(NamedTuple):
    """The mean (`spikes`) and the variance of the count from rest, for each neuron of a working point."""

    spikes: Floats
    variance: Floats
    by_mean: Floats
    """The derivative of `spikes` by the input's mean."""
    by_noise: Floats
    """The derivative of `spikes` by the input's variance."""
    delivered: Floats
    """`[synapse, neuron]`: how many of the spikes have passed each synapse."""


def counts_from_rest(point: WorkingPoint, time_ms: float, transfers: Sequence[Transfer], lag_ms: float) -> Onset:
    """Return the moments of each neuron's count from 0 to `time_ms`.

    `transfers` are the transfer functions of the synapses that carry its spikes, and `lag_ms` is their longest lag.
    """
    followed_ms = np.minimum(time_ms, np.maximum(_SETTLING_SPIKES / point.rate, 8 * lag_ms))
    n_terms = np.minimum(-(-point.euler_terms(followed_ms) // _TERMS_A_GROUP) * _TERMS_A_GROUP, _MOST_TERMS)
    slopes = point.slopes
    paces = [slopes.rate, slopes.variance, slopes.gain, slopes.rate_by_noise, *[slopes.rate] * len(transfers)]
    found = (time_ms - followed_ms) * np.array(paces)
    for n in np.unique(n_terms):
        neurons = np.flatnonzero(n_terms == n)
        found[:, neurons] += _inverted(point.of(neurons), followed_ms[neurons], n, transfers)
    count = np.maximum(found[0], 0.0)
    least_variance = count % 1 * (1 - count % 1)  # that of a count which takes only two values
    return Onset(count, np.maximum(found[1], least_variance), found[2], found[3], np.clip(found[4:], 0.0, count))


def _inverted(point: WorkingPoint, time_ms: Floats, n_terms: int, transfers: Sequence[Transfer]) -> Floats:
    """Return the fields of `Onset` as the rows of one array, by inverting their Laplace transforms."""
    p = laplace.nodes(n_terms, time_ms)
    again = passage(point.lower, point.upper, p * point.tau)
    first = again if np.array_equal(point.rest, point.lower) else passage(point.rest, point.upper, p * point.tau)
    later = 1 / (1 - np.exp(again[0] - p * point.t_ref)) - 1  # F / (1 - F)
    mean = np.exp(first[0]) * (1 + later) / p

    def change(at_rest: Any, at_reset: Any, at_threshold: Any) -> Complexes:
        """Return the change of the mean's transform if rest, reset and threshold move by these scaled amounts."""
        upper = at_threshold * again[2]
        return mean * (at_rest * first[1] - upper + later * (at_reset * again[1] - upper))

    by_mean = change(1, 1, 1) * -point.tau / point.unit_mv
    by_noise = change(point.rest, point.lower, point.upper) * -point.tau / (2 * point.unit_mv**2)
    delivered = (mean * transfer(-1j * p) for transfer in transfers)
    transforms = mean, mean * (1 + 2 * later), by_mean, by_noise, *delivered
    found = np.array([laplace.inverse(one, time_ms) for one in transforms])
    found[1] -= found[0] ** 2
    return found
