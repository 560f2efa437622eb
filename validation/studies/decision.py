"""A network that chooses between two stimuli, and a confidence from one trial's counts."""

import numpy as np
from scipy.special import ndtr

from ...sim import Input, Model, Readout, Synapses
from ...sim.checks import Floats
from ...sim.spikes import Counts

_BETWEEN_POOLS_MV = np.array([[8.0, 0.0, -8.0], [0.0, 8.0, -8.0], [6.0, 6.0, 0.0]])
"""The weights between the pools, `[target, source]` in mV, each summed over the neurons of the sending pool."""


def stimulus_pattern(pool_size: int = 20) -> Floats:
    """Return the change in each neuron's mean input that makes the first pool's exceed the second's by 1."""
    return np.repeat([0.5, -0.5, 0.0], [pool_size, pool_size, pool_size // 2])


def decision_network(stimulus: float, pool_size: int = 20, seed: int | None = None) -> Model:
    """Build two pools that excite themselves and compete through an inhibitory pool of half their size.

    The first pool's mean input exceeds the second's by `stimulus`, in mV/ms. With a seed, each weight is varied at
    random with an SD of 20%, so that networks differ as individuals do.
    """
    sizes = np.array([pool_size, pool_size, pool_size // 2])
    pool = np.repeat([0, 1, 2], sizes)
    weights = (_BETWEEN_POOLS_MV / sizes)[pool[:, None], pool] * (1 - np.eye(len(pool)))
    if seed is not None:
        weights *= np.random.default_rng(seed).normal(1, 0.2, weights.shape)
    return Model(
        synapses=Synapses(weights=weights, tau_ms=5),
        input=Input(mean=1.0 + stimulus * stimulus_pattern(pool_size), std=2.0),
        readout=Readout(weights=(pool == np.arange(2)[:, None]).astype(float)),
        window_ms=200,
    )


def lead_of_first(counts: Counts, pool_size: int, rng: np.random.Generator) -> Floats:
    """Return the first pool's spike count minus the second's. A tiny lead of random sign breaks a tie."""
    return counts @ (2 * stimulus_pattern(pool_size)) + rng.choice([-1e-6, 1e-6], counts.shape[:-1])


def poisson_confidence(counts: Counts, pool_size: int) -> Floats:
    """Return the probability that the lead has the sign of the stimulus, from one trial's counts.

    It assumes Poisson counts, and that every value of the stimulus is equally likely.
    """
    sign = 2 * stimulus_pattern(pool_size)
    return ndtr(abs(counts @ sign) / np.sqrt(np.maximum(counts @ sign**2, 1)))
