"""Whether to rely on a prediction: estimates of the theory's own error, and the limits of the evidence for it.

Each limit is where `validate`, at its default tolerances, began to fail on the validity map and on some 650
development models. docs/trust.md says how often the rule is right on others.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...sim.model.plausibility import notes_on_units
from ..inputs.connectivity import Connectivity
from ..numerics import krylov, matrices
from .assumptions import Violation, violated_assumptions
from .operating import OperatingPoints
from .prediction import PartialPrediction, Prediction
from .trust_in_time import doubts_in_time
from .validity import SILENT_HZ, known_failures

_MOST_CORRECTION = 0.45
_MOST_ROUGHNESS, _ROUGH = 1.25, 0.75
"""`response` fails on the map by its own noise, so a failure there counts from the second."""
_MOST_OWN_NOISE, _MOST_NOISE_EFFECT = 0.55, 0.6
_LOCKING_FEEDBACK, _LOCKING_CV = 0.3, 0.4
_MOST_EXCITATION, _STRONG_EXCITATION, _AMPLIFIED_CORRECTION = 0.85, 0.68, 0.045
"""Between the first two, a loop's gain is a doubt if the last correction moves the rates by more than the third."""
_LARGEST_TESTED_RADIUS = 1.4
_STRONGEST_TESTED_CORRELATION = 0.45
_SECOND_ORDER = 0.15
"""What `response` misses of the effect of the network's noise on the rates, at most, as a share of that effect."""
_MISSED_OF_JUMPS = 0.35
"""The same where jumps are taken as plain white noise. Of filtered input, such a rule may miss all."""
_MOST_RATE_ERROR, _MOST_CHOICE_ERROR = 0.025, 0.03
_MOST_OMITTED_CORRELATION, _MOST_OMITTED_FEEDBACK = 0.004, 0.08


_Kind = TypeVar("_Kind", bound=PartialPrediction)


class Findings(NamedTuple):
    """What a solver knows beyond the fields of its prediction."""

    connectivity: Connectivity
    violations: tuple[Violation, ...] = ()
    correction: float = 0.0
    """The RMS change that the last order of the theory made to the rates, over their mean."""
    cues: Any = 0.0
    """`[window, neuron]`: what a protocol adds to the input's mean in each condition and read."""
    commits: bool = False
    """Whether the trials part ways, so that the statistics are those of sampled paths."""
    eigenvalues: Any = None
    """The outer ones of K, where the solver has them."""


def assessed(prediction: _Kind, findings: Findings) -> _Kind:
    """With its doubts, and with those and all other notes as its warnings."""
    circuit, rate = prediction.model.circuit, prediction.rate_hz / 1000
    violations = [
        *findings.violations,
        *violated_assumptions(
            circuit,
            findings.connectivity,
            prediction.theory,
            prediction.recurrent_noise,
            rate.reshape(-1, circuit.n_neurons).mean(axis=0),
            findings.correction,
        ),
    ]
    doubts = [*_status(prediction), *(one.text for one in violations if one.is_doubt)]
    if prediction.status == "ok" and prediction.rate_hz.max() < SILENT_HZ:
        doubts.append(_silence(prediction))
    elif prediction.status == "ok":
        points = OperatingPoints(circuit, findings.connectivity, rate, findings.cues)
        doubts += _estimates(prediction, points, findings)
        if prediction.theory != "response" or points.roughness > _ROUGH:
            doubts += known_failures(prediction, findings.connectivity)
    notes = [*notes_on_units(circuit), *(one.text for one in violations if not one.is_doubt)]
    return replace(prediction, doubts=tuple(doubts), warnings=(*doubts, *notes))


def _status(prediction: PartialPrediction) -> Iterator[str]:
    theory = prediction.theory
    if not prediction.converged:
        yield f"The {theory} theory did not converge (residual {prediction.residual:.1e}): its numbers are no solution."
    elif not prediction.stable and prediction.model.protocol is None:
        yield "The fixed point is unstable: the network will leave it, or oscillate."
    elif not prediction.stable:
        yield f"In the {theory} theory the rates or their covariance run away: its numbers mean nothing."


def _silence(prediction: PartialPrediction) -> str:
    remedy = "a stronger cue" if prediction.model.protocol else "--start-rate-hz 20 (in Python, start_rate_hz)"
    return (
        f"The network is silent: no neuron reaches {SILENT_HZ:g} Hz. Check its input. If it should sustain its own "
        f"activity, look for that state with {remedy}."
    )


