"""A large sparse network whose neurons fall into a few classes, solved with one neuron of each.

Neurons are alike if they have the same parameters and drive, and the same sums of weights from every class, as with
fixed in-degrees. They then share a working point. The classes' means are the collective modes. The rest of the
wiring is taken as random, and that is checked.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from ...sim.checks import Floats, Indices
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..numerics import krylov, matrices
from ..numerics.powers import DensePowers, made_square
from ..numerics.sparse_products import entries_at
from .collective import Coupling, Term, shared_noise_of
from .interpolation import FLOOR
from .methods import Sparse
from .network import Cavity, Network
from .recurrent_noise import first_order_change
from .split import Split

_MOST_CLASSES = 48
_ROUNDING = 1e-11
_SAMPLED_ROWS = 160
_FEWEST_SAMPLED = 12
"""The least number of neurons that are sampled from each class."""
_CHECKING_PRODUCTS = 16
"""The number of products in the search for outlying eigenvalues.

Among 10,000 neurons, that many find an eigenvalue at 1.4 times the bulk's radius.
"""
_OUTLYING = 1.15
_MOST_RATE_ERROR = 1e-3
"""The rates are to be within 0.2% of the whole network's, and the estimate of their error can be twice too low."""


def _divided(classes: Indices, values: Floats) -> Indices:
    """The classes, split wherever the values differ, and numbered in the order of the old ones."""
    order = np.lexsort([values, classes])
    is_new = (np.diff(classes[order]) != 0) | (np.diff(values[order]) > _ROUNDING * abs(values).max())
    divided = np.empty_like(classes)
    divided[order] = np.concatenate([[0], np.cumsum(is_new)])
    return divided


def _classes_of(circuit: Circuit, weights: list[Any], start_rate: Floats) -> Indices | None:
    """The class of each unit, with the neurons first. It is None if there are too many classes."""
    n, padding = circuit.n_neurons, (0, len(circuit.source_rate))
    classes = (np.arange(circuit.n_units) >= n).astype(np.int64)
    own = [*circuit.neuron._table, circuit.mean, circuit.std, start_rate, *circuit.correlation.loadings]
    for values in (*own, *(one for drive in circuit.drives for one in (drive.rate, drive.weight_mv))):
        classes = _divided(classes, np.pad(values, padding)) if np.ptp(values) else classes
    classes = _divided(classes, circuit.with_sources(np.zeros(n)))
    if classes.max() >= _MOST_CLASSES or any(matrices.diagonal(one).any() for one in weights):
        return None
    for one in weights:  # excitatory and inhibitory units differ in what they send
        classes = _divided(classes, np.sign(one.T @ np.ones(n)))
    while (n_classes := classes.max() + 1) <= _MOST_CLASSES:
        marks = np.random.default_rng(0).uniform(1, 2, n_classes)[classes]
        for one in weights:
            for sums in (matrices.times(one, marks), *matrices.jump_sums(one, marks, np.zeros(n))[:3]):
                classes = _divided(classes, np.pad(sums, padding))
        if classes.max() + 1 == n_classes:
            return classes
    return None


