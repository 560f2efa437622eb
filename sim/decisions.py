"""The statistics of decisions at a bound, defined in one place for both the theory and the simulation.

The outcome of a trial is one reaction time for each row of the readout. A row's time is NaN unless that row won, alone
or in a tie.
"""

import numpy as np

from .checks import Floats
from .model.readout import Bound

TIME_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
"""The quantiles at which distributions of reaction times are customarily given."""
COMMON_CHOICE = 0.1
"""The mean reaction time of a choice is checked only if that choice is made in at least this share of the trials."""
_N_TIMES = 400
"""The number of equal time steps at which the cumulative distribution of the reaction times is given."""


def shares_of(times_ms: Floats) -> Floats:
    """Return each row's share of the win, from outcomes `[..., row]`. Rows that reach the bound together share it."""
    won = np.isfinite(times_ms)
    return won / np.maximum(won.sum(axis=-1, keepdims=True), 1)


def decision_statistics(times_ms: Floats, bound: Bound) -> dict[str, Floats]:
    """Return the members of a result's `decision`, from the outcomes `times_ms[trial, condition, row]`.

    The reaction times of a choice that was never made are NaN.
    """
    shares = shares_of(times_ms)
    elapsed_ms = np.linspace(0, bound.end_ms - bound.start_ms, _N_TIMES + 1)
    mean, sd = np.full((2, *shares.shape[1:]), np.nan)
    quantiles, cumulative = np.full((*mean.shape, len(TIME_QUANTILES)), np.nan), np.zeros((*mean.shape, _N_TIMES + 1))
    for at in zip(*np.nonzero(shares.any(axis=0)), strict=True):
        own = np.argsort(times_ms[:, *at])[: np.count_nonzero(shares[:, *at])]
        ordered_ms, weights = times_ms[own, *at], shares[own, *at]
        mean[at], reached = np.average(ordered_ms, weights=weights), weights.cumsum()
        sd[at] = np.sqrt(np.average((ordered_ms - mean[at]) ** 2, weights=weights))
        quantiles[at] = np.interp(TIME_QUANTILES * reached[-1], reached - weights / 2, ordered_ms)
        cumulative[at] = np.append(0, reached)[np.searchsorted(ordered_ms, elapsed_ms, side="right")] / len(shares)
    return {
        "probability": shares.mean(axis=0),
        "undecided": 1.0 - shares.any(axis=-1).mean(axis=0),
        "time_ms": mean,
        "time_sd_ms": sd,
        "time_quantiles_ms": quantiles,
        "time_quantile": TIME_QUANTILES,
        "cumulative": cumulative,
        "elapsed_ms": elapsed_ms,
    }
