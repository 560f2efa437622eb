"""The doubts of the `response` theory about a fixed point. docs/methods/doubts.md gives the reason for each limit."""

from collections.abc import Iterator

import numpy as np

from ...sim.model import Circuit
from ..neurons.spectra import LOWEST_CV
from ..numerics import matrices
from ..results.doubts import COVARIANCES, READOUT, Doubt
from ..results.prediction import Prediction
from ..single_neurons.assumptions import FIRING
from ..single_neurons.operating import OperatingPoints
from ..single_neurons.solution import Solution

AMPLIFIED_CORRECTION = 0.045
"""If the last correction moves the rates by more than this share, an excitatory loop is doubted sooner."""
MOST_EXCITATION = 0.85
"""The loop gain up to which the theory is trusted, if the correction is below `AMPLIFIED_CORRECTION`."""
MUCH_WEIGHTED_NOISE = 0.75
"""A failure on the validity map raises a doubt only above this weighted share of the network's own noise.

That noise is what makes the theory fail there.
"""
_MOST_CORRECTION = 0.45
_MOST_WEIGHTED_NOISE = 1.25
_MOST_OWN_NOISE, _MOST_NOISE_EFFECT = 0.55, 0.6
_LOCKING_FEEDBACK, _LOCKING_CV = 0.3, 0.4
_SECOND_ORDER = 0.15
"""The theory misses at most this share of the effect of the network's noise on the rates."""
_MOST_CHOICE_ERROR = 0.03


def of_regular_neurons(circuit: Circuit, solution: Solution) -> Iterator[Doubt]:
    rate, variance = solution.point.slopes.rate, solution.point.slopes.variance
    regular = (rate > FIRING) & (variance < LOWEST_CV**2 * rate)
    if regular.any() and (n := np.count_nonzero(regular & matrices.linked(solution.feedback.weights))):
        text = (
            f"{n} connected neuron(s) fire very regularly (CV below {LOWEST_CV}). "
            "They may lock to each other, and their covariances are approximate."
        )
        yield Doubt("regular_connected", text, limit=LOWEST_CV, statistics=COVARIANCES)
    elif (circuit.correlation.largest or circuit.sources) and (n := np.count_nonzero(regular)):
        text = f"{n} neuron(s) with a CV below {LOWEST_CV} share input noise, so their correlations are approximate."
        yield Doubt("regular_shared_noise", text, limit=LOWEST_CV, statistics=COVARIANCES)


def has_too_much_own_noise(points: OperatingPoints) -> bool:
    share, effect = points.typical(points.own_noise_share)[0], points.relative(points.noise_effect)
    return bool(
        points.weighted_noise_share > _MOST_WEIGHTED_NOISE or share > _MOST_OWN_NOISE or effect > _MOST_NOISE_EFFECT
    )


def of_first_order(prediction: Prediction, points: OperatingPoints, correction: float) -> Iterator[Doubt]:
    if has_too_much_own_noise(points):
        yield points.own_noise_doubt(_MOST_WEIGHTED_NOISE)
    if correction > _MOST_CORRECTION:
        text = f"The theory's last correction moves the rates by {correction:.0%}, so the next may be large too."
        yield Doubt("large_correction", text, correction, _MOST_CORRECTION)
    is_regular = points.typical(points.cv_squared)[0] < _LOCKING_CV**2
    if is_regular and correction > AMPLIFIED_CORRECTION and points.feedback[0] > _LOCKING_FEEDBACK:
        text = "Regular neurons excite each other, and may fire in step more than a linear theory allows."
        yield Doubt("locking", text, points.feedback[0], _LOCKING_FEEDBACK)
    if (error := _choice_error(prediction, points)) > _MOST_CHOICE_ERROR:
        text = f"The choice is so sensitive to the rates that its probability may be {error:.2f} off."
        yield Doubt("sensitive_choice", text, error, _MOST_CHOICE_ERROR, READOUT)


def _choice_error(prediction: Prediction, points: OperatingPoints) -> float:
    """How far the rates' likely error moves the race between the two likeliest rows."""
    readout, mean, covariance = points.circuit.readout, prediction.readout_mean, prediction.readout_covariance
    if readout is None or prediction.choice is None or mean is None or covariance is None:
        return 0.0
    contrast = np.zeros(len(mean))
    contrast[np.argsort(mean)[-2:]] = -1, 1
    if (variance := contrast @ covariance @ contrast) <= 0:
        return 0.0
    from scipy.special import ndtr  # slow to import

    shift = _SECOND_ORDER * points.circuit.window_ms * abs(contrast @ readout.weights @ points.noise_effect[0])
    lead, sd = contrast @ mean, np.sqrt(variance)
    return float(ndtr(lead / sd) - ndtr((lead - shift) / sd))
