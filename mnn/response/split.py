"""The spectra of all neurons of a linear network, and of their inputs, without an inversion.

They come from the split of collective.py. With x the spike trains, m = Q' x, and one pathway,

    x = z + diag(f) W Q m          D_i = (C0_ii + |f_i|^2 sum_j B_ij^2 D_j) / |1 - f_i echo_i|^2

where f is the diagonal in K, and the z are independent, with spectra D. Spread delays enter by their distribution:
they blur what many synapses carry together, and leave the power that each carries on its own.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats, Numbers
from ..numerics.repeated import by_copy
from ..numerics.splines import Spline
from .collective import Coupling, Term
from .network import Cavity, Network

_MOST_SWEEPS = 100
_SMALL_LOOP = 0.7
_VALUES_AT_ONCE = 300_000
"""The limit on frequencies x units x modes that are handled at once."""


class _Spectra(NamedTuple):
    """The spectra of the units' spikes and of their input, each as `[frequency, unit]`."""

    spikes: Floats
    received: Floats
    """The spectrum of the synaptic input, without the echo."""
    with_external: Floats
    echo: Floats


class Split:
    """The spectra of a network whose weights are split into collective modes and a random bulk.

    Arrays have a row for each frequency and copy of the network, and a column for each unit, which is 0 if the unit is
    silent. Unless `exact`, the echo and the part of the squared weights are updated only once, starting from those of
    the `earlier` pass. They then converge together with the passes.
    """

    def __init__(self, network: Network, coupling: Coupling, exact: bool, earlier: "Split | None") -> None:
        self.network, self.coupling, self._exact = network, coupling, exact
        self._n_copies, self._synapses = network.connectivity.n_copies, network.synapses
        self._n, self._nodes = network.circuit.n_neurons // self._n_copies, network.grid.nodes.repeat(self._n_copies)
        self.susceptibility = self._rows(network.of_all(network.spectra.susceptibility))
        self._passed = self._rows(network.of_all(network.passed))
        self._transfers = np.array([synapse.transfer(self._nodes) for synapse in self._synapses])
        """The transfer function of each pathway, `[pathway, frequency]`."""
        is_warm = not exact and earlier is not None and earlier.network.grid is network.grid
        self._last: tuple[Complexes, Floats] | None = earlier._last if earlier and is_warm else None
        """The latest 1 / (1 - f echo), and the latest D less the diagonal of C0."""

    def _rows(self, values: Numbers) -> Any:
        return by_copy(values, self._n_copies, self._n).reshape(len(self._nodes), -1)

    @cached_property
    def factors(self) -> dict[Term, Complexes]:
        """The diagonal that multiplies each pathway's weights, and their squares, in K."""
        found: dict[Term, Complexes] = {}
        for pathway, factors in enumerate(self.network.delayed_factors):
            for power, factor in enumerate(factors, 1):
                found[Term(pathway, power)] = self._rows(self.network.of_all(factor))
        return found

    @cached_property
    def own_power(self) -> Floats:
        """The private part of C0's diagonal. The rest of C0 is, for each shared noise, its outer product through A."""
        own, shared = self._rows(self.network.with_sources(self.network.own_power)), self.coupling.shared
        return np.maximum(own - self._passed * (shared**2).sum(axis=0), 0.0) if len(shared) else own

    def _echo(self) -> Complexes:
        """The input that comes back to a neuron from its own spikes, directly or through a reciprocal pair."""
        echo = direct = self._transfers.T @ self.coupling.own
        for _ in range(3 if self._exact else 1):
            looped = 1 / (1 - self.susceptibility * echo) if self._last is None else self._last[0]
            echo = direct + sum(
                self._transfers[back, :, None] * self.coupling.returned(back, out, self.factors[out] * looped)
                for back, out in self.coupling.reciprocal
                if self.network.has_term(*out)
            )
        return echo

    def _through_bulk(self, spectra: Floats) -> Floats:
        """The spectrum of each neuron's input from independent units with these spectra, the modes apart."""
        received = np.zeros_like(spectra)
        for pathway, synapse in enumerate(self._synapses):
            coherence = abs(synapse.delay(self._nodes))[:, None] ** 2
            bulk = self.coupling.bulk(spectra, Term(pathway, 1), Term(pathway, 1), coherence)
            received += synapse.filter.power(self._nodes)[:, None] * bulk
        for first, second in self.coupling.overlaps:
            both = 2 * (self._transfers[first] * self._transfers[second].conj()).real
            received += both[:, None] * self.coupling.bulk(spectra, Term(first, 1), Term(second, 1))
        return np.maximum(received, 0.0)

    def _through_squares(self, spectra: Floats) -> Floats:
        """What the squared weights in K add to the spectrum of each neuron's spikes."""
        added = np.zeros_like(spectra)
        for pathway in range(len(self._synapses)):
            plain, squared = Term(pathway, 1), Term(pathway, 2)
            if self.network.has_term(*squared):
                second = self.factors[squared]
                added += 2 * (self.factors[plain] * second.conj()).real * self.coupling.bulk(spectra, plain, squared)
                added += abs(second) ** 2 * self.coupling.bulk(spectra, squared, squared)
        return added

    def _independent(self, echo: Complexes) -> tuple[Floats, Floats]:
        """Return the spectra D of the independent parts, and those of the input that they give through the bulk."""
        looped = 1 / (1 - self.susceptibility * echo)
        amplified = looped.real**2 + looped.imag**2
        power = self.own_power if self._last is None else self.own_power + self._last[1]
        # Through the squared weights little comes, so it is enough to renew that part once.
        for _ in range(2 if self._exact else 1):
            fixed = self.own_power + self._through_squares(power)
            for _ in range(_MOST_SWEEPS):
                received = self._through_bulk(power)
                previous, power = power, np.clip(amplified * (fixed + self._passed * received), 0.0, 1e6)
                if abs(power - previous).max() <= 1e-3 * power[:, : self._n].max():
                    break
        self._last = None if self._exact else (looped, power - self.own_power)
        return power, received

    @cached_property
    def spectra(self) -> _Spectra:
        spikes, received = self._independent(echo := self._echo())
        found = _Spectra(spikes, received, np.zeros_like(spikes), echo.real)
        if n_columns := self.coupling.patterns.shape[1] + len(self.coupling.shared):
            step = max(_VALUES_AT_ONCE // (spikes.shape[1] * n_columns), 1)
            for first in range(0, len(spikes), step):
                self._add_modes(found, slice(first, first + step))
        return found

    def _add_modes(self, found: _Spectra, nodes: slice) -> None:
        coupling, inputs = self.coupling, self.coupling.inputs
        terms = [term for term in inputs if self.network.has_term(*term)]
        response: Any = sum(self.factors[term][nodes, :, None] * inputs[term] for term in terms)
        heard: Any = sum(one[nodes, None, None] * inputs[Term(k, 1)] for k, one in enumerate(self._transfers))
        loop = np.linalg.inv(np.eye(coupling.patterns.shape[1]) - coupling.readers.T @ response)
        modes = loop @ coupling.projected(found.spikes[nodes], coupling.patterns) @ loop.conj().swapaxes(1, 2)
        found.spikes[nodes] += np.vecdot(response, response @ modes).real
        found.received[nodes] += np.vecdot(heard, heard @ modes).real
        if len(coupling.shared):
            shared = self.susceptibility[nodes, :, None] * coupling.shared.T
            driven = loop @ (coupling.readers.T @ shared)
            found.spikes[nodes] += (abs(shared + response @ driven) ** 2).sum(axis=-1)
            found.received[nodes] += (abs(heard @ driven) ** 2).sum(axis=-1)
            found.with_external[nodes] = 2 * (coupling.shared.T * (heard @ driven).real).sum(axis=-1)

    def cavity(self) -> Cavity:
        _, received, with_external, echo = self.spectra
        parts, n_nodes = (received + with_external, with_external, echo), len(self.network.grid.nodes)
        return Cavity(*(self.network.of_firing(one[:, : self._n].reshape(n_nodes, -1)) for one in parts))

    def bulk_radius(self) -> float:
        """The radius of the disc of eigenvalues that the bulk gives K, at the frequency where it is largest."""
        passed = self._passed
        power, growth = np.ones_like(passed), np.ones((len(passed), 1))
        for _ in range(8):
            power = passed * self._through_bulk(power / np.maximum(growth, 1e-100))
            if (growth := power.max(axis=1, keepdims=True)).max() < 0.8:  # an upper bound that settles it
                break
        return float(np.sqrt(growth.max()))

    def through_bulk_loop(self, vectors: Complexes) -> Complexes:
        """K (1 - Q Q') times `vectors[frequency, unit]`, without the squared weights."""
        bulk = vectors - vectors @ self.coupling.readers @ self.coupling.patterns.T
        columns, image = np.concatenate([bulk.real, bulk.imag]).T, np.zeros_like(vectors)
        for pathway, weights in enumerate(self.coupling.weights):
            real, imaginary = np.split(weights.times(1, columns).T, 2)
            image += self.factors[Term(pathway, 1)] * (real + 1j * imaginary)
        return image

    def collective_loops(self) -> Complexes:
        """Q' K(w) Q from frequency 0 until it stays small, in steps that follow the delays' turns."""
        nodes, coupling = self._nodes, self.coupling
        inputs = np.array([coupling.inputs[Term(pathway, 1)] for pathway in range(len(self._synapses))])
        parts = np.array([coupling.projected(one, inputs) for one in self.susceptibility]).swapaxes(0, 1)
        passing = np.sqrt([synapse.filter.power(nodes) for synapse in self._synapses])
        bounds = np.sum(passing * np.linalg.norm(parts, ord=2, axis=(2, 3)), axis=0)
        top = min(int(np.flatnonzero(bounds > _SMALL_LOOP).max(initial=-1)) + 1, len(nodes) - 1)
        between = np.interp(np.arange(16 * top + 1) / 16, np.arange(len(nodes)), nodes)
        omegas = np.union1d(between, np.arange(0, nodes[top], 0.1 / self.network.grid.long_delay_ms)[:5000])
        interpolating = Spline(nodes, starts_flat=False).at(omegas)
        weights = np.hstack([synapse.transfer(omegas)[:, None] * interpolating for synapse in self._synapses])
        return np.tensordot(weights, np.concatenate(parts), 1)

    def scattered(self) -> Floats:
        """The power that the mean of spread delays loses, and that each neuron passes on as noise of its own."""
        lost = np.zeros_like(spikes := self.spectra.spikes)
        for pathway, synapse in enumerate(self._synapses):
            if synapse.has_spread:
                share = synapse.filter.power(self._nodes) - abs(self._transfers[pathway]) ** 2
                lost += share[:, None] * self.coupling.bulk(spikes, Term(pathway, 1), Term(pathway, 1), 0.0)
        return self._passed * np.maximum(lost, 0.0)
