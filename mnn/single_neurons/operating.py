"""Cheap estimates of the input and the gain of a prediction's neurons, from which its doubts are judged."""

from functools import cached_property

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..neurons.activation import local_slopes
from ..numerics.matrices import Matrix, times
from ..results.doubts import Doubt

_TINY = 1e-300
_LARGE_SPIKE = 0.1
"""The size of a large spike, as a share of the gap from reset to threshold. Noise from such spikes counts twice."""


class OperatingPoints:
    """Each neuron's mean input, noise and slopes at the predicted rates, from a few products with the weights.

    Arrays are `[window, neuron]`. A stationary circuit has one window, and a protocol has one for each condition and
    read. `rate` is per ms, and `cues` is what the protocol's cues add to the mean input. Filtered input counts as the
    white noise that gives a free membrane the same variance.
    """

    def __init__(self, circuit: Circuit, connectivity: Connectivity, rate: Floats, cues: float | Floats = 0.0) -> None:
        self.circuit, self.connectivity, self.rate = circuit, connectivity, rate.reshape(-1, circuit.n_neurons)
        tau_m = circuit.each(circuit.neuron.tau_m_ms)
        self.shares = [synapse.filter.membrane_share(tau_m) for synapse in connectivity.synapses]
        self.poisson_noises = [self.received(connectivity.between_neurons(one), 2) for one in connectivity.weights]
        """The noise `W^2 rate` of each pathway, which it would have if the neurons fired Poisson spikes."""
        self.recurrent_noise = sum(share * noise for share, noise in zip(self.shares, self.poisson_noises, strict=True))
        events, pathways = drive.events_of(circuit), zip(self.shares, connectivity.weights, strict=True)
        self.external_noise = drive.white_noise(circuit.std, events) + drive.membrane_noise(events, tau_m)
        self.external_noise += sum(share * connectivity.from_sources(weights, 2) for share, weights in pathways)
        self.mean = drive.external_mean(circuit, connectivity) + cues + self.received(connectivity.recurrent, 1)
        self.cues, self.noise = cues, self.external_noise + self.recurrent_noise
        self.slopes = local_slopes(self.mean, np.sqrt(self.noise), circuit.neuron)

    def received(self, weights: Matrix, power: int) -> Floats:
        """Return `(weights ** power) @ rate` in each window."""
        return times(weights, np.ascontiguousarray(self.rate.T), power).T

    def typical(self, values: Floats) -> Floats:
        """Return the mean of the values over the neurons in each window, weighted by their rates."""
        return np.sum(self.rate * values, axis=-1) / (self.rate.sum(axis=-1) + _TINY)

    def relative(self, rate_change: Floats) -> float:
        """Return the RMS of a change of the rates over the mean rate, which is how `validate` measures their error."""
        return float(np.sqrt(np.mean(rate_change**2)) / (self.rate.mean() + _TINY))

    @cached_property
    def cv_squared(self) -> Floats:
        return self.slopes.variance / (self.slopes.rate + _TINY)

    def by_population(self, values: Floats) -> Floats:
        """Return the mean of the values in each population, over all windows and weighted by the rates."""
        parts, weighted = self.circuit.populations.values(), self.rate * values
        return np.array([weighted[:, part].sum() / (self.rate[:, part].sum() + _TINY) for part in parts])

    @cached_property
    def colour(self) -> Floats:
        """For each population, the share of the voltage variance that is unlike white noise.

        It counts noise that a receptor filters, the senders' departure from Poisson firing, and noise in large jumps.
        """
        circuit, connectivity = self.circuit, self.connectivity
        events, neuron = drive.events_of(circuit), circuit.neuron
        large_mv = _LARGE_SPIKE * (neuron.v_threshold_mv - neuron.v_reset_mv)
        noise = drive.membrane_noise(events, circuit.each(neuron.tau_m_ms))
        noise += sum(one.noise * np.minimum(abs(one.weight_mv) / large_mv, 1) for one in events if one.filter.jumps)
        unlike_poisson = min(abs(1 - self.typical(self.cv_squared)).max(), 1)
        for synapse, weights, share, own in zip(
            connectivity.synapses, connectivity.weights, self.shares, self.poisson_noises, strict=True
        ):
            external = connectivity.from_sources(weights, 2)
            if synapse.filter.jumps:
                sizes = np.sqrt(connectivity.from_sources(weights, 4) / (external + _TINY))
                noise = noise + external * np.minimum(sizes / large_mv, 1) + own * unlike_poisson
            else:
                noise = noise + share * (own + external)
        return self.by_population(noise / (self.noise + _TINY))

    @cached_property
    def noise_effect(self) -> Floats:
        """The change of the rates that the network's own noise makes, to first order."""
        return self.slopes.rate_by_noise * self.recurrent_noise

    @cached_property
    def own_noise_share(self) -> Floats:
        """Roughly the share of a neuron's count variance that it passes on from the network's fast fluctuations."""
        fast = sum(share**3 * noise for share, noise in zip(self.shares, self.poisson_noises, strict=True))
        return np.minimum(self.slopes.gain**2 * fast / (self.slopes.variance + _TINY), 1.0)

    @cached_property
    def spike_size(self) -> Floats:
        """How far the spikes of the network's own noise move the voltage, over the gap from reset to threshold."""
        neuron, pathways = self.circuit.neuron, zip(self.shares, self.connectivity.weights, strict=True)
        fourth = sum(share**3 * self.received(self.connectivity.between_neurons(one), 4) for share, one in pathways)
        return np.sqrt(fourth / (self.recurrent_noise + _TINY)) / (neuron.v_threshold_mv - neuron.v_reset_mv)

    @cached_property
    def feedback(self) -> Floats:
        """The network's mean loop gain in each window.

        If all rates change by the same share, the synapses change the summed rate by this multiple of that share.
        """
        returned = self.slopes.gain * self.received(self.connectivity.recurrent, 1)
        return returned.sum(axis=-1) / (self.rate.sum(axis=-1) + _TINY)

    @cached_property
    def weighted_noise_share(self) -> float:
        """The typical `own_noise_share`, weighted up for large spikes, in the window where the result is largest."""
        return float(self.typical(self.own_noise_share * (1 + self.spike_size / _LARGE_SPIKE)).max())

    def own_noise_doubt(self, most_weighted_noise: float) -> Doubt:
        how = " in large steps" if self.weighted_noise_share > 2.5 * self.typical(self.own_noise_share).max() else ""
        text = (
            f"The noise that the network makes{how} is too strong for this theory, which treats it to first order: it "
            f"gives about {self.typical(self.own_noise_share).max():.0%} of the count variances, and moves the rates "
            f"by about {self.relative(self.noise_effect):.0%}."
        )
        return Doubt("own_noise", text, self.weighted_noise_share, most_weighted_noise)
