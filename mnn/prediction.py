"""Predicts the spike statistics and the confidence of a model, and says how far to trust them."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from ..sim import checks
from ..sim.errors import InputError, PredictionWarning
from ..sim.model import Model, require_model
from ..sim.model.stimuli import under_stimuli
from .registry import THEORIES, theory_for
from .results.prediction import Prediction
from .theory import Outputs, Theory

Stimuli = Mapping[str, ArrayLike]


@overload
def predict(model: Model, theory: str | Theory | None = None, *, stimuli: None = None, **how: Any) -> Prediction: ...
@overload
def predict(model: Model, theory: str | Theory | None = None, *, stimuli: Stimuli, **how: Any) -> list[Prediction]: ...
def predict(  # type: ignore[misc]
    model: Model,
    theory: str | Theory | None = None,
    *,
    recurrent_noise: str | None = None,
    start_rate_hz: float | None = None,
    seed: int | None = None,
    exact: bool = False,
    only: Literal["rates", "readout"] | None = None,
    stimuli: Stimuli | None = None,
) -> Prediction | list[Prediction]:
    """Predict rates, count covariances, and the readout's choice probabilities or angle.

    The result's `trusted` says whether to rely on it, and its `doubts` say why not. An unstable or unconverged result
    also raises a Python warning. The options after `theory` are for a model without a protocol.

    Args:
        model: The network.
        theory: `response`, `classic` or `variance`, for single neurons; `mean-field` or `replay`, for populations;
            `density`, for populations of identical neurons in time; or a `Theory` object. The default is `response`,
            unless `density` or `replay` suits the model and the call better.
        recurrent_noise: How `response` treats the fluctuations of the recurrent input: `spectrum` (the default),
            `rate`, `variance` or `none`.
        start_rate_hz: The rate from which the fixed point is sought, which matters if there are several. The default
            is the model's start rate.
        seed: The seed of a theory that samples, as `replay` does. By default it is 0.
        exact: Whether `response` inverts its matrix at every frequency. Otherwise a network of 100 neurons or more
            takes the fast method, and `numerical_error` estimates the difference.
        only: `rates` or `readout`, to calculate only that part of the prediction.
        stimuli: Maps `input.mean`, `input.std` or `sources.NAME.rate_hz` to its values, with one number or one row of
            numbers for each stimulus.

    Returns:
        A `Prediction`, or with `stimuli` a list of them.

    Examples:
        >>> from spikemoments.sim import Input, Synapses
        >>> pair = Model(synapses=Synapses(weights=[[0, 0], [2, 0]]), input=Input(mean=1.0, std=2.0))
        >>> [one.rate_hz[0].round(1).item() for one in predict(pair, only="rates", stimuli={"input.mean": [0.5, 1.5]})]
        [7.4, 40.7]
    """
    require_model(model)
    options = {"recurrent_noise": recurrent_noise, "start_rate_hz": start_rate_hz, "seed": seed, "exact": exact}
    chosen = theory_for(model, theory, needs_neurons=only is not None or stimuli is not None, **options)
    _require_possible(model, chosen, only, stimuli)
    models = [model] if stimuli is None else under_stimuli(model, stimuli)
    predictions = [_advised(one, chosen, theory is None) for one in chosen.solve_each(models, Outputs(only))]
    for k, prediction in enumerate(predictions):
        if prediction.status != "ok":
            cause = next(iter(prediction.doubts), f"The solution is {prediction.status}.")
            warnings.warn(f"{'' if stimuli is None else f'Stimulus {k}: '}{cause}", PredictionWarning, stacklevel=2)
    return predictions[0] if stimuli is None else predictions


def predict_quietly(
    model: Model, theory: str | Theory | None = None, *, own_wiring: bool = False, **options: Any
) -> Prediction:
    """Predict as `predict` does, but raise no Python warning, for callers that show the status themselves.

    `options` are those of the theory, and `own_wiring` is explained in `Outputs`.
    """
    chosen = theory_for(model, theory, **options)
    return _advised(chosen.solve(model, Outputs(own_wiring=own_wiring)), chosen, theory is None)


def _advised(prediction: Prediction, theory: Theory, is_default: bool) -> Prediction:
    """Return the prediction with notes on why its theory was chosen, and on other theories that may do better."""
    model, notes = prediction.model, list[str]()
    if is_default and (reason := theory.reason_to_prefer(model)):
        notes.append(f"The theory is {theory.name}, which suits this model: {reason}.")
    if not prediction.trusted and not theory.is_of_populations(model):
        notes += filter(None, (kind().offer(model) for kind in THEORIES.values() if kind is not type(theory)))
    return replace(prediction, warnings=(*prediction.warnings, *notes)) if notes else prediction


def _require_possible(model: Model, theory: Theory, only: str | None, stimuli: Stimuli | None) -> None:
    if only is not None:
        checks.require_known("only", only, ("rates", "readout"))
    if only == "readout" and model.readout is None:
        raise InputError("only the readout is asked for, but the model has none")
    if theory.is_of_populations(model) and (only or stimuli is not None):
        raise InputError(f"`only` and `stimuli` are for the theories of single neurons, not for {theory.name}")
    if model.protocol is not None and (only or stimuli is not None):
        raise InputError("`only` and `stimuli` do not apply to a protocol; give the stimuli as its cues")
