"""A network linearised around its working point, at each frequency (Lindner et al. 2005; Trousdale et al. 2012).

    K(w)  = sum over pathways of diag(A) W h(w) exp(-i w delay)
    C0_ij = A_i conj(A_j) correlation_ij std_i std_j        C0_ii = S_i - |A_i|^2 (q_i - E_i)
    C(w)  = (1 - K)^-1 C0 (1 - K)^-H

h is the receptor's filter, and E the spectrum of the Poisson drive that a receptor filters. q is the white noise that
stands in for that drive and for the synapses' input. A source is a unit with A = 0 and a flat spectrum.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..neurons.passage import Complexes
from ..neurons.sensitivity import Sensitivity
from ..neurons.spectra import Spectra, WorkingPoint
from .frequencies import Grid


class Cavity(NamedTuple):
    """The synaptic input of each neuron, split by whether the neuron caused it. Each is `[frequency, neuron]`."""

    spectrum: Floats
    """What the input that it did not cause adds to the spectrum of its external noise."""
    with_external: Floats
    """The part of that which comes from its correlation with the external noise."""
    echo: Floats
    """The real part of the transform of the input that comes back after each of its own spikes."""


class Network(ABC):
    """The neurons that fire, with their spectra on a grid.

    Two refinements are off unless set before the first use: `jump_share[pathway]`, how far each neuron feels a spike as
    a jump, whose square acts as noise; and `extra_variance`, count variance per ms that the working point lacks.
    """

    def __init__(
        self, circuit: Circuit, connectivity: Connectivity, point: WorkingPoint, grid: Grid, spectra: Spectra
    ) -> None:
        self.circuit, self.connectivity, self.synapses = circuit, connectivity, connectivity.synapses
        self.point, self.grid, self.spectra = point, grid, spectra
        self.events = [events.of(point.index) for events in drive.events_of(circuit)]
        self.drive_spectrum = drive.coloured_spectrum(self.events, grid.nodes)
        self.drive_membrane_noise = drive.membrane_noise(self.events, point.tau)
        self.white_noise = drive.white_noise(circuit.std[point.index], self.events)
        self.jump_share = np.zeros((len(self.synapses), len(point.rate)))
        self.extra_variance = np.zeros_like(point.rate)

    @abstractmethod
    def received(self, pathway: int, power: int) -> Floats:
        """The weights to a power, times the rates."""

    @abstractmethod
    def received_upward(self, pathway: int, bend: Floats) -> Floats:
        """The same for the `upward_cube` of the weights."""

    @abstractmethod
    def sensitivity(self) -> Sensitivity: ...

    @abstractmethod
    def cavity(self) -> Cavity: ...

    def filtered_from_outside(self) -> Floats:
        """The `membrane_noise` of the drives and the sources that a receptor filters."""
        noise = self.drive_membrane_noise.copy()
        for synapse, weights in zip(self.synapses, self.connectivity.weights, strict=True):
            if not synapse.filter.jumps:
                received = self.connectivity.from_sources(weights, 2)[self.point.index]
                noise += received * synapse.filter.membrane_share(self.point.tau)
        return noise

    @cached_property
    def factors(self) -> list[tuple[Complexes, Complexes]]:
        """For each pathway, the diagonals that multiply its delayed weights, and their squares, in K at each node."""
        omega, found = self.grid.nodes[:, None], []
        for synapse, share in zip(self.synapses, self.jump_share, strict=True):
            # Expanding in a jump's size fails for what is much faster than the membrane, so that term is faded there.
            fade = synapse.filter.squared_transform(omega) / np.hypot(1, omega * self.point.tau / 10)
            squared = self.spectra.noise_susceptibility * share * fade
            found.append((self.spectra.susceptibility * synapse.filter.transform(omega), squared))
        return found

    @cached_property
    def own_power(self) -> Floats:
        """The diagonal of C0, `[frequency, neuron]`. It cannot be less than what the external noise alone passes on."""
        point, power, passed = self.point, self.spectra.power, np.abs(self.spectra.susceptibility) ** 2
        memory_ms = 0.7 * np.minimum(1 / (2 * np.pi * point.rate), point.tau / 2)
        extra = self.extra_variance / (1 + (self.grid.nodes[:, None] * memory_ms) ** 2) ** 2
        own = power - passed * (point.noise - self.white_noise) + extra
        return np.maximum(own, np.minimum(passed * self.white_noise, power)) + passed * self.drive_spectrum
