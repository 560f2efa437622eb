"""One neuron under constant inputs as a Markov chain, by finite differences of its backward equation.

A state combines a "line", which is a grid node of the voltage or of the refractory time, with a node of the slow noise.
The backward equation evolves functions of the state. Unlike the density, these functions stay smooth at the reset and
when the density is narrow, so few nodes suffice.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...sim.checks import Floats, Indices
from .neuron_type import NeuronType, parts_at

_POLE = 2 + 1j * math.sqrt(2)
_RESIDUE = (1 + _POLE / 3) / (_POLE / 3 - 2 / 3)
"""exp(z) is taken as 2 Re(residue / (z - pole)). That is Pade's (1, 2) approximant, which damps the stiff modes."""
_SMALLEST_JUMP = 0.01
"""Jumps below this share of the voltage's SD are taken as diffusion."""


class Reach(NamedTuple):
    """The ranges that the grid must cover: of the voltage, of its SD, and of the slow noise's power."""

    lowest_mv: float
    least_sd_mv: float
    most_sd_mv: float
    least_slow: float
    most_slow: float


def _stencils(nodes: Floats, at: Floats, first: Indices, width: int, order: int) -> sparse.sparray:
    """Return finite-difference weights `[point, node]` for the derivative of the given `order` at the points `at`.

    Each point uses the polynomial through `width` nodes, starting at its entry in `first`.
    """
    columns = np.clip(first, 0, len(nodes) - width)[:, None] + np.arange(width)
    scale = np.ptp(nodes[columns], axis=1, keepdims=True)
    powers = ((nodes[columns] - at[:, None]) / scale)[:, None, :] ** np.arange(width)[:, None]
    weights = np.linalg.inv(powers)[:, :, order] * math.factorial(order) / scale**order
    rows = np.repeat(np.arange(len(at)), width)
    return sparse.csr_array((weights.ravel(), (rows, columns.ravel())), (len(at), len(nodes)))


def _values_at(nodes: Floats, at: Floats, width: int) -> sparse.sparray:
    nearest = np.rint(np.interp(at, nodes, np.arange(len(nodes))) - (width - 1) / 2).astype(np.int64)
    return _stencils(nodes, at, nearest, width, 0)


def _voltage_nodes(neuron: NeuronType, reach: Reach, fineness: float) -> Floats:
    """Return the voltage grid, in mV from the threshold.

    The grid is finest at the threshold, about uniform down to the reset, and ever coarser below.
    """
    sd, gap = reach.least_sd_mv, -neuron.reset_mv
    finest, usual = 0.015 * min(sd, gap), float(np.clip(0.4 * sd, gap / 50, gap / 3))
    depths = [finest / fineness]
    while depths[-1] < max(-reach.lowest_mv, gap + 4 * reach.most_sd_mv):
        spacing = 1 / (1 / (finest + 0.22 * depths[-1]) + 1 / usual) + 0.2 * max(depths[-1] - gap, 0)
        depths.append(depths[-1] + spacing / fineness)
    return -np.array(depths[::-1])


def _noise_nodes(neuron: NeuronType, reach: Reach, fineness: float) -> Floats:
    """Return the grid of the slow noise, in mV/ms. It reaches further on the side to which Poisson events push."""
    if not neuron.slow:
        return np.zeros(1)
    most = math.sqrt(reach.most_slow / (2 * neuron.tau_ms))
    core = 2 * max(math.sqrt(reach.least_slow / (2 * neuron.tau_ms)), most / 3)
    kicks = [0.0, *(part.size_mv / neuron.tau_ms for part in neuron.slow)]
    low, high = np.arcsinh(np.array([4 * min(kicks) - 4.5 * most, 4 * max(kicks) + 5 * most]) / core)
    return core * np.sinh(np.linspace(low, high, math.ceil((high - low) * fineness / 0.15) + 1))


