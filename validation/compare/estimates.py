"""Samples -> the estimate of every statistic in the catalogue, and the attributes through which results give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import LinearReadout
from ..statistics.estimators import SUFFIXES, Estimate
from ..statistics.sample import CountSample
from .catalogue import PAIRS, POPULATION_STATISTICS, STATISTICS

Estimates = dict[str, Floats | None]
"""Each statistic under its name, and with `_se` and `_ci` after that. What does not apply is None, or absent."""

KEYS = tuple(statistic.name + suffix for statistic in STATISTICS for suffix in SUFFIXES)
POPULATION_KEYS = tuple(statistic.name + suffix for statistic in POPULATION_STATISTICS for suffix in SUFFIXES)


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimated:
    """Each statistic is an attribute, with a standard error (`_se`) and a 95% interval (`_ci`, along a last axis).

    What does not apply is None.
    """

    estimates: Estimates
    populations: dict[str, Estimates]
    """By name, each with the statistics of a population."""

    def __getattr__(self, key: str) -> Any:
        if key not in KEYS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {key!r}")
        return self.estimates.get(key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *KEYS]

    def estimates_by_key(self) -> Estimates:
        return dict.fromkeys(KEYS) | self.estimates


def estimate_statistics(
    samples: Sequence[CountSample],
    paired: Sequence[CountSample] | None,
    readout: LinearReadout | None,
    shape: tuple[int, ...],
) -> Estimates:
    """With the samples along the leading axes `shape`. `paired` are those for the matrices, if any are wanted."""
    found: Estimates = {}
    for statistic in STATISTICS:
        chosen = paired if statistic.axes == PAIRS else samples
        if chosen is not None and statistic.applies(readout):
            arguments = () if statistic.readout is None else (readout,)
            found |= _stacked(statistic.name, [statistic.estimator(one, *arguments) for one in chosen], shape)
    return found


def estimate_population(samples: Sequence[CountSample], columns: slice, size: int, shape: tuple[int, ...]) -> Estimates:
    """For a population of `size` neurons, of which `columns` were counted."""
    found: Estimates = dict.fromkeys(POPULATION_KEYS)
    if not (n_counted := columns.stop - columns.start):
        return found
    if n_counted < len(samples[0].spikes):
        samples = [one.of(columns) for one in samples]
    for statistic in POPULATION_STATISTICS:
        if n_counted == size or not statistic.needs_every_neuron:
            found |= _stacked(statistic.name, [statistic.estimator(one) for one in samples], shape)
    return found


def _stacked(name: str, cells: list[Estimate], shape: tuple[int, ...]) -> Mapping[str, Floats]:
    """A statistic without any axis is a number."""
    return {
        name + suffix: np.reshape(parts, (*shape, *np.shape(parts[0])))[()]
        for suffix, parts in zip(SUFFIXES, zip(*cells, strict=True), strict=True)
    }
