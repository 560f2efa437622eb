"""Measures one generation of a unit's replayed neurons: their rates, their trains, and the sums for their spectra."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ...sim.axes import STRETCH_MS
from ...sim.checks import Complexes, Floats, Indices
from ..results.activity import interval_cvs
from .trains import Pool
from .units import Block, ReplayedUnit

N_PIECES = 100
PIECES_A_WINDOW = np.array([1, 2, 4, 7, 10, 15, 20, 25])
"""The lengths of the long counting windows, in pieces, of which a period has N_PIECES."""
_LEAST_WEIGHT = 0.05
_SLOW_BANDS = 4
"""This many of the lowest bands, together with the static differences between the neurons, stand for frequency 0."""


class Sums(NamedTuple):
    """Means over a unit's neurons, with rates and spectra per ms. The sums of several generations may be averaged."""

    rate: Floats
    counted_variance: Floats
    """The variance over neurons of the rates counted in one period, which includes the counting noise."""
    window_squares: Floats
    """In each of the long windows, the mean square of a count's deviation from the neuron's own mean."""
    products: Complexes
    """`[band, signal, signal]`: the cross-spectra of the regressors and the marked spikes, in the resolved bands."""
    white: Floats
    """`[mark, mark]`: the marked spikes' cross-spectra at high frequency. Entry [0, 0] is the measured blocks' rate."""
    power: Floats
    """A neuron's spectrum in all bands. This estimate is noisier than the one in `products`."""
    slow_products: Floats
    """`[signal, signal]`: the cross-spectra near frequency 0 of each linked channel's input and the spikes."""

    @classmethod
    def mean(cls, parts: Sequence["Sums"], weights: Sequence[float] | None = None) -> "Sums":
        return cls._make(np.average(values, 0, weights) for values in zip(*parts, strict=True))


class Generation:
    """One generation of one unit.

    Its arrays have an entry for each replayed neuron, and `weights` add up to 1. `cv` is `[neuron, stretch]`.
    """

    def __init__(self, unit: ReplayedUnit, blocks: Sequence[Block]) -> None:
        def joined(field: str) -> Floats:
            return np.concatenate([getattr(block, field) for block in blocks])

        clock, counts, deviations = unit.clock, joined("counts"), joined("deviations")
        self.neurons, self.rates = joined("neurons"), counts / clock.period_ms
        self.weights = _calibrated(joined("weights"), deviations, joined("variances"))
        self.rate = float(self.weights @ self.rates)
        owner, time_ms = np.repeat(np.arange(len(counts)), counts), joined("times") * clock.slot_ms
        stretch = owner * clock.n_stretches + (time_ms / STRETCH_MS).astype(np.int64)
        self.cv = interval_cvs(stretch, time_ms, len(counts) * clock.n_stretches).reshape(len(counts), -1)
        if measured := [block for block in blocks if block.products is not None]:
            squares = _window_squares(owner, time_ms / clock.period_ms, len(counts))
            self.sums = self._sums(unit, measured, deviations, squares)

    def _sums(self, unit: ReplayedUnit, measured: Sequence[Block], deviations: Floats, squares: Floats) -> Sums:
        layout, weights, (products, white, power) = unit.regressors, self.weights, _spectra(unit, measured)
        lasting = np.column_stack([deviations[:, : layout.n_channels], self.rates])
        lasting -= weights @ lasting
        firsts = np.append(layout.n_marks * np.arange(layout.n_channels), layout.n_columns)
        lowest = products[:_SLOW_BANDS].real.sum(axis=0)[np.ix_(firsts, firsts)]
        return Sums(
            rate=weights @ self.rates,
            counted_variance=weights @ lasting[:, -1] ** 2,
            window_squares=weights @ squares,
            products=products,
            white=white,
            power=power,
            slow_products=unit.clock.period_ms * (weights * lasting.T) @ lasting + 2 * lowest,
        )

    def pool_of(self, blocks: Sequence[Block]) -> Pool:
        """Return the trains of the generation's `blocks` as a pool. They are too large for the generation to keep."""
        times, counts, marks = (
            np.concatenate([getattr(one, key) for one in blocks]) for key in ("times", "counts", "marks")
        )
        return Pool.of(times, counts, marks, self.weights, self.neurons)


def _spectra(unit: ReplayedUnit, blocks: Sequence[Block]) -> tuple[Complexes, Floats, Floats]:
    """The `products`, `white` and `power` of the Sums."""
    clock, widths = unit.clock, np.diff(unit.clock.edges)
    scale = 1 / (sum(block.weights.sum() for block in blocks) * clock.period_ms)
    parts = scale * np.array([block.products for block in blocks]).sum(axis=0) / widths[: clock.n_resolved, None, None]
    products = parts[:, ::2, ::2] + parts[:, 1::2, 1::2] + 1j * (parts[:, 1::2, ::2] - parts[:, ::2, 1::2])
    white = scale * np.sum([(one.marks.T * np.repeat(one.weights, one.counts)) @ one.marks for one in blocks], axis=0)
    periodograms = abs(fft.rfft([block.signed_sum for block in blocks])) ** 2
    power = scale * np.add.reduceat(periodograms.sum(axis=0)[: clock.edges[-1]], clock.edges[:-1]) / widths
    return products, white[: unit.regressors.n_marks, : unit.regressors.n_marks], power


def _window_squares(owner: Indices, phases: Floats, n: int) -> Floats:
    """Return `[neuron, window]`: the mean squared deviation of a count from the neuron's mean, in the long windows.

    No window wraps around the end of the period, where a regular train breaks its rhythm.
    """
    counts = np.bincount(owner * N_PIECES + (phases * N_PIECES).astype(np.int64), minlength=n * N_PIECES).reshape(n, -1)
    summed = np.pad(np.cumsum(counts - counts.mean(axis=1, keepdims=True), axis=1), [(0, 0), (1, 0)])
    return np.column_stack([np.mean((summed[:, k:] - summed[:, :-k]) ** 2, axis=1) for k in PIECES_A_WINDOW])


def _calibrated(weights: Floats, deviations: Floats, variances: Floats) -> Floats:
    """Reweight the neurons, so that their inputs' `deviations` have the known means and covariances.

    This is the method of control variates, and changes the `weights` as little as it can. If there are too few neurons
    for the covariances, only the means are matched.
    """
    scores = deviations / np.sqrt(np.where(variances > 1e-24, variances, np.inf))
    scores, shares = scores[:, scores.any(axis=0)], weights / weights.sum()
    n, (rows, columns) = len(scores), np.triu_indices(scores.shape[1])
    products = scores[:, rows] * scores[:, columns] - (rows == columns)
    variates = np.hstack([scores, products]) if len(rows) < n / 8 else scores
    centred = variates - shares @ variates
    tilts = centred @ np.linalg.lstsq((shares * centred.T) @ centred, shares @ variates, rcond=1e-6)[0]
    calibrated = shares * np.maximum(1 - tilts, _LEAST_WEIGHT)
    return calibrated / calibrated.sum()
