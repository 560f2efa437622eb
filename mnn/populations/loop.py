"""Linear response between the mean activities of the units: their spectra, and whether they are stable.

With Q_ab the response of a neuron of unit a to the mean activity of b, the mean activities have the cross-spectrum
(1 - Q)^-1 diag(S0 / N) (1 - Q)^-H, where S0 is the part of a neuron's spectrum that they did not cause. A source is a
sender with no row in Q.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ...sim.axes import FOURIER_HZ, Bands
from ...sim.checks import Complexes, Floats
from ...sim.model.ensemble import Ensemble, Link

BANDS = Bands(1, len(FOURIER_HZ), 300)
"""The bands reach from 0.2 to 1,000 Hz, in steps of at most 3%."""
OMEGA = 2 * np.pi * BANDS.centres_hz / 1000

NEAREST = 0.05
"""An eigenvalue of Q is kept at least this far from 1, since the bands would not resolve a sharper peak.

Under `replay` a mode limits itself before it comes so near, as its noise lowers the neurons' response. A limit of 0.15
is too wide for that in the cortical microcircuit, whose rates are then further from NEST's.
"""
RESONANT = 0.3
"""An eigenvalue of Q within this distance of 1 makes a visible peak in the spectrum."""
_SLOWEST_OSCILLATION_HZ = 1.0


class Stability(NamedTuple):
    stable: bool
    margin: float
    """The least distance of an eigenvalue of Q from 1."""
    oscillation_hz: float | None
    """The frequency of the mode that grows, or in a stable state of one that is weakly damped."""


def delay_transform(link: Link) -> Complexes:
    """The mean of exp(-i w delay) over the synapses."""
    if len(delays := link.delays_ms) == 1:
        return np.exp(-1j * OMEGA * delays[0]).astype(np.complex128)
    return _spread_transform(delays.tobytes())


@lru_cache(maxsize=64)
def _spread_transform(delays_ms: bytes) -> Complexes:
    return np.exp(-1j * np.outer(OMEGA, np.frombuffer(delays_ms))).mean(axis=1).astype(np.complex128)


def sizes_of(ensemble: Ensemble) -> Floats:
    """The sizes of the units, and then the sources."""
    return np.array(ensemble.sender_sizes, np.float64)


class Loop:
    """The linearised feedback between the mean activities. `gain[band, unit, sender]` is Q."""

    def __init__(self, gain: Complexes) -> None:
        self.gain, self._n = gain, gain.shape[1]

    @cached_property
    def _eigenvalues(self) -> Complexes:
        return np.linalg.eigvals(self.gain[..., : self._n])

    @cached_property
    def propagator(self) -> Complexes:
        """`[band, sender, sender]`: (1 - Q)^-1, with no eigenvalue larger than 1 / NEAREST."""
        n, n_senders = self._n, self.gain.shape[2]
        matrix = np.tile(np.eye(n_senders, dtype=complex), (len(self.gain), 1, 1))
        matrix[:, :n] -= self.gain
        propagator = np.linalg.inv(matrix)
        # The root of the norm of a power bounds the eigenvalues, and costs far less than they do.
        bounds = np.linalg.norm(np.linalg.matrix_power(propagator[:, :n, :n], 4), axis=(1, 2)) ** 0.25
        for band in np.flatnonzero(bounds > 1 / NEAREST):
            values, vectors = np.linalg.eig(matrix[band, :n, :n])
            moved = np.exp(1j * np.angle(values)) * np.maximum(NEAREST - abs(values), 0.0)
            matrix[band, :n, :n] += (vectors * moved) @ np.linalg.pinv(vectors)
            propagator[band] = np.linalg.inv(matrix[band])
        return propagator

    def cross_spectra(self, intrinsic: Floats) -> Complexes:
        """Return the cross-spectra `[band, sender, sender]`, from S0 / N as `intrinsic[band, sender]`."""
        return (self.propagator * intrinsic[:, None, :]) @ self.propagator.conj().mT

    @cached_property
    def stability(self) -> Stability:
        """The stability by Nyquist's criterion: det(1 - Q) must not wind around 0 as the frequency falls to 0."""
        distances = 1 - self._eigenvalues
        phases = np.unwrap(np.angle(distances).sum(axis=1))
        stable = bool(abs(np.angle(distances[-1]).sum() + phases[0] - phases[-1]) < np.pi / 2)
        nearest = abs(distances).min(axis=1)
        band = int(nearest.argmin()) if stable else self._strongest_crossing()
        frequency = float(BANDS.centres_hz[band])
        oscillates = frequency >= _SLOWEST_OSCILLATION_HZ and (not stable or nearest[band] < RESONANT)
        return Stability(stable, float(nearest.min()), frequency if oscillates else None)

    def _strongest_crossing(self) -> int:
        """Return the band in which an eigenvalue crosses the real axis furthest to the right. Band 0 means 0 Hz."""
        values = self._eigenvalues
        follower = abs(values[:-1, :, None] - values[1:, None, :]).argmin(axis=2)
        following = np.take_along_axis(values[1:], follower, axis=1)
        crosses = (values[:-1].imag > 0) & (following.imag <= 0)
        crosses[0] = values[0].real > 1
        return int(np.where(crosses, following.real, 0.0).max(axis=1).argmax())
