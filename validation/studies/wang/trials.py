"""Turn the populations' binned spike counts into each trial's choice, reaction time and gap between the pools."""

from typing import NamedTuple

import numpy as np

from ....sim import Model, simulate_spikes
from ....sim.checks import Floats
from ...progress import Progress
from .network import END_MS, ONSET_MS

BIN_MS = 2.0
"""The bin in which both the theory and the simulation are read. It delays a decision by about a millisecond."""
_TRIALS_AT_ONCE = 20
_WINNER_BY_MS = 1200.0


class Trials(NamedTuple):
    """The outcomes of the trials. Every field has the leading axes `[trial, condition]`."""

    times_ms: Floats
    """The reaction time of each pool. It is NaN unless that pool won."""
    gap_hz: Floats
    """The winner's rate less the loser's, in the bound's window at the moment of decision."""
    rates_hz: Floats
    """The rates in the model's window, with the further axes `[read, population]`."""

    @property
    def time_ms(self) -> Floats:
        return np.fmin.reduce(self.times_ms, axis=-1)

    @property
    def winner_hz(self) -> Floats:
        """The winner's rate at the last read, in the trials that were decided early enough for it to settle."""
        is_early = self.times_ms <= _WINNER_BY_MS
        return self.rates_hz[:, :, -1, :2][is_early]


def trials_in(counts: Floats, model: Model) -> Trials:
    """Find each trial's decision in `counts[trial, condition, bin, population]`.

    A theory's counts need not be whole numbers, so a pool decides when it is within half a spike of the whole count
    that reaches the bound.
    """
    bound, sizes = model.bound, np.array([one.size for one in model.populations.values()])
    assert bound is not None
    assert bound.window_ms is not None
    totals = np.cumsum(np.pad(counts, [(0, 0), (0, 0), (1, 0), (0, 0)]), axis=2, dtype=np.float32)

    def rates_before(ends_ms: Floats, window_ms: float, populations: slice) -> Floats:
        ends, starts = (np.rint(one / BIN_MS).astype(int) for one in (ends_ms, ends_ms - window_ms))
        return (totals[:, :, ends, populations] - totals[:, :, starts, populations]) / (
            sizes[populations] * window_ms / 1000
        )

    elapsed_ms = np.arange(BIN_MS, END_MS - ONSET_MS + BIN_MS / 2, BIN_MS)
    racing = rates_before(ONSET_MS + elapsed_ms, bound.window_ms, slice(2))
    has_reached = (
        racing.max(axis=-1) > (np.ceil(bound.level * sizes[0] - 1e-9) - 0.5) / sizes[0] * 1000 / bound.window_ms
    )
    first = has_reached.argmax(axis=-1)
    at_decision = np.take_along_axis(racing, first[..., None, None], axis=2)[:, :, 0]
    has_won = has_reached.any(axis=-1, keepdims=True) & (at_decision == at_decision.max(axis=-1, keepdims=True))
    return Trials(
        np.where(has_won, elapsed_ms[first, None], np.nan),
        np.where(has_won.any(axis=-1), np.ptp(at_decision, axis=-1), np.nan),
        rates_before(model.required_protocol().read_ms, model.window_ms, slice(None)),
    )


def simulated(model: Model, n_trials: int, seed: int, workers: int | None, progress: Progress) -> Trials:
    """Simulate `n_trials` of each condition, and return their outcomes.

    The spikes are binned a few trials at a time, since all of them together would fill the memory.
    """
    n_conditions, n_bins = model.required_protocol().n_conditions, round(END_MS / BIN_MS)
    ends, found = [part.stop for part in model.population_slices.values()], []
    firsts = range(0, n_trials, _TRIALS_AT_ONCE)
    for first in progress.track("simulating", firsts, len(firsts)):
        n, own_seed = min(_TRIALS_AT_ONCE, n_trials - first), seed * 1_000_000 + first
        counts = [
            np.bincount(
                (one.time_ms // BIN_MS).astype(np.int64) * len(ends) + np.searchsorted(ends, one.neuron, side="right"),
                minlength=n_bins * len(ends),
            )
            for one in simulate_spikes(model, trials=n * n_conditions, seed=own_seed, workers=workers)
        ]
        found.append(trials_in(np.reshape(counts, (n, n_conditions, n_bins, -1)), model))
    return Trials(*map(np.concatenate, zip(*found, strict=True)))
