"""The population codes and the deciding circuits of `study confidence` and of the built-in suite."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....sim import Cue, Input, Model, Population, Projection, Protocol, Readout, Receptor, Source
from ....sim.checks import Floats
from .. import decision
from ..races import race

_N_DIRECTIONS = 8
_CONTRASTS = (0.5, 1.0)


class Code(NamedTuple):
    """A population code: a network with its stimuli, labels and evidence, as `decode` takes them."""

    model: Model
    stimuli: dict[str, Floats] | None
    labels: Any
    evidence: Floats


def _ring(n_neurons: int) -> Floats:
    return 2 * np.pi * np.arange(n_neurons) / n_neurons


def _tuning(n_units: int) -> tuple[Floats, Any, Floats]:
    """Return the tuning `[stimulus, unit]`, and each stimulus's direction (as an index) and contrast.

    The tuning is the contrast times the cosine of the angle between the direction and the unit's preferred one.
    """
    labels, contrast = np.tile(np.arange(_N_DIRECTIONS), len(_CONTRASTS)), np.repeat(_CONTRASTS, _N_DIRECTIONS)
    return contrast[:, None] * np.cos(_ring(_N_DIRECTIONS)[labels, None] - _ring(n_units)), labels, contrast


def _recurrent(n_neurons: int, rng: np.random.Generator, inputs: Input, **parts: Any) -> Model:
    """Build one population with weak random recurrent synapses.

    `parts` are further arguments of `Model`. Any `projections` among them are added to the recurrent one.
    """
    weights = rng.normal(0, 4 / np.sqrt(n_neurons), (n_neurons, n_neurons)) * (1 - np.eye(n_neurons))
    synapses = Projection(source="code", target="code", receptor="current", weight_mv=weights)
    return Model(
        populations={"code": Population(size=n_neurons)},
        receptors={"current": Receptor(tau_ms=5)},
        projections=(synapses, *parts.pop("projections", ())),
        input=inputs,
        window_ms=100,
        **parts,
    )


def shared_spikes(seed: int, n_neurons: int = 96) -> Code:
    """Build a code whose neurons share 32 Poisson trains that are tuned to a direction, and 4 that are only noise."""
    rng, (cosines, labels, contrast) = np.random.default_rng([seed, 0]), _tuning(32)
    tuned = 0.12 * np.cos(_ring(n_neurons)[:, None] - _ring(32))
    untuned = 0.6 * (np.cos(_ring(n_neurons)[:, None] - _ring(4)) + rng.normal(0, 0.5, (n_neurons, 4)))
    model = _recurrent(
        n_neurons,
        rng,
        Input(mean=1.3 - 0.4 * untuned.sum(axis=1), std=1.5),
        sources={"tuned": Source(size=32, rate_hz=200), "untuned": Source(size=4, rate_hz=400)},
        projections=[
            Projection(source=name, target="code", receptor="current", weight_mv=weights)
            for name, weights in (("tuned", tuned), ("untuned", untuned))
        ],
    )
    return Code(model, {"sources.tuned.rate_hz": 200 + 80 * cosines}, labels, contrast)


def shared_noise(seed: int, n_neurons: int = 48) -> Code:
    """Build a code with two answers at four strengths, whose neurons share white noise to differing degrees.

    The shared noise has a pattern like that of the signal, and so mimics it.
    """
    rng, evidence = np.random.default_rng([seed, 1]), np.array([-1, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1])
    loadings = rng.uniform(-0.2, 0.55, n_neurons)
    slopes, correlation = 0.2 * loadings + rng.normal(0, 0.05, n_neurons), np.outer(loadings, loadings)
    np.fill_diagonal(correlation, 1)
    model = _recurrent(n_neurons, rng, Input(mean=1.2, std=2.0, correlation=correlation))
    return Code(model, {"input.mean": 1.2 + np.outer(evidence, slopes)}, 1 * (evidence > 0), evidence)


def private_noise(seed: int, n_neurons: int = 96) -> Code:
    """Build a code whose neurons differ in their noise amplitude, and share no input but each other's spikes."""
    rng, (cosines, labels, contrast) = np.random.default_rng([seed, 2]), _tuning(n_neurons)
    model = _recurrent(n_neurons, rng, Input(mean=1.2, std=rng.permutation(np.geomspace(1.0, 5.0, n_neurons))))
    return Code(model, {"input.mean": 1.2 + 0.13 * cosines}, labels, contrast)


CODES = {"shared spikes": shared_spikes, "shared noise": shared_noise, "private noise": private_noise}


def _cued_pools(evidence: Floats, read_ms: float, seed: int | None) -> Model:
    """The decision network, in which the first pool's drive exceeds the second's by `evidence` from time 0."""
    cue = Cue(start_ms=0, stop_ms=read_ms, mean=np.outer(evidence, decision.stimulus_pattern()))
    protocol = Protocol(cues=(cue,), read_ms=np.array([read_ms]), settle_ms=100)
    return replace(decision.decision_network(0, seed=seed), protocol=protocol)


def read_at_fixed_time(seed: int) -> Code:
    """The decision network, whose spikes are counted for 300 ms."""
    evidence = np.array([-0.08, -0.05, -0.025, -0.01, 0.01, 0.025, 0.05, 0.08])
    return Code(replace(_cued_pools(evidence, 300, seed), window_ms=300), None, 1 * (evidence < 0), evidence)


def integrator(evidence: Floats, bound: float = 14, read_ms: float = 800, seed: int | None = None) -> Model:
    """The decision network decides when one pool has fired `bound` more spikes than the other."""
    lead = 2 * decision.stimulus_pattern()
    return replace(_cued_pools(evidence, read_ms, seed), readout=Readout(weights=[lead, -lead], bound=bound))


def attractor_race(evidence: Floats) -> Model:
    """Two pools inhibit each other until one of them fires at 45 Hz."""
    readout = Readout(populations=("A", "B"), bound_hz=45, bound_window_ms=50)
    return replace(race(evidence.tolist(), read_ms=400), readout=readout)
