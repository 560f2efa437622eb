"""What a population theory finds for its units, and the statistics of the populations that follow from it."""

from typing import Any, NamedTuple

import numpy as np

from ...sim.axes import FOURIER_HZ, QUANTILES, SPECTRUM_BANDS, WINDOWS_MS
from ...sim.checks import Complexes, Floats
from ...sim.model.ensemble import Ensemble
from ..results.activity import count_variances, mean_correlations, mean_cv
from .loop import BANDS

SHARES = (np.arange(200) + 0.5) / 200
"""A unit's distribution of rates is given at these quantiles."""
_SILENT = 1e-9
"""The rate in spikes per ms below which a population's Fano factors are NaN."""


class State(NamedTuple):
    """The stationary state of the units. Rates and spectra are per ms, and the first axis is the unit unless noted."""

    rate: Floats
    rate_variance: Floats
    rates: Floats
    """The quantiles of the rates at SHARES."""
    cv: Floats
    cv_share: Floats
    """The share of the neurons and stretches that have enough spikes for a CV."""
    power: Floats
    """The mean spectrum of a neuron, in the loop's BANDS."""
    count_variance: Floats
    """`[unit, window]`: a neuron's mean count variance in the windows of `windows_with`.

    It is given separately because the bands of `power` would blur it.
    """
    cross_spectra: Complexes
    """`[band, sender, sender]`: the cross-spectra of the mean activities."""


def windows_with(window_ms: float) -> Floats:
    """Return the standard counting windows followed by the model's own, in ms."""
    return np.append(WINDOWS_MS, window_ms)


def variances_in(power: Floats, rate: Floats, windows_ms: Floats) -> Floats:
    """`[..., window]`: the count variances that follow from spectra in the loop's BANDS."""
    return count_variances(BANDS.at(FOURIER_HZ, power), rate, windows_ms)


def members_of(ensemble: Ensemble) -> Floats:
    """`[population, unit]`: the number of neurons that they have in common."""
    return np.array([[one.size * (one.population == name) for one in ensemble.units] for name in ensemble.populations])


def statistics_of(ensemble: Ensemble, state: State, window_ms: float) -> dict[str, Any]:
    """Combine the units' state into the reported statistics, by name. Each has the populations along its first axis."""
    members = members_of(ensemble)
    sizes = members.sum(axis=1).astype(np.float64)
    shares = members / sizes[:, None]
    rate, n_units = shares @ state.rate, len(ensemble.units)
    power = BANDS.at(FOURIER_HZ, shares @ state.power)
    summed = np.einsum(
        "pa,fab,qb->pqf", members, state.cross_spectra[:, :n_units, :n_units].real, members, optimize=True
    )
    summed = BANDS.at(FOURIER_HZ, summed)
    windows_ms, variance = windows_with(window_ms), shares @ state.count_variance
    # The bands blur a summed count's variance by the same factor as a neuron's variance, so that factor is undone.
    blurred = count_variances(power, rate, windows_ms)
    sharpening = np.sqrt(np.divide(variance, blurred, np.ones_like(blurred), where=(blurred > 0) & (variance > 0)))
    covariance = count_variances(summed, np.diag(sizes * rate), windows_ms) * sharpening * sharpening[:, None]
    counts = np.where(rate > _SILENT, rate, np.nan)[:, None] * windows_ms
    fano, population_fano = variance / counts, np.einsum("ppw->pw", covariance) / (sizes[:, None] * counts)
    return {
        "rate_hz": 1000 * rate,
        "rate_sd_hz": 1000 * np.sqrt(np.maximum(shares @ (state.rate_variance + state.rate**2) - rate**2, 0.0)),
        "cv": mean_cv(state.cv, shares * state.cv_share),
        "fano_factor": fano[:, -1],
        "population_fano_factor": population_fano[:, -1],
        "mean_correlation": mean_correlations(covariance[..., -1], variance[:, -1], sizes),
        "rate_quantiles_hz": 1000 * np.array([_quantiles(state.rates, row) for row in shares]),
        "fano_factor_by_window": fano[:, :-1],
        "population_fano_factor_by_window": population_fano[:, :-1],
        "spectrum_hz": 1000 * SPECTRUM_BANDS.means(power),
        "population_spectrum_hz": 1000 * SPECTRUM_BANDS.means(np.einsum("ppf->pf", summed)) / sizes[:, None],
    }


def _quantiles(rates: Floats, shares: Floats) -> Floats:
    weights = np.broadcast_to(shares[:, None], rates.shape)
    return np.quantile(rates.ravel(), QUANTILES, weights=weights.ravel(), method="inverted_cdf")
