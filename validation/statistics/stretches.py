"""Estimates CVs, Fano factors against the window, spectra and a cross-correlogram from spike times.

The spikes are tallied in stretches of 5 s, and are not kept. Errors come from the spread between stretches.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from ...mnn.results.activity import interval_cvs
from ...sim.axes import BIN_MS, LAG_STEP_MS, LAGS_MS, N_BINS, SPECTRUM_BANDS, STRETCH_MS, WINDOWS_MS
from ...sim.checks import Floats, Indices
from ...sim.spikes import Spikes, window_index
from .estimators import Estimate, mean_of, ratio

MOST_STRETCHES, MOST_PAIR_STRETCHES = 64, 4096
"""The most stretches that are tallied for the populations, and for a pair of neurons.

There is a limit because a small network is simulated faster than its stretches are tallied. CVs are tallied beyond
MOST_STRETCHES, up to MOST_PAIR_STRETCHES, until each population has _ENOUGH_CVS of them.
"""
_ENOUGH_CVS = 2000
_SIGNED_SUMS = 64
"""The number of sums of spike trains from which the neurons' mean spectrum is estimated.

Each train enters its sum with a random sign, so that the cross terms cancel on average.
"""
_BINS_A_WINDOW = np.round(WINDOWS_MS / BIN_MS).astype(int)
_N_WINDOWS = N_BINS // _BINS_A_WINDOW


class Stretches:
    """The tallies of the stretches of spikes that have been added so far.

    A column is a neuron's index among those that are counted. `places` has the columns of each population, and `pair`
    those of the two neurons whose cross-correlogram is wanted.
    """

    def __init__(self, places: Sequence[slice], pair: tuple[int, int] | None = None) -> None:
        self._places, self.pair = places, pair
        self._tallies: dict[str, list[Any]] = {}
        self._n_cvs = np.zeros(len(places))

    def __len__(self) -> int:
        return len(self._tallies.get("counts", ()))

    @property
    def wants_more(self) -> bool:
        return len(self) < MOST_STRETCHES or self._lacks_pairs or self._lacks_cvs

    @property
    def _lacks_pairs(self) -> bool:
        return self.pair is not None and len(self._tallies.get("pair_counts", ())) < MOST_PAIR_STRETCHES

    @property
    def _lacks_cvs(self) -> bool:
        is_short = (self._n_cvs > 0) & (self._n_cvs < _ENOUGH_CVS)
        return bool(is_short.any()) and len(self._tallies["cv_count"]) < MOST_PAIR_STRETCHES

    def add_trial(self, spikes: Spikes) -> None:
        if self.wants_more:
            bins = window_index(spikes.time_ms, BIN_MS)
            for k in range(int(window_index(spikes.duration_ms, STRETCH_MS))):
                inside = bins // N_BINS == k
                self.add(spikes.neuron[inside], spikes.time_ms[inside], bins[inside] % N_BINS)

    def add(self, column: NDArray[np.integer[Any]], time_ms: Floats, bins: Indices) -> None:
        """Tally one stretch. Each spike has its neuron's `column`, its time, and its bin of BIN_MS in the stretch."""
        found = _of_pair([bins[column == one] for one in self.pair]) if self.pair and self._lacks_pairs else {}
        if len(self) < MOST_STRETCHES or self._lacks_cvs:
            narrow = column.astype(np.min_scalar_type(column.max(initial=0)))  # NumPy sorts 16 bits five times faster
            order = np.lexsort((time_ms, narrow))
            found |= self._of_populations(column[order].astype(np.int64), time_ms[order], bins[order])
        for name, values in found.items():
            self._tallies.setdefault(name, []).append(values)

    def _of_populations(self, column: Indices, time_ms: Floats, bins: Indices) -> dict[str, Any]:
        n = max(place.stop for place in self._places)
        cvs, signs = interval_cvs(column, time_ms, n), np.random.default_rng(len(self)).choice([-1.0, 1.0], n)
        of_cvs = {
            "cv_sum": [np.nansum(cvs[place]) for place in self._places],
            "cv_count": [np.isfinite(cvs[place]).sum() for place in self._places],
        }
        self._n_cvs += of_cvs["cv_count"]
        if len(self) >= MOST_STRETCHES:
            return of_cvs
        found = []
        for place in self._places:
            own = slice(*np.searchsorted(column, [place.start, place.stop]))
            found.append(_of_population(column[own] - place.start, bins[own], signs[place]))
        others = {key: [one[key] for one in found] for key in found[0]}
        return {"counts": np.bincount(column, minlength=n)} | of_cvs | others

    def arrays(self) -> dict[str, Any]:
        """All that has been tallied, with the stretches on a first axis."""
        return {name: np.array(values) for name, values in self._tallies.items()}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        self._tallies = {name: list(values) for name, values in arrays.items()}
        self._n_cvs += np.sum(arrays.get("cv_count", [0]), axis=0)

    def populations(self) -> list["PopulationStretches"]:
        arrays = self.arrays()
        own = [name for name in arrays if name != "counts" and not name.startswith("pair_")]
        return [
            PopulationStretches(arrays["counts"][:, place], {name: arrays[name][:, k] for name in own})
            for k, place in enumerate(self._places)
        ]

    def of_pair(self) -> dict[str, Estimate]:
        """Estimate the pair's spectra, cross-spectrum and cross-correlogram, which `pair_statistics` predicts.

        The correlogram is the covariance of the two rates at each lag.
        """
        counts, products, spectra = (
            np.array(self._tallies[f"pair_{key}"]) for key in ("counts", "products", "spectra")
        )
        rates = counts * (1000 / STRETCH_MS)
        mean = rates.mean(axis=0)
        chance = (rates @ mean[::-1] - mean.prod())[:, None]
        return {
            "spectrum_hz": mean_of(spectra[:, :2]),
            "cross_spectrum_hz": mean_of(spectra[:, 2:]),
            "cross_correlogram_hz2": mean_of(products * (1000 / LAG_STEP_MS) ** 2 - chance),
        }


