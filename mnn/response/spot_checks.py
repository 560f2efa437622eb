"""Where a neuron's input is far from white noise, a short replay gives its CV, and shows how far the theory is off."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ..replay.spot_check import Spot, spot_check
from ..results.activity import mean_cv, renewal_cvs
from ..results.doubts import COVARIANCES, LEAST_RATE_HZ, READOUT, TOLERANCES, VARIANCES, Doubt
from ..results.prediction import Prediction

_SHARE_OF_TOLERANCE = 0.6
_FEWEST_SES = 2
"""A difference counts if it exceeds both `_SHARE_OF_TOLERANCE` of the tolerance and this many standard errors."""
_SECOND_LOOK = 4
"""A doubt stands only if a second replay, with this many times the neurons, confirms it."""
_GENERATIONS = 4
"""The trains settle for one generation, and for up to this many more, in proportion to the share of coloured noise."""
_REGULAR_CV = 0.12
"""The count variance of a more regular neuron depends on the replay's time step, and is not compared."""


def spot_checked(prediction: Prediction, colour: Floats) -> tuple[Prediction, list[Doubt]]:
    """Return the prediction with replayed CVs for the populations that have any `colour`, and the replay's doubts."""
    checked, doubts = _checked(prediction, colour, effort=1)
    return _checked(prediction, colour, _SECOND_LOOK) if doubts else (checked, doubts)


def _checked(prediction: Prediction, colour: Floats, effort: int) -> tuple[Prediction, list[Doubt]]:
    model, cvs, doubts = prediction.model, prediction.population_cv.copy(), list[Doubt]()
    spot = spot_check(model, prediction.rate_hz / 1000, 1 + int(_GENERATIONS * colour.max()), effort)
    for k, (name, part) in enumerate(model.population_slices.items()):
        if colour[k]:
            own = Spot._make(one[(part.start <= spot.neurons) & (spot.neurons < part.stop)] for one in spot)
            cvs[k] = _mean_cv(prediction, own, part)
            doubts += _doubts(prediction, own, name, cvs[k])
    return replace(prediction, population_cv=cvs), doubts


def _mean_cv(prediction: Prediction, spot: Spot, part: slice) -> float:
    """Return the population's mean CV from its replayed neurons.

    The result is corrected for how typical those neurons are, which is judged from their predicted Fano factors.
    """
    shares = spot.weights / spot.weights.mean()
    replayed = mean_cv(spot.cv.ravel(), (np.isfinite(spot.cv) * shares[:, None]).ravel())
    guesses, chances = renewal_cvs(prediction.rate_hz / 1000, prediction.count_variance / prediction.model.window_ms)
    of_all = mean_cv(guesses[part], chances[part])
    of_replayed = mean_cv(guesses[spot.neurons], shares * chances[spot.neurons])
    return float(replayed * of_all / of_replayed)


def _doubts(prediction: Prediction, spot: Spot, name: str, cv: float) -> Iterator[Doubt]:
    ensemble, shares = prediction.model.ensemble, spot.weights / spot.weights.sum()
    reached = ensemble.downstream(a for a, unit in enumerate(ensemble.units) if unit.population == name)
    rate_hz, replayed_hz = prediction.rate_hz[spot.neurons], 1000 * spot.rates
    opening = f"The input of {name} is far from white noise, and against a short replay its"
    if error := _error(rate_hz, replayed_hz, shares, LEAST_RATE_HZ, "rate_hz"):
        text = f"{opening} rate is {error:+.0%} off. Try the replay theory."
        yield Doubt("rate_unlike_replay", text, abs(error), _SHARE_OF_TOLERANCE * TOLERANCES["rate_hz"], (), reached)
    elif (replayed := shares @ replayed_hz) > LEAST_RATE_HZ and not cv < _REGULAR_CV:
        variances = prediction.count_variance[spot.neurons] * replayed / (shares @ rate_hz + 1e-300)
        if error := _error(variances, spot.count_variance, shares, 1e-9, "fano_factor"):
            text = f"{opening} count variances are {error:+.0%} off. Try the replay theory."
            limit, statistics = _SHARE_OF_TOLERANCE * TOLERANCES["fano_factor"], VARIANCES + COVARIANCES + READOUT
            yield Doubt("variance_unlike_replay", text, abs(error), limit, statistics, reached)


def _error(predicted: Floats, replayed: Floats, shares: Floats, least: float, statistic: str) -> float:
    """Return the relative error of the predicted mean, or 0 if it is too small or too noisy to count."""
    differences = predicted - replayed
    scale, mean = max(float(shares @ replayed), least), shares @ differences
    se = np.linalg.norm(shares * (differences - mean))
    limit = max(_SHARE_OF_TOLERANCE * TOLERANCES[statistic] * scale, _FEWEST_SES * se)
    return float(mean / scale) if abs(mean) > limit else 0.0
