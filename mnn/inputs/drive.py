"""A circuit's external input, with Poisson events as noise of the same mean and variance (diffusion approximation)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from ...sim.model import Circuit
from .connectivity import Connectivity
from .synapses import Filter


class Events(NamedTuple):
    """Poisson events that are independent between neurons, at `rate` per ms."""

    filter: Filter
    rate: Floats
    weight_mv: Floats

    @property
    def noise(self) -> Floats:
        """The variance, in mV^2/ms, that the events would give as unfiltered jumps."""
        return self.rate * self.weight_mv**2

    def of(self, neurons: Indices) -> "Events":
        return Events(self.filter, self.rate[neurons], self.weight_mv[neurons])


def events_of(circuit: Circuit) -> list[Events]:
    return [Events(Filter(drive.receptor), drive.rate, drive.weight_mv) for drive in circuit.drives]


def source_events(circuit: Circuit, connectivity: Connectivity) -> list[Events]:
    """Return the sources' input as private Poisson events, ignoring that neurons share it.

    A pathway's positive and negative weights each become one kind of event, whose input has the same variance and skew.
    """
    found = []
    for synapse, weights in zip(connectivity.synapses, connectivity.weights, strict=True):
        for part in (np.maximum(weights, 0), np.minimum(weights, 0)) if circuit.sources else ():
            if (noise := connectivity.from_sources(part, 2)).any():
                size = np.divide(connectivity.from_sources(part, 3), noise, out=np.ones_like(noise), where=noise > 0)
                found.append(Events(synapse.filter, noise / size**2, size))
    return found


def external_mean(circuit: Circuit, connectivity: Connectivity) -> Floats:
    """The mean input from the white noise, the Poisson drive and the sources, in mV/ms."""
    drive = sum(one.rate * one.weight_mv for one in circuit.drives)
    return circuit.mean + drive + connectivity.from_sources(connectivity.total, 1)


def external_noise(circuit: Circuit, connectivity: Connectivity) -> Floats:
    """The variance of the white noise, the Poisson drive and the sources at frequency 0, in mV^2/ms."""
    drive = sum(events.noise for events in events_of(circuit))
    return circuit.std**2 + drive + connectivity.from_sources(connectivity.total, 2)


def external_covariance(circuit: Circuit, connectivity: Connectivity) -> Floats:
    """The N x N covariance of the external input, in mV^2/ms. Its diagonal is `external_noise`."""
    covariance = circuit.correlation.as_matrix() * np.outer(circuit.std, circuit.std)
    shared = connectivity.total[:, circuit.n_neurons :]
    covariance += (shared * circuit.source_rate) @ shared.T
    np.fill_diagonal(covariance, external_noise(circuit, connectivity))
    return covariance


def white_noise(std: Floats, events: Sequence[Events]) -> Floats:
    """The variance of the input that no receptor filters, in mV^2/ms."""
    return std**2 + sum(one.noise for one in events if one.filter.jumps)


def membrane_noise(events: Sequence[Events], tau_m_ms: Floats) -> Floats:
    """The white noise, in mV^2/ms, that would give a free membrane the same variance as the filtered events do."""
    filtered = (one.noise * one.filter.membrane_share(tau_m_ms) for one in events if not one.filter.jumps)
    return sum(filtered, np.zeros_like(tau_m_ms))


def coloured_spectrum(events: Sequence[Events], omega: Floats) -> Floats:
    """Return the spectrum `[frequency, neuron]` of the events that a receptor filters, in mV^2/ms."""
    filtered = (np.outer(one.filter.power(omega), one.noise) for one in events if not one.filter.jumps)
    return sum(filtered, np.zeros((len(omega), 1)))
