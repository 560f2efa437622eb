"""The doubts about a `response` prediction under a protocol. docs/methods/doubts.md gives the reason for each.

The theory in time does not track where a neuron is in its firing cycle (its phase), and it lacks the finer corrections
of the stationary theory.
"""

from collections.abc import Iterator

import numpy as np

from ....sim.checks import Floats
from ....sim.decisions import COMMON_CHOICE
from ....sim.model import Circuit
from ...neurons.activation import moment_activation
from ...results.doubts import COVARIANCES, DECISION, READOUT, VARIANCES, Doubt
from ...results.prediction import Prediction
from ...single_neurons.operating import OperatingPoints

_MOST_NOISE_EFFECT, _MOST_WEIGHTED_NOISE = 0.085, 0.7
_MOST_RINGING = 0.06
_INSTANT_MS = 2.0**-10
_SLOW_COURSE = 5
"""The theory can follow a cue whose time course takes at least this many membrane time constants to change."""
_ONE_SPIKE, _REGULAR_CV = (0.5, 1.5), 0.5
"""A range of spikes per window, and a CV. With a mean in that range and a lower CV, a count is far from Gaussian."""
_LOCKING_CV, _LOCKING_CORRELATION = 0.3, 0.1
_FASTEST_RACE_MS = 4.0
_FEWEST_CHOICE_PATHS = 2048
_FEWEST_SPIKES_TO_BOUND = 5
_TIMING_MS, _RACE_LAG = 2.5, 0.07
"""How late predicted reaction times may be, as found against spikes.

The error is up to `_TIMING_MS`, plus in a race the share `_RACE_LAG` of the time since its cue began.
"""
_MOST_TIME_ERROR = 0.12


def doubts_in_time(prediction: Prediction, points: OperatingPoints, commits: bool) -> Iterator[Doubt]:
    # If the trials commit, each path has its own recurrent noise, of which the mean rates over all paths say little.
    moves_rates = not commits and points.relative(points.noise_effect) > _MOST_NOISE_EFFECT
    if moves_rates or points.weighted_noise_share > _MOST_WEIGHTED_NOISE:
        yield points.own_noise_doubt(_MOST_WEIGHTED_NOISE)
    if (ringing := _ringing(points)) > _MOST_RINGING:
        text = (
            "A cue changes faster than these neurons forget their phase, so they fire in step for a while. The theory "
            f"does not follow where a neuron is in its firing cycle, so counts may be {ringing:.0%} off. Read later, "
            "or in longer windows."
        )
        yield Doubt("ringing", text, ringing, _MOST_RINGING)
    yield from _of_courses(points.circuit)
    yield from _of_regular_counts(points)
    if commits:
        yield from _of_commitment(prediction, points)
    if prediction.model.bound is not None:
        yield from _of_bound(prediction, commits)
        if prediction.model.bound.window_ms and (cv := np.sqrt(points.typical(points.cv_squared).max())) < _LOCKING_CV:
            text = (
                f"The neurons are so regular (CV {cv:.2f}) that the choices at a bound on their rate may be 0.05 off."
            )
            yield Doubt("regular_at_bound", text, cv, _LOCKING_CV, DECISION)


def _ringing(points: OperatingPoints) -> float:
    """Estimate the relative error of the counts that comes from neurons firing in step after a cue starts or stops.

    After its rate changes by a share d, a neuron's cumulative count swings by about d / pi around its smooth course.
    The swing fades as the first harmonic of the firing does, at a rate of 2 pi^2 times the count variance per ms.
    """
    circuit, protocol = points.circuit, points.circuit.protocol
    assert protocol is not None
    shape = protocol.n_conditions, len(protocol.read_ms), circuit.n_neurons
    uncued, std = (points.mean - points.cues).reshape(shape), np.sqrt(points.noise).reshape(shape)
    swing = np.zeros(shape)
    changes_ms = {time_ms for cue in protocol.cues for time_ms in (cue.start_ms, cue.stop_ms)}
    for time_ms in sorted(one for one in changes_ms if one < protocol.read_ms[-1]):
        before, after = (
            moment_activation(uncued + _cues_in(circuit, start_ms), std, circuit.neuron)
            for start_ms in (time_ms - _INSTANT_MS, time_ms)
        )
        share = abs(after.rate - before.rate) / (np.maximum(before.rate, after.rate) + 1e-9)
        for edge_ms in (protocol.read_ms - circuit.window_ms, protocol.read_ms):
            since = (edge_ms - time_ms)[:, None]
            left = np.exp(-2 * np.pi**2 * after.variance * np.maximum(since, 0)) * (since > 0)
            # The swing cannot exceed the count itself, which matters for a neuron that falls nearly silent.
            swing += np.minimum(share * left / np.pi, after.rate * circuit.window_ms)
    return points.relative(swing / circuit.window_ms)


