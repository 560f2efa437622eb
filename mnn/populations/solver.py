"""Model -> the prediction of a population theory."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ...sim.axes import QUANTILES
from ...sim.checks import Floats
from ...sim.model import Model
from ..numerics.threads import blas_threads_for
from ..results.populations import PopulationPrediction
from . import trust
from .loop import Stability
from .mean_field import MeanField
from .summary import statistics_of

_JACKKNIFE_GROUPS = 6
"""Of successive generations, which are correlated."""
_RUNAWAY_HZ = 1000.0
_MOST_DRIFT = 0.03
"""Of the logarithm of a rate in a generation, on average over those that are kept."""


class _Solved(NamedTuple):
    found: dict[str, Any]
    stability: Stability
    converged: bool
    residual: float
    doubts: list[str]
    rate_hz: Floats | None = None


def predict_populations(
    model: Model, theory: str, start_rate_hz: float, seed: int, wired: bool
) -> PopulationPrediction:
    """With `wired`, replay gives the rates in the model's own wiring, and not their mean over all wirings."""
    with blas_threads_for(0):
        start = start_rate_hz / 1000
        solved = _mean_field(model, start) if theory == "mean-field" else _replay(model, start, seed, wired)
    converged = solved.converged and solved.found["rate_hz"].max() < _RUNAWAY_HZ
    if converged:
        doubts = [*trust.common_doubts(model, solved.found, solved.stability), *solved.doubts]
    else:
        doubts = [f"The {theory} theory did not converge, or its rates run away: its numbers are no solution."]
    return PopulationPrediction(
        model=model,
        theory=theory,
        converged=bool(converged),
        residual=solved.residual,
        stable=solved.stability.stable,
        stability_margin=solved.stability.margin,
        oscillation_hz=solved.stability.oscillation_hz,
        populations={
            name: {key: values[k] for key, values in solved.found.items()}
            for k, name in enumerate(model.ensemble.populations)
        },
        seed=seed if theory == "replay" else None,
        rate_hz=solved.rate_hz,
        doubts=tuple(doubts),
        warnings=(*doubts, *_left_out(model)),
    )


def _left_out(model: Model) -> Iterator[str]:
    if model.readout is not None or model.measured_pair is not None:
        yield "A population theory predicts no readout and no single pair: `response` does."


def _mean_field(model: Model, start_rate: float) -> _Solved:
    theory = MeanField(model.ensemble)
    point = theory.fixed_point(theory.uniform_state(start_rate))
    loop, power = theory.linearised(point)
    found = statistics_of(model.ensemble, theory.state(point, loop, power), model.window_ms)
    doubts = list(trust.mean_field_doubts(theory, point, not start_rate)) if point.converged else []
    return _Solved(found, loop.stability, point.converged, point.residual, doubts)


def _replay(model: Model, start_rate: float, seed: int, wired: bool) -> _Solved:
    from .drawn_wiring import rates_in  # these load the kernels
    from .replay import SILENT, Effort, Replay

    replay = Replay(model.ensemble, seed)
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
    doubts, rate_hz = list(trust.replay_doubts(found)), None
    if wired and (rates := rates_in(model.circuit, replay, records, state)) is not None:
        rate_hz, over_wirings = 1000 * rates, found["rate_hz"] + 1e-300
        by_population = [rate_hz[neurons] for neurons in model.population_slices.values()]
        found["rate_hz"], found["rate_sd_hz"] = (np.array(list(map(of, by_population))) for of in (np.mean, np.std))
        found["rate_quantiles_hz"] = np.array([np.quantile(one, QUANTILES) for one in by_population])
        for key in ("spectrum_hz", "population_spectrum_hz"):  # they tend to the rate
            found[key] *= (found["rate_hz"] / over_wirings)[:, None]
    elif wired:
        doubts.append("The single neurons' rates in this wiring do not settle, so these are means over all wirings.")
    return _Solved(found, loop.stability, drift < _MOST_DRIFT, drift, doubts, rate_hz)
