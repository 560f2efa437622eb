"""Reduces a neuron's Markov chain to a few averages of its state, and finds the linear equations that step them.

An observable is a function of a neuron's state. With m the population's averages of the observables, p the share of
neurons that is expected to fire in a step, and a the share that does:

    p = p0 + c (m - m0)        m' = m0 + T (m - m0) + k (a - p)

The gain k is that of Kalman's filter, so one random count in each step gives the neuron's whole spectrum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from .chain import Chain

_N_HORIZONS = 24
_OTHER_STATES = 0.02
"""The weight that the regression gives to the states that the neuron visits under other inputs."""
_MOST_ITERATIONS = 600
_LEAST_INNOVATION = 0.05


class Observables(NamedTuple):
    values: Floats
    """`[state, observable]`, orthonormal under `weights`."""
    weights: Floats
    """The probability of each state, averaged over the stationary distributions under several inputs."""


def observables_of(chains: Sequence[Chain], count: int, longest_steps: int) -> Observables:
    """Choose up to `count` observables that best predict a neuron's future spikes.

    They are the principal components of the expected spike count given the state, over horizons from one step to
    `longest_steps`, in all the `chains`.
    """
    horizons = set(np.geomspace(1, longest_steps, _N_HORIZONS).round().astype(int).tolist())
    expected = []
    for chain in chains:
        in_step, within = chain.stepped(chain.hazard)[1], 0 * chain.hazard
        for n_steps in range(1, longest_steps + 1):
            within = in_step + chain.stepped(within)[0]
            if n_steps in horizons:
                expected.append(within)
    weights = np.mean([np.maximum(chain.stationary, 0) for chain in chains], axis=0)
    weights = (weights + 1e-4 / len(weights)) / (weights.sum() + 1e-4)
    centred = np.transpose(expected) - np.dot(expected, weights)
    centred /= np.sqrt(weights @ centred**2) + 1e-12
    _, sizes, mixtures = np.linalg.svd(np.sqrt(weights)[:, None] * centred, full_matrices=False)
    is_real = sizes[:count] > 1e-9 * sizes[0]
    return Observables(centred @ (mixtures[:count][is_real].T / sizes[:count][is_real]), weights)


class Projection(NamedTuple):
    """The coefficients of the equations above, for one input or for many along leading axes."""

    p0: Floats
    m0: Floats
    transition: Floats
    """T, as `[to, from]`."""
    readout: Floats
    """The vector c, which gives the chance of a spike from the averages."""
    after_spike: Floats
    """The mean of the observables at the end of a step, among the neurons that fired in it."""


def projection_of(chain: Chain, observables: Observables, step_ms: float) -> Projection:
    """Return the equations' coefficients, by regressing the next observables and the spike on the present ones."""
    stationary, values = chain.stationary, observables.values
    after, during = chain.stepped(np.column_stack([values, chain.hazard]))
    m0, rate = stationary @ values, stationary @ chain.hazard
    weights, present = np.maximum(stationary, 0) + _OTHER_STATES * observables.weights, values - m0
    following = np.column_stack([after[:, :-1] - m0, step_ms * (during[:, -1] - rate)])
    slopes = np.linalg.solve((weights * present.T) @ present, (weights * present.T) @ following).T
    # A neuron that never fires has no spikes to average over, and takes those that it would have under other inputs.
    firing = np.maximum((stationary + 1e-7 * observables.weights) @ chain.spiking, 0) + 1e-30 * observables.weights
    return Projection(rate * step_ms, m0, slopes[:-1], slopes[-1], firing @ during[:, :-1] / firing.sum())


def damped(transition: Floats) -> Floats:
    """Return `transition[input, to, from]` with every eigenvalue outside the unit circle reflected to the inside."""
    values, vectors = np.linalg.eig(transition)
    found = transition.copy()
    for k in np.flatnonzero(abs(values).max(axis=-1) > 1):
        moved = np.where(abs(values[k]) > 1, 1 / values[k].conj(), values[k])
        found[k] = ((vectors[k] * moved) @ np.linalg.inv(vectors[k])).real
    return found


def noise_gain(one: Projection) -> tuple[Floats, Floats]:
    """Return the Kalman gain k, and the share of a count's binomial variance that the averages do not explain.

    `one` and the results have the inputs along a first axis.
    """
    transition, readout, jump = one.transition, one.readout[..., None], (one.after_spike - one.m0)[..., None]
    covariance, share = np.zeros_like(transition), np.maximum(1 - one.p0, 0.1)[:, None, None]
    gain, variance, is_sound = jump / share, share, np.ones(share.shape, bool)
    for _ in range(_MOST_ITERATIONS):
        explained, before = covariance @ readout, gain
        # If the projection has made the spectrum negative, no gain exists, and the last valid iterate is kept.
        is_sound &= (left := share - readout.mT @ explained) > _LEAST_INNOVATION * share
        variance = np.where(is_sound, left, variance)
        gain = np.where(is_sound, (jump - transition @ explained) / variance, gain)
        stepped = transition @ covariance @ transition.mT + variance * gain @ gain.mT
        if covariance.any() and abs(gain - before).max() < 1e-5:
            break
        covariance = np.where(is_sound, stepped, covariance)
    return gain[..., 0], (variance / share)[:, 0, 0]
