"""What happens in each step of a path: the cues, and the windows in which it is read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...sim.axes import STRETCH_MS
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Model
from .layout import Schedule
from .network import CueTarget

_MOST_STEPS = 500_000
_OPENING_MS = 200.0
"""A start rate makes the neurons fire at random, at a rate that falls to 0 in this time, as in a simulation."""


class Timetable(NamedTuple):
    """The time grid, and a schedule for each condition.

    Step n runs from `edges_ms[n]` to the next edge, and time 0 is one of the edges.
    """

    edges_ms: Floats
    wakes: int
    """The step at which the synapses between neurons start."""
    conditions: list[Schedule]

    @property
    def step_ms(self) -> float:
        return float(self.edges_ms[1] - self.edges_ms[0])

    @property
    def n_steps(self) -> int:
        return len(self.edges_ms) - 1

    @property
    def zero(self) -> int:
        """The step that begins at time 0."""
        return int(np.argmin(abs(self.edges_ms)))

    def shares_in(self, start_ms: float, stop_ms: float) -> Floats:
        """Return the share of each step that lies between the two times."""
        return np.round(np.diff(np.clip(self.edges_ms, start_ms, stop_ms)) / self.step_ms, 9)


def _blank(model: Model, first_ms: float, last_ms: float, step_ms: float, n_cues: int) -> tuple[Floats, Schedule]:
    before, after = (math.ceil(time_ms / step_ms - 1e-9) for time_ms in (-first_ms, last_ms))
    if (n := before + after) > _MOST_STEPS:
        raise InputError(f"a trial would take {n:,} steps of {step_ms:g} ms, but the limit is {_MOST_STEPS:,}")
    edges_ms = step_ms * np.arange(-before, after + 1)
    given = np.zeros((n, len(model.sources)))
    for k, source in enumerate(model.sources.values()):
        if source.spikes is not None:
            # A spike is shared between the two steps whose middles it lies between, which keeps its mean time.
            below, above = np.divmod(np.maximum(before + source.spikes.time_ms / step_ms - 0.5, 0), 1)
            steps = np.minimum(np.append(below, below + 1), n).astype(np.int64)
            given[:, k] = np.bincount(steps, np.append(1 - above, above), n + 1)[:n] / source.size
    of_cues, of_reads = np.zeros((n, n_cues)), np.zeros((n, 2))
    opening, no_echo = np.zeros((n, len(model.ensemble.units))), np.full(n, -1)
    blank = Schedule(of_cues, of_cues.copy(), of_cues > 0, given, opening, of_reads, of_reads.astype(np.int64), no_echo)
    return edges_ms, blank


def in_time(model: Model, cues: Sequence[CueTarget], step_ms: float, lead_in_ms: float) -> Timetable:
    protocol = model.required_protocol()
    edges_ms, blank = _blank(model, -protocol.settle_ms - lead_in_ms, protocol.read_ms[-1], step_ms, len(cues))
    timetable = Timetable(edges_ms, int(np.argmin(abs(edges_ms + protocol.settle_ms))), [])
    for k, end_ms in enumerate(protocol.read_ms):
        shares = timetable.shares_in(end_ms - model.window_ms, end_ms)
        blank.in_window[:, k % 2] += shares
        blank.reads[np.argmax(shares > 0) :, k % 2] = k
    factors = np.ones_like(blank.cue_values)
    for k, target in enumerate(cues):
        cue = target.signal.cue
        blank.cue_shares[:, k] = step_ms * (shares := timetable.shares_in(cue.start_ms, cue.stop_ms))
        if not target.is_switch:
            factors[:, k] = cue.mean_factors(edges_ms) / np.maximum(shares, 1e-9)
        if cue.noise is not None:
            draws = np.maximum(edges_ms[:-1] + step_ms / 2 - cue.start_ms, 0) // cue.noise.every_ms
            blank.cue_draws[:, k] = np.diff(np.where(shares > 0, draws, -1), prepend=-1) > 0
    for condition in range(protocol.n_conditions):
        values = factors * [target.values[condition % len(target.values)] for target in cues]
        for k, target in enumerate(cues):
            if (sd := _own_noise_of_rate(target)) > 0:
                scores = values[:, k] / sd  # the mean of a noisy rate that is cut off at 0 in each neuron
                values[:, k] = sd * (scores * ndtr(scores) + np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi))
        timetable.conditions.append(blank._replace(cue_values=values))
    return timetable


def _own_noise_of_rate(target: CueTarget) -> float:
    noise = target.signal.cue.noise
    return (
        target.signal.noise_sd if noise and not noise.shared and target.signal.drive and not target.is_switch else 0.0
    )


def stationary(
    model: Model, step_ms: float, burn_in_ms: float, start_rates: Floats, duration_ms: float = STRETCH_MS
) -> Timetable:
    """Return the timetable for a stationary state, with one condition for each row of `start_rates[start, population]`.

    The rates are per ms. SPIKE_ECHO takes a new reference step every half stretch.
    """
    edges_ms, blank = _blank(model, -burn_in_ms, duration_ms, step_ms, 0)
    since = np.round(edges_ms[:-1] / step_ms).astype(np.int64)
    blank.echo_steps[since >= 0] = since[since >= 0] % round(STRETCH_MS / 2 / step_ms)
    fading = step_ms * np.maximum(1 - (edges_ms[:-1] - edges_ms[0]) / _OPENING_MS, 0)
    return Timetable(edges_ms, 0, [blank._replace(opening=np.outer(fading, rates)) for rates in start_rates])
