"""The `spectrum` rule: correct each neuron for the ways in which its recurrent input is not white noise.

That input is coloured, is correlated with the neuron's external noise, partly echoes the neuron's own
spikes, and comes in jumps. Each changes rate and count variance by a first-order amount (sensitivity.py).
The neuron is then replaced by one under white noise, with a shifted mean, that has the corrected rate.
Poisson drive is white, and needs only the correction for jumps.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..neurons.sensitivity import Sensitivity
from ..numerics.sparse_products import upward_cube
from .linear_response import Network


class Correction(NamedTuple):
    """Each has one value for every neuron of the model."""

    noise_share: Floats
    """The white noise that stands in for the recurrent input, as a share of `W^2 rate`."""
    mean_shift: Floats
    jump_share: Floats
    extra_variance: Floats
    limited: Floats
    """1 where a correction was too large to be of first order, and was cut back."""


def first_guess(tau_m_ms: Floats, tau_s_ms: float) -> Correction:
    """The white noise that gives the free membrane the variance it gets from Poisson inputs."""
    nothing = np.zeros_like(tau_m_ms)
    return Correction(tau_m_ms / (tau_m_ms + tau_s_ms), nothing, nothing + (tau_s_ms == 0), nothing, nothing)


def improved(network: Network, previous: Correction) -> Correction:
    point, nodes, synapses = network.point, network.grid.nodes, network.model.synapses
    slopes, weights = point.slopes, network.grid.weights()
    kernels, cavity = network.sensitivity(), network.cavity()
    by_mean = np.array([slopes.gain, slopes.variance_by_mean])
    by_noise = np.array([slopes.rate_by_noise, slopes.variance_by_noise - slopes.gain**2])

    poisson_noise = network.received(2)
    if synapses.tau_ms == 0:  # the spectrum never falls off; its flat part is integrated exactly
        flat, jump_share = poisson_noise, np.ones_like(point.rate)
    else:
        filtered = (weights * np.abs(network.synapse(nodes)) ** 2) @ kernels.colour[0]
        flat, jump_share = 0 * poisson_noise, np.clip(_ratio(filtered, slopes.rate_by_noise), 0, 1)
    change = weights @ ((cavity.spectrum - flat) * kernels.colour) + flat * by_noise
    # The echo oscillates with the refractory time and the delay, and is faded where the grid loses it.
    fade = np.exp(-((nodes[:, None] * (point.t_ref + 2 * synapses.delay_ms + point.tau / 20) / 8) ** 4))
    change += 2 * weights @ (cavity.echo * fade * kernels.echo)
    change += _jump_change(network, kernels, jump_share, poisson_noise)

    # A presynaptic spike modulates the noise that the neuron feels, which colour makes less than Poisson's.
    felt = _ratio(weights @ ((cavity.spectrum - cavity.with_external) * kernels.colour[0]), by_noise[0] * poisson_noise)
    modulation = np.clip(felt, 0, 1) if synapses.tau_ms else jump_share

    # Any white noise would do to first order. The best is as strong as the input where the neuron listens.
    listening = weights[:, None] * np.abs(network.spectra.susceptibility) ** 2
    listening /= 1 + (nodes[:, None] * point.tau / 20) ** 2
    white = np.maximum(_ratio((cavity.spectrum * listening).sum(0), listening.sum(0)), 0.0)
    change -= white * by_noise
    wanted = _ratio(change[0], by_mean[0])
    largest = 0.5 * np.sqrt(np.maximum(point.noise, white) / point.tau)
    shift = np.clip(wanted, -largest, largest)
    extra = np.clip(change[1] - wanted * by_mean[1], -slopes.variance, slopes.variance)

    result = np.array(previous)
    result[:, point.index] = _ratio(white, poisson_noise), shift, modulation, extra, shift != wanted
    return Correction(*result)


def _jump_change(network: Network, kernels: Sensitivity, jump_share: Floats, recurrent_noise: Floats) -> Floats:
    """The effect of the jumps' third cumulant, and of their overshoot, which acts as a higher threshold."""
    point = network.point
    rates, weights = (values[:, point.index] for values in network.model.poisson_sources())
    # The density below threshold bends over a distance noise / (2 drift), which a large jump notices.
    bend = _ratio(point.drift_at_threshold, 2 * point.noise)
    recurrent_skew = jump_share**3 * network.received(3)
    skew = recurrent_skew + (rates * weights**3).sum(axis=0)
    skew_up, bent = (
        jump_share**3 * network.received_upward(one) + (rates * upward_cube(weights, one)).sum(axis=0)
        for one in (0 * bend, bend)
    )
    overshoot = _ratio(bent, 3 * point.noise)
    jump_noise = jump_share * recurrent_noise + (rates * weights**2).sum(axis=0)
    two_sided = _ratio(np.minimum(skew_up, skew_up - skew), skew_up)
    overshoot *= 1 + two_sided * np.interp(_ratio(jump_noise, point.noise), *_overshoot_excess())
    change = kernels.skew * skew + kernels.threshold * overshoot
    change[1] -= 2 * point.slopes.gain * point.slopes.rate_by_noise * recurrent_skew  # K carries this part
    return change


@cache
def _overshoot_excess() -> tuple[Floats, Floats]:
    """How far the overshoot of two-sided jumps exceeds its first-order value, against their share of the noise.

    This is the Wiener-Hopf integral of the corrected diffusion approximation, for normal jumps.
    """
    share, k = np.linspace(1e-6, 1, 50), np.geomspace(1e-2, 1e3, 200)[:, None]
    deficit = share * (1 + np.expm1(-(k**2) / 2) / (k**2 / 2))
    return share, (-np.log1p(-deficit) / k).sum(0) / (deficit / k).sum(0) - 1


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 for a neuron that has none of what `bottom` measures."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-100)
