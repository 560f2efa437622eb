"""Counts the spikes of simulated trials in the windows of a plan, and makes samples of those counts."""

import numpy as np

from ...sim.model import Model
from ...sim.spikes import Counts, Spikes
from ..statistics.grouping import FEWEST_BLOCKS, MOST_GROUPS, equal_groups, uneven_groups
from ..statistics.sample import CountSample, Overlapping
from .plan import TrialPlan


def counts_of(spikes: Spikes, plan: TrialPlan, window_ms: float) -> Counts:
    """Count one trial's spikes as `[window, neuron]`, with the windows in the order of their starts."""
    if (starts := plan.starts_a_window) == 1:
        return spikes.counts_before(plan.read_ms, window_ms)
    ends_ms = window_ms / starts * np.arange(1, starts * len(plan.read_ms) + 1)
    parts = spikes.counts_before(ends_ms, window_ms / starts)
    return sum((parts[k : k + plan.windows_a_trial] for k in range(1, starts)), parts[: plan.windows_a_trial])


def samples_of(counts: Counts, plan: TrialPlan, model: Model) -> list[CountSample]:
    """Make samples of `counts[trial, condition, window, neuron]`.

    A stationary model gives one sample, and a protocol gives one for each condition and read.
    """
    window_ms, n_trials = model.window_ms, len(counts)
    if model.protocol is None:
        return [_stationary_sample(counts[:, 0], plan, window_ms)]
    uneven = n_trials > MOST_GROUPS and n_trials % (MOST_GROUPS // 2)
    grouping = uneven_groups(np.ones(n_trials, int), window_ms) if uneven else None
    return [CountSample(counts[:, k, read, None], window_ms, grouping) for k, read in np.ndindex(counts.shape[1:3])]


def _stationary_sample(counts: Counts, plan: TrialPlan, window_ms: float) -> CountSample:
    """Make one sample of the `counts[trial, window, neuron]` of a stationary model.

    If the groups are blocks within a trial, overlapping windows are not used, since they would straddle the blocks.
    """
    starts, lengths = plan.starts_a_window, plan.lengths(len(counts))
    is_even = not np.ptp(lengths) and len(counts) >= FEWEST_BLOCKS
    grouping = equal_groups(len(counts), lengths[0]) if is_even else uneven_groups(lengths, window_ms)
    overlapping = None
    if starts > 1 and grouping.of_whole_trials:
        n_sliding = starts * (lengths - 1) + 1
        last_trials = np.searchsorted(np.cumsum(lengths), grouping.cuts)
        overlapping = Overlapping(_in_a_row(counts, n_sliding), np.cumsum(n_sliding)[last_trials])
    return CountSample(_in_a_row(counts[:, ::starts], lengths), window_ms, grouping, overlapping)


def _in_a_row(counts: Counts, lengths: Counts) -> Counts:
    """Join the first `lengths[trial]` windows of each trial into `[window, neuron]`, without a copy if all are kept."""
    if (lengths == counts.shape[1]).all():
        return counts.reshape(-1, counts.shape[-1])
    return counts[np.arange(counts.shape[1]) < lengths[:, None]]


def in_longer_windows(counts: Counts, steps: int) -> Counts:
    """Sum `counts[..., window, neuron]` over `steps` windows at a time. An incomplete last sum is left out."""
    whole = counts[..., : counts.shape[-2] // steps * steps, :]
    return whole.reshape(*counts.shape[:-2], -1, steps, counts.shape[-1]).sum(axis=-2)