def _estimates(prediction: PartialPrediction, points: OperatingPoints, findings: Findings) -> Iterator[str]:
    if isinstance(prediction, Prediction) and prediction.model.protocol is not None:
        yield from doubts_in_time(prediction, points, findings.commits)
    elif prediction.recurrent_noise == "spectrum":
        yield from _of_first_order(prediction, points, findings.correction)
    else:
        yield from _of_white_noise(prediction, points)
    if prediction.theory != "response":
        yield from _of_omitted_covariance(prediction, points)
    if not (isinstance(prediction, Prediction) and prediction.n_paths):
        is_mild = prediction.recurrent_noise == "spectrum" and findings.correction <= _AMPLIFIED_CORRECTION
        excitation = _strongest_excitation(prediction, points, findings.eigenvalues)
        yield from _of_linearising(prediction, excitation, _MOST_EXCITATION if is_mild else _STRONG_EXCITATION)


def _of_first_order(prediction: PartialPrediction, points: OperatingPoints, correction: float) -> Iterator[str]:
    share, effect = points.typical(points.own_noise_share)[0], points.relative(points.noise_effect)
    if points.roughness > _MOST_ROUGHNESS or share > _MOST_OWN_NOISE or effect > _MOST_NOISE_EFFECT:
        yield points.own_noise_doubt()
    if correction > _MOST_CORRECTION:
        yield f"The theory's last correction moves the rates by {correction:.0%}, so the next may be large too."
    is_regular = points.typical(points.cv_squared)[0] < _LOCKING_CV**2
    if is_regular and correction > _AMPLIFIED_CORRECTION and points.feedback[0] > _LOCKING_FEEDBACK:
        yield "Regular neurons excite each other, and may fire in step more than a linear theory allows."
    if (error := _choice_error(prediction, points)) > _MOST_CHOICE_ERROR:
        yield f"The choice is so sensitive to the rates that its probability may be {error:.2f} off."


def _choice_error(prediction: PartialPrediction, points: OperatingPoints) -> float:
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


def _of_white_noise(prediction: PartialPrediction, points: OperatingPoints) -> Iterator[str]:
    keeps_jumps = prediction.recurrent_noise == "rate"
    missed = sum(
        noise * (_MISSED_OF_JUMPS if keeps_jumps and synapse.filter.jumps else 1.0)
        for synapse, noise in zip(points.connectivity.synapses, points.poisson_noises, strict=True)
    )
    if (error := points.relative(points.slopes.rate_by_noise * missed)) > _MOST_RATE_ERROR:
        yield f"The noise that the network makes is not white, as it is taken here: rates may be {error:.0%} off."


def _of_omitted_covariance(prediction: PartialPrediction, points: OperatingPoints) -> Iterator[str]:
    circuit, slopes = points.circuit, points.slopes
    passed = slopes.gain**2 * sum(points.poisson_noises) / (slopes.rate + 1e-300)
    correlation = np.sqrt(2 * points.typical(passed).max() / max(circuit.n_neurons - 1, 1))
    if correlation > _MOST_OMITTED_CORRELATION or abs(points.feedback).max() > _MOST_OMITTED_FEEDBACK:
        yield f"The {prediction.theory} theory leaves out the covariance that a direct synapse causes."
    if prediction.theory == "variance" and (circuit.correlation.largest or circuit.sources):
        yield "The variance theory leaves out the covariance that shared input causes."


def _of_linearising(prediction: PartialPrediction, excitation: float, most_excitation: float) -> Iterator[str]:
    if excitation > most_excitation:
        yield (
            f"A pattern of activity feeds back on itself with gain {excitation:.2f}. So near 1 its fluctuations "
            "are too large to be linear, and small errors are amplified."
        )
    elif prediction.spectral_radius > _LARGEST_TESTED_RADIUS:
        radius = prediction.spectral_radius
        yield f"K has spectral radius {radius:.2f}, and the theory is tested only up to {_LARGEST_TESTED_RADIUS}."
    if not isinstance(prediction, Prediction):
        return
    covariance = prediction.count_covariance
    variance = np.einsum("...ii->...i", covariance)
    pairs, spread = np.vdot(covariance, covariance) - np.sum(variance**2), variance.sum(axis=-1) ** 2
    if pairs > _STRONGEST_TESTED_CORRELATION**2 * (np.sum(spread) - np.sum(variance**2)) + 1e-9 * np.sum(spread):
        yield f"The counts have correlations above {_STRONGEST_TESTED_CORRELATION}, and the theory is not tested there."


def _strongest_excitation(prediction: PartialPrediction, points: OperatingPoints, eigenvalues: Any) -> float:
    """The largest real part among the eigenvalues of K, in the window with the most gain; 0 if it is harmless."""
    if eigenvalues is not None:
        return float(eigenvalues.real.max())
    if prediction.model.protocol is None and prediction.spectral_radius < _STRONG_EXCITATION / 2:
        return 0.0
    gain, weights = points.slopes.gain[points.slopes.gain.sum(axis=1).argmax()], points.connectivity.recurrent
    if isinstance(weights, np.ndarray) and np.max(gain * abs(weights).sum(axis=1)) < _STRONG_EXCITATION:
        return 0.0
    values, _ = krylov.growing_modes(matrices.scaled_rows(gain, weights), _STRONG_EXCITATION)
    return float(values.real.max(initial=0.0))
