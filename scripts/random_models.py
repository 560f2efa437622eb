"""Seeded random models, stationary and with protocols, on both sides of what the theory can do."""

from dataclasses import replace

import numpy as np

from spikemoments.mnn import moment_activation
from spikemoments.mnn.single_neurons.stability import spectral_radius
from spikemoments.sim import (
    LIF,
    Cue,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Protocol,
    Readout,
    Receptor,
    gaussian_weights,
    sparse_ei_weights,
)
from spikemoments.validation.studies.races import race

SIZES = (30, 60)
"""Each further size would need further programs to be compiled."""
MOST_EVENTS = 30
"""Of a Poisson drive, per ms. Each costs the simulator time."""
WIRINGS = ("gaussian", "sparse E/I", "feedforward", "uniform", "clusters")


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pattern(rng, wiring, n):
    """Weights whose loop gain, or whose gain from layer to layer, is about 1 at a gain of 1."""
    seed, others = int(rng.integers(2**31)), 1 - np.eye(n)
    if wiring == "feedforward":
        layer = np.sort(rng.integers(3, size=n))
        weights = rng.normal(rng.uniform(-0.3, 0.3), 1, (n, n)) * (layer[:, None] == layer + 1)
        return weights / np.linalg.norm(weights, 2) * 1.5
    if wiring == "gaussian":
        weights = gaussian_weights(n_neurons=n, coupling_mv=1, mean_mv=rng.uniform(-1.5, 0.8), seed=seed)
    elif wiring == "sparse E/I":
        shape = {"inhibitory_mv": -rng.uniform(3, 6), "connection_probability": rng.uniform(0.15, 0.5)}
        weights = sparse_ei_weights(n_neurons=n, excitatory_mv=1, seed=seed, **shape).toarray()
    elif wiring == "uniform":
        weights = rng.choice([-1, -1, 1]) * others * rng.normal(1, 0.3, (n, n))
    else:
        cluster = np.sort(rng.integers(rng.integers(2, 5), size=n))
        weights = others * np.where(cluster[:, None] == cluster, 1, -rng.uniform(0.3, 1)) * rng.normal(1, 0.3, (n, n))
    return weights / spectral_radius(weights)


def drive(rng, neuron, n):
    """The input, and the mean and std of the white noise that is like it."""
    mean = rng.uniform(0.8, 1.4) * 20 / neuron.tau_m_ms * rng.normal(1, rng.choice([0, 0.08]), n)
    std = log_uniform(rng, 0.8, 4)
    if rng.random() < 0.75:
        return Input(mean=mean, std=std, correlation=rng.choice([0, 0, rng.uniform(0, 0.4)])), mean, std
    share, weight_mv = rng.choice([0.5, 1.0]), log_uniform(rng, 0.1, 2)
    weight_mv = max(weight_mv, std * np.sqrt(share / MOST_EVENTS))
    rate = share * std**2 / weight_mv**2
    events = Poisson(rate_hz=1000 * rate, weight_mv=weight_mv, receptor=rng.choice([None, "drive"]))
    return Input(mean=mean - rate * weight_mv, std=std * np.sqrt(1 - share), poisson=[events]), mean, std


def network(rng, strongest, sizes=SIZES):
    n, wiring = int(rng.choice(sizes)), rng.choice(WIRINGS)
    tau_m = rng.uniform(10, 25) * rng.uniform(1 - (spread := rng.choice([0, 0.2])), 1 + spread, n)
    neuron = LIF(tau_m_ms=tau_m, v_reset_mv=rng.uniform(0, 10), t_ref_ms=rng.uniform(2, 5))
    given, mean, std = drive(rng, neuron, n)
    gain = moment_activation(mean, std, neuron).gain.mean()
    weights = pattern(rng, wiring, n) * rng.uniform(0.03, strongest) / gain
    times = rng.integers(2) * rng.uniform(2, 15, 2)
    parts = {"excitatory": np.maximum(weights, 0), "inhibitory": np.minimum(weights, 0)}
    delay_ms = float(rng.choice([0, 1, 3]))
    return Model(
        neuron=neuron,
        input=given,
        populations={"all": Population(size=n)},
        receptors={
            name: Receptor(tau_ms=tau)
            for name, tau in zip([*parts, "drive"], [*times, log_uniform(rng, 0.5, 10)], strict=True)
        },
        projections=[
            Projection(source="all", target="all", receptor=name, weight_mv=part, delay_ms=delay_ms)
            for name, part in parts.items()
            if part.any()
        ],
        readout=Readout(weights=np.repeat(np.eye(2), n // 2, axis=1)) if rng.random() < 0.3 else None,
        window_ms=float(rng.choice([20, 50, 100, 200])),
    )


def with_protocol(rng, model):
    """One or two conditions get a step of current, which is read at once or later."""
    n, window_ms = model.n_neurons, min(model.window_ms, 100.0)
    size = log_uniform(rng, 0.1, 1.0)
    cue = size * rng.uniform(rng.choice([-1, 0, 0.8]), 1, (rng.integers(1, 3), n))
    read_ms = window_ms + rng.choice([0, 10, 40, 100]) + window_ms * np.arange(rng.integers(1, 3))
    stop_ms = read_ms[-1] * rng.choice([0.5, 1, 1])
    protocol = Protocol(
        read_ms=read_ms, cues=[Cue(start_ms=0, stop_ms=stop_ms, mean=cue)], settle_ms=rng.choice([0, 100])
    )
    return replace(model, protocol=protocol, window_ms=window_ms)


def random_race(rng, advantages=None, n_pools=None, self_exciting=None):
    """Pools whose difference grows 1.3 to 2.2 times as fast as it decays."""
    n_pools = n_pools or int(rng.integers(2, 4))
    self_exciting = rng.random() < 0.5 if self_exciting is None else self_exciting
    std, cue = rng.uniform(1.2, 2.5), rng.uniform(0.5, 0.8)
    loop_mv = rng.uniform(1.3, 2.2) / moment_activation(1.1, std).gain.item()
    excitation_mv = self_exciting * rng.uniform(0.15, 0.3) * loop_mv
    return race(
        [rng.uniform(0, 0.1)] if advantages is None else advantages,
        n_pools=n_pools,
        size=int(rng.choice(SIZES)) // n_pools,
        inhibition_mv=excitation_mv - loop_mv,
        excitation_mv=excitation_mv,
        tau_ms=rng.uniform(5, 30),
        std=std,
        cue=cue,
        read_ms=float(rng.choice([300, 400])),
    )


def random_model(seed):
    """Of every 20 seeds 13 are stationary, 6 have a step of current, and one is a race."""
    rng = np.random.default_rng([seed, 11])
    if seed % 20 == 0:
        return random_race(rng)
    return with_protocol(rng, network(rng, 0.8)) if seed % 3 == 0 else network(rng, 1.4)
