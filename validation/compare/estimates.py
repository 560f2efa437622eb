"""Estimates every statistic from samples of counts, with its standard error and its interval."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import LinearReadout
from ...sim.statistics import ANY_READOUT, PAIRS, POPULATION_STATISTICS, STATISTICS, SUFFIXES
from ..statistics.estimators import Estimate
from ..statistics.sample import CountSample
from ..statistics.stretches import PopulationStretches, Stretches

Estimates = dict[str, Floats | None]
"""Statistics by name, with standard errors under `NAME_se` and intervals under `NAME_ci`.

A statistic that does not apply is None or absent.
"""

ESTIMATORS: dict[str, Callable[..., Estimate]] = {
    "rate_hz": CountSample.rate_hz,
    "count_variance": CountSample.variance,
    "count_covariance": CountSample.covariance,
    "correlation": CountSample.correlation,
    "readout_mean": CountSample.readout_mean,
    "readout_covariance": CountSample.readout_covariance,
    "choice_probability": CountSample.choice_probability,
    "angle_rad": CountSample.angle,
    "angle_sd_rad": CountSample.angle_sd,
}
"""The estimator of each statistic. It takes a sample, and also the model's readout if the statistic needs one."""
_OF_A_POPULATION = {
    "rate_hz": CountSample.mean_rate_hz,
    "rate_sd_hz": CountSample.rate_sd_hz,
    "fano_factor": CountSample.fano_factor,
    "population_fano_factor": CountSample.population_fano_factor,
}
_OF_STRETCHES = {
    "cv": PopulationStretches.cv,
    "fano_factor_by_window": PopulationStretches.fano_factor_by_window,
    "population_fano_factor_by_window": PopulationStretches.population_fano_factor_by_window,
    "spectrum_hz": PopulationStretches.spectrum_hz,
    "population_spectrum_hz": PopulationStretches.population_spectrum_hz,
}
POPULATION_KEYS = tuple(statistic.name + suffix for statistic in POPULATION_STATISTICS for suffix in SUFFIXES)


def suits(statistic: str, readout: LinearReadout | None) -> bool:
    """Whether the statistic can be measured with this readout, which is None if the model has none."""
    if statistic == "decision":
        return readout is not None and readout.bound is not None
    needed = STATISTICS[statistic].readout if statistic in STATISTICS else None
    return needed is None or (readout is not None and needed in (readout.kind, ANY_READOUT))


def estimate_statistics(
    samples: Sequence[CountSample],
    paired: Sequence[CountSample] | None,
    readout: LinearReadout | None,
    shape: tuple[int, ...],
) -> dict[str, Any]:
    """Estimate the fields of a `Statistics`, with the samples along leading axes of the given `shape`.

    Covariances and correlations come from the samples `paired`, and are left out if that is None.
    """
    found: Estimates = {}
    for name, estimator in ESTIMATORS.items():
        chosen = paired if STATISTICS[name].axes == PAIRS else samples
        if chosen is not None and suits(name, readout):
            arguments = () if STATISTICS[name].readout is None else (readout,)
            found |= _stacked(name, [estimator(one, *arguments) for one in chosen], shape)
    return with_errors_apart(found)


def with_errors_apart(found: Estimates) -> dict[str, Any]:
    """Move the standard errors and intervals into a dictionary of their own, under the key `errors`."""
    errors = {key: one for key, one in found.items() if key not in STATISTICS and one is not None}
    return {key: one for key, one in found.items() if key in STATISTICS} | {"errors": errors}


def estimate_populations(
    samples: Sequence[CountSample],
    stretches: Stretches | None,
    places: Mapping[str, slice],
    sizes: Sequence[int],
    shape: tuple[int, ...],
) -> dict[str, Estimates]:
    """Estimate the statistics of each population.

    `sizes` are the populations' numbers of neurons, and `places` are their columns in the counts. The statistics of the
    summed count, whose names begin with `population`, are given only if every neuron of the population was counted.
    """
    found: dict[str, Estimates] = {name: dict.fromkeys(POPULATION_KEYS) for name in places}
    tallied = stretches.populations() if stretches else None
    correlations = None if shape else samples[0].mean_correlations(list(places.values()))
    for k, (name, columns) in enumerate(places.items()):
        if not (n_counted := columns.stop - columns.start):
            continue
        own = samples if n_counted == len(samples[0].spikes) else [one.of(columns) for one in samples]
        sources: list[tuple[Mapping[str, Callable[..., Estimate]], Sequence[Any]]] = [(_OF_A_POPULATION, own)]
        sources += [(_OF_STRETCHES, tallied[k : k + 1])] if tallied else []
        for estimators, cells in sources:
            for key in (key for key in estimators if n_counted == sizes[k] or not key.startswith("population")):
                found[name] |= _stacked(key, list(map(estimators[key], cells)), shape)
        if correlations is not None:
            found[name] |= _stacked("rate_quantiles_hz", [own[0].rate_quantiles_hz()], ())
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
    """Stack the samples' estimates along leading axes of `shape`. A result without any axis is a plain number."""
    return {
        name + suffix: np.reshape(parts, (*shape, *np.shape(parts[0])))[()]
        for suffix, parts in zip(SUFFIXES, zip(*cells, strict=True), strict=True)
    }
