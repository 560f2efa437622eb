"""The wiring of one drawn circuit, in which every neuron keeps a rate of its own."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices, PerNeuron
from ...sim.model import Model
from ..neurons.passage import Complexes
from ..numerics.krylov import Operator
from ..numerics.matrices import solve_shifted
from ..numerics.relaxation import follow
from ..populations.loop import OMEGA, Loop
from .dealing import Deal, joined, matched, sampled
from .generation import Generation, Sums
from .inputs import BlockInput
from .marked_loop import UnitResponse
from .membrane_kernels import LANES
from .modes import Modes
from .rate_fit import Membranes, RateFit, membranes_of
from .synapse_rows import rows_of
from .trains import Arrivals, Pool, Singles
from .wiring import SILENT, Dealer, Wiring

_PILOT_DAMPING, _DAMPING = 0.5, 0.2
_FITTED_GENERATIONS = 3
"""A step follows the fit to so many of the last generations."""
_OPEN_GENERATIONS = 3
"""The loop stays open in the first generations, whose response is that to Poisson trains."""
_SENDERS_A_DEAL = 1000
"""A smaller network has several deals in a generation, since its neurons would all hear much the same."""
_TOLERANCE = 1e-4


class Point(NamedTuple):
    """The neurons' rates, with the `mean[channel, neuron]` and the `noise` that their synapses then give."""

    state: Floats
    mismatch: Floats
    mean: Floats
    noise: Floats

    @property
    def ends_search(self) -> bool:
        return bool(np.linalg.norm(self.mismatch) <= _TOLERANCE * np.linalg.norm(self.state) + SILENT / 1000)


