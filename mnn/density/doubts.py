"""What the `density` theory leaves out, and when that matters. docs/methods/doubts.md lists the limits."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..results.doubts import COVARIANCES, DECISION, READOUT, VARIANCES, Doubt
from .layout import BEYOND
from .network import TYPICAL_RATE, Network, Population, Private, first_of, passed_share
from .neuron_type import CONDUCTANCE

_MOST_OWN_NOISE = 0.15
"""The limit on the share of the voltage's variance from noise that is only approximated (`Private.is_poisson`)."""
_MOST_SPREAD = 0.03
"""The limit on the SD of the neurons' mean voltages, over one voltage's SD in time. Rates err by about as much."""
_MOST_MIXING = 0.1
"""The limit on the SD of the logarithms of the noises' time constants."""
_MOST_KICK = 0.05
"""The limit on how far one spike moves a whole population, as a share of the distance from reset to threshold."""
_MOST_PAIR_SPREAD = 0.005
MOST_BEYOND = 0.02
"""The limit on the share of a population's spikes that are fired at inputs outside its table."""
_MOST_SHARE_A_STEP = 0.15
_RISE_MS, _MOST_RISE, _QUIET_HZ = 10.0, 6.0, 2.0
"""A rate may rise by the factor _MOST_RISE within _RISE_MS. Rates below _QUIET_HZ count as starting from there."""
_FEWEST_CHOICE_PATHS = 1024
_FEWEST_SPIKES_TO_BOUND = 5
_CONCERNED = {
    "rates": (),
    "variances": (*VARIANCES, "cv", *COVARIANCES),
    "choices": READOUT,
    "reaction_times": DECISION,
}


class _Wiring(NamedTuple):
    own_noise: float
    spread: float
    kick: float
    pair_spread: float


def _wiring_of(network: Network, population: Population, rates: Floats) -> _Wiring:
    """Measure how far a population's wiring departs from the theory's assumptions, at the populations' `rates` per ms.

    The four measures are compared with _MOST_OWN_NOISE, _MOST_SPREAD, _MOST_KICK and _MOST_PAIR_SPREAD.
    """
    ensemble, conductance = network.model.ensemble, population.constant_inputs[CONDUCTANCE]
    powers = np.array([_power(one, rates) for one in population.noises])
    variances = powers * [passed_share(one.receptor, conductance) for one in population.noises] / (2 * conductance)
    whole = variances.sum() + 1e-300
    spread = kick = pairs = 0.0
    for link in population.links:
        (count, count_variance, overlap), is_source = link.in_degrees, link.sender >= len(rates)
        rate = ensemble.sources[link.sender - len(rates)].rate if is_source else rates[link.sender]
        weights = link.weights * first_of(link.scale) * population.linear(link.receptor)[0]
        if ensemble.is_pooled(link):
            # The theory errs here by letting a neuron receive its own spike, and by spreading a jump over a step.
            if overlap < 1 or link.receptor.jumps:
                kick = max(kick, abs(weights[0]) * passed_share(link.receptor, conductance) / population.gap_mv)
            continue
        spread += (count_variance * weights.mean() ** 2 + count * weights.var()) * np.mean(rate) ** 2
        spread += count * (1 - overlap) * np.mean(weights**2) * np.var(rate)
        shared = count * max(overlap, count / ensemble.sender_sizes[link.sender]) * (1 - overlap) ** 2
        pairs += shared * (np.mean(weights**2) * np.mean(rate) / (powers.sum() + 1e-300)) ** 2
        if link.sender == link.target:
            pairs += 2 * count / population.unit.size * (1 - overlap) * np.mean(weights**2) / population.gap_mv**2
    own_noise = variances @ [not one.is_poisson for one in population.noises] / whole
    return _Wiring(own_noise, np.sqrt(spread / whole) / conductance, kick, np.sqrt(pairs))


def _power(noise: Private, rates: Floats) -> float:
    outlet = noise.feed.outlet
    is_of_neurons = outlet is not None and outlet.sender < len(rates)
    return noise.power * noise.typical_feed * (rates[outlet.sender] / TYPICAL_RATE if outlet and is_of_neurons else 1)


def _mixing(population: Population, rates: Floats) -> float:
    """Return how far the slow noise is from having one time constant. A rise time counts as a second one."""
    if not (slow := [one for one in population.noises if not one.receptor.jumps]):
        return 0.0
    powers = np.array([_power(one, rates) for one in slow]) + 1e-300
    share = powers.sum() / (sum(_power(one, rates) for one in population.noises) + 1e-300)
    logs = np.log([one.receptor.tau_ms + one.receptor.rise_ms for one in slow])
    rising = [min(one.receptor.rise_ms / one.receptor.tau_ms, 1) / 4 for one in slow]
    return float(np.sqrt(share * np.average((logs - np.average(logs, weights=powers)) ** 2 + rising, weights=powers)))


