"""The search for a network's other stable states.

Each try starts with some neurons at their highest rate and the rest silent, and follows the rates until they settle.
The active neurons are those of a row of the readout, of a population, or of one side of a mode that could grow, or
those that have fired little in every state found so far.
"""

import logging
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from ...sim.checks import Flags, Floats
from ...sim.model import Circuit
from ..neurons.activation import local_slopes
from ..numerics import krylov, matrices
from ..numerics.matrices import Matrix
from . import stability
from .fixed_point import Feedback, FixedPoint, relax
from .solution import Solution, population_sums

_LOG = logging.getLogger(__name__)
_MOST_TRIES = 40
_MOST_MODES = 4
_SAFE_LOOP = 0.9
"""A network whose loop gain stays below this, even at every neuron's largest gain, cannot hold a second state."""
_THRESHOLD_DISTANCES = np.linspace(-1.0, 2.0, 7)[:, None]
"""The mean voltages at which a neuron's largest gain is sought, above threshold and in units of std sqrt(tau_m)."""
_LEADING = 0.2
"""A neuron leads a mode if its entry is near the largest, within this share of the range of the entries."""
_LOSER = 0.2
"""A neuron has lost in a state if it fires at less than this share of the state's highest rate."""


def is_saddle(solution: Solution) -> bool:
    """Whether the rates move away from the solution without oscillating, so that its fastest growing mode is real.

    Too much or too little noise may hide such a mode. So the test is made both with the solution's own gains and with
    the uncorrected ones.
    """
    feedback, point = _uncorrected(solution)
    for loop in (feedback.jacobian(point.slopes), matrices.scaled_rows(solution.point.slopes.gain, feedback.weights)):
        values, _ = krylov.growing_modes(loop, 1.0)
        if len(values) and abs(values[0].imag) < 1e-6:
            return True
    return False


def _uncorrected(solution: Solution) -> tuple[Feedback, FixedPoint]:
    """Return the feedback without the solution's corrections, and its fixed point near the solution.

    The search needs this feedback, since the corrections of one state would suppress the other states.
    """
    if (feedback := solution.uncorrected) is None:
        return solution.feedback, solution.point
    return feedback, relax(feedback, solution.point.state, first_step=100.0)


def _is_same(first: Floats, second: Floats) -> bool:
    return bool(abs(first - second).max() <= 1e-3 * max(first.max(), second.max()) + 1e-9)


def other_stable_states(circuit: Circuit, solution: Solution, from_silence: bool) -> list[Floats]:
    """The rates of the stable fixed points that the search finds besides the solution's, in the order of finding."""
    if (reduced := solution.reduced) is not None:
        return [one[reduced.classes] for one in other_stable_states(reduced.circuit, reduced.solution, from_silence)]
    if solution.is_only_state or solution.feedback.n_layers or not matrices.has_entries(solution.feedback.weights):
        return []
    if solution.point.converged and has_one_state(solution.uncorrected or solution.feedback):
        return []
    feedback, known = _uncorrected(solution)
    highest, n = 1 / np.maximum(circuit.each(circuit.neuron.t_ref_ms), 1.0), circuit.n_neurons
    waiting, found = deque(_starts(circuit, feedback, None if solution.stable else known)), list[Floats]()
    tried = {np.zeros(n, bool).tobytes()} if from_silence else set()
    own = [known.slopes.rate] if solution.stable or stability.relaxes(feedback.jacobian(known.slopes)) else []
    waiting.extend(_losers(feedback, own) if own else ())
    while waiting and len(tried) < _MOST_TRIES:
        if (active := waiting.popleft()).tobytes() in tried:
            continue
        tried.add(active.tobytes())
        _LOG.info("looking for other stable states, try %d", len(tried) - from_silence)
        point = relax(feedback, feedback.state_at(highest * active))
        if not point.converged or any(_is_same(point.slopes.rate, one) for one in (*own, *found)):
            continue
        if stability.relaxes(jacobian := feedback.jacobian(point.slopes)):
            found.append(point.slopes.rate)
            waiting.extendleft(_losers(feedback, [*own, *found] if solution.stable else found))
        else:
            waiting.extendleft(_leaders(jacobian, active))
    return found


