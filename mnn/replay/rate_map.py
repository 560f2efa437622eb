"""The map from the rates of a circuit's neurons to the rates that the resulting input causes, using rate_fit.py."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from ...sim.model import Circuit
from ..numerics.krylov import Operator
from ..numerics.relaxation import follow
from .rate_fit import Membranes, RateFit, membranes_of
from .sender_releases import SenderReleases
from .synapse_rows import Rows
from .units import ReplayedUnit
from .wiring import SILENT

_TOLERANCE = 1e-4

Sample = Sequence[tuple[Membranes, Floats]]
"""For each unit, the neurons of one generation and the rates at which they fired."""


class Point(NamedTuple):
    """The neurons' rates per ms, with the input `mean` and `noise` that they cause, each `[channel, neuron]`.

    `mismatch` is the rate that this input would give, less the rate in `state`.
    """

    state: Floats
    mismatch: Floats
    mean: Floats
    noise: Floats

    @property
    def ends_search(self) -> bool:
        return bool(np.linalg.norm(self.mismatch) <= _TOLERANCE * np.linalg.norm(self.state) + SILENT / 1000)


class RateMap:
    """The map of a circuit's rates, with its derivatives and its fixed point.

    `members` lists the neurons of each of the `units`. The methods take `fits`, which has one fit for each unit.
    """

    def __init__(
        self, circuit: Circuit, rows: Sequence[Rows], units: Sequence[ReplayedUnit], members: Sequence[Indices]
    ) -> None:
        self._circuit, self._rows, self._units, self._members = circuit, rows, units, members
        self._n_channels = 1 + max((channel for unit in units for channel in unit.channels), default=-1)
        self.releases = {one.release: SenderReleases(one.release, circuit.n_units) for one in rows if one.release}

    def received(self, rates: Floats, change: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the input's mean and noise `[channel, neuron]`, from the rates of the neurons and the sources.

        If a small `change` of those rates is given, return the changes of the mean and the noise instead.
        """
        mean, noise = np.zeros((2, self._n_channels, self._circuit.n_neurons))
        for rows in self._rows:
            sent = squares = rates if change is None else change
            if rows.release is not None:
                own = self.releases[rows.release]
                amounts, slopes = own.amounts_and_slopes(rates)
                sent = sent * (amounts if change is None else slopes)
                squares = sent * amounts
            mean[rows.channel] += rows.weights @ sent
            noise[rows.channel] += rows.squares @ squares
        return mean, noise

    def membranes(self, mean: Floats, noise: Floats) -> list[Membranes]:
        found = []
        for unit, members in zip(self._units, self._members, strict=True):
            own = np.ix_(np.array(unit.channels, int), members)
            found.append(membranes_of(unit, mean[own], noise[own]))
        return found

    def fits(self, samples: Sequence[Sample]) -> list[RateFit]:
        return [RateFit(of_unit, self._units[0].clock.period_ms) for of_unit in zip(*samples, strict=True)]

    def _rates_at(self, fits: Sequence[RateFit], mean: Floats, noise: Floats) -> Floats:
        rates = np.empty(self._circuit.n_neurons)
        for fit, members, membranes in zip(fits, self._members, self.membranes(mean, noise), strict=True):
            rates[members] = fit(membranes)
        return rates

    def point(self, fits: Sequence[RateFit], rates: Floats) -> Point:
        mean, noise = self.received(self._circuit.with_sources(rates))
        return Point(rates, self._rates_at(fits, mean, noise) - rates, mean, noise)

    def slopes(self, fits: Sequence[RateFit], point: Point) -> Floats:
        """Return `[2, channel, neuron]`: the derivatives of the rates with respect to the input's mean and noise."""
        inputs = np.array([point.mean, point.noise])
        slopes = np.zeros_like(inputs)
        for kind, channel in np.argwhere(inputs.any(axis=2)):
            moved = inputs.copy()
            moved[kind, channel] += (step := 1e-5 * abs(inputs[kind, channel]).max() + 1e-10)
            slopes[kind, channel] = (self._rates_at(fits, *moved) - point.state - point.mismatch) / step
        return slopes

    def jacobian(self, by_mean: Floats, by_noise: Floats, point: Point) -> Operator:
        rates = self._circuit.with_sources(point.state)

        def apply(change: Floats) -> Floats:
            mean, noise = self.received(rates, np.append(change, np.zeros_like(self._circuit.source_rate)))
            return np.sum(by_mean * mean + by_noise * noise, axis=0)

        return Operator(self._circuit.n_neurons, apply)

    def at_rest(self, fits: Sequence[RateFit], start: Floats) -> Point:
        def jacobian(point: Point) -> Operator:
            by_mean, by_noise = self.slopes(fits, point)
            return self.jacobian(by_mean, by_noise, point)

        return follow(lambda rates: self.point(fits, rates), jacobian, self.point(fits, start), step=10.0)
