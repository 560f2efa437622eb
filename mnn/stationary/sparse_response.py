"""The linear network of network.py for large sparse weights, with no N x N matrix.

The covariances of the chosen neurons and of the readout come from their own rows of (1 - K)^-1. The spectra of all
neurons, and of their inputs, come from the split of collective.py. With x the spike trains, m = Q' x, and one pathway,

    x = z + diag(f) W Q m          D_i = (C0_ii + |f_i|^2 sum_j B_ij^2 D_j) / |1 - f_i echo_i|^2

where f is the diagonal in K, and the z are independent, with spectra D. Spread delays enter by their distribution:
they blur what many synapses carry together, and leave the power that each carries on its own.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ...sim.checks import Floats
from ...sim.model import LIF, Circuit
from ..inputs.connectivity import Connectivity
from ..neurons.passage import Complexes
from ..neurons.sensitivity import Sensitivity, sensitivity
from ..neurons.spectra import Spectra, WorkingPoint
from ..numerics import matrices
from ..numerics.sparse_products import product, upward_product
from .collective import MOST_MODES, Coupling, Term
from .fixed_point import FixedPoint
from .frequencies import MOST_NODES, Grid
from .network import Cavity, Network
from .propagator_rows import PropagatorRows
from .solution import SecondMoments, outputs_of, population_sums

_ALIKE = 1e-3
"""Neurons whose working points agree this well share one calculation of their spectra."""
_MOST_SPECTRAL_VALUES = 10_000_000
_MOST_SWEEPS = 100
_LARGEST_MISMATCH = 0.05
_STRONG = 0.8
_POPULATION_SLACK = 0.2
"""Inhibition cancels most of a summed count's variance, so its row needs a finer tolerance than the others."""


class _Spectra(NamedTuple):
    """Each is `[frequency, unit]`."""

    spikes: Floats
    received: Floats
    """Of the synaptic input, without the echo."""
    with_external: Floats


