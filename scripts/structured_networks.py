"""Networks whose weights have a structure that random wiring lacks."""

import numpy as np
from scipy import sparse

from spikemoments import LIF, Input, Model, Population, Projection, Receptor


def _network(excitation, inhibition, unit="weight_mv", **rest):
    n, n_e = excitation.shape
    rest = {
        "neuron": LIF(v_reset_mv=10, t_ref_ms=2),
        "receptors": {"e": Receptor(tau_ms=3), "i": Receptor(tau_ms=6)},
        "populations": {"E": Population(size=n_e), "I": Population(size=n - n_e)},
    } | rest
    delay_ms = rest.pop("delay_ms", 1)
    projections = [
        Projection(
            source=name, target=["E", "I"], receptor=name.lower(), delay_ms=delay_ms, **{unit: sparse.csr_array(part)}
        )
        for name, part in [("E", excitation), ("I", inhibition)]
    ]
    return Model(projections=projections, window_ms=100, **rest)


def balanced(seed, n_e=3200):
    """After Vogels et al. (2011): each neuron's inhibition matches its own excitation, which differs widely."""
    rng, n_i = np.random.default_rng(seed), n_e // 4
    n = n_e + n_i
    degree = 160 * np.exp(0.5 * np.clip(rng.standard_normal(n), -2.5, 2.5) - 0.125)
    excitation = 0.3 * (rng.random((n, n_e)) < degree[:, None] / n_e)
    inhibition = (rng.random((n, n_i)) < 40 / n_i) * rng.uniform(0.5, 1.5, (n, n_i))
    np.fill_diagonal(excitation, 0)
    np.fill_diagonal(inhibition[n_e:], 0)
    inhibition *= ((40 + 1.8 * excitation.sum(axis=1)) / inhibition.sum(axis=1))[:, None]
    return _network(
        excitation,
        inhibition,
        "weight_ns",
        neuron=LIF(c_m_pf=200, tau_m_ms=20, v_rest_mv=-60, v_reset_mv=-60, v_threshold_mv=-50, t_ref_ms=5),
        receptors={"e": Receptor(tau_ms=5, reversal_mv=0), "i": Receptor(tau_ms=10, reversal_mv=-80)},
        input=Input(mean=1.0),
        delay_ms=0,
    )


def hubs(seed, n=2000):
    """The in-degrees, the out-degrees and the weights are lognormal."""
    rng, n_e = np.random.default_rng(seed), n * 4 // 5
    chance = 100 / n * np.outer(*rng.lognormal(-0.125, 0.5, (2, n)))
    weights = 0.35 * rng.lognormal(-0.5, 1, (n, n)) * (rng.random((n, n)) < chance) * (1 - np.eye(n))
    return _network(weights[:, :n_e], -7 * weights[:, n_e:], input=Input(mean=1.5, std=0.5))


def ring(seed, n=2000):
    """Neighbours excite each other most, and a tuned input holds a bump in place."""
    rng, n_e = np.random.default_rng(seed), n * 4 // 5
    angle = 2 * np.pi * np.append(np.arange(n_e) / n_e, np.arange(n - n_e) / (n - n_e))
    chance = 0.1 * (1 + np.repeat([0.8, 0.24], [n_e, n - n_e]) * np.cos(angle[:, None] - angle))
    weights = 0.25 * (rng.random((n, n)) < chance) * (1 - np.eye(n))
    return _network(weights[:, :n_e], -6 * weights[:, n_e:], input=Input(mean=1.3 * (1 + 0.2 * np.cos(angle)), std=0.7))


def clusters(seed, within=2.5, stronger=1.9):
    """After Litwin-Kumar and Doiron (2012): 50 clusters, whose neurons connect `within` times as often."""
    rng, n_e, n = np.random.default_rng(seed), 4000, 5000
    is_same = np.arange(n_e)[:, None] // 80 == np.arange(n_e) // 80
    chance, size = np.full((n, n), 0.5), np.empty((n, n))
    chance[:n_e, :n_e] = 0.2 / (1 + (within - 1) / 50) * np.where(is_same, within, 1)
    size[:n_e, :n_e], size[n_e:, :n_e] = 0.024 * np.where(is_same, stronger, 1), 0.014
    size[:n_e, n_e:], size[n_e:, n_e:] = -0.045, -0.057
    weights = 20 * size * (rng.random((n, n)) < chance) * (1 - np.eye(n))
    drive = np.append(rng.uniform(1.1, 1.2, n_e) / 15, rng.uniform(1, 1.05, n - n_e) / 10)
    return _network(
        weights[:, :n_e],
        weights[:, n_e:],
        neuron=LIF(tau_m_ms=np.repeat([15.0, 10.0], [n_e, n - n_e]), t_ref_ms=5),
        receptors={"e": Receptor(tau_ms=3, rise_ms=1), "i": Receptor(tau_ms=2, rise_ms=1)},
        input=Input(mean=20 * drive),
        delay_ms=0,
    )
