"""The `spectrum` rule: correct each neuron for the ways in which its input is not white noise.

The recurrent input is coloured, is correlated with the neuron's external noise, partly echoes the neuron's own
spikes, and comes in jumps. The sources' spikes count as recurrent input. Poisson drive comes in jumps, and is
coloured if a receptor filters it.
"""

import numpy as np

from ...sim.checks import Floats
from ..inputs.connectivity import Connectivity
from ..inputs.equivalent_neuron import InputSensitivity, Jumps, ratio
from ..numerics.matrices import jump_sums
from .network import Cavity, Correction, Network

_LEAST_SHARE = 1e-9


def first_guess(connectivity: Connectivity, n_neurons: int) -> Correction:
    nothing = np.zeros(n_neurons)
    jumps = np.array([nothing + synapse.filter.jumps for synapse in connectivity.synapses])
    return Correction(nothing + 1, nothing, jumps, nothing, nothing)


def first_order_change(network: Network, cavity: Cavity) -> Floats:
    """Return the first-order change of each neuron's rate and count variance, if its input changes by `cavity`."""
    return network.grid.weights @ change_by_frequency(network, cavity)


def change_by_frequency(network: Network, cavity: Cavity) -> Floats:
    return cavity.spectrum * network.neurons.sensitivity.colour + _of_echo(network, cavity.echo)


def _of_echo(network: Network, echo: Floats) -> Floats:
    """Return the echo's effect on the rate and the count variance, at each frequency.

    The echo oscillates with the refractory time and the delay, so it is faded out where the grid cannot follow it.
    """
    point, delay_ms = network.point, network.connectivity.typical(lambda synapse: synapse.mean_delay_ms)
    turns = network.grid.nodes[:, None] * (point.t_ref + 2 * delay_ms + point.tau / 20) / 8
    fade = np.exp(-np.minimum(np.square(turns**2), 50.0))
    return 2 * echo * fade * network.neurons.sensitivity.echo


def improved(network: Network, cavity: Cavity, previous: Correction) -> Correction:
    point, weights = network.point, network.grid.weights
    listener = InputSensitivity(point, network.neurons.sensitivity, network.grid.nodes, weights)
    filters = [synapse.filter for synapse in network.synapses]
    rates, bend = network.unit_rates(), network.of_all(listener.bend)
    jumps = [Jumps(*network.of_firing(jump_sums(one, rates, bend))) for one in network.connectivity.weights]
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
    change += weights @ _of_echo(network, cavity.echo)
    change += listener.jump_change([*felt, *listener.jumps_of(network.events)])
    change[1] -= 2 * point.slopes.gain * point.slopes.rate_by_noise * sum(one.cube for one in felt)  # K carries this
    equivalent = listener.equivalent(spectrum, change, network.spectra)

    # A presynaptic spike modulates the noise that the neuron feels, which colour makes less than Poisson's.
    shares = np.maximum(shares, _LEAST_SHARE)
    heard = weights @ ((cavity.spectrum - cavity.with_external) * listener.kernels.colour[0])
    modulation = np.clip(shares * ratio(heard, listener.by_noise[0] * (shares * poisson_noise).sum(axis=0)), 0, 1)
    modulation[is_jump] = 1

    found = (
        ratio(equivalent.noise, guessed),
        equivalent.mean_shift,
        modulation,
        equivalent.extra_variance,
        equivalent.limited,
    )
    result = Correction(*map(np.copy, previous))
    for values, firing in zip(result, found, strict=True):
        values[..., point.index] = firing
    return result