class StateSpace:
    """The grid of states, and the finite-difference matrices that do not depend on the inputs.

    The matrices have an extra last column, which stands for the state just after a spike.
    """

    def __init__(self, neuron: NeuronType, reach: Reach, fineness: float) -> None:
        self.neuron, self._least_sd_mv = neuron, reach.least_sd_mv
        along = fineness if neuron.slow else 3 * fineness
        self.voltages, self.currents = _voltage_nodes(neuron, reach, along), _noise_nodes(neuron, reach, fineness)
        n_ages = max(int(np.clip(3 * neuron.t_ref_ms, 4, 12) * along), 3) if neuron.t_ref_ms else 0
        n = len(self.voltages)
        self.n_lines = n + n_ages
        """The number of lines. The nodes of the voltage come first, and then those of the refractory time."""
        to_reset = _values_at(self.voltages, np.array([neuron.reset_mv]), 4)
        own, beyond = np.arange(n), np.append(self.voltages, 0.0)
        # Upwind differences: each stencil leans the way the voltage moves. Only the upward one includes the threshold.
        upward = [
            _stencils(beyond, self.voltages[:-1], own[:-1] - 1, 4, 1),
            _stencils(beyond, beyond[-2:-1], own[-1:], 2, 1),
        ]
        self.upward = self._placed(sparse.vstack(upward))
        downward = _stencils(self.voltages, self.voltages, own - 2, 4, 1)
        self.downward = self._placed(sparse.diags_array(1.0 * (own > 0)) @ downward)
        self.curvature = self._placed(
            sparse.diags_array(1.0 * (own > 0)) @ _stencils(beyond, self.voltages, own - 1, 3, 2)
        )
        self.ageing = sparse.lil_array((self.n_lines, self.n_lines + 1))
        self.after_spike = sparse.lil_array((1, self.n_lines))
        if n_ages:
            ages = np.linspace(0, neuron.t_ref_ms, n_ages + 1)
            onward = _stencils(ages, ages[:-1], np.arange(n_ages) - 1, 4, 1).toarray()
            self.ageing[n:, n:-1], self.ageing[n:, :n] = onward[:, :-1], onward[:, -1:] @ to_reset.toarray()
            self.after_spike[0, n] = 1
        else:
            self.after_spike[:, :n] = to_reset

    @property
    def size(self) -> int:
        return self.n_lines * len(self.currents)

    def _placed(self, matrix: sparse.sparray) -> sparse.sparray:
        """Embed a matrix between the voltage nodes in one between all lines.

        If the matrix has a column for the threshold, that becomes the column for the state just after a spike.
        """
        entries = sparse.coo_array(matrix)
        columns = np.where(entries.col == len(self.voltages), self.n_lines, entries.col)
        return sparse.csr_array((entries.data, (entries.row, columns)), (self.n_lines, self.n_lines + 1))

    def fast_noise(self, power: float) -> tuple[Any, float]:
        """Return the generator of the fast noise and of refractory ageing between the lines, and the jumps' mean input.

        That mean, in mV/ms, must be subtracted from the drift.
        """
        generator, mean, voltages = sparse.csr_array(self.ageing), 0.0, self.voltages
        for size_mv, own in parts_at(self.neuron.fast, power):
            if abs(size_mv) < _SMALLEST_JUMP * self._least_sd_mv:
                generator = generator + own / 2 * self.curvature
                continue
            # A node stands for the voltages around it, of which a part may jump over the threshold.
            crossing = np.clip(0.5 + (voltages + size_mv) / np.gradient(voltages), 0, 1) * (size_mv > 0)
            landing = _values_at(voltages, np.clip(voltages + size_mv, voltages[0], voltages[-1]), 4)
            staying = sparse.diags_array(1 - crossing) @ landing - sparse.eye_array(len(voltages))
            generator = generator + own / size_mv**2 * self._placed(sparse.hstack([staying, crossing[:, None]]))
            mean += own / size_mv
        return generator, mean

    def slow_noise(self, power: float) -> sparse.sparray:
        """Return the generator of the slow noise between the nodes of its own grid."""
        y, tau_ms, own = self.currents, self.neuron.tau_ms, np.arange(len(self.currents))
        if not self.neuron.slow:
            return sparse.csr_array((1, 1))
        generator = sparse.diags_array(-y / tau_ms) @ _stencils(y, y, own - np.where(y > 0, 3, 1), 5, 1)
        is_inner = sparse.diags_array(1.0 * ((own > 1) & (own < len(y) - 2)))
        for size_mv, part in parts_at(self.neuron.slow, power):
            if abs(kick := size_mv / tau_ms) < 1e-3 * np.diff(y).min():
                spread = _stencils(y, y, own - 2, 5, 2) / 2
            else:
                landing = np.clip(y + kick, y[0], y[-1])
                slope = sparse.diags_array(landing - y) @ _stencils(y, y, own - 2, 5, 1)
                spread = (_values_at(y, landing, 5) - sparse.eye_array(len(y)) - slope) / kick**2
            generator = generator + part / tau_ms**2 * (is_inner @ spread)
        return generator

    def on_states(self, between_lines: sparse.sparray) -> sparse.sparray:
        return sparse.kron(between_lines, sparse.eye_array(len(self.currents)), "csr")

    @cached_property
    def drifts(self) -> tuple[Any, Any]:
        return self.on_states(self.upward), self.on_states(self.downward)


