"""The second moments of a large sparse network, with no N x N matrix.

The covariances of the chosen neurons and of the readout come from their own rows of (1 - K)^-1, and the variances of
all neurons from the split.
"""

from typing import Any

import numpy as np

from ...sim.checks import Complexes, Floats, Indices
from ..results.doubts import COVARIANCES, VARIANCES, Doubt
from ..single_neurons.solution import SecondMoments, outputs_of, population_sums
from .collective import MOST_MODES
from .propagator_rows import PropagatorRows
from .split import Split

_LARGEST_MISMATCH = 0.05
_STRONG = 0.8
_POPULATION_SLACK = 0.2
"""The factor on the tolerance of a summed count's row, since inhibition cancels most of its variance."""
_UNRESOLVED = Doubt(
    "unresolved",
    "The network is so near instability that its covariances did not reach their tolerance.",
    statistics=COVARIANCES,
)


class SparseMoments:
    """Calculates second moments, each with its doubts. `radius` is the spectral radius of K at frequency 0."""

    def __init__(self, split: Split, radius: float) -> None:
        self._split, self._circuit, self._radius = split, split.network.circuit, radius
        network, n = split.network, self._circuit.n_neurons
        self._weights = network.window_weights
        self._alone = network.of_all(network.unexplained_variance())[:n]
        self._variance = np.maximum(self._alone + self._weights @ split.spectra.spikes[:, :n], 0.0)
        self._power = split.own_power + split.scattered()

    def _solver(self, outputs: Floats) -> PropagatorRows:
        padded = np.pad(outputs, ((0, 0), (0, len(self._circuit.source_rate))))
        return PropagatorRows(self._split.coupling, self._split.factors, padded)

    def _parts(self, rows: Complexes, k: int) -> tuple[Any, Any]:
        """What reaches the outputs at node k from each unit's own noise, and from each factor of the shared noise."""
        shared = (self._split.susceptibility[k] * self._split.coupling.shared).astype(np.complex64)
        return rows * np.sqrt(self._power[k], dtype=np.float32), rows @ shared.T

    def _covariance(self, outputs: Floats, slack: float) -> tuple[Floats, bool]:
        """The covariance of the outputs' counts, and whether it reached its tolerance."""
        solver, weights = self._solver(outputs), self._weights
        slacks = slack * np.sqrt(abs(weights).max() / np.maximum(abs(weights), 0.01 * abs(weights).max()))
        covariance = (outputs * self._alone) @ outputs.T
        for k, weight in enumerate(weights):
            own, driven = self._parts(solver.at(k, slacks[k]), k)
            pairs = own.view(np.float32)
            covariance += weight * (pairs @ pairs.T + (driven @ driven.conj().T).real)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        return (covariance + covariance.T) / 2, solver.resolved

    def spectra_between(self, neurons: Indices) -> Complexes:
        solver = self._solver(np.equal.outer(neurons, np.arange(self._circuit.n_neurons)).astype(np.float64))
        parts = (np.hstack(self._parts(solver.at(k, _POPULATION_SLACK), k)) for k in range(len(self._weights)))
        return np.array([part @ part.conj().T for part in parts], complex)

    def of_readout(self, rows: Floats) -> tuple[SecondMoments, tuple[Doubt, ...]]:
        covariance, resolved = self._covariance(rows, _POPULATION_SLACK)
        return SecondMoments(readout_covariance=covariance), () if resolved else (_UNRESOLVED,)

    def of_all(self) -> tuple[SecondMoments, tuple[Doubt, ...]]:
        covariance, resolved = self._covariance(outputs_of(self._circuit), 1.0)
        summed = self._covariance(population_sums(self._circuit), _POPULATION_SLACK)[0].diagonal().copy()

        # The chosen neurons' variances are now known in two ways, which tests the split on this very network.
        chosen, variance = np.asarray(self._circuit.subset), self._variance.copy()
        exact = covariance.diagonal()[: len(chosen)]
        mismatch = np.quantile(abs(variance[chosen] - exact) / (exact + 1e-6), 0.9)
        variance[chosen] = exact
        doubts = []
        if mismatch > _LARGEST_MISMATCH:
            # Under strong coupling the two differ in random wiring too.
            cause = "The connections are far from random" if self._radius < _STRONG else "The coupling is too strong"
            text = f"{cause}: outside measure.neurons, variances may be {mismatch:.0%} off."
            doubts.append(Doubt("variances_outside_subset", text, mismatch, _LARGEST_MISMATCH, VARIANCES))
        if not self._split.coupling.complete:
            text = f"The weights have more than {MOST_MODES} collective modes; the weaker are taken as random."
            doubts.append(Doubt("many_modes", text, limit=MOST_MODES))
        if not resolved:
            doubts.append(_UNRESOLVED)
        return SecondMoments.of_outputs(self._circuit, covariance, variance, summed), tuple(doubts)
