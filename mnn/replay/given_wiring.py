"""The wiring of one drawn circuit, in which every neuron keeps a rate of its own."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...sim.checks import Complexes, Floats, Indices, PerNeuron, Singles
from ...sim.model import Model
from ..numerics.matrices import solve_shifted
from ..populations.loop import OMEGA, Loop
from .dealing import Deal, joined, matched, sampled
from .generation import Generation, Sums
from .inputs import BlockInput
from .marked_loop import UnitResponse
from .membrane_kernels import LANES
from .modes import Modes
from .rate_fit import RateFit
from .rate_map import Point, RateMap, Sample
from .synapse_rows import Rows, rows_of
from .trains import Arrivals, Pool
from .wiring import SILENT, Dealer, Wiring

_PILOT_DAMPING, _DAMPING = 0.5, 0.2
_FITTED_GENERATIONS = 3
"""The fit that guides a step uses this many of the latest generations."""
_OPEN_GENERATIONS = 3
"""The loop is closed only after this many generations, since the first ones show the response to Poisson trains."""
_SENDERS_A_DEAL = 1000
"""A network with fewer senders deals its trains several times a generation, or all inputs would be much the same."""


class GivenWiring(Wiring):
    def __init__(self, model: Model, measures_response: bool = True) -> None:
        super().__init__(model.ensemble, range(len(model.ensemble.units)), "apart" if measures_response else None)
        self._circuit, self.rows = model.circuit, list(rows_of(model.circuit, self.afferents))
        everyone = np.arange(self._circuit.n_units)
        self.members = [everyone[one.unit.neurons] for one in self.units]
        self._groups = self.members + [everyone[trains] for trains in self._circuit.sources.values()]
        self._map = RateMap(self._circuit, self.rows, self.units, self.members)
        self.start_at(self.rate.tolist())

    def start_at(self, rates: Sequence[PerNeuron]) -> None:
        self.neuron_rate = np.empty(self._circuit.n_neurons)
        for members, rate in zip(self.members, rates, strict=True):
            self.neuron_rate[members] = rate
        super().start_at(rates)
        self._samples: list[Sample] = []
        self.modes: Modes | None = None
        self.loop: Loop | None = None
        self._were_pilots = True

    def dealer(self, pools: Sequence[Pool], replayed: Complexes, n_blocks: int, rng: np.random.Generator) -> Dealer:
        rates, pool = self._circuit.with_sources(self.neuron_rate), joined(pools)
        self.releases_of(pools, np.append(self.rate, self.afferents.source_rate))
        for own in self._map.releases.values():
            own.learn(pools, self._groups, rates, self.clock)
        passed = {release: pool.through(release, self.clock) for release in {rows.release for rows in self.rows}}
        mean, noise = self._map.received(rates)
        self._last_membranes = self._map.membranes(mean, noise)
        noises = [one.variables[0] for one in self._last_membranes]
        noises += [np.zeros(len(trains)) for trains in self._groups[len(noises) :]]
        n_deals = int(np.clip(_SENDERS_A_DEAL // len(rates), 1, n_blocks))
        deals = [self._deal(pools, pool, rates, noises, rng) for _ in range(n_deals)]
        answers = [self._answers(deal) for deal in deals]
        samples = [sampled(rates[members], n_blocks * LANES, rng) for members in self.members]

        def block_input(a: int, block: int, is_measured: bool, rng: np.random.Generator) -> BlockInput:
            unit, (chosen, weights) = self.units[a], (one[block::n_blocks] for one in samples[a])
            received, neurons = unit.blank_input(chosen, is_measured), self.members[a][chosen]
            received.weights[:] = weights
            for k, rows in enumerate(self.rows):
                if len((arrivals := self._arrivals(rows, neurons, deals[block % n_deals], rng)).lanes):
                    channel = unit.channels.index(rows.channel)
                    received.add_mean(channel, -received.add_trains(channel, arrivals, passed[rows.release]))
                    if self.modes is not None:
                        heard = self.modes.received[k][neurons].astype(np.float32)
                        received.shared[channel] += heard @ answers[block % n_deals][k]
            for own, channel in enumerate(unit.channels):
                received.add_mean(own, mean[channel, neurons])
            return received

        return block_input

    def _arrivals(self, rows: Rows, neurons: Indices, deal: Deal, rng: np.random.Generator) -> Arrivals:
        """Return the synapses onto these neurons, each with the train that its sender was dealt.

        While the loop is open, a sender's targets need not get its spikes at the same times, so every synapse has its
        own random shift.
        """
        lanes, entries = rows.entries_of(neurons)
        senders, clock = rows.weights.indices[entries], self.clock
        if self.modes is None:
            shifts = rng.integers(clock.n_slots, size=len(lanes))
        else:
            shifts = deal.shifts[senders] + np.rint(rows.delays_ms[entries] / clock.slot_ms).astype(np.int64)
        weights = rows.weights.data[entries] * deal.scales[senders]
        return Arrivals(lanes, deal.trains[senders], shifts % clock.n_slots, weights)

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
        """Take a damped Newton step in all neurons' rates, on the fit to the last generations, and update the loop."""
        pairs = zip(self._last_membranes, generations, strict=True)
        self._samples.append([(membranes.of(one.neurons), one.rates) for membranes, one in pairs])
        fits = self._map.fits(self._samples[-_FITTED_GENERATIONS:])
        point = self._map.point(fits, self.neuron_rate)
        by_mean, by_noise = self._map.slopes(fits, point)
        self.jacobian = self._map.jacobian(by_mean, by_noise, point)
        change = solve_shifted(self.jacobian, 1 + (_PILOT_DAMPING if is_pilot else _DAMPING), point.mismatch)
        sizes, changes = np.sqrt(self.unit_means(point.state**2)), np.sqrt(self.unit_means(change**2))
        length = np.max(changes / np.maximum(sizes, max(*sizes, 10 * SILENT) / 10)) / longest
        self.neuron_rate = np.maximum(point.state + change / max(length, 1.0), point.state / 10)
        self.rate = self.unit_means(self.neuron_rate)
        if self.rows and len(self._samples) >= _OPEN_GENERATIONS:
            # More spikes bring more noise too, and the fit cannot tell the two effects apart where weights are alike.
            weights = np.divide(point.noise, point.mean, np.zeros_like(by_mean), where=point.mean != 0)
            gains = by_mean + by_noise * weights
            if self.modes is None or self._were_pilots != is_pilot:
                self.modes, self._were_pilots = Modes(self._linearised_rows(), self._groups, gains), is_pilot
            shapes = [self._shape(a, sums, gains, point.noise) for a, sums in enumerate(remembered)]
            self.loop = self.modes.loop(gains, shapes)
        return bool(length < 1)

    def _linearised_rows(self) -> list[Rows]:
        """Return the rows with plastic and saturating synapses linearised around the present rates.

        Their weights are scaled by the response to a lasting change of rate, and `delay` takes the frequency
        dependence.
        """
        rates, found = self._circuit.with_sources(self.neuron_rate), []
        for rows in self.rows:
            if rows.release is None:
                found.append(rows)
                continue
            response = self._map.releases[rows.release].response(rates, abs(rows.weights).sum(axis=0), OMEGA)
            static = response[0].real
            linear = rows._replace(weights=rows.weights * static, squares=rows.squares * static**2)
            found.append(linear._replace(delay=rows.delay * response / static))
        return found

    def unit_means(self, values: Floats) -> Floats:
        return np.array([values[members].mean() for members in self.members])

    def _shape(self, a: int, sums: Sums, gains: Floats, noise: Floats) -> tuple[Indices, Complexes]:
        """Return the neurons of unit `a`, and their response `[band, channel]` divided by their mean static gain.

        The regression weights each neuron by the power of its input, so the mean of the static gains does too.
        """
        unit, members, shape = self.units[a], self.members[a], np.zeros((len(OMEGA), len(noise)), complex)
        for channel, response in zip(unit.channels, UnitResponse(unit, sums).of_rate.T, strict=False):
            if static := gains[channel, members] @ noise[channel, members]:
                shape[:, channel] = response * noise[channel, members].sum() / static
        return members, shape

    def _fits_to(self, kept: Sequence[bool]) -> list[RateFit]:
        return self._map.fits(list(compress(self._samples[-len(kept) :], kept)))

    def solved(self, kept: Sequence[bool], start: Floats) -> Point:
        """Return the fixed point of the rates, under a fit to those of the last generations that `kept` selects."""
        return self._map.at_rest(self._fits_to(kept), start)

    def nearly_solved(self, kept: Sequence[bool], start: Floats) -> Floats:
        """Return nearly the rates of `solved`, by one Newton step from a `start` that is close to them."""
        change = solve_shifted(self.jacobian, 1.0, self._map.point(self._fits_to(kept), start).mismatch)
        return np.maximum(start + change, 0.0)
