"""A circuit's weights as the theories hold them: one matrix for each pathway, all dense or all sparse."""

import copy
from collections.abc import Callable
from functools import cached_property, reduce
from operator import add, or_
from typing import Any

import numpy as np
from scipy import sparse

from ...sim.checks import Floats, Indices
from ...sim.errors import InputError
from ...sim.model import Circuit
from ..numerics.by_class import ByClass
from ..numerics.matrices import Matrix, diagonal, times
from ..numerics.repeated import Repeated
from .synapses import Synapse

_LARGEST_MADE_DENSE = 1000
"""Up to this size the dense theories, which approximate less, take about a second."""
_MOST_DENSE_WEIGHTS = 128_000_000
"""This many weights take a gigabyte."""
_MOST_SPARSE_OUTPUTS = 5_000_000
"""The limit on outputs times neurons. The sparse theory holds dozens of vectors per chosen neuron or readout row."""
_MOST_LAYERS = 32
"""A feedforward network with more layers is solved as if it were recurrent."""


def solves_sparse(circuit: Circuit) -> bool:
    """Return whether the theories can avoid N x N matrices.

    That needs a large network with sparse weights, of which only a few neurons and readout rows are asked for.
    """
    if circuit.subset is None or circuit.protocol is not None or circuit.correlation.matrix is not None:
        return False
    rows = len(circuit.subset) + (0 if circuit.readout is None else len(circuit.readout.weights))
    suits = circuit.n_neurons > _LARGEST_MADE_DENSE and rows * circuit.n_neurons <= _MOST_SPARSE_OUTPUTS
    return suits and all(sparse.issparse(pathway.weights) for pathway in circuit.pathways)


class Connectivity:
    """The synapses and the weights of a circuit's pathways.

    `weights[k]` belongs to `synapses[k]`. It is `[neuron, unit]`, where the units are the neurons and then the sources'
    trains. With `felt`, a neuron's jump onto itself is left out if it arrives while the neuron is refractory.
    """

    n_copies = 1
    """The weights hold this many copies of the network, side by side and unconnected."""

    def __init__(self, circuit: Circuit, felt: bool = False) -> None:
        self._n, self._source_rate, self.is_sparse = circuit.n_neurons, circuit.source_rate, solves_sparse(circuit)
        size = len(circuit.pathways) * circuit.n_neurons * circuit.n_units
        if not self.is_sparse and size > _MOST_DENSE_WEIGHTS:
            raise InputError(
                f"the dense theory would hold {size:,} weights (combinations of receptor and delay x neurons x neurons "
                f"and sources), but the limit is {_MOST_DENSE_WEIGHTS:,}; use fewer delays, or name measure.neurons"
            )
        self.synapses = [Synapse(pathway) for pathway in circuit.pathways]
        self.weights: list[Any] = []
        for pathway, synapse in zip(circuit.pathways, self.synapses, strict=True):
            weights = pathway.weights
            if sparse.issparse(weights) and not self.is_sparse:
                weights = weights.toarray()
            if felt and (own := diagonal(weights) * synapse.lost_on_itself(circuit.neuron.t_ref_ms)).any():
                lost = sparse.diags_array(own, shape=weights.shape)
                weights = (weights - lost).tocsr() if self.is_sparse else weights - lost.toarray()
            self.weights.append(weights)

    def with_weights(self, circuit: Circuit, weights: list[Any] | None = None) -> "Connectivity":
        """Return a copy for another circuit, such as this one under another stimulus, with new `weights` if given."""
        other = copy.copy(self)
        if weights is not None:
            vars(other).clear()
            other.synapses, other.is_sparse, other.shares = self.synapses, self.is_sparse, self.shares
            other.weights = weights
        other._n, other._source_rate = circuit.n_neurons, circuit.source_rate
        return other

    def repeated(self, circuit: Circuit) -> "Connectivity":
        """Return the connectivity of a circuit that consists of several unconnected copies of this dense network."""
        n_copies = circuit.n_neurons // self._n
        other = self.with_weights(circuit, [Repeated(one, n_copies) for one in self.weights])
        other.n_copies, other.total = n_copies, Repeated(self.total, n_copies)
        return other

    def by_class(self, circuit: Circuit, representatives: Indices, classes: Indices) -> "Connectivity":
        """Return a cheaper connectivity, for rates that are equal within each class of neurons.

        The rows of weights within a class have the same sums, so only the rows of the `representatives` are kept.
        """
        other = self.with_weights(circuit, [ByClass(one[representatives], classes) for one in self.weights])
        other.total = ByClass(self.total[representatives], classes)
        return other

    @cached_property
    def single_weights(self) -> list[Any]:
        """The dense weights in single precision. A weight whose fourth power would be subnormal (slow) becomes 0."""
        singles = [weights.astype(np.float32) for weights in self.weights]
        for weights in singles:
            weights *= abs(weights) > 1e-9
        return singles

    @cached_property
    def total(self) -> Any:
        """The weights summed over the pathways, which is all that matters for constant rates."""
        return reduce(add, self.weights)

    @cached_property
    def recurrent(self) -> Any:
        return self.between_neurons(self.total)

    @cached_property
    def layers(self) -> list[Indices] | None:
        """The neurons of a feedforward network, in layers that receive only earlier ones. None for other networks."""
        if not all(isinstance(one, np.ndarray) and len(one) == self._n for one in self.weights):
            return None
        hears = reduce(or_, (one[:, : self._n] != 0 for one in self.weights))
        waiting, found = np.ones(self._n, bool), list[Indices]()
        while len(found) < _MOST_LAYERS and (ready := waiting & ~hears.any(axis=1)).any():
            found.append(np.flatnonzero(ready))
            waiting[ready], hears[:, ready] = False, False
        return None if waiting.any() else found

    def between_neurons(self, weights: Matrix) -> Any:
        return self._columns(weights, of_sources=False) if len(self._source_rate) else weights

    def from_sources(self, weights: Matrix, power: int) -> Floats:
        """Return each neuron's sum, over the sources' trains, of the rate times the weight to the given `power`."""
        if not len(self._source_rate):
            return np.zeros(self._n)
        return times(self._columns(weights, of_sources=True), self._source_rate, power)

    def _columns(self, weights: Matrix, of_sources: bool) -> Matrix:
        n = self._n // self.n_copies
        units = slice(n, None) if of_sources else slice(n)
        if isinstance(weights, Repeated):
            return Repeated(weights.block[:, units], self.n_copies)
        if isinstance(weights, ByClass):
            return weights.columns(units)
        return weights[:, units] if self.is_sparse else weights[:, units].copy()

    @cached_property
    def shares(self) -> Floats:
        """Each pathway's share of the sum of the squared weights."""
        if len(self.weights) == 1:
            return np.ones(1)
        entries = (one.data if self.is_sparse else one for one in self.weights)
        sums = np.array([np.vdot(one, one) + 1e-300 for one in entries])
        return sums / sums.sum()

    def typical(self, value_of: Callable[[Synapse], float]) -> float:
        """Return the mean of a value over the pathways, weighted by their `shares`."""
        return float(self.shares @ [value_of(synapse) for synapse in self.synapses])
