"""The search for a network's other stable states.

Each try starts with some neurons at their highest rate and the rest silent, and follows the rates to rest. The neurons
are picked by the readout, by population, by the modes that could grow, and by having lost in every state so far.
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
"""Loops whose gain stays below this, wherever the neurons are steepest, cannot hold a second state."""
_THRESHOLD_DISTANCES = np.linspace(-1.0, 2.0, 7)[:, None]
"""A neuron is steepest where its mean voltage is about so many of Brunel's sigmas above threshold."""
_LEADING = 0.2
"""The neurons that lead a mode lie within this share of the range of its entries from the top."""
_LOSER = 0.2
"""A neuron has lost in a state if it fires at less than this share of the state's highest rate."""


def is_saddle(solution: Solution) -> bool:
    """Whether the rates leave the solution without circling it.

    Too much or too little noise may hide that, so its own gains count, and the uncorrected ones too.
    """
    feedback, point = _uncorrected(solution)
    for loop in (feedback.jacobian(point.slopes), matrices.scaled_rows(solution.point.slopes.gain, feedback.weights)):
        values, _ = krylov.growing_modes(loop, 1.0)
        if len(values) and abs(values[0].imag) < 1e-6:
            return True
    return False


def _uncorrected(solution: Solution) -> tuple[Feedback, FixedPoint]:
    """One state's corrections would hold the others down, so the search goes without them."""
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
    """The neurons that have lost in every state, and those among them that the first of them does not inhibit."""
    if (lost := np.all([one < _LOSER * one.max() for one in states], axis=0)).any():
        yield lost
        yield lost & (matrices.times(feedback.weights, 1.0 * (np.arange(len(lost)) == lost.argmax())) >= 0)


def _leaders(jacobian: Matrix, active: Flags) -> Iterator[Any]:
    """The start led to a tie. These are the active neurons at each end of the mode that breaks it fastest."""
    for mode in krylov.growing_modes(jacobian, 1.0)[1][:1, : len(active)] if active.any() else ():
        for side in (mode, -mode):
            yield active & (side >= side[active].max() - _LEADING * np.ptp(side[active]))


def _steepest(feedback: Feedback) -> tuple[Floats, Floats]:
    """Each neuron's largest slopes by the mean and by the noise, under its external noise."""
    neuron, std = feedback.neuron, np.sqrt(np.maximum(feedback.noise, 1e-4))
    threshold = (neuron.v_threshold_mv - neuron.v_rest_mv) / neuron.tau_m_ms
    slopes = local_slopes(threshold + _THRESHOLD_DISTANCES * std / np.sqrt(neuron.tau_m_ms), std, neuron)
    # Without a refractory time the gain goes on rising, towards that of a perfect integrator.
    far = np.where(neuron.t_ref_ms < 0.1 * neuron.tau_m_ms, 1 / (neuron.v_threshold_mv - neuron.v_reset_mv), 0.0)
    return np.maximum(slopes.gain.max(axis=0), far), slopes.rate_by_noise.max(axis=0)


def has_one_state(feedback: Feedback) -> bool:
    """A rate model has one fixed point if the symmetric part of its steepest loop is below 1. False says nothing."""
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
    """Masks of the neurons that fire at first."""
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
    """Yield both sides of each growing mode. `only_apart` leaves out modes that circle, as a random bulk's do."""
    values, modes = krylov.growing_modes(matrix, least)
    for mode in (modes[abs(values.imag) < 1e-6] if only_apart else modes)[:_MOST_MODES, :n_neurons]:
        yield from (side > 0.1 * abs(mode).max() for side in (mode, -mode))
