"""The loop between the mean activities of the replayed units' classes, from their measured responses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg

from ...sim.checks import Floats
from ..neurons.passage import Complexes
from ..populations.loop import BANDS, OMEGA, Loop, delay_transform
from .generation import N_CLASSES, Classes
from .units import RESPONSE_BANDS, ReplayedUnit

_LEAST_INTRINSIC = 0.2
"""At least this share of a neuron's spectrum is its own, however much the mean activities seem to have caused."""


class ClassLoop:
    """The senders of `loop` are the classes of each unit, and then the sources. `sizes` are those of both kinds."""

    def __init__(
        self, units: Sequence[ReplayedUnit], classes: Sequence[Classes], sizes: Floats, source_rate: Floats
    ) -> None:
        self._units, self._classes, self._sizes, self._source_rate = units, classes, sizes, source_rate
        sources = [np.ones(1)] * len(source_rate)
        self._shares = linalg.block_diag(*(one.share for one in classes), *sources)
        """`[unit or source, sender]`: from the senders' activities to the means."""
        self._tilts = linalg.block_diag(*map(_tilt, classes), *(0 * one for one in sources))
        self._responses = [
            RESPONSE_BANDS.at(BANDS.centres_hz, one.responses().mT) * unit.unseen_lag(OMEGA)
            for unit, one in zip(units, classes, strict=True)
        ]

    @cached_property
    def loop(self) -> Loop:
        gain = np.zeros((len(OMEGA), len(self._units), N_CLASSES, self._shares.shape[1]), complex)
        for a, (unit, classes, response) in enumerate(zip(self._units, self._classes, self._responses, strict=True)):
            for (link, channel), of_link in zip(unit.links, classes.means(classes.links).swapaxes(0, 1), strict=True):
                weights = of_link @ [self._shares[link.sender], self._tilts[link.sender]]
                gain[:, a] += (response[:, channel] * delay_transform(link)).T[..., None] * weights
        return Loop(gain.reshape(len(OMEGA), -1, gain.shape[-1]))

    def cross_spectra(self, replayed: Complexes) -> Complexes:
        """The cross-spectra between the means of the units and sources.

        `replayed` are those that the measured neurons received.
        """
        intrinsic = []
        for unit, classes, response in zip(self._units, self._classes, self._responses, strict=True):
            shared = unit.transfer @ replayed @ unit.transfer.conj().mT
            caused = np.einsum("kcf,fcd,kdf->kf", response, shared, response.conj()).real
            power = classes.means(classes.power)
            intrinsic.append(np.maximum(power - caused, _LEAST_INTRINSIC * power))
        intrinsic.append(np.outer(self._source_rate, np.ones(len(OMEGA))))
        of_senders = self.loop.cross_spectra(np.vstack(intrinsic).T / np.maximum(self._sizes @ self._shares, 1e-9))
        return self._shares @ of_senders @ self._shares.T


def _tilt(classes: Classes) -> Floats:
    """What each class's activity adds to a target's input, for each mV/ms that its own senders' rates add to it.

    That is a regression on the senders' rates. Only the lasting part of their differences counts.
    """
    deviations = classes.rate - classes.share * classes.rate.sum()
    return deviations * classes.rate_variance / (classes.counted_variance**2 + 1e-300)
