"""Model -> predicted spike statistics and confidence, with the status that says how far to trust them."""

import warnings

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Model, require_model
from .numerics.threads import blas_threads_for
from .results.prediction import Prediction
from .results.trust import assessed
from .stationary.solution import Request
from .stationary.solver import predict_stationary

THEORIES = ("response", "classic", "variance")


def predict(
    model: Model,
    theory: str = "response",
    *,
    recurrent_noise: str | None = None,
    start_rate_hz: float = 0.0,
    exact: bool = False,
) -> Prediction:
    """Predict rates, count covariances, and the readout's choice probabilities or angle.

    `recurrent_noise` is the `response` theory's rule for the recurrent input's fluctuations: `spectrum` (the
    default), `rate`, `variance` or `none`. Of several fixed points, the one reached from `start_rate_hz` is
    given. Neither applies to a protocol. An unstable or unconverged result also raises a Python warning.
    The result's `trusted` says whether to rely on it, and its `doubts` say why not.
    """
    prediction = predict_quietly(model, theory, recurrent_noise, start_rate_hz, exact)
    if prediction.status != "ok":
        warnings.warn(prediction.doubts[0], stacklevel=2)
    return prediction


def predict_quietly(
    model: Model, theory: str, recurrent_noise: str | None = None, start_rate_hz: float = 0.0, exact: bool = False
) -> Prediction:
    """`predict`, for callers that show the status themselves."""
    require_model(model)
    checks.require_known("theory", theory, THEORIES)
    if recurrent_noise is not None and theory != "response":
        raise InputError(f"recurrent_noise is an option of the response theory, not of {theory}")
    if model.protocol is not None and (recurrent_noise is not None or start_rate_hz):
        raise InputError("recurrent_noise and start_rate_hz choose a fixed point, so they do not apply to a protocol")
    with blas_threads_for(model.n_neurons):
        if model.protocol is not None:
            from .dynamics.time_course import predict_in_time  # slow to import

            model.statistics_shape()  # refuses what is too large
            fields, findings = predict_in_time(model.circuit, theory)
        else:
            fields, findings = predict_stationary(model.circuit, Request(theory, recurrent_noise, start_rate_hz, exact))
        return assessed(Prediction(model=model, theory=theory, warnings=(), **fields), findings)
