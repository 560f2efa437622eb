"""The `mean-field` theory. docs/methods/populations.md has its equations, and the evidence for each limit."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Feature, Model
from ..populations.theory import PopulationTheory, Solved


@dataclass(frozen=True, kw_only=True)
class MeanField(PopulationTheory):
    """The diffusion approximation, in which every neuron feels white Gaussian noise."""

    name: ClassVar[str] = "mean-field"
    is_first_look: ClassVar[bool] = True
    features: ClassVar[frozenset[Feature]] = frozenset({Feature.CONDUCTANCES, Feature.TOO_LARGE_TO_DRAW})

    def obstacle(self, model: Model) -> str | None:
        if cause := super().obstacle(model):
            return cause
        differ = any(np.ptp(unit.neuron._table, axis=1).any() or np.ptp(unit.std) for unit in model.ensemble.units)
        return "the neurons of a population differ in their parameters or their noise" if differ else None

    def stationary_state(self, model: Model, start_rate: float, own_wiring: bool) -> Solved:
        from ..populations.loop import Loop  # these are slow to import
        from ..populations.scatter import scatter_of
        from ..populations.summary import State, statistics_of
        from .doubts import doubts_about
        from .solver import MeanFieldSolver

        solver = MeanFieldSolver(model.ensemble)
        point = solver.fixed_point(solver.uniform_state(start_rate))
        loop, power = solver.linearised(point)
        state, n = solver.state(point, loop, power, model.window_ms), len(point.rate)
        found = statistics_of(model.ensemble, state, model.window_ms)

        def state_with(scales: Floats) -> State:
            return state._replace(cross_spectra=solver.cross_spectra(Loop(loop.gain * scales[:, None]), power))

        if point.converged and not model.has_given_wiring:
            found |= scatter_of(
                model.ensemble, state, found, loop.propagator[0, :n, :n].real, state_with, model.window_ms
            )
        return Solved(
            found, loop.stability, point.converged, point.residual, doubts_about(model, solver, point, not start_rate)
        )
