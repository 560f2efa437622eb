"""Runs the sampled paths of a network, and grows the tables until they cover the inputs that the paths reach."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ...sim.checks import Floats
from ..numerics.threads import map_in_threads
from . import kernels
from .carried import Carried
from .doubts import MOST_BEYOND, of_assumptions
from .layout import BEYOND, BLOCK, DRIVE_SCALE, HIGHEST, LASTING, LOWEST, SUM, Found, Records
from .network import CONSTANT, Network, Population
from .neuron_type import CONDUCTANCE, DRIVE, FAST, SLOW, NeuronType
from .records import blank_findings, records_of, scratch_for
from .schedules import Timetable
from .tables import Ranges, Resolution, chain_at, space_for, table_for, work_for

T = TypeVar("T")

RESOLUTIONS = (Resolution(15, 0.7), Resolution(31, 1.0), Resolution(47, 1.3), Resolution(79, 1.7))
"""The resolutions from coarse to fine. The error of each is estimated by its difference from the one before."""
_PILOT = Resolution(11, 0.55)
"""The cheap resolution of the pilot runs, which find the ranges of the inputs."""
_PILOT_PATHS, _MOST_PILOTS = 12, 8
_PATHS_A_PROBE, _FEWEST_PROBES, _FEWEST_PATHS = 32, 32, 256
_USUAL_WORK, _MOST_WORK = 1.2e10, 3e10
"""The usual and the largest budget for the paths, in units of `Paths.cost`. The usual one is about a core-minute."""
_MOST_TABLE_WORK = 1e9
_CHEAP, _NEAR = 0.2, 0.25
"""While the next resolution costs under the share _CHEAP of the budget, errors must be under _NEAR of a tolerance."""
_STEPS_AT_ONCE = 600_000
"""The largest number of steps in a batch, roughly, summed over its paths."""
_MARGIN = 0.12
"""The tables reach beyond the inputs that were seen by this share of their range."""
_FURTHEST_DRIVE, _CONDUCTANCES = 300.0, (0.1, 100.0)
"""The outer limits of any table: for the drive in SDs of the voltage, and for the conductance in units of the leak."""
_NOISE_RANGE = 25.0
"""The largest ratio of a table's highest noise power to its lowest. Weaker noise would need too many chain nodes."""