def _in_hz(products: Any) -> Floats:
    """Return a spectrum in Hz over SPECTRUM_BANDS, from products of the binned trains' Fourier transforms."""
    return SPECTRUM_BANDS.means(products) * (1000 / STRETCH_MS)


def _of_population(neuron: Indices, bins: Indices, signs: Floats) -> dict[str, Any]:
    """Tally one population's squared counts and power in one stretch. The spikes must be sorted by neuron and time."""
    summed, n_sums = np.bincount(bins, minlength=N_BINS), min(len(signs), _SIGNED_SUMS) or 1
    signed = np.bincount(neuron % n_sums * N_BINS + bins, signs[neuron], n_sums * N_BINS).astype(np.float32)
    squares = []
    for length in _BINS_A_WINDOW:
        window = (neuron * N_BINS + bins) // length
        squares.append(np.sum(np.diff(np.flatnonzero(np.diff(window, prepend=-1, append=-1))) ** 2))
    return {
        "squares": squares,
        "summed_squares": [np.sum(summed.reshape(-1, length).sum(axis=1) ** 2) for length in _BINS_A_WINDOW],
        "power": _in_hz(np.sum(abs(fft.rfft(signed.reshape(n_sums, N_BINS))) ** 2, axis=0, dtype=np.float64)),
        "summed_power": _in_hz(abs(fft.rfft(summed)) ** 2),
    }


def _of_pair(bins: Sequence[Indices]) -> dict[str, Any]:
    trains = np.array([np.bincount(one, minlength=N_BINS) for one in bins], np.float64)
    first, second = fft.rfft(trains)
    across = second * first.conj()
    coarse = trains.reshape(2, -1, round(LAG_STEP_MS / BIN_MS)).sum(axis=2)
    lags, length = np.round(LAGS_MS / LAG_STEP_MS).astype(int), coarse.shape[1]
    first_padded, second_padded = fft.rfft(coarse, 2 * length)
    return {
        "pair_counts": trains.sum(axis=1),
        "pair_products": fft.irfft(second_padded * first_padded.conj())[lags] / (length - abs(lags)),
        "pair_spectra": _in_hz(np.array([abs(first) ** 2, abs(second) ** 2, across.real, across.imag])),
    }


class PopulationStretches:
    """Estimates one population's statistics from its tallies and its spike `counts[stretch, neuron]`.

    A single stretch gives values, but their errors are NaN.
    """

    def __init__(self, counts: Indices, tallies: Mapping[str, Floats]) -> None:
        self._counts, self._tallies = counts.astype(np.float64), tallies
        self.n_stretches, self._size = counts.shape

    def cv(self) -> Estimate:
        return ratio(self._tallies["cv_sum"], self._tallies["cv_count"])

    def _fano_factors(self, counts: Floats, squares: Floats) -> Estimate:
        """Estimate the Fano factor in each of WINDOWS_MS.

        `squares[stretch, window length]` has the squared counts, summed over the windows and the columns of `counts`.
        """
        mean, n_windows = counts.mean(axis=0), self.n_stretches * _N_WINDOWS
        deviations = squares - (2 * counts @ mean - mean @ mean)[:, None] / _N_WINDOWS
        return ratio(deviations * n_windows / (n_windows - 1), counts.sum(axis=1, keepdims=True))

    def fano_factor_by_window(self) -> Estimate:
        return self._fano_factors(self._counts, self._tallies["squares"])

    def population_fano_factor_by_window(self) -> Estimate:
        return self._fano_factors(self._counts.sum(axis=1, keepdims=True), self._tallies["summed_squares"])

    def spectrum_hz(self) -> Estimate:
        """The mean of the neurons' spike-train spectra, which tends to their rate."""
        return mean_of(self._tallies["power"] / self._size)

    def population_spectrum_hz(self) -> Estimate:
        """The summed train's spectrum over the number of neurons. Independent neurons would give `spectrum_hz`."""
        return mean_of(self._tallies["summed_power"] / self._size)