def _cues_in(circuit: Circuit, start_ms: float) -> Floats:
    """Return the summed input of the cues just after `start_ms`, as `[condition, 1, neuron]` in mV/ms."""
    edges_ms = start_ms + np.array([0, _INSTANT_MS])
    cues = (one.cue.mean_factors(edges_ms) * one.over_all(circuit.n_neurons) for one in circuit.signals)
    return sum(cues, np.zeros((1, circuit.n_neurons)))[:, None]


def _of_courses(circuit: Circuit) -> Iterator[Doubt]:
    limit_ms = _SLOW_COURSE * float(np.max(circuit.neuron.tau_m_ms))
    if (shortest_ms := min((one.cue.time_course.shortest_ms for one in circuit.signals), default=np.inf)) < limit_ms:
        text = "A cue's course changes faster than this theory can follow: its rates have been 20% off and more there."
        yield Doubt("fast_course", text, shortest_ms, limit_ms)


def _of_regular_counts(points: OperatingPoints) -> Iterator[Doubt]:
    circuit = points.circuit
    spikes, cv = points.typical(points.rate) * circuit.window_ms, np.sqrt(points.typical(points.cv_squared))
    if np.any((spikes > _ONE_SPIKE[0]) & (spikes < _ONE_SPIKE[1]) & (cv < _REGULAR_CV)):
        text = "A window holds about one spike of each regular neuron. In time, such a count's variance is only rough."
        yield Doubt("one_spike", text, statistics=VARIANCES)
    if np.any((spikes > _ONE_SPIKE[0]) & (cv < _LOCKING_CV)) and circuit.correlation.largest > _LOCKING_CORRELATION:
        text = "Regular neurons lock to the noise that they share, which the theory in time leaves out."
        yield Doubt("regular_shared_noise", text, circuit.correlation.largest, _LOCKING_CORRELATION, COVARIANCES)


def _of_commitment(prediction: Prediction, points: OperatingPoints) -> Iterator[Doubt]:
    if (lag_ms := points.connectivity.typical(lambda synapse: synapse.filter.duration_ms)) < _FASTEST_RACE_MS:
        text = (
            f"The trials part ways, through synapses faster than {_FASTEST_RACE_MS:g} ms. There, sampled paths have "
            "been too sure of a choice by 0.06 and more."
        )
        yield Doubt("fast_race", text, lag_ms, _FASTEST_RACE_MS, READOUT)
    if prediction.n_paths < _FEWEST_CHOICE_PATHS:
        noise = 0.5 / np.sqrt(prediction.n_paths)
        text = (
            f"The trials part ways, and the model is too large for more than {prediction.n_paths} paths a condition. "
            f"That leaves a noise of {noise:.2f} in a probability. Predict fewer conditions at a time."
        )
        yield Doubt("few_paths", text, prediction.n_paths, _FEWEST_CHOICE_PATHS)


def _of_bound(prediction: Prediction, commits: bool) -> Iterator[Doubt]:
    readout, bound, decision = prediction.model.linear_readout, prediction.model.bound, prediction.decision
    assert readout is not None
    assert bound is not None
    if decision is None:
        yield Doubt("no_decision", "The rates run away, so there are no reaction times.", statistics=DECISION)
        return
    if (n_spikes := bound.level / abs(readout.weights).max(initial=1e-300)) < _FEWEST_SPIKES_TO_BOUND * (1 - 1e-9):
        text = f"About {np.ceil(n_spikes):.0f} spike(s) reach the bound, but the theory takes the evidence as smooth."
        yield Doubt("low_bound", text, n_spikes, _FEWEST_SPIKES_TO_BOUND, DECISION)
    shortest_ms = decision.time_ms[decision.probability >= COMMON_CHOICE].min(initial=np.inf)
    cues = prediction.model.required_protocol().cues
    onset_ms = max((cue.start_ms for cue in cues if cue.start_ms <= bound.start_ms), default=0.0)
    error_ms = _TIMING_MS + commits * _RACE_LAG * (bound.start_ms - onset_ms + min(shortest_ms, bound.end_ms))
    if error_ms > _MOST_TIME_ERROR * shortest_ms:
        text = (
            f"A mean reaction time is only {shortest_ms:.3g} ms, and the theory may be {error_ms:.0f} ms late. "
            "Raise the bound, or start the race earlier."
        )
        yield Doubt("early_decision", text, shortest_ms, error_ms / _MOST_TIME_ERROR, DECISION)
    if not commits and decision.n_paths < _FEWEST_CHOICE_PATHS:
        text = (
            f"The model is too large for more than {decision.n_paths} paths a condition, which leaves a noise of "
            f"{0.5 / np.sqrt(decision.n_paths):.2f} in the choices at the bound. Predict fewer conditions at a time."
        )
        yield Doubt("few_paths", text, decision.n_paths, _FEWEST_CHOICE_PATHS, DECISION)
