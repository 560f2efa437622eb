"""The iteration of `replay`: uncoupled neurons receive their own earlier spike trains, until input and output agree.

The method follows Lerchner et al. (2006) and Dummer, Wieland and Lindner (2014). Whole trains are replayed, which
keeps the input's colour, skew and bursts. docs/methods/populations.md has the steps of a generation.
"""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats, PerNeuron, Singles
from ..numerics.threads import map_in_threads
from ..populations.loop import OMEGA, sizes_of
from .generation import Generation, Sums
from .marked_loop import MarkedLoop, UnitResponse
from .trains import Pool
from .units import Block
from .wiring import Wiring

_LOG = logging.getLogger(__name__)

_HIGHEST_START = 5e-3
"""The highest rate per ms at which a start from silence begins.

Uncoupled neurons may fire far faster than the network does, and from such rates the steps can lead to saturation.
"""
_PILOT_BLOCKS, _FEWEST_PILOTS, _MOST_PILOTS, _SHORT_STEPS = 2, 8, 60, 3
_LONGEST_STEP = 0.3
"""The rates change by at most this share in one step."""
_MEASURED = 0.5
_MEMORY = 0.6
"""The share of the earlier generations in the responses and spectra that shape the next one."""


@cache
def _normals() -> Singles:
    """A stock of white noise, whose mean is exactly 0 and whose variance is exactly 1."""
    rng = np.random.default_rng(0)
    half = rng.standard_normal(2**17)
    return (rng.permutation(np.append(half, -half)) / np.sqrt(np.mean(half**2))).astype(np.float32)


class Record(NamedTuple):
    """A generation of all replayed units."""

    units: list[Generation]
    given: Floats
    """The units' rates per ms that the generation's input stood for."""
    replayed: Complexes
    """The cross-spectra of the mean activities in the generation's input."""
    rate: Floats
    """The units' rates per ms after the step that followed the generation."""


class ReplaySolver:
    """Runs one generation after another. It holds the latest trains and spectra, and its `wiring` holds the rates."""

    def __init__(self, wiring: Wiring, seed: int) -> None:
        self.wiring, self.seed, self._sizes = wiring, seed, sizes_of(wiring.ensemble)
        self._count, self.pools, self._remembered = 0, list[Pool](), list[Sums]()
        self.fired = np.zeros(len(wiring.units))
        """The rates of the last generation."""
        self._replayed = np.zeros((len(OMEGA), len(self._sizes), len(self._sizes)), complex)

    def _random(self, *key: int) -> np.random.Generator:
        """Return this generation's random stream for `key`. Each block has its own, so threads change no result."""
        return np.random.default_rng([self.seed, self._count, len(key), *key])

    def start_at(self, rates: Iterable[PerNeuron]) -> None:
        """Start the iteration from Poisson trains, at the given rates per ms of each replayed unit."""
        self.wiring.start_at(rates := list(rates))
        self.pools = [Pool.poisson(one, self.wiring.clock, self._random(2, a)) for a, one in enumerate(rates)]

    def start_from_silence(self) -> None:
        self.start_at(np.zeros(len(self.wiring.units)))
        self.fire(_PILOT_BLOCKS)
        rate = np.minimum(self.fired, _HIGHEST_START)
        self.start_at(np.maximum(rate, rate.max() / 10))

    def fire(self, n_blocks: int, measured: float = _MEASURED) -> list[Generation]:
        """Run a generation of `n_blocks` blocks for each unit and keep its trains, without stepping the rates.

        The response is measured in the share `measured` of the blocks.
        """
        self._count += 1
        _LOG.info("replaying generation %d", self._count)
        wiring, rng = self.wiring, self._random()
        of_sources = [Pool.poisson(source.rate, wiring.clock, rng) for source in wiring.ensemble.sources]
        deal = wiring.dealer([*self.pools, *of_sources], self._replayed, n_blocks, rng)

        def block(k: int) -> Block:
            (a, place), rng = divmod(k, n_blocks), self._random(3, k)
            return wiring.units[a].block(deal(a, place, place < measured * n_blocks, rng), _normals(), rng)

        blocks = map_in_threads(block, len(wiring.units) * n_blocks)
        generations, self.pools = [], []
        for unit in wiring.units:
            generations.append(Generation(unit, own := list(islice(blocks, n_blocks))))
            self.pools.append(generations[-1].pool_of(own))
        self.fired = np.array([one.rate for one in generations])
        return generations

    def pilot(self, n_blocks: int = _PILOT_BLOCKS, longest: float = _LONGEST_STEP) -> bool:
        """Run a small generation (a "pilot") and step the rates. Return whether the step was below `longest`."""
        units = self.fire(n_blocks)
        return self.wiring.step(units, self._remember(units), longest, is_pilot=True)

    def run_pilots(self) -> None:
        """Run pilots until their steps are short. The first three have no shared fluctuations in their input."""
        n_short = 0
        for count in range(1, _MOST_PILOTS + 1):
            n_short += self.pilot()
            if count % 3 == 0:
                self._replayed = self.loop_of(self._remembered).cross_spectra(self._replayed)
            if count >= _FEWEST_PILOTS and n_short >= _SHORT_STEPS:
                break

    def run(self, n_generations: int, n_blocks: int, measured: float = _MEASURED) -> list[Record]:
        records = []
        for _ in range(n_generations):
            given, units = self.wiring.rate, self.fire(n_blocks, measured)
            self.wiring.step(units, self._remember(units), _LONGEST_STEP, is_pilot=False)
            records.append(Record(units, given, self._replayed, self.wiring.rate))
            self._replayed = self.loop_of(self._remembered).cross_spectra(self._replayed)
        return records

    def _remember(self, units: Sequence[Generation]) -> list[Sums]:
        latest = [one.sums for one in units]
        pairs = zip(self._remembered or latest, latest, strict=True)
        self._remembered = [Sums.mean(two, [_MEMORY, 1 - _MEMORY]) for two in pairs]
        return self._remembered

    def loop_of(self, sums: Sequence[Sums]) -> MarkedLoop:
        responses = [UnitResponse(*two) for two in zip(self.wiring.units, sums, strict=True)]
        return MarkedLoop([responses[a] for a in self.wiring.kind_of], self._sizes, self.wiring.afferents.source_rate)
