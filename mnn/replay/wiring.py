"""What the `replay` theory needs of a wiring: which neuron receives which train, and how the rates are stepped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ...sim.checks import Complexes, Floats, PerNeuron
from ...sim.model.ensemble import Ensemble, Link
from ..inputs.releases import Release, release_of
from ..populations.afferents import Afferents
from ..populations.loop import OMEGA
from .clock import Clock
from .generation import Generation, Sums
from .inputs import BlockInput, Scratch
from .train_kernels import N_MARKS
from .trains import Pool
from .units import Analysis, ReplayedUnit

SILENT = 1e-6
"""The rate per ms below which a unit counts as silent. A whole generation would show about one spike at this rate."""
_MOST_MARKED_INPUTS = 300
"""With more inputs per neuron, each is so small that the extra marks add more noise than they explain."""
_DENSE = 0.5
"""A neuron that receives over this share of a population has too few private fluctuations to measure its response."""

Dealer = Callable[[int, int, bool, np.random.Generator], BlockInput]
"""A function that builds a block's input from (replayed unit, block number, whether it is measured, generator)."""


class Wiring(ABC):
    """The base of the two kinds of wiring: the mean over random wirings, and one given wiring.

    `kinds` has, for each unit of the ensemble, the index of the unit that is replayed in its place. `shared` says what
    the regression does with the shared fluctuations (see `Regressors.shared`), except that a dense wiring always merges
    them with the trains. If `shared` is None, no response is measured.
    """

    def __init__(self, ensemble: Ensemble, kinds: Sequence[int], shared: str | None) -> None:
        self.ensemble, self.afferents = ensemble, Afferents(ensemble)
        self.clock = Clock(ensemble, self.afferents)
        replayed, self.kind_of = np.unique(kinds, return_inverse=True)
        """For each unit of the ensemble, the index in `units` of the replayed unit that stands for it."""
        self.senders = np.append(self.kind_of, len(replayed) + np.arange(len(ensemble.sources)))
        """`kind_of`, followed by the indices of the sources, which are numbered after the `units`."""
        in_degrees = np.zeros(len(ensemble.units))
        for link in ensemble.links:
            in_degrees[link.target] += link.in_degrees.mean
        is_dense = any(link.in_degrees.overlap > _DENSE for link in ensemble.links)
        has_marks = 0 < in_degrees.max() <= _MOST_MARKED_INPUTS and not is_dense
        analysis, scratch = (
            Analysis(N_MARKS if has_marks else 1, "merged" if is_dense and shared else shared),
            Scratch(),
        )
        self.units = [ReplayedUnit(ensemble, a, self.afferents, self.clock, analysis, scratch) for a in replayed]
        self.rate = np.zeros(len(self.units))
        """The mean rate of each of the `units` that the next generation's input stands for."""

    def start_at(self, rates: Sequence[PerNeuron]) -> None:
        """Set the rates per ms to start from. Each of the `units` has one rate, or one for each of its neurons."""
        self.rate = np.array([np.mean(one) for one in rates])

    def releases_of(self, pools: Sequence[Pool], rates: Floats) -> dict[tuple[int, Release | None], tuple[Pool, float]]:
        """Return the trains of each replayed sender and release, and what a spike releases at that sender's rate.

        The units are told how the releases respond to the rates, which is taken to be as under Poisson spikes.
        """
        found: dict[tuple[int, Release | None], tuple[Pool, float]] = {}
        for unit in self.units:
            responses = []
            for link, _ in unit.links:
                sender, release = key = self.key_of(link)
                if release is None:
                    found[key] = pools[sender], 1.0
                    responses.append(1.0)
                    continue
                mean, response = release.under_poisson(rates[sender], OMEGA)
                if key not in found:
                    pool = pools[sender].through(release, self.clock)
                    found[key] = pool, float(mean) * pool.over_poisson(release, self.clock.period_ms)
                responses.append(found[key][1] * response)
            if any(self.key_of(link)[1] for link, _ in unit.links):
                unit.set_releases(responses)
        return found

    def key_of(self, link: Link) -> tuple[int, Release | None]:
        """Return the index of the link's sender among the `units` and then the sources, and the link's release rule."""
        return int(self.senders[link.sender]), release_of(link.receptor, link.short_term)

    @abstractmethod
    def dealer(self, pools: Sequence[Pool], replayed: Complexes, n_blocks: int, rng: np.random.Generator) -> Dealer:
        """Return the function that builds the input of each block of the next generation.

        `pools` has the trains of each of the `units` and then of each source. `replayed` holds the cross-spectra of the
        mean activities.
        """

    @abstractmethod
    def step(
        self, generations: Sequence[Generation], remembered: Sequence[Sums], longest: float, is_pilot: bool
    ) -> bool:
        """Step the rates by at most the share `longest`, and return whether a shorter step sufficed."""
