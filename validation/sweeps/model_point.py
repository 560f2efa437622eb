"""One point of a sweep over a model: its statistics as single numbers, named "source/measure"."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...mnn.prediction import predict_quietly
from ...mnn.results.prediction import Prediction
from ...sim.errors import InputError
from ...sim.fast.simulator import Simulator
from ...sim.io.model_file import model_from
from ...sim.model import Model
from ..comparison import Comparison
from ..estimators import correlation_of, standard_error
from ..measurement import Measurement, measure
from ..progress import Progress
from ..sampling import Sampler
from ..validator import RISK
from ..verdicts import FAIL, INCONCLUSIVE, Check, Tolerances, overall
from .documents import without_digests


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
    found = {
        name: _statistics(one) | {"spectral_radius": one.spectral_radius, "status": one.status, **_warnings(one)}
        for name, one in predictions.items()
    }
    if simulation is not None:
        sampler = _sampler(model, seed, simulation)
        for look in sampler.run(Progress(False)):  # all theories meet the same spikes, until each is decided
            risk, limits = RISK / len(sampler.looks), Tolerances(**tolerances or {})
            if predictions:
                comparison = Comparison(model, look.samples, look.run.duration_s, limits, risk)
            judged = {name: _judged(one, comparison.checks(one)) for name, one in predictions.items()}
            undecided = (one["verdict"] == INCONCLUSIVE and predictions[name].converged for name, one in judged.items())
            if look.silent or not any(undecided):
                break
        found = {name: one | judged[name] for name, one in found.items()}
        measured, last = measure(model, look), np.arange(len(look.samples)).reshape(model.statistics_shape())
        rates = np.mean([look.samples[k].rates_by_group.mean(axis=1) for k in _last_read(model, last).ravel()], axis=0)
        found["simulation"] = _statistics(measured) | _warnings(measured)
        found["simulation"] |= {"rate_hz_se": standard_error(rates), "duration_s": look.run.duration_s}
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


def _last_read(model: Model, values: Any) -> Any:
    return values if model.protocol is None else values[:, -1]


def _mean(values: Any) -> float:
    defined = values[np.isfinite(values)]
    return defined.mean() if defined.size else np.nan


def _warnings(result: Prediction | Measurement) -> dict[str, str]:
    return {"warnings": " ".join(result.warnings)}


def _statistics(result: Prediction | Measurement) -> dict[str, Any]:
    """Means over all neurons, or the measured pairs. With a protocol: at the last read, and over conditions."""
    model = result.model
    rate_hz, covariance = _last_read(model, result.rate_hz), _last_read(model, result.count_covariance)
    pairs = (..., *np.triu_indices(covariance.shape[-1], 1))
    correlation = correlation_of(covariance)[pairs]
    noise = _last_read(model, result.correlation_se)[pairs] if isinstance(result, Measurement) else 0.0
    found = {
        "rate_hz": rate_hz.mean(),
        "rate_sd_hz": rate_hz.std(axis=-1).mean(),
        "count_variance": _last_read(model, result.count_variance).mean(),
        "correlation": _mean(correlation),
        "correlation_rms": np.sqrt(np.maximum(_mean(correlation**2 - noise**2), 0)),
    }
    if result.choice_probability is not None:
        chances = np.atleast_2d(_last_read(model, result.choice_probability))
        found["confidence"] = chances.max(axis=1).mean()
        found |= {f"choice_probability_{k}": chance for k, chance in enumerate(chances.mean(axis=0))}
    if result.angle_sd_rad is not None:
        found["angle_sd_rad"] = np.mean(_last_read(model, result.angle_sd_rad))
    return found


def _judged(prediction: Prediction, checks: dict[str, Check]) -> dict[str, Any]:
    verdict = overall(check.verdict for check in checks.values())
    found: dict[str, Any] = {
        "verdict": {"ok": verdict, "unstable": FAIL, "unconverged": INCONCLUSIVE}[prediction.status]
    }
    for name, check in checks.items():
        key = f"{name}_{'explained' if check.measure == 'explained' else 'error'}"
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
    """The seconds that `point` takes, if the first look decides and if none does. Only a little is simulated."""
    for _turn in range(2):  # the first may compile kernels
        start = time.perf_counter()
        _predict(model := _model(document), theories, recurrent_noise)
        seconds = time.perf_counter() - start
    if simulation is None:
        return {"least_s": seconds, "most_s": seconds}
    sampler, protocol = _sampler(model, 0, simulation), model.protocol
    looks, conditions = sampler.looks, protocol.n_conditions if protocol else 1
    trial_ms = sampler.read_ms[-1] + (protocol.settle_ms if protocol else 0.0)
    with Simulator(model.circuit, dt_ms=simulation.get("dt_ms"), workers=1) as simulator:
        simulator.command()
        for pilot_ms in 100.0 * 4 ** np.arange(6):
            start = time.perf_counter()
            list(simulator.run(range(1), pilot_ms))
            if (taken := time.perf_counter() - start) > 0.2:
                break
    each = conditions * taken * (simulator.burn_in_ms + trial_ms) / (simulator.burn_in_ms + pilot_ms)
    return {"least_s": seconds + looks[0] * each, "most_s": seconds + looks[-1] * each}
