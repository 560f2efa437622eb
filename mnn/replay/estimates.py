"""The statistics of the replayed generations, with their sampling errors."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np

from ...sim.axes import QUANTILES, SUMMED_WINDOW
from ...sim.checks import Floats
from ...sim.model import Model
from ..populations.doubts import SUMMED
from ..populations.summary import statistics_of
from ..populations.theory import Solved
from ..results.doubts import Doubt
from ..results.prediction import SILENT_HZ
from .drawn_wiring import rates_in
from .solver import SILENT, Effort, ReplaySolver

_JACKKNIFE_GROUPS = 6
"""Successive generations are correlated, so they are left out in so many groups."""
_MOST_DRIFT = 0.03
"""The logarithm of a rate may change by this much in a generation, on average over those that are kept."""
_MOST_SAMPLING_ERROR, _MOST_SUMMED_ERROR = 0.02, 0.08


def replayed(model: Model, start_rate: float, seed: int, own_wiring: bool) -> Solved:
    """With `own_wiring` the rates are those in the model's own wiring, and not their mean over all wirings."""
    replay = ReplaySolver(model.ensemble, seed)
    records = replay.run(start_rate, Effort())
    state, loop = replay.averaged(records)
    found, groups = statistics_of(model.ensemble, state, model.window_ms), np.arange(len(records))
    groups = groups * _JACKKNIFE_GROUPS // len(records)
    without_each = [
        statistics_of(model.ensemble, replay.averaged(list(compress(records, groups != k)))[0], model.window_ms)
        for k in range(_JACKKNIFE_GROUPS)
    ]
    for key in list(found):
        found[f"{key}_se"] = np.std([one[key] for one in without_each], axis=0) * np.sqrt(_JACKKNIFE_GROUPS - 1)
    first, last = (np.maximum(rate[: len(state.rate)], 10 * SILENT) for rate in (records[0].given, records[-1].rate))
    drift = float(abs(np.log(last / first)).max() / len(records))
    doubts, rate_hz = list(_of_sampling(found)), None
    if own_wiring and (rates := rates_in(model.circuit, replay, records, state)) is not None:
        rate_hz, over_wirings = 1000 * rates, found["rate_hz"] + 1e-300
        by_population = [rate_hz[neurons] for neurons in model.population_slices.values()]
        found["rate_hz"], found["rate_sd_hz"] = (np.array(list(map(of, by_population))) for of in (np.mean, np.std))
        found["rate_quantiles_hz"] = np.array([np.quantile(one, QUANTILES) for one in by_population])
        for key in ("spectrum_hz", "population_spectrum_hz"):  # they tend to the rate
            found[key] *= (found["rate_hz"] / over_wirings)[:, None]
    elif own_wiring:
        text = "The single neurons' rates in this wiring do not settle, so these are means over all wirings."
        doubts.append(Doubt("wiring_unsettled", text))
    return Solved(found, loop.stability, drift < _MOST_DRIFT, drift, doubts, rate_hz, seed)


def _of_sampling(found: Mapping[str, Floats]) -> Iterator[Doubt]:
    is_firing = found["rate_hz"] > SILENT_HZ
    error = np.max(found["rate_hz_se"][is_firing] / found["rate_hz"][is_firing], initial=0)
    if error > _MOST_SAMPLING_ERROR:
        text = f"The theory's own sampling error in a population's rate is {error:.0%}. Compare another seed."
        yield Doubt("sampling_error", text, error, _MOST_SAMPLING_ERROR)
    summed, se = (found[f"population_fano_factor_by_window{end}"][is_firing, SUMMED_WINDOW] for end in ("", "_se"))
    if (error := np.max(se / (abs(summed) + 1e-300), initial=0)) > _MOST_SUMMED_ERROR:
        text = (
            f"The theory's own sampling error in the variance of a summed count is {error:.0%}. Compare another seed."
        )
        yield Doubt("summed_sampling_error", text, error, _MOST_SUMMED_ERROR, SUMMED)
