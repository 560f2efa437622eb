"""The numbers that a simulation runs on, taken from the model alone and never from a prediction."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats
from ..model import Model

Arrays = dict[str, Floats]

_FINEST_DEFAULT_MS = 0.02
_MOST_EVENTS = 300
"""Of one Poisson source in a step, on average. The chance of none in two steps must not underflow."""


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What Brian2 compiles in. Models with one structure share one program."""

    n_neurons: int
    dt_ms: float
    delay_steps: int
    jumps: bool
    poisson: bool = False


def default_step_ms(model: Model) -> float:
    """The longest step at which the simulation is free of bias; docs/simulation.md has the reasons."""
    neuron, synapses = model.neuron, model.synapses
    gap = model.each(neuron.v_threshold_mv - neuron.v_reset_mv)
    # A neuron fires at most once a step, so its shortest intervals must span several steps.
    rates, weights = model.poisson_sources()
    drift = model.input.mean + (rates * weights).sum(axis=0) + (neuron.v_rest_mv - neuron.v_reset_mv) / neuron.tau_m_ms
    spread = np.hypot(model.input.std, np.sqrt((rates * weights**2).sum(axis=0)))
    speed = np.maximum(drift / gap, 4 * (spread / gap) ** 2)
    interval = neuron.t_ref_ms + 1 / np.maximum(speed, 1e-9)
    limits = [np.min(neuron.tau_m_ms) / 40, np.min(interval) / 4]
    if rates.any():
        limits.append(_MOST_EVENTS / rates.max())
    coupled = model.synapses.n_synapses > 0
    if coupled:
        limits.append(0.1 if synapses.tau_ms == 0 else min(max(synapses.tau_ms / 10, 0.05), 0.25))
    ladder = (0.5, 0.25, 0.1, 0.05, _FINEST_DEFAULT_MS)
    step = next((step for step in ladder if step <= min(limits)), _FINEST_DEFAULT_MS)
    step = min(step, float(np.min(neuron.tau_m_ms)) / 10)
    if coupled and synapses.delay_ms >= step / 2:
        # A spike waits half a step, on average, for its step to end. Make that part of the delay.
        return synapses.delay_ms / (math.ceil(synapses.delay_ms / step - 0.5) + 0.5)
    return step


def structure_of(model: Model, dt_ms: float | None) -> Structure:
    if dt_ms is None:
        dt_ms = default_step_ms(model)
    else:
        dt_ms = checks.positive("dt_ms", dt_ms)
        longest = float(np.min(model.neuron.tau_m_ms)) / 5
        checks.require("dt_ms", dt_ms, dt_ms <= longest, f"at most a fifth of tau_m_ms ({longest:g})")
        if highest := model.poisson_sources()[0].max(initial=0.0):
            rule = f"at most {_MOST_EVENTS / highest:.3g}: a step holds up to {_MOST_EVENTS} events of input.poisson"
            checks.require("dt_ms", dt_ms, dt_ms * highest <= _MOST_EVENTS, rule)
    delay_ms = model.synapses.delay_ms
    checks.require("synapses.delay_ms", delay_ms, delay_ms <= 1e6 * dt_ms, "at most a million time steps")
    return Structure(
        n_neurons=model.n_neurons,
        dt_ms=dt_ms,
        delay_steps=math.floor(delay_ms / dt_ms + 1e-9),
        jumps=model.synapses.tau_ms == 0,
        poisson=bool(model.input.poisson),
    )


def default_burn_in_ms(model: Model) -> float:
    """Long enough for a trial to forget its random start. Under a protocol the synapses are off meanwhile."""
    if model.protocol is not None:
        return 10 * float(np.max(model.neuron.tau_m_ms))
    slowest = max(float(np.max(model.neuron.tau_m_ms)), model.synapses.tau_ms, model.synapses.delay_ms)
    return max(500.0, 20 * slowest)


def network_arrays(model: Model, dt_ms: float) -> Arrays:
    """The parameters of every neuron and synapse, by their names in the equations. Voltages are above rest."""
    neuron, tau_s = model.neuron, model.synapses.tau_ms
    by_source = sparse.csc_array(model.synapses.weights)
    private, loadings = _noise_factors(model)
    poisson_rate, poisson_weight = model.poisson_sources()
    return {
        "leak_rate": model.each(1 / neuron.tau_m_ms),
        "v_threshold": model.each(neuron.v_threshold_mv - neuron.v_rest_mv),
        "v_reset": model.each(neuron.v_reset_mv - neuron.v_rest_mv),
        "t_ref": model.each(neuron.t_ref_ms),
        "drive": model.each(model.input.mean),
        "sigma": model.each(model.input.std),
        "released": model.each(-math.expm1(-dt_ms / tau_s) if tau_s else 1.0),
        "first_synapse": by_source.indptr.astype(np.float64),
        "target": by_source.indices.astype(np.float64),
        "weight": by_source.data,
        "private": np.array([private]),
        "loadings": loadings.ravel(),
        "poisson_rate": poisson_rate.ravel(),
        "poisson_weight": poisson_weight.ravel(),
    }


def _noise_factors(model: Model) -> tuple[float, Floats]:
    """Split the correlation matrix into `private**2 * identity + loadings.T @ loadings`, with few rows."""
    correlation, n = model.input.correlation, model.n_neurons
    if isinstance(correlation, float) and correlation >= 0:
        return math.sqrt(1 - correlation), np.full((int(correlation > 0), n), math.sqrt(correlation))
    values, vectors = np.linalg.eigh(model.input_correlation())
    floor = max(values[0], 0.0)
    shared = values > floor + 1e-9
    return math.sqrt(floor), (vectors[:, shared] * np.sqrt(values[shared] - floor)).T


def protocol_arrays(model: Model, condition: int, dt_ms: float, zero_ms: float) -> Arrays:
    """When the synapses start, the steps at which the cue changes, and its value before, between and after them."""
    silence = np.zeros(model.n_neurons)
    coupled_ms, changes, cues = 0.0, [], [silence]
    if (protocol := model.protocol) is not None:
        coupled_ms = zero_ms - protocol.settle_ms
        for cue in protocol.cues:
            changes += [zero_ms + cue.start_ms, zero_ms + cue.stop_ms]
            cues += [np.broadcast_to(cue.mean, (protocol.n_conditions, model.n_neurons))[condition], silence]
    return {
        "first_coupled": np.round(np.array([coupled_ms]) / dt_ms),
        "cue_changes": np.round(np.array(changes) / dt_ms),
        "cues": np.concatenate(cues),
    }


def trial_arrays(network: Arrays, seed: int, trial: int, n_steps: int) -> Arrays:
    """The start and the noise seed of one trial, which depend on `seed` and `trial` alone."""
    start, noise = np.random.SeedSequence(seed, spawn_key=(trial,)).spawn(2)
    return {
        "v": np.random.default_rng(start).uniform(network["v_reset"], network["v_threshold"]),
        "seed": noise.generate_state(16).astype(np.float64),
        "n_steps": np.array([float(n_steps)]),
    }