def of_assumptions(network: Network, rates: Floats) -> Iterator[Doubt]:
    """Yield the doubts that follow from the model and from each population's rate per ms, without any path."""
    for a, population in enumerate(network.populations):
        name, reached = population.unit.population, network.model.ensemble.downstream([a])
        own_noise, spread, kick, pair_spread = _wiring_of(network, population, rates)
        if own_noise > _MOST_OWN_NOISE:
            text = (
                f"Sparse synapses, or the noise of a cue, make {own_noise:.0%} of the noise in {name}. The theory "
                "takes their spikes as Poisson, and the cue's noise as coloured."
            )
            yield Doubt("own_noise", text, own_noise, _MOST_OWN_NOISE, (), reached)
        if spread > _MOST_SPREAD:
            text = f"The neurons of {name} have different numbers or weights of synapses, but are taken as alike."
            yield Doubt("unlike_neurons", text, spread, _MOST_SPREAD, (), reached)
        if kick > _MOST_KICK:
            text = f"One spike moves all of {name} by {kick:.0%} of the way to threshold, which is too much at once."
            yield Doubt("large_kicks", text, kick, _MOST_KICK, (), reached)
        if pair_spread > _MOST_PAIR_SPREAD and network.model.protocol is not None:
            text = f"Pairs of neurons in {name} differ in the synapses that they share. The theory gives their mean."
            yield Doubt("unlike_pairs", text, pair_spread, _MOST_PAIR_SPREAD, ("count_covariance", "correlation"))
        if (mixing := _mixing(population, rates)) > _MOST_MIXING:
            text = f"The noise of {name} has a rise time or several time constants, but is taken to have one."
            yield Doubt("mixed_noise", text, mixing, _MOST_MIXING, (), reached)


def of_paths(network: Network, seen: Floats, errors: Mapping[str, float], highest_hz: Floats) -> Iterator[Doubt]:
    """Yield the doubts about the numerics: the resolution, the range of the tables and the time step.

    `seen` is `Paths.seen`, `errors` are shares of their tolerances, and `highest_hz` is each population's highest mean
    rate.
    """
    for name, share in errors.items():
        if share > 1:
            text = (
                f"Judging by the theory's last two resolutions, its numerical error in the {name.replace('_', ' ')} "
                f"is {share:.1f} times the tolerance. The neurons may fire too regularly, or too much in step."
            )
            yield Doubt("unresolved", text, share, 1, _CONCERNED[name])
    for a, name in enumerate(network.model.ensemble.populations):
        reached = network.model.ensemble.downstream([a])
        if (share := seen[a, :, BEYOND].max()) > MOST_BEYOND:
            text = (
                f"{min(share, 1):.0%} of the spikes of {name} come at an input or a noise beyond the theory's tables."
            )
            yield Doubt("beyond_tables", text, share, MOST_BEYOND, (), reached)
        if highest_hz[a] > (limit := 1000 * _MOST_SHARE_A_STEP / network.step_ms):
            text = f"{name} fires at {highest_hz[a]:,.0f} Hz, which is too fast for the theory's step."
            yield Doubt("too_fast", text, highest_hz[a], limit, (), reached)


def of_transients(network: Network, course_hz: Floats, is_drawn: Floats) -> Iterator[Doubt]:
    """Doubt the covariances and the readout if a rate rises steeply in or just before a window.

    Drawn spikes have the noise of a stationary state, which is too small during such a rise. `course_hz` is
    `[condition, step, population]`.
    """
    model, lag = network.model, round(_RISE_MS / network.step_ms)
    ends = np.round(np.asarray(model.required_protocol().read_ms) / network.step_ms).astype(int)
    earlier_hz = np.pad(course_hz, [(0, 0), (lag, 0), (0, 0)], "edge")[:, :-lag]
    rises = course_hz / np.maximum(earlier_hz, _QUIET_HZ)
    windows = [rises[:, max(end - round(model.window_ms / network.step_ms) - lag, 0) : end] for end in ends]
    for a, rise in enumerate(np.hstack(windows).max(axis=(0, 1))):
        if is_drawn[a] and rise > _MOST_RISE:
            text = (
                f"The rate of {model.ensemble.populations[a]} rises {rise:.0f} times within {_RISE_MS:g} ms, in or "
                "just before a window. The variance of its summed count may be up to 40% too low there."
            )
            yield Doubt("sharp_transient", text, rise, _MOST_RISE, (*COVARIANCES, *READOUT))


def of_choices(network: Network, n_paths: int) -> Iterator[Doubt]:
    if (readout := network.model.linear_readout) is None:
        return
    if 0 < n_paths < _FEWEST_CHOICE_PATHS:
        text = (
            f"There are only {n_paths} paths a condition, which leaves a noise of {0.5 / np.sqrt(n_paths):.2f} in a "
            "probability. Predict fewer conditions at a time, or give Density more paths."
        )
        yield Doubt("few_paths", text, n_paths, _FEWEST_CHOICE_PATHS, READOUT)
    if readout.bound is not None:
        n_spikes = readout.bound.level / abs(readout.weights).max(initial=1e-300)
        if n_spikes < _FEWEST_SPIKES_TO_BOUND * (1 - 1e-9):
            text = (
                f"About {np.ceil(n_spikes):.0f} spike(s) reach the bound, but the theory takes the evidence as smooth."
            )
            yield Doubt("low_bound", text, n_spikes, _FEWEST_SPIKES_TO_BOUND, DECISION)


def of_other_states(rate_hz: Floats, others_hz: Floats) -> Iterator[Doubt]:
    """Yield a doubt if any row of `others_hz[start, population]` is clearly another state than `rate_hz`."""
    is_other = (abs(others_hz - rate_hz) > np.maximum(0.5 * np.minimum(others_hz, rate_hz), 3.0)).any(axis=1)
    if is_other.any():
        text = (
            f"There is another stable state, with rates up to {others_hz[is_other].max():.3g} Hz, and fluctuations may "
            "take the network there. start_rate_hz chooses between them, and a protocol follows them in time."
        )
        yield Doubt("several_states", text, others_hz[is_other].max())