class GivenWiring(Wiring):
    def __init__(self, model: Model, measures_response: bool = True) -> None:
        super().__init__(model.ensemble, range(len(model.ensemble.units)), "apart" if measures_response else None)
        self._circuit, self.rows = model.circuit, list(rows_of(model.circuit, self.afferents))
        everyone = np.arange(self._circuit.n_units)
        self.members = [everyone[one.unit.neurons] for one in self.units]
        self._groups = self.members + [everyone[trains] for trains in self._circuit.sources.values()]
        self.start_at(self.rate.tolist())

    def start_at(self, rates: Sequence[PerNeuron]) -> None:
        self.neuron_rate = np.empty(self._circuit.n_neurons)
        for members, rate in zip(self.members, rates, strict=True):
            self.neuron_rate[members] = rate
        super().start_at(rates)
        self._samples: list[list[tuple[Membranes, Floats]]] = []
        self.modes: Modes | None = None
        self.loop: Loop | None = None
        self._were_pilots = True

    def _received(self, rates: Floats) -> tuple[Floats, Floats]:
        """The mean and the noise `[channel, neuron]`, from the rates of the neurons and the sources."""
        mean, noise = np.zeros((2, len(self.afferents.receptors), self._circuit.n_neurons))
        for rows in self.rows:
            mean[rows.channel] += rows.weights @ rates
            noise[rows.channel] += rows.squares @ rates
        return mean, noise

    def _membranes(self, mean: Floats, noise: Floats) -> list[Membranes]:
        places = (
            np.ix_(np.array(unit.channels, int), members)
            for unit, members in zip(self.units, self.members, strict=True)
        )
        return [membranes_of(unit, mean[at], noise[at]) for unit, at in zip(self.units, places, strict=True)]

    def dealer(self, pools: Sequence[Pool], replayed: Complexes, n_blocks: int, rng: np.random.Generator) -> Dealer:
        rates, pool, clock = self._circuit.with_sources(self.neuron_rate), joined(pools), self.clock
        mean, noise = self._received(rates)
        self._last_membranes = self._membranes(mean, noise)
        noises = [one.variables[0] for one in self._last_membranes]
        noises += [np.zeros(len(trains)) for trains in self._groups[len(noises) :]]
        n_deals = int(np.clip(_SENDERS_A_DEAL // len(rates), 1, n_blocks))
        deals = [self._deal(pools, pool, rates, noises, rng) for _ in range(n_deals)]
        answers = [self._answers(deal) for deal in deals]
        samples = [sampled(rates[members], n_blocks * LANES, rng) for members in self.members]

        def block_input(a: int, block: int, rng: np.random.Generator) -> BlockInput:
            unit, (chosen, weights) = self.units[a], (one[block::n_blocks] for one in samples[a])
            received, neurons, deal = unit.blank_input(chosen, block), self.members[a][chosen], deals[block % n_deals]
            received.weights[:] = weights
            for k, rows in enumerate(self.rows):
                lanes, entries = rows.entries_of(neurons)
                if not len(lanes):
                    continue
                channel, senders = unit.channels.index(rows.channel), rows.weights.indices[entries]
                if self.modes is None:  # then nothing asks that the neurons hear the same
                    shifts = rng.integers(clock.n_slots, size=len(lanes))
                else:
                    shifts = deal.shifts[senders] + np.rint(rows.delays_ms[entries] / clock.slot_ms).astype(np.int64)
                    received.shared[channel] += (
                        self.modes.received[k][neurons].astype(np.float32) @ answers[block % n_deals][k]
                    )
                scaled = rows.weights.data[entries] * deal.scales[senders]
                arrivals = Arrivals(lanes, deal.trains[senders], shifts % clock.n_slots, scaled)
                received.add_mean(channel, -received.add_trains(channel, arrivals, pool))
            for own, channel in enumerate(unit.channels):
                received.add_mean(own, mean[channel, neurons])
            return received

        return block_input

    def _deal(
        self, pools: Sequence[Pool], pool: Pool, rates: Floats, noises: Sequence[Floats], rng: np.random.Generator
    ) -> Deal:
        trains, scales, n_before = np.empty(len(rates), np.int64), np.empty(len(rates)), 0
        for members, own_pool, own_noises in zip(self._groups, pools, noises, strict=True):
            chosen, scales[members] = matched(own_pool, rates[members], own_noises, self.clock.period_ms, rng)
            trains[members], n_before = n_before + chosen, n_before + len(own_pool.weights)
        return Deal(pool, trains, scales, rng.integers(self.clock.n_slots, size=len(rates)))

    def _answers(self, deal: Deal) -> list[Singles]:
        if self.modes is None or self.loop is None:
            return []
        return self.modes.answers(self.loop, deal.binned(self.clock), self.clock)

    def step(
        self, generations: Sequence[Generation], remembered: Sequence[Sums], longest: float, is_pilot: bool
    ) -> bool:
        """Newton's step on all rates, which the fit to the last generations gives."""
        pairs = zip(self._last_membranes, generations, strict=True)
        self._samples.append([(membranes.of(one.neurons), one.rates) for membranes, one in pairs])
        fits = self._fits(self._samples[-_FITTED_GENERATIONS:])
        point = self._point(fits, self.neuron_rate)
        by_mean, by_noise = self._slopes(fits, point)
        # More spikes bring more noise too, and the fit cannot tell the two effects apart where the weights are alike.
        self.gains = by_mean + by_noise * np.divide(
            point.noise, point.mean, np.zeros_like(by_mean), where=point.mean != 0
        )
        damping = _PILOT_DAMPING if is_pilot else _DAMPING
        self.jacobian = self._jacobian(by_mean, by_noise)
        change = solve_shifted(self.jacobian, 1 + damping, point.mismatch)
        sizes, changes = (
            [np.sqrt(np.mean(one[members] ** 2)) for members in self.members] for one in (point.state, change)
        )
        length = np.max(changes / np.maximum(sizes, max(*sizes, 10 * SILENT) / 10)) / longest
        self.neuron_rate = np.maximum(point.state + change / max(length, 1.0), point.state / 10)
        self.rate = self.unit_means(self.neuron_rate)
        if self.rows and len(self._samples) >= _OPEN_GENERATIONS:
            if self.modes is None or self._were_pilots != is_pilot:
                self.modes, self._were_pilots = Modes(self.rows, self._groups, self.gains), is_pilot
            self._shapes = [self._shape(a, sums, point.noise) for a, sums in enumerate(remembered)]
            self.loop = self.modes.loop(self.gains, self._shapes)
        return bool(length < 1)

    def unit_means(self, values: Floats) -> Floats:
        return np.array([values[members].mean() for members in self.members])

    def _shape(self, a: int, sums: Sums, noise: Floats) -> tuple[Indices, Complexes]:
        """The regression weighs each neuron by the power of its input, and so must the mean of the static gains."""
        unit, members, shape = self.units[a], self.members[a], np.zeros((len(OMEGA), len(noise)), complex)
        for channel, response in zip(unit.channels, UnitResponse(unit, sums).of_rate.T, strict=False):
            if static := self.gains[channel, members] @ noise[channel, members]:
                shape[:, channel] = response * noise[channel, members].sum() / static
        return members, shape

    def _fits(self, samples: Sequence[Sequence[tuple[Membranes, Floats]]]) -> list[RateFit]:
        return [RateFit(of_unit, self.clock.period_ms) for of_unit in zip(*samples, strict=True)]

    def _rates_at(self, fits: Sequence[RateFit], mean: Floats, noise: Floats) -> Floats:
        rates = np.empty(self._circuit.n_neurons)
        for fit, members, membranes in zip(fits, self.members, self._membranes(mean, noise), strict=True):
            rates[members] = fit(membranes)
        return rates

    def _point(self, fits: Sequence[RateFit], rates: Floats) -> Point:
        mean, noise = self._received(self._circuit.with_sources(rates))
        return Point(rates, self._rates_at(fits, mean, noise) - rates, mean, noise)

    def _slopes(self, fits: Sequence[RateFit], point: Point) -> Floats:
        """`[2, channel, neuron]`: of the rates by the mean and by the noise."""
        inputs = np.array([point.mean, point.noise])
        slopes = np.zeros_like(inputs)
        for kind, channel in np.argwhere(inputs.any(axis=2)):
            moved = inputs.copy()
            moved[kind, channel] += (step := 1e-5 * abs(inputs[kind, channel]).max() + 1e-10)
            slopes[kind, channel] = (self._rates_at(fits, *moved) - point.state - point.mismatch) / step
        return slopes

    def _jacobian(self, by_mean: Floats, by_noise: Floats) -> Operator:
        def apply(change: Floats) -> Floats:
            mean, noise = self._received(np.append(change, np.zeros_like(self._circuit.source_rate)))
            return np.sum(by_mean * mean + by_noise * noise, axis=0)

        return Operator(self._circuit.n_neurons, apply)

    def _fits_to(self, kept: Sequence[bool]) -> list[RateFit]:
        return self._fits(list(compress(self._samples[-len(kept) :], kept)))

    def solved(self, kept: Sequence[bool], start: Floats) -> Point:
        """The rates at which the fit to the `kept` ones among the last generations is at rest."""
        fits = self._fits_to(kept)

        def jacobian(point: Point) -> Operator:
            return self._jacobian(*self._slopes(fits, point))

        return follow(lambda rates: self._point(fits, rates), jacobian, self._point(fits, start), step=10.0)

    def nearly_solved(self, kept: Sequence[bool], start: Floats) -> Floats:
        """The same in one step, from a `start` that is near them."""
        change = solve_shifted(self.jacobian, 1.0, self._point(self._fits_to(kept), start).mismatch)
        return np.maximum(start + change, 0.0)
