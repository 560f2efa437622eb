"""The state of each unit, averaged over replayed generations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ..populations.summary import SHARES, State, variances_in, windows_with
from .generation import N_PIECES, PIECES_A_WINDOW, Generation, Sums
from .marked_loop import UnitResponse
from .solver import Record, ReplaySolver
from .units import ReplayedUnit

_LONGEST_WINDOWS = 3
"""The count variance is taken to grow linearly over this many of the longest windows, and beyond them."""


class Average:
    """The statistics of the units, averaged over the generations in `records`.

    `aims` are the solved rates of the replayed units, per ms. The neurons fired at slightly different rates, so all
    statistics are rescaled to the aims.
    """

    def __init__(self, solver: ReplaySolver, records: Sequence[Record], aims: Floats, window_ms: float) -> None:
        wiring, by_unit = solver.wiring, list(zip(*(record.units for record in records), strict=True))
        sums = [Sums.mean([one.sums for one in unit]) for unit in by_unit]
        self.marked, self._replayed = solver.loop_of(sums), np.mean([record.replayed for record in records], axis=0)
        rows = [
            _of_unit(*each, windows_with(window_ms)) for each in zip(wiring.units, by_unit, sums, aims, strict=True)
        ]
        self._fields = {key: np.array([row[key] for row in rows])[wiring.kind_of] for key in rows[0]}
        if wiring.ensemble.is_regular:  # the rates differed by their counting noise alone
            self._fields |= {
                "rate_variance": 0 * self._fields["rate"],
                "rates": np.outer(self._fields["rate"], np.ones_like(SHARES)),
            }
        self._to_aims = np.append(self._fields.pop("to_aim"), np.ones(len(wiring.ensemble.sources)))

    def state(self, scales: Floats | float = 1.0) -> State:
        """Return the averaged state, with each unit's response in the loop multiplied by its entry in `scales`."""
        cross_spectra = self.marked.cross_spectra(self._replayed, scales)
        return State(**self._fields, cross_spectra=cross_spectra * np.sqrt(np.outer(self._to_aims, self._to_aims)))


def _of_unit(
    unit: ReplayedUnit, generations: Sequence[Generation], sums: Sums, aim: float, windows_ms: Floats
) -> dict[str, Any]:
    """Return one unit's fields of a `State`, and the factor `to_aim` that rescales its spectra to the rate `aim`.

    The distribution of the rates is the one measured in one period, narrowed to remove the counting noise.
    """
    weights, rates, cvs = (
        np.concatenate([getattr(one, key) for one in generations]) for key in ("weights", "rates", "cv")
    )
    weights, period_ms = weights / len(generations), unit.clock.period_ms
    scale, to_aim = (aim / one if one else 0.0 for one in (sums.rate, sums.white[0, 0]))
    power = to_aim * UnitResponse(unit, sums).spectra[:, 0, 0].real
    counted = _CountVariances(scale * sums.window_squares, power, aim, period_ms)
    counted_variance = scale**2 * sums.counted_variance
    rate_variance = max(counted_variance - scale * counted.beyond(period_ms) / period_ms**2, 0.0)
    quantiles = scale * np.quantile(rates, SHARES, weights=weights, method="inverted_cdf")
    share = weights @ np.isfinite(cvs).mean(axis=1)
    return {
        "rate": aim if sums.rate else 0.0,
        "rate_variance": rate_variance,
        "rates": aim + (quantiles - aim) * np.sqrt(rate_variance / (counted_variance + 1e-300)),
        "cv": weights @ np.nan_to_num(cvs).mean(axis=1) / (share + 1e-300),
        "cv_share": share,
        "power": power,
        "count_variance": counted.at(windows_ms),
        "to_aim": to_aim,
    }


class _CountVariances:
    """A neuron's count variance in long windows W, from the squares of its counts' deviations from its own mean.

    Where the variance is F W + C, those squares in a period T have the mean F W (1 - W / T) + C (1 + (W / T)^2).
    """

    def __init__(self, squares: Floats, power: Floats, rate: float, period_ms: float) -> None:
        shares = PIECES_A_WINDOW / N_PIECES
        self._windows_ms = shares * period_ms
        terms = np.column_stack([self._windows_ms * (1 - shares), 1 + shares**2])
        slope, _ = np.linalg.lstsq(terms[-_LONGEST_WINDOWS:], squares[-_LONGEST_WINDOWS:])[0]
        # The variance of a very regular count swings with the window, which misleads the line but not the spectrum.
        self._slope, self._power, self._rate = np.clip(slope, 0.0, 1.5 * power[0]), power, np.array(rate)
        constant = np.mean((squares - self._slope * terms[:, 0])[-_LONGEST_WINDOWS:] / terms[-_LONGEST_WINDOWS:, 1])
        self._variances = squares + self._slope * self._windows_ms * shares - constant * shares**2

    def beyond(self, window_ms: float | Floats) -> float | Floats:
        """Return the count variance on the straight line that continues from the longest measured window."""
        return self._variances[-1] + self._slope * (window_ms - self._windows_ms[-1])

    def at(self, windows_ms: Floats) -> Floats:
        """Return the count variance in any windows. Up to the longest measured one, the spectrum gives its shape."""
        known, wanted = np.split(
            variances_in(self._power, self._rate, np.append(self._windows_ms, windows_ms)), [len(self._windows_ms)]
        )
        missed = np.interp(windows_ms, np.append(0, self._windows_ms), np.append(0, self._variances - known))
        return np.where(windows_ms > self._windows_ms[-1], self.beyond(windows_ms), wanted + missed)
