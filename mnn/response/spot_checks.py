"""Where a neuron's input is far from white noise, a short replay gives its CV, and shows how far the theory is off."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...sim.checks import Floats
from ..replay.spot_check import Spot, spot_check
from ..results.activity import mean_cv
from ..results.doubts import COVARIANCES, LEAST_RATE_HZ, READOUT, TOLERANCES, VARIANCES, Doubt
from ..results.prediction import Prediction

_SHARE_OF_TOLERANCE = 0.6
_FEWEST_SES = 2.5
"""A difference counts if it is more than that share of the tolerance, and than so many of its standard errors."""
_REGULAR_CV = 0.12
"""The count variance of a more regular neuron depends on the replay's time step, and is not compared."""


def spot_checked(prediction: Prediction, is_coloured: np.ndarray) -> tuple[Prediction, list[Doubt]]:
    """The same prediction with the CVs of the populations that are coloured, and the doubts about those."""
    model, cvs, doubts = prediction.model, prediction.population_cv.copy(), list[Doubt]()
    spot = spot_check(model, prediction.rate_hz / 1000)
    for k, (name, part) in enumerate(model.population_slices.items()):
        if is_coloured[k]:
            own = Spot._make(one[(part.start <= spot.neurons) & (spot.neurons < part.stop)] for one in spot)
            cvs[k] = mean_cv(own.cv.ravel(), (np.isfinite(own.cv) * own.weights[:, None] / own.weights.mean()).ravel())
            doubts += _doubts(prediction, own, name, cvs[k])
    return replace(prediction, population_cv=cvs), doubts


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
    """The relative error of the mean, or 0 if it does not count."""
    differences = predicted - replayed
    scale, mean = max(float(shares @ replayed), least), shares @ differences
    se = np.linalg.norm(shares * (differences - mean))
    return (
        float(mean / scale)
        if abs(mean) > max(_SHARE_OF_TOLERANCE * TOLERANCES[statistic] * scale, _FEWEST_SES * se)
        else 0.0
    )
