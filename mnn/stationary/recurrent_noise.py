"""The `spectrum` rule: correct each neuron for the ways in which its input is not white noise.

The recurrent input is coloured, is correlated with the neuron's external noise, partly echoes the neuron's own
spikes, and comes in jumps. The sources' spikes count as recurrent input. Poisson drive comes in jumps, and is
coloured if a receptor filters it.
"""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..inputs.connectivity import Connectivity
from ..inputs.stand_in import Jumps, Listener, ratio
from .network import Network

_LEAST_SHARE = 1e-9


class Correction(NamedTuple):
    """Each has one value for every neuron of the circuit."""

    noise_scale: Floats
    """The white noise that stands in for the input, over that which gives a free membrane the same variance."""
    mean_shift: Floats
    jump_share: Floats
    """`[pathway, neuron]`"""
    extra_variance: Floats
    limited: Floats
    """1 where a correction was too large to be of first order, and was cut back."""

    def towards(self, other: "Correction", share: float) -> "Correction":
        return Correction(*(share * new + (1 - share) * old for old, new in zip(self, other, strict=True)))


def first_guess(connectivity: Connectivity, n_neurons: int) -> Correction:
    nothing = np.zeros(n_neurons)
    jumps = np.array([nothing + synapse.filter.jumps for synapse in connectivity.synapses])
    return Correction(nothing + 1, nothing, jumps, nothing, nothing)


def improved(network: Network, previous: Correction) -> Correction:
    point, nodes, weights = network.point, network.grid.nodes, network.grid.weights()
    listener = Listener(point, network.sensitivity(), nodes, weights)
    filters, cavity = [synapse.filter for synapse in network.synapses], network.cavity()
    jumps = [
        Jumps(
            network.received(k, 2),
            network.received(k, 3),
            network.received_upward(k, 0 * listener.bend),
            network.received_upward(k, listener.bend),
        )
        for k in range(len(filters))
    ]
    poisson_noise, is_jump = np.array([one.square for one in jumps]), np.array([one.jumps for one in filters])
    shares = np.array([listener.felt_share(one) for one in filters])
    felt = [one.felt(share) for one, share in zip(jumps, shares, strict=True)]

    spectrum = cavity.spectrum + network.drive_spectrum
    flat = poisson_noise[is_jump].sum(axis=0)
    change = listener.colour_change(spectrum, flat)
    guessed = network.drive_membrane_noise + sum(
        one.membrane_share(point.tau) * noise for one, noise in zip(filters, poisson_noise, strict=True)
    )
    if (from_outside := network.filtered_from_outside()).any():
        smoothness = listener.smoothness_change(network.white_noise + spectrum, network.white_noise + flat)
        change += ratio(from_outside, guessed - flat) * smoothness
    # The echo oscillates with the refractory time and the delay, and is faded where the grid loses it.
    delay_ms = network.connectivity.typical(lambda synapse: synapse.mean_delay_ms)
    fade = np.exp(-((nodes[:, None] * (point.t_ref + 2 * delay_ms + point.tau / 20) / 8) ** 4))
    change += 2 * weights @ (cavity.echo * fade * listener.kernels.echo)
    change += listener.jump_change([*felt, *listener.jumps_of(network.events)])
    change[1] -= 2 * point.slopes.gain * point.slopes.rate_by_noise * sum(one.cube for one in felt)  # K carries this
    stand_in = listener.stand_in(spectrum, change, network.spectra)

    # A presynaptic spike modulates the noise that the neuron feels, which colour makes less than Poisson's.
    shares = np.maximum(shares, _LEAST_SHARE)
    heard = weights @ ((cavity.spectrum - cavity.with_external) * listener.kernels.colour[0])
    modulation = np.clip(shares * ratio(heard, listener.by_noise[0] * (shares * poisson_noise).sum(axis=0)), 0, 1)
    modulation[is_jump] = 1

    found = ratio(stand_in.noise, guessed), stand_in.mean_shift, modulation, stand_in.extra_variance, stand_in.limited
    result = Correction(*map(np.copy, previous))
    for values, firing in zip(result, found, strict=True):
        values[..., point.index] = firing
    return result
