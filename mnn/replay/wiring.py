"""What the `replay` theory needs of a wiring: who hears which train, and how the rates are stepped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ...sim.checks import PerNeuron
from ...sim.model.ensemble import Ensemble
from ..neurons.passage import Complexes
from ..populations.afferents import Afferents
from .clock import Clock
from .generation import Generation, Sums
from .inputs import BlockInput, Scratch
from .train_kernels import N_MARKS
from .trains import Pool
from .units import Analysis, ReplayedUnit

SILENT = 1e-6
"""Spikes per ms, of which a generation would show about one."""
_MOST_MARKED_INPUTS = 300
"""Where a neuron has more, each is so small that the marks add more noise than they explain."""
_DENSE = 0.5
"""A neuron that hears more than this share of a population has too few fluctuations of its own to show its response."""

Dealer = Callable[[int, int, bool, np.random.Generator], BlockInput]
"""It gives the input of a replayed unit's k-th block, which is measured or not."""


class Wiring(ABC):
    """`shared` says what the regression does with the shared fluctuations, unless the wiring is dense.

    If it is None, no response is measured.
    """

    def __init__(self, ensemble: Ensemble, kinds: Sequence[int], shared: str | None) -> None:
        self.ensemble, self.afferents = ensemble, Afferents(ensemble)
        self.clock = Clock(ensemble, self.afferents)
        replayed, self.kind_of = np.unique(kinds, return_inverse=True)
        """For each unit of the ensemble, the place in `units` of the one that stands for it."""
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
        """Each of the `units` has one rate, or one for each of its neurons."""
        self.rate = np.array([np.mean(one) for one in rates])

    @abstractmethod
    def dealer(self, pools: Sequence[Pool], replayed: Complexes, n_blocks: int, rng: np.random.Generator) -> Dealer:
        """`pools` are of each of the `units` and then the sources. `replayed` are the mean activities' spectra."""

    @abstractmethod
    def step(
        self, generations: Sequence[Generation], remembered: Sequence[Sums], longest: float, is_pilot: bool
    ) -> bool:
        """Step the rates by at most the share `longest`. Returns whether a shorter step sufficed."""
