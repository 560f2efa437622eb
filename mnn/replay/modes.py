"""The loop of a given wiring, closed on a few patterns of activity.

The trains dealt to the senders are independent, while those of a real network respond to each other. Let V be the
modes, W the weights, A the neurons' response, y the dealt trains projected on V, and Q = V' A W V. The network's
activity in the modes is then (1 - Q)^-1 y, so each neuron gets the extra input W V ((1 - Q)^-1 - 1) y.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import fft, linalg

from ...sim.checks import Complexes, Floats, Indices, Singles
from ..populations.loop import OMEGA, Loop
from .clock import Clock
from .synapse_rows import Rows

if TYPE_CHECKING:
    from scipy import sparse


_FURTHER_MODES, _ITERATIONS = 16, 8
_OUTLYING = 1.15
"""A mode is kept if its eigenvalue exceeds the bulk's radius by this factor. The trains' spectra cover the others."""


class Modes:
    """The modes of the loop: the mean of each group of senders, and the patterns that the loop amplifies most.

    `gains[channel, neuron]` are the derivatives of the rates with respect to the mean input.
    """

    def __init__(self, rows: Sequence[Rows], groups: Sequence[Indices], gains: Floats) -> None:
        n_neurons, n_senders = rows[0].weights.shape
        means = np.zeros((n_senders, len(groups)))
        for k, members in enumerate(groups):
            means[members, k] = 1

        def passed_back(patterns: Floats) -> Any:
            return sum(one.weights.T @ (gains[one.channel, :, None] * patterns[:n_neurons]) for one in rows)

        passed = np.random.default_rng(0).standard_normal((n_senders, _FURTHER_MODES))
        for _ in range(_ITERATIONS):
            both = np.linalg.qr(np.hstack([means, passed]))[0]
            passed = passed_back(further := both[:, len(groups) :])
        self.bulk_radius = _bulk_radius(rows, both[:, : len(groups)], gains)
        self.patterns = both[:, : len(groups)]
        if further.size:
            least = _OUTLYING * self.bulk_radius
            _, mixing, n_outliers = linalg.schur(further.T @ passed, sort=lambda x, y=0: abs(x + 1j * y) > least)
            self.patterns = np.hstack([self.patterns, further @ mixing[:, :n_outliers]])
        self._rows, self.received = rows, [one.weights @ self.patterns for one in rows]
        """For each entry of `rows`, the input `[neuron, mode]` that activity in each mode gives each neuron."""

    def loop(self, gains: Floats, shapes: Sequence[tuple[Indices, Complexes]]) -> Loop:
        """Return the loop between the modes.

        For each unit, `shapes` has its neurons and their response `[band, channel]` divided by their static gain.
        """
        gain = np.zeros((len(OMEGA), *[self.patterns.shape[1]] * 2), complex)
        for neurons, shape in shapes:
            for rows, received in zip(self._rows, self.received, strict=True):
                static = self.patterns[neurons].T @ (gains[rows.channel, neurons, None] * received[neurons])
                gain += (shape[:, rows.channel] * rows.delay)[:, None, None] * static
        return Loop(gain)

    def answers(self, loop: Loop, binned: "sparse.sparray", clock: Clock) -> list[Singles]:
        """Return the activity `[mode, bin]` that the loop adds to the dealt trains `binned[sender, bin]`.

        There is one array for each entry of `rows`, after that entry's delay.
        """
        waves, bands = fft.rfft(binned.T @ self.patterns, axis=0), clock.band_of_component
        # The bins take a share of the amplitude away twice: when the trains are counted, and when the charge is spread.
        excess = (loop.propagator - np.eye(waves.shape[1])) / clock.binning[:, None, None] ** 2
        added = np.zeros_like(waves)
        for band in range(clock.n_resolved):
            own = slice(clock.edges[band], clock.edges[band + 1])
            added[own] = waves[own] @ excess[band].T
        return [fft.irfft((added.T * one.delay[bands]).astype(np.complex64), clock.n_bins) for one in self._rows]


def _bulk_radius(rows: Sequence[Rows], means: Floats, gains: Floats) -> float:
    """The radius of the disc of eigenvalues that the randomness of the weights gives (Aljadeff et al. 2015).

    Its square is the largest eigenvalue of the matrix of the entries' variances. The columns of `means` are the groups'
    uniform patterns, normalised to length 1.
    """
    of_means, vector, size = [(one.weights @ means) ** 2 for one in rows], np.zeros(len(means)), 0.0
    vector[: gains.shape[1]] = 1
    for _ in range(_ITERATIONS):
        variances = (
            one.squares @ vector - part @ (vector @ means**2) for one, part in zip(rows, of_means, strict=True)
        )
        image = np.maximum(sum(gains[one.channel] ** 2 * each for one, each in zip(rows, variances, strict=True)), 0.0)
        size = image.sum() / (vector.sum() + 1e-300)
        vector[: len(image)] = image / (size + 1e-300)
    return float(np.sqrt(size))
