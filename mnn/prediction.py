"""Model -> predicted spike statistics and confidence, with the status that says how far to trust them."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Model, require_model
from ..sim.model.stimuli import under_stimuli
from .choice import POPULATION_THEORIES, advice_after_response, chosen_theory
from .numerics.threads import blas_threads_for
from .results.populations import PopulationPrediction
from .results.prediction import PartialPrediction, Prediction
from .results.trust import assessed
from .stationary.solution import Request
from .stationary.solver import predict_stationary

PARTS = ("rates", "readout")

_Part = Literal["rates", "readout"]
_Stimuli = Mapping[str, ArrayLike]


@overload
def predict(model: Model, theory: Literal["mean-field", "replay"], **how: Any) -> PopulationPrediction: ...
@overload
def predict(
    model: Model, theory: str | None = ..., *, only: None = None, stimuli: None = None, **how: Any
) -> Prediction: ...
@overload
def predict(
    model: Model, theory: str | None = ..., *, only: _Part, stimuli: None = None, **how: Any
) -> PartialPrediction: ...
@overload
def predict(
    model: Model, theory: str | None = ..., *, only: None = None, stimuli: _Stimuli, **how: Any
) -> list[Prediction]: ...
@overload
def predict(
    model: Model, theory: str | None = ..., *, only: _Part, stimuli: _Stimuli, **how: Any
) -> list[PartialPrediction]: ...
def predict(  # type: ignore[misc]
    model: Model,
    theory: str | None = None,
    *,
    recurrent_noise: str | None = None,
    start_rate_hz: float | None = None,
    seed: int = 0,
    exact: bool = False,
    only: _Part | None = None,
    stimuli: _Stimuli | None = None,
) -> Any:
    """Predict rates, count covariances, and the readout's choice probabilities or angle.

    The result's `trusted` says whether to rely on it, and its `doubts` say why not. An unstable or unconverged result
    also raises a Python warning. The options after `theory` are for a model without a protocol.

    Args:
        model: The network.
        theory: `response`, `classic` or `variance`, for single neurons; or `mean-field` or `replay`, for populations.
            By default it is `response`, unless the model calls for `replay`.
        recurrent_noise: The rule of `response` for the recurrent input's fluctuations: `spectrum` (the default),
            `rate`, `variance` or `none`.
        start_rate_hz: Of several fixed points, the one reached from this rate is given. By default it is the model's.
        seed: Of `replay`.
        exact: Whether `response` inverts at every frequency. Otherwise a network of 100 neurons or more takes the fast
            method, and `numerical_error` estimates the difference.
        only: `rates` or `readout`. The rest is then not calculated.
        stimuli: For `input.mean`, `input.std` or `sources.NAME.rate_hz`, a number or a row for each stimulus.

    Returns:
        A `Prediction`; with `only` a `PartialPrediction`, and under a population theory a `PopulationPrediction`. With
        `stimuli` it is a list.

    Examples:
        >>> from spikemoments.sim import Input, Synapses
        >>> pair = Model(synapses=Synapses(weights=[[0, 0], [2, 0]]), input=Input(mean=1.0, std=2.0))
        >>> [one.rate_hz[0].round(1).item() for one in predict(pair, only="rates", stimuli={"input.mean": [0.5, 1.5]})]
        [7.4, 40.7]
    """
    predictions = predict_each(model, Request(theory or "", recurrent_noise, start_rate_hz, exact, only, seed), stimuli)
    for k, prediction in enumerate(predictions):
        if prediction.status != "ok":
            warnings.warn(f"{'' if stimuli is None else f'Stimulus {k}: '}{prediction.doubts[0]}", stacklevel=2)
    return predictions[0] if stimuli is None else predictions


def predict_quietly(
    model: Model,
    theory: str,
    recurrent_noise: str | None = None,
    start_rate_hz: float | None = None,
    exact: bool = False,
) -> Prediction:
    """`predict` by a theory of single neurons, for callers that show the status themselves."""
    return predict_each(model, Request(theory, recurrent_noise, start_rate_hz, exact))[0]


def predict_each(model: Model, request: Request, stimuli: _Stimuli | None = None) -> list[Any]:
    """The same with all options: a prediction for each stimulus, or the model's own."""
    require_model(model)
    theory, why = chosen_theory(model, request.theory or None)
    start_rate_hz = model.start_rate_hz if request.start_rate_hz is None else request.start_rate_hz
    request = request._replace(theory=theory, start_rate_hz=checks.non_negative("start_rate_hz", start_rate_hz))
    _check(model, request, stimuli is not None)
    if theory in POPULATION_THEORIES:
        from .populations.solver import predict_populations  # slow to import

        seed = checks.whole_number("seed", request.seed, 0)
        return [_with_note(predict_populations(model, theory, start_rate_hz, seed, request.wired), why)]
    predictions = _of_single_neurons(model, request, stimuli)
    advice = advice_after_response(model) if not all(one.trusted for one in predictions) else None
    return [_with_note(one, None if one.trusted else advice) for one in predictions]


def _with_note(prediction: Any, note: str | None) -> Any:
    return prediction if note is None else replace(prediction, warnings=(*prediction.warnings, note))


def _of_single_neurons(model: Model, request: Request, stimuli: _Stimuli | None) -> list[Any]:
    kind = PartialPrediction if request.only else Prediction
    models = [model] if stimuli is None else under_stimuli(model, stimuli)
    with blas_threads_for(model.n_neurons):
        if model.protocol is not None:
            from .dynamics.time_course import predict_in_time  # slow to import

            model.statistics_shape()  # refuses what is too large
            results = iter([predict_in_time(model.circuit, request.theory)])
        else:
            results = predict_stationary([one.circuit for one in models], request)
        return [
            assessed(kind(model=one, theory=request.theory, warnings=(), **fields), findings)
            for one, (fields, findings) in zip(models, results, strict=True)
        ]


def _check(model: Model, request: Request, has_stimuli: bool) -> None:
    if request.theory in POPULATION_THEORIES and (request.only or request.exact or has_stimuli):
        raise InputError(f"only, exact and stimuli are for the theories of single neurons, not for {request.theory}")
    if request.rule is not None and request.theory != "response":
        raise InputError(f"recurrent_noise is an option of the response theory, not of {request.theory}")
    if request.only is not None:
        checks.require_known("only", request.only, PARTS)
    if request.only == "readout" and model.readout is None:
        raise InputError("only the readout is asked for, but the model has none")
    if model.protocol is not None and (request.rule is not None or request.start_rate_hz):
        raise InputError("recurrent_noise and start_rate_hz choose a fixed point, so they do not apply to a protocol")
    if model.protocol is not None and (request.only or has_stimuli):
        raise InputError("only and stimuli do not apply to a protocol, whose conditions are its cues")
