"""Where the statistics of a network's activity are taken, so that theory and spikes give the same numbers."""

import numpy as np

STRETCH_MS = 5000.0
FEWEST_SPIKES = 10
"""A CV is the mean over the neurons, and over the stretches in which each has at least so many spikes."""
BIN_MS = 0.5
N_BINS = round(STRETCH_MS / BIN_MS)

QUANTILES = np.linspace(0.05, 0.95, 19)
"""The quantiles at which the rates of a population's neurons are given."""
WINDOWS_MS = np.array([1.0, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
"""The windows in which Fano factors are given."""
SUMMED_WINDOW = int(np.flatnonzero(WINDOWS_MS == 50)[0])
"""The variance of a population's summed count is judged in this one of WINDOWS_MS."""
LAG_STEP_MS = 1.0
LAGS_MS = LAG_STEP_MS * np.arange(-50, 51)
"""The lags of a cross-correlogram in bins of one step. At a positive lag the second neuron fires after the first."""

FOURIER_HZ = np.fft.rfftfreq(N_BINS, BIN_MS / 1000)


class Bands:
    """Up to `count` logarithmic bands, which cover `FOURIER_HZ[first:stop]`. Spectra run along a last axis."""

    def __init__(self, first: int, stop: int, count: int, narrowest: int = 1) -> None:
        steps = np.geomspace(first, stop, count + 1) - first
        self.edges = first + np.unique(np.minimum((steps / narrowest).round().astype(int) * narrowest, stop - first))
        self.centres_hz = (FOURIER_HZ[self.edges[:-1]] + FOURIER_HZ[self.edges[1:] - 1]) / 2
        self.of_frequencies = np.searchsorted(self.edges[1:-1], np.arange(len(FOURIER_HZ)), side="right")
        """The band of each of FOURIER_HZ, or the nearest one."""

    def means(self, spectrum: np.ndarray) -> np.ndarray:
        """The mean of a spectrum over each band, from its values at FOURIER_HZ."""
        return np.add.reduceat(spectrum[..., : self.edges[-1]], self.edges[:-1], axis=-1) / np.diff(self.edges)

    def at(self, frequencies_hz: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Linear between the centres, and flat beyond them."""
        place = np.interp(frequencies_hz, self.centres_hz, np.arange(len(self.centres_hz)))
        below = np.minimum(place.astype(int), len(self.centres_hz) - 2)
        return means[..., below] + (place - below) * (means[..., below + 1] - means[..., below])


SPECTRUM_BANDS = Bands(5, 2500, 44)
"""The bands reach from 1 to 500 Hz. A reported spectrum is the mean over each."""


def axes_by_name() -> dict[str, np.ndarray]:
    """Return the axes as they stand in a result's JSON."""
    return {
        "quantile": QUANTILES,
        "window_ms": WINDOWS_MS,
        "frequency_hz": SPECTRUM_BANDS.centres_hz,
        "lag_ms": LAGS_MS,
    }
