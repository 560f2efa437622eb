"""How far one drawn wiring lies from the mean over all wirings.

The mean rate of N neurons whose rates have the SD s misses its expectation by s / sqrt(N). The loop passes that on to
all rates. A unit's response grows about as the root of its rate, which changes the variance of the summed counts.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...sim.axes import SUMMED_WINDOW
from ...sim.checks import Floats
from ...sim.model.ensemble import Ensemble
from .loop import sizes_of
from .summary import State, members_of, statistics_of


def scatter_of(
    ensemble: Ensemble,
    state: State,
    found: Mapping[str, Floats],
    propagator: Floats,
    with_responses: Callable[[Floats], State],
    window_ms: float,
) -> dict[str, Floats]:
    """Return the relative SDs, over wirings, of each population's rate and of its population Fano factor.

    `propagator[unit, unit]` is (1 - Q)^-1 at frequency 0. `with_responses` gives the state if the units' responses are
    multiplied by some factors.
    """
    is_uniform = [unit.is_uniform for unit in ensemble.units]  # only then is all the spread due to the wiring
    variances = state.rate_variance / sizes_of(ensemble)[: len(state.rate)] * is_uniform
    shifts = (propagator * np.sqrt(variances)).T[variances > 1e-6 * state.rate**2]
    squares, members = np.zeros((2, len(ensemble.populations))), members_of(ensemble)
    for shift in shifts:
        moved = with_responses(np.sqrt(1 + np.clip(shift / (state.rate + 1e-300), -0.5, 0.5)))
        summed = statistics_of(ensemble, moved, window_ms)["population_fano_factor_by_window"]
        squares[0] += (members @ shift / (members @ state.rate + 1e-300)) ** 2
        squares[1] += (summed / found["population_fano_factor_by_window"] - 1)[:, SUMMED_WINDOW] ** 2
    return dict(zip(("rate_scatter", "population_fano_factor_scatter"), np.sqrt(np.nan_to_num(squares)), strict=True))