class SparseNetwork(Network):
    """Arrays that begin with `_` cover all units, with zeros for the silent neurons. `earlier` lends its modes."""

    coupling: Coupling
    _radius: float

    def __init__(
        self,
        circuit: Circuit,
        connectivity: Connectivity,
        fixed: FixedPoint,
        point: WorkingPoint,
        earlier: Network | None,
    ) -> None:
        self.weights, gain = connectivity.weights, np.zeros(circuit.n_units)
        gain[point.index] = point.slopes.gain
        loadings = circuit.correlation.loadings if len(circuit.correlation.loadings) else np.zeros((1, 1))
        self._shared = np.pad(loadings * circuit.std, ((0, 0), (0, len(circuit.source_rate))))
        if isinstance(earlier, SparseNetwork):
            self.coupling, self._radius = earlier.coupling, earlier._radius
        else:
            self.coupling = Coupling(self.weights, gain, circuit.with_sources(gain[: circuit.n_neurons]), self._shared)
            loop = matrices.scaled_rows(gain[: circuit.n_neurons], connectivity.recurrent)
            self._radius = abs(matrices.outer_eigenvalues(loop)).max()
        self._kinds, self._kind = _kinds_of(circuit.neuron, fixed, point)
        most_nodes = min(MOST_NODES, _MOST_SPECTRAL_VALUES // circuit.n_neurons)
        grid = Grid(connectivity.synapses, circuit, self._kinds, self._radius, most_nodes=most_nodes)
        spectra = Spectra._make(values[:, self._kind] for values in self._kinds.spectra(grid.nodes))
        super().__init__(circuit, connectivity, point, grid, spectra)
        self._transfers = np.array([synapse.transfer(grid.nodes) for synapse in self.synapses])
        """`[pathway, frequency]`"""

    def _all(self, values: Any) -> Any:
        full = np.zeros((*values.shape[:-1], self.circuit.n_units), values.dtype)
        full[..., self.point.index] = values
        return full

    def _with_sources(self, values: Floats) -> Floats:
        """The same for rates or spectra, which for a source are its rate."""
        return self.circuit.with_sources(self._all(values)[..., : self.circuit.n_neurons])

    def received(self, pathway: int, power: int) -> Floats:
        return product(self.weights[pathway], power, self._with_sources(self.point.rate))[self.point.index]

    def received_upward(self, pathway: int, bend: Floats) -> Floats:
        rates = self._with_sources(self.point.rate)
        return upward_product(self.weights[pathway], self._all(bend), rates)[self.point.index]

    def sensitivity(self) -> Sensitivity:
        return Sensitivity(*(values[..., self._kind] for values in sensitivity(self._kinds, self.grid.nodes)))

    @cached_property
    def _factors(self) -> dict[Term, Complexes]:
        """The diagonal that multiplies each pathway's weights, and their squares, in K."""
        found: dict[Term, Complexes] = {}
        for pathway, synapse in enumerate(self.synapses):
            delay = synapse.delay(self.grid.nodes)[:, None]
            for power, factor in enumerate(self.factors[pathway], 1):
                found[Term(pathway, power)] = self._all(factor * delay)
        return found

    @cached_property
    def _susceptibility(self) -> Complexes:
        return self._all(self.spectra.susceptibility)

    @cached_property
    def _own_power(self) -> Floats:
        """C0 is this diagonal, plus the outer product of A times each shared noise with itself."""
        own = self._with_sources(self.own_power)
        return np.maximum(own - abs(self._susceptibility) ** 2 * (self._shared**2).sum(axis=0), 0.0)

    @cached_property
    def _echo(self) -> Complexes:
        """The input that comes back to a neuron from its own spikes, directly or through a reciprocal pair."""
        echo = direct = self._transfers.T @ self.coupling.own
        for _ in range(3):
            looped = 1 / (1 - self._susceptibility * echo)
            echo = direct + sum(
                self._transfers[back, :, None] * self.coupling.returned(back, out, self._factors[out] * looped)
                for back, out in self.coupling.reciprocal
                if self._factors[out].any()
            )
        return echo

    def _through_bulk(self, spectra: Floats) -> Floats:
        """The spectrum of each neuron's input from independent units with these spectra, the modes apart."""
        received = np.zeros_like(spectra)
        for pathway, synapse in enumerate(self.synapses):
            coherence = abs(synapse.delay(self.grid.nodes))[:, None] ** 2
            bulk = self.coupling.bulk(spectra, Term(pathway, 1), Term(pathway, 1), coherence)
            received += synapse.filter.power(self.grid.nodes)[:, None] * bulk
        for first, second in self.coupling.overlaps:
            both = 2 * (self._transfers[first] * self._transfers[second].conj()).real
            received += both[:, None] * self.coupling.bulk(spectra, Term(first, 1), Term(second, 1))
        return np.maximum(received, 0.0)

    def _through_squares(self, spectra: Floats) -> Floats:
        """What the squared weights in K add to the spectrum of each neuron's spikes."""
        added = np.zeros_like(spectra)
        for pathway in range(len(self.synapses)):
            plain, squared = Term(pathway, 1), Term(pathway, 2)
            if (second := self._factors[squared]).any():
                added += 2 * (self._factors[plain] * second.conj()).real * self.coupling.bulk(spectra, plain, squared)
                added += abs(second) ** 2 * self.coupling.bulk(spectra, squared, squared)
        return added

    def _independent(self) -> tuple[Floats, Floats]:
        """D, and the input that it gives through the bulk."""
        looped, passed = abs(1 - self._susceptibility * self._echo) ** -2, abs(self._susceptibility) ** 2
        power = self._own_power
        # Through the squared weights little comes, so it is enough to renew that part once.
        for _ in range(2):
            fixed = self._own_power + self._through_squares(power)
            for _ in range(_MOST_SWEEPS):
                received = self._through_bulk(power)
                previous, power = power, np.clip(looped * (fixed + passed * received), 0.0, 1e6)
                if abs(power - previous).max() <= 1e-3 * power[:, : self.circuit.n_neurons].max():
                    break
        return power, received

    def _spectra(self) -> _Spectra:
        coupling, inputs, (spikes, received) = self.coupling, self.coupling.inputs, self._independent()
        crossed = np.zeros_like(spikes)
        for k, transfers in enumerate(self._transfers.T):
            response = sum(factors[k, :, None] * inputs[term] for term, factors in self._factors.items())
            heard = sum(transfer * inputs[Term(pathway, 1)] for pathway, transfer in enumerate(transfers))
            loop = np.linalg.inv(np.eye(coupling.patterns.shape[1]) - coupling.patterns.T @ response)
            modes = loop @ coupling.projected(spikes[k], coupling.patterns) @ loop.conj().T
            shared = self._susceptibility[k] * self._shared
            driven = loop @ (shared @ coupling.patterns).T
            spikes[k] += _diagonal_of(response, modes) + (abs(shared.T + response @ driven) ** 2).sum(axis=1)
            received[k] += _diagonal_of(heard, modes) + (abs(heard @ driven) ** 2).sum(axis=1)
            crossed[k] = 2 * (self._shared.T * (heard @ driven).real).sum(axis=1)
        return _Spectra(spikes, received, crossed)

    def cavity(self) -> Cavity:
        spectra = self._spectra()
        parts = spectra.received + spectra.with_external, spectra.with_external, self._echo.real
        return Cavity(*(values[:, self.point.index] for values in parts))

    def bulk_radius(self) -> float:
        """The radius of the disc of eigenvalues that the bulk gives K, at the frequency where it is largest."""
        passed = abs(self._susceptibility) ** 2
        power, growth = np.ones_like(passed), np.ones((len(passed), 1))
        for _ in range(8):
            power = passed * self._through_bulk(power / np.maximum(growth, 1e-100))
            if (growth := power.max(axis=1, keepdims=True)).max() < 0.8:  # an upper bound that settles it
                break
        return float(np.sqrt(growth.max()))

    def collective_loops(self) -> Iterator[Complexes]:
        """Q' K(w) Q from frequency 0 to the last node, in steps that follow the delays' turns."""
        nodes, coupling = self.grid.nodes, self.coupling
        inputs = np.array([coupling.inputs[Term(pathway, 1)] for pathway in range(len(self.synapses))])
        spline = CubicSpline(nodes, [coupling.projected(one, inputs) for one in self._susceptibility])
        between = np.interp(np.arange(0, len(nodes) - 1 + 1 / 16, 1 / 16), np.arange(len(nodes)), nodes)
        turns = np.arange(0, nodes[-1], 0.1 / self.grid.long_delay_ms)[:5000]
        omegas = np.union1d(between, turns)
        transfers = np.array([synapse.transfer(omegas) for synapse in self.synapses]).T
        return (np.tensordot(one, spline(omega), 1) for omega, one in zip(omegas, transfers, strict=True))

    def own_variance(self, window_ms: float) -> Floats:
        """Of each neuron's count, were its input white noise."""
        return self._all(self._kinds.count_variance(window_ms)[self._kind])[: self.circuit.n_neurons]

    def _scattered(self, spikes: Floats) -> Floats:
        """The power that the mean of spread delays loses, and that each neuron passes on as noise of its own."""
        lost = np.zeros_like(spikes)
        for pathway, synapse in enumerate(self.synapses):
            if synapse.has_spread:
                share = synapse.filter.power(self.grid.nodes) - abs(self._transfers[pathway]) ** 2
                lost += share[:, None] * self.coupling.bulk(spikes, Term(pathway, 1), Term(pathway, 1), 0.0)
        return abs(self._susceptibility) ** 2 * np.maximum(lost, 0.0)

    def _covariance(self, outputs: Floats, power: Floats, weights: Floats, slack: float) -> tuple[Floats, bool]:
        """The integral of the outputs' cross-spectra with `weights`, and whether it reached its tolerance."""
        solver = PropagatorRows(self.coupling, np.pad(outputs, ((0, 0), (0, len(self.circuit.source_rate)))))
        slacks = slack * np.sqrt(abs(weights).max() / np.maximum(abs(weights), 0.01 * abs(weights).max()))
        covariance = np.zeros((len(outputs), len(outputs)))
        for k, own in enumerate(power):
            rows = solver.at({term: factors[k] for term, factors in self._factors.items()}, slacks[k])
            pairs = (rows * np.sqrt(own, dtype=np.float32)).view(np.float32)
            driven = rows @ (self._susceptibility[k] * self._shared).astype(np.complex64).T
            covariance += weights[k] * (pairs @ pairs.T + (driven @ driven.conj().T).real)
        return covariance, solver.resolved

    def moments(self, window_ms: float) -> tuple[SecondMoments, tuple[str, ...]]:
        """With the warnings that go with them."""
        n, weights, spikes = self.circuit.n_neurons, self.grid.window_weights(window_ms), self._spectra().spikes
        alone = self.own_variance(window_ms) - weights @ self._all(self.spectra.power)[:, :n]
        variance = np.maximum(alone + weights @ spikes[:, :n], 0.0)
        outputs, sums = outputs_of(self.circuit), population_sums(self.circuit)
        power = self._own_power + self._scattered(spikes)
        covariance, resolved = self._covariance(outputs, power, weights, 1.0)
        covariance += (outputs * alone) @ outputs.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        summed = self._covariance(sums, power, weights, _POPULATION_SLACK)[0].diagonal() + sums @ alone

        # The chosen neurons' variances are now known in two ways, which tests the split on this very network.
        chosen = np.asarray(self.circuit.subset)
        exact = covariance.diagonal()[: len(chosen)]
        mismatch = np.quantile(abs(variance[chosen] - exact) / (exact + 1e-6), 0.9)
        variance[chosen] = exact
        warnings = []
        if mismatch > _LARGEST_MISMATCH:
            # Under strong coupling the two differ in random wiring too.
            cause = "The connections are far from random" if self._radius < _STRONG else "The coupling is too strong"
            warnings.append(f"{cause}: outside measure.neurons, variances may be {mismatch:.0%} off.")
        if not self.coupling.complete:
            warnings.append(
                f"The weights have more than {MOST_MODES} collective modes; the weaker are taken as random."
            )
        if not resolved:
            warnings.append("The network is so near instability that its covariances did not reach their tolerance.")
        return SecondMoments((covariance + covariance.T) / 2, variance, np.maximum(summed, 0.0)), tuple(warnings)


def _diagonal_of(columns: Any, middle: Any) -> Floats:
    """Of columns @ middle @ columns^H."""
    return np.einsum("ik,ik->i", columns @ middle, columns.conj()).real


def _kinds_of(neuron: LIF, fixed: FixedPoint, point: WorkingPoint) -> tuple[WorkingPoint, Any]:
    """One neuron of each kind, and the kind of each neuron that fires."""
    sizes = np.log([point.rate, point.unit_mv, point.tau, point.tau + point.t_ref])
    keys = np.round(np.vstack([sizes, np.arcsinh([point.upper, point.lower])]) / _ALIKE)
    _, first, kind = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    chosen = point.index[first]
    return WorkingPoint(fixed.mean[chosen], fixed.noise[chosen], neuron._of(chosen)), kind.ravel()
