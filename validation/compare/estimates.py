"""Samples -> the estimate of every statistic in the catalogue, and the attributes through which results give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...sim.axes import axes_by_name
from ...sim.checks import Floats
from ...sim.model import LinearReadout
from ..statistics.estimators import SUFFIXES, Estimate
from ..statistics.sample import CountSample
from ..statistics.stretches import Stretches
from .catalogue import PAIRS, POPULATION_CURVES, POPULATION_STATISTICS, STATISTICS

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
    pair: Estimates | None = None
    """The spectra and the cross-correlogram of two `neurons`, if they were asked for."""

    def __getattr__(self, key: str) -> Any:
        if key not in KEYS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {key!r}")
        return self.estimates.get(key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *KEYS]

    def estimates_by_key(self) -> Estimates:
        return dict.fromkeys(KEYS) | self.estimates

    def activity_members(self) -> dict[str, Any]:
        return {"populations": self.populations, "pair": self.pair, "axes": axes_by_name()}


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


def estimate_populations(
    samples: Sequence[CountSample],
    stretches: Stretches | None,
    places: Mapping[str, slice],
    sizes: Sequence[int],
    shape: tuple[int, ...],
) -> dict[str, Estimates]:
    """For populations of `sizes` neurons, of which the columns `places` were counted."""
    found: dict[str, Estimates] = {name: dict.fromkeys(POPULATION_KEYS) for name in places}
    tallied = stretches.populations() if stretches else None
    correlations = None if shape else samples[0].mean_correlations(list(places.values()))
    for k, (name, columns) in enumerate(places.items()):
        if not (n_counted := columns.stop - columns.start):
            continue
        own = samples if n_counted == len(samples[0].spikes) else [one.of(columns) for one in samples]
        for statistic in (*POPULATION_STATISTICS, *(() if shape else POPULATION_CURVES)):
            sources = (tallied[k : k + 1] if tallied else []) if statistic.of_stretches else own
            if sources and (n_counted == sizes[k] or not statistic.needs_every_neuron):
                found[name] |= _stacked(statistic.name, [statistic.estimator(one) for one in sources], shape)
        if correlations is not None:
            found[name] |= _stacked("mean_correlation", [Estimate(*(part[k] for part in correlations))], ())
    return found


def estimate_pair(stretches: Stretches | None, neurons: Sequence[int] | None) -> Estimates | None:
    if neurons is None or not stretches or stretches.pair is None:
        return None
    found: Estimates = {"neurons": np.array(neurons)}
    for name, estimate in stretches.of_pair().items():
        found |= _stacked(name, [estimate], ())
    return found


def _stacked(name: str, cells: list[Estimate], shape: tuple[int, ...]) -> Mapping[str, Floats]:
    """A statistic without any axis is a number."""
    return {
        name + suffix: np.reshape(parts, (*shape, *np.shape(parts[0])))[()]
        for suffix, parts in zip(SUFFIXES, zip(*cells, strict=True), strict=True)
    }
