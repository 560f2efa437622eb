"""One point of a sweep over a model: its statistics as single numbers, named "source/measure"."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...mnn.prediction import predict_quietly
from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.model_file import model_from
from ...sim.model import Model
from ..compare.catalogue import POPULATION_STATISTICS, STATISTICS
from ..compare.comparison import Judged
from ..compare.measurement import Measurement, measurement_of
from ..compare.populations import has_populations
from ..compare.sampling import Sampler
from ..compare.sequential import run_until_decided
from ..compare.tolerances import Tolerances
from ..progress import Progress
from ..statistics.estimators import standard_error
from .documents import without_digests
from .result import error_column, population_column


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
    predictions = _predict(model, theories, recurrent_noise)
    found = {name: _statistics(one) | _status(one) | _warnings(one) for name, one in predictions.items()}
    if simulation is not None:
        sampler, limits = _sampler(model, seed, simulation), Tolerances(**tolerances or {})
        decision = run_until_decided(model, sampler, predictions, limits, Progress(False))
        found = {name: one | _errors(decision.judged[name]) for name, one in found.items()}
        interim, measured = decision.interim, measurement_of(model, decision.interim)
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


def _predict(model: Model, theories: Sequence[str], recurrent_noise: str | None) -> dict[str, Prediction]:
    return {name: predict_quietly(model, name, recurrent_noise if name == "response" else None) for name in theories}


def _sampler(model: Model, seed: int, simulation: dict[str, Any]) -> Sampler:
    model.statistics_shape()  # refuses what is too large
    return Sampler(model, seed=seed, workers=1, **simulation)


def _last_read(model: Model, values: ArrayLike) -> Floats:
    """With the conditions on a first axis. A model without a protocol has one."""
    return np.asarray(values)[None] if model.protocol is None else np.asarray(values)[:, -1]


def _status(prediction: Prediction) -> dict[str, Any]:
    return {
        "spectral_radius": prediction.spectral_radius,
        "status": prediction.status,
        "trusted": float(prediction.trusted),
        "doubts": " ".join(prediction.doubts),
    }


def _warnings(result: Prediction | Measurement) -> dict[str, str]:
    return {"warnings": " ".join(result.warnings)}


def _statistics(result: Prediction | Measurement) -> dict[str, Any]:
    """Means over all neurons, or the measured pairs. With a protocol: at the last read, and over conditions."""
    model = result.model
    found: dict[str, Any] = {}
    for statistic in STATISTICS:
        if isinstance(result, Prediction):
            values, se = statistic.predicted(result), None
        else:
            values, se = result.estimates.get(statistic.name), result.estimates.get(f"{statistic.name}_se")
        if statistic.summary is not None and values is not None:
            se = np.zeros_like(values) if se is None else se
            found |= statistic.summary(statistic.name, _last_read(model, values), _last_read(model, se))
    if has_populations(model):
        for population, own in result.populations.items():
            for statistic in POPULATION_STATISTICS:
                if (values := own[statistic.name]) is not None:
                    found[population_column(population, statistic.name)] = _last_read(model, values).mean()
    return found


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
    **_: Any,
) -> dict[str, float]:
    """The seconds that `point` takes, if the first analysis decides and if none does. Only a little is simulated."""
    for _turn in range(2):  # the first may compile kernels
        start = time.perf_counter()
        _predict(model := _model(document), theories, recurrent_noise)
        seconds = time.perf_counter() - start
    if simulation is None:
        return {"least_s": seconds, "most_s": seconds}
    least, most = _sampler(model, 0, simulation).cost_s()
    return {"least_s": seconds + least, "most_s": seconds + most}
