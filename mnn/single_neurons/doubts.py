"""The doubts that the theories of single neurons share: estimates of their error, and the limits of the evidence.

Each limit here and in a theory's own doubts is where `validate`, at its default tolerances, began to fail on the
validity map and on some 650 development models. docs/trust.md says how often the rules are right on other models.

K is the effective connectivity, diag(gain) W.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..inputs.connectivity import Connectivity
from ..numerics import krylov, matrices
from ..results.doubts import COVARIANCES, Doubt
from ..results.prediction import SILENT_HZ, Prediction
from .operating import OperatingPoints

STRONG_EXCITATION = 0.68
"""The loop gain (the real part of an eigenvalue of K) beyond which fluctuations are seldom linear."""
_LARGEST_TESTED_RADIUS = 1.4
_STRONGEST_TESTED_CORRELATION = 0.45
_MISSED_OF_JUMPS = 0.35
"""The largest share of the effect of jumps that is missed by taking them as white noise.

For synaptic currents, the whole effect may be missed.
"""
_MOST_RATE_ERROR = 0.025


class Findings(NamedTuple):
    """What a solver knows beyond the fields of its prediction."""

    connectivity: Connectivity
    remarks: tuple[str, ...] = ()
    """The solver's own doubts and notes."""
    correction: float = 0.0
    """The RMS change that the theory's highest-order correction made to the rates, over their mean."""
    cues: Floats | float = 0.0
    """`[window, neuron]`: what a protocol adds to the mean input in each condition and read, in mV/ms."""
    commits: bool = False
    """Whether the trials part ways, so that the statistics are those of sampled paths."""
    eigenvalues: Floats | None = None
    """The outermost eigenvalues of K, if the solver has them."""


def of_status(prediction: Prediction) -> Iterator[Doubt]:
    theory, residual = prediction.theory, prediction.residual
    if not prediction.converged:
        text = f"The {theory} theory did not converge (residual {residual:.1e}): its numbers are no solution."
        yield Doubt("unconverged", text, residual)
    elif not prediction.stable and prediction.model.protocol is None:
        yield Doubt("unstable", "The fixed point is unstable: the network will leave it, or oscillate.")
    elif not prediction.stable:
        text = f"In the {theory} theory the rates or their covariance run away: its numbers mean nothing."
        yield Doubt("unstable", text)


def of_silence(prediction: Prediction) -> Doubt:
    remedy = "a stronger cue" if prediction.model.protocol else "--start-rate-hz 20 (in Python, start_rate_hz)"
    text = (
        f"The network is silent: no neuron reaches {SILENT_HZ:g} Hz. Check its input. If it should sustain its own "
        f"activity, look for that state with {remedy}."
    )
    return Doubt("silent", text, prediction.rate_hz.max(), SILENT_HZ)


def of_white_noise(points: OperatingPoints, keeps_jumps: bool) -> Iterator[Doubt]:
    """Yield a doubt if taking the network's own noise as white may put the rates too far off.

    `keeps_jumps` says that the theory has the right variance for synapses that are jumps.
    """
    missed = sum(
        noise * (_MISSED_OF_JUMPS if keeps_jumps and synapse.filter.jumps else 1.0)
        for synapse, noise in zip(points.connectivity.synapses, points.poisson_noises, strict=True)
    )
    if (error := points.relative(points.slopes.rate_by_noise * missed)) > _MOST_RATE_ERROR:
        text = f"This theory takes the network's own noise as white, but it is not: rates may be {error:.0%} off."
        yield Doubt("coloured_noise", text, error, _MOST_RATE_ERROR)


def of_linearising(
    prediction: Prediction, points: OperatingPoints, findings: Findings, most_excitation: float = STRONG_EXCITATION
) -> Iterator[Doubt]:
    """Yield doubts if the excitation, the coupling or the correlations are too strong for a linearised theory."""
    if (excitation := _strongest_excitation(prediction, points, findings.eigenvalues)) > most_excitation:
        text = (
            f"A pattern of activity feeds back on itself with gain {excitation:.2f}. So near 1 its fluctuations "
            "are too large to be linear, and small errors are amplified."
        )
        yield Doubt("strong_excitation", text, excitation, most_excitation)
    elif (radius := prediction.spectral_radius) > _LARGEST_TESTED_RADIUS:
        text = f"The coupling has a spectral radius of {radius:.2f}, and is tested only up to {_LARGEST_TESTED_RADIUS}."
        yield Doubt("strong_coupling", text, radius, _LARGEST_TESTED_RADIUS)
    if (covariance := prediction.count_covariance) is None:
        return
    variance, limit = np.einsum("...ii->...i", covariance), _STRONGEST_TESTED_CORRELATION
    pairs, spread = np.vdot(covariance, covariance) - np.sum(variance**2), variance.sum(axis=-1) ** 2
    if pairs > limit**2 * (np.sum(spread) - np.sum(variance**2)) + 1e-9 * np.sum(spread):
        text = f"The counts have correlations above {limit}, and the theory is not tested there."
        yield Doubt("strong_correlation", text, limit=limit, statistics=COVARIANCES)


def _strongest_excitation(prediction: Prediction, points: OperatingPoints, eigenvalues: Floats | None) -> float:
    """Return the largest real part among the eigenvalues of K, in the window with the largest summed gain.

    Unless the `eigenvalues` are given, a value below `STRONG_EXCITATION` is not calculated, and 0 is returned.
    """
    if eigenvalues is not None:
        return float(eigenvalues.real.max())
    if prediction.model.protocol is None and prediction.spectral_radius < STRONG_EXCITATION / 2:
        return 0.0
    gain, weights = points.slopes.gain[points.slopes.gain.sum(axis=1).argmax()], points.connectivity.recurrent
    if isinstance(weights, np.ndarray) and np.max(gain * abs(weights).sum(axis=1)) < STRONG_EXCITATION:
        return 0.0
    values, _ = krylov.growing_modes(matrices.scaled_rows(gain, weights), STRONG_EXCITATION)
    return float(values.real.max(initial=0.0))
