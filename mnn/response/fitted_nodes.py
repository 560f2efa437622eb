"""A dense network's count covariance, from inversions at a few nodes.

The covariance is a weighted sum of cross-spectra over all nodes. The split gives their diagonals, and what passes one
synapse or none is summed entry by entry. The remainder has so few shapes that a few nodes, with other weights, give
its sum. They are chosen and fitted on the remainder's products with a random vector, which also tell the error. The
products with the populations' sums, the readout and the collective modes are then made exact.
"""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Singles
from ..single_neurons.solution import population_sums
from .inverses import Inverses
from .probes import Probes, along_last
from .split import Split

_TOLERANCES = (4e-4, 1e-5)
"""The share of the correlations' sum of squares that may be missed. The second is tried if the variances need it."""
_MOST_VARIANCE_ERROR = 1.5e-3
_VARIANCE_SAFETY = 3
"""The factor on the estimated error of the variances, which is too low by about this much in small clusters."""
_NEGLIGIBLE = 1e-10
"""The sum of a neuron's squared correlations that is lost in the rounding of single precision."""
_NEURONS_A_PRODUCT = 15
"""With fewer neurons than this for each probe and pathway, inverting at every node is less work."""


class Fitted(NamedTuple):
    covariance: Floats
    """The count covariance of the neurons that fire."""
    variance_error: float
    correlation_error: float


class _FirstOrder:
    """The part of the cross-spectra that passes one synapse or none.

    At each node its diagonal is the split's. Off the diagonal it is the sum of `diag(left) matrix diag(right)` and its
    transpose.
    """

    def __init__(self, inverses: Inverses, probes: Probes, spikes: Floats) -> None:
        n = spikes.shape[1]
        self._terms: list[Any] = [(left.real, matrix[:, :n], probes.power[..., :n]) for left, matrix in probes.terms]
        if inverses.network.has_shared_noise:
            parts = probes.susceptibility.real, probes.susceptibility.imag
            self._terms += [(part / 2, inverses.shared_noise, part) for part in parts]
        self._diagonal = spikes[:, None] - 2 * sum(left * one.diagonal() * right for left, one, right in self._terms)

    def times(self, rows: Singles) -> Floats:
        return self._diagonal * rows + sum(
            left * along_last(matrix, right * rows) + right * along_last(matrix.T, left * rows)
            for left, matrix, right in self._terms
        )

    def add_half(self, weights: Floats, total: Singles) -> None:
        """Add a matrix that, with its transpose, makes the weighted sum over the nodes."""
        for left, matrix, right in self._terms:
            part = (weights[:, None] * left[:, 0]).astype(np.float32).T @ right[:, 0]
            part *= matrix
            total += part
        total[np.diag_indices_from(total)] += weights @ self._diagonal[:, 0] / 2


def suits(inverses: Inverses, n_probes: int) -> bool:
    """Whether probes are less work than inverting at every node. Spread delays make a matrix for each node."""
    synapses, n = inverses.network.synapses, len(inverses.network.point.rate)
    return _NEURONS_A_PRODUCT * n_probes * len(synapses) < n and not any(one.has_spread for one in synapses)


def count_covariance(split: Split, inverses: Inverses) -> Fitted | None:
    """Return the count covariance from inversions at a few nodes, or None if all the nodes are needed."""
    network = split.network
    weights, alone = network.window_weights, network.unexplained_variance()
    spikes = split.spectra.spikes[:, network.point.index]
    variance = np.maximum(alone + weights @ spikes, 0.0)
    sd = np.sqrt(variance + 1e-6 * variance.mean())
    directions = _directions(split, sd)
    if not suits(inverses, 1 + len(directions)):
        return None
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(sd))
    rows = np.vstack([signs - signs @ directions.T @ directions, directions])  # in units of each neuron's SD
    probes, scaled = Probes(inverses), (rows / sd).astype(np.float32)
    first_order, products = _FirstOrder(inverses, probes, spikes), probes.times(scaled)
    if not probes.solved:
        return None
    remainder = (products - first_order.times(scaled)) / sd
    sampled = remainder[:, 0] - remainder[:, 0] @ directions.T @ directions
    structure = np.sum((weights @ (products[:, 0] - spikes * scaled[0]) / sd) ** 2) + _NEGLIGIBLE * len(sd)

    for tolerance in _TOLERANCES:
        fitted = _fit(sampled, weights, tolerance * structure)
        missed = np.sum(((weights - fitted) @ sampled) ** 2)
        half, defect = np.zeros((len(sd), len(sd)), np.float32), np.zeros(len(sd))
        for k, cross_spectra in inverses.cross_spectra(np.flatnonzero(fitted)):
            defect += abs(fitted[k] * (cross_spectra.diagonal() - spikes[k]))
            cross_spectra *= np.float32(fitted[k] / 2)
            half += cross_spectra
        # What the split misses of a variance comes by the same paths as the remainder, and is fitted about as well.
        share = np.sqrt(missed / (np.sum((weights @ sampled) ** 2) + _NEGLIGIBLE))
        if (variance_error := float(_VARIANCE_SAFETY * share * np.median(defect / sd**2))) <= _MOST_VARIANCE_ERROR:
            break
    else:
        return None

    first_order.add_half(weights - fitted, half)
    error = np.tensordot(weights - fitted, remainder[:, 1:], 1)
    error -= error @ directions.T @ directions / 2
    half += np.dot((directions * sd).astype(np.float32).T, (error * sd).astype(np.float32))
    covariance = np.add(half, half.T, dtype=np.float64)
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal() + alone, 0.0))
    return Fitted(covariance, variance_error, float(missed / structure))


def _directions(split: Split, sd: Floats) -> Floats:
    """Orthonormal rows, in units of `sd`, along which an error would add up over the neurons."""
    circuit, firing = split.network.circuit, split.network.point.index
    sums = [population_sums(circuit), *([] if circuit.readout is None else [circuit.readout.weights])]
    modes = split.coupling.patterns[firing].T
    rows = np.vstack([np.vstack(sums)[:, firing] * sd, modes / np.maximum(sd, 0.1 * sd.mean())])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-100
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[sizes > 1e-3]


def _fit(samples: Floats, weights: Floats, allowed: float) -> Floats:
    """Weights, most of them 0, whose sum of `samples[node]` misses that of `weights` by at most `allowed` in square.

    After frequency 0, each node that is added is the one that helps most.
    """
    chosen: list[int] = []
    left, residual, best = samples.astype(np.float64), weights @ samples, 0
    floors = 1e-6 * np.sum(left**2, axis=1) + 1e-200
    while not chosen or residual @ residual > allowed:
        if len(chosen) >= len(weights) // 2:
            return weights
        chosen.append(best)
        unit = left[best] / np.sqrt(left[best] @ left[best] + 1e-200)
        left, residual = left - np.outer(left @ unit, unit), residual - (residual @ unit) * unit
        gained = (left @ residual) ** 2 / (np.sum(left**2, axis=1) + floors)
        gained[chosen] = -1
        best = int(gained.argmax())
    fitted = np.zeros_like(weights)
    fitted[chosen] = np.linalg.lstsq(samples[chosen].T, weights @ samples)[0]
    return fitted
