"""The `mean-field` theory. docs/population-theories.md has its equations, and the evidence for each limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...sim.model import Feature, Model
from ..populations.theory import PopulationTheory, Solved
from ..results.doubts import Doubt
from ..results.prediction import SILENT_HZ

if TYPE_CHECKING:
    from .solver import MeanFieldSolver, Point

_MOST_LAG, _LARGEST_SPIKE, _MOST_COLOUR = 0.1, 0.06, 0.04
_HIGH_START = 0.1
"""Another stable state is looked for from this rate, in spikes per ms."""


@dataclass(frozen=True, kw_only=True)
class MeanField(PopulationTheory):
    """The diffusion approximation, in which every neuron feels white Gaussian noise."""

    name: ClassVar[str] = "mean-field"
    features: ClassVar[frozenset[Feature]] = frozenset({Feature.CONDUCTANCES, Feature.TOO_LARGE_TO_DRAW})

    def obstacle(self, model: Model) -> str | None:
        if cause := super().obstacle(model):
            return cause
        differ = any(np.ptp(unit.neuron._table, axis=1).any() or np.ptp(unit.std) for unit in model.ensemble.units)
        return "the neurons of a population differ in their parameters or their noise" if differ else None

    def stationary_state(self, model: Model, start_rate: float, own_wiring: bool) -> Solved:
        from ..populations.summary import statistics_of  # these are slow to import
        from .solver import MeanFieldSolver

        solver = MeanFieldSolver(model.ensemble)
        point = solver.fixed_point(solver.uniform_state(start_rate))
        loop, power = solver.linearised(point)
        found = statistics_of(model.ensemble, solver.state(point, loop, power), model.window_ms)
        return Solved(found, loop.stability, point.converged, point.residual, _doubts(solver, point, not start_rate))


def _doubts(solver: "MeanFieldSolver", point: "Point", from_silence: bool) -> Iterator[Doubt]:
    is_firing, received = 1000 * point.rate > SILENT_HZ, solver.input_at(point.state)
    other = solver.fixed_point(solver.uniform_state(_HIGH_START)) if from_silence else point
    if other.converged and abs(other.rate - point.rate).max() > max(0.01 * point.rate.max(), SILENT_HZ / 1000):
        text = f"There is another state, with rates up to {1000 * other.rate.max():.3g} Hz. start_rate_hz chooses."
        yield Doubt("several_states", text)
    if not is_firing.any():
        return
    if (lag := (received.lag_ms / received.tau_m)[is_firing].max()) > _MOST_LAG:
        text = f"The synapses take {lag:.2g} times as long as the membrane, so their noise is not white: try replay."
        yield Doubt("slow_synapses", text, lag, _MOST_LAG)
    if (size := solver.spike_sizes(point)[is_firing].max()) > _LARGEST_SPIKE:
        text = f"A spike moves the voltage by {size:.0%} of the way to threshold, which is no diffusion: try replay."
        yield Doubt("large_spikes", text, size, _LARGEST_SPIKE)
    coloured = solver.fixed_point(point.state, solver.fano_factors(point))
    if (change := abs(coloured.rate[is_firing] / point.rate[is_firing] - 1).max()) > _MOST_COLOUR:
        text = f"The network's own spike trains are not Poisson, which may move the rates by {change:.0%}: try replay."
        yield Doubt("coloured_noise", text, change, _MOST_COLOUR)
