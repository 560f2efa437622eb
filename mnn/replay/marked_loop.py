"""The loop between the units' mean activities, from the responses that the replayed neurons show.

A spike's effect depends on its sender's rate, and on the sender's recent spikes, which the target has received too. So
each spike carries four weights, or "marks": 1, its train's rate, and two decaying sums over the train's earlier spikes.
The loop is solved between the trains weighted by each mark. With the first mark alone, the variance of an inhibitory
population's count is up to 40% too low.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ...sim.checks import Complexes, Floats
from ..populations.loop import BANDS, OMEGA, Loop
from .generation import Sums
from .units import ReplayedUnit

_LEAST_INTRINSIC = 0.2
"""At least this share of a neuron's spectrum is its own, however much the mean activities seem to have caused."""
_NARROW, _WIDE = (1.5, 0.08), (4.0, 0.16)
"""Two spans for smoothing spectra. Each is a half-width in Hz, and a share of the frequency that applies if larger.

The response to the first mark takes the narrow span. The other marks are nearly collinear, so their part takes the wide
one.
"""
_SLOW_MS = 100.0
"""If the slowest time constant is longer than this, the half-width in Hz is reduced."""
_RIDGE, _LOWEST_BANDS = 2e-5, 5


@lru_cache(maxsize=8)
def _pooling(n_bands: int, least_hz: float, share: float) -> Floats:
    """Return the triangular smoothing weights `[band, band]`, in which a band counts by its Fourier components."""
    centres_hz = BANDS.centres_hz[:n_bands]
    distances = abs(centres_hz[:, None] - centres_hz) / np.maximum(least_hz, share * centres_hz)[:, None]
    return np.maximum(1 - distances / 1.5, 0.0) * np.diff(BANDS.edges)[:n_bands]


def regression(products: Complexes | Floats, regressors: Sequence[int], outputs: slice) -> Complexes:
    """Return the coefficients `[..., output, regressor]` of a ridge regression, from the signals' cross-spectra."""
    among = products[..., regressors, :][..., regressors]
    sizes = np.sqrt(np.einsum("...cc->...c", among).real)[..., None] + 1e-100
    normalised = among / (sizes * sizes.mT) + _RIDGE * np.eye(len(regressors))
    return (np.linalg.solve(normalised, products[..., regressors, outputs] / sizes) / sizes).conj().mT