class NeuronClasses:
    """A network reduced to its classes of like neurons.

    `circuit` has one unit of each class. A row of its weights is that of one neuron, with classes for columns.
    """

    def __init__(self, circuit: Circuit, connectivity: Connectivity, classes: Indices) -> None:
        self.whole, self.classes, self.sizes = connectivity, classes, np.bincount(classes)
        self.of_neurons, firsts = classes[: circuit.n_neurons], np.unique(classes, return_index=True)[1]
        self.representatives = firsts[: self.of_neurons.max() + 1]
        source_rate = circuit.source_rate[firsts[len(self.representatives) :] - circuit.n_neurons]
        populations = {str(k): slice(k, k + 1) for k in range(len(self.representatives))}
        self.circuit = replace(
            circuit.of_neurons(self.representatives), source_rate=source_rate, populations=populations
        )
        shape = len(self.representatives), len(firsts)
        rows = (one[self.representatives] for one in connectivity.weights)
        weights = [sparse.csr_array((one.data, classes[one.indices], one.indptr), shape=shape) for one in rows]
        self.connectivity = connectivity.with_weights(self.circuit, weights)

    @classmethod
    def of(cls, circuit: Circuit, connectivity: Connectivity, start_rate: Floats) -> "NeuronClasses | None":
        classes = _classes_of(circuit, connectivity.weights, start_rate)
        return None if classes is None else cls(circuit, connectivity, classes)

    def sample(self) -> Indices:
        """Return a random sample of the neurons that holds some of every class."""
        rng, share = np.random.default_rng(0), _SAMPLED_ROWS / len(self.of_neurons)
        members = (np.flatnonzero(self.of_neurons == k) for k in range(len(self.representatives)))
        return np.concatenate([rng.permutation(one)[: max(int(share * len(one)), _FEWEST_SAMPLED)] for one in members])

    def without_means(self, values: Floats) -> Floats:
        """The values of the first units, less the mean of each one's class."""
        classes = self.classes[: len(values)]
        return values - (np.bincount(classes, values) / self.sizes[: classes.max() + 1])[classes]


class _ClassCoupling(Coupling):
    """Each class is a mode. The sums over pairs of synapses between the same two neurons are those of a sample."""

    def __init__(self, reduced: NeuronClasses) -> None:
        self._reduced, self._sampled = reduced, reduced.sample()
        self.weights, self.shared = made_square(reduced.connectivity.weights), shared_noise_of(reduced.circuit)
        self.own, self.complete = np.zeros((len(self.weights), len(reduced.sizes))), True
        self.patterns, self.readers = np.diag(reduced.sizes**-0.5), np.diag(reduced.sizes**0.5)
        self.inputs = self._inputs()
        self._overlaps: dict[Any, Floats] = {}
        self._reciprocal: dict[Any, Floats] = {}
        rows = [one[self._sampled] for one in reduced.whole.weights]
        for first, second in combinations(range(len(rows)), 2):
            if (both := rows[first].multiply(rows[second]).tocoo()).nnz:
                self._overlaps[first, second] = self._by_class(both.row, both.col, both.data)
        for back, heard in enumerate(rows):
            entries = heard[:, : len(reduced.of_neurons)].tocsc().tocoo()  # in this order each row is searched once
            for out, weights in enumerate(reduced.whole.weights if entries.nnz else ()):
                sent = entries_at(weights, entries.col, self._sampled[entries.row])
                for power in (1, 2) if sent.any() else ():
                    self._reciprocal[back, Term(out, power)] = self._by_class(
                        entries.row, entries.col, entries.data * sent**power
                    )
        self._is_member = np.equal.outer(range(len(reduced.sizes)), reduced.classes[self._sampled])
        self._take(self._is_member / np.maximum(self._is_member.sum(axis=1, keepdims=True), 1))

    def _by_class(self, rows: Indices, columns: Indices, values: Floats) -> Floats:
        """The sums of entries, `[sampled row, class of the column]`."""
        n_classes = len(self._reduced.sizes)
        sums = np.bincount(rows * n_classes + self._reduced.classes[columns], values, len(self._sampled) * n_classes)
        return np.reshape(sums, (-1, n_classes)).astype(np.float64)

    def _take(self, shares: Floats) -> None:
        """Set each class's sums to those of the sampled rows, weighted by `shares[class, sampled row]`."""
        self.overlaps = {key: DensePowers((shares @ sums).astype(np.float32)) for key, sums in self._overlaps.items()}
        self.reciprocal = {
            key: DensePowers((shares @ sums).astype(np.float32)) for key, sums in self._reciprocal.items()
        }

    def of_members(self) -> Iterator["_ClassCoupling"]:
        """Copies that have the sums of single neurons in place of their classes' means."""
        for k in range(1, _FEWEST_SAMPLED + 1):
            ranks = np.minimum(k, self._is_member.sum(axis=1, keepdims=True))
            one = copy.copy(self)
            one._take(self._is_member & (self._is_member.cumsum(axis=1) == ranks))
            yield one


