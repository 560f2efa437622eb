"""Each neuron's rate in one drawn wiring, from how the replayed neurons' rates depend on their total input.

The fit is to the replayed neurons alone. It never sees a spike of the network.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...sim.axes import STRETCH_MS
from ...sim.checks import Floats, Indices
from ...sim.model import Circuit
from ...sim.model.ensemble import Unit
from ..numerics.krylov import Operator
from ..numerics.relaxation import follow
from ..populations.summary import State
from .solver import Record, ReplaySolver

_DEGREES = {0: 0, 1: 4, 2: 4, 3: 3, 4: 3}
"""The degree of the polynomial in the logarithm of the rate, by its number of variables. With more it is quadratic."""
_REACH = 4.0
"""The polynomial is held constant beyond this many SDs of the variables from their centre."""
_RIDGE, _FITTING_STEPS = 1.0, 30
_TOLERANCE = 1e-5


def _own_parameters(unit: Unit) -> list[Floats]:
    """Those that differ between the unit's neurons."""
    driven = [value for drive in unit.drives for value in (drive.rate, drive.weight_mv)]
    values = [*unit.neuron._values().values(), unit.mean, unit.std, *driven]
    return [value for value in values if isinstance(value, np.ndarray) and np.ptp(value)]


class Transfer:
    """A unit's rate as a function of the input through each channel and of its neurons' parameters.

    It is a Poisson regression, so its mean over the replayed neurons is their mean rate.
    """

    def __init__(self, unit: Unit, neurons: Indices, inputs: Floats, rates: Floats) -> None:
        self._parameters = np.reshape(_own_parameters(unit), (-1, unit.size)).T
        variables = np.hstack([inputs, self._parameters[neurons]])
        self._centre, spread = variables.mean(axis=0), variables.std(axis=0)
        self._varying = spread > 1e-9 * abs(self._centre)
        self._spread, self._highest = spread[self._varying], 1.5 * rates.max()
        terms, counts = self._terms(variables), rates * STRETCH_MS
        expected, ridge = (counts + counts.mean() + 1e-9) / 2, _RIDGE * np.diag(np.arange(terms.shape[1]) > 0)
        for _ in range(_FITTING_STEPS):
            weighted = terms.T * expected
            target = weighted @ np.log(expected) + terms.T @ (counts - expected)
            self._coefficients = np.linalg.solve(weighted @ terms + ridge, target)
            expected = np.exp(np.clip(terms @ self._coefficients, -30, np.log(2 * counts.max() + 1)))

    def _terms(self, variables: Floats) -> Floats:
        scores = ((variables - self._centre)[:, self._varying] / self._spread).T
        scores *= _REACH / np.maximum(np.linalg.norm(scores, axis=0), _REACH)
        degrees = range(_DEGREES.get(len(scores), 2) + 1)
        powers = (list(one) for degree in degrees for one in combinations_with_replacement(range(len(scores)), degree))
        return np.column_stack([scores[one].prod(axis=0) for one in powers])

    def __call__(self, inputs: Floats) -> Floats:
        """The rates that follow from `inputs[neuron, channel]` of all the unit's neurons."""
        logarithm = self._terms(np.hstack([inputs, self._parameters])) @ self._coefficients
        return np.minimum(np.exp(np.minimum(logarithm, 30)) / STRETCH_MS, self._highest)


class _Point(NamedTuple):
    state: Floats
    mismatch: Floats
    inputs: Floats

    @property
    def ends_search(self) -> bool:
        return bool(np.linalg.norm(self.mismatch) <= _TOLERANCE * np.linalg.norm(self.state))


def rates_in(circuit: Circuit, replay: ReplaySolver, records: Sequence[Record], state: State) -> Floats | None:
    """Per ms, or None if they do not settle."""
    weights = _by_channel(circuit, replay)
    transfers = [_fitted(replay, records, a) for a in range(len(replay.units))]
    # The replayed inputs include the slowest fluctuation, which in a stretch looks like a lasting difference.
    noise = replay.afferents.private_noise(state.power[:, 0])

    def rates_at(inputs: Floats) -> Floats:
        rates = np.empty(circuit.n_neurons)
        for unit, transfer, slow in zip(replay.units, transfers, noise / STRETCH_MS, strict=True):
            offsets = np.diag(np.sqrt(len(unit.channels) * slow[unit.channels]))
            own = inputs[unit.unit.neurons][:, unit.channels]
            around = [transfer(own + offset) for offset in (*offsets, *-offsets)] or [transfer(own)]
            rates[unit.unit.neurons] = np.mean(around, axis=0)
        return rates

    def received(rates: Floats) -> Floats:
        return np.reshape([one @ rates for one in weights], (-1, circuit.n_neurons)).T

    def evaluate(rates: Floats) -> _Point:
        inputs = received(circuit.with_sources(rates))
        return _Point(rates, rates_at(inputs) - rates, inputs)

    def jacobian(point: _Point) -> Operator:
        steps = np.diag(1e-6 * abs(point.inputs).max(axis=0) + 1e-100)
        slopes = [(rates_at(point.inputs + step) - point.state - point.mismatch) / step.sum() for step in steps]
        padding = np.zeros(len(circuit.source_rate))
        return Operator(len(point.state), lambda by: np.sum(slopes * received(np.append(by, padding)).T, axis=0))

    start = np.empty(circuit.n_neurons)
    for unit, mean in zip(replay.units, state.rate, strict=True):
        start[unit.unit.neurons] = mean
    if not weights:
        return rates_at(received(start))
    point = follow(evaluate, jacobian, evaluate(start))
    return point.state if point.ends_search else None


def _by_channel(circuit: Circuit, replay: ReplaySolver) -> list[Any]:
    """`[neuron, sending neuron or train]` for each channel."""
    found = [sparse.csr_array((circuit.n_neurons, circuit.n_units)) for _ in replay.afferents.receptors]
    for pathway in circuit.pathways:
        weights = sparse.csr_array(pathway.weights)
        for sign, part in ((1, weights.maximum), (-1, weights.minimum)):
            if (channel := replay.afferents.find(pathway.receptor, sign)) is not None:
                found[channel] = found[channel] + part(0)
    return found


def _fitted(replay: ReplaySolver, records: Sequence[Record], index: int) -> Transfer:
    unit, generations, inputs = replay.units[index], [record.units[index] for record in records], []
    for record, generation in zip(records, generations, strict=True):
        inputs.append(np.zeros((len(generation.rates), len(unit.channels))))
        for (link, channel), (summed, added) in zip(unit.links, generation.links.transpose(1, 2, 0), strict=True):
            inputs[-1][:, channel] += summed * record.given[link.sender] + added
    neurons, rates = np.concatenate([one.neurons for one in generations]), [one.rates for one in generations]
    return Transfer(unit.unit, neurons, np.vstack(inputs), np.concatenate(rates))