def _losers(feedback: Feedback, states: list[Floats]) -> Iterator[Any]:
    """Yield masks of neurons to start from, if some have lost in every one of the `states`.

    One mask has all these losers. The other has those that the first loser does not inhibit.
    """
    if (lost := np.all([one < _LOSER * one.max() for one in states], axis=0)).any():
        yield lost
        yield lost & (matrices.times(feedback.weights, 1.0 * (np.arange(len(lost)) == lost.argmax())) >= 0)


def _leaders(jacobian: Matrix, active: Flags) -> Iterator[Any]:
    """Yield masks of neurons to start from, after a start with the `active` neurons has led to an unstable tie.

    They are the active neurons at either end of the mode that breaks the tie fastest.
    """
    for mode in krylov.growing_modes(jacobian, 1.0)[1][:1, : len(active)] if active.any() else ():
        for side in (mode, -mode):
            yield active & (side >= side[active].max() - _LEADING * np.ptp(side[active]))


def _steepest(feedback: Feedback) -> tuple[Floats, Floats]:
    """Return the largest slopes of each neuron's rate by the input's mean and by its variance, under external noise."""
    neuron, std = feedback.neuron, np.sqrt(np.maximum(feedback.noise, 1e-4))
    threshold = (neuron.v_threshold_mv - neuron.v_rest_mv) / neuron.tau_m_ms
    slopes = local_slopes(threshold + _THRESHOLD_DISTANCES * std / np.sqrt(neuron.tau_m_ms), std, neuron)
    # Without a refractory time the gain goes on rising, towards that of a perfect integrator.
    far = np.where(neuron.t_ref_ms < 0.1 * neuron.tau_m_ms, 1 / (neuron.v_threshold_mv - neuron.v_reset_mv), 0.0)
    return np.maximum(slopes.gain.max(axis=0), far), slopes.rate_by_noise.max(axis=0)


def has_one_state(feedback: Feedback) -> bool:
    """Whether the network is sure to have only one fixed point. False means that it may or may not have more.

    A rate model has only one if the symmetric part of sqrt(G) W sqrt(G) has no eigenvalue above 1, where G holds each
    neuron's largest gain. The test uses `_SAFE_LOOP` in place of 1, and allows for the network's own noise. It is made
    only for dense weights.
    """
    if not isinstance(feedback.weights, np.ndarray):
        return False
    gain, by_noise = _steepest(feedback)
    root, noise = np.sqrt(gain / 2, dtype=np.float32), feedback.received(np.ones(len(gain)))[1]
    loop = feedback.weights.astype(np.float32)
    loop *= -root[:, None]
    loop *= root
    margin = loop + loop.T
    margin[np.diag_indices_from(margin)] += _SAFE_LOOP - by_noise * noise
    return bool(linalg.lapack.spotrf(margin.T, overwrite_a=True, clean=False)[1] == 0)


def _starts(circuit: Circuit, feedback: Feedback, unstable: FixedPoint | None) -> Iterator[Any]:
    """Yield masks of the neurons that are active at the start of a try."""
    n = circuit.n_neurons
    yield np.ones(n, bool)
    yield np.zeros(n, bool)
    yield from _along_modes(
        matrices.scaled_rows(_steepest(feedback)[0], feedback.weights), _SAFE_LOOP, n, only_apart=True
    )
    if circuit.readout is not None:
        rows = circuit.readout.weights
        yield from (rows > rows.mean(axis=0)) if circuit.readout.kind == "choice" else np.vstack([rows, -rows]) > 0
    yield from population_sums(circuit) > 0
    if unstable is not None and unstable.converged:
        yield from _along_modes(feedback.jacobian(unstable.slopes), 1.0, n)


def _along_modes(matrix: Matrix, least: float, n_neurons: int, only_apart: bool = False) -> Iterator[Any]:
    """Yield masks of the neurons on either side of each mode whose eigenvalue has a real part above `least`.

    `only_apart` leaves out the modes with complex eigenvalues, such as those of a random network's bulk.
    """
    values, modes = krylov.growing_modes(matrix, least)
    for mode in (modes[abs(values.imag) < 1e-6] if only_apart else modes)[:_MOST_MODES, :n_neurons]:
        yield from (side > 0.1 * abs(mode).max() for side in (mode, -mode))
