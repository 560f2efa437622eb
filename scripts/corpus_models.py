"""The seeded models on which trust is measured: ten kinds, on both sides of what the theories can do.

No theory takes part in drawing them, so they stay the same when a theory changes. The sizes are few, since each needs
programs of its own to be compiled.
"""

import numpy as np
from random_models import log_uniform
from scipy import sparse

from spikemoments.sim import LIF, Input, Model, Poisson, Population, Projection, Receptor, Source

N_MODELS = 300
BOTH = ["E", "I"]
COBA_NEURON = {"c_m_pf": 200, "tau_m_ms": 20, "v_rest_mv": -60, "v_reset_mv": -60, "v_threshold_mv": -50, "t_ref_ms": 5}


def leaky(rng):
    return LIF(tau_m_ms=rng.uniform(10, 25), v_reset_mv=rng.choice([0, 10]), t_ref_ms=rng.uniform(2, 5))


def white(rng, neuron, level=(0.8, 1.4), std=(1, 4)):
    """`level` is the range of the free membrane's mean, over the threshold."""
    return {"mean": rng.uniform(*level) * 20 / neuron.tau_m_ms, "std": log_uniform(rng, *std)}


def time_courses(rng):
    """Either both receptors are jumps, or both are currents."""
    has_currents = rng.random() < 0.6
    return {name: Receptor(tau_ms=has_currents * rng.uniform(*span)) for name, span in [("e", (1, 6)), ("i", (6, 12))]}


