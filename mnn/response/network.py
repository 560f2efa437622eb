"""A network linearised around its working point, at each frequency (Lindner et al. 2005; Trousdale et al. 2012).

    K(w)  = sum over pathways of diag(A) W h(w) exp(-i w delay)
    C0_ij = A_i conj(A_j) correlation_ij std_i std_j        C0_ii = S_i - |A_i|^2 (q_i - E_i)
    C(w)  = (1 - K)^-1 C0 (1 - K)^-H

h is the receptor's filter, and E the spectrum of the Poisson drive that a receptor filters. q is the white noise that
stands in for that drive and for the synapses' input. A source is a unit with A = 0 and a flat spectrum.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats, Numbers
from ...sim.model import Circuit
from ..inputs import drive
from ..inputs.connectivity import Connectivity
from ..neurons.spectra import WorkingPoint
from ..neurons.tables import SingleNeurons
from ..numerics.matrices import Matrix
from .frequencies import Grid


class Cavity(NamedTuple):
    """The synaptic input of each neuron, split by whether the neuron caused it. Each is `[frequency, neuron]`."""

    spectrum: Floats
    """What the input that it did not cause adds to the spectrum of its external noise."""
    with_external: Floats
    """The part of `spectrum` that comes from the input's correlation with the external noise."""
    echo: Floats
    """The real part of the transform of the input that comes back after each of its own spikes."""


class Correction(NamedTuple):
    """The corrections for input that is not white noise. Each has one value for every neuron of the circuit."""

    noise_scale: Floats
    """The variance of the equivalent white noise, over that which would give a free membrane the same variance."""
    mean_shift: Floats
    jump_share: Floats
    """`[pathway, neuron]`: how far each neuron feels a spike as a jump, whose square acts as noise."""
    extra_variance: Floats
    """The count variance per ms that the equivalent neuron lacks."""
    limited: Floats
    """It is 1 where a correction was too large to be of first order and was cut back, and otherwise 0."""

    def towards(self, other: "Correction", share: float | Floats) -> "Correction":
        return Correction(*(share * new + (1 - share) * old for old, new in zip(self, other, strict=True)))


class Network:
    """The linearised network: the neurons that fire, with their spectra on a grid of frequencies."""

    def __init__(
        self,
        circuit: Circuit,
        connectivity: Connectivity,
        point: WorkingPoint,
        grid: Grid,
        neurons: SingleNeurons,
        correction: Correction | None,
    ) -> None:
        self.circuit, self.connectivity, self.synapses = circuit, connectivity, connectivity.synapses
        self.point, self.grid, self.neurons, self.spectra = point, grid, neurons, neurons.spectra
        self.events = [events.of(point.index) for events in drive.events_of(circuit)]
        self.drive_spectrum = drive.coloured_spectrum(self.events, grid.nodes)
        self.drive_membrane_noise = drive.membrane_noise(self.events, point.tau)
        self.white_noise = drive.white_noise(circuit.std[point.index], self.events)
        self.jump_share = np.zeros((len(self.synapses), len(point.rate)))
        self.extra_variance = np.zeros_like(point.rate)
        if correction is not None:
            self.jump_share = correction.jump_share[:, point.index]
            self.extra_variance = correction.extra_variance[point.index]

    @cached_property
    def has_shared_noise(self) -> bool:
        return self.circuit.correlation.largest > 0 and bool(self.circuit.std[self.point.index].any())

    def of_all(self, values: Numbers) -> Any:
        """Spread values of the neurons that fire, along a last axis, over all units. The other units get zeros."""
        if len(self.point.index) == self.circuit.n_units:
            return values
        full = np.zeros((*values.shape[:-1], self.circuit.n_units), values.dtype)
        full[..., self.point.index] = values
        return full

    def of_firing(self, values: Floats) -> Floats:
        return values if len(self.point.index) == values.shape[-1] else values[..., self.point.index]

    def with_sources(self, values: Floats) -> Floats:
        """Spread rates or spectra over all units, as `of_all` does, but give each source its rate."""
        return self.circuit.with_sources(self.of_all(values)[..., : self.circuit.n_neurons])

    def unit_rates(self) -> Floats:
        return self.with_sources(self.point.rate)

    @cached_property
    def window_weights(self) -> Floats:
        return self.grid.window_weights(self.circuit.window_ms)

    def unexplained_variance(self) -> Floats:
        """Each neuron's exact renewal variance, less the grid's integral of its spectrum."""
        return self.neurons.count_variance(self.circuit.window_ms) - self.window_weights @ self.spectra.power

    def filtered_from_outside(self) -> Floats:
        """The `membrane_noise` of the drives and the sources that a receptor filters."""
        noise = self.drive_membrane_noise.copy()
        for synapse, weights in zip(self.synapses, self.connectivity.weights, strict=True):
            if not synapse.filter.jumps:
                noise += self._from_outside(weights) * synapse.filter.membrane_share(self.point.tau)
        return noise

    def _from_outside(self, weights: Matrix) -> Floats:
        return self.connectivity.from_sources(weights, 2)[self.point.index]

    @cached_property
    def factors(self) -> list[tuple[Complexes, Complexes]]:
        """Return the diagonals that multiply each pathway's delayed weights, and their squares, in K at each node."""
        omega, found = self.grid.nodes[:, None], []
        for synapse, share in zip(self.synapses, self.jump_share, strict=True):
            # Expanding in a jump's size fails for what is much faster than the membrane, so that term is faded there.
            faded = share / np.sqrt(1 + (omega * self.point.tau / 10) ** 2)
            squared = self.spectra.noise_susceptibility * faded * synapse.filter.squared_transform(omega)
            found.append((self.spectra.susceptibility * synapse.filter.transform(omega), squared))
        return found

    @cached_property
    def delayed_factors(self) -> list[tuple[Complexes, ...]]:
        """The `factors`, times the mean of exp(-i w delay)."""
        return [
            tuple(one * synapse.delay(self.grid.nodes)[:, None] for one in factors)
            if synapse.long_delay_ms
            else factors
            for synapse, factors in zip(self.synapses, self.factors, strict=True)
        ]

    def has_term(self, pathway: int, power: int) -> bool:
        """Whether K has the pathway's weights to that power."""
        return power == 1 or bool(self.jump_share[pathway].any())

    @cached_property
    def passed(self) -> Floats:
        """The squared susceptibility |A|^2, by which a neuron passes on the power of its input."""
        return self.spectra.susceptibility.real**2 + self.spectra.susceptibility.imag**2

    @cached_property
    def own_power(self) -> Floats:
        """The diagonal of C0, `[frequency, neuron]`. It cannot be less than what the external noise alone passes on."""
        point, power, passed = self.point, self.spectra.power, self.passed
        memory_ms = 0.7 * np.minimum(1 / (2 * np.pi * point.rate), point.tau / 2)
        extra = self.extra_variance / (1 + (self.grid.nodes[:, None] * memory_ms) ** 2) ** 2
        own = power - passed * (point.noise - self.white_noise) + extra
        return np.maximum(own, np.minimum(passed * self.white_noise, power)) + passed * self.drive_spectrum
