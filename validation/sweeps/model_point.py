"""One point of a sweep over a model: its statistics as single numbers, named "source/measure"."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...mnn.choice import POPULATION_THEORIES
from ...mnn.prediction import predict_each
from ...mnn.results.populations import PopulationPrediction
from ...mnn.results.prediction import Assessed, Prediction
from ...mnn.stationary.solution import Request
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.model_file import model_from
from ...sim.model import Model
from ..compare.catalogue import POPULATION_STATISTICS, STATISTICS
from ..compare.comparison import Judged
from ..compare.measurement import Measurement
from ..compare.population_validator import Analysis, analysed, analyses
from ..compare.populations import has_populations
from ..compare.sampling import Sampler
from ..compare.sequential import run_until_decided
from ..compare.tolerances import Tolerances
from ..progress import Progress
from ..statistics.estimators import standard_error
from .documents import without_digests
from .result import STABILITY_COLUMNS, error_column, population_column


def point(
    *,
    document: dict[str, Any],
    theories: Sequence[str],
    recurrent_noise: str | None = None,
    simulation: dict[str, float] | None = None,
    tolerances: dict[str, float] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    model = _model(document)
    predictions = _predict(model, theories, recurrent_noise, seed, wired=simulation is not None)
    found = {name: _statistics(one) | _status(one) | _warnings(one) for name, one in predictions.items()}
    if simulation is not None:
        sampler, limits = _sampler(model, theories, seed, simulation), Tolerances(**tolerances or {})
        interim, measured, judged = _analysis(model, sampler, predictions, limits)
        found = {name: one | _errors(judged[name]) for name, one in found.items()}
        rates = np.reshape(
            [one.rates_by_group.mean(axis=1) for one in interim.samples], (*model.statistics_shape(), -1)
        )
        found["simulation"] = _statistics(measured) | _warnings(measured)
        found["simulation"] |= {
            "rate_hz_se": standard_error(_last_read(model, rates).mean(axis=0)),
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
) -> dict[str, Any]:
    request = Request("", start_rate_hz=None, seed=seed, wired=wired)
    rules = {"response": recurrent_noise}
    return {name: predict_each(model, request._replace(theory=name, rule=rules.get(name)))[0] for name in theories}


def _sampler(model: Model, theories: Sequence[str], seed: int, simulation: dict[str, Any]) -> Sampler:
    model.statistics_shape()  # refuses what is too large
    if set(theories) & set(POPULATION_THEORIES) or (has_populations(model) and not theories):
        return Sampler(model, seed=seed, workers=1, aim="activity", **simulation)
    return Sampler(model, seed=seed, workers=1, aim="moments" if has_populations(model) else "counts", **simulation)


def _analysis(model: Model, sampler: Sampler, predictions: dict[str, Any], limits: Tolerances) -> Analysis:
    """Theories of single neurons say how long to simulate. Without any, the first population theory does."""
    of_neurons = {name: one for name, one in predictions.items() if isinstance(one, Prediction)}
    others = {name: one for name, one in predictions.items() if name not in of_neurons}
    if others and not of_neurons:
        return deque(analyses(model, sampler, others, limits, Progress(False)), maxlen=1).pop()
    decision = run_until_decided(model, sampler, of_neurons, limits, Progress(False))
    analysis = analysed(model, decision.interim, others, limits, sampler.n_analyses)
    return analysis._replace(judged=decision.judged | analysis.judged)


def _last_read(model: Model, values: ArrayLike) -> Floats:
    """With the conditions on a first axis. A model without a protocol has one."""
    return np.asarray(values)[None] if model.protocol is None else np.asarray(values)[:, -1]


def _status(prediction: Prediction | PopulationPrediction) -> dict[str, Any]:
    if isinstance(prediction, Prediction):
        stability = {"spectral_radius": prediction.spectral_radius}
    else:
        values = float(prediction.stable), prediction.stability_margin, prediction.oscillation_hz or np.nan
        stability = dict(zip(STABILITY_COLUMNS, values, strict=True)) if prediction.converged else {}
    return stability | {
        "status": prediction.status,
        "trusted": float(prediction.trusted),
        "doubts": " ".join(prediction.doubts),
    }


def _warnings(result: Assessed | Measurement) -> dict[str, str]:
    return {"warnings": " ".join(result.warnings)}


def _statistics(result: Prediction | PopulationPrediction | Measurement) -> dict[str, Any]:
    """Means over all neurons, or the measured pairs. With a protocol: at the last read, and over conditions."""
    model = result.model
    if isinstance(result, PopulationPrediction):
        sizes = [part.stop - part.start for part in model.population_slices.values()]
        rate_hz = np.average([own["rate_hz"] for own in result.populations.values()], weights=sizes)
        return {"rate_hz": rate_hz} | _by_population(result)
    found: dict[str, Any] = {}
    for statistic in STATISTICS:
        if isinstance(result, Prediction):
            values, se = statistic.predicted(result), None
        else:
            values, se = result.estimates.get(statistic.name), result.estimates.get(f"{statistic.name}_se")
        if statistic.summary is not None and values is not None:
            se = np.zeros_like(values) if se is None else se
            found |= statistic.summary(statistic.name, _last_read(model, values), _last_read(model, se))
    return found | (_by_population(result) if has_populations(model) else {})


def _by_population(result: Prediction | PopulationPrediction | Measurement) -> dict[str, Any]:
    return {
        population_column(population, statistic.name): _last_read(result.model, values).mean()
        for population, own in result.populations.items()
        for statistic in POPULATION_STATISTICS
        if (values := own[statistic.name]) is not None
    }


def _errors(judged: Judged[Assessed]) -> dict[str, Any]:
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
    **_: Any,
) -> dict[str, float]:
    """The seconds that `point` takes, if the first analysis decides and if none does. Only a little is simulated."""
    for _turn in range(2):  # the first may compile kernels
        start = time.perf_counter()
        _predict(model := _model(document), theories, recurrent_noise)
        seconds = time.perf_counter() - start
    if simulation is None:
        return {"least_s": seconds, "most_s": seconds}
    least, most = _sampler(model, theories, 0, simulation).cost_s()
    return {"least_s": seconds + least, "most_s": seconds + most}