class UnitResponse:
    """The linear response and the spectra of one unit's neurons, estimated from its `Sums`.

    The arrays have the loop's bands along their first axis. Above the resolved bands, the response is 0.
    """

    def __init__(self, unit: ReplayedUnit, sums: Sums) -> None:
        self._unit, self._sums, self._n = unit, sums, unit.clock.n_resolved
        self._own = slice(unit.regressors.n_columns, None)

    def _regressed(self, span: tuple[float, float], stride: int) -> Complexes:
        """Return the response `[band, output mark, channel, input mark]`, regressed on every `stride`-th input mark."""
        layout, products, n_marks = self._unit.regressors, self._sums.products, self._unit.regressors.n_marks
        least_hz = span[0] * max(min(_SLOW_MS / self._unit.clock.slowest_ms, 1.0), 0.2)
        pooled = (_pooling(self._n, least_hz, span[1]) @ products.reshape(self._n, -1).view(float)).view(complex)
        columns = [*range(0, layout.n_of_trains, stride), *range(layout.n_of_trains, layout.n_columns, n_marks)]
        found = np.zeros((len(OMEGA), n_marks, layout.n_columns), complex)
        found[: self._n, :, columns] = regression(pooled.reshape(products.shape), columns, self._own)
        # Input comes at the start of a step and a spike on average in its middle, which their bins do not show.
        clock = self._unit.clock
        found[: self._n] *= (np.exp(-0.5j * OMEGA * clock.step_ms) / clock.binning**2)[: self._n, None, None]
        return found[..., : layout.n_of_trains].reshape(len(OMEGA), n_marks, layout.n_channels, n_marks)

    @cached_property
    def _to_first_mark(self) -> Complexes:
        return self._regressed(_NARROW, self._unit.regressors.n_marks)

    @property
    def of_rate(self) -> Complexes:
        """`[band, channel]`: the response of the rate to input regardless of its marks, in spikes per mV."""
        return self._to_first_mark[:, 0, :, 0]

    @property
    def passed_on(self) -> float:
        """The share of a neuron's slow fluctuations that its own senders' trains explain."""
        products, layout = self._sums.products[:_LOWEST_BANDS].sum(axis=0), self._unit.regressors
        own, columns = layout.n_columns, range(0, layout.n_of_trains, layout.n_marks)
        explained = regression(products, columns, slice(own, own + 1))[0] @ products[columns, own]
        return float(explained.real / (products[own, own].real + 1e-300))

    def gain(self) -> Complexes:
        """`[band, mark, sender, mark]`: the response to each sender's mean marked train."""
        response, n_marks = self._to_first_mark, self._unit.regressors.n_marks
        if n_marks > 1:
            response = response + self._regressed(_WIDE, 1) - self._regressed(_WIDE, n_marks)
        return self._unit.transfer.mT[:, None] @ response

    @cached_property
    def spectra(self) -> Complexes:
        """`[band, mark, mark]`: the cross-spectra of a neuron's marked trains, corrected for the binning."""
        sums, n = self._sums, self._n
        found = np.tile(sums.white.astype(complex), (len(OMEGA), 1, 1))
        found[:n] += (sums.products[:, self._own, self._own] - sums.white) / self._unit.clock.binning[
            :n, None, None
        ] ** 2
        found[n:] *= sums.power[n:, None, None] / (sums.white[0, 0] + 1e-300)
        return found

    def intrinsic(self, replayed: Complexes) -> Complexes:
        """Return the `spectra` without the part caused by the mean activities, whose cross-spectra were `replayed`."""
        passed = self._to_first_mark[..., 0] @ self._unit.transfer
        caused = passed @ replayed @ passed.conj().mT
        most = (1 - _LEAST_INTRINSIC) * self.spectra[:, :1, :1].real
        return self.spectra - caused * np.minimum(most / (caused[:, :1, :1].real + 1e-300), 1.0)


class MarkedLoop:
    """The loop between the marked mean activities of all units.

    `responses` has an entry for each unit, and `sizes` one for each unit and then for each source.
    """

    def __init__(self, responses: Sequence[UnitResponse], sizes: Floats, source_rate: Floats) -> None:
        self._responses, self._sizes, self._source_rate = responses, sizes, source_rate
        self.passed_on = max(one.passed_on for one in set(responses))
        gains = {one: one.gain() for one in set(responses)}
        self._gain = np.stack([gains[one] for one in responses], axis=1)
        self._n_marks = self._gain.shape[-1]

    def loop(self, scales: Floats | float = 1.0) -> Loop:
        """The loop, with each unit's response times its scale."""
        gain = self._gain * np.reshape(scales, (-1, 1, 1, 1))
        return Loop(gain.reshape(len(OMEGA), len(self._responses) * self._n_marks, -1))

    def static_propagator(self) -> Floats:
        """`[unit, unit]`: how a lasting change of one unit's rate moves all rates."""
        firsts = slice(0, len(self._responses) * self._n_marks, self._n_marks)
        return Loop(self.loop().gain[:1]).propagator[0, firsts, firsts].real

    def cross_spectra(self, replayed: Complexes, scales: Floats | float = 1.0) -> Complexes:
        """Return the cross-spectra `[band, sender, sender]` of the mean activities of the units and the sources.

        `replayed` are the cross-spectra that the measured neurons received. `scales` multiply the units' responses.
        """
        n_senders, n_marks = len(self._sizes), self._n_marks
        of_units = {one: one.intrinsic(replayed) for one in set(self._responses)}
        intrinsic = np.zeros((len(OMEGA), n_senders, n_marks, n_marks), complex)
        intrinsic[:, : len(self._responses)] = np.stack([of_units[one] for one in self._responses], axis=1)
        intrinsic[:, len(self._responses) :, 0, 0] = self._source_rate
        reaching = self.loop(scales).propagator[:, ::n_marks].reshape(len(OMEGA), n_senders, n_senders, n_marks)
        weighted = np.einsum("fabm,fbmn->fabn", reaching, intrinsic / self._sizes[:, None, None])
        return weighted.reshape(len(OMEGA), n_senders, -1) @ reaching.reshape(len(OMEGA), n_senders, -1).conj().mT
