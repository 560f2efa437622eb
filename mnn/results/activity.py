"""The statistics of a population's activity that theory and spikes must define alike."""

import numpy as np

from ...sim.axes import BIN_MS, FEWEST_SPIKES, FOURIER_HZ, LAG_STEP_MS, LAGS_MS, N_BINS, SPECTRUM_BANDS, STRETCH_MS
from ...sim.checks import Complexes, Floats, Indices


def interval_cvs(train: Indices, time: Floats, n_trains: int) -> Floats:
    """Return each train's CV (the SD of its intervals over their mean), or NaN if it has too few spikes.

    The variance of n intervals divides by n - 1. The spikes are those of one stretch (`STRETCH_MS` long), sorted by
    train and then by time.

    >>> interval_cvs(np.zeros(10, int), np.cumsum([0.0, 2] + [1, 3] * 4), 2)
    array([0.5, nan])
    """
    same = np.diff(train) == 0
    owner, intervals = train[1:][same], np.diff(time)[same].astype(np.float64)
    n, total, squares = (np.bincount(owner, values, n_trains) for values in (None, intervals, intervals**2))
    total = np.where((n >= FEWEST_SPIKES - 1) & (total > 0), total, np.nan)
    return np.sqrt(np.maximum(n * squares / total**2 - 1, 0.0) * n / np.maximum(n - 1, 1))


def renewal_cvs(rate: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return the mean of `interval_cvs` for renewal trains, and the chance that a stretch has enough spikes for a CV.

    `rate` and the count `variance` are per ms. The intervals are taken as gamma distributed, so that a CV estimated
    from n of them is too small by the share (1 + 3 CV^2) / 4n.
    """
    spikes = rate * STRETCH_MS
    squared = np.clip(variance / (rate + 1e-300), 1e-6, 1e6)
    # The root of a count is nearly normal. SciPy's normal distribution would be slow to import.
    excess = 2 * (np.sqrt(spikes) - np.sqrt(FEWEST_SPIKES - 0.25)) / np.sqrt(squared)
    chance = (1 + np.tanh(np.sqrt(2 / np.pi) * (excess + 0.044715 * excess**3))) / 2
    return np.sqrt(squared) / (1 + (1 + 3 * squared) / (4 * np.maximum(spikes, FEWEST_SPIKES))), chance


def mean_cv(cvs: Floats, chances: Floats) -> Floats:
    """Average the CVs along the last axis, each weighted by its chance of having enough spikes.

    The result is NaN if hardly any stretch has enough.
    """
    counted = chances.sum(axis=-1)
    return np.sum(np.nan_to_num(cvs) * chances, axis=-1) / np.where(counted > 1e-4 * chances.shape[-1], counted, np.nan)


def pair_statistics(cross_spectra: Complexes) -> dict[str, Floats]:
    """Return a pair's spectra, cross-spectrum and cross-correlogram, in the bands and lags that are reported.

    `cross_spectra[2, 2, frequency]` is given at `FOURIER_HZ`, per ms. Entry [i, j] is the mean of X_i conj(X_j).
    """
    across = cross_spectra[1, 0]
    density = np.fft.irfft(across * np.sinc(FOURIER_HZ * LAG_STEP_MS / 1000) ** 2, N_BINS) / BIN_MS
    return {
        "spectrum_hz": 1000 * SPECTRUM_BANDS.means(np.einsum("iif->if", cross_spectra).real),
        "cross_spectrum_hz": 1000 * SPECTRUM_BANDS.means(np.array([across.real, across.imag])),
        "cross_correlogram_hz2": 1e6 * density[np.round(LAGS_MS / BIN_MS).astype(int)],
    }


def count_variances(spectrum: Floats, rate: Floats, windows_ms: Floats) -> Floats:
    """Return the count variances `[..., window]` of trains with the spectra `spectrum[..., frequency]`.

    The spectra are given at `FOURIER_HZ`, and tend to `rate` at high frequencies. Spectra and rates are per ms.
    """
    covariance = np.fft.irfft(spectrum - rate[..., None], N_BINS)
    lags_ms = abs(np.fft.fftfreq(N_BINS)) * N_BINS * BIN_MS
    return rate[..., None] * windows_ms + covariance @ np.maximum(windows_ms - lags_ms[:, None], 0.0)


def mean_correlations(summed: Floats, variance: Floats, sizes: Floats) -> Floats:
    """Return the mean correlation between the counts of two different neurons, as `[population, population]`.

    It is their mean covariance over the geometric mean of the two populations' `variance`, which is the mean count
    variance of each population's neurons. `summed` is the covariance of the populations' summed counts.
    """
    sd = np.sqrt(np.maximum(variance, 0))  # a sampled variance of clock-like neurons may come out below 0
    scale = (np.outer(sizes, sizes) - np.diag(sizes)) * np.outer(sd, sd)
    return (summed - np.diag(sizes * variance)) / np.where(scale > 0, scale, np.nan)


def correlation_of(covariance: Floats) -> Floats:
    """The correlations between counts. They are NaN for a neuron whose count does not vary."""
    spread = np.sqrt(np.maximum(np.einsum("...ii->...i", covariance), 0))
    spread = np.where(spread > 0, spread, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):  # the covariances of an unstable state may be infinite
        correlation = covariance / spread[..., None]
        correlation /= spread[..., None, :]
    return correlation
