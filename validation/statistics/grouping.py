"""Gathers windows in groups that are independent of each other, though successive windows are correlated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...sim.checks import Indices

MOST_GROUPS = 64
FEWEST_BLOCKS = 8
BLOCK_MS = 1000.0
"""A block of a trial should be at least this long, so that it hardly depends on the one before."""
_MOST_BLOCKS = 32
_BLOCK_WINDOWS = 10


class Grouping(NamedTuple):
    cuts: Indices
    """The index of the first window of each group but the first, with the windows of all trials laid end to end."""
    of_whole_trials: bool


def equal_groups(n_trials: int, n_windows: int) -> Grouping:
    """Make as many groups as can hold the same number of trials, each of `n_windows`."""
    n_groups = max(n for n in range(1, MOST_GROUPS + 1) if n_trials % n == 0)
    return Grouping(np.arange(1, n_groups) * (n_trials // n_groups * n_windows), True)


def uneven_groups(lengths: ArrayLike, window_ms: float) -> Grouping:
    """Group the windows of trials of any `lengths`, which are given as numbers of windows.

    The groups are whole trials if there are enough of those, and otherwise blocks of successive windows.
    """
    ends = np.cumsum(lengths)
    total, n_groups = int(ends[-1]), min(len(ends), MOST_GROUPS)
    after = np.abs(ends - total * np.arange(1, n_groups)[:, None] / n_groups).argmin(axis=1)
    if len(cuts := np.setdiff1d(ends if len(ends) == n_groups else ends[after], total)) >= FEWEST_BLOCKS - 1:
        return Grouping(cuts, True)
    n_blocks = min(total // _BLOCK_WINDOWS, int(total * window_ms / BLOCK_MS), _MOST_BLOCKS)
    n_blocks = min(max(n_blocks, FEWEST_BLOCKS), total)
    cuts = total * np.arange(1, n_blocks) // n_blocks
    return Grouping(cuts, bool(np.isin(cuts, ends).all()))