def excitation_and_inhibition(rng, n, in_degree, weight_mv, balance, **rest):
    """A fifth of the neurons inhibit, each `balance` times as strongly as the others excite."""
    delay_ms, is_fixed = float(rng.choice([0.5, 1.5, 3])), rng.random() < 0.4
    sizes, projections = {"E": n * 4 // 5, "I": n // 5}, []
    for name, count, weight in [("E", in_degree, weight_mv), ("I", in_degree // 4, -balance * weight_mv)]:
        rule = {"in_degree": count} if is_fixed else {"probability": count / sizes[name]}
        projections.append(
            Projection(source=name, target=BOTH, receptor=name.lower(), weight_mv=weight, delay_ms=delay_ms, **rule)
        )
    faster = {"tau_m_ms": rest["neuron"].tau_m_ms * 0.8} if rng.random() < 0.3 else {}
    populations = {"E": Population(size=sizes["E"]), "I": Population(size=sizes["I"], neuron=faster)}
    return {"populations": populations, "projections": projections, "receptors": time_courses(rng), **rest}


def small_recurrent(rng):
    neuron, n = leaky(rng), int(rng.choice([30, 200]))
    weight_mv = log_uniform(rng, 0.2, 4) / np.sqrt(in_degree := n // 5 * 2 if n < 100 else 40)
    drive = Input(**white(rng, neuron))
    return excitation_and_inhibition(rng, n, in_degree, weight_mv, rng.uniform(3, 7), neuron=neuron, input=drive)


def small_target(rng):
    neuron, weight_mv = leaky(rng), log_uniform(rng, 0.1, 1.2)
    own = {"mean": rng.uniform(0.9, 1.3) * 20 / neuron.tau_m_ms - 0.6 * weight_mv, "std": rng.choice([0, 0.7, 2])}
    return {
        "neuron": neuron,
        "populations": {
            "A": Population(size=25, input=white(rng, neuron, level=(1.0, 1.4))),
            "B": Population(size=5, input=own),
        },
        "receptors": {"s": Receptor(tau_ms=rng.choice([0, 5]))},
        "projections": [
            Projection(source="A", target="B", receptor="s", probability=1, weight_mv=weight_mv, delay_ms=1)
        ],
    }


def sources(rng):
    neuron, rate_hz, weight_mv = leaky(rng), log_uniform(rng, 5, 60), log_uniform(rng, 0.2, 5)
    in_degree = int(np.clip(rng.uniform(0.15, 0.6) * 1000 / (rate_hz * weight_mv), 1, 200))
    drive = white(rng, neuron, level=(0.85, 1.3), std=(0.4, 2.5))
    drive["mean"] -= in_degree * rate_hz * weight_mv / 1000
    return {
        "neuron": neuron,
        "input": Input(**drive),
        "populations": {"E": Population(size=30)},
        "sources": {"X": Source(size=in_degree * int(rng.choice([3, 10, 100])), rate_hz=rate_hz)},
        "receptors": {"s": Receptor(tau_ms=rng.choice([0, 1]) * log_uniform(rng, 1, 20))},
        "projections": [Projection(source="X", target="E", receptor="s", in_degree=in_degree, weight_mv=weight_mv)],
    }


def filtered_drive(rng):
    neuron, share = leaky(rng), rng.choice([0.1, 0.5, 1.0])
    drive, weight_mv = white(rng, neuron, level=(0.9, 1.4), std=(1.5, 4)), log_uniform(rng, 0.4, 4)
    rate = share * drive["std"] ** 2 / weight_mv**2
    events = Poisson(rate_hz=1000 * rate, weight_mv=weight_mv, receptor="s")
    return {
        "neuron": neuron,
        "input": Input(mean=drive["mean"] - rate * weight_mv, std=drive["std"] * np.sqrt(1 - share), poisson=[events]),
        "populations": {"E": Population(size=int(rng.choice([5, 200])))},
        "receptors": {"s": Receptor(tau_ms=log_uniform(rng, 0.5, 100))},
    }


def large_random(rng):
    neuron, n = leaky(rng), int(rng.choice([1000, 1000, 4000, 10_000]))
    in_degree = int(rng.choice([40, 80, 160]))
    drive = Input(**white(rng, neuron, level=(1.05, 1.6), std=(0.1, 3)))
    weight_mv = log_uniform(rng, 0.5, 5) / np.sqrt(in_degree)
    return excitation_and_inhibition(rng, n, in_degree, weight_mv, rng.uniform(4.5, 9), neuron=neuron, input=drive)


def conductances(rng):
    n, weight_ns = int(rng.choice([1000, 4000])), log_uniform(rng, 0.3, 5)
    weights = {"E": weight_ns, "I": weight_ns * rng.uniform(8, 14)}
    return {
        "neuron": LIF(**COBA_NEURON),
        "input": Input(poisson=[Poisson(rate_hz=rng.uniform(400, 900), weight_ns=1, receptor="e")]),
        "populations": {"E": Population(size=n * 4 // 5), "I": Population(size=n // 5)},
        "receptors": {
            "e": Receptor(tau_ms=rng.uniform(4, 5), reversal_mv=0),
            "i": Receptor(tau_ms=rng.uniform(6, 10), reversal_mv=-80),
        },
        "projections": [
            Projection(source=name, target=BOTH, receptor=name.lower(), probability=80 / n, weight_ns=one, delay_ms=1)
            for name, one in weights.items()
        ],
    }


def adaptation(rng):
    tau_w_ms = log_uniform(rng, 50, 1000)
    adapting = {"a_ns": rng.choice([0, 2]), "b_pa": log_uniform(rng, 1000, 15_000) / tau_w_ms, "tau_w_ms": tau_w_ms}
    neuron = LIF(c_m_pf=200, t_ref_ms=2, **adapting)
    drive = Input(**white(rng, neuron, level=(1.3, 2.2), std=(0.7, 3)))
    if rng.random() < 0.4:
        return {"neuron": neuron, "input": drive, "populations": {"E": Population(size=200)}}
    weight_mv = log_uniform(rng, 0.1, 0.5)
    return excitation_and_inhibition(rng, 1000, 80, weight_mv, rng.uniform(4, 8), neuron=neuron, input=drive)


def structured(rng):
    """A ring, clusters, hubs, or inhibition that matches each neuron's excitation."""
    n, n_e, shape = 1000, 800, rng.choice(["ring", "clusters", "hubs", "matched"])
    chance, gain, mean = np.full((n, n), 0.1), np.ones((n, n)), np.full(n, rng.uniform(1.05, 1.4))
    place = np.append(np.arange(n_e) / n_e, np.arange(n - n_e) / (n - n_e))
    if shape == "ring":
        chance[:, :n_e] *= 1 + rng.uniform(0.3, 1) * np.cos(2 * np.pi * (place[:, None] - place[:n_e]))
        mean *= 1 + rng.uniform(0.05, 0.2) * np.cos(2 * np.pi * place)
    elif shape == "clusters":
        cluster, within = (10 * place[:n_e]).astype(int), rng.uniform(1.5, 4.5)
        chance[:n_e, :n_e] *= np.where(cluster[:, None] == cluster, within, (10 - within) / 9)
    elif shape == "hubs":
        chance *= np.outer(*rng.lognormal(-0.045, 0.3, (2, n)))
        gain = rng.lognormal(-0.25, 0.7, (n, n))
    else:
        chance[:, :n_e] *= rng.lognormal(-0.125, 0.5, (n, 1))
    weights = log_uniform(rng, 0.15, 0.5) * gain * (rng.random((n, n)) < chance) * (1 - np.eye(n))
    excitation, inhibition = weights[:, :n_e], -rng.uniform(4.5, 7) * weights[:, n_e:]
    if shape == "matched":
        summed = excitation.sum(axis=1)
        inhibition *= (summed / summed.mean() * inhibition.sum(axis=1).mean() / inhibition.sum(axis=1))[:, None]
    return {
        "neuron": LIF(v_reset_mv=10, t_ref_ms=2),
        "input": Input(mean=mean, std=rng.uniform(0.3, 1.5)),
        "populations": {"E": Population(size=n_e), "I": Population(size=n - n_e)},
        "receptors": time_courses(rng),
        "projections": [
            Projection(source=name, target=BOTH, receptor=name.lower(), weight_mv=sparse.csr_array(part), delay_ms=1)
            for name, part in [("E", excitation), ("I", inhibition)]
        ],
    }


def regular_firing(rng):
    neuron, n = leaky(rng), int(rng.choice([30, 200, 1000]))
    drive = Input(**white(rng, neuron, level=(1.3, 2.5), std=(0.05, 0.8)))
    if rng.random() < 0.3:
        return {"neuron": neuron, "input": drive, "populations": {"E": Population(size=n)}}
    in_degree, weight_mv = min(n // 5 * 2, 40), log_uniform(rng, 0.01, 0.3)
    return excitation_and_inhibition(rng, n, in_degree, weight_mv, rng.uniform(3, 7), neuron=neuron, input=drive)


def self_exciting(rng):
    """About half of these have two stable states."""
    summed_mv = rng.uniform(10, 55)
    return {
        "neuron": LIF(t_ref_ms=5),
        "input": Input(mean=rng.uniform(0.45, 0.8), std=rng.uniform(1, 1.6)),
        "populations": {"E": Population(size=int(rng.choice([200, 1000])))},
        "receptors": {"e": Receptor(tau_ms=rng.uniform(3, 20))},
        "projections": [
            Projection(source="E", target="E", receptor="e", in_degree=50, weight_mv=summed_mv / 50, delay_ms=1)
        ],
    }


KINDS = (
    small_recurrent,
    small_target,
    sources,
    filtered_drive,
    large_random,
    conductances,
    adaptation,
    structured,
    regular_firing,
    self_exciting,
)


def kind_of(index):
    return KINDS[index % len(KINDS)]


def is_set_aside(index):
    """A third of each kind is scored once, after the rules are fixed."""
    return index // len(KINDS) % 3 == 2


def corpus_model(index):
    rng = np.random.default_rng([index, 23])
    return Model(**kind_of(index)(rng), window_ms=float(rng.choice([50, 100, 200])), seed=index)
