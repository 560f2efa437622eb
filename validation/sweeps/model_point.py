"""One point of a sweep over a model: its statistics as single numbers, named "source/measure"."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...mnn import PopulationPrediction, Prediction
from ...mnn.prediction import predict_quietly
from ...mnn.registry import THEORIES, options_of
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io.model_file import model_from
from ...sim.model import Model
from ...sim.statistics import POPULATION_STATISTICS
from ..compare.comparison import Judged
from ..compare.measurement import Measurement
from ..compare.populations import has_populations
from ..compare.sampling import Sampler
from ..compare.sequential import run_until_decided
from ..compare.tolerances import Tolerances
from ..progress import Progress
from ..statistics.estimators import standard_error
from .documents import without_digests
from .result import STABILITY_COLUMNS, error_column, population_column
from .summaries import SUMMARIES, decisions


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
) -> dict[str, Prediction]:
    """`recurrent_noise` goes to the theories that have that option."""
    rules = {name: recurrent_noise for name in theories if "recurrent_noise" in options_of(THEORIES[name])}
    return {
        name: predict_quietly(model, name, own_wiring=wired, seed=seed, recurrent_noise=rules.get(name))
        for name in theories
    }


def _sampler(model: Model, theories: Sequence[str], seed: int, simulation: dict[str, Any]) -> Sampler:
    model.require_measurable()
    if any(THEORIES[name]().is_of_populations(model) for name in theories) or (has_populations(model) and not theories):
        return Sampler(model, seed=seed, workers=1, aim="activity", **simulation)
    return Sampler(model, seed=seed, workers=1, aim="moments" if has_populations(model) else "counts", **simulation)


def _last_read(model: Model, values: ArrayLike) -> Floats:
    """The values at the last read, with the conditions on a first axis. A model without a protocol has one."""
    return np.asarray(values)[None] if model.protocol is None else np.asarray(values)[:, -1]


def _status(prediction: Prediction) -> dict[str, Any]:
    if not isinstance(prediction, PopulationPrediction):
        stability = {"spectral_radius": prediction.spectral_radius}
    else:
        values = float(prediction.stable), prediction.stability_margin, prediction.oscillation_hz or np.nan
        stability = dict(zip(STABILITY_COLUMNS, values, strict=True)) if prediction.converged else {}
    return stability | {
        "status": prediction.status,
        "trusted": float(prediction.trusted),
        "doubted": ", ".join(_doubted_columns(prediction)),
        "doubts": " ".join(prediction.doubts),
    }


def _doubted_columns(prediction: Prediction) -> list[str]:
    """A mean over all neurons is doubted if the statistic is in any population."""
    of_populations = [(name, key) for name, own in prediction.populations.items() for key in own["doubted"]]
    names = {*prediction.doubted, *("count_variance" if key == "fano_factor" else key for _, key in of_populations)}
    columns = [population_column(*one) for one in of_populations]
    columns += [*names, *(column for name in names for column in _columns_of(prediction, name))]
    return [column for column in _statistics(prediction) if column in columns]


def _columns_of(result: Prediction | Measurement, name: str) -> dict[str, float]:
    """Those that stand for one statistic. There are none if the result lacks it."""
    if name == "decision" and result.decision is not None:
        return decisions(result.decision)
    if name not in SUMMARIES or isinstance(result, PopulationPrediction) or (values := getattr(result, name)) is None:
        return {}
    se = result.errors.get(f"{name}_se", np.zeros_like(values))
    return SUMMARIES[name](name, _last_read(result.model, values), _last_read(result.model, se))


def _statistics(result: Prediction | Measurement) -> dict[str, Any]:
    """Means over all neurons, or the measured pairs. With a protocol: at the last read, and over conditions."""
    model, found = result.model, dict[str, Any]()
    if isinstance(result, PopulationPrediction):
        found["rate_hz"] = result.mean_rate_hz
    for name in (*SUMMARIES, "decision"):
        found |= _columns_of(result, name)
    if has_populations(model) or isinstance(result, PopulationPrediction):
        found |= {
            population_column(population, statistic.name): _last_read(model, values).mean()
            for population, own in result.populations.items()
            for statistic in POPULATION_STATISTICS
            if (values := own.get(statistic.name)) is not None
        }
    return found | {"warnings": " ".join(result.warnings)}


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
    least, most = _sampler(model, theories, 0, simulation).cost_s()
    return {"least_s": seconds + least, "most_s": seconds + most}
