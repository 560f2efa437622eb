"""Model -> predicted spike statistics and confidence, with the status that says how far to trust them."""

import warnings
from dataclasses import dataclass

import numpy as np

from ..sim import checks
from ..sim.checks import Floats
from ..sim.errors import InputError
from ..sim.model import Model
from . import assumptions, classic, response, stability
from .confidence import choice_probabilities
from .fixed_point import Solution, relax
from .threads import blas_threads_for

THEORIES = ("response", "classic", "variance")


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """What a theory says of a model. The readout's fields are None if the model has no readout."""

    model: Model
    theory: str
    recurrent_noise: str | None
    converged: bool
    residual: float
    stable: bool
    spectral_radius: float
    """Of K = diag(gain) W."""
    warnings: tuple[str, ...]
    """The assumptions that the model strains, and other fixed points."""
    rate_hz: Floats
    count_covariance: Floats
    readout_mean: Floats | None
    readout_covariance: Floats | None
    choice_probability: Floats | None

    @property
    def status(self) -> str:
        """`ok`, `unstable` or `unconverged`."""
        return "unconverged" if not self.converged else "ok" if self.stable else "unstable"

    @property
    def choice(self) -> int | None:
        """The readout row that is most likely to win."""
        return None if self.choice_probability is None else int(np.argmax(self.choice_probability))

    @property
    def confidence(self) -> float | None:
        """The probability that `choice` wins in one window."""
        return None if self.choice_probability is None else float(np.max(self.choice_probability))


def predict(
    model: Model, theory: str = "response", *, recurrent_noise: str | None = None, start_rate_hz: float = 0.0
) -> Prediction:
    """Predict rates, count covariances and choice probabilities.

    `recurrent_noise` is the `response` theory's rule for the recurrent input's fluctuations: `spectrum` (the
    default), `rate`, `variance` or `none`. Of several fixed points, the one reached from `start_rate_hz` is
    given. An unstable or unconverged result also raises a Python warning.
    """
    prediction = predict_quietly(model, theory, recurrent_noise, start_rate_hz)
    if prediction.status != "ok":
        warnings.warn(prediction.warnings[0], stacklevel=2)
    return prediction


def predict_quietly(
    model: Model, theory: str, recurrent_noise: str | None = None, start_rate_hz: float = 0.0
) -> Prediction:
    """`predict`, for callers that show the status themselves."""
    checks.require_known("theory", theory, THEORIES)
    with blas_threads_for(model.n_neurons):
        return _predict(model, theory, recurrent_noise, start_rate_hz)


def _predict(model: Model, theory: str, recurrent_noise: str | None, start_rate_hz: float) -> Prediction:
    start = model.each(checks.non_negative("start_rate_hz", start_rate_hz) / 1000)
    if theory == "response":
        recurrent_noise = recurrent_noise or response.RULES[0]
        checks.require_known("recurrent_noise", recurrent_noise, response.RULES)
        solution = response.solve(model, recurrent_noise, start)
    elif recurrent_noise is not None:
        raise InputError(f"recurrent_noise is an option of the response theory, not of {theory}")
    else:
        solution = (classic.solve_classic if theory == "classic" else classic.solve_variance)(model, start)

    rate = solution.point.slopes.rate
    radius = stability.spectral_radius(solution.point.slopes.gain[:, None] * solution.feedback.weights)
    mean = covariance = probability = None
    if model.readout is not None:
        mean = model.readout.weights @ rate * model.window_ms
        covariance = model.readout.weights @ solution.count_covariance @ model.readout.weights.T
        probability = choice_probabilities(mean, covariance)
    return Prediction(
        model=model,
        theory=theory,
        recurrent_noise=recurrent_noise,
        converged=solution.converged,
        residual=solution.residual,
        stable=solution.stable,
        spectral_radius=radius,
        warnings=(
            *_status_notes(model, theory, solution, start_rate_hz),
            *solution.warnings,
            *assumptions.strained(model, theory, solution, radius),
        ),
        rate_hz=1000 * rate,
        count_covariance=solution.count_covariance,
        readout_mean=mean,
        readout_covariance=covariance,
        choice_probability=probability,
    )


def _status_notes(model: Model, theory: str, solution: Solution, start_rate_hz: float) -> list[str]:
    if not solution.converged:
        return [
            f"The {theory} theory did not converge (residual {solution.residual:.1e}): its numbers are no solution."
        ]
    notes = [] if solution.stable else ["The fixed point is unstable: the network will leave it, or oscillate."]
    feedback, found = solution.feedback, solution.point.slopes.rate
    if not feedback.weights.any():
        return notes
    highest = 1 / np.maximum(model.each(model.neuron.t_ref_ms), 1.0)
    for start in (highest, 0 * highest) if start_rate_hz else (highest,):
        other = relax(feedback, feedback.state_at(start))
        differs = abs(other.slopes.rate - found).max() > 1e-3 * found.max() + 1e-9
        if other.converged and differs and stability.relaxes(feedback.jacobian(other.slopes)):
            notes.append(
                f"There is another stable fixed point, with a mean rate near {1000 * other.slopes.rate.mean():.4g} Hz. "
                f"This one, at {1000 * found.mean():.4g} Hz, is reached from a start at {start_rate_hz:g} Hz."
            )
    return notes
