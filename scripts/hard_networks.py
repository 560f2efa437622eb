"""Networks of any size on which the fast `response` is set against the exact one, each hard for it in its own way."""

from dataclasses import replace

import numpy as np

from spikemoments.sim import (
    LIF,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Readout,
    Receptor,
    Source,
    Synapses,
    sparse_ei_weights,
)

TARGETS = {"rates": 2e-3, "variances": 5e-3, "correlations": 2e-3}


def errors_of(fast, exact):
    """As `Prediction.numerical_error` defines them."""
    firing = exact.count_variance > 1e-6

    def pairs(prediction):
        sd = np.sqrt(prediction.count_variance[firing])
        return (prediction.count_covariance[np.ix_(firing, firing)] / np.outer(sd, sd))[np.triu_indices(len(sd), 1)]

    return {
        "rates": np.sqrt(np.mean((fast.rate_hz - exact.rate_hz) ** 2)) / exact.rate_hz.mean(),
        "variances": np.median(abs(fast.count_variance[firing] / exact.count_variance[firing] - 1)),
        "correlations": np.sum((pairs(fast) - pairs(exact)) ** 2) / np.sum(pairs(exact) ** 2),
    }


def networks(n, seed):
    """By name. `n` is a multiple of 20."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((n, n)) / np.sqrt(n) * (1 - np.eye(n))
    distance = abs((np.subtract.outer(np.arange(n), np.arange(n)) + n // 2) % n - n // 2)
    others, half = 1 - np.eye(n), rng.random((n, n)) < 0.5
    factors = rng.standard_normal((n, 8))
    shared = factors @ factors.T + 30 * np.eye(n) + 10 * np.exp(-distance / 3)
    correlation = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))

    def plain(weights, tau_ms=0.0, delay_ms=0.0, window_ms=500, neuron=None, **given):
        synapses = Synapses(weights=weights, tau_ms=tau_ms, delay_ms=delay_ms)
        given = {"mean": 1.0, "std": 2.0} | given
        return Model(synapses=synapses, input=Input(**given), neuron=neuron or LIF(), window_ms=window_ms)

    def ei(excitatory_mv, g):
        weights = {"excitatory_mv": excitatory_mv, "inhibitory_mv": -g * excitatory_mv}
        return sparse_ei_weights(n_neurons=n, connection_probability=20 / n, seed=seed, **weights)

    def blocks(size, shift=0):
        return np.kron(np.eye(n // size, k=shift), np.ones((size, size))) * others / size

    def populations(*projections, **more):
        sizes = {"E": Population(size=4 * n // 5), "I": Population(size=n // 5, neuron={"tau_m_ms": 10})}
        receptors = {"ampa": Receptor(tau_ms=2), "gaba": Receptor(tau_ms=6, rise_ms=1), "nmda": Receptor(tau_ms=60)}
        more = {"input": Input(mean=1.3, std=3.0), "window_ms": 100} | more
        return Model(populations=sizes, receptors=receptors, projections=projections, seed=seed, **more)

    def to_all(source, weight_mv, in_degree=12, **more):
        return Projection(source=source, target=["E", "I"], in_degree=in_degree, weight_mv=weight_mv, **more)

    return {
        "random, currents": plain(6.5 * normal, 5),
        "random, jumps": plain(6.5 * normal),
        "random, short window": plain(10 * normal, 2, 1.5, window_ms=10),
        "random, strong": plain(20 * normal, 5, window_ms=100),
        "symmetric": plain(5 * (normal + normal.T), 0, 1, window_ms=50),
        "chain": plain(18 * blocks(10, -1), mean=0.6, window_ms=50),
        "chain of single neurons": plain(6 * np.eye(n, k=-1), 0, 2, window_ms=20),
        "20 clusters": plain(12 * blocks(n // 20) + 2 * normal, mean=0.7, window_ms=100),
        "small clusters": plain(10 * blocks(4), 1, mean=0.7, window_ms=50),
        "ring": plain(-1.2 * (distance < 15) * half * others, 3, mean=1.4, window_ms=50),
        "excitation and inhibition": plain(ei(0.6, 5), 0, 1.5, window_ms=20),
        "strong inhibition": plain(ei(0.5, 12), 2, 1, mean=2.0, std=3.0, window_ms=100),
        "uniform inhibition": plain(-80 / n * others + 3 * normal, 1, 0.5, mean=3.0, window_ms=50),
        "regular": plain(2 * normal, 5, mean=rng.uniform(1.4, 2.0, n), std=0.7, window_ms=100),
        "half silent": plain(8 * normal, 3, mean=np.where(np.arange(n) % 2, -4.0, 1.1), window_ms=200),
        "wide range of rates": plain(8 * normal, 0, mean=rng.uniform(-1.0, 2.0, n), window_ms=100),
        "unequal neurons": plain(8 * normal, 5, neuron=LIF(tau_m_ms=rng.uniform(12, 30, n)), window_ms=100),
        "unequal thresholds": plain(8 * normal, 1, neuron=LIF(v_threshold_mv=rng.uniform(16, 24, n)), window_ms=40),
        "shared noise": plain(8 * normal, 5, correlation=0.1, window_ms=100),
        "correlation matrix": plain(6.5 * normal, 2, correlation=correlation, window_ms=100),
        "Poisson drive": plain(ei(0.3, 5), 0, 1.5, mean=0, std=0, poisson=Poisson(rate_hz=4000, weight_mv=0.3)),
        "readout": replace(plain(ei(0.6, 6), 4, window_ms=30), readout=Readout(weights=rng.random((2, n)))),
        "three receptors": populations(
            to_all("E", 0.5, receptor="ampa", delay_ms=1),
            to_all("E", 0.3, receptor="nmda"),
            to_all("I", -1.5, receptor="gaba", delay_ms=0.5),
        ),
        "receptors that cancel": replace(
            populations(),
            populations={"all": Population(size=n)},
            projections=[
                Projection(source="all", target="all", weight_mv=sign * 8 * blocks(5), receptor=receptor)
                for sign, receptor in ((1, "ampa"), (-1, "nmda"))
            ],
        ),
        "spread delays": populations(
            to_all("E", 0.7, delay_ms=3, delay_sd_ms=1.5), to_all("I", -1.5, receptor="gaba", delay_ms=2, delay_sd_ms=1)
        ),
        "shared sources": populations(
            to_all("E", 0.5, receptor="ampa"),
            to_all("I", -1.0),
            to_all("thalamus", 0.8, receptor="ampa"),
            sources={"thalamus": Source(size=30, rate_hz=40)},
        ),
    }
