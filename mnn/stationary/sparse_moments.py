"""The second moments of a large sparse network, with no N x N matrix.

The covariances of the chosen neurons and of the readout come from their own rows of (1 - K)^-1, and the variances of
all neurons from the split.
"""

import numpy as np

from ...sim.checks import Floats, Indices
from ..neurons.passage import Complexes
from .collective import MOST_MODES
from .propagator_rows import PropagatorRows
from .solution import SecondMoments, outputs_of, population_sums
from .split import Split

_LARGEST_MISMATCH = 0.05
_STRONG = 0.8
_POPULATION_SLACK = 0.2
"""Inhibition cancels most of a summed count's variance, so its row needs a finer tolerance than the others."""
_UNRESOLVED = "The network is so near instability that its covariances did not reach their tolerance."


class SparseMoments:
    """Each result comes with the warnings that go with it. `radius` is that of K at frequency 0."""

    def __init__(self, split: Split, radius: float) -> None:
        self._split, self._circuit, self._radius = split, split.network.circuit, radius
        network, n = split.network, self._circuit.n_neurons
        self._weights = network.window_weights
        self._alone = network.of_all(network.unexplained_variance())[:n]
        self._variance = np.maximum(self._alone + self._weights @ split.spectra.spikes[:, :n], 0.0)
        self._power = split.own_power + split.scattered()

    def _spectra(self, outputs: Floats, slacks: Floats) -> tuple[Complexes, bool]:
        """`[node, output, output]`, and whether they reached their tolerance."""
        split, spectra = self._split, []
        solver = PropagatorRows(
            split.coupling, split.factors, np.pad(outputs, ((0, 0), (0, len(self._circuit.source_rate))))
        )
        for k, own in enumerate(self._power):
            rows = solver.at(k, slacks[k])
            scaled = rows * np.sqrt(own, dtype=np.float32)
            driven = rows @ (split.susceptibility[k] * split.coupling.shared).astype(np.complex64).T
            spectra.append(scaled @ scaled.conj().T + driven @ driven.conj().T)
        return np.array(spectra, complex), solver.resolved

    def _covariance(self, outputs: Floats, slack: float) -> tuple[Floats, bool]:
        """Of the outputs' counts, and whether it reached its tolerance."""
        sizes = abs(self._weights)
        spectra, resolved = self._spectra(outputs, slack * np.sqrt(sizes.max() / np.maximum(sizes, 0.01 * sizes.max())))
        covariance = (outputs * self._alone) @ outputs.T + np.tensordot(self._weights, spectra.real, 1)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        return (covariance + covariance.T) / 2, resolved

    def spectra_between(self, neurons: Indices) -> Complexes:
        outputs = np.equal.outer(neurons, np.arange(self._circuit.n_neurons)).astype(np.float64)
        return self._spectra(outputs, np.full(len(self._weights), _POPULATION_SLACK))[0]

    def of_readout(self, rows: Floats) -> tuple[SecondMoments, tuple[str, ...]]:
        covariance, resolved = self._covariance(rows, _POPULATION_SLACK)
        return SecondMoments(readout_covariance=covariance), () if resolved else (_UNRESOLVED,)

    def of_all(self) -> tuple[SecondMoments, tuple[str, ...]]:
        covariance, resolved = self._covariance(outputs_of(self._circuit), 1.0)
        summed = self._covariance(population_sums(self._circuit), _POPULATION_SLACK)[0].diagonal().copy()

        # The chosen neurons' variances are now known in two ways, which tests the split on this very network.
        chosen, variance = np.asarray(self._circuit.subset), self._variance.copy()
        exact = covariance.diagonal()[: len(chosen)]
        mismatch = np.quantile(abs(variance[chosen] - exact) / (exact + 1e-6), 0.9)
        variance[chosen] = exact
        warnings = []
        if mismatch > _LARGEST_MISMATCH:
            # Under strong coupling the two differ in random wiring too.
            cause = "The connections are far from random" if self._radius < _STRONG else "The coupling is too strong"
            warnings.append(f"{cause}: outside measure.neurons, variances may be {mismatch:.0%} off.")
        if not self._split.coupling.complete:
            warnings.append(
                f"The weights have more than {MOST_MODES} collective modes; the weaker are taken as random."
            )
        if not resolved:
            warnings.append(_UNRESOLVED)
        return SecondMoments.of_outputs(self._circuit, covariance, variance, summed), tuple(warnings)