class Noise:
    """The part of the generator that depends on the powers of the fast and the slow noise, but not on the drift."""

    def __init__(self, space: StateSpace, fast: float, slow: float) -> None:
        between_lines, self.mean_of_jumps = space.fast_noise(fast)
        lines = sparse.eye_array(space.n_lines, space.n_lines + 1)
        self.generator = space.on_states(between_lines) + sparse.kron(lines, space.slow_noise(slow), "csr")


class Chain:
    """The Markov chain of one neuron at one value of its four inputs."""

    def __init__(self, space: StateSpace, noise: Noise, drive: float, conductance: float, step_ms: float) -> None:
        self._space, self._step_ms, voltages = space, step_ms, space.voltages[:, None]
        speed = np.zeros((space.n_lines, len(space.currents)))
        slow = space.currents * (1 - space.neuron.per_reversal_mv * voltages)
        speed[: len(voltages)] = drive - noise.mean_of_jumps - conductance * voltages + slow
        upward, downward = (sparse.diags_array(one(speed.ravel(), 0)) for one in (np.maximum, np.minimum))
        whole = noise.generator + upward @ space.drifts[0] + downward @ space.drifts[1]
        self.spiking = whole[:, space.size :] @ space.on_states(space.after_spike)
        """The part of the generator whose transitions are spikes."""
        self.generator = sparse.csc_array(whole[:, : space.size] + self.spiking)
        self.hazard = self.spiking.sum(axis=1)

    @cached_property
    def _resolvent(self) -> Any:
        """The LU factors of (shift - generator), from which inverse iteration finds the stationary state.

        The shift makes the matrix invertible, and is far below the chain's slowest rate.
        """
        return splu(sparse.csc_array(1e-9 * sparse.eye_array(self._space.size) - self.generator), "NATURAL", 0.01)

    @cached_property
    def stationary(self) -> Floats:
        """The stationary probability of each state. The finite differences may leave some a little below 0."""
        weights = self._resolvent.solve(self._resolvent.solve(np.ones(self._space.size), "T"), "T")
        return weights / weights.sum()

    @cached_property
    def _stepper(self) -> Any:
        shifted = self._step_ms * self.generator - _POLE * sparse.eye_array(self._space.size)
        return splu(sparse.csc_array(shifted), "NATURAL", 0.01)

    def stepped(self, functions: Floats) -> tuple[Floats, Floats]:
        """Return the expected values of `functions[state, ...]` after one step, and their means during the step."""
        solved = 2 * _RESIDUE * self._stepper.solve(functions.astype(complex))
        return solved.real, (solved / _POLE).real

    def sensitive_voltages(self) -> Floats:
        """Return each voltage node's share in the effect of a small current on the rate."""
        space, rate = self._space, self.stationary @ self.hazard
        excess = self._resolvent.solve(self.hazard - rate).reshape(space.n_lines, -1)[: len(space.voltages)]
        weights = self.stationary.reshape(space.n_lines, -1)[: len(space.voltages)]
        shares = np.maximum(np.sum(weights * np.gradient(excess, space.voltages, axis=0), axis=1), 0)
        return shares / shares.sum()
