"""The doubts of the `replay` theory. docs/methods/doubts.md has the evidence for each limit."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ..numerics.krylov import growing_modes
from ..populations.doubts import SUMMED
from ..results.doubts import TOLERANCES, Doubt
from .clock import Clock
from .given_wiring import GivenWiring

_ALIKE = 0.1
"""The limit on the SD of a unit's rates over their mean. Below it, the neurons respond alike, as in random wiring."""
_STEP_ERROR = 0.005
"""The time step moves the rate of a regular neuron by up to this share."""
_SLOW_MODE, _OUTLYING = 0.7, 0.1
"""A pattern of activity may switch if its loop gain exceeds _SLOW_MODE, and exceeds the bulk's radius by _OUTLYING."""


def of_regular_counts(model: Model, found: Mapping[str, Floats]) -> Iterator[Doubt]:
    """Doubt the Fano factors of counts that are so regular that the time step's error in the rate would change them.

    A perfectly regular count whose mean has the fractional part x has the variance x (1 - x).
    """
    spikes, names = found["rate_hz"] * model.window_ms / 1000, np.array(model.ensemble.populations)
    blur = spikes * found["cv"] ** 2 + (found["rate_sd_hz"] * model.window_ms / 1000) ** 2
    slopes = abs(1 - 2 * (spikes % 1)) * np.exp(-2 * np.pi**2 * blur)
    errors = np.nan_to_num(_STEP_ERROR * slopes / found["fano_factor"])
    if (is_off := errors > TOLERANCES["fano_factor"]).any():
        text = f"The counts of {', '.join(names[is_off])} are so regular that the time step may move their variance."
        yield Doubt(
            "regular_counts", text, errors.max(), TOLERANCES["fano_factor"], ("fano_factor", *SUMMED), names[is_off]
        )


def of_clock(clock: Clock) -> Iterator[Doubt]:
    if clock.slowest_ms > (limit := clock.longest_resolved_ms):
        text = f"A time constant of {clock.slowest_ms:,.0f} ms is too long for trains of {clock.period_ms / 1000:g} s."
        yield Doubt("slow_time_constant", text, clock.slowest_ms, limit)


def of_releases(model: Model) -> Iterator[Doubt]:
    ensemble = model.ensemble
    if targets := [link.target for link in ensemble.links if link.short_term or link.receptor.saturates]:
        text = (
            "The variances of the summed counts may be off: the response of plastic or saturating synapses to a change "
            "of rate is calculated as if the spikes were Poisson."
        )
        yield Doubt("release_dynamics", text, statistics=SUMMED, populations=ensemble.downstream(targets))


def of_other_state(rates: Floats) -> Doubt:
    text = (
        f"There is another stable state, with rates up to {1000 * rates.max():.3g} Hz, and fluctuations may take the "
        "network there. start_rate_hz chooses between them."
    )
    return Doubt("several_states", text, 1000 * rates.max())


def of_given_wiring(model: Model, wiring: GivenWiring) -> Iterator[Doubt]:
    if wiring.modes is None:
        return
    gain = float(growing_modes(wiring.jacobian, 0.0)[0].real.max(initial=0.0))
    if gain > (limit := max(_SLOW_MODE, wiring.modes.bulk_radius + _OUTLYING)):
        text = (
            f"A pattern of activity feeds back on itself with gain {gain:.2f}, more than random wiring would give. The "
            "network may switch between states or drift, as clusters do, and then no stationary theory holds."
        )
        yield Doubt("switching", text, gain, limit)
    rates = [wiring.neuron_rate[members] for members in wiring.members]
    differ = any(one.std() > _ALIKE * one.mean() for one in rates)
    if model.has_given_wiring and model.ensemble.recurrent_links and differ:
        text = "The variance of a summed count is calculated as for random wiring, so here it may be far off."
        yield Doubt("structured_sum", text, statistics=SUMMED)
