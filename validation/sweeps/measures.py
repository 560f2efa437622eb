"""A result as single numbers, by the names that sweeps, fits and sensitivities give them."""

import numpy as np
from numpy.typing import ArrayLike

from ...mnn import PopulationPrediction, Prediction
from ...sim.checks import Floats
from ...sim.model import Model
from ...sim.statistics import POPULATION_STATISTICS
from ..compare.measurement import Measurement
from ..compare.populations import has_populations
from .result import population_column
from .summaries import SUMMARIES, decisions


def last_read(model: Model, values: ArrayLike) -> Floats:
    """Return the values at the last read, with conditions on the first axis. Without a protocol there is one."""
    return np.asarray(values)[None] if model.protocol is None else np.asarray(values)[:, -1]


def doubted_measures(prediction: Prediction) -> list[str]:
    """Return the names of the measures that the prediction does not trust.

    A mean over all neurons is doubted if its statistic is doubted in any population.
    """
    of_populations = [(name, key) for name, own in prediction.populations.items() for key in own["doubted"]]
    names = {*prediction.doubted, *("count_variance" if key == "fano_factor" else key for _, key in of_populations)}
    columns = [population_column(*one) for one in of_populations]
    columns += [*names, *(column for name in names for column in _columns_of(prediction, name))]
    return [column for column in measures_of(prediction) if column in columns]


def _columns_of(result: Prediction | Measurement, name: str) -> dict[str, float]:
    """Return the measures that sum up the statistic `name`. There are none if the result lacks that statistic."""
    if name == "decision" and result.decision is not None:
        return decisions(result.decision)
    if name not in SUMMARIES or isinstance(result, PopulationPrediction) or (values := getattr(result, name)) is None:
        return {}
    se = result.errors.get(f"{name}_se", np.zeros_like(values))
    return SUMMARIES[name](name, last_read(result.model, values), last_read(result.model, se))


def measures_of(result: Prediction | Measurement) -> dict[str, float]:
    """Return the result's measures by name. Most are means over all neurons, the measured pairs, or a population.

    With a protocol they are taken at the last read, and averaged over the conditions.
    """
    model, found = result.model, dict[str, float]()
    if isinstance(result, PopulationPrediction):
        found["rate_hz"] = result.mean_rate_hz
    for name in (*SUMMARIES, "decision"):
        found |= _columns_of(result, name)
    if has_populations(model) or isinstance(result, PopulationPrediction):
        found |= {
            population_column(population, statistic.name): last_read(model, values).mean()
            for population, own in result.populations.items()
            for statistic in POPULATION_STATISTICS
            if (values := own.get(statistic.name)) is not None
        }
    return found


def sampling_errors_of(result: Prediction | Measurement) -> dict[str, float]:
    """The standard errors of the populations' measures, where the result has them."""
    return {
        population_column(population, statistic.name): float(last_read(result.model, se).mean())
        for population, own in result.populations.items()
        for statistic in POPULATION_STATISTICS
        if (se := own.get(f"{statistic.name}_se")) is not None
    }
