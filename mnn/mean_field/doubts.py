"""The doubts of the `mean-field` theory. docs/methods/doubts.md has the evidence for each limit."""

from collections.abc import Iterator

import numpy as np

from ...sim.model import Model
from ..results.doubts import TOLERANCES, Doubt
from ..results.prediction import SILENT_HZ
from .solver import MeanFieldSolver, Point

_HIGH_START = 0.1
"""Another stable state is looked for from this rate, in spikes per ms."""
_MOST_DEPARTURE = 0.14
"""The limit on the sum of two small numbers that the diffusion approximation neglects.

They are the synaptic over the membrane time constant, and a spike's size over the distance from reset to threshold. On
the corpus of test models (docs/trust.md), the errors reached their tolerances at this sum.
"""
_ROOM = {"rate_sd_hz": 2.5}
"""The factor by which a statistic tolerates a larger departure."""


def doubts_about(model: Model, solver: MeanFieldSolver, point: Point, from_silence: bool) -> Iterator[Doubt]:
    other = solver.fixed_point(solver.uniform_state(_HIGH_START)) if from_silence else point
    if other.converged and abs(other.rate - point.rate).max() > max(0.01 * point.rate.max(), SILENT_HZ / 1000):
        text = f"There is another state, with rates up to {1000 * other.rate.max():.3g} Hz. Choose with start_rate_hz."
        yield Doubt("several_states", text)
    if model.has_given_wiring and model.ensemble.recurrent_links:
        text = "A matrix of weights is taken as random wiring. Use --theory replay, which keeps its structure."
        yield Doubt("structure_lost", text)
    yield from _of_white_noise(solver, point)


def _of_white_noise(solver: MeanFieldSolver, point: Point) -> Iterator[Doubt]:
    """Yield the doubts that arise because the real input is not white noise.

    Synapses filter it, spikes have a finite size, and the senders' trains are not Poisson. For the last of these, the
    truth is taken to be half way to a second solution, whose noise is scaled by the senders' Fano factors.
    """
    received, fano = solver.input_at(point.state), solver.fano_factors(point)
    coloured, is_firing = solver.fixed_point(point.state, fano), 1000 * point.rate > SILENT_HZ
    of_rate = abs(coloured.rate / (point.rate + 1e-300) - 1)
    of_fano = abs(solver.fano_factors(coloured, fano) / (fano + 1e-300) - 1)
    changes = dict(zip(TOLERANCES, (of_rate, of_rate, of_fano / 2, of_fano, of_fano), strict=True))
    lags, sizes = received.lag_ms / received.tau_m, solver.spike_sizes(point)
    # Each is an estimate of the error, over the tolerance.
    by_colour = np.array([changes[name] / 2 / tolerance for name, tolerance in TOLERANCES.items()]) * is_firing
    by_departure = np.outer([1 / _ROOM.get(name, 1) for name in TOLERANCES], lags + sizes) / _MOST_DEPARTURE * is_firing
    is_off = by_colour + by_departure > 1
    by_synapses = "slow_synapses" if (lags * is_firing).max() > (sizes * is_firing).max() else "large_spikes"
    cause = "coloured_noise" if by_colour.max() > by_departure.max() else by_synapses
    ensemble, doubted = solver.ensemble, dict[tuple[str, ...], list[str]]()
    misled = ensemble.downstream(np.flatnonzero(is_off[0]).tolist())  # a wrong rate is passed on
    for unit, own in zip(ensemble.units, is_off.T, strict=True):
        names = [
            name
            for name, one in zip(TOLERANCES, own, strict=True)
            if one or (name == "rate_hz" and unit.population in misled)
        ]
        doubted.setdefault(tuple(names), []).append(unit.population)
    doubted.pop((), None)
    causes = {
        "slow_synapses": f"The synapses take up to {lags[is_firing].max(initial=0):.2g} times as long as the membrane",
        "large_spikes": f"A spike moves the voltage up to {sizes[is_firing].max(initial=0):.0%} of the way to firing",
        "coloured_noise": "The network's own spike trains are not Poisson",
    }
    for statistics, populations in doubted.items():
        names = list(dict.fromkeys(populations))
        what = "all statistics" if len(statistics) == len(TOLERANCES) else ", ".join(statistics)
        text = f"{causes[cause]}, so the input is not white noise, and {what} of {', '.join(names)} may be off."
        yield Doubt(cause, text, statistics=statistics, populations=names)
