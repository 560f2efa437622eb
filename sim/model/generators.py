"""Seeded random weights, `[post, pre]` in mV per spike. No neuron connects to itself."""

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats


def gaussian_weights(*, n_neurons: int, coupling_mv: float, mean_mv: float = 0.0, seed: int = 0) -> Floats:
    """Independent normal weights with SD `coupling_mv / sqrt(N)` and mean `mean_mv / N`.

    The eigenvalues fill a disc of radius `coupling_mv`, whatever the size.

    Args:
        n_neurons: The number of neurons, N.
        coupling_mv: The weights' SD, times sqrt(N).
        mean_mv: The weights' mean, times N.
        seed: The seed of the random numbers.

    Returns:
        A `[post, pre]` matrix in mV per spike, with no synapse of a neuron onto itself.
    """
    n = checks.whole_number("n_neurons", n_neurons, 1)
    checks.require_size("n_neurons", n)
    spread = checks.non_negative("coupling_mv", coupling_mv) / np.sqrt(n)
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    weights = rng.normal(checks.number("mean_mv", mean_mv) / n, spread, (n, n))
    np.fill_diagonal(weights, 0.0)
    return weights


def sparse_ei_weights(
    *,
    n_neurons: int,
    excitatory_mv: float,
    inhibitory_mv: float,
    connection_probability: float = 0.1,
    excitatory_fraction: float = 0.8,
    seed: int = 0,
) -> sparse.csr_array:
    """Sparse random weights for an excitatory population followed by an inhibitory one.

    Every neuron receives the same number of synapses from each population: `connection_probability` times that
    population's size, rounded.

    Args:
        n_neurons: The number of neurons in both populations together.
        excitatory_mv: The weight of an excitatory synapse.
        inhibitory_mv: The weight of an inhibitory synapse, which is negative.
        connection_probability: The share of each population from which a neuron receives synapses.
        excitatory_fraction: The share of the neurons that is excitatory.
        seed: The seed of the wiring.

    Returns:
        A sparse `[post, pre]` matrix, in mV per spike.
    """
    n = checks.whole_number("n_neurons", n_neurons, 1)
    checks.require_sparse_size("n_neurons", n, 0)
    excitatory = checks.non_negative("excitatory_mv", excitatory_mv)
    inhibitory = checks.number("inhibitory_mv", inhibitory_mv)
    checks.require("inhibitory_mv", inhibitory, inhibitory <= 0, "0 or negative")
    probability = checks.share("connection_probability", connection_probability)
    split = round(n * checks.share("excitatory_fraction", excitatory_fraction))
    populations = [(range(split), excitatory), (range(split, n), inhibitory)]
    most = n * sum(round(probability * len(population)) for population, _ in populations)
    checks.require_sparse_size("connection_probability", n, most)
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    values, sources, ends, end = np.empty(most), np.empty(most, np.int32), np.zeros(n + 1, np.int32), 0
    for post in range(n):
        for population, weight in populations:
            n_others = len(population) - (post in population)
            in_degree = min(round(probability * len(population)), n_others)
            chosen = population.start + np.sort(rng.choice(n_others, in_degree, replace=False))
            if post in population:
                chosen += chosen >= post
            start, end = end, end + in_degree
            sources[start:end], values[start:end] = chosen, weight
        ends[post + 1] = end
    weights = sparse.csr_array((values[:end], sources[:end], ends), shape=(n, n))
    weights.eliminate_zeros()
    return weights