class Paths:
    """Runs a network through a timetable. Creating it runs the pilots that find the ranges of the inputs.

    `tallies` are the variables that every population carries for the statistics of single neurons.
    """

    def __init__(self, network: Network, timetable: Timetable, tallies: Sequence[Carried], seed: int) -> None:
        self.network, self.timetable, self._tallies, self._seed = network, timetable, tallies, seed
        guesses = np.array([_first_guess(*two) for two in zip(network.populations, network.types, strict=True)])
        self._ranges = self._ranges_for(guesses, guesses[:, 0, DRIVE])
        self.is_infinite = np.zeros(len(network.populations), bool)
        """Which populations' spikes are not drawn. A path then has their expected counts, given its inputs."""
        self.seen = np.empty(0)
        """`Found.seen` over the whole last run, with SUM turned into a mean and BEYOND into a share of the spikes."""
        rates = self._find_ranges()
        self.is_doubted = any(not doubt.statistics for doubt in of_assumptions(network, rates))
        """Whether all statistics are doubted already, so that a finer solution would be of no use."""

    @property
    def is_drawn(self) -> Floats:
        """For each population, whether its spikes are drawn in the paths that give the moments."""
        return self.network.fluctuates & ~self.is_infinite

    def _find_ranges(self) -> Floats:
        """Run pilots until the tables cover the inputs, and return the populations' mean rates per ms."""
        for _ in range(_MOST_PILOTS):
            n_paths = _PILOT_PATHS * self.network.fluctuates
            shares = self.run(_PILOT, n_paths, lambda _, found: found.fired.mean(axis=(0, 1)))
            has_moved = self._place_magnesium()
            if not self.widen() and not has_moved:
                break
        self._ranges = self._ranges_for(self.seen[..., [LOWEST, HIGHEST]].mT, self.seen[:, DRIVE, LASTING])
        return np.mean(shares, axis=(0, 1)) / self.network.step_ms

    def widen(self) -> bool:
        """Extend the tables' ranges to cover the inputs of the last run, and return whether any has grown."""
        low, high = np.transpose([self._ranges[one].ends for one in self.network.types], (1, 0, 2))
        is_covered = (self.seen[..., LOWEST] > low - 1e-6) & (self.seen[..., HIGHEST] < high + 1e-6)
        before, needed = (
            self._ranges,
            self._ranges_for(self.seen[..., [LOWEST, HIGHEST]].mT, self.seen[:, DRIVE, LASTING]),
        )
        if not is_covered.all():
            self._ranges = {key: _hull([before[key], needed[key]]) for key in before}
        return self._ranges != before

    def _ranges_for(self, ends: Floats, lasting: Floats) -> dict[NeuronType, Ranges]:
        """Return the table's ranges for each type of neuron, from `ends[population, low or high, input]`.

        Populations of one type share a table. `lasting` is each population's lowest lasting drive.
        """
        network, found = self.network, dict[NeuronType, Ranges]()
        for population, kind, own, lowest in zip(network.populations, network.types, ends, lasting, strict=True):
            ranges = _rounded_out(own, population.leak, _MARGIN if network.fluctuates else 0.0)
            ranges = ranges._replace(lasting_drive=float(np.floor(2 * lowest) / 2))
            found[kind] = _hull([ranges, found.get(kind, ranges)])
        return found

    def _place_magnesium(self) -> bool:
        """Linearise each magnesium block at the voltages that matter under the mean input. Return whether any moved."""
        has_moved = False
        for a, (population, kind) in enumerate(zip(self.network.populations, self.network.types, strict=True)):
            if any(current.receptor.magnesium_mm for current in population.currents):
                inputs = np.maximum(self.seen[a, :, SUM], np.array([-3, *self._ranges[kind].low[CONDUCTANCE:]]))
                space = space_for(kind, Ranges(tuple(inputs), tuple(inputs)), 1.0)
                before = np.dot(*population.sensitive)
                population.sensitive = (
                    space.voltages,
                    chain_at(space, inputs, self.network.step_ms).sensitive_voltages(),
                )
                has_moved |= abs(np.dot(*population.sensitive) - before) > 0.5
        return has_moved

    def _records(self, resolution: Resolution) -> Records:
        network = self.network
        tables = [
            (self._ranges[kind], table_for(kind, self._ranges[kind], resolution, network.step_ms), kind.tau_ms)
            for kind in network.types
        ]
        parts = network.model, network.populations, network.cues, tables
        records = records_of(*parts, resolution.width, self.timetable, self._tallies)
        records.senders["size"][np.flatnonzero(self.is_infinite)] = 1e15
        return records

    def cost(self, resolution: Resolution) -> float:
        """Return the work of running one path in every condition, counted in products of blocks.

        The rest of a population's step counts as 45 such products.
        """
        network, timetable = self.network, self.timetable
        releases = [{one.feed.outlet for one in population.currents} - {None} for population in network.populations]
        n_variables = sum(len(one.release.start) for one in set().union(*releases) if one is not None)
        n_states = (2 + len(self._tallies) // 2) * len(network.populations) + n_variables
        a_step = 45 * len(network.populations) + n_states * (resolution.width / BLOCK) ** 2
        return a_step * timetable.n_steps * len(timetable.conditions)

    def resolved(
        self, probe: Callable[[Resolution, int], T], errors: Callable[[T, T], dict[str, float]], n_paths: int
    ) -> tuple[Resolution, T, dict[str, float]]:
        """Return the first resolution that agrees with the one before, with its result from `probe` and its errors.

        The search ends sooner if the next resolution costs too much for `n_paths`, or if the prediction `is_doubted`.
        `errors` gives the differences between two results of `probe`, each over its tolerance. Half of each difference
        is taken as the error of the finer result, since a step in resolution has been seen to cut the error to a third
        or less.
        """
        n_probes = min(n_paths, max(n_paths // _PATHS_A_PROBE, _FEWEST_PROBES))
        coarse = probe(RESOLUTIONS[0], n_probes)
        for resolution, finer in zip(RESOLUTIONS[1:], [*RESOLUTIONS[2:], None], strict=True):
            fine = probe(resolution, n_probes)
            found = {name: difference / 2 for name, difference in errors(coarse, fine).items()}
            if finer is None or self.is_doubted or (work := self._work(finer, n_paths)) > 1:
                break
            if max(found.values()) < (_NEAR if work < _CHEAP else 1):
                break
            coarse = fine
        return resolution, fine, found

    def _work(self, resolution: Resolution, n_paths: int) -> float:
        """Return the work for the tables or for the paths, whichever is the larger share of its budget."""
        tables = sum(work_for(kind, ranges, resolution) for kind, ranges in self._ranges.items())
        return max(tables / _MOST_TABLE_WORK, self.cost(resolution) * n_paths / _MOST_WORK)

    def affordable_paths(self, most: int) -> int:
        most = most // 4 if self.is_doubted else most
        batches = max(_USUAL_WORK // (_FEWEST_PATHS * self.cost(RESOLUTIONS[1])), 1)
        return int(min(_FEWEST_PATHS * batches, most))

    def covered(self, run: Callable[[], T]) -> T:
        """Return `run()`. If too many spikes came at inputs outside the tables, widen the tables and run once more."""
        found = run()
        return run() if self.seen[..., BEYOND].max() > MOST_BEYOND and self.widen() else found

    def run(
        self, resolution: Resolution, n_paths: int, reduce: Callable[[int, Found], T], n_batches: int = 1
    ) -> list[list[T]]:
        """Run the paths in batches, and return `reduce(batch number, found)` as `[condition][batch]`.

        If `n_paths` is 0, one path is run without noise. A path's random numbers depend only on its condition and its
        index, so two resolutions give paths that stay close for a while.
        """
        records, timetable, protocol = self._records(resolution), self.timetable, self.network.model.protocol
        n_reads, n = 0 if protocol is None else len(protocol.read_ms), max(n_paths, 1)
        n_batches = min(max(n_batches, -(-n * timetable.n_steps // _STEPS_AT_ONCE), -(-n // 512)), n)
        sequences = np.random.SeedSequence(self._seed).spawn(len(timetable.conditions))
        seeds = [np.array_split(one.generate_state(n, np.uint64), n_batches) for one in sequences]

        def batch(k: int) -> tuple[T, Floats, Floats]:
            condition, place = divmod(k, n_batches)
            found = blank_findings(len(seeds[condition][place]), timetable.n_steps, n_reads, records.n_populations)
            schedule = timetable.conditions[condition]
            kernels.run_paths(records, schedule, n_paths > 0, seeds[condition][place], scratch_for(records), found)
            return reduce(k, found), found.seen, found.expected.sum(axis=0)

        reduced, seen, spikes = zip(*map_in_threads(batch, n_batches * len(seeds)), strict=True)
        self.seen = np.sum(seen, axis=0)
        self.seen[..., LOWEST], self.seen[..., HIGHEST] = np.min(seen, 0)[..., LOWEST], np.max(seen, 0)[..., HIGHEST]
        self.seen[..., LASTING] = np.min(seen, axis=0)[..., LASTING]
        self.seen[..., SUM] /= n * len(seeds) * timetable.n_steps
        self.seen[..., BEYOND] /= np.sum(spikes, axis=0)[:, None] + 1e-6 * n * len(seeds) * timetable.n_steps
        return [list(reduced[k : k + n_batches]) for k in range(0, len(reduced), n_batches)]


def _first_guess(population: Population, kind: NeuronType) -> Floats:
    """Guess the ranges `[low or high, input]` of a population's inputs, before any path has run.

    Both ends have only the constant inputs, except that the high end adds the typical power of the varying noises.
    """
    inputs = np.tile(population.constant_inputs, (2, 1))
    for noise in (noise for noise in population.noises if noise.feed != CONSTANT):
        inputs[1, FAST if noise.receptor.jumps else SLOW] += noise.power * noise.typical_feed
    inputs[:, DRIVE] /= inputs[1, CONDUCTANCE] * kind.voltage_sd(*inputs[1, CONDUCTANCE:])
    return inputs


def _rounded_out(ends: Floats, leak: float, margin: float) -> Ranges:
    """Widen the ranges by a margin and round them outward to a fixed lattice, so that similar models share tables."""
    drive = np.arcsinh(np.clip(ends[:, DRIVE], -_FURTHEST_DRIVE, _FURTHEST_DRIVE) / DRIVE_SCALE)
    found = np.empty((2, 4))
    found[:, DRIVE] = DRIVE_SCALE * np.sinh(_outward(drive, margin * np.ptp(drive) + 0.15, 0.1))
    ends = np.maximum(ends, 0)
    ends[:, CONDUCTANCE] = np.clip(ends[:, CONDUCTANCE], *np.multiply(_CONDUCTANCES, leak))
    for axis in (CONDUCTANCE, FAST, SLOW):
        found[:, axis] = low, high = ends[:, axis]
        if high - low > 1e-6 * high:
            logs = np.log([max(low, 1e-3 * high), high])
            found[:, axis] = np.exp(_outward(logs, margin * min(np.ptp(logs), 1.0), 0.02)) * [low > 1e-3 * high, 1]
    found[0, FAST + np.argmax(found[1, FAST:])] += max(found[1, FAST:].sum() / _NOISE_RANGE - found[0, FAST:].sum(), 0)
    low, high = (tuple(float(f"{value:.8g}") for value in row) for row in found)
    return Ranges(low, high)


def _outward(ends: Floats, margin: float, spacing: float) -> Floats:
    return spacing * np.array([np.floor((ends[0] - margin) / spacing), np.ceil((ends[1] + margin) / spacing)])


def _hull(ranges: Sequence[Ranges]) -> Ranges:
    lows, highs, lasting = zip(*ranges, strict=True)
    return Ranges(tuple(np.min(lows, axis=0).tolist()), tuple(np.max(highs, axis=0).tolist()), min(lasting))