class ByClasses(Sparse):
    """The sparse method on the classes."""

    def __init__(self, reduced: NeuronClasses) -> None:
        super().__init__(reduced.circuit, reduced.connectivity, exact=False)
        self._reduced, self._of_classes = reduced, _ClassCoupling(reduced)

    def _coupled(self, gain: Floats) -> tuple[Coupling, float]:
        of_means, bulk_radius = self._spectrum(gain)
        return self._of_classes, max(abs(of_means).max(), bulk_radius)

    def _spectrum(self, gain: Floats) -> tuple[Any, float]:
        """The eigenvalues that the classes' means give diag(gain) W, and the radius of the disc that the rest gives."""
        n, parts = len(gain), self._of_classes.weights
        means = [one.times(1, np.eye(len(self._reduced.sizes)))[:n, :n] for one in parts]
        squares = sum(one.times(2, np.eye(len(self._reduced.sizes)))[:n, :n] for one in parts)
        variances = squares - sum(one**2 for one in means) / self._reduced.sizes[:n]
        bulk_radius = np.sqrt(abs(np.linalg.eigvals(gain[:, None] ** 2 * variances)).max())
        return np.linalg.eigvals(gain[:, None] * sum(means)), float(bulk_radius)

    def checked(self, network: Network) -> Any:
        """The outer eigenvalues of diag(gain) W, or None if the classes do not stand for the whole network."""
        reduced, point, n = self._reduced, network.point, len(self._reduced.representatives)
        error = self._rate_error(network)
        self.error = {"rates": float(np.hypot(error, FLOOR.rates))}
        gain = network.of_all(point.slopes.gain)[:n]
        if error > _MOST_RATE_ERROR or self._shares_inputs():
            return None
        (of_means, radius), whole, gain = self._spectrum(gain), reduced.whole.recurrent, gain[reduced.of_neurons]
        bulk = krylov.Operator(len(gain), lambda x: gain * matrices.times(whole, reduced.without_means(x)))
        if abs(krylov.outer_eigenvalues(bulk, _CHECKING_PRODUCTS)).max() > _OUTLYING * radius + 1e-6:
            return None
        return np.append(of_means, [radius, -radius])

    def _rate_error(self, network: Network) -> float:
        """Estimate the RMS error of the rates, over their mean, that comes from treating a class as one neuron.

        Its neurons still differ in their reciprocal pairs, and so in the echo of their own spikes.
        """
        mean, *members = (
            np.array(Split(network, one, True, None).cavity())
            for one in (self._of_classes, *self._of_classes.of_members())
        )
        changes = np.array([first_order_change(network, Cavity(*(one - mean)))[0] for one in members])
        sizes, n = self._reduced.sizes[network.point.index], len(self._reduced.of_neurons)
        return float(np.sqrt(n * sizes @ np.mean(changes**2, axis=0)) / (sizes @ network.point.rate))

    def _shares_inputs(self) -> bool:
        """Whether the sampled neurons' weights, less their classes' means, overlap more than random ones do."""
        sampled = self._reduced.whole.total[self._reduced.sample()].toarray()
        rows = np.array([self._reduced.without_means(one) for one in sampled], np.float32)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20
        # A unit counts by its share of the variance: the edge is that of Marchenko and Pastur, for so many units.
        overlaps, variances = rows @ rows.T, np.mean(rows**2, axis=0)
        by_class = np.bincount(self._reduced.classes, variances) ** 2 / self._reduced.sizes
        return bool(np.linalg.eigvalsh(overlaps)[-1] > _OUTLYING * (1 + np.sqrt(len(rows) * by_class.sum())) ** 2)
