"""The records of all stimuli as arrays, with the stimuli on a first axis."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....mnn import Classic
from ....mnn.results.confidence import wins
from ....sim.checks import Floats, Indices
from .points import N_GROUPS, Records

BASELINE = Classic.name
"""The theory that is shown for comparison beside the one that is validated."""


def stacked(values: list[Any]) -> Any:
    """Stack one value for each stimulus into an array, and dictionaries key by key.

    None becomes NaN among numbers, and the result is None if all values are. Values that are not numbers, or that
    differ in shape, are returned as a tuple.
    """
    if all(one is None for one in values):
        return None
    if all(isinstance(one, dict) for one in values):
        return {key: stacked([one.get(key) for one in values]) for key in values[0]}
    try:
        array = np.array(values)
        return array if array.dtype.kind in "bif" and array.size else _numbers(array, values)
    except (TypeError, ValueError):  # they differ in shape
        return tuple(values)


def _numbers(array: Any, values: list[Any]) -> Any:
    return array.astype(np.float64) if array.dtype == object else tuple(values)


class Expected(NamedTuple):
    """The predictions for trials that start at rest: the fields of `FromRest`, with the stimuli on a first axis.

    `count_mean` is `[stimulus, neuron]` and `count_variance` is `[stimulus, population]`, both at the last read.
    """

    count_mean: Floats
    count_variance: Floats
    readout_mean: Any
    readout_covariance: Any
    choice_probability: Any
    status: tuple[str, ...]
    doubts: tuple[list[str], ...]
    doubt_codes: tuple[list[str], ...]

    @classmethod
    def of(cls, records: Records, theory: str) -> "Expected":
        return cls(**stacked([one[theory] for one in records]))

    def accuracy(self, labels: Indices) -> Floats:
        """The expected accuracy at each read."""
        return self.choice_probability[np.arange(len(labels)), :, labels].mean(axis=0)


class Measured:
    """The simulated trials of all stimuli.

    `readouts` is `[stimulus, trial, read, row]`. The mean counts `count_by_group` are `[group, stimulus, neuron]`, and
    `variance_by_group` is `[group, stimulus, population]`. Both are at the last read, for each group of trials.
    """

    def __init__(self, records: Records, trials: int, seed: int) -> None:
        found, self._seed = stacked([one["measured"] for one in records]), seed
        self.readouts, self.backend = found["readouts"], found["backend"][0]
        self.n_spikes = found.get("n_spikes")
        """`[stimulus, trial, read]`: the spikes of all neurons up to that read."""
        self.count_by_group = found["summed_counts"].swapaxes(0, 1) / (trials // N_GROUPS)
        self.variance_by_group = found["count_variance"].swapaxes(0, 1)

    @staticmethod
    def grouped(values: Floats) -> Floats:
        """Regroup `[stimulus, trial, ...]` as `[group, stimulus, trial, ...]`."""
        return values.reshape(len(values), N_GROUPS, -1, *values.shape[2:]).swapaxes(0, 1)

    @cached_property
    def choice(self) -> Indices:
        """The readout's winning row, as `[stimulus, trial, read]`. A tie is broken at random."""
        lots = 1 + np.random.default_rng(self._seed).random(self.readouts.shape)
        return np.argmax(wins(self.readouts) * lots, axis=-1)

    def correct(self, labels: Indices) -> Any:
        return self.choice == labels[:, None, None]


def covariance_of(readouts: Floats) -> Floats:
    """Return the sample covariance `[..., row, row]` of `readouts[..., trial, row]`."""
    deviations = readouts - readouts.mean(axis=-2, keepdims=True)
    return deviations.mT @ deviations / (readouts.shape[-2] - 1)
