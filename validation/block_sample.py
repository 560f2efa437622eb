"""Counts from a recording of any shape -> moments with standard errors: one long trial, or trials of any lengths."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..sim.checks import Floats
from ..sim.spikes import Counts
from .estimators import LEVEL, MOST_GROUPS, CountSample, Estimate, proportion, t_quantile, wins

FEWEST_BLOCKS = 8
BLOCK_MS = 1000.0
"""A block of a trial should be at least this long, so that it hardly depends on the one before."""
_MOST_BLOCKS = 32
_BLOCK_WINDOWS = 10


def _cuts(lengths: Any, window_ms: float) -> tuple[Any, bool]:
    """Where the groups of windows part, and whether each holds whole trials."""
    ends = np.cumsum(lengths)
    total, n_groups = int(ends[-1]), min(len(ends), MOST_GROUPS)
    after = np.abs(ends - total * np.arange(1, n_groups)[:, None] / n_groups).argmin(axis=1)
    if len(cuts := np.setdiff1d(ends if len(ends) == n_groups else ends[after], total)) >= FEWEST_BLOCKS - 1:
        return cuts, True
    n_blocks = min(total // _BLOCK_WINDOWS, int(total * window_ms / BLOCK_MS), _MOST_BLOCKS)
    n_blocks = min(max(n_blocks, FEWEST_BLOCKS), total)
    cuts = total * np.arange(1, n_blocks) // n_blocks
    return cuts, bool(np.isin(cuts, ends).all())


class BlockSample(CountSample):
    """Counts `[window, neuron]`, trial after trial, with `lengths` windows in each.

    The groups are of whole trials where there are enough, and otherwise blocks of successive windows. They may differ
    in size: each gives the estimate plus its own share of the deviations, so that every window counts the same.

    >>> BlockSample(np.array([[2], [0], [1], [0]]), [3, 1], window_ms=100).rate_hz().value
    array([7.5])
    """

    def __init__(self, counts: Counts, lengths: Any, window_ms: float) -> None:
        self._counts, self._lengths = counts, lengths
        cuts, self.of_whole_trials = _cuts(lengths, window_ms)
        self._groups: Any = np.split(counts, cuts)
        self.n_groups, self.n_windows, self.window_ms = len(self._groups), len(counts), window_ms
        self.duration_s = self.n_windows * window_ms / 1000
        self._sizes = np.array([len(group) for group in self._groups]) * (self.n_groups / self.n_windows)
        sums = np.array([group.sum(axis=0, dtype=np.int64) for group in self._groups])
        self.spikes = sums.sum(axis=0)
        self.rates_by_group = self._evened(sums * (self.n_groups / self.duration_s))
        self._quantile = t_quantile(self.n_groups, (1 - LEVEL) / 2)

    def of(self, columns: Any) -> "BlockSample":
        return BlockSample(self._counts[:, columns], self._lengths, self.window_ms)

    def _evened(self, shares: Floats) -> Floats:
        """Without the spread that comes from the groups' sizes alone. The mean stays."""
        return shares - (self._sizes[:, None] - 1) * shares.mean(axis=0)

    @cached_property
    def variances_by_group(self) -> Floats:
        return self._evened(super().variances_by_group)

    def _se_of(self, terms: Iterator[Floats], mean: Floats) -> Floats:
        if mean is self._covariance:  # the terms of a correlation do not grow with the group
            terms = (term - (size - 1) * mean for term, size in zip(terms, self._sizes, strict=True))
        return super()._se_of(terms, mean)

    def choice_probability(self, readout: Floats, tail: float = (1 - LEVEL) / 2) -> Estimate:
        won = np.array([wins(group @ readout.T).sum(axis=0) for group in self._groups])
        value, se, interval = proportion(self._evened(won * (self.n_groups / self.n_windows)), self.n_windows, tail)
        return Estimate(np.clip(value, 0, 1), se, interval)

    def angles(self, readout: Floats) -> Floats:
        """Of as many windows in each group as the smallest has."""
        shortest = min(map(len, self._groups))
        return np.array([np.arctan2(*(readout[::-1] @ group[:shortest].T)) for group in self._groups])
