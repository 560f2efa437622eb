"""What a generation of replayed neurons tells of their unit: its rates, spectra and response.

The response is kept for classes of neurons, from slow to fast. Fast neurons are those that hear fast excitatory and
slow inhibitory senders, so a change in the spread of the senders' rates moves the classes apart, and with them the
mean. A loop between the units' means alone misses that, and underestimates their variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sim.axes import N_BINS, STRETCH_MS
from ...sim.checks import Floats, Indices
from ..neurons.passage import Complexes
from .inputs import Pool
from .units import RESPONSE_BANDS, Block

_CLASS_EDGES = np.array([-0.5, 0.3, 1.3])
"""The edges of the classes, in SDs from the mean rate.

Rates are skewed, and a few fast neurons fire many of the spikes.
"""
N_CLASSES = len(_CLASS_EDGES) + 1
_LEAST_WEIGHT = 0.05


class Classes(NamedTuple):
    """Weighted sums over the neurons of each class, which run along the first axis. Generations may be added up."""

    share: Floats
    rate: Floats
    square: Floats
    """The mean square of a rate's deviation from the unit's mean."""
    power: Floats
    links: Floats
    products: Complexes
    slow_products: Floats

    @classmethod
    def total(cls, parts: Sequence["Classes"], weights: Sequence[float]) -> "Classes":
        return cls._make(np.tensordot(weights, values, 1) / sum(weights) for values in zip(*parts, strict=True))

    def means(self, sums: Floats) -> Floats:
        return (sums.T / np.maximum(self.share, 1e-9)).T

    @property
    def counted_variance(self) -> float:
        """The variance of the rates in one stretch."""
        return float(self.square.sum())

    @property
    def rate_variance(self) -> float:
        """The same without the counting noise, which the spectrum gives."""
        return max(self.counted_variance - self.power[:, 0].sum() / STRETCH_MS, 0.0)

    def responses(self) -> Complexes:
        """`[class, band, channel]`, in spikes a mV."""
        return _regression(self.products)

    def slopes(self) -> Floats:
        """The response of the unit's mean rate to a lasting change in each channel."""
        return _regression(self.slow_products.sum(axis=0)).real


def _regression(products: Complexes | Floats) -> Complexes:
    """The regression coefficients of the last signal on the others."""
    sizes = np.sqrt(np.einsum("...cc->...c", products[..., :-1, :-1]).real) + 1e-100
    between = products[..., :-1, :-1] / (sizes[..., :, None] * sizes[..., None, :])
    inverse = np.linalg.pinv(between, rtol=1e-5, hermitian=True)
    return np.einsum("...cd,...d->...c", inverse, products[..., :-1, -1] / sizes) / sizes


class Generation(NamedTuple):
    """The arrays are of the neurons, whose weights add up to 1."""

    weights: Floats
    neurons: Indices
    rates: Floats
    cv: Floats
    links: Floats
    classes: Classes

    @property
    def rate(self) -> float:
        return float(self.weights @ self.rates)


def generation_of(blocks: Sequence[Block]) -> tuple[Generation, Pool]:
    joined = Block._make(map(np.concatenate, zip(*blocks, strict=True)))
    weights, rates = _calibrated(joined.scores), joined.counts / STRETCH_MS
    deviations = rates - weights @ rates
    classes = np.searchsorted(_CLASS_EDGES * np.sqrt(weights @ deviations**2), deviations)
    members = weights * (classes == np.arange(N_CLASSES)[:, None])
    lasting = N_BINS * (joined.means - weights @ joined.means)
    # The first band stands for frequency 0, together with the differences between the neurons.
    n_slow = 2 * np.diff(RESPONSE_BANDS.edges)[0]
    slow = lasting[:, :, None] * lasting[:, None, :] + n_slow * joined.products[:, 0].real
    each = np.ones_like(rates), rates, deviations**2, joined.power, joined.links, joined.products, slow
    sums = Classes._make(np.tensordot(members, values, 1) for values in each)
    generation = Generation(weights, joined.neurons, rates, joined.cv, joined.links, sums)
    return generation, Pool.of(joined.slots, joined.counts, weights)


def _calibrated(scores: Floats) -> Floats:
    """Control variates: the most even weights under which the scores have their known means and products."""
    scores = scores[:, scores.any(axis=0)]
    n, (rows, columns) = len(scores), np.triu_indices(scores.shape[1])
    products = scores[:, rows] * scores[:, columns] - (rows == columns)
    variates = np.hstack([scores, products]) if len(rows) < n / 8 else scores
    centred = variates - variates.mean(axis=0)
    weights = 1 / n - centred @ np.linalg.lstsq(centred.T @ centred, variates.mean(axis=0), rcond=1e-6)[0]
    weights = np.maximum(weights, _LEAST_WEIGHT / n)
    return weights / weights.sum()
