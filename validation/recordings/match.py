"""Which of a model's neurons a recording holds."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Indices
from ...sim.errors import InputError
from ...sim.model import Model
from ..compare.populations import has_populations, places_by_population, spans
from .counts import require_recorded
from .recording import Ids, Recording


class Match(NamedTuple):
    model: Model
    """The model, with the checked neurons as its `measured_neurons` unless all were recorded."""
    ids: Ids
    """The recording's id for each neuron that is checked."""
    neurons: Indices
    """The model's index for each of those neurons."""
    notes: list[str]


def checked_first_id(given: Any) -> int | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Integral) or abs(int(given)) > 2**31):
        raise InputError(f"first_id is {given!r}, but must be a whole number, such as 0 or 1")
    return None if given is None else int(given)


def match(model: Model, recording: Recording, chosen: Ids | None, first_id: int | None, keeps_all: bool) -> Match:
    """Match the recording's ids, or the `chosen` ones, to the model's neurons.

    If only part of a large model was recorded, no more neurons are checked than it has `covariance_neurons`, unless
    `keeps_all` is set.
    """
    ids, n = (recording.ids if chosen is None else chosen).astype(np.int64), model.n_neurons
    require_recorded(ids, recording)
    first = _first_id(recording, np.union1d(ids, recording.ids), n, first_id)
    every = f"{first}-{first + n - 1}"
    if ids[0] < first or ids[-1] >= first + n:
        raise InputError(
            f"the spikes are of neurons {spans(ids)}, but if the first id is {first}, the model's {n:,} neurons have "
            f"the ids {every}; check the model and --first-id, or choose some with --neurons"
        )
    if len(ids) == n:
        return Match(model, ids, ids - first, [])
    in_doubt = chosen is None and not recording.names_silent
    if in_doubt and ids[-1] - ids[0] >= len(ids):
        raise InputError(
            f"only neurons {spans(ids)} have spikes, and the others could be silent or not recorded; "
            f"say which were recorded, such as --neurons {every} for all"
        )
    notes = [f"Ids {spans(ids)} are taken as the model's neurons {_named(ids - first, model)} (--first-id)."]
    if in_doubt:
        notes.append(f"The model's other neurons are not checked. If they were silent, give --neurons {every}.")
    if not keeps_all and model.has_subset and len(ids) > len(own := model.covariance_neurons):
        spaced = ids[np.arange(len(own)) * len(ids) // len(own)]
        ids = own + first if np.isin(own + first, ids).all() else spaced
        notes.append(f"Only {len(ids):,} of the recorded neurons are checked, as many as the model's measure.neurons.")
    return Match(replace(model, measured_neurons=ids - first), ids, ids - first, notes)


def _named(neurons: Indices, model: Model) -> str:
    if not has_populations(model):
        return spans(neurons)
    parts = {name: neurons[place] for name, place in places_by_population(model, neurons).items()}
    return " and ".join(f"{spans(part)} of {name}" for name, part in parts.items() if len(part))


def _first_id(recording: Recording, named: Ids, n_neurons: int, given: int | None) -> int:
    if given is not None:
        return given
    if recording.first_id is not None:
        return recording.first_id
    if named[0] == 0 or named[-1] == n_neurons:
        return int(named[0] > 0)
    raise InputError(
        f"the neurons {spans(named)} could be counted from 0 or from 1; "
        "give --first-id, the id of the model's first neuron"
    )
