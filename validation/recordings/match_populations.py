"""Matches the populations of a recording to those of a model, by name or else by size."""

from collections.abc import Sequence

import numpy as np

from ...sim.errors import InputError
from ...sim.io.tables.table import plain_name
from ...sim.model import Model
from ..compare.populations import spans
from .recording import Ids, RecordedPopulation, Recording


def with_models_ids(recording: Recording, model: Model, first_id: int | None) -> tuple[Recording, int | None]:
    """Renumber the recording's neurons as the model numbers them, if the two differ.

    Return the recording and the `first_id` that still applies, which is None after renumbering.
    """
    populations, slices = [one for one in recording.populations if len(one.ids)], model.population_slices
    names = [_name_in_model(one.name, slices) for one in populations]
    if not populations or _runs_through_model(recording, populations, names, model, first_id):
        return recording, first_id
    is_complete = recording.names_silent and len(recording.ids) == model.n_neurons
    if is_complete and len(slices) == 1:
        return recording, first_id
    sizes = [len(one.ids) if is_complete else one.size for one in populations]
    shifts = [
        _shift(one, name, slices[name], recording, first_id or 0)
        for one, name in zip(populations, _by_size(populations, names, sizes, model), strict=True)
    ]
    old = np.concatenate([one.ids for one in populations])
    new = np.concatenate([one.ids + shift for one, shift in zip(populations, shifts, strict=True)]).astype(np.int32)
    order = np.argsort(old)
    return recording._replace(
        trials=[one._replace(neuron=new[order][np.searchsorted(old[order], one.neuron)]) for one in recording.trials],
        ids=np.sort(new),
        first_id=0,
        notes=(*recording.notes, "The populations are matched to the model's, so ids here are the model's."),
        populations=(),
    ), None


def _name_in_model(name: str, slices: dict[str, slice]) -> str | None:
    alike = [one for one in slices if plain_name(one) == plain_name(name)]
    return name if name in slices else alike[0] if len(alike) == 1 else None


def _runs_through_model(
    recording: Recording,
    populations: Sequence[RecordedPopulation],
    names: Sequence[str | None],
    model: Model,
    first_id: int | None,
) -> bool:
    """Whether the recording's ids already count through the whole model."""
    slices = model.population_slices
    if not recording.counts_anew:
        stated = recording.first_id if first_id is None else first_id
        known = [(one.ids, slices[name]) for one, name in zip(populations, names, strict=True) if name]
        firsts = (0, 1) if stated is None else (stated,)
        return any(all(_fit(ids - first, part.start, part.stop) for ids, part in known) for first in firsts)
    if len(recording.populations) > 1:
        return False
    (sole,) = populations
    n_neurons = sole.size or int(sole.ids[-1]) - sole.shift + 1
    if names[0] is not None:
        return len(slices) == 1 or (first_id or 0) < 0
    return len(slices) == 1 or first_id is not None or n_neurons > max(map(_size, slices.values()))


def _fit(ids: Ids, low: int, high: int) -> bool:
    return bool(ids[0] >= low and ids[-1] < high)


def _size(part: slice) -> int:
    return part.stop - part.start


def _by_size(
    populations: Sequence[RecordedPopulation], names: Sequence[str | None], sizes: Sequence[int | None], model: Model
) -> list[str]:
    """Return the model's name for each recorded population.

    A population whose name matches none is taken for the model's only unmatched population of its size. If a simulator
    made up all the names, and the sizes are the model's in the same order, that order decides.
    """
    slices = model.population_slices
    if not any(one.is_named for one in populations) and list(sizes) == list(map(_size, slices.values())):
        return list(slices)
    found: list[str] = []
    for one, name, size in zip(populations, names, sizes, strict=True):
        free = [other for other, part in slices.items() if other not in names and _size(part) == size]
        if (name is None and len(free) != 1) or (name or free[0]) in found:
            raise InputError(_unknown(one, len(populations), model))
        found.append(name or free[0])
    return found


def _unknown(population: RecordedPopulation, n_populations: int, model: Model) -> str:
    first = next(iter(model.population_slices))
    remedy = f"name them alike, or in Python give a dictionary such as {{{first!r}: monitor}}"
    if n_populations == 1:
        remedy += "; if its ids count through the whole model, give --first-id 0"
    listed = ", ".join(model.population_slices)
    return f"the spikes have a population {population.name!r:.30}, but the model's are {listed}; {remedy}"


def _shift(population: RecordedPopulation, name: str, part: slice, recording: Recording, first: int) -> int:
    """Return the number to add to the population's ids in the recording to get the model's indices."""
    own = population.ids - population.shift
    if not recording.counts_anew and len(own) == _size(part) == own[-1] - own[0] + 1:
        first = int(own[0])  # all its neurons are there, so they need not be where the model has them
    if not _fit(own - first, 0, _size(part)):
        raise InputError(
            f"the spikes of {population.name} are of neurons {spans(own)}, but if the first id is {first}, the "
            f"model's {name} has the ids {first}-{first + _size(part) - 1}; check the model and --first-id"
        )
    return part.start - population.shift - first
