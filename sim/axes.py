"""The windows, frequencies, lags and quantiles at which both the theory and the simulation give their statistics."""

import numpy as np

STRETCH_MS = 5000.0
"""The length of a stretch: the piece of a spike train in which CVs and spectra are measured."""
FEWEST_SPIKES = 10
"""A neuron needs this many spikes in a stretch to count towards the mean CV over neurons and stretches."""
BIN_MS = 0.5
N_BINS = round(STRETCH_MS / BIN_MS)

QUANTILES = np.linspace(0.05, 0.95, 19)
"""The quantiles at which the rates of a population's neurons are given."""
WINDOWS_MS = np.array([1.0, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
"""The windows in which Fano factors are given."""
SUMMED_WINDOW = int(np.flatnonzero(WINDOWS_MS == 50)[0])
"""The index in WINDOWS_MS of the window in which the variance of a population's summed count is checked."""
LAG_STEP_MS = 1.0
LAGS_MS = LAG_STEP_MS * np.arange(-50, 51)
"""The lags of a cross-correlogram, whose bins are LAG_STEP_MS wide.

At a positive lag the second neuron fires after the first.
"""

FOURIER_HZ = np.fft.rfftfreq(N_BINS, BIN_MS / 1000)


class Bands:
    """Up to `count` logarithmically spaced frequency bands, which cover `FOURIER_HZ[first:stop]`.

    The methods take spectra with frequency as their last axis.
    """

    def __init__(self, first: int, stop: int, count: int, narrowest: int = 1) -> None:
        steps = np.geomspace(first, stop, count + 1) - first
        self.edges = first + np.unique(np.minimum((steps / narrowest).round().astype(int) * narrowest, stop - first))
        self.centres_hz = (FOURIER_HZ[self.edges[:-1]] + FOURIER_HZ[self.edges[1:] - 1]) / 2
        self.of_frequencies = np.searchsorted(self.edges[1:-1], np.arange(len(FOURIER_HZ)), side="right")
        """For each frequency in FOURIER_HZ, the index of the band that holds it, or else of the nearest band."""

    def means(self, spectrum: np.ndarray) -> np.ndarray:
        """The mean of a spectrum over each band, from its values at FOURIER_HZ."""
        return np.add.reduceat(spectrum[..., : self.edges[-1]], self.edges[:-1], axis=-1) / np.diff(self.edges)

    def at(self, frequencies_hz: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Interpolate the band `means` at `frequencies_hz`: linearly between the bands' centres, and flat beyond."""
        place = np.interp(frequencies_hz, self.centres_hz, np.arange(len(self.centres_hz)))
        below = np.minimum(place.astype(int), len(self.centres_hz) - 2)
        return means[..., below] + (place - below) * (means[..., below + 1] - means[..., below])


SPECTRUM_BANDS = Bands(5, 2500, 44)
"""The bands from 1 to 500 Hz. A reported spectrum has one value for each band, which is its mean there."""


def axes_by_name() -> dict[str, np.ndarray]:
    """Return the axes as they stand in a result's JSON."""
    return {
        "quantile": QUANTILES,
        "window_ms": WINDOWS_MS,
        "frequency_hz": SPECTRUM_BANDS.centres_hz,
        "lag_ms": LAGS_MS,
    }
