"""Which population each neuron belongs to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.checks import Indices
from ...sim.statistics import Layout

SOLE_POPULATION = "all"
"""The name of the one population of a model that names none, and of a recording without a model."""
_MOST_NAMED = 10


def has_populations(model: Layout) -> bool:
    """Whether the model names its populations, and does not just have the default one."""
    return list(model.population_slices) != [SOLE_POPULATION]


def places_by_population(model: Layout, neurons: Indices) -> dict[str, slice]:
    """Return each population's slice of the sorted `neurons`. A population with none among them has an empty slice."""
    return {
        name: slice(*np.searchsorted(neurons, [part.start, part.stop]).tolist())
        for name, part in model.population_slices.items()
    }


def population_of(model: Layout, neurons: Indices) -> Indices:
    """Return the index of each neuron's population, in the model's order."""
    return np.searchsorted([part.stop for part in model.population_slices.values()], neurons, side="right")


def name_neurons(neurons: Indices, model: Layout | None = None) -> str:
    """List the first few of the sorted `neurons` for a message, with their populations if `model` has any.

    >>> name_neurons(np.array([3, 4]))
    'neurons 3, 4'
    """
    names = None if model is None else model.neuron_names
    if model is not None and has_populations(model):
        parts = {name: neurons[place] for name, place in places_by_population(model, neurons).items()}
        return " and ".join(f"{_listed(part, names)} of {name}" for name, part in parts.items() if len(part))
    return _listed(neurons, names)


def _listed(neurons: Indices, names: tuple[str, ...] | None) -> str:
    listed = ", ".join(names[k] if names else str(k) for k in neurons[:_MOST_NAMED])
    if len(neurons) > _MOST_NAMED:
        listed += f" and {len(neurons) - _MOST_NAMED} more"
    return f"neurons {listed}" if len(neurons) > 1 else f"neuron {listed}"


def spans(ids: NDArray[np.integer[Any]]) -> str:
    """Write sorted ids as ranges, in the form that `--neurons` takes. The text is cut off after six ranges.

    >>> spans([1, 2, 3, 7])
    '1-3,7'
    """
    if not len(ids := np.asarray(ids)):
        return "none"
    breaks = np.flatnonzero(np.diff(ids) > 1)
    runs = zip(ids[np.r_[0, breaks + 1]][:6], ids[np.r_[breaks, -1]], strict=False)
    listed = ",".join(f"{low}-{high}" if high > low else f"{low}" for low, high in runs)
    return f"{listed},..." if len(breaks) > 5 else listed
