"""One point of a sweep over a model: its statistics as single numbers, named "source/measure"."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...mnn import PopulationPrediction, Prediction
from ...mnn.prediction import predict_quietly
from ...mnn.registry import THEORIES, options_of
from ...sim.errors import InputError
from ...sim.io.model_file import model_from
from ...sim.model import Model
from ..compare.comparison import Judged
from ..compare.measurement import Measurement
from ..compare.populations import has_populations
from ..compare.sampling import Sampler
from ..compare.sequential import run_until_decided
from ..compare.tolerances import Tolerances
from ..progress import Progress
from ..statistics.estimators import standard_error
from .documents import without_digests
from .measures import doubted_measures, last_read, measures_of
from .result import STABILITY_COLUMNS, error_column


def point(
    *,
    document: dict[str, Any],
    theories: Sequence[str],
    recurrent_noise: str | None = None,
    simulation: dict[str, float] | None = None,
    tolerances: dict[str, float] | None = None,
    seed: int = 0,
    only_if_doubted: bool = False,
) -> dict[str, Any]:
    """Predict one point with each theory and, if `simulation` is given, simulate it and check the predictions.

    Return the measures under keys "source/measure", where the source is a theory's name or "simulation". With
    `only_if_doubted`, the point is not simulated if every theory is trusted.
    """
    model = _model(document)
    predictions = _predict(model, theories, recurrent_noise, seed, wired=simulation is not None)
    if only_if_doubted and all(one.trusted for one in predictions.values()):
        simulation = None
    found = {name: _statistics(one) | _status(one) for name, one in predictions.items()}
    if simulation is not None:
        # Theories of single neurons say how long to simulate. Without any, the first population theory does.
        leading = [name for name in theories if not THEORIES[name]().is_of_populations(model)] or theories[:1]
        sampler, limits = _sampler(model, theories, seed, simulation), Tolerances(**tolerances or {})
        decision = run_until_decided(
            model, sampler, {name: predictions[name] for name in leading}, limits, Progress(False)
        )
        interim, comparison = decision.interim, decision.comparisons[model.window_ms]
        for name, one in predictions.items():
            found[name] |= _errors(decision.judged.get(name) or Judged(one, comparison.checks(one)))
        rates = np.reshape(
            [one.rates_by_group.mean(axis=1) for one in interim.samples], (*model.statistics_shape(), -1)
        )
        found["simulation"] = _statistics(comparison.evidence.measured)
        found["simulation"] |= {
            "rate_hz_se": standard_error(last_read(model, rates).mean(axis=0)),
            "duration_s": interim.run.duration_s,
        }
    return {f"{source}/{name}": value for source, values in found.items() for name, value in values.items()}


def _model(document: dict[str, Any]) -> Model:
    try:
        return model_from(document, Path())
    except InputError as error:
        raise InputError(without_digests(str(error))) from None


def _predict(
    model: Model, theories: Sequence[str], recurrent_noise: str | None, seed: int = 0, wired: bool = False
) -> dict[str, Prediction]:
    """Return each theory's prediction by name. `recurrent_noise` goes only to the theories that have that option."""
    rules = {name: recurrent_noise for name in theories if "recurrent_noise" in options_of(THEORIES[name])}
    return {
        name: predict_quietly(model, name, own_wiring=wired, seed=seed, recurrent_noise=rules.get(name))
        for name in theories
    }


def _sampler(model: Model, theories: Sequence[str], seed: int, simulation: dict[str, Any]) -> Sampler:
    model.require_measurable()
    if any(THEORIES[name]().is_of_populations(model) for name in theories) or (has_populations(model) and not theories):
        return Sampler(model, seed=seed, workers=1, aim="activity", **simulation)
    return Sampler(
        model, seed=seed, workers=1, aim="moments" if has_populations(model) else "counts", sliding=True, **simulation
    )


def _statistics(result: Prediction | Measurement) -> dict[str, Any]:
    return {**measures_of(result), "warnings": " ".join(result.warnings)}


def _status(prediction: Prediction) -> dict[str, Any]:
    if not isinstance(prediction, PopulationPrediction):
        stability = {"spectral_radius": prediction.spectral_radius}
    else:
        values = float(prediction.stable), prediction.stability_margin, prediction.oscillation_hz or np.nan
        stability = dict(zip(STABILITY_COLUMNS, values, strict=True)) if prediction.converged else {}
    return stability | {
        "status": prediction.status,
        "trusted": float(prediction.trusted),
        "doubted": ", ".join(doubted_measures(prediction)),
        "doubts": " ".join(prediction.doubts),
    }


def _errors(judged: Judged) -> dict[str, Any]:
    found: dict[str, Any] = {"verdict": judged.verdict}
    for name, check in judged.checks.items():
        key = error_column(name, check.measure)
        found |= {key: check.value, f"{key}_low": check.interval[0], f"{key}_high": check.interval[1]}
    return found


def cost(
    *,
    document: dict[str, Any],
    theories: Sequence[str],
    recurrent_noise: str | None = None,
    simulation: dict[str, float] | None = None,
    only_if_doubted: bool = False,
    **_: Any,
) -> dict[str, float]:
    """Estimate the least and the most seconds that `point` takes, by simulating only a short piece.

    The least applies if the first interim analysis reaches a verdict, and the most if none does.
    """
    for _turn in range(2):  # the first may compile kernels
        start = time.perf_counter()
        _predict(model := _model(document), theories, recurrent_noise)
        seconds = time.perf_counter() - start
    if simulation is None:
        return {"least_s": seconds, "most_s": seconds}
    least, most = _sampler(model, theories, 0, simulation).cost_s()
    return {"least_s": seconds + least * (not only_if_doubted), "most_s": seconds + most}
